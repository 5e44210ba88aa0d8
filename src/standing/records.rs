//! Who stands by a record. Each author speaks only for their own signature.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;

use super::{Act, Answer, Detail, Facts, Held, Judge, Topic};
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::wire::Standing;

pub const COSIGNERS_COUNTED: usize = 1_000;

impl<F: Facts> Judge<'_, F> {
    /// Whether the author of this signature still stands by its record. Retracting a successor
    /// revives nothing.
    pub fn standing(&self, signature: &Act) -> Answer<Standing, F> {
        let kind = self.kind(signature.name)?;
        let voice = self.voice(signature.signer, kind)?;
        let retraction = match kind {
            Some(Kind::Ban) => self.lifting(signature)?,
            _ => self.retractions(signature.name)?.get(&voice).copied(),
        };
        if let Some(retraction) = retraction {
            return Ok(Standing::Retracted { by: retraction.name });
        }
        let latest =
            self.successors(signature.name)?.get(&voice).and_then(|all| all.last().copied());
        let Some(successor) = latest else { return Ok(Standing::Current) };
        // Many keys sign the same statement, so one may be said anew after what supersedes it.
        let is_said_anew = !kind.is_some_and(Kind::is_lesson)
            && self
                .signature_of(signature.name, voice)?
                .is_some_and(|it| it.index >= successor.index);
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

    /// The signature that speaks for a record, or `None` if all are void. A lesson is its first
    /// author's. A statement is nobody's in particular, so it stands while anyone stands by it.
    pub fn holder(&self, held: &Held) -> Answer<Option<Act>, F> {
        let is_lesson = held.kind.is_some_and(Kind::is_lesson);
        let is_sound = self.void(&held.first, held.kind)?.is_none();
        if is_sound && (is_lesson || self.standing(&held.first)? == Standing::Current) {
            return Ok(Some(held.first));
        }
        let signatures = self.signatures_in_order(held.first.name)?;
        for signature in signatures.iter().filter(|_| !is_lesson) {
            if self.standing(signature)? == Standing::Current {
                return Ok(Some(*signature));
            }
        }
        Ok(signatures.first().copied())
    }

    /// How many authors have signed a record, leaving out what is void. Only the first signer and
    /// the latest [`COSIGNERS_COUNTED`] are looked at.
    pub fn authors(&self, name: Name) -> Answer<usize, F> {
        let Some(Held { first, kind, .. }) = self.held(name)? else { return Ok(0) };
        let later = self.facts.latest_acts(Topic::Cosigners(name), u64::MAX, COSIGNERS_COUNTED)?;
        let mut voices = HashSet::new();
        for signature in later.iter().chain([&first]) {
            if self.void(signature, kind)?.is_none() {
                voices.insert(self.voice(signature.signer, kind)?);
            }
        }
        Ok(voices.len())
    }

    /// Whether a trusted author stands by a record.
    pub fn is_trusted(&self, name: Name) -> Answer<bool, F> {
        let trusted = self.trusted_signatures(name)?.into_iter();
        trusted
            .map(|it| self.standing(&it))
            .process_results(|mut all| all.contains(&Standing::Current))
    }

    /// Whether or not their authors still stand by them.
    pub(super) fn trusted_signatures(&self, name: Name) -> Answer<Vec<Act>, F> {
        let mut trusted = Vec::new();
        if self.trusted.is_empty() {
            return Ok(trusted);
        }
        for signature in self.entries(name)? {
            if self.trusts(&signature)? {
                trusted.push(signature);
            }
        }
        Ok(trusted)
    }

    /// The signature with which an author, or a profile's signer, speaks for a record.
    pub fn signature_of(&self, name: Name, voice: Key) -> Answer<Option<Act>, F> {
        let Some(Held { first, kind, .. }) = self.held(name)? else { return Ok(None) };
        // Nearly always this, and then the other signers need not be read.
        if self.voice(first.signer, kind)? == voice && self.void(&first, kind)?.is_none() {
            return Ok(Some(first));
        }
        Ok(self.signatures(name)?.get(&voice).copied())
    }

    /// Whether any entry for a record has this author, even a void one.
    pub fn has_signed(&self, name: Name, author: Key) -> Answer<bool, F> {
        if self.held(name)?.is_some_and(|held| held.first.signer == author) {
            return Ok(true);
        }
        for signature in self.entries(name)? {
            if self.key(signature.signer)?.author == author {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The key's signatures on records that others published.
    pub fn cosigned_by(&self, key: Key) -> Answer<Vec<Act>, F> {
        self.facts.acts(Topic::CosignedBy(key))
    }

    pub(super) fn kind(&self, name: Name) -> Answer<Option<Kind>, F> {
        Ok(self.held(name)?.and_then(|held| held.kind))
    }

    /// Every entry for a record, void or not, oldest first.
    pub(super) fn entries(&self, name: Name) -> Answer<Vec<Act>, F> {
        let first = self.held(name)?.map(|held| held.first);
        Ok(first.into_iter().chain(self.facts.acts(Topic::Cosigners(name))?).collect())
    }

    /// By voice, its signatures on the records that supersede this one, oldest first.
    pub(super) fn successors(&self, name: Name) -> Answer<Rc<HashMap<Key, Vec<Act>>>, F> {
        self.successors.get(name, || {
            let mut by_voice = HashMap::<Key, Vec<Act>>::new();
            let claims = self.facts.acts(Topic::Successors(name))?;
            for claim in claims.iter().unique_by(|claim| (claim.name, claim.detail == Detail::Kept))
            {
                if self.is_revision(claim.name, name, claim.detail)? {
                    for (voice, signature) in self.signatures(claim.name)?.iter() {
                        by_voice.entry(*voice).or_default().push(*signature);
                    }
                }
            }
            by_voice.values_mut().for_each(|later| later.sort_by_key(|signature| signature.index));
            Ok(by_voice)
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

    pub(super) fn signatures_in_order(&self, name: Name) -> Answer<Vec<Act>, F> {
        Ok(self.signatures(name)?.values().copied().sorted_by_key(|it| it.index).collect())
    }

    /// Each voice's first entry that is not void.
    fn signatures(&self, name: Name) -> Answer<Rc<HashMap<Key, Act>>, F> {
        self.signatures.get(name, || {
            let (kind, mut by_voice) = (self.kind(name)?, HashMap::new());
            for signature in self.entries(name)? {
                if self.void(&signature, kind)?.is_none() {
                    by_voice.entry(self.voice(signature.signer, kind)?).or_insert(signature);
                }
            }
            Ok(by_voice)
        })
    }

    fn retractions(&self, name: Name) -> Answer<Rc<HashMap<Key, Act>>, F> {
        self.retractions.get(name, || {
            // Backwards, so that each author's first is the one kept.
            Ok(self
                .counting(Topic::Retractions(name), Kind::Retraction)?
                .into_iter()
                .rev()
                .collect())
        })
    }
}
