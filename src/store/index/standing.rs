//! Who stands by what: the questions that admission, pages and listings ask of the index.

use itertools::Itertools;

use super::View;
use super::effects::look_of;
use super::rows::{Link, Mention, Place, SignerRow};
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::store::StoreError;

type Result<T> = std::result::Result<T, StoreError>;

/// How a signer has stepped back from a record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Withdrawn {
    Retracted(Mention),
    Superseded(Mention),
}

impl View {
    pub fn is_declared(&self, key: Key) -> Result<bool> {
        Ok(self.get::<SignerRow>(Place::Signer(key))?.is_some())
    }

    /// The parent in the key's first profile. A thief's later profile cannot change it.
    pub fn first_parent(&self, key: Key) -> Result<Option<Key>> {
        match self.get::<SignerRow>(Place::Signer(key))? {
            Some(row) if self.is_here(row.first_profile)? => Ok(row.parent.map(Key::from_bytes)),
            _ => Ok(None),
        }
    }

    pub fn profile(&self, key: Key) -> Result<Option<Mention>> {
        self.latest(Place::Profiles(key))
    }

    pub fn is_hosted(&self, key: Key) -> Result<bool> {
        Ok(self.earliest(Place::HostedProfiles(key))?.is_some())
    }

    pub fn revocation(&self, key: Key) -> Result<Option<Mention>> {
        self.earliest(Place::Revocations(key))
    }

    /// The first key to have gone by a name that looks like this one.
    pub fn first_to_be_called(&self, name: &str) -> Result<Option<Key>> {
        Ok(self.earliest(Place::Namesakes(look_of(name)))?.map(|profile| profile.signer))
    }

    pub fn retraction(&self, name: Name, signer: Key) -> Result<Option<Mention>> {
        self.earliest(Place::Retractions(name, signer))
    }

    /// `None` while the signer stands by the record. Retracting a successor revives nothing.
    pub fn withdrawn(
        &self,
        name: Name,
        kind: Option<Kind>,
        signer: Key,
    ) -> Result<Option<Withdrawn>> {
        if let Some(retraction) = self.retraction(name, signer)? {
            return Ok(Some(Withdrawn::Retracted(retraction)));
        }
        Ok(self.successor(name, kind, signer)?.map(Withdrawn::Superseded))
    }

    /// The signer's latest record to supersede this one, which is of this kind.
    pub fn successor(
        &self,
        name: Name,
        kind: Option<Kind>,
        signer: Key,
    ) -> Result<Option<Mention>> {
        self.latest(Place::Successors(name, signer, kind))
    }

    /// The signer's latest attestation of a lesson, retracted or not.
    pub fn attestation(&self, subject: Name, signer: Key) -> Result<Option<Mention>> {
        self.latest(Place::AttestationsBy(subject, signer))
    }

    /// The signer's latest vouch for a key, retracted or not.
    pub fn vouch(&self, signer: Key, subject: Key) -> Result<Option<Mention>> {
        self.latest(Place::VouchesBy(signer, Some(subject)))
    }

    pub fn vouches_for(&self, signer: Key, subject: Key) -> Result<bool> {
        match self.vouch(signer, subject)? {
            Some(vouch) => Ok(self.retraction(vouch.name, signer)?.is_none()),
            None => Ok(false),
        }
    }

    /// The keys that `root` vouches for.
    pub fn members(&self, root: Key) -> impl Iterator<Item = Result<Key>> {
        let vouches = self.under(Place::VouchesBy(root, None));
        let subjects = vouches.filter_map_ok(|vouch| vouch.vouched.map(Key::from_bytes));
        let subjects = subjects.dedup_by(|a, b| matches!((a, b), (Ok(a), Ok(b)) if a == b));
        keep(subjects, move |subject| self.vouches_for(root, *subject))
    }

    /// The vouches for `subject` that stand, oldest first.
    pub fn vouchers(&self, subject: Key) -> impl Iterator<Item = Result<Mention>> {
        keep(self.oldest_first(Place::VouchesFor(subject), 0), move |vouch| {
            Ok(self.vouch(vouch.signer, subject)? == Some(*vouch)
                && self.retraction(vouch.name, vouch.signer)?.is_none())
        })
    }

    /// Signatures after a record's first, from entry `from` on.
    pub fn cosigners(&self, name: Name, from: u64) -> impl Iterator<Item = Result<Mention>> {
        self.oldest_first(Place::Cosigners(name), from)
    }

    /// The key's signatures on records that others published.
    pub fn cosigned_by(&self, key: Key) -> impl Iterator<Item = Result<Mention>> {
        self.unerased(self.oldest_first(Place::CosignedBy(key), 0))
    }

    /// Lessons that name this one, newest first.
    pub fn links_to(
        &self,
        name: Name,
        link: Link,
        before: u64,
    ) -> impl Iterator<Item = Result<Mention>> {
        self.unerased(self.newest_first(Place::Links(name, Some(link)), before))
    }

    /// Every attestation of a lesson, newest first; see [`View::attestation_counts`].
    pub fn attestations(
        &self,
        subject: Name,
        before: u64,
    ) -> impl Iterator<Item = Result<Mention>> {
        self.unerased(self.newest_first(Place::Attestations(subject), before))
    }

    /// Whether it is its signer's latest, and not retracted.
    pub fn attestation_counts(&self, subject: Name, attestation: &Mention) -> Result<bool> {
        Ok(self.attestation(subject, attestation.signer)? == Some(*attestation)
            && self.retraction(attestation.name, attestation.signer)?.is_none())
    }

    /// Trials of a schema that some signer still stands by, newest first.
    pub fn trials(&self, subject: Name, before: u64) -> impl Iterator<Item = Result<Mention>> {
        let trials = self.unerased(self.newest_first(Place::Trials(subject), before));
        keep(trials, |trial| Ok(self.unretracted(*trial).next().transpose()?.is_some()))
    }

    /// The signatures on a record that are not retracted, given its first.
    pub fn unretracted(&self, first: Mention) -> impl Iterator<Item = Result<Mention>> {
        let signatures = std::iter::once(Ok(first)).chain(self.cosigners(first.name, 0));
        keep(signatures, |signed| Ok(self.retraction(signed.name, signed.signer)?.is_none()))
    }

    fn is_here(&self, name: Name) -> Result<bool> {
        Ok(self.record(name)?.is_some_and(|row| row.takedown.is_none()))
    }

    fn unerased(
        &self,
        mentions: impl Iterator<Item = Result<Mention>>,
    ) -> impl Iterator<Item = Result<Mention>> {
        keep(mentions, |mention| self.is_here(mention.name))
    }

    fn earliest(&self, place: Place) -> Result<Option<Mention>> {
        self.unerased(self.oldest_first(place, 0)).next().transpose()
    }

    fn latest(&self, place: Place) -> Result<Option<Mention>> {
        self.unerased(self.newest_first(place, u64::MAX)).next().transpose()
    }
}

/// A filter whose test can fail.
fn keep<T>(
    items: impl Iterator<Item = Result<T>>,
    test: impl Fn(&T) -> Result<bool>,
) -> impl Iterator<Item = Result<T>> {
    items.filter_map(move |item| item.and_then(|item| Ok(test(&item)?.then_some(item))).transpose())
}
