//! One author's versions of a record, and the lessons that link to one.

use std::cmp::Reverse;

use itertools::Itertools;

use super::lineage::Direction;
use super::{Act, Answer, Facts, Held, Judge, Link, Scan, Topic, picked};
use crate::record::Name;
use crate::wire::Standing;

/// Many pages' worth, so that a page is short only after a flood.
const LINKS_AT_ONCE: usize = 500;
const CURRENT_VERSIONS: usize = 20;

/// All that is joined to a record by superseding, however far and on any branch.
#[derive(Debug, PartialEq)]
pub struct Versions {
    /// Some of the authors' signatures, newest first. Erased versions are among them.
    pub listed: Vec<Act>,
    /// Newest first. More than one is a fork.
    pub current: Vec<Name>,
}

impl<F: Facts> Judge<'_, F> {
    /// It lists up to `most`, going back from entry `until`.
    pub fn versions(&self, signature: &Act, until: u64, most: usize) -> Answer<Versions, F> {
        let lineage = self.lineage(signature, Direction::Both, until)?;
        let mut listed = lineage.signatures();
        let current =
            picked(listed.iter().map(Ok), |it| Ok(self.is_current(it)?.then_some(it.name)));
        let current = current.take(CURRENT_VERSIONS).try_collect()?;
        for stretch in &lineage.skipped {
            let chain = self.facts.scan(Topic::Chain(stretch.chain), Scan::BackFrom(until));
            for version in picked(chain, |it| self.signature_of(it.name, stretch.author)).take(most)
            {
                listed.push(version?);
            }
        }
        let listed = listed.into_iter().filter(|it| it.index <= until).unique_by(|it| it.name);
        let listed = listed.sorted_by_key(|it| Reverse(it.index)).take(most).collect();
        Ok(Versions { listed, current })
    }

    /// The nearest and the last of the versions that supersede this one, directly or not. Newest first.
    pub(super) fn later_versions(&self, signature: &Act) -> Answer<Vec<Act>, F> {
        let mut later = self.lineage(signature, Direction::Later, u64::MAX)?.signatures();
        later.retain(|version| version.name != signature.name);
        Ok(later)
    }

    /// The signatures on the versions that this one supersedes directly: its author's own, or those
    /// that were handed to its author.
    pub fn predecessors(&self, signature: &Act) -> Answer<Vec<Act>, F> {
        let voice = self.voice(signature.signer, self.kind(signature.name)?)?;
        let signature_on = |earlier| match self.inherited(earlier, voice)? {
            None => self.signature_of(earlier, voice),
            inherited => Ok(inherited),
        };
        self.superseded_by(signature.name)?.into_iter().map(signature_on).flatten_ok().collect()
    }

    /// The records here that this one says it supersedes, whoever signed them.
    pub(super) fn superseded_by(&self, name: Name) -> Answer<Vec<Name>, F> {
        let claims = self.facts.oldest_first(Topic::Predecessors(name));
        let earlier =
            picked(claims, |it| Ok(self.is_revision(name, it.name, it.detail)?.then_some(it.name)));
        earlier.process_results(|earlier| earlier.unique().collect())
    }

    fn is_current(&self, version: &Act) -> Answer<bool, F> {
        let held = self.held(version.name)?.filter(|held| held.takedown.is_none());
        let Some(held) = held else { return Ok(false) };
        // Its page goes by its holder, who may be another author.
        Ok(self.stands(version)? && self.holder(&held)?.map_or(Ok(false), |it| self.stands(&it))?)
    }

    /// Up to `most` lessons that name this one in this way, going back from entry `until`, and the
    /// entry from which to go on. None is erased or void.
    pub fn links_to(
        &self,
        name: Name,
        link: Link,
        until: u64,
        most: usize,
    ) -> Answer<(Vec<Held>, Option<u64>), F> {
        let mut sources = Vec::new();
        for (read, source) in
            self.facts.scan(Topic::Links(name, link), Scan::BackFrom(until)).enumerate()
        {
            let source = source?;
            if read == LINKS_AT_ONCE {
                return Ok((sources, Some(source.index)));
            }
            let Some(held) = self.held(source.name)? else { continue };
            let is_listed = match link {
                Link::Supersedes => held.takedown.is_none() && self.holder(&held)?.is_some(),
                _ => self.is_latest(&held)?,
            };
            if is_listed && sources.len() == most {
                return Ok((sources, Some(source.index)));
            }
            sources.extend(is_listed.then_some(held));
        }
        Ok((sources, None))
    }

    /// Whether a lesson is neither erased, void nor superseded. Only the latest version speaks for
    /// its author, and if that has the same link, it is listed itself.
    pub(super) fn is_latest(&self, lesson: &Held) -> Answer<bool, F> {
        let Some(holder) = self.holder(lesson)?.filter(|_| lesson.takedown.is_none()) else {
            return Ok(false);
        };
        Ok(!matches!(self.standing(&holder)?, Standing::Superseded { .. }))
    }
}
