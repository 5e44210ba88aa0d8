//! The services that a program calls. Supporting another kind means one more [`Service`].

pub mod http;
pub mod link;
mod mysql;
mod postgres;
mod protocol;
mod redis;
mod relay;
mod smtp;
pub mod sql;
mod unseen;

use std::collections::BTreeSet;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;

use self::http::{Hit, Http};
use self::link::Session;
use self::mysql::MySql;
use self::postgres::Postgres;
use self::redis::Redis;
use self::smtp::Smtp;
pub use self::sql::keyed::{KeyedColumn, TableRows};
use self::unseen::Unseen;
pub use self::unseen::pass_through;
use super::call::{Access, Request};
use super::egress::authority::Authority;
use super::plan::{Kind, Plan};

/// For a service to answer Cairn's own connection.
const PATIENCE: Duration = Duration::from_secs(20);

/// Carries one of a program's connections: frames its calls, and fails them when it is told to.
pub type Proxy =
    Arc<dyn Fn(tokio::net::TcpStream, Session) -> BoxFuture<'static, io::Result<()>> + Send + Sync>;

/// A connection, which may be inside a tunnel or TLS.
pub type Stream = Box<dyn Duplex>;
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// What a gateway gives the calls for a service's hosts to.
pub enum Front {
    Http(Http),
    Smtp(Smtp),
    Unseen(Arc<[SocketAddr]>),
}

pub trait Service {
    fn proxy(&self) -> Proxy;

    /// `None` if it is reached only through its proxy.
    fn front(&self) -> Option<Front> {
        None
    }

    /// What a request reads and writes. When in doubt, it says more.
    fn access(&mut self, request: &Request) -> Access;

    /// Reads what [`Self::access`] and [`Self::age`] need to know, once the program has had the
    /// chance to make its tables.
    fn inspect(&mut self) -> Result<(), ServiceError> {
        Ok(())
    }

    fn begin_schedule(&mut self) -> Result<(), ServiceError> {
        Ok(())
    }

    /// Called from time to time while a call has no reply.
    fn hurry(&mut self) {}

    /// The server's ids for the sessions that this one waits for.
    fn blockers(&mut self, _backend: i32) -> Result<Vec<i32>, ServiceError> {
        Ok(Vec::new())
    }

    /// Moves back the times that the trial has stored. What `is_stale` picks out by its name
    /// belongs to a schedule that has ended.
    fn age(
        &mut self,
        _by: Duration,
        _is_stale: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Aged, ServiceError> {
        Ok(Aged::default())
    }

    /// Runs one of the plan's queries, and returns the last result's first value.
    fn run(&mut self, _query: &str) -> Result<Option<String>, ServiceError> {
        Ok(None)
    }

    /// The tables that the `written` places include, and their rows for one key. `values` are that
    /// key's spellings.
    fn tables_with(
        &mut self,
        _written: &BTreeSet<String>,
        _values: &[String],
    ) -> Result<Vec<TableRows>, ServiceError> {
        Ok(Vec::new())
    }

    /// The requests of this schedule that were effects.
    fn hits(&self) -> Vec<Hit> {
        Vec::new()
    }

    /// The effects whose replies have turned out not to tell a repeat from new work.
    fn uncountable(&self) -> Vec<usize> {
        Vec::new()
    }
}

/// What came of moving stored times back.
#[derive(Debug, Clone, Default)]
pub struct Aged {
    pub moved: bool,
    /// Whether a key expired.
    pub expired: bool,
    /// Whether something might lapse if more time passed.
    pub more_to_come: bool,
    /// Whether a key had still not expired.
    pub outlived: bool,
    /// The columns that could not be aged, each with the reason.
    pub failures: Vec<String>,
}

impl Aged {
    pub fn add(&mut self, more: Self) {
        self.moved |= more.moved;
        self.expired |= more.expired;
        self.more_to_come |= more.more_to_come;
        self.outlived |= more.outlived;
        self.failures.extend(more.failures);
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("it waited for a lock")]
    Locked,
    /// The service understood, and said no.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unreachable(String),
    /// The program did something on a connection that its proxy cannot step through.
    #[error("Cairn cannot follow {0}")]
    Unfollowed(String),
}

impl From<io::Error> for ServiceError {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

/// The service at this place in the plan.
pub fn connect(
    plan: &Arc<Plan>,
    place: usize,
    runtime: &Handle,
    authority: &Arc<Authority>,
) -> Result<Box<dyn Service>, ServiceError> {
    Ok(match &plan.services[place].kind {
        Kind::Postgres(to) => Box::new(Postgres::connect(to, runtime)?),
        Kind::MySql(to) => Box::new(MySql::connect(to)?),
        Kind::Redis(to) => Box::new(Redis::connect(to)?),
        Kind::Http(_) | Kind::StandIn(_) => Box::new(Http::connect(plan, place, runtime)?),
        Kind::Smtp { is_tls } => Box::new(Smtp::new(plan, place, *is_tls, authority)),
        Kind::Unseen(to) => {
            dial(&to.addresses).map(|_| Box::new(Unseen(to.addresses[..].into())))?
        }
    })
}

fn dial(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut attempt = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        attempt = attempt.or_else(|_: io::Error| TcpStream::connect_timeout(address, PATIENCE));
    }
    let stream = attempt?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE)).map(|()| stream)
}
