//! What each entry adds to the index. Nothing is judged here: that was done once, before the write.
//!
//! Effects are only ever added. Those of an erased record are skipped when they are read, so an
//! index that saw the record answers just as one that was rebuilt without it.

use super::View;
use super::rows::{self, Binding, Link, Mention, Place, RecordRow, SignerRow};
use crate::log::Entry;
use crate::record::{Kind, Name, Record};
use crate::store::StoreError;
use crate::wire::{FeedItem, KeyDigest};

/// What applying an entry found out.
pub struct Applied {
    /// The index of the name's first entry.
    pub first: u64,
    /// A record that this entry takes down.
    pub erases: Option<Name>,
    /// Whether a page of some other record may now read differently.
    pub touches_others: bool,
}

impl View {
    pub fn apply(&mut self, item: &FeedItem) -> Result<Applied, StoreError> {
        let record = item.content.record().map(|record| &**record);
        self.apply_parts(&item.entry, record, item.content.takedown(), item.key_digest)
    }

    /// For an entry whose record cannot be read. It still closes the gate.
    pub fn apply_unread(&mut self, entry: &Entry) -> Result<Applied, StoreError> {
        self.mention(Place::Unread, &mention(entry, None))?;
        self.apply_parts(entry, None, None, None)
    }

    /// The indexes of the entries that were applied unread.
    pub fn unread(&self) -> impl Iterator<Item = Result<u64, StoreError>> {
        self.oldest_first(Place::Unread, 0).map(|unread| Ok(unread?.index))
    }

    /// Every record that has been taken down.
    pub fn erased(&self) -> impl Iterator<Item = Result<Name, StoreError>> {
        self.oldest_first(Place::Erasures, 0).map(|erasure| Ok(erasure?.name))
    }

    fn apply_parts(
        &mut self,
        entry: &Entry,
        record: Option<&Record>,
        takedown: Option<u64>,
        key_digest: Option<KeyDigest>,
    ) -> Result<Applied, StoreError> {
        let kind = entry.known_kind();
        let first = self.add_signature(entry, takedown)?;
        if let Some(digest) = key_digest {
            let new =
                Binding { index: entry.index, name: entry.name, unix_time: entry.time.unix() };
            self.put(Place::Binding(digest.0), self.binding(digest)?.as_ref(), &new);
        }
        // Even an erased profile declares its signers, and counts as their first.
        if kind == Some(Kind::Profile) && !self.is_declared(entry.signer)? {
            let parent = record.and_then(|record| record.key("parent")).map(|key| *key.as_bytes());
            let row = SignerRow { first_profile: entry.name, parent };
            self.put(Place::Signer(entry.signer), None, &row);
        }
        let places = record.map(|record| places(entry, record, first == entry.index));
        let places = places.unwrap_or_default();
        places.iter().try_for_each(|place| self.mention(*place, &mention(entry, record)))?;
        let erases = match record.filter(|_| kind == Some(Kind::Takedown)) {
            Some(takedown) => self.take_down(takedown, entry)?,
            None => None,
        };
        let stands_alone = first == entry.index
            && kind.is_some_and(Kind::is_lesson)
            && places.is_empty()
            && !self.is_linked_to(entry.name)?;
        Ok(Applied { first, erases, touches_others: !stands_alone })
    }

    fn add_signature(&mut self, entry: &Entry, takedown: Option<u64>) -> Result<u64, StoreError> {
        let Entry { index, name, signer, .. } = *entry;
        let Some(row) = self.record(name)? else {
            let kind = rows::kind_code(entry.known_kind());
            let row = RecordRow { first: index, publisher: signer, signers: 1, takedown, kind };
            self.put(Place::Record(name), None, &row);
            return Ok(index);
        };
        // Only a commons with a broken gate logs a pair twice. Its mirror keeps the first.
        if self.signature(name, signer)?.is_none() {
            self.put(
                Place::Record(name),
                Some(&row),
                &RecordRow { signers: row.signers + 1, ..row },
            );
            self.put(Place::Signature(name, signer), None, &index);
            self.mention(Place::Cosigners(name), &mention(entry, None))?;
            self.mention(Place::CosignedBy(signer), &mention(entry, None))?;
        }
        Ok(row.first)
    }

    fn take_down(&mut self, takedown: &Record, entry: &Entry) -> Result<Option<Name>, StoreError> {
        let Some(subject) = takedown.subject() else { return Ok(None) };
        let erasable = |row: &RecordRow| row.kind().is_none_or(Kind::can_be_erased);
        let Some(row) = self.record(subject)?.filter(erasable) else { return Ok(None) };
        let erased = RecordRow { takedown: row.takedown.or(Some(entry.index)), ..row };
        self.put(Place::Record(subject), Some(&row), &erased);
        self.mention(Place::Erasures, &Mention { name: subject, ..mention(entry, None) })?;
        Ok(Some(subject))
    }

    pub fn is_linked_to(&self, name: Name) -> Result<bool, StoreError> {
        Ok(self.under(Place::Links(name, None)).next().transpose()?.is_some())
    }
}

fn mention(entry: &Entry, record: Option<&Record>) -> Mention {
    let field = |field| record.and_then(|record| record.get(field));
    Mention {
        index: entry.index,
        name: entry.name,
        signer: entry.signer,
        disputes: field("verdict") == Some("disputed"),
        vouched: record.and_then(|record| record.key("subject")).map(|key| *key.as_bytes()),
    }
}

/// The lists that an entry joins. Links belong to a record; the rest speak for each signer.
fn places(entry: &Entry, record: &Record, is_first: bool) -> Vec<Place> {
    let (signer, kind) = (entry.signer, entry.known_kind());
    let mut places: Vec<Place> =
        record.names("supersedes").map(|old| Place::Successors(old, signer, kind)).collect();
    match (kind, record.subject(), record.key("subject")) {
        (Some(kind), ..) if kind.is_lesson() && is_first => {
            for link in Link::ALL {
                places.extend(record.names(link.field()).map(|to| Place::Links(to, Some(link))));
            }
        }
        (Some(Kind::Profile), ..) => {
            places.extend([Place::Profiles(signer), Place::Namesakes(look_of(record.title()))]);
            places.extend(record.get("custody").map(|_| Place::HostedProfiles(signer)));
        }
        (Some(Kind::Attestation), Some(subject), _) => {
            places.extend([Place::Attestations(subject), Place::AttestationsBy(subject, signer)]);
        }
        (Some(Kind::Trial), Some(subject), _) if is_first => places.push(Place::Trials(subject)),
        (Some(Kind::Retraction), Some(subject), _) => {
            places.push(Place::Retractions(subject, signer))
        }
        (Some(Kind::Vouch), _, Some(subject)) => {
            places.extend([Place::VouchesFor(subject), Place::VouchesBy(signer, Some(subject))]);
        }
        (Some(Kind::Revocation), _, Some(subject)) => places.push(Place::Revocations(subject)),
        _ => {}
    }
    places
}

/// A hash that is equal for names that a reader could take for one another (Unicode TS 39).
pub(super) fn look_of(name: &str) -> [u8; 32] {
    // A capital I looks like an l, and is an i: all three are made one.
    let folded = unicode_security::skeleton(name).collect::<String>().to_lowercase();
    let look: String = unicode_security::skeleton(&folded)
        .filter(|character| character.is_alphanumeric())
        .map(|character| if character == 'i' { 'l' } else { character })
        .collect();
    *blake3::hash(if look.is_empty() { name } else { &look }.as_bytes()).as_bytes()
}
