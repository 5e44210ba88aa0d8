use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tlog_tiles::Hash;

use crate::identity::{Key, Signature};
use crate::plumbing::spelled::spelled_as_string;
use crate::record::{Kind, Name, Record};

/// Says that `signer` signed the record called `name`. That pair occurs once in a log.
// The fields are in the order of RFC 8785, so plain serialisation is canonical.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Entry {
    /// The entry's place in the log, from 0 and without gaps.
    pub index: u64,
    pub kind: String,
    pub name: Name,
    pub signature: Signature,
    pub signer: Key,
    pub time: Time,
}

/// Why an entry is not for a record.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EntryError {
    #[error("the record was altered: it hashes to {found}, not {expected}")]
    Altered { expected: Name, found: Name },
    #[error("the entry's kind is not the record's")]
    Kind,
    #[error("the signature is not {0}'s over this record")]
    Signature(Key),
}

impl Entry {
    /// The receipt, which is also the leaf in the log.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an entry has only strings and a number")
    }

    /// Checks the hash, the kind and the signature.
    pub fn verify(&self, record: &Record) -> Result<(), EntryError> {
        if record.name() != self.name {
            return Err(EntryError::Altered { expected: self.name, found: record.name() });
        }
        if record.kind_word() != self.kind {
            return Err(EntryError::Kind);
        }
        if !self.signer.signed(record.as_bytes(), &self.signature) {
            return Err(EntryError::Signature(self.signer));
        }
        Ok(())
    }

    pub(crate) fn known_kind(&self) -> Option<Kind> {
        Kind::from_word(&self.kind)
    }

    /// A later release may know more kinds that can be.
    pub(crate) fn can_be_erased(&self) -> bool {
        self.known_kind().is_none_or(Kind::can_be_erased)
    }

    pub(crate) fn leaf(&self) -> Hash {
        tlog_tiles::record_hash(self.to_json().as_bytes())
    }
}

/// A whole second in UTC, spelled like `2026-12-25T17:00:00Z`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(jiff::Timestamp);

impl Time {
    pub(crate) fn now() -> Self {
        Self::from_unix(jiff::Timestamp::now().as_second())
    }

    pub(crate) fn from_unix(seconds: i64) -> Self {
        Self(jiff::Timestamp::from_second(seconds).unwrap_or_default())
    }

    /// Seconds since 1970.
    pub fn unix(self) -> i64 {
        self.0.as_second()
    }

    pub(crate) fn whole_minute(self) -> Self {
        Self::from_unix(self.unix() - self.unix().rem_euclid(60))
    }

    /// `2026-12-25`.
    pub(crate) fn day(self) -> impl fmt::Display {
        self.0.strftime("%Y-%m-%d")
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let time =
            jiff::Timestamp::from_str(text).ok().map(|time| Self::from_unix(time.as_second()));
        time.filter(|time| time.to_string() == text).ok_or("not a time like 2026-12-25T17:00:00Z")
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

spelled_as_string!(Time, Time::parse, "^[0-9-]{10}T[0-9:]{8}Z$");
