//! The entry that retracted a lesson, and the lessons that a revision fails to replace.

use super::{Act, Answer, Facts, Held, Judge, find};
use crate::record::{Kind, Name};
use crate::wire::Standing;

impl<F: Facts> Judge<'_, F> {
    /// The signature with which a lesson's own author, or an heir, retracted it.
    pub fn retraction_of(&self, lesson: &Held) -> Answer<Option<Act>, F> {
        let holder = self.holder(lesson)?.filter(|_| lesson.kind.is_some_and(Kind::is_lesson));
        let Some(holder) = holder else { return Ok(None) };
        let Standing::Retracted { by } = self.standing(&holder)? else { return Ok(None) };
        find(self.speakers(&holder)?.into_iter().map(Ok), |voice| self.signature_of(by, voice))
    }

    /// Whether a record that names `earlier` in `supersedes` is only a proposal, because it is
    /// someone else's.
    pub fn only_proposes(&self, later: Name, earlier: Name) -> Answer<bool, F> {
        let (Some(later), Some(earlier)) = (self.held(later)?, self.held(earlier)?) else {
            return Ok(false);
        };
        // A lesson is its author's to replace. A statement is each signer's.
        let (owned, other) = match earlier.kind.is_some_and(Kind::is_lesson) {
            true => (earlier, later),
            false => (later, earlier),
        };
        let speakers = self.speakers(&self.holder(&owned)?.unwrap_or(owned.first))?.into_iter();
        Ok(find(speakers.map(Ok), |voice| self.signature_of(other.first.name, voice))?.is_none())
    }
}
