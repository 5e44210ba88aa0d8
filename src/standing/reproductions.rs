//! Which reproductions a lesson lists. They are about their own code, so nothing here bears on the
//! lesson's verdicts.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Act, Answer, Facts, Held, Judge, Topic};
use crate::record::Name;

/// Strangers can sign any number, so only so many of the latest signatures are read.
const SIGNATURES_READ: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reproduced {
    pub reproduction: Held,
    /// The version of the lesson that it is about.
    pub lesson: Name,
}

impl<F: Facts> Judge<'_, F> {
    /// Those of a lesson and its earlier versions that some author stands by: the trusted first,
    /// then this version's, then the newest. A flood hides none that is trusted.
    pub fn reproductions(&self, holder: &Act) -> Answer<Vec<Reproduced>, F> {
        let (mut ranked, mut room) = (Vec::new(), SIGNATURES_READ);
        for Act { name: lesson, .. } in
            std::iter::once(*holder).chain(self.earlier_versions(holder)?)
        {
            let mut signatures =
                self.facts.latest_acts(Topic::Reproductions(lesson), u64::MAX, room + 1)?;
            if signatures.len() > room {
                signatures.truncate(room);
                signatures.extend(self.trusted_reproductions(lesson)?);
            }
            room = room.saturating_sub(signatures.len());
            for signature in signatures {
                if let Some(held) = self.held(signature.name)?.filter(|it| it.takedown.is_none())
                    && self.stands(&signature)?
                {
                    let rank = (
                        !self.trusts(&signature)?,
                        lesson != holder.name,
                        Reverse(held.first.index),
                    );
                    ranked.push((rank, Reproduced { reproduction: held, lesson }));
                }
            }
        }
        let ranked = ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, it)| it);
        Ok(ranked.unique_by(|it| it.reproduction.first.name).collect())
    }

    fn trusted_reproductions(&self, of: Name) -> Answer<Vec<Act>, F> {
        let mut signatures = Vec::new();
        for fleet in self.trusted_fleets()? {
            for (by, _) in self.signers_in(&fleet)? {
                signatures.extend(self.facts.acts(Topic::ReproductionsBy { by, of })?);
            }
        }
        Ok(signatures)
    }
}
