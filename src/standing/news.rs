//! Which entries are news: those that give a lesson a version, a dispute or a failed trial that
//! counts. Nothing is decided here that a lesson's page would not show.

use super::{Act, Answer, Attested, Detail, Facts, Held, Judge, Scan, Topic, Tried};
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
    /// The news in this entry, if it has any.
    pub fn news(&self, entry: &Act) -> Answer<Option<News>, F> {
        let Some(held) = self.held(entry.name)?.filter(|held| held.takedown.is_none()) else {
            return Ok(None);
        };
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
        let Some(act) = self.objection(entry, &held, lesson.first.name)? else { return Ok(None) };
        Ok(Some(News { occasion, lesson, is_trusted: self.trusts(&act)?, revises: Vec::new() }))
    }

    /// `None` if the record is erased, or every signature on it is void.
    fn readable(&self, name: Name) -> Answer<Option<Held>, F> {
        let Some(held) = self.held(name)?.filter(|held| held.takedown.is_none()) else {
            return Ok(None);
        };
        Ok(self.holder(&held)?.map(|_| held))
    }

    fn version_news(&self, entry: &Act, lesson: Held) -> Answer<Option<News>, F> {
        if !self.counts(entry)? {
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

    /// The entry with its verdict, if it is a dispute or a failed trial that counts.
    fn objection(&self, entry: &Act, statement: &Held, lesson: Name) -> Answer<Option<Act>, F> {
        let said = match statement.kind {
            Some(Kind::Attestation) => self
                .latest_attestation(lesson, self.key(entry.signer)?.author)?
                .filter(|latest| latest.index == entry.index),
            _ => {
                let from = Scan::From(statement.first.index);
                let first = self.facts.scan(Topic::Trials(lesson), from).next().transpose()?;
                first.map(|first| Act { detail: first.detail, ..*entry })
            }
        };
        let is_bad_news = |said: &Act| match said.detail {
            Detail::Attested(verdict) => verdict == Attested::Disputed,
            // A later release's verdict is no pass, but it would be a guess to call it a failure.
            Detail::Tried { verdict, .. } => verdict < Tried::Unknown,
            _ => false,
        };
        let Some(said) = said.filter(is_bad_news) else { return Ok(None) };
        Ok((self.counts(&said)? && self.stands(&said)?).then_some(said))
    }
}
