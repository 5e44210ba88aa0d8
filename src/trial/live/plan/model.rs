//! A plan that has been checked. None of it has `Debug`, since it may hold passwords.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use hyper::header::HeaderName;
use hyper::{Method, StatusCode};
use regex::{Regex, RegexSet};
use url::Url;

use super::hosts::Host;
use super::mail::MailFilter;
use crate::plumbing::webhook_signature::Scheme;
use crate::trial::moves::Message;
use crate::trial::transcript::Promise;

pub struct Plan {
    /// Where commands run.
    pub(in crate::trial::live) folder: PathBuf,
    /// Without it, each delivery's command is the worker.
    pub(in crate::trial::live) run: Option<String>,
    pub(in crate::trial::live) env: BTreeMap<String, String>,
    pub(in crate::trial::live) consumer: Option<Consumer>,
    pub(in crate::trial::live) ignore: RegexSet,
    pub(in crate::trial::live) waive: Vec<Waiver>,
    pub(in crate::trial::live) services: Vec<Service>,
    pub(in crate::trial::live) prepare: Vec<Action>,
    pub(in crate::trial::live) sender: Sender,
    pub(in crate::trial::live) twin: Option<Sender>,
    pub(in crate::trial::live) later: Option<Sender>,
    pub(in crate::trial::live) drain: Option<String>,
    pub(in crate::trial::live) effects: Vec<Effect>,
    pub(in crate::trial::live) time: Time,
}

/// A queue worker, a relay or a scheduled job. It may stay up, or run once and exit.
pub struct Consumer {
    /// Its key in the plan, for messages.
    pub key: &'static str,
    pub run: String,
    /// What it gets besides `worker.env`.
    pub env: BTreeMap<String, String>,
}

/// Something that a pass needs, and that a plan may give up by name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiver {
    /// That a step wrote this effect, and that it can be counted.
    Effect(String),
    /// That every undisturbed delivery takes the same steps.
    VaryingSteps,
    /// That no work goes on after its schedule has ended.
    LateWork,
    /// That every race is played, also inside one call.
    Races,
    /// That two relays may run at once.
    TwoRelays,
    /// That no job is lost as it passes from the queue to a consumer.
    HandOver,
    /// That the sender delivers a failed message again by itself.
    Redelivery,
    /// That some count would show a repeat undoing the later message.
    Later,
    /// That no call which would have been a step went to a host that the plan does not name.
    RefusedCalls,
}

impl Waiver {
    pub fn all(effects: impl Iterator<Item = String>) -> Vec<Self> {
        let general = [
            Self::VaryingSteps,
            Self::LateWork,
            Self::Races,
            Self::TwoRelays,
            Self::HandOver,
            Self::Redelivery,
            Self::Later,
            Self::RefusedCalls,
        ];
        effects.map(Self::Effect).chain(general).collect()
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Effect(name) => write!(f, "effects.{name}"),
            Self::VaryingSteps => f.write_str("varying-steps"),
            Self::LateWork => f.write_str("late-work"),
            Self::HandOver => f.write_str("hand-over"),
            Self::Redelivery => f.write_str("redelivery"),
            Self::Later => f.write_str("later"),
            Self::RefusedCalls => f.write_str("refused-calls"),
            Self::Races => f.write_str("races"),
            Self::TwoRelays => f.write_str("two-relays"),
        }
    }
}

pub struct Service {
    pub name: String,
    pub kind: Kind,
    /// Where the program finds it without being told.
    pub hosts: Vec<Host>,
}

pub enum Kind {
    Postgres(Upstream),
    MySql(Upstream),
    Redis(Upstream),
    Http(Upstream),
    /// The first route that matches gives the reply, and the last matches everything.
    StandIn(Vec<(Route, Canned)>),
    /// A stand-in for a mail server. With `is_tls` it does not wait for STARTTLS.
    Smtp {
        is_tls: bool,
    },
    /// Passed through, with no steps.
    Unseen(Upstream),
}

impl Kind {
    /// The real service. A stand-in has none.
    pub fn upstream(&self) -> Option<&Upstream> {
        match self {
            Self::Postgres(to)
            | Self::MySql(to)
            | Self::Redis(to)
            | Self::Http(to)
            | Self::Unseen(to) => Some(to),
            Self::StandIn(_) | Self::Smtp { .. } => None,
        }
    }

    pub fn is_mail(&self) -> bool {
        matches!(self, Self::Smtp { .. })
    }

