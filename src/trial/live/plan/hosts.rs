//! The hosts at which a program finds a service by itself, such as `api.stripe.com`.

use std::net::IpAddr;

use itertools::Itertools;
use regex::Regex;

use super::model::{Plan, Service};
use crate::trial::live::template::{self, Values};

const FORM: &str = "write a host alone, as in host = \"api.stripe.com\" or \"*.amazonaws.com\"";

pub struct Host {
    /// In lower case. `*` matches anything.
    name: String,
    pattern: Regex,
    /// Without one, it is found at any.
    port: Option<u16>,
}

impl Host {
    /// People paste a base URL, so a scheme and a last slash are let pass.
    pub fn parse(written: &str) -> Result<Self, String> {
        template::check(written, &[])?;
        let written = Values::default().fill(written).trim().to_ascii_lowercase();
        let rest = written.split_once("://").map_or(&*written, |it| it.1).trim_end_matches('/');
        let (name, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| FORM)?)),
            None => (rest, None),
        };
        let name = name.trim_matches(['[', ']']).trim_end_matches('.');
        let address = name.parse::<IpAddr>().ok();
        let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || ".-_*".contains(it));
        if name.is_empty() || !is_name && address.is_none() {
            return Err(FORM.into());
        }
        if name.rsplit('.').next() == Some("localhost")
            || address.is_some_and(|it| it.is_loopback())
        {
            return Err("calls to this machine are not caught by their host. Leave `host` out, and give the \
                        program {{NAME.host}} and {{NAME.port}} in worker.env"
                .into());
        }
        let pattern = Regex::new(&format!("^{}$", wildcard(name))).map_err(|_| FORM)?;
        Ok(Self { name: name.into(), pattern, port })
    }
}

/// A regular expression for text in which `*` matches anything.
pub fn wildcard(text: &str) -> String {
    text.split('*').map(regex::escape).join(".*")
}

/// Two stand-ins at one host could not be told apart.
pub fn check_distinct(services: &[Service]) -> Result<(), String> {
    let stand_ins = services.iter().filter(|service| service.kind.upstream().is_none());
    let hosts = stand_ins.flat_map(|service| service.hosts.iter().map(move |host| (service, host)));
    match hosts.duplicates_by(|(_, host)| (&host.name, host.port)).next() {
        Some((service, host)) => Err(format!(
            "services.{}: the host {} is given twice. Make one stand-in of it, with `routes`",
            service.name, host.name
        )),
        None => Ok(()),
    }
}

impl Plan {
    /// The place of the service that names this host most exactly.
    pub(in crate::trial::live) fn service_at(
        &self,
        name: &str,
        port: Option<u16>,
    ) -> Option<usize> {
        let services = self.services.iter().enumerate();
        let hosts = services.flat_map(|(place, it)| it.hosts.iter().map(move |host| (place, host)));
        hosts
            .filter(|(_, host)| host.pattern.is_match(name))
            .filter(|(_, host)| host.port.zip(port).is_none_or(|(own, asked)| own == asked))
            .max_by_key(|(_, host)| (host.name.replace('*', "").len(), host.port.is_some()))
            .map(|(place, _)| place)
    }
}
