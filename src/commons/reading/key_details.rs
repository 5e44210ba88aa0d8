//! Keys, as pages and the API describe them.

use std::sync::Arc;

use itertools::Itertools;

use crate::commons::Commons;
use crate::identity::Key;
use crate::log::Time;
use crate::record::Record;
use crate::standing::Facts;
use crate::wire::{Code, Problem, Signer};

/// Each list on a key's page has up to this many.
const KEYS_SHOWN: usize = 100;
/// A team may make one for every job, and only the latest are of interest.
const DELEGATES_SHOWN: usize = 20;

/// A key's page, less the list of what it signed.
pub struct KeyDetails {
    pub signer: Signer,
    /// `None` if its profiles are void or were taken down.
    pub profile: Option<Arc<Record>>,
    pub parent: Option<Parent>,
    pub vouchers: Vec<Signer>,
    pub members: Vec<Signer>,
    /// Who has delegated to it, and until when that stands.
    pub delegators: Vec<(Signer, Option<Time>)>,
    /// The latest first.
    pub delegates: Vec<Signer>,
}

pub struct Parent {
    pub signer: Signer,
    /// It is named in the first profile, so it may revoke the key.
    pub is_first: bool,
    pub vouches: bool,
}

impl Commons {
    pub fn signer(&self, key: Key) -> Result<Signer, Problem> {
        self.signers.get_or_make(self, key, || self.look_up_signer(key))
    }

    fn look_up_signer(&self, key: Key) -> Result<Signer, Problem> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let standing = judge.key(key)?;
        let (author, revocations) = (judge.key(standing.author)?, standing.revocations);
        let mut signer = Signer {
            key,
            name: self.profile(key)?.map(|profile| profile.title().to_owned()),
            hosted: judge.is_hosted(key)?,
            revoked: revocations.first.map(|revocation| revocation.name),
            resembles: None,
            first_seen: standing.declared.map(|profile| profile.time),
            trusted: judge.trusts_key(key)?,
            delegate_of: Some(standing.author).filter(|author| *author != key),
            retired: revocations.is_retired,
            compromised: judge.is_compromised(key)?,
            stolen_since: revocations.theft.map(|(since, _)| since),
            successors: judge.heirs(key)?,
            banned: standing.ban.or(author.ban).map(|ban| ban.name),
            look_alikes: Vec::new(),
            borrowed_fingerprint: None,
        };
        if let Some(name) = &signer.name {
            signer.resembles = judge.resembles(key, name)?;
            signer.look_alikes = judge.look_alikes(key, name)?;
            signer.borrowed_fingerprint = judge.borrowed_fingerprint(key, name)?;
        }
        Ok(signer)
    }

    pub fn is_declared(&self, key: Key) -> Result<bool, Problem> {
        Ok(self.store.view()?.declaration(key)?.is_some())
    }

    /// The keys with this name or fingerprint, oldest first.
    pub fn keys_called(&self, words: &str) -> Result<Vec<Signer>, Problem> {
        let keys = self.judge(&self.store.view()?).keys_called(words)?;
        keys.into_iter().take(KEYS_SHOWN).map(|key| self.signer(key)).collect()
    }

    /// A key that is declared, or that some statement is about.
    pub fn key_details(&self, key: Key) -> Result<KeyDetails, Problem> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let signers = |keys: Vec<Key>| -> Result<Vec<Signer>, Problem> {
            keys.into_iter().take(KEYS_SHOWN).map(|key| self.signer(key)).collect()
        };
        let (standing, profile) = (judge.key(key)?, self.profile(key)?);
        let (vouchers, delegators) = (
            signers(judge.vouchers(key).take(KEYS_SHOWN).try_collect()?)?,
            signers(judge.delegators(key)?)?,
        );
        if standing.declared.or(standing.ban).is_none()
            && vouchers.is_empty()
            && delegators.is_empty()
        {
            return Err(Problem::new(Code::NotFound, format!("{key} has no profile here.")));
        }
        let parent = |parent: Key| -> Result<Parent, Problem> {
            let (is_first, vouches) = (standing.parent.is_some(), judge.vouches_for(parent, key)?);
            Ok(Parent { signer: self.signer(parent)?, is_first, vouches })
        };
        let claimed = profile.as_ref().and_then(|profile| profile.key("parent"));
        let with_its_end = |by: Signer| judge.delegated_until(by.key, key).map(|until| (by, until));
        Ok(KeyDetails {
            signer: self.signer(key)?,
            parent: standing.parent.or(claimed).map(parent).transpose()?,
            profile,
            vouchers,
            members: signers(judge.members(key).take(KEYS_SHOWN).try_collect()?)?,
            delegators: delegators.into_iter().map(with_its_end).collect::<Result<_, _>>()?,
            delegates: signers(judge.delegates(key).take(DELEGATES_SHOWN).try_collect()?)?,
        })
    }

    fn profile(&self, key: Key) -> Result<Option<Arc<Record>>, Problem> {
        let profile = self.judge(&self.store.view()?).profile(key)?;
        profile.map_or(Ok(None), |profile| self.record_at(profile.index))
    }
}
