//! Which entries are news: those that give a lesson a version, a dispute or a failed trial that
//! counts. Nothing is decided here that a lesson's page would not show.

use super::{Act, Answer, Attested, Facts, Held, Judge, Memo, Tried};
use crate::record::{Kind, Name};
use crate::wire::Occasion;

#[derive(Debug, Clone, PartialEq)]
pub struct News {
    pub occasion: Occasion,
    pub lesson: Held,
    pub is_trusted: bool,
    /// The versions that a revision replaces.
    pub revises: Vec<Name>,
}

impl<F: Facts> Judge<'_, F> {
    /// The news in each of these entries, if it has any.
    pub fn news(&self, entries: &[Act]) -> Answer<Vec<Option<News>>, F> {
        // A flood of statements about one lesson has them all read once, not once for each.
        let objections = Memo::default();
        let of_entry = |entry: &Act| {
            let Some(held) = self.readable(entry.name)? else { return Ok(None) };
            let occasion = match held.kind {
                Some(kind) if kind.is_lesson() => return self.version_news(entry, held),
                Some(Kind::Attestation) => Occasion::Disputed,
                Some(Kind::Trial) => Occasion::FailedTrial,
                _ => return Ok(None),
            };
            // A reproduction that fails is often just what its lesson says.
            let subject = held.subject.map_or(Ok(None), |it| self.readable(it))?;
            let Some(lesson) = subject.filter(|it| it.kind.is_some_and(Kind::is_lesson)) else {
                return Ok(None);
            };
            let counted = objections.get(lesson.first.name, || self.objections(&lesson))?;
            let Some(act) = counted.iter().find(|act| act.index == entry.index) else {
                return Ok(None);
            };
            Ok(Some(News { occasion, lesson, is_trusted: self.trusts(act)?, revises: Vec::new() }))
        };
        entries.iter().map(of_entry).collect()
    }

    /// `None` if the record is erased, or every signature on it is void.
    fn readable(&self, name: Name) -> Answer<Option<Held>, F> {
        let Some(held) = self.held(name)?.filter(|held| held.takedown.is_none()) else {
            return Ok(None);
        };
        Ok(self.holder(&held)?.map(|_| held))
    }

    fn version_news(&self, entry: &Act, lesson: Held) -> Answer<Option<News>, F> {
        let author = self.key(entry.signer)?.author;
        if self.signature_of(entry.name, author)?.is_none_or(|first| first.index != entry.index) {
            return Ok(None);
        }
        let mut revises = Vec::new();
        for earlier in self.predecessors(entry)? {
            // Having signed someone's lesson too gives no right to replace it.
            if self.is_holder(&earlier)? {
                revises.push(earlier.name);
            }
        }
        let occasion = if !revises.is_empty() {
            Occasion::Revised
        } else if self.is_holder(entry)? {
            Occasion::New
        } else {
            return Ok(None);
        };
        Ok(Some(News { occasion, lesson, is_trusted: self.trusts(entry)?, revises }))
    }

    fn is_holder(&self, signature: &Act) -> Answer<bool, F> {
        let holder = self.held(signature.name)?.map_or(Ok(None), |held| self.holder(&held))?;
        Ok(holder.is_some_and(|holder| holder.index == signature.index))
    }

    /// The signatures on a lesson's disputes and failed trials that count.
    fn objections(&self, lesson: &Held) -> Answer<Vec<Act>, F> {
        let opinions = self.opinions(lesson)?.own.into_iter();
        let disputes = opinions.filter(|it| it.verdict == Attested::Disputed).map(|it| it.act);
        let runs = self.trials(lesson.first.name)?.into_iter();
        // A later release's verdict is no pass, but it would be a guess to call it a failure.
        let failures = runs.filter(|run| run.verdict < Tried::Unknown);
        Ok(disputes.chain(failures.flat_map(|run| run.signatures)).collect())
    }
}
