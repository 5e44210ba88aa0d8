//! A database to connect to: its hosts, the login, and what is asked of the connection.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use super::defaults::Environment;
use super::error::BadUrl;
use super::parameters::Parameters;
use super::tls::Tls;

/// The default `connect_timeout`. libpq has none, so it would never try the next host.
const CONNECT_SECONDS: i64 = 5;
/// Where Debian and Red Hat put the socket. PostgreSQL's own default is `/tmp`.
const PACKAGED_SOCKETS: &str = "/var/run/postgresql";

/// Parameters that the driver cannot honour, each with the values that are harmless. Any other
/// value is refused, since ignoring it would give less safety than was asked for.
const UNSUPPORTED: &[(&str, &[&str])] = &[
    ("gssencmode", &["disable", "prefer"]),
    ("min_protocol_version", &["3.0"]),
    ("oauth_issuer", &[]),
    ("replication", &["0", "false", "no", "off"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("scram_client_key", &[]),
    ("sslcertmode", &["allow", "disable"]),
    ("sslcrldir", &[]),
    ("sslpassword", &[]),
];

#[derive(Clone)]
pub struct Target {
    /// All but the host and TLS. A caller may change the database, the login or the options.
    pub config: Config,
    pub(super) hosts: Vec<Host>,
    pub(super) shuffles_hosts: bool,
    pub(super) wanted: Wanted,
    pub(super) tls: Tls,
}

#[derive(Clone)]
pub(super) struct Host {
    /// A name, an address, or the folder of a socket.
    pub name: String,
    /// Where to connect, if the name is only for the certificate.
    pub address: Option<IpAddr>,
    pub port: u16,
    /// From the password file.
    pub password: Option<String>,
}

/// `target_session_attrs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Target {
    /// Reads a URL or `NAME=VALUE` pairs, and takes the rest from where libpq would.
    pub fn parse(address: &str) -> Result<Self, BadUrl> {
        Self::parse_in(address, &Environment::of_this_process())
    }

    pub(super) fn parse_in(address: &str, environment: &Environment) -> Result<Self, BadUrl> {
        let parameters = environment.complete(Parameters::parse(address)?)?;
        for (name, harmless) in UNSUPPORTED {
            if parameters.get(name).is_some_and(|value| !harmless.contains(&value)) {
                return Err(BadUrl::Unsupported(name));
            }
        }
        let (config, mut hosts) = (config(&parameters)?, hosts(&parameters)?);
        let user = config.get_user().unwrap_or_default();
        for host in &mut hosts {
            let name = if host.name == usual_sockets() { "localhost" } else { &host.name };
            let login = [name, &host.port.to_string(), config.get_dbname().unwrap_or(user), user];
            host.password = environment.password(&parameters, login);
        }
        let wanted = [
            ("any", Wanted::Any),
            ("read-write", Wanted::ReadWrite),
            ("read-only", Wanted::ReadOnly),
            ("primary", Wanted::Primary),
            ("standby", Wanted::Standby),
            ("prefer-standby", Wanted::PreferStandby),
        ];
        let balancing = [("disable", false), ("random", true)];
        Ok(Self {
            config,
            hosts,
            shuffles_hosts: parameters.choice("load_balance_hosts", &balancing)?,
            wanted: parameters.choice("target_session_attrs", &wanted)?,
            tls: Tls::new(&parameters, environment)?,
        })
    }
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.name.starts_with('/') && self.address.is_none()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.address.filter(|address| address.to_string() != self.name) {
            Some(address) => write!(out, "{} ({address}), port {}", self.name, self.port),
            None => write!(out, "{}, port {}", self.name, self.port),
        }
    }
}

fn usual_sockets() -> &'static str {
    if Path::new(PACKAGED_SOCKETS).is_dir() { PACKAGED_SOCKETS } else { "/tmp" }
}

fn config(parameters: &Parameters) -> Result<Config, BadUrl> {
    let mut config = Config::new();
    let user = parameters.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    config.user(user.ok_or(BadUrl::Syntax("it names no user"))?);
    let application =
        ["application_name", "fallback_application_name"].map(|it| parameters.get(it));
    config.application_name(application[0].or(application[1]).unwrap_or("cairn"));
    if let Some(password) = parameters.get("password") {
        config.password(password);
    }
    if let Some(database) = parameters.get("dbname") {
        config.dbname(database);
    }
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    let bindings = [
        ("prefer", ChannelBinding::Prefer),
        ("disable", ChannelBinding::Disable),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(parameters.choice("channel_binding", &bindings)?);
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    config.ssl_negotiation(parameters.choice("sslnegotiation", &negotiations)?);
    set_timers(&mut config, parameters)?;
    Ok(config)
}

/// For each of these, zero or less means the system's default.
fn set_timers(config: &mut Config, parameters: &Parameters) -> Result<(), BadUrl> {
    let positive =
        |number: Option<i64>| number.and_then(|it| u32::try_from(it).ok().filter(|it| *it > 0));
    let seconds = |count: u32| Duration::from_secs(count.into());
    if let Some(count) = positive(parameters.number("connect_timeout")?.or(Some(CONNECT_SECONDS))) {
        config.connect_timeout(seconds(count));
    }
    config.keepalives(parameters.number::<i64>("keepalives")? != Some(0));
    if let Some(count) = positive(parameters.number("keepalives_idle")?) {
        config.keepalives_idle(seconds(count));
    }
    if let Some(count) = positive(parameters.number("keepalives_interval")?) {
        config.keepalives_interval(seconds(count));
    }
    if let Some(count) = positive(parameters.number("keepalives_count")?) {
        config.keepalives_retries(count);
    }
    if let Some(count) = positive(parameters.number("tcp_user_timeout")?) {
        config.tcp_user_timeout(Duration::from_millis(count.into()));
    }
    Ok(())
}

fn hosts(parameters: &Parameters) -> Result<Vec<Host>, BadUrl> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|it| parameters.list(it));
    let count = names.len().max(addresses.len()).max(1);
    let wrong = |name, expected: &str| BadUrl::Value { name, expected: expected.into() };
    if ![0, count].contains(&names.len()) || ![0, count].contains(&addresses.len()) {
        return Err(wrong("hostaddr", "given once for each host"));
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err(wrong("port", "given once, or once for each host"));
    }
    let host = |place: usize| {
        let [name, address, port] =
            [names.get(place), addresses.get(place), ports.get(place).or(ports.first())]
                .map(|part| part.copied().filter(|part| !part.is_empty()));
        Ok(Host {
            name: name.or(address).unwrap_or(usual_sockets()).to_owned(),
            address: address
                .map(str::parse)
                .transpose()
                .map_err(|_| wrong("hostaddr", "an IP address"))?,
            port: port
                .map_or(Ok(5432), str::parse)
                .map_err(|_| wrong("port", "a number up to 65535"))?,
            password: None,
        })
    };
    (0..count).map(host).collect()
}
