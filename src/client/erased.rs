//! An author's lessons that were taken down. The commons refuses their texts, and with these a dry
//! run or a sync knows that beforehand.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::{Client, Error};
use crate::identity::Key;
use crate::record::{Fingerprints, Kind, Name};
use crate::wire::{Envelope, Problem};

impl Client {
    /// What the takedowns of these records keep of them.
    pub(crate) fn fingerprints(
        &self,
        erased: &[Name],
    ) -> Result<HashMap<Name, Fingerprints>, Error> {
        let mut kept = HashMap::new();
        if erased.is_empty() {
            return Ok(kept);
        }
        for found in self.list_all(&[("kind", "takedown"), ("all", "true")])? {
            let Some(subject) = found.about.and_then(|about| about.name) else { continue };
            if erased.contains(&subject)
                && let Some(takedown) = self.record(found.brief.name)?
            {
                let prints = Some(Fingerprints::kept_by(&takedown));
                kept.extend(
                    prints.filter(|it| *it != Fingerprints::default()).map(|it| (subject, it)),
                );
            }
        }
        Ok(kept)
    }

    /// The refusals, by their places, of the lessons that repeat an erased one by the same author.
    pub(crate) fn refuse_erased(
        &self,
        envelopes: &[&Envelope],
    ) -> Result<BTreeMap<usize, Problem>, Error> {
        let is_lesson = |it: &Envelope| it.record.kind().is_some_and(Kind::is_lesson);
        let lessons = envelopes.iter().enumerate().filter(|(_, it)| is_lesson(it));
        let mut refusals = BTreeMap::new();
        for (signer, lessons) in lessons.into_group_map_by(|(_, it)| it.signer) {
            let erased = self.erased_of(signer)?;
            for (place, Envelope { record, .. }) in
                lessons.into_iter().filter(|_| !erased.is_empty())
            {
                let prints = Fingerprints::of(record);
                if let Some((name, _)) = erased.iter().find(|(_, it)| it.has_same_text(&prints))
                    && !self.has_published(record.name(), signer)
                {
                    refusals.insert(place, Problem::repeats_erased(*name));
                }
            }
        }
        Ok(refusals)
    }

    fn erased_of(&self, signer: Key) -> Result<HashMap<Name, Fingerprints>, Error> {
        // Any collection's first page has all of the author's.
        match self.collection(signer, "-", 0) {
            Ok(page) => self.fingerprints(&page.erased.iter().map(|it| it.name).collect_vec()),
            // A commons that has no collections has no fingerprints, and one that refuses this
            // client says so again at the next request.
            Err(Error::Refused(_)) => Ok(HashMap::new()),
            Err(error) => Err(error),
        }
    }
}
