//! Reads a plan's `[services]`, and keeps a trial away from other machines.

use std::net::SocketAddr;

use hyper::{Method, StatusCode};
use itertools::Itertools;
use regex::Regex;
use url::Url;

use super::file::{StandIn, TextOr};
use super::model::{Canned, Kind, Route, Service, Upstream};
use crate::trial::live::template::{self, KEYS, Values};

/// Placeholders and keys that mean something else.
const RESERVED: [&str; 9] =
    ["key", "uuid", "number", "attempt", "port", "unique", "seconds", "command", "env"];
const URLS: &str = "write postgres://USER@HOST:PORT/DATABASE, redis://HOST:PORT or \
    http://HOST:PORT, or make it a stand-in with { reply = '{}' }";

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
    let kind = match given {
        TextOr::Text(url) => real(&url, allow_remote)?,
        TextOr::Table(stand_in) => Kind::StandIn(replies(stand_in)?),
    };
    Ok(Service { name, kind })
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
        "redis" | "valkey" => (Kind::Redis, 6379),
        "http" => (Kind::Http, 80),
        "https" | "rediss" => {
            return Err("Cairn cannot see into TLS: give a plain address, or a stand-in".into());
        }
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
    let is_loopback = |address: &SocketAddr| address.ip().is_loopback();
    // A name is looked up only if it is this machine's, or others are allowed.
    let literal = format!("{host}:{port}").parse::<SocketAddr>().ok();
    if !allow_remote
        && !literal.map_or(host.eq_ignore_ascii_case("localhost"), |it| is_loopback(&it))
    {
        return Err(format!(
            "{host} is not this machine, and a trial writes rows, drops connections and expires \
             keys. Use a service on 127.0.0.1 or, if this one is for testing, add --allow-remote"
        ));
    }
    let addresses = url.socket_addrs(|| Some(port)).map_err(|error| format!("{host}: {error}"))?;
    let addresses = addresses.into_iter().filter(|it| allow_remote || is_loopback(it)).collect();
    Ok(kind(Upstream { url, scheme: written.into(), addresses }))
}

fn replies(StandIn { reply, status, routes }: StandIn) -> Result<Vec<(Route, Canned)>, String> {
    let known = KEYS.into_iter().chain(["unique"]).map(String::from).collect_vec();
    let canned = |body: Option<String>, status: Option<u16>| {
        let body = body.unwrap_or("{}".into());
        template::check(&body, &known)?;
        let status =
            StatusCode::from_u16(status.unwrap_or(200)).ok().filter(|it| !it.is_informational());
        Ok::<_, String>(Canned { status: status.ok_or("a status is a number such as 200")?, body })
    };
    let mut replies = Vec::new();
    // The longer a route, the more particular it is.
    for (request, given) in
        routes.into_iter().sorted_by_key(|(request, _)| usize::MAX - request.len())
    {
        let reply = match given {
            TextOr::Text(body) => canned(Some(body), None)?,
            TextOr::Table(given) => canned(given.reply, given.status)?,
        };
        replies.push((route(&request)?, reply));
    }
    replies.push((route("/*")?, canned(reply, status)?));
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
    let wild = KEYS.into_iter().fold(Values::default(), |values, name| values.with(name, "*"));
    template::check(request, &KEYS.map(String::from))?;
    let request = wild.fill(request);
    let (method, path) = method_and_path(&request)?;
    let path = path.split('?').next().unwrap_or_default().trim_end_matches('/');
    let pattern = format!("^{}/?$", path.split('*').map(regex::escape).join(".*"));
    let path = Regex::new(&pattern).map_err(|error| error.to_string())?;
    Ok(Route { written: request, method, path })
}
