//! Requests, with bounded replies and retries. Repeating any request to a commons is safe.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use serde::de::DeserializeOwned;
use ureq::http::{HeaderMap, Response};
use ureq::tls::{RootCerts, TlsConfig};
use url::{Host, Url};

use super::Error;
use super::access::Access;
use crate::wire::{Code, Problem};

const MAX_REPLY_BYTES: u64 = 32 * 1024 * 1024;
/// A server that asks for a longer wait than this is taken to be down.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Http {
    pub base: String,
    pub retries: usize,
    pub notify: Arc<dyn Fn(&str) + Send + Sync>,
    pub access: Access,
    cache_control: Option<&'static str>,
    agent: ureq::Agent,
}

impl Http {
    pub fn new(server: &str) -> Result<Self, Error> {
        let url = address(server)?;
        Ok(Self {
            base: base(&url).to_owned(),
            retries: 5,
            notify: Arc::new(|_| ()),
            access: Access::default(),
            cache_control: None,
            agent: agent(&url, Duration::from_secs(60)),
        })
    }

    /// `path` is relative to the commons' address.
    pub fn get(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.retrying(|| self.body(path, self.send(path, None)?))
    }

    /// Asks any cache on the way not to answer by itself.
    pub fn uncached(&self) -> Self {
        Self { cache_control: Some("no-cache"), ..self.clone() }
    }

    pub fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.parse(path, &self.get(path)?)
    }

    /// One attempt.
    pub fn post<T: DeserializeOwned>(&self, path: &str, json: &[u8]) -> Result<T, Error> {
        self.parse(path, &self.body(path, self.send(path, Some(json))?)?)
    }

    pub fn retrying<T>(&self, mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let mut backoff = self.backoff();
        loop {
            match attempt() {
                Err(error) => self.wait_out(error, &mut backoff)?,
                done => return done,
            }
        }
    }

    /// The status and text of `/healthz`, asked once.
    pub fn health(&self) -> Option<(u16, String)> {
        let reply = self.send("healthz", None).ok()?;
        Some((reply.status().as_u16(), String::from_utf8_lossy(reply.body()).into_owned()))
    }

    pub fn backoff(&self) -> ExponentialBackoff {
        ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(10))
            .with_max_times(self.retries)
            .build()
    }

    /// Sleeps until the next attempt is due, or gives the error back if there is to be none.
    pub fn wait_out(&self, error: Error, backoff: &mut ExponentialBackoff) -> Result<(), Error> {
        let Error::Unreachable { cause, retry_after, .. } = &error else { return Err(error) };
        let asked = retry_after.unwrap_or_default();
        let Some(jittered) = backoff.next().filter(|_| asked <= LONGEST_WAIT) else {
            return Err(error);
        };
        // Jitter is added to `Retry-After`, so that clients do not all return at once.
        let wait = asked + jittered;
        (self.notify)(&format!("{cause}; trying again in {:.1} s", wait.as_secs_f64()));
        std::thread::sleep(wait);
        Ok(())
    }

    pub fn unreachable(&self, cause: impl ToString, retry_after: Option<Duration>) -> Error {
        Error::Unreachable { server: self.base.clone(), cause: cause.to_string(), retry_after }
    }

    fn send(&self, path: &str, json: Option<&[u8]>) -> Result<Response<Vec<u8>>, Error> {
        let url = format!("{}/{path}", self.base);
        let get = || self.access.add_to(self.agent.get(&url));
        let post = || self.access.add_to(self.agent.post(&url));
        let sent = match (json, self.cache_control) {
            (Some(json), _) => post().content_type("application/json").send(json),
            (None, Some(how)) => get().header("cache-control", how).call(),
            (None, None) => get().call(),
        };
        let read = sent.and_then(|reply| {
            let (head, body) = reply.into_parts();
            let bytes = body.into_with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            Ok(Response::from_parts(head, bytes))
        });
        read.map_err(|error| match error {
            ureq::Error::BodyExceedsLimit(_) => {
                Error::unverified(url, format_args!("the reply is over {MAX_REPLY_BYTES} bytes"))
            }
            ureq::Error::Io(cause) => self.unreachable(cause, None),
            cause => self.unreachable(cause, None),
        })
    }

    /// The body of a successful reply, or the error that any other reply means. Proxies and static
    /// hosts send errors with no problem document, so those are read by their status.
    fn body(&self, path: &str, reply: Response<Vec<u8>>) -> Result<Vec<u8>, Error> {
        let status = reply.status();
        if status.is_success() {
            return Ok(reply.into_body());
        }
        let problem = serde_json::from_slice::<Problem>(reply.body()).ok();
        let answered = format!("{}/{path} answered {status}", self.base);
        Err(match (status.as_u16(), problem, location(&reply)) {
            (408 | 429 | 500.., problem, _) => {
                let cause = problem.map_or(status.to_string(), |problem| problem.to_string());
                self.unreachable(cause, retry_after(reply.headers()))
            }
            (401, problem, _) => self.unauthorized(problem.is_some()).into(),
            (_, Some(problem), _) => problem.into(),
            (403, ..) if self.forbids_everything(path) => self.unauthorized(false).into(),
            // S3 answers 403 for a missing file, unless anyone may list the bucket.
            (403 | 404, ..) => Problem::new(Code::NotFound, answered).into(),
            (410, ..) => Problem::new(Code::TakenDown, answered).into(),
            (_, _, Some(to)) => Error::unverified(
                answered,
                format_args!("it has moved to {to} or, if that is a login page, it needs a header"),
            ),
            _ => Error::Unverified(answered),
        })
    }

    /// After a 403 for `path`: whether all access is denied, or the file is just missing. Every
    /// commons has `log/key`, so a 403 for that means denied.
    fn forbids_everything(&self, path: &str) -> bool {
        path == "log/key" || self.send("log/key", None).is_ok_and(|reply| reply.status() == 403)
    }

    fn unauthorized(&self, by_the_commons: bool) -> Problem {
        let why = match (by_the_commons, self.access.has_token()) {
            (true, true) => "does not accept the token that was sent",
            (true, false) => "is private, and no token was sent to it",
            (false, _) => {
                "is behind a proxy or a host that asks for a login, or refuses the one given"
            }
        };
        Problem::new(Code::Unauthorized, format!("{} {why}.", self.base))
    }

    fn parse<T: DeserializeOwned>(&self, path: &str, json: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(json).map_err(|why| {
            Error::unverified(
                format_args!("{}/{path} does not answer as a commons", self.base),
                why,
            )
        })
    }
}

