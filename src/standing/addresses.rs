//! Which lesson is at a synced file's address. An address is one author's: what anyone else signs
//! under the same path is not read.

use itertools::Itertools;

use super::{Act, Answer, Facts, Judge, Scan, Shared, Topic, picked};
use crate::identity::Key;
use crate::record::synced::SyncPath;

/// An address leads to a current version only if it is among this many of the latest there.
const VERSIONS_AT_AN_ADDRESS: usize = 20;

impl<F: Facts> Judge<'_, F> {
    /// The author's signatures on the lessons that were synced from this path, newest first.
    pub fn synced_at(&self, author: Key, path: &SyncPath) -> impl Iterator<Item = Answer<Act, F>> {
        self.authors_own(author, Shared::synced(path), Scan::BackFrom(u64::MAX))
    }

    /// The same for a whole collection, oldest first, from entry `from` on.
    pub fn synced_in(
        &self,
        author: Key,
        collection: &str,
        from: u64,
    ) -> impl Iterator<Item = Answer<Act, F>> {
        self.authors_own(author, Shared::collection(collection), Scan::From(from))
    }

    /// The current version at the address, or else of the lesson that was there last, wherever that
    /// has moved. If there is none, its last version, whose page says what became of it.
    pub fn lesson_at(&self, author: Key, path: &SyncPath) -> Answer<Option<Act>, F> {
        let mut last = None;
        for version in self.synced_at(author, path).take(VERSIONS_AT_AN_ADDRESS) {
            let version = version?;
            if self.stands(&version)? {
                return Ok(Some(version));
            }
            last = last.or(Some(version));
        }
        last.map(|last| self.latest_from(&last)).transpose()
    }

    /// The newest current version that this one has led to, or else the newest.
    pub fn latest_from(&self, version: &Act) -> Answer<Act, F> {
        let later = self.readable_later_versions(version)?;
        for version in &later {
            if self.stands(version)? {
                return Ok(*version);
            }
        }
        Ok(*later.first().unwrap_or(version))
    }

    /// Newest first, without those that are erased.
    pub fn readable_later_versions(&self, version: &Act) -> Answer<Vec<Act>, F> {
        let readable = |act: Act| Ok((!self.is_erased(act.name)?).then_some(act));
        self.later_versions(version)?.into_iter().map(readable).flatten_ok().collect()
    }

    /// Each record once, since two jobs may both sign it, and none that is void or erased.
    fn authors_own(
        &self,
        author: Key,
        list: Shared,
        scan: Scan,
    ) -> impl Iterator<Item = Answer<Act, F>> {
        let if_own = move |act: Act| {
            let signature = self.signature_of(act.name, author)?;
            let is_own = signature.is_some_and(|first| first.index == act.index);
            Ok((is_own && !self.is_erased(act.name)?).then_some(act))
        };
        picked(self.facts.scan(Topic::By(list, author), scan), if_own)
    }
}
