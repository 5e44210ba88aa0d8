//! Finding the versions that are joined to one by superseding, at a cost that does not grow with
//! their number.
//!
//! The walk goes from version to version. After some steps in one [chain](ChainPlace) it takes the
//! rest of that chain for granted, and goes on from its ends and its branches.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use itertools::Itertools;

use super::{Act, Answer, ChainPlace, Detail, Facts, Held, Judge, Topic, find, picked};
use crate::identity::Key;
use crate::record::Name;

const STEPS_IN_ONE_CHAIN: usize = 16;
/// Only a history with about this many forks and merges has versions that are not found.
const VERSIONS_VISITED: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Earlier,
    Later,
    Both,
}

#[derive(Default)]
pub(super) struct Lineage {
    /// The signatures on the versions that were visited, with the start first. Every version that
    /// has no successor is among them.
    pub visited: Vec<(Act, ChainPlace)>,
    /// The stretches that were taken for granted.
    pub skipped: Vec<Stretch>,
}

pub(super) struct Stretch {
    pub chain: Name,
    pub depths: RangeInclusive<u64>,
    pub author: Key,
}

impl Lineage {
    /// Newest first.
    pub fn signatures(&self) -> Vec<Act> {
        self.visited.iter().map(|(it, _)| *it).sorted_by_key(|it| Reverse(it.index)).collect()
    }

    fn stretch_with(&self, place: ChainPlace) -> Option<&Stretch> {
        self.skipped.iter().find(|it| it.chain == place.start && it.depths.contains(&place.depth))
    }
}

/// A record and the versions that lead to it.
pub(super) struct Ancestry {
    own: Held,
    lineages: Vec<Rc<Lineage>>,
}

impl Ancestry {
    /// Each chain that has one of them, with the depth of its last. The record's own comes first.
    pub fn chains(&self) -> Vec<ChainPlace> {
        let visited = self.lineages.iter().flat_map(|it| &it.visited).map(|(_, place)| *place);
        let places = std::iter::once(self.own.chain).chain(visited);
        let deepest = places.clone().map(|it| (it.start, it.depth)).into_grouping_map().max();
        let starts = places.map(|it| it.start).unique();
        starts.map(|start| ChainPlace { start, depth: deepest[&start] }).collect()
    }
}

