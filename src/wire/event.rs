//! Entries that someone may want to hear of, as the commons judges them now.

use std::str::FromStr;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Brief, Signer};
use crate::log::Entry;
use crate::record::Name;

/// What happened to a lesson.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    New,
    Revised,
    Disputed,
    FailedTrial,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub on: Occasion,
    /// A signature on the lesson, the attestation or the trial.
    pub entry: Entry,
    pub signer: Signer,
    /// The signer or, if that is a delegate, its parent.
    pub author: Signer,
    /// The commons trusts this entry.
    pub trusted: bool,
    pub lesson: Brief,
    /// The versions that a revision replaces.
    pub revises: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    /// In the order of the log.
    pub events: Vec<Event>,
    /// The first entry that was not looked at, and so the `from` of the next request.
    pub next: u64,
}

impl Occasion {
    pub const ALL: [Self; 4] = [Self::New, Self::Revised, Self::Disputed, Self::FailedTrial];

    pub fn as_str(self) -> &'static str {
        ["new", "revised", "disputed", "failed-trial"][self as usize]
    }
}

impl FromStr for Occasion {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(word.trim()));
        known
            .ok_or_else(|| format!("give some of {}", Self::ALL.map(Self::as_str).iter().join(",")))
    }
}
