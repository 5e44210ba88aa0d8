//! One request from a program to a service, whatever its protocol.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// Any word with a digit in it: what differs between two paths or keys of one kind.
static VALUES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[[:alnum:]-]*[0-9][[:alnum:]-]*").expect("a fixed pattern"));
/// What differs from one message to the next in a path or a subject: a key, an id or a number.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?<version>\b\d\.\d\b)|[\w%@.:-]*(\{\{\w+\}\}|\[hidden\])[\w%@.:-]*|[\w-]*\d[\w-]*\d[\w-]*|\b\d\b";
    Regex::new(pattern).expect("a fixed pattern")
});

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    /// Logging in, preparing, pings and the like. Never a step.
    #[default]
    Housekeeping,
    /// `ROLLBACK` and `COMMIT` are steps if their transaction had one.
    Rollback,
    Commit,
    Read,
    Write,
}

impl Purpose {
    pub fn ends_transaction(self) -> bool {
        matches!(self, Self::Rollback | Self::Commit)
    }
}

/// A request, as its protocol has read it.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub purpose: Purpose,
    /// What `ignore` is matched against. It may hold values, so it is never shown.
    pub text: String,
    /// As a report quotes it in full, and in brief. Neither holds a literal.
    pub shown: String,
    pub brief: String,
    /// For each of its commands, a text that is the same whatever the values.
    pub shapes: Vec<String>,
    /// The words that tell one poll from another of its shape, such as the name of its queue.
    pub detail: String,
    /// The names in its SQL, each with a `(` if one follows.
    pub names: BTreeSet<String>,
    /// Whether it asks the service to wait, as `BLPOP` does.
    pub waits: bool,
    /// Whether it can be kept under way while the other worker goes on.
    pub can_overlap: bool,
    pub countable: Option<Box<Countable>>,
}

/// How an effect recognises an HTTP request or a mail. Those are counted call by call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Countable {
    /// Its method and path, and the name and value of any header that carries an idempotency key.
    Request { route: String, key: Option<(String, String)> },
    /// With its first recipient.
    Mail { to: String, subject: String },
}

impl Countable {
    pub fn reworded(self, reword: impl Fn(&str) -> String) -> Self {
        match self {
            Self::Request { route, key } => Self::Request { route: reword(&route), key },
            Self::Mail { to, subject } => Self::Mail { to: reword(&to), subject: reword(&subject) },
        }
    }
}

impl Request {
    /// Several commands that travel together. Their housekeeping is left out.
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for part in parts.into_iter().filter(|part| part.purpose != Purpose::Housekeeping) {
            let texts = [
                (&mut whole.text, part.text),
                (&mut whole.shown, part.shown),
                (&mut whole.brief, part.brief),
            ];
            for (text, more) in texts {
                text.extend([if text.is_empty() { "" } else { "; " }, &more]);
            }
            whole.purpose = whole.purpose.max(part.purpose);
            whole.shapes.extend(part.shapes);
            whole.detail.push_str(&part.detail);
            whole.names.extend(part.names);
            whole.waits |= part.waits;
        }
        whole.shapes.dedup();
        whole
    }
}

pub fn shape(text: &str) -> String {
    VALUES.replace_all(text, "?").into_owned()
}

pub fn with_wildcards(text: &str) -> String {
    let kept = |found: &Captures| found.name("version").map_or("*", |it| it.as_str()).to_owned();
    VARYING.replace_all(text, kept).into_owned()
}

/// What a service answered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// Such as `1 row` or `nil`. It may be empty.
    pub words: String,
    pub found_nothing: bool,
    pub is_error: bool,
    pub key_reuse: Option<KeyReuse>,
}

/// What an HTTP service made of an idempotency key that it had seen before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyReuse {
    Repeat,
    /// Refused, since the first request with that key had other parameters.
    OtherRequest,
    /// Refused, since the first request with that key is still under way.
    InUse,
}

impl KeyReuse {
    /// What a schedule says after the status.
    pub fn remark(self) -> &'static str {
        match self {
            Self::Repeat => ", as a repeat",
            Self::OtherRequest => ": its key was used for another request",
            Self::InUse => ": its key is in use",
        }
    }
}

impl Outcome {
    pub fn new(words: impl Into<String>) -> Self {
        Self { words: words.into(), ..Self::default() }
    }

    pub fn nothing(words: impl Into<String>) -> Self {
        Self { found_nothing: true, ..Self::new(words) }
    }

    pub fn error(words: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(words) }
    }
}

/// What a call reads and writes. A place is a path, such as `postgres/orders/`, and includes every
/// place whose path it begins. So [`EVERYTHING`] is the empty one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub reads: BTreeSet<String>,
    /// Taking a lock is a write.
    pub writes: BTreeSet<String>,
}

pub const EVERYTHING: &str = "";

impl Access {
    pub fn to(place: &str, purpose: Purpose) -> Self {
        let mut access = Self::default();
        let places = if purpose == Purpose::Read { &mut access.reads } else { &mut access.writes };
        places.insert(place.into());
        access
    }

    pub fn add(&mut self, more: &Self) {
        self.reads.extend(more.reads.iter().cloned());
        self.writes.extend(more.writes.iter().cloned());
    }

    pub fn is_write(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Whether the order of the two calls can make a difference.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.changes(other) || other.changes(self)
    }

    /// Whether this call writes anything that the other touches.
    pub fn changes(&self, other: &Self) -> bool {
        let overlap = |one: &str, other: &str| one.starts_with(other) || other.starts_with(one);
        let touched = || other.reads.iter().chain(&other.writes);
        self.writes.iter().any(|written| touched().any(|place| overlap(written, place)))
    }
}
