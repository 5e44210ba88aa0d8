//! One request from a worker to a service, whatever its protocol.

use std::sync::LazyLock;

use regex::Regex;

/// SQL's strings, and any word with a digit in it: what differs between two calls of one kind.
static VALUES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"'[^']*'|[[:alnum:]-]*\d[[:alnum:]-]*").expect("a fixed pattern"));

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Logging in, preparing, pings and the like. Never a step.
    Housekeeping,
    /// `COMMIT` or `ROLLBACK`: a step if its transaction had one.
    Ending,
    Read,
    Write,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub purpose: Purpose,
    /// As a report quotes it, once secrets are hidden.
    pub text: String,
    /// The same for calls that differ only in their values.
    pub shape: String,
    /// Whether it asks the service to wait, as `BLPOP` does.
    pub waits: bool,
    /// The keys that it may give an expiry, each with the number of its database.
    pub keys: Vec<(u32, Vec<u8>)>,
}

impl Call {
    pub fn new(purpose: Purpose, text: String) -> Self {
        Self { purpose, shape: shape(&text), text, waits: false, keys: Vec::new() }
    }
}

pub fn shape(text: &str) -> String {
    VALUES.replace_all(text, "?").into_owned()
}

/// What a service answered, in a few words such as `1 row` or `nil`.
pub type Outcome = Option<String>;
