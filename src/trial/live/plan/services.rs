//! Reads a plan's `[services]`, and keeps a trial away from other machines.

use std::net::SocketAddr;

use hyper::header::HeaderValue;
use hyper::{Method, StatusCode};
use itertools::Itertools;
use regex::Regex;
use url::{Position, Url};

use super::file::{Reply, Scalar, StandIn, TextOr};
use super::header;
use super::hosts::{Host, wildcard};
use super::model::{Canned, Kind, Route, Service, Upstream};
use crate::trial::live::template::{self, KEYS, Values};

/// Placeholders and keys that mean something else.
const RESERVED: [&str; 9] =
    ["key", "uuid", "number", "attempt", "port", "unique", "seconds", "command", "env"];
const URLS: &str = "write postgres://USER@HOST:PORT/DATABASE, the same with mysql://, \
    redis://HOST:PORT or http://HOST:PORT, or make it a stand-in with { reply = '{}' }";

pub fn service(
    name: String,
    given: TextOr<StandIn>,
    allow_remote: bool,
) -> Result<Service, String> {
    let is_word = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if name.is_empty() || !is_word || RESERVED.contains(&name.as_str()) {
        return Err(format!(
            "name it with letters and digits, and none of {}",
            RESERVED.join(", ")
        ));
    }
    let mut table = match given {
        TextOr::Text(url) => StandIn { url: Some(url), ..StandIn::default() },
        TextOr::Table(table) => table,
    };
    let written = match table.host.take() {
        Some(toml::Value::Array(several)) => several,
        one => one.into_iter().collect(),
    };
    let host = |it: &toml::Value| Host::parse(it.as_str().ok_or("a host is text in quotes")?);
    let mut hosts: Vec<_> = written.iter().map(host).try_collect()?;
    let has_replies = table.reply.is_some()
        || table.status.is_some()
        || !table.headers.is_empty()
        || !table.routes.is_empty();
    let protocol = table.protocol.take().map(|it| it.to_ascii_lowercase());
    let kind = match (table.url.take(), protocol.as_deref()) {
        (None, None | Some("http" | "https")) => Kind::StandIn(replies(table)?),
        (None, Some(mail @ ("smtp" | "smtps"))) if !has_replies => {
            Kind::Smtp { is_tls: mail == "smtps" }
        }
        (None, Some("smtp" | "smtps")) => {
            return Err("a mail server takes no reply, status, headers or routes".into());
        }
        (None, Some(_)) => {
            return Err("protocol is \"smtp\" or \"smtps\". Leave it out for HTTP".into());
        }
        (Some(url), None) if !has_replies => real(&url, allow_remote)?,
        (Some(_), _) => {
            return Err(
                "a real service gives its own replies, so `url` goes only with `host`".into()
            );
        }
    };
    if kind.takes_queries() && !hosts.is_empty() {
        return Err("a database is not caught by its host: give the program {{NAME.url}}".into());
    }
    // A real service on another machine is also caught at its own address.
    if let Some(Upstream { url, .. }) = kind.upstream().filter(|_| !kind.takes_queries()) {
        hosts.extend(Host::parse(&url[Position::BeforeHost..Position::AfterPort]));
    }
    Ok(Service { name, kind, hosts })
}

