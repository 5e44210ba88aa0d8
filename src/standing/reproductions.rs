//! Which reproductions a lesson lists. They are about their own code, so nothing here bears on the
//! lesson's verdicts.

use std::cmp::Reverse;

use itertools::Itertools;

use super::crowds::Wanted;
use super::{Act, Answer, Facts, Held, Judge, Shared};
use crate::record::Name;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reproduced {
    pub reproduction: Held,
    /// The version of the lesson that it is about.
    pub lesson: Name,
}

impl<F: Facts> Judge<'_, F> {
    /// Those of a lesson and its earlier versions that some author stands by: the trusted first,
    /// then this version's, then the newest. A flood hides none that is trusted.
    pub fn reproductions(&self, lesson: &Held, holder: &Act) -> Answer<Vec<Reproduced>, F> {
        let ancestry = self.ancestry(lesson, [*holder])?;
        let reproduced = |signature: &Act| {
            let held = self.held(signature.name)?;
            Ok(held.and_then(|it| Some(Reproduced { reproduction: it, lesson: it.subject? })))
        };
        let chains = ancestry.chains().into_iter();
        let lists = chains.map(|it| (Shared::Reproductions(it.start), it.depth));
        let signatures = self.gather(lists, Wanted::LIST, |signature| {
            let Some(it) = reproduced(signature)? else { return Ok(false) };
            Ok(self.is_within(&ancestry, it.lesson)? && self.stands(signature)?)
        })?;
        let mut ranked = Vec::new();
        for signature in signatures {
            let Some(it) = reproduced(&signature)? else { continue };
            let is_earlier = it.lesson != holder.name;
            let rank =
                (!self.trusts(&signature)?, is_earlier, Reverse(it.reproduction.first.index));
            ranked.push((rank, it));
        }
        let ranked = ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, it)| it);
        Ok(ranked.unique_by(|it| it.reproduction.first.name).collect())
    }
}
