//! `cairn serve`: opens a commons, and serves it until it is asked to stop.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use itertools::Itertools;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::{Failure, access, demo, output, privacy};
use crate::client::http::Http;
use crate::commons::{Commons, Config, Rate, Widening};
use crate::mirror;
use crate::record::{Span, credentials};
use crate::server::{self, App, Hosts, PublicUrl, Readers};
use crate::store::folder::Folder;

/// The threads for reads that may touch the disk. This also limits how much memory such reads use
/// at once.
const BLOCKING_THREADS: usize = 16;
const BACKLOG: u32 = 4_096;

#[derive(clap::Args)]
pub struct Args {
    /// The data folder [default: cairn-data, or cairn-demo with --demo]
    #[arg(long, env = "CAIRN_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where to listen; port 0 picks a free one
    #[arg(long, env = "CAIRN_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7420", value_parser = address)]
    listen: SocketAddr,
    /// Publish the starter library, with trials of its runnable schemas
    #[arg(long, env = "CAIRN_DEMO", value_parser = BoolishValueParser::new(), conflicts_with = "follow")]
    demo: bool,
    /// The address that the public uses. A new commons takes its log's origin from it
    #[arg(long, env = "CAIRN_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// A further host name to answer to; may be repeated
    #[arg(long, env = "CAIRN_ALLOW_HOST", value_name = "NAME", value_delimiter = ',', value_parser = host_name)]
    allow_host: Vec<String>,
    /// An address or network whose X-Forwarded-For is believed; may be repeated
    #[arg(long, env = "CAIRN_TRUSTED_PROXY", value_name = "NET", value_delimiter = ',', value_parser = network)]
    trusted_proxy: Vec<IpNet>,
    #[command(flatten)]
    privacy: privacy::Args,
    /// Never sign for visitors, and offer no /join
    #[arg(long, env = "CAIRN_NO_HOSTED_KEYS", value_parser = BoolishValueParser::new())]
    no_hosted_keys: bool,
    /// How long an idempotency key stays bound
    #[arg(long, env = "CAIRN_KEY_RETENTION", value_name = "DURATION", default_value = "30d", value_parser = Span::read)]
    key_retention: Span,
    /// New entries for one author, such as 10/s or 30/m, or off. The other limits scale with it
    #[arg(long, env = "CAIRN_RATE_LIMIT", value_name = "RATE", default_value = "10/s", value_parser = rate_limit)]
    rate_limit: RateLimit,
    /// The most open connections from one address that is not a trusted proxy
    #[arg(long, env = "CAIRN_CONNECTIONS_PER_ADDRESS", value_name = "N", default_value = "512")]
    connections_per_address: NonZeroUsize,
    /// Be a read-only mirror of this commons
    #[arg(long, env = "CAIRN_FOLLOW", value_name = "URL")]
    follow: Option<String>,
    #[command(flatten)]
    access: access::Args,
    /// Keep the journal in PostgreSQL, where several servers can share it
    #[arg(long, env = "CAIRN_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    /// How long to wait at the start for a database that cannot be reached
    #[arg(long, env = "CAIRN_DATABASE_WAIT", value_name = "DURATION", default_value = "30s", value_parser = Span::read)]
    database_wait: Span,
    /// The log's private key, in PKCS#8 form [default: log.key in the data folder]
    #[arg(long, env = "CAIRN_LOG_KEY_FILE", value_name = "FILE", hide_env_values = true, value_parser = super::input::key_file())]
    log_key_file: Option<PathBuf>,
    /// How to write the server's log on standard error
    #[arg(long, env = "CAIRN_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// What to log; cairn=debug adds a line for each request
    #[arg(long, env = "CAIRN_LOG_FILTER", value_name = "FILTER", default_value = "cairn=info", value_parser = log_filter)]
    log_filter: String,
}

#[derive(Clone)]
struct RateLimit(Option<Rate>);

#[derive(Clone, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// Standard error, with credentials removed from every line. Libraries may log parts of requests,
/// so our own care is not enough.
struct RedactedStderr;

impl io::Write for RedactedStderr {
    /// Each event comes whole, in one call.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(credentials::redact(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let logging = tracing_subscriber::fmt().with_writer(|| RedactedStderr);
    let logging = logging.with_env_filter(EnvFilter::new(&args.log_filter));
    match args.log_format {
        LogFormat::Text => logging.with_target(false).init(),
        LogFormat::Json => logging.json().flatten_event(true).init(),
    }
    let default = if args.demo { "cairn-demo" } else { "cairn-data" };
    let folder = Folder {
        path: args.data.clone().unwrap_or_else(|| default.into()),
        database: args.database.clone(),
        key_file: args.log_key_file.clone(),
    };
    let followed = args.follow.as_ref().map(|url| followed(url, &args.access)).transpose()?;
    let readers = args.privacy.readers()?;
    let commons = open_when_possible(&args, &folder, followed.as_ref())?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().max_blocking_threads(BLOCKING_THREADS).build()?;
    let served = runtime.block_on(async {
        if args.demo {
            demo::publish(&commons, &folder.path).await?;
        }
        serve(args, commons.clone(), readers, followed).await
    });
    drop(runtime);
    let closed = commons.close();
    served.and(closed.map_err(Failure::from))
}

