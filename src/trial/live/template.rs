//! `{{placeholders}}` in a plan, and the keys that fill them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use memchr::memmem::Finder;
use regex::{Captures, Regex};

use crate::record::field::nearest;
use crate::trial::error::TrialError;
use crate::trial::random::secret;

/// The three spellings of a message's key.
pub const KEYS: [&str; 3] = ["key", "uuid", "number"];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*([\w.-]+)\s*\}\}").expect("a fixed pattern"));

pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

pub fn has_key(text: &str) -> bool {
    placeholders(text).any(|name| KEYS.contains(&name))
}

/// Says what is wrong with the first placeholder that is neither `known` nor a set variable.
pub fn check(text: &str, known: &[String]) -> Result<(), String> {
    for name in placeholders(text).filter(|name| !known.iter().any(|it| it == name)) {
        let Some(variable) = name.strip_prefix("env.") else {
            let near = nearest(name, known.iter().map(String::as_str));
            let near =
                near.map(|near| format!(" The nearest is {{{{{near}}}}}.")).unwrap_or_default();
            let all = known.iter().map(String::as_str).chain(["env.NAME"]).join(", ");
            return Err(format!("{{{{{name}}}}} has no value here.{near} It may use: {all}"));
        };
        if std::env::var(variable).is_err() {
            return Err(format!("it uses the environment variable {variable}: set it"));
        }
    }
    Ok(())
}

#[derive(Clone, Default)]
pub struct Values(BTreeMap<String, String>);

impl Values {
    /// Makes each spelling of the key a wildcard.
    pub fn any_key() -> Self {
        KEYS.into_iter().fold(Self::default(), |values, name| values.with(name, "*"))
    }

    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.0.insert(name.into(), value.to_string());
        self
    }

    #[must_use]
    pub fn and(mut self, more: &Self) -> Self {
        self.0.extend(more.0.clone());
        self
    }

    /// A placeholder without a value stays as it is.
    pub fn fill(&self, text: &str) -> String {
        let value = |found: &Captures| {
            let from_env = || std::env::var(found[1].strip_prefix("env.")?).ok();
            self.0.get(&found[1]).cloned().or_else(from_env).unwrap_or_else(|| found[0].to_owned())
        };
        PLACEHOLDER.replace_all(text, value).into_owned()
    }
}

/// One message's key. Nothing is ever reset, so each schedule has new ones.
#[derive(Clone)]
pub struct Key {
    hex: String,
    uuid: String,
    number: u32,
    /// Each way in which a request may hold it: as text, and as a binary parameter.
    spellings: Arc<[Finder<'static>]>,
}

impl Key {
    pub fn new() -> Result<Self, TrialError> {
        let mut hex = secret()?;
        // The version and variant of a random UUID.
        hex.replace_range(12..13, "4");
        hex.replace_range(16..17, "a");
        let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        // Ten digits, so that no other number in a request is taken for it.
        let number = fastrand::u32(1_000_000_000..1 << 31);
        let (digits, binary) = (number.to_string(), hex::decode(&hex).unwrap_or_default());
        // MySQL's numbers are little-endian, and a JavaScript client sends them all as doubles.
        let (big, little, double) =
            (number.to_be_bytes(), number.to_le_bytes(), f64::from(number).to_le_bytes());
        let spellings =
            [hex.as_bytes(), uuid.as_bytes(), digits.as_bytes(), &binary, &big, &little, &double];
        let spellings = spellings.iter().map(|it| Finder::new(it).into_owned()).collect();
        Ok(Self { hex, uuid, number, spellings })
    }

    pub fn values(&self) -> Values {
        Values::default()
            .with("key", &self.hex)
            .with("uuid", &self.uuid)
            .with("number", self.number)
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.spellings.iter().any(|spelling| spelling.find(bytes).is_some())
    }

    /// Puts placeholders back, so that a report reads the same in every run.
    pub fn unfill(&self, text: &str, prefix: &str) -> String {
        let values = [self.hex.clone(), self.uuid.clone(), self.number.to_string()];
        KEYS.iter().zip(values).fold(text.to_owned(), |text, (name, value)| {
            text.replace(&value, &format!("{{{{{prefix}{name}}}}}"))
        })
    }
}