/// An HTTP agent for requests to this address. `timeout` limits each request.
pub fn agent(url: &Url, timeout: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crate::plumbing::tls::provider());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        // Pinned keys and tokens belong to one address, so redirects are not followed.
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_global(Some(timeout))
        // Asking for JSON makes a login proxy answer 401, and not its login page. Other types are
        // accepted for static hosts.
        .accept("application/json, */*;q=0.1")
        .user_agent(concat!("cairn/", env!("CARGO_PKG_VERSION")));
    let config = if is_loopback(url) { config.proxy(None) } else { config };
    config.build().new_agent()
}

/// Whether two spellings have one scheme, host, port and path.
pub fn is_same_server(one: &str, other: &str) -> bool {
    matches!((address(one), address(other)), (Ok(one), Ok(other)) if base(&one) == base(&other))
}

fn address(server: &str) -> Result<Url, Error> {
    let url = Url::parse(server.trim()).map_err(|_| Error::Address)?;
    let extras = url.authority().contains('@') || url.query().or(url.fragment()).is_some();
    if !matches!(url.scheme(), "http" | "https") || extras {
        return Err(Error::Address);
    }
    Ok(url)
}

fn base(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

/// Turns a 404 or a 410 into `None`.
pub fn if_served<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Refused(problem)) if matches!(problem.status(), 404 | 410) => Ok(None),
        result => result.map(Some),
    }
}

/// Requests to these must bypass any proxy, which would take them for its own machine.
fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn location(reply: &Response<Vec<u8>>) -> Option<&str> {
    reply.headers().get("location").filter(|_| reply.status().is_redirection())?.to_str().ok()
}

/// Seconds, or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?.trim();
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        then.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}
