//! Vouches, delegations, and the trust that comes through them.

use itertools::Itertools;

use super::{Act, Answer, Attested, Detail, Facts, Judge, Topic, Tried};
use crate::identity::Key;
use crate::log::Time;
use crate::record::Kind;
use crate::wire::Standing;

/// A key and those that it vouches for: one hop. It holds their delegates' entries too.
#[derive(Debug, Clone, PartialEq)]
pub struct Fleet {
    pub root: Key,
    pub members: Vec<Key>,
    /// The members' entries are in it only before this index, where the root was revoked.
    pub closed_at: Option<u64>,
}

impl<F: Facts> Judge<'_, F> {
    pub fn fleet(&self, root: Key) -> Answer<Fleet, F> {
        let mut members = Vec::new();
        for member in self.subjects(Topic::VouchesBy(root))? {
            if self.vouches_for(root, member)? {
                members.push(member);
            }
        }
        Ok(Fleet { root, members, closed_at: self.closed_at(root)? })
    }

    /// Every key whose entries may be in a fleet, each with the index before which they are.
    pub fn signers_in(&self, fleet: &Fleet) -> Answer<Vec<(Key, Option<u64>)>, F> {
        let members = fleet.members.iter().map(|member| (*member, fleet.closed_at));
        let mut signers = Vec::new();
        for (author, closed_at) in members.chain([(fleet.root, None)]) {
            // A delegate's entries are its parent's, whoever vouches for it.
            let itself = (self.key(author)?.author == author).then_some(author);
            signers.extend(
                itself.into_iter().chain(self.delegates(author)?).map(|key| (key, closed_at)),
            );
        }
        Ok(signers)
    }

    /// The fleets whose entries are trusted, unless they come from a compromised key.
    pub fn trusted_fleets(&self) -> Answer<Vec<Fleet>, F> {
        let mut fleets = Vec::new();
        for root in self.trusted.iter() {
            if self.can_lend_trust(*root)? {
                fleets.push(self.fleet(*root)?);
            }
        }
        Ok(fleets)
    }

    pub fn trusts(&self, act: &Act) -> Answer<bool, F> {
        // Bad news keeps its weight, or a thief could silence it by revoking the key.
        let is_bad_news = match act.detail {
            Detail::Attested(verdict) => verdict == Attested::Disputed,
            Detail::Tried { verdict, .. } => verdict < Tried::AsPromised,
            _ => false,
        };
        Ok(self.void(act, None)?.is_none() && self.trusts_at(act.signer, act.index, is_bad_news)?)
    }

    /// Whether the key is trusted as things stand now.
    pub fn trusts_key(&self, key: Key) -> Answer<bool, F> {
        let signer = self.key(key)?;
        let is_banned = signer.ban.or(self.key(signer.author)?.ban).is_some();
        Ok(!is_banned && self.trusts_at(key, u64::MAX, false)?)
    }

    /// Whether someone else may hold the signer's key, or its author's.
    pub fn is_compromised(&self, signer: Key) -> Answer<bool, F> {
        let signer = self.key(signer)?;
        Ok(signer.revocations.is_compromised || self.key(signer.author)?.revocations.is_compromised)
    }

    /// The key's latest vouch for another, retracted or not.
    pub fn latest_vouch(&self, by: Key, of: Key) -> Answer<Option<Act>, F> {
        Ok(self.counting(Topic::Vouches { by, of }, Kind::Vouch)?.pop().map(|(_, vouch)| vouch))
    }

    pub fn vouches_for(&self, by: Key, of: Key) -> Answer<bool, F> {
        let Some(vouch) = self.latest_vouch(by, of)? else { return Ok(false) };
        Ok(self.standing(&vouch)? == Standing::Current)
    }

    /// The keys that vouch for this one, oldest first.
    pub fn vouchers(&self, of: Key) -> Answer<Vec<Key>, F> {
        let mut vouchers = Vec::new();
        for by in self.signers(Topic::VouchesFor(of))? {
            if self.vouches_for(by, of)? {
                vouchers.push(by);
            }
        }
        Ok(vouchers)
    }

    /// The delegations from one key to another that stand, each with its end.
    pub fn delegations(&self, by: Key, to: Key) -> Answer<Vec<(Act, Time)>, F> {
        let mut standing = Vec::new();
        for (_, delegation) in self.counting(Topic::Delegations { by, to }, Kind::Delegation)? {
            if let Detail::Until(until) = delegation.detail
                && self.standing(&delegation)? == Standing::Current
            {
                standing.push((delegation, until));
            }
        }
        Ok(standing)
    }

    /// Until when `to` may sign for `by`. `None` if that was withdrawn, or never given.
    pub fn delegated_until(&self, by: Key, to: Key) -> Answer<Option<Time>, F> {
        if self.key(by)?.revocations.first.is_some() {
            return Ok(None);
        }
        Ok(self.delegations(by, to)?.into_iter().map(|(_, until)| until).max())
    }

    /// The keys that have signed a delegation to this one, whatever came of it.
    pub fn delegators(&self, to: Key) -> Answer<Vec<Key>, F> {
        self.signers(Topic::DelegationsTo(to))
    }

    /// The keys whose entries have this author, besides itself, oldest first.
    pub fn delegates(&self, author: Key) -> Answer<Vec<Key>, F> {
        let mut delegates = Vec::new();
        for key in self.subjects(Topic::DelegationsBy(author))? {
            if key != author && self.key(key)?.author == author {
                delegates.push(key);
            }
        }
        Ok(delegates)
    }

    fn trusts_at(&self, signer: Key, index: u64, if_compromised: bool) -> Answer<bool, F> {
        if self.trusted.is_empty() || !if_compromised && self.is_compromised(signer)? {
            return Ok(false);
        }
        let author = self.key(signer)?.author;
        for &root in self.trusted.iter() {
            let is_open = self.closed_at(root)?.is_none_or(|closed| index < closed);
            if root == author
                || is_open
                    && (if_compromised || self.can_lend_trust(root)?)
                    && self.vouches_for(root, author)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// If nobody says when a key was stolen, any of its vouches may be the thief's.
    fn can_lend_trust(&self, root: Key) -> Answer<bool, F> {
        let revocations = self.key(root)?.revocations;
        Ok(!revocations.is_compromised || revocations.theft.is_some())
    }

    fn closed_at(&self, root: Key) -> Answer<Option<u64>, F> {
        Ok(self.key(root)?.revocations.first.map(|revocation| revocation.index))
    }

    fn signers(&self, topic: Topic) -> Answer<Vec<Key>, F> {
        Ok(self.facts.acts(topic)?.iter().map(|act| act.signer).unique().collect())
    }

    fn subjects(&self, topic: Topic) -> Answer<Vec<Key>, F> {
        let subjects = self.facts.acts(topic)?.into_iter().filter_map(|act| match act.detail {
            Detail::Key(subject) => Some(subject),
            _ => None,
        });
        Ok(subjects.unique().collect())
    }
}
