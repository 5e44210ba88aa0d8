//! Whom a key speaks for, and whether what it says counts.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Act, Answer, Declaration, Detail, Facts, Judge, Topic};
use crate::identity::Key;
use crate::log::Time;
use crate::record::{Kind, Name};
use crate::wire::{Void, VoidReason};

/// How far up a line of stolen parents is followed. Anyone can make one of any length.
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
        let delegations = self.facts.acts(Topic::Delegations { by: parent, to: key })?;
        Ok(if delegations.first().is_some_and(|first| first.index < index) { parent } else { key })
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

    /// The acts under a topic that count, oldest first, each with its voice. They are not void, and
    /// a voice's second act for one record is left out.
    pub(super) fn counting(&self, topic: Topic, kind: Kind) -> Answer<Vec<(Key, Act)>, F> {
        let (mut counting, mut heard) = (Vec::new(), HashSet::new());
        for act in self.facts.acts(topic)? {
            let voice = self.voice(act.signer, Some(kind))?;
            if self.void(&act, Some(kind))?.is_none() && heard.insert((voice, act.name)) {
                counting.push((voice, act));
            }
        }
        Ok(counting)
    }

    /// The retraction that lifts a ban. Any moderator's will do, and only theirs are admitted.
    pub(super) fn lifting(&self, ban: &Act) -> Answer<Option<Act>, F> {
        for retraction in self.facts.acts(Topic::Retractions(ban.name))? {
            if retraction.index > ban.index && !self.is_order_void(&retraction)? {
                return Ok(Some(retraction));
            }
        }
        Ok(None)
    }

    /// The latest ban on a key, in force or not.
    pub fn latest_ban(&self, key: Key) -> Answer<Option<Act>, F> {
        Ok(self.facts.acts(Topic::Bans(key))?.pop())
    }

    /// The newest ban in force after this index. One that a later ban supersedes is not in force.
    fn ban_after(&self, key: Key, index: Option<u64>) -> Answer<Option<Act>, F> {
        let mut later = HashSet::new();
        for ban in self.facts.acts(Topic::Bans(key))?.into_iter().rev() {
            if Some(ban.index) <= index || self.is_order_void(&ban)? {
                continue;
            }
            let successors = self.facts.acts(Topic::Successors(ban.name))?;
            let is_superseded = successors.iter().any(|successor| later.contains(&successor.name));
            if !is_superseded && self.lifting(&ban)?.is_none() {
                return Ok(Some(ban));
            }
            later.insert(ban.name);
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
        let takedowns = self.facts.acts(Topic::Takedowns(profile))?;
        Ok(takedowns.iter().find_map(|takedown| match takedown.detail {
            Detail::Key(parent) => Some(parent),
            _ => None,
        }))
    }

    fn revocations(&self, key: Key) -> Answer<Revocations, F> {
        self.revocations_within(key, GENERATIONS)
    }

    fn revocations_within(&self, key: Key, generations: usize) -> Answer<Revocations, F> {
        let all = self.facts.acts(Topic::Revocations(key))?;
        // Only the key and its parent are admitted. The parent may correct itself; the key, which
        // may be in a thief's hands, must not be able to erase its owner's past.
        let mut by_parent = all.iter().filter(|revocation| revocation.signer != key).peekable();
        let of_parent = match by_parent.peek().filter(|_| generations > 0) {
            Some(first) => self.revocations_within(first.signer, generations - 1)?,
            None => Revocations::default(),
        };
        // A thief's revocation stops the key like any other, but what it claims is not believed.
        let parents = by_parent.rfind(|revocation| of_parent.theft_of(revocation).is_none());
        let own = all.iter().find(|revocation| revocation.signer == key);
        let says =
            |reason: fn(Detail) -> bool| own.into_iter().chain(parents).any(|it| reason(it.detail));
        let is_compromised = says(|reason| matches!(reason, Detail::Compromised { .. }));
        Ok(Revocations {
            first: all.first().copied(),
            is_retired: !is_compromised && says(|reason| reason == Detail::Retired),
            is_compromised,
            theft: parents.and_then(|revocation| match revocation.detail {
                Detail::Compromised { since } => Some((since?, *revocation)),
                _ => None,
            }),
        })
    }
}