/// No message quotes the URL, which may hold a password.
fn real(url: &str, allow_remote: bool) -> Result<Kind, String> {
    template::check(url, &[])?;
    let url = Values::default().fill(url);
    // SQLAlchemy's URLs name the driver too.
    let (written, rest) = url.trim().split_once("://").ok_or(URLS)?;
    let scheme = written.split('+').next().unwrap_or_default().to_ascii_lowercase();
    let (kind, port): (fn(Upstream) -> Kind, u16) = match scheme.as_str() {
        "postgres" | "postgresql" => (Kind::Postgres, 5432),
        "mysql" | "mysql2" | "mariadb" => (Kind::MySql, 3306),
        "redis" | "valkey" => (Kind::Redis, 6379),
        "http" => (Kind::Http, 80),
        "https" => (Kind::Http, 443),
        "tcp" => (Kind::Unseen, 0),
        "smtp" | "smtps" => {
            return Err("Cairn plays the mail server itself: write { protocol = \"smtp\" }".into());
        }
        "rediss" => return Err("Cairn speaks no TLS to Redis: give a redis:// address".into()),
        _ => {
            return Err(format!(
                "Cairn cannot stand between a worker and this kind of service: {URLS}. Any other \
                 store can be left out, and its effects counted with a command"
            ));
        }
    };
    let url =
        Url::parse(&format!("{scheme}://{rest}")).map_err(|error| format!("{error}: {URLS}"))?;
    if url.query_pairs().any(|(key, _)| matches!(&*key, "host" | "hostaddr" | "port")) {
        return Err(format!("give the host and port before the path: {URLS}"));
    }
    let host = url.host_str().filter(|host| !host.is_empty() && !host.starts_with('%'));
    let host = host.ok_or(format!("a trial reaches services over TCP: {URLS}"))?;
    if url.port().unwrap_or(port) == 0 {
        return Err("give its port, as in tcp://HOST:PORT".into());
    }
    let is_loopback = |address: &SocketAddr| address.ip().is_loopback();
    // A name is looked up only if it is this machine's, or others are allowed.
    let literal = format!("{host}:{port}").parse::<SocketAddr>().ok();
    if !allow_remote
        && !literal.map_or(host.eq_ignore_ascii_case("localhost"), |it| is_loopback(&it))
    {
        return Err(format!(
            "{host} is not this machine, and a trial writes rows, drops connections and expires \
             keys. Use a service on 127.0.0.1, or for an API a stand-in such as {{ host = \"{host}\" }}. \
             If this one is for testing, add --allow-remote"
        ));
    }
    let addresses = url.socket_addrs(|| Some(port)).map_err(|error| format!("{host}: {error}"))?;
    let addresses = addresses.into_iter().filter(|it| allow_remote || is_loopback(it)).collect();
    Ok(kind(Upstream { url, scheme: written.into(), addresses }))
}

fn canned(Reply { reply, status, headers }: Reply) -> Result<Canned, String> {
    let known = KEYS.into_iter().chain(["unique"]).map(String::from).collect_vec();
    reply.iter().try_for_each(|body| template::check(body, &known))?;
    let checked = |(name, Scalar(value)): (String, Scalar)| {
        template::check(&value, &known)?;
        HeaderValue::try_from(Values::default().fill(&value))
            .map_err(|_| "keep a header on one line")?;
        Ok::<_, String>((header(&name)?, value))
    };
    let status =
        StatusCode::from_u16(status.unwrap_or(200)).ok().filter(|it| !it.is_informational());
    Ok(Canned {
        status: status.ok_or("a status is a number such as 200")?,
        headers: headers.into_iter().map(checked).try_collect()?,
        body: reply,
    })
}

fn replies(
    StandIn { reply, status, headers, routes, .. }: StandIn,
) -> Result<Vec<(Route, Canned)>, String> {
    let usual = canned(Reply { reply, status, headers })?;
    let mut replies = Vec::new();
    // The longer a route, the more particular it is.
    for (request, given) in
        routes.into_iter().sorted_by_key(|(request, _)| usize::MAX - request.len())
    {
        let mut reply = canned(match given {
            TextOr::Text(body) => {
                Reply { reply: Some(body), status: None, headers: Default::default() }
            }
            TextOr::Table(given) => given,
        })?;
        // Of two with one name, the later counts.
        reply.headers.splice(..0, usual.headers.clone());
        replies.push((route(&request)?, reply));
    }
    replies.push((route("/*")?, usual));
    Ok(replies)
}

/// Splits `POST /path`. The method may be left out.
pub fn method_and_path(request: &str) -> Result<(Option<Method>, &str), String> {
    let wrong = || "write a method and a path, as in \"POST /v1/charges\"".to_owned();
    let (method, path) = match request.split_whitespace().collect_vec()[..] {
        [path] => (None, path),
        [method, path] => (Some(method.to_ascii_uppercase().parse().map_err(|_| wrong())?), path),
        _ => return Err(wrong()),
    };
    if path.starts_with('/') { Ok((method, path)) } else { Err(wrong()) }
}

pub fn route(request: &str) -> Result<Route, String> {
    template::check(request, &KEYS.map(String::from))?;
    let request = Values::any_key().fill(request);
    let (method, path) = method_and_path(&request)?;
    let path = path.split('?').next().unwrap_or_default().trim_end_matches('/');
    let pattern = format!("^{}/?$", wildcard(path));
    let path = Regex::new(&pattern).map_err(|error| error.to_string())?;
    Ok(Route { written: request, method, path })
}
