//! Redis as a service: its [`wire`] protocol, and the [`ageing`] of its keys.

mod ageing;
mod client;
mod resp;
mod wire;

use std::net::SocketAddr;
use std::time::Duration;

use self::ageing::Before;
use self::client::Client;
use super::{Aged, Proxy, Service, ServiceError, relay};
use crate::trial::live::call::{Access, Purpose, Request};
use crate::trial::live::plan::Upstream;

pub struct Redis {
    addresses: Vec<SocketAddr>,
    client: Client,
    before: Before,
}

impl Redis {
    pub fn connect(to: &Upstream) -> Result<Self, ServiceError> {
        let mut client = Client::connect(to)?;
        Ok(Self { addresses: to.addresses.clone(), before: Before::read(&mut client)?, client })
    }
}

impl Service for Redis {
    fn proxy(&self) -> Proxy {
        relay::proxy::<wire::Wire>(&self.addresses)
    }

    /// A script need not declare its keys, so a call is taken to touch all of Redis.
    fn access(&mut self, request: &Request) -> Access {
        match request.purpose {
            Purpose::Housekeeping => Access::default(),
            purpose => Access::to("redis/", purpose),
        }
    }

    /// An idle Redis looks at its clients' timeouts only ten times a second, but any command makes it
    /// look. A poll that finds no job then ends in 10 ms.
    fn hurry(&mut self) {
        // If this fails, the poll only takes longer.
        let _ = self.client.ask(&["PING"]);
    }

    fn age(
        &mut self,
        by: Duration,
        is_stale: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Aged, ServiceError> {
        self.before.age(&mut self.client, by, is_stale)
    }

    /// Each line is a command.
    fn run(&mut self, query: &str) -> Result<Option<String>, ServiceError> {
        self.client.select(self.client.database)?;
        let lines = query.lines().map(words).filter(|words| !words.is_empty());
        let last =
            lines.map(|words| self.client.ask(&words)).try_fold(Vec::new(), |_, reply| reply)?;
        Ok(last.first().map(|value| String::from_utf8_lossy(value).into_owned()))
    }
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
