//! Whom and what a takedown affects besides its subject's first author, and what it must keep so
//! that nothing comes back.

use itertools::Itertools;

use super::topics::text_hash;
use super::{Act, Answer, Detail, Facts, Held, Judge, Scan, Shared, Topic, find, picked};
use crate::identity::Key;
use crate::record::field::MAX_ITEMS;
use crate::record::{Kind, Name};

/// One takedown's preview gives this many. Once they are erased, the next gives more.
const TRIALS_GIVEN: usize = 1_000;
/// How many of a signer's earlier statements, or of a profile's signers, are read.
const ACTS_READ: usize = 200;

impl<F: Facts> Judge<'_, F> {
    /// Erasing a record takes it from all its signers, and anyone can sign a copy. If it has several
    /// authors, these are the ones that a moderator may not mean to hit: the trusted or, of a
    /// profile that nobody trusted has signed, any.
    pub fn bystanders(&self, name: Name) -> Answer<Vec<Key>, F> {
        let (voices, mut trusted) = (self.actual_voices(name)?, Vec::new());
        if voices.len() < 2 || self.is_erased(name)? {
            return Ok(Vec::new());
        }
        for &voice in &voices {
            trusted.extend(self.trusts_key(voice)?.then_some(voice));
        }
        Ok(if trusted.is_empty() && self.kind(name)? == Some(Kind::Profile) {
            voices
        } else {
            trusted
        })
    }

    /// An erased lesson with this text, whose takedown keeps `author` from publishing it again.
    pub fn erased_with_text(&self, digest: u128, author: Key) -> Answer<Option<Name>, F> {
        let text = text_hash(digest);
        if let Some(erased) = self.facts.oldest_first(Topic::ErasedText(text)).next().transpose()? {
            return Ok(Some(erased.name));
        }
        let own = self.facts.oldest_first(Topic::By(Shared::ErasedText(text), author));
        find(own, |erased| Ok(self.has_signed(erased.name, author)?.then_some(erased.name)))
    }

    /// The erased lessons that this author had signed.
    pub fn erased_lessons(&self, author: Key) -> Answer<Vec<Name>, F> {
        let lessons = picked(self.facts.oldest_first(Topic::ErasedFrom(author)), |it| {
            let is_lesson = self.kind(it.name)?.is_some_and(Kind::is_lesson);
            Ok((is_lesson && self.has_signed(it.name, author)?).then_some(it.name))
        });
        lessons.process_results(|lessons| lessons.unique().collect())
    }

    /// The first trials of a schema that still have their text, even if they are void or retracted.
    pub fn unerased_trials(&self, schema: Name) -> Answer<Vec<Name>, F> {
        let trials = self.facts.oldest_first(Topic::Trials(schema));
        let unerased = picked(trials, |it| Ok((!self.is_erased(it.name)?).then_some(it.name)));
        unerased.take(TRIALS_GIVEN).collect()
    }

    /// Whether this is a trial of an erased schema, whose SQL it may quote.
    pub fn is_withheld(&self, held: &Held) -> Answer<bool, F> {
        let schema = held.subject.filter(|_| held.kind == Some(Kind::Trial));
        schema.map_or(Ok(false), |schema| self.is_erased(schema))
    }

    /// What a record has replaced, and so what its takedown may keep superseded. What would come
    /// back first comes first.
    pub fn replaced_by(&self, name: Name) -> Answer<Vec<Name>, F> {
        let Some(held) = self.held(name)? else { return Ok(Vec::new()) };
        let is_erased = held.takedown.is_some();
        let claims: Vec<Act> = self.facts.oldest_first(Topic::Predecessors(name)).try_collect()?;
        let named = claims.into_iter().filter(|claim| is_erased == (claim.detail == Detail::Kept));
        // An attestation or a profile replaces the one before it, whether or not it says so.
        let mut earlier: Vec<(usize, Name)> = Vec::new();
        if !is_erased && matches!(held.kind, Some(Kind::Attestation | Kind::Profile)) {
            for voice in self.voices(name)? {
                earlier.extend(self.said_before(held, voice)?.into_iter().enumerate());
            }
        }
        earlier.sort_by_key(|(distance, _)| *distance);
        let earlier = earlier.into_iter().map(|(_, name)| name);
        Ok(earlier.chain(named.map(|it| it.name)).unique().collect())
    }

    /// The parent that a profile gives to some signer as its first, which its takedown may keep.
    /// Also says whether some such signer is a delegate, for whom it must be kept.
    pub fn parent_given_by(&self, profile: Name) -> Answer<Option<(Key, bool)>, F> {
        let Some(held) = self.held(profile)?.filter(|it| it.kind == Some(Kind::Profile)) else {
            return Ok(None);
        };
        let [delegates, cosigners] = [Topic::DelegatesMadeBy(profile), Topic::Cosigners(profile)]
            .map(|topic| self.facts.oldest_first(topic).take(ACTS_READ));
        find(delegates.chain([Ok(held.first)]).chain(cosigners), |signature| {
            let key = self.key(signature.signer)?;
            let parent = key.parent.filter(|_| key.declared.is_some_and(|it| it.name == profile));
            Ok(parent.map(|parent| (parent, key.author != signature.signer)))
        })
    }

    /// What a signer of an attestation or a profile had said before it, newest first. What is void
    /// now is among them, since it may not stay so.
    fn said_before(&self, held: Held, voice: Key) -> Answer<Vec<Name>, F> {
        let signed = self.entries_by(held, voice).take(ACTS_READ).last().transpose()?;
        let Some(signed) = signed else { return Ok(Vec::new()) };
        let topic = match held.subject {
            Some(lesson) => Topic::By(Shared::Attestations(lesson), voice),
            None => Topic::Profiles(voice),
        };
        let before = self.facts.scan(topic, Scan::BackFrom(signed.index)).take(ACTS_READ);
        let readable = picked(before, |it| {
            let is_theirs = it.name != signed.name && self.voice(it.signer, held.kind)? == voice;
            Ok((is_theirs && !self.is_erased(it.name)?).then_some(it.name))
        });
        readable.process_results(|names| names.unique().take(MAX_ITEMS).collect())
    }

    /// Without those that were only filed as possible authors.
    fn actual_voices(&self, name: Name) -> Answer<Vec<Key>, F> {
        let voices = self.voices(name)?.into_iter().map(Ok);
        picked(voices, |voice| Ok(self.has_signed(name, voice)?.then_some(voice))).collect()
    }
}
