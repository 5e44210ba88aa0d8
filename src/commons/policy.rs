//! What an operator's flags make of the policy that the journal keeps.
//!
//! A flag that is left out never lets more people in. Moderators and trust stay as they were, and a
//! start that would open a private or a closed commons is refused.

use std::sync::Arc;

use itertools::Itertools;

use super::Commons;
use crate::identity::Key;
use crate::log::{LogSigner, Policy, SignedPolicy, Time};
use crate::record::Span;
use crate::store::folder::Folder;
use crate::store::journal::Journal;
use crate::store::{Store, StoreError, StoredPolicy, UNKNOWN_POLICY};
use crate::wire::{Code, Problem};

/// What the operator gave. `None` is a flag that was left out.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub private: Option<bool>,
    /// An empty list admits anyone.
    pub admit: Option<Vec<Key>>,
    pub moderators: Option<Vec<Key>>,
    /// An empty list asks for the default.
    pub trust: Option<Vec<Key>>,
    pub demo_key: Option<Key>,
    /// `None` is for ever.
    pub key_retention: Option<Span>,
}

/// A start that would let more people in, and that no flag asks for.
#[derive(Debug, thiserror::Error)]
pub enum Widening {
    #[error("this commons has been private, and would now be open to anyone. {CHOOSE}")]
    WasPrivate,
    #[error("this mirror logs in to its origin, and would now be open to anyone. {CHOOSE}")]
    LogsIn,
    #[error(
        "nothing says whether this commons was private: it comes from an earlier release's export \
         or database, or its policy was lost. {CHOOSE}. If it had --admit, --moderator or --trust, \
         give those again too"
    )]
    Unknown,
    #[error(
        "this commons has admitted only some keys, and would now take anyone's records. Give \
         --admit-anyone if you mean that, or keep it closed with\n  --admit {}",
        .0.iter().format(",")
    )]
    WasClosed(Vec<Key>),
}

const CHOOSE: &str = "Give --readers FILE to keep it private, or --public to let anyone read it";

impl Settings {
    /// The policy by which this server judges.
    pub(super) fn in_force(&self, store: &Store) -> Arc<Policy> {
        store.policy().map_or_else(|| self.applied_to(&Policy::default()).into(), |it| it.policy())
    }

    fn applied_to(&self, earlier: &Policy) -> Policy {
        let keys = |given: &Option<Vec<Key>>, earlier: &Vec<Key>| {
            given.as_ref().unwrap_or(earlier).iter().copied().sorted().dedup().collect()
        };
        Policy {
            private: self.private.unwrap_or(earlier.private),
            admit: keys(&self.admit, &earlier.admit),
            moderators: keys(&self.moderators, &earlier.moderators),
            trust: keys(&self.trust, &earlier.trust),
            demo_key: self.demo_key.or(earlier.demo_key),
            ..earlier.clone()
        }
    }
}

/// One start of a server.
pub(super) struct Start<'a> {
    pub settings: &'a Settings,
    pub folder: &'a Folder,
    /// Without it the policy can be followed, but not changed.
    pub signer: Option<&'a LogSigner>,
    pub is_mirror: bool,
}

