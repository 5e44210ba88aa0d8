//! The signed policy, as the journal's header keeps it.
//!
//! The data folder has a copy beside its checkpoint. So if an older journal or database is put back,
//! its older policy does not return with it.

use std::fs;

use super::folder::Folder;
use super::journal::Journal;
use super::{AtPath, Store, StoreError};
use crate::log::{LogKey, SignedPolicy};
use crate::plumbing::durable::{self, if_present};

/// In place of a policy, in a journal whose commons may have been private.
pub const UNKNOWN_POLICY: &str = "unknown";

#[derive(Clone)]
pub enum StoredPolicy {
    /// The journal is new, or a release without policies wrote it.
    Absent,
    /// The journal came from a copy without one, or the one in it is damaged.
    Unknown,
    Signed(SignedPolicy),
}

impl StoredPolicy {
    pub fn signed(&self) -> Option<&SignedPolicy> {
        match self {
            Self::Signed(policy) => Some(policy),
            Self::Absent | Self::Unknown => None,
        }
    }
}

impl Folder {
    /// The text in the journal's header, and the newer of that policy and this folder's copy.
    pub fn policy(
        &self,
        journal: &dyn Journal,
    ) -> Result<(Option<String>, StoredPolicy), StoreError> {
        let (text, log_key) = (journal.policy()?, journal.log_key());
        let kept = match text.as_deref().map(|text| SignedPolicy::open(text, log_key)) {
            None => StoredPolicy::Absent,
            Some(Err(_)) => StoredPolicy::Unknown,
            Some(Ok(policy)) => StoredPolicy::Signed(policy),
        };
        // Another server may have replaced this folder's policy with the one that is unreadable.
        let is_unsure = journal.is_shared() && matches!(kept, StoredPolicy::Unknown);
        let copy = self.policy_copy(log_key)?;
        let newer = copy.filter(|copy| !is_unsure && copy.is_newer_than(kept.signed()));
        Ok((text, newer.map_or(kept, StoredPolicy::Signed)))
    }

    pub fn save_policy_copy(&self, policy: &SignedPolicy) -> Result<(), StoreError> {
        // If the folder has been moved, making another would get in the way of moving it back.
        fs::metadata(&self.path).at(&self.path)?;
        let path = self.path.join("policy");
        durable::replace(&path, policy.as_str().as_bytes()).at(&path)
    }

    fn policy_copy(&self, log_key: &LogKey) -> Result<Option<SignedPolicy>, StoreError> {
        let path = self.path.join("policy");
        let bytes = if_present(fs::read(&path)).at(&path)?.unwrap_or_default();
        Ok(SignedPolicy::open(&String::from_utf8_lossy(&bytes), log_key).ok())
    }
}

impl Store {
    /// The newest that this server has seen.
    pub fn policy(&self) -> Option<SignedPolicy> {
        self.policy.read().clone()
    }

    /// Puts a policy in force here, unless a newer one is.
    pub fn apply_policy(&self, policy: SignedPolicy) {
        let mut held = self.policy.write();
        if policy.is_newer_than(held.as_ref()) {
            *held = Some(policy);
            // Trust bears on every page.
            self.changes.record_everything();
        }
    }

    /// Takes in a policy that another server has signed.
    pub(super) fn follow_policy(&self) -> Result<(), StoreError> {
        let is_news = |text: &String| self.policy().is_none_or(|held| held.as_str() != text);
        if self.journal.is_shared()
            && let Some(text) = self.journal.policy()?.filter(is_news)
            && let Ok(policy) = SignedPolicy::open(&text, self.journal.log_key())
        {
            self.apply_policy(policy);
        }
        Ok(())
    }
}
