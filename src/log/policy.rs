//! Who may read, write and moderate a commons, as a note that the log's key signs:
//!
//! ```text
//! cairn-policy/1
//! {"origin":"example.com/log","version":1798218000,"since":0,"private":true,"admit":[…],…}
//!
//! — example.com/log Hd5FMd2R7aSB3M8sg4eRFzRMjCMK…
//! ```
//!
//! It is kept with the journal, and every export, mirror and static site carries it. It holds no
//! token. Whoever has seen two keeps the one with the higher version.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{LogKey, LogSigner};
use crate::identity::Key;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub origin: String,
    /// The Unix time of its signing, or one more than the last version if that is higher. So a
    /// policy that is signed after a restore outranks those that the backup lacked.
    pub version: u64,
    /// The log's size when it got its first policy. Nothing says who moderated before that.
    pub since: u64,
    /// Reading needs a token.
    pub private: bool,
    /// If there are any, only they, the keys they vouch for and moderators may write.
    pub admit: Vec<Key>,
    pub moderators: Vec<Key>,
    /// Each with the log's size when its term ended, or `None` until that size is known.
    pub former_moderators: BTreeMap<Key, Option<u64>>,
    /// As the operator gave them. [`Policy::trusted`] applies the default.
    pub trust: Vec<Key>,
    /// The key that signed the starter library.
    pub demo_key: Option<Key>,
}

impl Policy {
    /// The keys whose fleets' word is shown as more than a claim.
    pub fn trusted(&self) -> Vec<Key> {
        if !self.trust.is_empty() {
            return self.trust.clone();
        }
        self.admit.iter().chain(&self.moderators).chain(&self.demo_key).copied().collect()
    }

    /// Whether the key's takedown or ban at this index is a moderator's.
    pub fn moderates_at(&self, key: Key, index: u64) -> bool {
        let term = self.former_moderators.get(&key);
        self.moderators.contains(&key) || term.is_some_and(|end| end.is_none_or(|end| index < end))
    }
}

/// A policy whose signature has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct SignedPolicy {
    note: Arc<str>,
    policy: Arc<Policy>,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("the policy is not signed by the log's key")]
    Signature,
    #[error("the policy is not {}: use a newer cairn", SignedPolicy::FORMAT)]
    Format,
    #[error("the policy belongs to another log")]
    Origin,
}

impl SignedPolicy {
    const FORMAT: &str = "cairn-policy/1";

    pub fn sign(policy: Policy, signer: &LogSigner) -> Self {
        let json = serde_json::to_string(&policy).expect("a policy has only string keys");
        let note = signer.sign_text(&format!("{}\n{json}\n", Self::FORMAT));
        Self { note: note.into(), policy: policy.into() }
    }

    pub fn open(note: &str, key: &LogKey) -> Result<Self, PolicyError> {
        let text = key.signed_text(note).map_err(|_| PolicyError::Signature)?;
        let json = text.strip_prefix(Self::FORMAT).and_then(|rest| rest.strip_prefix('\n'));
        let policy: Policy =
            json.and_then(|json| serde_json::from_str(json).ok()).ok_or(PolicyError::Format)?;
        if policy.origin != key.origin() {
            return Err(PolicyError::Origin);
        }
        Ok(Self { note: note.into(), policy: policy.into() })
    }

    /// The signed note.
    pub fn as_str(&self) -> &str {
        &self.note
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.clone()
    }

    /// Any policy is newer than none.
    pub fn is_newer_than(&self, other: Option<&Self>) -> bool {
        other.is_none_or(|other| other.version < self.version)
    }
}

impl Deref for SignedPolicy {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}
