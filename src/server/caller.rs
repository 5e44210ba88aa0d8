//! Who is calling, by what name they know this server, and what they ask for in the query.

use std::convert::Infallible;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri, header};
use ipnet::IpNet;
use url::Url;

use super::App;
use crate::commons::Address;
use crate::identity::Key;
use crate::templates::Site;
use crate::templates::copy::Freshness;
use crate::wire::{Code, Problem};

/// The address at which the public reaches a commons.
#[derive(Debug, Clone)]
pub struct PublicUrl(Url);

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_bare =
            |url: &Url| url.as_str() == format!("{}/", url.origin().ascii_serialization());
        let url =
            Url::parse(text).ok().filter(|url| url.scheme().starts_with("http") && is_bare(url));
        url.map(Self)
            .ok_or("give a scheme and a host, and no path, as in https://cairn.example.org")
    }
}

impl PublicUrl {
    /// What a checkpoint calls this log: the prefix of its tiles, without the scheme.
    pub fn log_origin(&self) -> String {
        format!("{}/log", self.0.authority())
    }
}

/// Which `Host` and `X-Forwarded-For` headers to believe.
pub struct Hosts {
    pub public_url: Option<PublicUrl>,
    pub other_names: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
}

/// This commons' absolute URL, without a final slash.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Base(Arc<str>);

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Hosts {
    /// Refuses names that are not ours, so that a site cannot point its own name at this server
    /// and read or write as if it were the same origin. A bare address cannot be abused that way.
    pub(super) fn base(&self, headers: &HeaderMap) -> Result<Base, Problem> {
        let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
        let Some(Ok(authority)) = host else {
            return Err(Problem::new(Code::Malformed, "The Host header is missing or unreadable."));
        };
        let name = authority.host();
        let public = self.public_url.as_ref().and_then(|url| url.0.host_str());
        let mut ours =
            self.other_names.iter().map(String::as_str).chain(public).chain(["localhost"]);
        if name.trim_matches(['[', ']']).parse::<IpAddr>().is_err()
            && !ours.any(|ours| ours.eq_ignore_ascii_case(name))
        {
            return Err(Problem::new(Code::ForeignHost, format!("This server is not {name}.")));
        }
        Ok(Base(match (&self.public_url, authority.port_u16()) {
            (Some(url), _) => url.0.as_str().trim_end_matches('/').into(),
            (None, Some(port)) => format!("http://{name}:{port}").into(),
            (None, None) => format!("http://{name}").into(),
        }))
    }

    pub(super) fn is_trusted(&self, hop: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|net| net.contains(&hop.to_canonical()))
    }

    /// Each trusted proxy appends its own peer, so the caller is the last hop that is not trusted.
    pub(super) fn caller(&self, peer: IpAddr, headers: &HeaderMap) -> Address {
        let lines = headers.get_all("x-forwarded-for").into_iter().rev();
        let hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        let mut hops = hops.map(|hop| {
            let hop = std::str::from_utf8(hop).ok()?.trim();
            hop.parse().or_else(|_| hop.parse().map(|hop: SocketAddr| hop.ip())).ok()
        });
        let mut caller = peer;
        while self.is_trusted(caller)
            && let Some(Some(hop)) = hops.next()
        {
            caller = hop;
        }
        caller.into()
    }
}

impl App {
    /// An error page may have no `base`, and needs none.
    pub(super) fn site(&self, base: Option<Base>) -> Site {
        Site {
            base: Some(base.map(|base| base.0).unwrap_or_default()),
            root: String::new(),
            origin: self.commons.follows().map(|origin| origin.trim_end_matches('/').into()),
            freshness: self.freshness(),
            contents: None,
            hosted_keys: self.hosted_keys,
            trusts_anyone: self.commons.trusts_anyone(),
            is_private: self.readers.is_some(),
        }
    }

    pub(super) fn freshness(&self) -> Option<Freshness> {
        self.following.as_ref().map(|mirror| mirror.freshness(self.commons.latest_time()))
    }
}

fn from_guard<T: Clone + Send + Sync + 'static>(parts: &Parts) -> Result<T, Problem> {
    let missing = || Problem::new(Code::Internal, "The request did not pass the guard.");
    parts.extensions.get().cloned().ok_or_else(missing)
}

impl FromRequestParts<App> for Address {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Problem> {
        from_guard(parts)
    }
}

impl FromRequestParts<App> for Base {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Problem> {
        from_guard(parts)
    }
}

impl FromRequestParts<App> for Site {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        Ok(app.site(Some(from_guard(parts)?)))
    }
}

/// The query string, in order and with its repeats.
pub struct Parameters(pub Vec<(String, String)>);

impl Parameters {
    pub fn of(uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default().as_bytes();
        Self(url::form_urlencoded::parse(query).into_owned().collect())
    }

    /// An empty value counts as none.
    pub fn get(&self, wanted: &str) -> Option<&str> {
        let value = self.0.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.trim());
        value.filter(|value| !value.is_empty())
    }

    pub fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Problem> {
        let malformed = |_| Problem::new(Code::Malformed, format!("{name}: give {expected}."));
        self.get(name).map(|value| value.parse().map_err(malformed)).transpose()
    }
}

impl FromRequestParts<App> for Parameters {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.uri))
    }
}

/// A route's variable parts, with a problem in place of axum's plain-text refusal.
pub struct Segments<T>(pub T);

impl<T: serde::de::DeserializeOwned + Send> FromRequestParts<App> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, app).await;
        path.map(|path| Self(path.0)).map_err(|_| super::reply::no_such_page())
    }
}

/// A key that is part of an address. One that is malformed names no page.
pub fn parse_key(spelled: &str) -> Result<Key, Problem> {
    spelled.parse().map_err(|error| Problem::new(Code::NotFound, format!("That is {error}.")))
}
