//! Whom a key speaks for, and whether what it says counts.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Act, Answer, Declaration, Detail, Facts, Judge, Shared, Topic, find};
use crate::identity::Key;
use crate::log::Time;
use crate::record::{Kind, Name};
use crate::wire::{Void, VoidReason};

/// How far a line of stolen parents, or of successors, is followed. Anyone can make one of any length.
const GENERATIONS: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct KeyStanding {
    /// Its first profile.
    pub declared: Option<Act>,
    /// The key that may revoke it.
    pub parent: Option<Key>,
    /// Itself or, for a delegate, its parent. It never changes.
    pub author: Key,
    pub revocations: Revocations,
    /// The one in force.
    pub ban: Option<Act>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Revocations {
    /// From here on, it signs nothing.
    pub first: Option<Act>,
    pub is_retired: bool,
    pub is_compromised: bool,
    /// From when it was stolen, and the revocation that says so.
    pub theft: Option<(Time, Act)>,
    /// The key to which its parent has handed its lessons.
    pub successor: Option<Key>,
}

impl Revocations {
    fn theft_of(&self, act: &Act) -> Option<Act> {
        self.theft.filter(|(since, _)| *since <= act.time).map(|(_, revocation)| revocation)
    }
}

impl<F: Facts> Judge<'_, F> {
    pub fn key(&self, key: Key) -> Answer<Rc<KeyStanding>, F> {
        self.keys.get(key, || {
            let declaration = self.facts.declaration(key)?;
            let parent = declaration.map_or(Ok(None), |declared| self.parent(&declared))?;
            let declared = declaration.map(|declared| declared.profile);
            let author = self.author_if_declared(key, parent, declared.map_or(0, |it| it.index))?;
            let (revocations, ban) = (self.revocations(key)?, self.ban_after(key, None)?);
            Ok(KeyStanding { declared, parent, author, revocations, ban })
        })
    }

    /// The author of a key whose first profile, at `index`, names this parent.
    pub fn author_if_declared(&self, key: Key, parent: Option<Key>, index: u64) -> Answer<Key, F> {
        let Some(parent) = parent else { return Ok(key) };
        let mut delegations = self.facts.oldest_first(Topic::Delegations { by: parent, to: key });
        let first = delegations.next().transpose()?;
        Ok(if first.is_some_and(|first| first.index < index) { parent } else { key })
    }

    /// The keys that may revise and retract this one's lessons: its successor, that key's
    /// successor, and so on.
    pub fn heirs(&self, key: Key) -> Answer<Vec<Key>, F> {
        let (mut heirs, mut last) = (Vec::new(), key);
        while heirs.len() < GENERATIONS
            && let Some(next) = self.key(last)?.revocations.successor
            && next != key
            && !heirs.contains(&next)
        {
            heirs.push(next);
            last = next;
        }
        Ok(heirs)
    }

    /// For whom a signature on a record of this kind speaks.
    pub fn voice(&self, signer: Key, kind: Option<Kind>) -> Answer<Key, F> {
        match kind {
            Some(Kind::Profile | Kind::Revocation) => Ok(signer),
            _ => Ok(self.key(signer)?.author),
        }
    }

    /// Why an entry for a record of this kind has no effect, if it has none.
    pub fn void(&self, act: &Act, kind: Option<Kind>) -> Answer<Option<Void>, F> {
        if matches!(kind, Some(Kind::Revocation | Kind::Takedown)) {
            return Ok(None);
        }
        let signer = self.key(act.signer)?;
        for key in [self.key(signer.author)?, signer] {
            if let Some(ban) = key.ban {
                return Ok(Some(Void { reason: VoidReason::Banned, by: ban.name }));
            }
            if let Some(revocation) = key.revocations.theft_of(act) {
                return Ok(Some(Void { reason: VoidReason::Stolen, by: revocation.name }));
            }
        }
        Ok(None)
    }

    /// The retraction that lifts a ban. Any moderator's will do, and only theirs are admitted.
    pub(super) fn lifting(&self, ban: &Act) -> Answer<Option<Act>, F> {
        let list = Shared::Retractions(ban.name);
        let mut liftings = Vec::new();
        for moderator in self.facts.oldest_first(Topic::Authors(list)) {
            let retractions = self.facts.oldest_first(Topic::By(list, moderator?.author()));
            liftings.extend(find(retractions, |it| {
                Ok((it.index > ban.index && !self.is_order_void(&it)?).then_some(it))
            })?);
        }
        Ok(liftings.into_iter().min_by_key(|lifting| lifting.index))
    }

    /// The latest ban on a key, in force or not.
    pub fn latest_ban(&self, key: Key) -> Answer<Option<Act>, F> {
        self.facts.newest_first(Topic::Bans(key)).next().transpose()
    }

    /// The newest ban in force after this index. One that a later ban supersedes is not in force.
    fn ban_after(&self, key: Key, index: Option<u64>) -> Answer<Option<Act>, F> {
        let mut superseded = HashSet::new();
        for ban in self.facts.newest_first(Topic::Bans(key)) {
            let ban = ban?;
            if Some(ban.index) <= index || self.is_order_void(&ban)? {
                continue;
            }
            if !superseded.contains(&ban.name) && self.lifting(&ban)?.is_none() {
                return Ok(Some(ban));
            }
            for earlier in self.facts.oldest_first(Topic::Predecessors(ban.name)) {
                superseded.insert(earlier?.name);
            }
        }
        Ok(None)
    }

    /// Whether a ban or its lifting is void. Only a later ban of its signer makes it so, or two
    /// former moderators who banned each other would have no answer.
    fn is_order_void(&self, order: &Act) -> Answer<bool, F> {
        Ok(self.revocations(order.signer)?.theft_of(order).is_some()
            || self.ban_after(order.signer, Some(order.index))?.is_some())
    }

    fn parent(&self, declared: &Declaration) -> Answer<Option<Key>, F> {
        if declared.parent.is_none() && !declared.was_erased {
            return Ok(None);
        }
        if !self.is_erased(declared.profile.name)? {
            return Ok(declared.parent);
        }
        self.kept_parent(declared.profile.name)
    }

    /// The parent in an erased profile, if its takedown keeps that.
    pub(super) fn kept_parent(&self, profile: Name) -> Answer<Option<Key>, F> {
        find(self.facts.oldest_first(Topic::Takedowns(profile)), |takedown| Ok(takedown.key()))
    }

    fn revocations(&self, key: Key) -> Answer<Revocations, F> {
        self.revocations_within(key, GENERATIONS)
    }

    fn revocations_within(&self, key: Key, generations: usize) -> Answer<Revocations, F> {
        // Only the key and its parent are admitted, and the key only until it is revoked. So its
        // own revocation is the first, and all the others are the parent's.
        let mut all = self.facts.oldest_first(Topic::Revocations(key));
        let Some(first) = all.next().transpose()? else { return Ok(Revocations::default()) };
        let own = Some(first).filter(|first| first.signer == key);
        let by_parent = if own.is_some() { all.next().transpose()? } else { Some(first) };
        let of_parent = match by_parent.filter(|_| generations > 0) {
            Some(revocation) => self.revocations_within(revocation.signer, generations - 1)?,
            None => Revocations::default(),
        };
        // The parent may correct itself. The key, which may be in a thief's hands, must not be able
        // to erase its owner's past. A revocation by the parent's thief stops the key like any
        // other, but what it claims is not believed.
        let latest_believed = |topic| {
            find(self.facts.newest_first(topic), |it| {
                Ok((it.signer != key && of_parent.theft_of(&it).is_none()).then_some(it))
            })
        };
        let parents = latest_believed(Topic::Revocations(key))?;
        let says =
            |reason: fn(Detail) -> bool| own.into_iter().chain(parents).any(|it| reason(it.detail));
        let is_compromised = says(|reason| matches!(reason, Detail::Compromised { .. }));
        Ok(Revocations {
            first: Some(first),
            is_retired: !is_compromised && says(|reason| reason == Detail::Retired),
            is_compromised,
            theft: parents.and_then(|revocation| match revocation.detail {
                Detail::Compromised { since } => Some((since?, revocation)),
                _ => None,
            }),
            successor: latest_believed(Topic::Handovers(key))?.and_then(|handover| handover.key()),
        })
    }
}