    /// Whether its calls can be steps.
    pub fn is_stepped(&self) -> bool {
        !matches!(self, Self::Unseen(_))
    }

    /// Whether a plan can give it queries to run.
    pub fn takes_queries(&self) -> bool {
        !matches!(self, Self::Http(_) | Self::StandIn(_) | Self::Smtp { .. } | Self::Unseen(_))
    }

    /// The scheme with which a program reaches its proxy.
    pub fn proxy_scheme(&self) -> &str {
        match self {
            Self::Http(_) => "http",
            Self::Smtp { is_tls: true } => "smtps",
            Self::Smtp { is_tls: false } => "smtp",
            _ => self.upstream().map_or("http", |to| &to.scheme),
        }
    }
}

#[derive(Clone)]
pub struct Upstream {
    pub url: Url,
    /// As it was written, with any driver's name.
    pub scheme: String,
    /// What its host resolved to when that was checked.
    pub addresses: Vec<SocketAddr>,
}

pub struct Canned {
    pub status: StatusCode,
    pub headers: Vec<(HeaderName, String)>,
    pub body: Option<String>,
}

/// A method and a path in which `*` and placeholders match anything.
pub struct Route {
    pub written: String,
    pub method: Option<Method>,
    pub path: Regex,
}

pub enum Sender {
    Request(Request),
    Command(String),
    /// `message.prepare` leaves the job, and nothing is sent.
    Prepared,
}

pub struct Request {
    pub method: Method,
    pub path: String,
    pub headers: Vec<(HeaderName, String)>,
    pub body: String,
    pub sign: Option<(Scheme, String)>,
    /// The statuses that acknowledge, if not just the 2xx ones.
    pub ack: Option<Vec<u16>>,
}

/// Something that Cairn itself runs: SQL or a Redis command on a service, or else a shell command.
pub struct Action {
    /// Its key in the plan, for messages.
    pub key: String,
    pub service: Option<usize>,
    pub text: String,
}

pub struct Effect {
    pub name: String,
    pub promise: Promise,
    pub counter: Counter,
}

pub enum Counter {
    Query(Action),
    Requests { service: usize, route: Route, key_header: Option<HeaderName> },
    Mails { service: usize, filter: MailFilter },
}

pub struct Time {
    pub lease: Option<Duration>,
    pub advance: Vec<Action>,
    pub silence: Option<Duration>,
    pub limit: Duration,
}

impl Plan {
    /// Each effect's name, and what is promised of it.
    pub(in crate::trial) fn promises(&self) -> impl Iterator<Item = (&str, Promise)> {
        self.effects.iter().map(|effect| (effect.name.as_str(), effect.promise))
    }
}

impl Route {
    pub fn matches(&self, method: &Method, path: &str) -> bool {
        self.method.as_ref().is_none_or(|own| own == method) && self.path.is_match(path)
    }
}

/// The table of a plan that says how a message is sent.
pub fn table_of(message: Message) -> &'static str {
    match message {
        Message::Twin => "message.twin",
        Message::Later => "message.later",
        _ => "message",
    }
}

impl Plan {
    pub(in crate::trial::live) fn sender_of(&self, message: Message) -> Option<&Sender> {
        match message {
            Message::Twin => self.twin.as_ref(),
            Message::Later => self.later.as_ref(),
            _ => Some(&self.sender),
        }
    }

    pub(in crate::trial::live) fn senders(&self) -> impl Iterator<Item = &Sender> {
        [&self.sender].into_iter().chain(&self.twin).chain(&self.later)
    }
}

impl Sender {
    /// GitHub never delivers a failed webhook again by itself.
    pub fn is_github(&self) -> bool {
        let Self::Request(Request { sign, headers, .. }) = self else { return false };
        matches!(sign, Some((Scheme::Github, _)))
            || headers.iter().any(|(name, _)| name == "x-github-event")
    }

    pub fn command(&self) -> Option<&String> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }

    /// Every part of a message that may hold placeholders.
    pub fn texts(&self) -> Vec<&String> {
        match self {
            Self::Prepared => Vec::new(),
            Self::Command(command) => vec![command],
            Self::Request(it) => {
                it.headers.iter().map(|(_, value)| value).chain([&it.body, &it.path]).collect()
            }
        }
    }
}

impl Effect {
    pub fn service(&self) -> Option<usize> {
        match &self.counter {
            Counter::Query(action) => action.service,
            Counter::Requests { service, .. } | Counter::Mails { service, .. } => Some(*service),
        }
    }
}
