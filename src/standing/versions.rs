//! One author's versions of a record, and what a takedown must keep so that none comes back.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use super::{Act, Answer, Detail, Facts, Held, Judge, Link, Topic};
use crate::identity::Key;
use crate::record::{Kind, Name};

/// Many pages' worth, so that a page is short only after a flood.
const LINKS_AT_ONCE: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Earlier,
    Later,
    Both,
}

impl<F: Facts> Judge<'_, F> {
    /// The author's signatures on every version of a record, newest first: all that is joined to it
    /// by superseding, however far and on any branch. Erased versions are among them.
    pub fn versions(&self, signature: &Act) -> Answer<Vec<Act>, F> {
        self.walk(signature, Direction::Both)
    }

    /// Those of them that this one supersedes, directly or not.
    pub fn earlier_versions(&self, signature: &Act) -> Answer<Vec<Act>, F> {
        let mut earlier = self.walk(signature, Direction::Earlier)?;
        earlier.retain(|version| version.name != signature.name);
        Ok(earlier)
    }

    /// Those of them that supersede this one, directly or not.
    pub(super) fn later_versions(&self, signature: &Act) -> Answer<Vec<Act>, F> {
        let mut later = self.walk(signature, Direction::Later)?;
        later.retain(|version| version.name != signature.name);
        Ok(later)
    }

    /// The author's signatures on the versions that this one supersedes directly.
    pub fn predecessors(&self, signature: &Act) -> Answer<Vec<Act>, F> {
        let (name, mut earlier) = (signature.name, Vec::new());
        let voice = self.voice(signature.signer, self.kind(name)?)?;
        for claim in self.facts.acts(Topic::Predecessors(name))? {
            if self.is_revision(name, claim.name, claim.detail)? {
                earlier.extend(self.signature_of(claim.name, voice)?);
            }
        }
        Ok(earlier.into_iter().unique_by(|version| version.name).collect())
    }

    /// Those among `versions` that are current. More than one is a fork.
    pub fn current_among(&self, versions: &[Act]) -> Answer<Vec<Name>, F> {
        let mut current = Vec::new();
        for version in versions {
            // Its page goes by its holder, who may be another author.
            let held = self.held(version.name)?.filter(|held| held.takedown.is_none());
            let holder = held.map_or(Ok(None), |held| self.holder(&held))?;
            if self.stands(version)? && holder.map_or(Ok(false), |holder| self.stands(&holder))? {
                current.push(version.name);
            }
        }
        Ok(current)
    }

    /// The lessons that name this one in this way, newest first, less those that are erased or void.
    pub fn links_to(&self, name: Name, link: Link) -> Answer<Vec<Held>, F> {
        self.sound_sources(&self.facts.latest_acts(
            Topic::Links(name, link),
            u64::MAX,
            usize::MAX,
        )?)
    }

    /// Some of those, going back from entry `until`, and the entry from which to go on.
    pub fn some_links_to(
        &self,
        name: Name,
        link: Link,
        until: u64,
    ) -> Answer<(Vec<Held>, Option<u64>), F> {
        let mut links =
            self.facts.latest_acts(Topic::Links(name, link), until, LINKS_AT_ONCE + 1)?;
        let rest = links.drain(LINKS_AT_ONCE.min(links.len())..).next().map(|act| act.index);
        Ok((self.sound_sources(&links)?, rest))
    }

    fn sound_sources(&self, links: &[Act]) -> Answer<Vec<Held>, F> {
        let mut sources = Vec::new();
        for source in links.iter().unique_by(|it| it.name) {
            if let Some(held) = self.held(source.name)?.filter(|held| held.takedown.is_none())
                && self.holder(&held)?.is_some()
            {
                sources.push(held);
            }
        }
        Ok(sources)
    }

    /// What a record has replaced, and so what its takedown may keep superseded. What would come
    /// back first comes first.
    pub fn replaced_by(&self, name: Name) -> Answer<Vec<Name>, F> {
        let Some(held) = self.held(name)? else { return Ok(Vec::new()) };
        let is_erased = held.takedown.is_some();
        let claims = self.facts.acts(Topic::Predecessors(name))?.into_iter();
        let named = claims.filter(|claim| is_erased == (claim.detail == Detail::Kept));
        // An attestation or a profile replaces the one before it, whether or not it says so.
        let mut earlier: Vec<(usize, Name)> = Vec::new();
        if !is_erased {
            for said in self.said_before(&held)? {
                earlier.extend(said.into_iter().rev().enumerate());
            }
        }
        earlier.sort_by_key(|(distance, _)| *distance);
        Ok(earlier
            .into_iter()
            .map(|(_, name)| name)
            .chain(named.map(|it| it.name))
            .unique()
            .collect())
    }

    /// The parent that a profile gives to some signer as its first, which its takedown may keep.
    /// Also says whether some such signer is a delegate, for whom it must be kept.
    pub fn parent_given_by(&self, profile: Name) -> Answer<Option<(Key, bool)>, F> {
        if self.kind(profile)? != Some(Kind::Profile) {
            return Ok(None);
        }
        let mut given = None;
        for signature in self.entries(profile)? {
            let key = self.key(signature.signer)?;
            match key.parent.filter(|_| key.declared.is_some_and(|first| first.name == profile)) {
                Some(parent) if key.author != signature.signer => return Ok(Some((parent, true))),
                Some(parent) => given = Some((parent, false)),
                None => {}
            }
        }
        Ok(given)
    }

    /// For each signer of an attestation or a profile, what they had said before it, oldest first.
    fn said_before(&self, held: &Held) -> Answer<Vec<Vec<Name>>, F> {
        let mut by_voice = HashMap::<Key, Vec<Act>>::new();
        let signatures = self.entries(held.first.name)?;
        let topics = match (held.kind, held.subject) {
            (Some(Kind::Attestation), Some(lesson)) => vec![Topic::Attestations(lesson)],
            (Some(Kind::Profile), _) => {
                signatures.iter().map(|it| Topic::Profiles(it.signer)).collect()
            }
            _ => Vec::new(),
        };
        // What is void now is among them, since it may not stay so.
        for topic in topics {
            for act in self.facts.acts(topic)? {
                if !self.is_erased(act.name)? {
                    by_voice.entry(self.voice(act.signer, held.kind)?).or_default().push(act);
                }
            }
        }
        let mut said = Vec::new();
        for signature in signatures {
            let theirs =
                by_voice.get(&self.voice(signature.signer, held.kind)?).into_iter().flatten();
            let before =
                theirs.filter(|act| act.index < signature.index && act.name != signature.name);
            said.push(before.map(|act| act.name).unique().collect());
        }
        Ok(said)
    }

    fn walk(&self, start: &Act, direction: Direction) -> Answer<Vec<Act>, F> {
        let voice = self.voice(start.signer, self.kind(start.name)?)?;
        let (mut found, mut unread) = (HashMap::from([(start.name, *start)]), vec![start.name]);
        while let Some(name) = unread.pop() {
            let mut neighbours = Vec::new();
            if direction != Direction::Later {
                neighbours.extend(self.predecessors(&Act { name, ..*start })?);
            }
            if direction != Direction::Earlier {
                neighbours.extend(self.successors(name)?.get(&voice).into_iter().flatten());
            }
            for neighbour in neighbours {
                if found.insert(neighbour.name, neighbour).is_none() {
                    unread.push(neighbour.name);
                }
            }
        }
        Ok(found.into_values().sorted_by_key(|version| Reverse(version.index)).collect())
    }
}