impl<F: Facts> Judge<'_, F> {
    /// By the revisions of the authors of these signatures.
    pub(super) fn ancestry(
        &self,
        own: &Held,
        signatures: impl IntoIterator<Item = Act>,
    ) -> Answer<Ancestry, F> {
        let mut lineages = Vec::new();
        if self.facts.has_acts(Topic::Predecessors(own.first.name))? {
            for signature in signatures.into_iter().unique_by(|it| it.index) {
                let walk = || self.lineage(&signature, Direction::Earlier, u64::MAX);
                lineages.push(self.ancestors.get(signature.index, walk)?);
            }
        }
        Ok(Ancestry { own: *own, lineages })
    }

    /// The signatures by which this is an earlier version. There are none if it is not one.
    pub(super) fn as_earlier(&self, ancestry: &Ancestry, name: Name) -> Answer<Vec<Act>, F> {
        let mut signatures = Vec::new();
        for lineage in ancestry.lineages.iter().filter(|_| name != ancestry.own.first.name) {
            if let Some((signature, _)) = lineage.visited.iter().find(|(it, _)| it.name == name) {
                signatures.push(*signature);
            } else if let Some(stretch) =
                self.held(name)?.and_then(|it| lineage.stretch_with(it.chain))
            {
                signatures.extend(self.signature_of(name, stretch.author)?);
            }
        }
        Ok(signatures)
    }

    /// Whether this is the record itself or an earlier version.
    pub(super) fn is_within(&self, ancestry: &Ancestry, name: Name) -> Answer<bool, F> {
        Ok(name == ancestry.own.first.name || !self.as_earlier(ancestry, name)?.is_empty())
    }

    /// Where a version has too many successors, those from entry `until` back are preferred.
    pub(super) fn lineage(
        &self,
        start: &Act,
        direction: Direction,
        until: u64,
    ) -> Answer<Lineage, F> {
        let mut lineage =
            Lineage { visited: vec![(*start, self.place(start.name)?)], ..Lineage::default() };
        let (mut seen, mut steps) = (HashSet::from([start.name]), HashMap::<Name, usize>::new());
        let mut next = 0;
        while lineage.visited.len() < VERSIONS_VISITED
            && let Some(&(version, place)) = lineage.visited.get(next)
        {
            next += 1;
            let mut neighbours = self.neighbours(&version, direction, until)?;
            let (steps, author) =
                (steps.entry(place.start).or_default(), self.key(version.signer)?.author);
            *steps += 1;
            if *steps > STEPS_IN_ONE_CHAIN && self.first_author(version.name)? == Some(author) {
                let elsewhere =
                    |it: Act| Ok((self.place(it.name)?.start != place.start).then_some(it));
                neighbours = picked(neighbours.into_iter().map(Ok), elsewhere).try_collect()?;
                if lineage.stretch_with(place).is_none() {
                    let depths = match direction {
                        Direction::Earlier => 0..=place.depth,
                        Direction::Later => place.depth..=u64::MAX,
                        Direction::Both => 0..=u64::MAX,
                    };
                    let stretch = Stretch { chain: place.start, depths, author };
                    neighbours.extend(self.ways_out(&stretch, direction)?);
                    lineage.skipped.push(stretch);
                }
            }
            for neighbour in neighbours.into_iter().filter(|it| seen.insert(it.name)) {
                lineage.visited.push((neighbour, self.place(neighbour.name)?));
            }
        }
        Ok(lineage)
    }

    fn neighbours(&self, version: &Act, direction: Direction, until: u64) -> Answer<Vec<Act>, F> {
        let mut neighbours = Vec::new();
        if direction != Direction::Later {
            neighbours = self.predecessors(version)?;
        }
        if direction != Direction::Earlier {
            let ends = [until, u64::MAX].into_iter().dedup();
            for (until, voice) in ends.cartesian_product(self.speakers(version)?) {
                for later in self.successors(version.name, voice, until).take(VERSIONS_VISITED) {
                    neighbours.push(later?);
                }
            }
        }
        Ok(neighbours)
    }

    /// The versions from which a walk goes on, when it skips a stretch.
    fn ways_out(&self, stretch: &Stretch, direction: Direction) -> Answer<Vec<Act>, F> {
        let (chain, author, mut ways) = (stretch.chain, stretch.author, Vec::new());
        if direction != Direction::Later {
            ways.extend(self.signature_of(chain, author)?);
        }
        if direction == Direction::Earlier {
            return Ok(ways);
        }
        // If the last was erased and is not kept, the last that can be read is current again.
        let from_the_end = || self.facts.newest_first(Topic::Chain(chain));
        ways.extend(find(from_the_end(), |it| self.signature_of(it.name, author))?);
        ways.extend(find(from_the_end(), |it| self.counted_signature(&it, author))?);
        for branch in self.facts.newest_first(Topic::Branches(chain)).take(VERSIONS_VISITED) {
            let Act { name, detail: Detail::Version(from), .. } = branch? else { continue };
            if stretch.depths.contains(&self.place(from)?.depth) && !self.is_erased(name)? {
                ways.extend(self.signature_of(name, author)?);
            }
        }
        Ok(ways)
    }

    fn place(&self, name: Name) -> Answer<ChainPlace, F> {
        Ok(self.held(name)?.map_or(ChainPlace::start_of(name), |held| held.chain))
    }

    fn first_author(&self, name: Name) -> Answer<Option<Key>, F> {
        self.held(name)?.map(|held| Ok(self.key(held.first.signer)?.author)).transpose()
    }
}
