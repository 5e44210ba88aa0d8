//! Finds an author's lessons that were taken down. The commons refuses their text under any name,
//! and this lets a dry run or a sync say so in advance.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::{Client, Error};
use crate::identity::Key;
use crate::record::{Fingerprints, Kind, Name};
use crate::wire::{Envelope, Problem};

impl Client {
    /// The fingerprints in the takedowns of these records.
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
                let fingerprints = Some(Fingerprints::kept_by(&takedown));
                kept.extend(
                    fingerprints
                        .filter(|it| *it != Fingerprints::default())
                        .map(|it| (subject, it)),
                );
            }
        }
        Ok(kept)
    }

    /// A refusal for each lesson that repeats an erased lesson of the same author, by its position
    /// in `envelopes`.
    pub(crate) fn refuse_erased(
        &self,
        envelopes: &[&Envelope],
    ) -> Result<BTreeMap<usize, Problem>, Error> {
        let is_lesson = |it: &Envelope| it.record.kind().is_some_and(Kind::is_lesson);
        let lessons = envelopes.iter().enumerate().filter(|(_, it)| is_lesson(it));
        let mut refusals = BTreeMap::new();
        for (signer, lessons) in lessons.into_group_map_by(|(_, it)| it.signer) {
            let erased = self.erased_of(signer)?;
            for (position, Envelope { record, .. }) in
                lessons.into_iter().filter(|_| !erased.is_empty())
            {
                let fingerprints = Fingerprints::of(record);
                if let Some((name, _)) =
                    erased.iter().find(|(_, it)| it.has_same_text(&fingerprints))
                    && !self.has_published(record.name(), signer)
                {
                    refusals.insert(position, Problem::repeats_erased(*name));
                }
            }
        }
        Ok(refusals)
    }

    fn erased_of(&self, signer: Key) -> Result<HashMap<Name, Fingerprints>, Error> {
        // The first page of any collection lists all of the author's erased lessons, so ask for one
        // called `-`.
        match self.collection(signer, "-", 0) {
            Ok(page) => self.fingerprints(&page.erased.iter().map(|it| it.name).collect_vec()),
            // Either the server is too old to have fingerprints, or it refuses this client, which
            // the next request will report.
            Err(Error::Refused(_)) => Ok(HashMap::new()),
            Err(error) => Err(error),
        }
    }
}
