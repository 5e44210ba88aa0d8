//! A key as replies describe it, and where one of its signatures stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identity::Key;
use crate::log::Time;
use crate::record::Name;

/// What a reader needs in order to tell one signer from another. Only the key does that for sure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Signer {
    pub key: Key,
    /// From the key's latest profile. Names are not unique: show the key's fingerprint with it.
    pub name: Option<String>,
    /// A server has handled the private key.
    pub hosted: bool,
    /// The record that revoked the key.
    pub revoked: Option<Name>,
    /// An earlier key whose name looks like this one's.
    pub resembles: Option<Key>,
    /// When it was declared here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_seen: Option<Time>,
    /// It is in a fleet that this commons trusts.
    #[serde(default)]
    pub trusted: bool,
    /// It signs for this key, which is the author of its entries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegate_of: Option<Key>,
    /// It was revoked because it is no longer used.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// Someone else may hold it, or may hold its author's key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compromised: bool,
    /// Its entries from this time on are void.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stolen_since: Option<Time>,
    /// The keys that may revise and retract its lessons: the one that its parent handed them to,
    /// then any that this one's were handed to, and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub successors: Vec<Key>,
    /// The ban that makes all its entries void.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub banned: Option<Name>,
    /// Some other authors' keys with a name that looks like this one's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub look_alikes: Vec<LookAlike>,
    /// Another key, whose fingerprint is in this one's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub borrowed_fingerprint: Option<Key>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LookAlike {
    pub key: Key,
    pub first_seen: Time,
}

impl Signer {
    /// The `reason` with which a further revocation leaves the key's standing as it is.
    pub(crate) fn reason_revoked(&self) -> Option<&'static str> {
        if self.retired { Some("retired") } else { self.compromised.then_some("compromised") }
    }

    /// What a reader should know before trusting the name, gravest first.
    pub(crate) fn cautions(&self) -> impl Iterator<Item = &'static str> {
        let is_stolen = self.stolen_since.is_some();
        // A server of the first release knows only of earlier look-alikes.
        let is_alike =
            !self.look_alikes.is_empty() || self.first_seen.is_none() && self.resembles.is_some();
        let said = [
            (self.banned.is_some(), "banned"),
            (is_stolen, "stolen"),
            (self.compromised && !is_stolen, "compromised"),
            (self.revoked.is_some(), "revoked"),
            (self.hosted, "hosted by a server"),
            (is_alike, "named like another key"),
            (self.borrowed_fingerprint.is_some(), "named with another key's fingerprint"),
        ];
        said.into_iter().filter_map(|(applies, words)| applies.then_some(words))
    }
}

/// Whether an author still stands by a record.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Standing {
    Current,
    Superseded {
        by: Name,
    },
    Retracted {
        by: Name,
    },
    /// A later release's word.
    #[serde(other)]
    Unknown,
}

/// Why a signature has no effect.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Void {
    pub reason: VoidReason,
    /// The ban or the revocation.
    pub by: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum VoidReason {
    Banned,
    Stolen,
    #[serde(other)]
    Unknown,
}

impl Standing {
    /// For an author who has just published the record again, and may think that it is current.
    pub(crate) fn on_replay(self) -> Option<String> {
        match self {
            Self::Superseded { by } => Some(format!(
                "you have superseded this with {0}, and it stays superseded. To go back to it, \
                 publish it with supersedes: {0}, or with the current version if that is later",
                by.short()
            )),
            Self::Retracted { .. } => Some(
                "you have retracted this, and it stays retracted. To stand by it again, publish an \
                 edited version"
                    .into(),
            ),
            Self::Current | Self::Unknown => None,
        }
    }

    pub fn caution(self) -> Option<String> {
        match self {
            Self::Current => None,
            Self::Superseded { by } => Some(format!("superseded by {by}")),
            Self::Retracted { by } => Some(format!("retracted by {by}")),
            Self::Unknown => Some("in a state that this release does not know".into()),
        }
    }
}

impl VoidReason {
    /// It follows "signed with a key that".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Banned => "is banned",
            Self::Stolen => "had been stolen",
            Self::Unknown => "does not count",
        }
    }
}
