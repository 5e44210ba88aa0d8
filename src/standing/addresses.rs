//! Which lesson is at a synced file's address. An address is one author's: what anyone else signs
//! under the same path is filed beside it, and passed over here.

use itertools::Itertools;

use super::{Act, Answer, Facts, Judge, Topic};
use crate::identity::Key;
use crate::record::synced::SyncPath;

impl<F: Facts> Judge<'_, F> {
    /// The author's signatures on the lessons that were synced from this path, oldest first.
    pub fn synced_at(&self, author: Key, path: &SyncPath) -> Answer<Vec<Act>, F> {
        self.authors_own(author, self.facts.acts(Topic::synced(path))?.into_iter()).collect()
    }

    /// The same for a whole collection, from entry `from` on. They are judged as they are needed.
    pub fn synced_in(
        &self,
        author: Key,
        collection: &str,
        from: u64,
    ) -> Answer<impl Iterator<Item = Answer<Act, F>>, F> {
        let acts = self.facts.acts(Topic::collection(collection))?.into_iter();
        Ok(self.authors_own(author, acts.filter(move |act| act.index >= from)))
    }

    /// The current version at the address, or else of the lesson that was there last, wherever that
    /// has moved. If there is none, its last version, whose page says what became of it.
    pub fn lesson_at(&self, author: Key, path: &SyncPath) -> Answer<Option<Act>, F> {
        let here = self.synced_at(author, path)?;
        let Some(last) = here.last() else { return Ok(None) };
        for version in here.iter().rev() {
            if self.stands(version)? {
                return Ok(Some(*version));
            }
        }
        self.latest_from(last).map(Some)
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
        acts: impl Iterator<Item = Act>,
    ) -> impl Iterator<Item = Answer<Act, F>> {
        let if_own = move |act: Act| {
            let signature = self.signature_of(act.name, author)?;
            let is_own = signature.is_some_and(|first| first.index == act.index);
            Ok((is_own && !self.is_erased(act.name)?).then_some(act))
        };
        acts.map(if_own).flatten_ok()
    }
}
