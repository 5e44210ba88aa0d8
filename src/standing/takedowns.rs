//! Whom and what a takedown affects besides its subject's first author.

use itertools::Itertools;

use super::{Answer, Detail, Facts, Held, Judge, Topic};
use crate::identity::Key;
use crate::record::{Kind, Name};

impl<F: Facts> Judge<'_, F> {
    /// Erasing a record takes it from all its signers, and anyone can sign a copy. If it has several
    /// authors, these are the ones that a moderator may not mean to hit: the trusted or, of a
    /// profile that nobody trusted has signed, all.
    pub fn bystanders(&self, name: Name) -> Answer<Vec<Key>, F> {
        let kind = self.kind(name)?;
        let voices: Vec<Key> =
            self.entries(name)?.iter().map(|it| self.voice(it.signer, kind)).try_collect()?;
        let (voices, mut trusted) = (voices.into_iter().unique().collect_vec(), Vec::new());
        if voices.len() < 2 || self.is_erased(name)? {
            return Ok(Vec::new());
        }
        for &voice in &voices {
            trusted.extend(self.trusts_key(voice)?.then_some(voice));
        }
        Ok(if trusted.is_empty() && kind == Some(Kind::Profile) { voices } else { trusted })
    }

    /// An erased lesson with this text, whose takedown keeps `author` from publishing it again.
    pub fn erased_with_text(&self, digest: u128, author: Key) -> Answer<Option<Name>, F> {
        for erased in self.facts.acts(Topic::erased_text(digest))? {
            if erased.detail != Detail::SignersOnly || self.has_signed(erased.name, author)? {
                return Ok(Some(erased.name));
            }
        }
        Ok(None)
    }

    /// Every trial of a schema that still has its text, even if it is void or retracted.
    pub fn unerased_trials(&self, schema: Name) -> Answer<Vec<Name>, F> {
        let mut trials = Vec::new();
        for name in self.facts.acts(Topic::Trials(schema))?.iter().map(|it| it.name).unique() {
            trials.extend((!self.is_erased(name)?).then_some(name));
        }
        Ok(trials)
    }

    /// Whether this is a trial of an erased schema, whose SQL it may quote.
    pub fn is_withheld(&self, held: &Held) -> Answer<bool, F> {
        let schema = held.subject.filter(|_| held.kind == Some(Kind::Trial));
        schema.map_or(Ok(false), |schema| self.is_erased(schema))
    }
}
