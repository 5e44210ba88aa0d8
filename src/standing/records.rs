//! Who stands by a record. Each author speaks only for their own signature.

use itertools::Itertools;

use super::{Act, Answer, Detail, Facts, Held, Judge, Scan, Shared, Topic, find, picked};
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::wire::Standing;

/// When a record's first author does not speak for it, so many of the next are asked in turn.
const EARLY_AUTHORS: usize = 100;
/// A list is in the order of each author's first signature on a record, even a void one. So the
/// latest that counts is looked for among this many.
pub(super) const CANDIDATES_FOR_LATEST: usize = 6;

impl<F: Facts> Judge<'_, F> {
    /// Whether the author of this signature still stands by its record. Retracting a successor
    /// revives nothing.
    pub fn standing(&self, signature: &Act) -> Answer<Standing, F> {
        let (name, kind) = (signature.name, self.kind(signature.name)?);
        let speakers = self.speakers(signature)?;
        let retraction = match kind {
            Some(Kind::Ban) => self.lifting(signature)?,
            _ => find(speakers.iter().map(Ok), |voice| self.retraction(name, *voice))?,
        };
        if let Some(retraction) = retraction {
            return Ok(Standing::Retracted { by: retraction.name });
        }
        let latest = speakers
            .iter()
            .flat_map(|voice| self.successors(name, *voice, u64::MAX).take(CANDIDATES_FOR_LATEST));
        let latest = latest.process_results(|all| all.max_by_key(|it| it.index))?;
        let Some(successor) = latest else { return Ok(Standing::Current) };
        // Many keys sign the same statement, so one may be said anew after what supersedes it.
        let is_said_anew = !kind.is_some_and(Kind::is_lesson)
            && self.signature_of(name, speakers[0])?.is_some_and(|it| it.index >= successor.index);
        Ok(if is_said_anew {
            Standing::Current
        } else {
            Standing::Superseded { by: successor.name }
        })
    }

    /// Whether this signature is neither void nor withdrawn.
    pub fn stands(&self, signature: &Act) -> Answer<bool, F> {
        Ok(self.void(signature, self.kind(signature.name)?)?.is_none()
            && self.standing(signature)? == Standing::Current)
    }

    /// Who may withdraw a signature: its voice and, if the lesson is that author's, its heirs.
    pub fn speakers(&self, signature: &Act) -> Answer<Vec<Key>, F> {
        let held = self.held(signature.name)?;
        let voice = self.voice(signature.signer, held.and_then(|held| held.kind))?;
        let mut speakers = vec![voice];
        if let Some(lesson) = held.filter(|held| held.kind.is_some_and(Kind::is_lesson))
            && self.key(voice)?.revocations.successor.is_some()
            && let Some(holder) = self.holder(&lesson)?
            && self.key(holder.signer)?.author == voice
        {
            speakers.extend(self.heirs(voice)?);
        }
        Ok(speakers)
    }

    /// The signature on a lesson that was handed to this author, if it was.
    pub fn inherited(&self, name: Name, heir: Key) -> Answer<Option<Act>, F> {
        let lesson = self.held(name)?.filter(|held| held.kind.is_some_and(Kind::is_lesson));
        let Some(holder) = lesson.map_or(Ok(None), |it| self.holder(&it))? else { return Ok(None) };
        Ok(self.heirs(self.key(holder.signer)?.author)?.contains(&heir).then_some(holder))
    }

    /// The signature that speaks for a record, or `None` if all are void. A lesson is its first
    /// author's. A statement is nobody's in particular, so it stands while anyone stands by it.
    pub fn holder(&self, held: &Held) -> Answer<Option<Act>, F> {
        let (name, is_lesson) = (held.first.name, held.kind.is_some_and(Kind::is_lesson));
        let speaks = |it: &Act| Ok(is_lesson || self.standing(it)? == Standing::Current);
        if self.void(&held.first, held.kind)?.is_none() && speaks(&held.first)? {
            return Ok(Some(held.first));
        }
        let (mut sound, mut speaker) = (Vec::new(), None::<Act>);
        let early = self.facts.oldest_first(Topic::Authors(Shared::Cosigners(name)));
        for author in early.take(EARLY_AUTHORS) {
            let author = author?;
            if speaker.is_some_and(|speaker| speaker.index < author.index) {
                break;
            }
            let Some(signature) = self.signature_of(name, author.author())? else { continue };
            sound.push(signature);
            if speaker.is_none_or(|speaker| signature.index < speaker.index) && speaks(&signature)?
            {
                speaker = Some(signature);
            }
        }
        if speaker.is_some() {
            return Ok(speaker);
        }
        let others = self.signatures(name)?;
        let speaker = find(others.iter().map(Ok), |it| Ok(speaks(it)?.then_some(*it)))?;
        Ok(speaker
            .or_else(|| sound.iter().chain(others.first()).min_by_key(|it| it.index).copied()))
    }

    pub(super) fn is_holder(&self, signature: &Act) -> Answer<bool, F> {
        let holder = self.held(signature.name)?.map_or(Ok(None), |held| self.holder(&held))?;
        Ok(holder.is_some_and(|holder| holder.index == signature.index))
    }

    pub(super) fn kind(&self, name: Name) -> Answer<Option<Kind>, F> {
        Ok(self.held(name)?.and_then(|held| held.kind))
    }

    /// A voice's signatures on the records that supersede this one, going back from entry `until`.
    pub(super) fn successors(
        &self,
        name: Name,
        voice: Key,
        until: u64,
    ) -> impl Iterator<Item = Answer<Act, F>> {
        let claims = self.unless_banned(Shared::Successors(name), voice, Scan::BackFrom(until));
        picked(claims, move |claim| match self.is_revision(claim.name, name, claim.detail)? {
            true => self.signature_of(claim.name, voice),
            false => Ok(None),
        })
    }

    /// Whether a claim that `later` supersedes `earlier` holds. Once `later` is erased, only its
    /// takedown's word does.
    pub(super) fn is_revision(&self, later: Name, earlier: Name, claim: Detail) -> Answer<bool, F> {
        let sort =
            |kind: Option<Kind>| kind.map(|it| if it.is_lesson() { Kind::Postmortem } else { it });
        let sorts = [sort(self.kind(later)?), sort(self.kind(earlier)?)];
        Ok(sorts[0].is_some()
            && sorts[0] == sorts[1]
            && self.is_erased(later)? == (claim == Detail::Kept))
    }

    /// The voice's first that counts.
    fn retraction(&self, name: Name, voice: Key) -> Answer<Option<Act>, F> {
        let retractions = self.unless_banned(Shared::Retractions(name), voice, Scan::From(0));
        find(retractions, |retraction| self.signature_of(retraction.name, voice))
    }

    /// A voice's part of a list. All of a banned one's is void, however long, so none of it is read.
    fn unless_banned(
        &self,
        list: Shared,
        voice: Key,
        scan: Scan,
    ) -> impl Iterator<Item = Answer<Act, F>> {
        let acts = self.key(voice).map(|key| {
            key.ban
                .is_none()
                .then(|| self.facts.scan(Topic::By(list, voice), scan))
                .into_iter()
                .flatten()
        });
        std::iter::once(acts).flatten_ok().map(Result::flatten)
    }
}
