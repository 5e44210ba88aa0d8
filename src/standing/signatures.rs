//! Who has signed a record, and what a key has co-signed.

use std::rc::Rc;

use itertools::Itertools;

use super::{Act, Answer, Detail, Facts, Held, Judge, Scan, Shared, Topic, find, picked};
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::wire::Standing;

/// How many of a record's latest authors are looked at, besides its first and the trusted.
pub const COSIGNERS_COUNTED: usize = 1_000;

/// Which co-signatures are wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cosigned {
    All,
    Standing,
    TrustedLessons,
}

impl<F: Facts> Judge<'_, F> {
    /// The signature with which an author, or a profile's signer, speaks for a record: its first
    /// that is not void.
    pub fn signature_of(&self, name: Name, voice: Key) -> Answer<Option<Act>, F> {
        let Some(held) = self.held(name)? else { return Ok(None) };
        if self.key(voice)?.ban.is_some()
            && !matches!(held.kind, Some(Kind::Revocation | Kind::Takedown))
        {
            return Ok(None);
        }
        find(self.entries_by(held, voice), |it| {
            Ok(self.void(&it, held.kind)?.is_none().then_some(it))
        })
    }

    /// Whether this is that signature.
    pub(super) fn counts(&self, signature: &Act) -> Answer<bool, F> {
        let voice = self.voice(signature.signer, self.kind(signature.name)?)?;
        Ok(self.signature_of(signature.name, voice)?.is_some_and(|it| it.index == signature.index))
    }

    /// Whether any entry for a record has this author, even a void one.
    pub fn has_signed(&self, name: Name, author: Key) -> Answer<bool, F> {
        let Some(held) = self.held(name)? else { return Ok(false) };
        Ok(held.first.signer == author
            || self.entries_by(held, author).next().transpose()?.is_some())
    }

    /// How many authors have signed a record, leaving out what is void.
    pub fn authors(&self, name: Name) -> Answer<usize, F> {
        Ok(self.signatures(name)?.len())
    }

    /// Whether a trusted author stands by a record.
    pub fn is_trusted(&self, name: Name) -> Answer<bool, F> {
        let trusted = self.trusted_signatures(name)?.into_iter();
        trusted
            .map(|it| self.standing(&it))
            .process_results(|mut all| all.contains(&Standing::Current))
    }

    /// One for each author, whether or not they still stand by it.
    pub(super) fn trusted_signatures(&self, name: Name) -> Answer<Vec<Act>, F> {
        let mut trusted = Vec::new();
        let Some(held) = self.held(name)?.filter(|_| !self.trusted.is_empty()) else {
            return Ok(trusted);
        };
        for signature in self.signatures(name)?.iter() {
            if self.may_be_trusted(self.key(signature.signer)?.author)? {
                let own = self.entries_by(held, self.voice(signature.signer, held.kind)?);
                trusted.extend(find(own, |it| Ok(self.trusts(&it)?.then_some(it)))?);
            }
        }
        Ok(trusted)
    }

    /// The signature of each author that is looked at, oldest first.
    pub(super) fn signatures(&self, name: Name) -> Answer<Rc<Vec<Act>>, F> {
        self.signatures.get(name, || {
            let signatures = self.voices(name)?.into_iter().map(|it| self.signature_of(name, it));
            let signatures: Vec<Act> = signatures.flatten_ok().try_collect()?;
            Ok(signatures.into_iter().sorted_by_key(|it| it.index).collect())
        })
    }

    /// A record's first author, its latest ones and its trusted ones, void or not.
    pub(super) fn voices(&self, name: Name) -> Answer<Vec<Key>, F> {
        let Some(held) = self.held(name)? else { return Ok(Vec::new()) };
        let (later, _) = self.authors_in(Shared::Cosigners(name), COSIGNERS_COUNTED)?;
        let first = self.voice(held.first.signer, held.kind)?;
        Ok(std::iter::once(first).chain(later.into_iter().rev()).unique().collect())
    }

    /// A voice's entries for a record, void or not, oldest first.
    pub(super) fn entries_by(
        &self,
        held: Held,
        voice: Key,
    ) -> impl Iterator<Item = Answer<Act, F>> {
        // Nearly always the first is the one that is wanted, and then the list is not opened.
        let later = Topic::By(Shared::Cosigners(held.first.name), voice);
        let later = std::iter::once(later).flat_map(|topic| self.facts.oldest_first(topic));
        picked(std::iter::once(Ok(held.first)).chain(later), move |it| {
            Ok((self.voice(it.signer, held.kind)? == voice).then_some(it))
        })
    }

    /// The first indexes of the records that a key signed after others had.
    pub fn cosigned_by(&self, key: Key, wanted: Cosigned) -> Answer<Vec<u64>, F> {
        self.cosigned(Topic::CosignedBy(key), wanted, |_| Ok(true))
    }

    /// The same for an author and its delegates, in entries before this index if one is given.
    pub fn cosigned_for(
        &self,
        author: Key,
        before: Option<u64>,
        wanted: Cosigned,
    ) -> Answer<Vec<u64>, F> {
        self.cosigned(Topic::CosignedFor(author), wanted, |it| {
            Ok(before.is_none_or(|end| it.index < end) && self.key(it.signer)?.author == author)
        })
    }

    fn cosigned(
        &self,
        topic: Topic,
        wanted: Cosigned,
        is_in: impl Fn(&Act) -> Answer<bool, F>,
    ) -> Answer<Vec<u64>, F> {
        let (mut firsts, mut decided) = (Vec::new(), None);
        let mut signatures = self.facts.oldest_first(topic);
        while let Some(signature) = signatures.next().transpose()? {
            let Detail::FirstEntry(first) = signature.detail else { continue };
            if decided == Some(first) {
                // Thousands of jobs may have signed it too.
                signatures = self.facts.scan(topic, Scan::From(first + 1));
            } else if is_in(&signature)?
                && let Some(is_wanted) = self.decides(&signature, wanted)?
            {
                decided = Some(first);
                firsts.extend(is_wanted.then_some(first));
            }
        }
        Ok(firsts)
    }

    /// Whether a record is wanted, or `None` if another of its author's signatures may yet make it so.
    fn decides(&self, signature: &Act, wanted: Cosigned) -> Answer<Option<bool>, F> {
        if wanted == Cosigned::All {
            return Ok(Some(true));
        }
        let (kind, needs_trust) = (self.kind(signature.name)?, wanted == Cosigned::TrustedLessons);
        if needs_trust && !kind.is_some_and(Kind::is_lesson) {
            return Ok(Some(false));
        }
        if self.standing(signature)? != Standing::Current {
            // Each signer of a profile speaks for itself.
            return Ok((kind != Some(Kind::Profile)).then_some(false));
        }
        let counts =
            self.void(signature, kind)?.is_none() && (!needs_trust || self.trusts(signature)?);
        Ok(counts.then_some(true))
    }
}
