//! What each entry adds to the index. Nothing is judged here: admission was, once, before the write,
//! and standing is whenever someone asks.

use itertools::Itertools;

use super::View;
use super::rows::Place;
use super::values::{Binding, DeclarationRow, RecordRow};
use crate::log::Entry;
use crate::record::{Kind, Name, Record};
use crate::standing::filing::{self, Filed};
use crate::standing::{Act, Facts, Held, Scan};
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
        if let Some(digest) = item.key_digest {
            self.bind(digest, &item.entry)?;
        }
        let record = item.content.record().map(|record| &**record);
        self.file(&item.entry, record, item.content.takedown())
    }

    /// For an entry whose record cannot be read. It still closes the gate.
    pub fn apply_unread(&mut self, entry: &Entry) -> Result<Applied, StoreError> {
        self.append(Place::Unread, entry.index, entry.into(), 0);
        self.file(entry, None, None)
    }

    /// The indexes of the entries that were applied unread.
    pub fn unread(&self) -> Result<Vec<u64>, StoreError> {
        self.list(Place::Unread, Scan::From(0)).map(|unread| Ok(unread?.index)).collect()
    }

    /// Every record that has been taken down.
    pub fn erased(&self) -> Result<Vec<Name>, StoreError> {
        self.list(Place::Erasures, Scan::From(0)).map(|erasure| Ok(erasure?.name)).collect()
    }

    fn bind(&mut self, digest: KeyDigest, entry: &Entry) -> Result<(), StoreError> {
        let (name, unix_time) = (*entry.name.as_bytes(), entry.time.unix());
        let new = Binding { index: entry.index, name, unix_time };
        self.put(Place::Binding(digest.0), self.binding(digest)?.as_ref(), &new);
        Ok(())
    }

    fn file(
        &mut self,
        entry: &Entry,
        record: Option<&Record>,
        takedown: Option<u64>,
    ) -> Result<Applied, StoreError> {
        let (kind, held) = (entry.known_kind(), self.held(entry.name)?);
        let first = held.map_or(entry.index, |held| held.first.index);
        let held = if let Some(held) = held {
            // Only a commons with a broken gate logs a pair twice. Its mirror keeps the first.
            if self.signature(entry.name, entry.signer)?.is_some() {
                return Ok(Applied { first, erases: None, touches_others: false });
            }
            self.put_held(Some(held), Held { signers: held.signers + 1, ..held });
            self.put(Place::Signature(entry.name, entry.signer), None, &entry.index);
            held
        } else {
            let held = Held { takedown, ..filing::held(self, entry, record)? };
            self.put_held(None, held);
            held
        };
        if kind == Some(Kind::Profile) && self.declaration(entry.signer)?.is_none() {
            let declaration = DeclarationRow::from(filing::declaration(entry, record));
            self.put(Place::Declaration(entry.signer), None, &declaration);
        }
        let mut topics = Vec::new();
        for filed in filing::topics(self, entry, record, &held)? {
            let repeated = filed.unless.into_iter().flatten().map(|topic| self.has_acts(topic));
            if !repeated.process_results(|mut repeated| repeated.contains(&true))? {
                topics.push(filed);
            }
        }
        for (number, &Filed { topic, position, act, .. }) in (0..).zip(&topics) {
            self.append_to_topic(topic, position, act, number)?;
        }
        let erases = match record.filter(|_| kind == Some(Kind::Takedown)).and_then(Record::subject)
        {
            Some(subject) => self.take_down(subject, entry)?,
            None => None,
        };
        let stands_alone = kind.is_some_and(Kind::is_lesson)
            && topics.is_empty()
            && !self.has_topics(entry.name)?;
        Ok(Applied { first, erases, touches_others: !stands_alone })
    }

    fn take_down(&mut self, subject: Name, entry: &Entry) -> Result<Option<Name>, StoreError> {
        let can_be_erased = |held: &Held| held.kind.is_none_or(Kind::can_be_erased);
        let Some(held) = self.held(subject)?.filter(can_be_erased) else { return Ok(None) };
        self.put_held(Some(held), Held { takedown: held.takedown.or(Some(entry.index)), ..held });
        self.append(Place::Erasures, entry.index, Act { name: subject, ..entry.into() }, 0);
        Ok(Some(subject))
    }

    fn put_held(&mut self, old: Option<Held>, new: Held) {
        self.put(Place::Record(new.first.name), old.map(RecordRow::from).as_ref(), &new.into());
    }
}
