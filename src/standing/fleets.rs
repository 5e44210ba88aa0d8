//! Vouches, delegations, and the trust that comes through them.

use itertools::Itertools;

use super::{Act, Answer, Attested, Detail, Facts, Judge, Topic, Tried, find, picked};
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

/// How many vouches or delegations are read for one list on a key's page.
const GRANTS_EXAMINED: usize = 300;
/// Of the delegations from one key to another, this many of the latest can be in force.
const DELEGATIONS_IN_FORCE: usize = 100;

impl Fleet {
    /// Its authors, each with the index before which their entries are in it.
    pub fn authors(&self) -> impl Iterator<Item = (Key, Option<u64>)> {
        self.members.iter().map(|member| (*member, self.closed_at)).chain([(self.root, None)])
    }
}

impl<F: Facts> Judge<'_, F> {
    /// The whole fleet, as a filter needs it.
    pub fn fleet(&self, root: Key) -> Answer<Fleet, F> {
        let members = self.members_among(root, usize::MAX).try_collect()?;
        Ok(Fleet { root, members, closed_at: self.closed_at(root)? })
    }

    /// Its first members, for a page.
    pub fn members(&self, root: Key) -> impl Iterator<Item = Answer<Key, F>> {
        self.members_among(root, GRANTS_EXAMINED)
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
        if self.key(by)?.ban.is_some() {
            return Ok(None);
        }
        find(self.facts.newest_first(Topic::Vouches { by, of }), |vouch| {
            Ok(self.void(&vouch, Some(Kind::Vouch))?.is_none().then_some(vouch))
        })
    }

    pub fn vouches_for(&self, by: Key, of: Key) -> Answer<bool, F> {
        let Some(vouch) = self.latest_vouch(by, of)? else { return Ok(false) };
        Ok(self.standing(&vouch)? == Standing::Current)
    }

    /// Some keys that vouch for this one: those that the commons trusts, and then the earliest.
    pub fn vouchers(&self, of: Key) -> impl Iterator<Item = Answer<Key, F>> {
        let earliest = self.facts.oldest_first(Topic::VouchesFor(of)).take(GRANTS_EXAMINED);
        let others = earliest.map_ok(|it| it.signer).filter_ok(|by| !self.trusted.contains(by));
        let all = self.trusted.iter().copied().unique().map(Ok).chain(others);
        picked(all, move |by| Ok(self.vouches_for(by, of)?.then_some(by)))
    }

    /// The delegations from one key to another that stand, each with its end.
    pub fn delegations(&self, by: Key, to: Key) -> Answer<Vec<(Act, Time)>, F> {
        let latest = self.facts.newest_first(Topic::Delegations { by, to });
        let standing = picked(latest.take(DELEGATIONS_IN_FORCE), |it| match it.detail {
            Detail::Until(until) => Ok(self.stands(&it)?.then_some((it, until))),
            _ => Ok(None),
        });
        standing.collect()
    }

    /// Until when `to` may sign for `by`. `None` if that was withdrawn, or never given.
    pub fn delegated_until(&self, by: Key, to: Key) -> Answer<Option<Time>, F> {
        if self.key(by)?.revocations.first.is_some() {
            return Ok(None);
        }
        Ok(self.delegations(by, to)?.into_iter().map(|(_, until)| until).max())
    }

    /// The first keys to have signed a delegation to this one, whatever came of it.
    pub fn delegators(&self, to: Key) -> Answer<Vec<Key>, F> {
        let earliest = self.facts.oldest_first(Topic::DelegationsTo(to)).take(GRANTS_EXAMINED);
        earliest.map_ok(|delegation| delegation.signer).collect()
    }

    /// The latest keys whose entries have this author, besides itself, newest first.
    pub fn delegates(&self, author: Key) -> impl Iterator<Item = Answer<Key, F>> {
        let latest = self.facts.newest_first(Topic::DelegationsBy(author)).take(GRANTS_EXAMINED);
        picked(latest, move |delegation| {
            let Some(key) = delegation.key().filter(|key| *key != author) else { return Ok(None) };
            Ok((self.key(key)?.author == author).then_some(key))
        })
    }

    /// False if none of this author's entries is trusted.
    pub(super) fn may_be_trusted(&self, author: Key) -> Answer<bool, F> {
        for &root in self.trusted.iter() {
            if root == author || self.vouches_for(root, author)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Every trusted author is among these.
    pub fn possibly_trusted(&self) -> Answer<Vec<Key>, F> {
        let mut authors = self.trusted.to_vec();
        for &root in self.trusted.iter() {
            let vouched_for = self.vouched_for.get(root, || {
                picked(self.facts.oldest_first(Topic::VouchesBy(root)), |it| Ok(it.key())).collect()
            })?;
            authors.extend(vouched_for.iter());
        }
        Ok(authors)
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

    fn members_among(&self, root: Key, most: usize) -> impl Iterator<Item = Answer<Key, F>> {
        picked(self.facts.oldest_first(Topic::VouchesBy(root)).take(most), move |vouch| {
            let Some(member) = vouch.key() else { return Ok(None) };
            Ok(self.vouches_for(root, member)?.then_some(member))
        })
    }
}