fn followed(url: &str, access: &access::Args) -> Result<Http, Failure> {
    let mut origin = Http::new(url)?;
    origin.access = access.to(url)?;
    Ok(origin)
}

/// Waits up to `--database-wait` for the database, since after a power cut it may start later than
/// the server.
fn open_when_possible(
    args: &Args,
    folder: &Folder,
    followed: Option<&Http>,
) -> Result<Arc<Commons>, Failure> {
    let (began, mut logged) = (Instant::now(), None);
    loop {
        let may_wait = || Span::Seconds(began.elapsed().as_secs()) < args.database_wait;
        match open(args, folder.clone(), followed) {
            Err(failure) if failure.is_temporary() && args.database.is_some() && may_wait() => {
                let why = failure.to_string();
                if logged.replace(why.clone()) != Some(why) {
                    tracing::warn!(%failure, "waiting for the database");
                }
                std::thread::sleep(Duration::from_millis(500));
            }
            opened => return opened,
        }
    }
}

fn open(args: &Args, folder: Folder, followed: Option<&Http>) -> Result<Arc<Commons>, Failure> {
    let mut settings = args.privacy.settings()?;
    settings.key_retention = Some(args.key_retention);
    if args.demo {
        folder.create()?;
        settings.demo_key = Some(demo::library_identity(&folder.path)?.key());
    }
    let is_privacy_unset = settings.private.is_none();
    if is_privacy_unset && followed.is_some_and(|origin| !origin.access.is_empty()) {
        return Err(Widening::LogsIn.into());
    }
    let (key_file, old_folder) = (folder.key_file(), folder.of_key_file());
    let config = Config { folder, settings, rate: args.rate_limit.0, follows: args.follow.clone() };
    let origin = args.public_url.as_ref().map(PublicUrl::log_origin);
    let commons = Commons::open(config, |folder| match followed {
        Some(origin) => match mirror::fetch_key_and_policy(origin.clone())? {
            (_, Some(policy)) if policy.private && is_privacy_unset => {
                Err(Widening::WasPrivate.into())
            }
            (log_key, _) => Ok::<_, Failure>(log_key),
        },
        None => Ok(folder.found_log(origin.as_deref())?),
    })?;
    if args.database.is_some() && !commons.is_read_only() {
        match old_folder.retire(commons.log_key(), commons.size()) {
            Ok(left) => left.iter().for_each(|left| tracing::warn!("{left}")),
            Err(error) => {
                tracing::warn!(%error, "could not retire the journal beside the log's key")
            }
        }
    }
    if let Some(policy) = commons.policy() {
        let (admit, moderators) =
            (policy.admit.iter().join(","), policy.moderators.iter().join(","));
        let trusted = policy.trusted().iter().join(",");
        tracing::info!(private = policy.private, admit, moderators, trusted, "the policy in force");
    }
    tracing::info!(entries = commons.size(), log_key = %commons.log_key(), "opened the commons");
    if commons.is_read_only() && args.follow.is_none() {
        tracing::warn!(
            "{} is missing or holds another key, so this commons is read-only: put the log's key \
             there, or name it with --log-key-file",
            key_file.display()
        );
    }
    Ok(commons)
}

async fn serve(
    args: Args,
    commons: Arc<Commons>,
    readers: Option<Readers>,
    followed: Option<Http>,
) -> Result<(), Failure> {
    let listener = bind(args.listen).map_err(|error| {
        Failure::refused(format!(
            "cannot listen on {}: {error}. Give another --listen",
            args.listen
        ))
    })?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("finishing the requests in flight");
    };
    let hosts = Hosts {
        public_url: args.public_url,
        other_names: args.allow_host,
        trusted_proxies: args.trusted_proxy,
    };
    let follow = |origin| mirror::follow(commons.clone(), origin, args.privacy.moderator.clone());
    let following = followed.map(follow).transpose()?;
    output::line(format_args!("listening on http://{}", listener.local_addr()?))?;
    let app = App::new(commons, hosts, !args.no_hosted_keys, readers, following);
    server::serve(listener, app, args.connections_per_address.get(), stop).await;
    Ok(())
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or("give an address and a port, as in 127.0.0.1:7420")
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let host = url::Host::parse(text).map_err(|_| "give a name alone, with no scheme or port")?;
    Ok(host.to_string())
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "give an address or a network, as in 127.0.0.1 or 10.0.0.0/8")
}

fn rate_limit(text: &str) -> Result<RateLimit, &'static str> {
    (text != "off").then(|| text.parse()).transpose().map(RateLimit)
}

fn log_filter(text: &str) -> Result<String, tracing_subscriber::filter::ParseError> {
    EnvFilter::try_new(text).map(|_| text.to_owned())
}
