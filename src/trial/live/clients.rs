//! Cairn's own connections to the services: to prepare, to count, to expire keys, and to ask who
//! waits for whom.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio::runtime::Runtime;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::board::Backend;
use super::plan::{Kind, Plan, Upstream};
use super::wire::redis;
use crate::postgres::{Target, root_cause};
use crate::trial::error::{TrialError, one_line};

const PATIENCE: Duration = Duration::from_secs(20);
/// A stalled worker may hold a row that `advance` would move, and will not let go of it meanwhile.
const TIMEOUTS: &str = "SET lock_timeout = '500ms'; SET statement_timeout = '15s'";
pub const LOCKED: &str = "it waited for a lock";

pub struct Clients<'a> {
    runtime: &'a Runtime,
    /// Both by the service's place in the plan.
    postgres: HashMap<usize, Client>,
    redis: HashMap<usize, Redis>,
}

struct Redis {
    stream: TcpStream,
    /// The database that the plan's URL names.
    database: u32,
}

impl<'a> Clients<'a> {
    pub fn connect(plan: &Plan, runtime: &'a Runtime) -> Result<Self, TrialError> {
        let mut clients = Self { runtime, postgres: HashMap::new(), redis: HashMap::new() };
        for (index, service) in plan.services.iter().enumerate() {
            let connected = match &service.kind {
                Kind::Postgres(to) => clients.connect_postgres(index, to),
                Kind::Redis(to) => {
                    Redis::connect(to).map(|it| drop(clients.redis.insert(index, it)))
                }
                Kind::Http(to) => dial(to).map(drop).map_err(|error| error.to_string()),
                Kind::StandIn(_) => Ok(()),
            };
            connected.map_err(|why| TrialError::NoService { name: service.name.clone(), why })?;
        }
        Ok(clients)
    }

    fn connect_postgres(&mut self, service: usize, to: &Upstream) -> Result<(), String> {
        // The very host and port that the proxy uses, whatever libpq's variables say.
        let address =
            dial(to).and_then(|stream| stream.peer_addr()).map_err(|error| error.to_string())?;
        let mut url = to.url.clone();
        url.query_pairs_mut().append_pair("hostaddr", &address.ip().to_string());
        let _ = url.set_port(Some(address.port()));
        let target = Target::parse(url.as_str()).map_err(|error| error.to_string())?;
        let connection =
            self.runtime.block_on(target.connect()).map_err(|error| error.to_string())?;
        self.postgres.insert(service, connection.client);
        self.run(service, TIMEOUTS).map(drop)
    }

    /// Runs SQL, or Redis commands a line each, and returns the last result's first value.
    pub fn run(&mut self, service: usize, text: &str) -> Result<Option<String>, String> {
        let Some(redis) = self.redis.get_mut(&service) else {
            return Ok(self.query(service, text)?.pop());
        };
        redis.select(redis.database)?;
        let lines = text.lines().map(words).filter(|words| !words.is_empty());
        lines.map(|words| redis.ask(&words)).try_fold(None, |_, reply| reply)
    }

    /// The first value of each row, with NULL as 0.
    fn query(&self, service: usize, sql: &str) -> Result<Vec<String>, String> {
        let Some(client) = self.postgres.get(&service) else { return Ok(Vec::new()) };
        let answer = self
            .runtime
            .block_on(async { tokio::time::timeout(PATIENCE, client.simple_query(sql)).await });
        let messages =
            answer.map_err(|_| "PostgreSQL did not answer")?.map_err(|error| {
                match error.as_db_error() {
                    Some(said) if said.code().code() == "55P03" => LOCKED.into(),
                    Some(said) => format!("PostgreSQL says: {}", one_line(said.message())),
                    None => root_cause(&error),
                }
            })?;
        let first = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => Some(row.try_get(0).ok()?.unwrap_or("0").to_owned()),
            _ => None,
        };
        Ok(messages.iter().filter_map(first).collect())
    }

    /// The sessions that this one waits for.
    pub fn blockers(&self, (service, pid): Backend) -> Result<Vec<Backend>, String> {
        let sql = format!(
            "SELECT unnest(pg_blocking_pids({pid}) || pg_safe_snapshot_blocking_pids({pid}))"
        );
        let pids = self.query(service, &sql)?;
        Ok(pids.iter().filter_map(|pid| Some((service, pid.parse().ok()?))).collect())
    }

    pub fn is_alive(&self, (service, pid): Backend) -> Result<bool, String> {
        Ok(!self
            .query(service, &format!("SELECT pid FROM pg_stat_get_activity({pid})"))?
            .is_empty())
    }

    /// Brings a key's expiry nearer. Returns how far off that was, if it had one.
    pub fn age(
        &mut self,
        service: usize,
        database: u32,
        key: &[u8],
        by: Duration,
    ) -> Result<Option<Duration>, String> {
        let Some(redis) = self.redis.get_mut(&service) else { return Ok(None) };
        redis.select(database)?;
        let left = redis
            .ask(&[b"PTTL", key])?
            .and_then(|left| left.parse().ok())
            .map(Duration::from_millis);
        if let Some(left) = left {
            redis.ask(&[
                b"PEXPIRE",
                key,
                left.saturating_sub(by).as_millis().to_string().as_bytes(),
            ])?;
        }
        Ok(left)
    }
}

impl Redis {
    fn connect(to: &Upstream) -> Result<Self, String> {
        let database = to.url.path().trim_matches('/').parse().unwrap_or(0);
        let mut redis = Self { stream: dial(to).map_err(|error| error.to_string())?, database };
        if let Some(password) = to.url.password() {
            let user = Some(to.url.username()).filter(|user| !user.is_empty());
            let login = ["AUTH"].into_iter().chain(user).chain([password]);
            redis.ask(
                &login.map(|word| percent_decode_str(word).collect()).collect::<Vec<Vec<u8>>>(),
            )?;
        }
        redis.select(database).map(|()| redis)
    }

    fn select(&mut self, database: u32) -> Result<(), String> {
        self.ask(&["SELECT", &database.to_string()]).map(drop)
    }

    fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Option<String>, String> {
        let broken = |error: io::Error| format!("Redis did not answer: {error}");
        self.stream.write_all(&redis::command(words)).map_err(broken)?;
        let (mut unread, mut more) = (Vec::new(), [0; 8192]);
        loop {
            match redis::value(&unread) {
                Some((_, reply)) if reply.kind == b'-' => {
                    return Err(format!(
                        "Redis says: {}",
                        one_line(&reply.first().unwrap_or_default())
                    ));
                }
                Some((_, reply)) => return Ok(reply.first()),
                None => match self.stream.read(&mut more).map_err(broken)? {
                    0 => return Err(broken(io::ErrorKind::UnexpectedEof.into())),
                    length => unread.extend(&more[..length]),
                },
            }
        }
    }
}

fn dial(to: &Upstream) -> io::Result<TcpStream> {
    let mut attempt = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in &to.addresses {
        attempt = attempt.or_else(|_: io::Error| TcpStream::connect_timeout(address, PATIENCE));
    }
    let stream = attempt?;
    stream.set_read_timeout(Some(PATIENCE)).map(|()| stream)
}

/// Splits a Redis command at spaces, but not within quotes.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line.trim());
    while !rest.is_empty() {
        let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''));
        let inner = &rest[usize::from(quote.is_some())..];
        let (word, after) = inner.split_once(quote.unwrap_or(' ')).unwrap_or((inner, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}