impl Start<'_> {
    /// Refuses a start that would let more people in. It comes before the index is opened.
    pub fn check<E>(&self, journal: &dyn Journal) -> Result<(), E>
    where
        E: From<StoreError> + From<Widening>,
    {
        let mut stored = self.folder.policy(journal)?.1;
        // An earlier release noted privacy only in the folders of the servers that it had.
        let joins = journal.is_shared() && !self.is_mirror && !self.folder.has_been_served();
        if joins && matches!(stored, StoredPolicy::Absent) && journal.size()? > 0 {
            stored = StoredPolicy::Unknown;
        }
        self.check_against(&stored)?;
        if self.settings.private == Some(true) {
            self.folder.mark_private(true)?;
        }
        Ok(())
    }

    /// Stores the policy that the flags ask for, and puts it in force.
    pub fn settle<E>(&self, store: &Store) -> Result<(), E>
    where
        E: From<StoreError> + From<Widening>,
    {
        let journal = store.journal();
        // Again, if another server on the same database changed the policy meanwhile.
        let policy = loop {
            let (text, stored) = self.folder.policy(journal)?;
            self.check_against(&stored)?;
            let policy = match self.signer {
                Some(signer) => Some(self.next_policy(stored.signed(), signer, journal)?),
                None => stored.signed().cloned(),
            };
            let wanted = match (&policy, self.settings.private) {
                (Some(policy), _) => Some(policy.as_str()),
                // Without the key, all that can be noted is whether the next start must ask.
                (None, Some(private)) if !journal.is_shared() => private.then_some(UNKNOWN_POLICY),
                (None, _) => text.as_deref(),
            };
            if wanted == text.as_deref() {
                break policy;
            }
            match journal.replace_policy(text.as_deref(), wanted) {
                Ok(false) => {}
                Ok(true) => break policy,
                // A server on a standby can start, so long as its flags change nothing.
                Err(StoreError::ReadOnly(_)) if self.changes_nothing(stored.signed()) => {
                    break stored.signed().cloned();
                }
                Err(error) => return Err(error.into()),
            }
        };
        if let Some(policy) = policy {
            self.folder.save_policy_copy(&policy)?;
            store.apply_policy(policy);
        }
        Ok(self.folder.mark_private(self.settings.private == Some(true))?)
    }

    fn check_against(&self, stored: &StoredPolicy) -> Result<(), Widening> {
        let Settings { private, admit, .. } = self.settings;
        let was_private =
            self.folder.is_marked_private() || stored.signed().is_some_and(|it| it.private);
        match stored {
            _ if private.is_none() && was_private => Err(Widening::WasPrivate),
            StoredPolicy::Unknown if private.is_none() => Err(Widening::Unknown),
            // A server that cannot sign takes no records at all.
            StoredPolicy::Signed(policy)
                if self.signer.is_some() && admit.is_none() && !policy.admit.is_empty() =>
            {
                Err(Widening::WasClosed(policy.admit.clone()))
            }
            _ => Ok(()),
        }
    }

    fn changes_nothing(&self, stored: Option<&SignedPolicy>) -> bool {
        stored.is_some_and(|stored| self.settings.applied_to(stored) == **stored)
    }

    /// The earlier one itself, if nothing is to change.
    fn next_policy(
        &self,
        earlier: Option<&SignedPolicy>,
        signer: &LogSigner,
        journal: &dyn Journal,
    ) -> Result<SignedPolicy, StoreError> {
        let (size, origin) = (journal.size()?, journal.log_key().origin().to_owned());
        let first = Policy { origin, since: size, ..Policy::default() };
        let before = earlier.map_or(&first, |earlier| earlier);
        let mut next = self.settings.applied_to(before);
        next.former_moderators.values_mut().for_each(|end| *end = end.or(Some(size)));
        // Another server may be appending a moderator's takedown at this very moment, and an audit
        // must never refuse that. So in a database the term's end is left for the next start.
        let end = (!journal.is_shared()).then_some(size);
        next.former_moderators.extend(before.moderators.iter().map(|key| (*key, end)));
        next.former_moderators.retain(|key, _| !next.moderators.contains(key));
        if let Some(earlier) = earlier.filter(|_| next == *before) {
            return Ok(earlier.clone());
        }
        next.version = Time::now().unix().max(0).cast_unsigned().max(before.version + 1);
        Ok(SignedPolicy::sign(next, signer))
    }
}

impl Commons {
    /// `None` in a copy of a commons that has none.
    pub fn policy(&self) -> Option<SignedPolicy> {
        self.store.policy()
    }

    pub fn trusts_anyone(&self) -> bool {
        !self.trusted().is_empty()
    }

    /// A server that cannot change the policy may still choose for itself whom it trusts.
    pub(super) fn trusted(&self) -> Vec<Key> {
        match &self.settings.trust {
            Some(own) if self.is_read_only() && !own.is_empty() => own.clone(),
            _ => self.settings.in_force(&self.store).trusted(),
        }
    }

    /// For a server with no readers. Fails once another server, or a mirror's origin, has made the
    /// commons private.
    pub fn check_public(&self) -> Result<(), Problem> {
        let is_told = self.is_read_only() && self.settings.private == Some(false);
        if is_told || self.policy().is_none_or(|policy| !policy.private) {
            return Ok(());
        }
        let detail = "This commons has been made private. Start this server again with --readers.";
        Err(Problem::new(Code::Unavailable, detail))
    }

    /// Keeps the policy that a mirror's origin shows, unless a newer one is here.
    pub fn adopt_policy(&self, policy: SignedPolicy) -> Result<(), StoreError> {
        if !policy.is_newer_than(self.policy().as_ref()) {
            return Ok(());
        }
        let journal = self.store.journal();
        while let (text, stored) = self.folder.policy(journal)?
            && policy.is_newer_than(stored.signed())
            && !journal.replace_policy(text.as_deref(), Some(policy.as_str()))?
        {}
        self.folder.save_policy_copy(&policy)?;
        self.store.apply_policy(policy);
        Ok(())
    }
}
