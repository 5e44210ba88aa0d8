//! Reads the index together with rows that are not in it yet, so that each item in a batch is
//! judged against the ones before it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Either;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Index;
use super::rows::{self, Mark, Place, TopicKey};
use super::values::{ActRow, Binding, DeclarationRow, RecordRow};
use crate::identity::Key;
use crate::log::tile::{self, WIDTH};
use crate::log::tree::Tree;
use crate::log::{Entry, LogKey};
use crate::record::Name;
use crate::standing::{Act, Acts, Declaration, Facts, Held, Scan, Topic};
use crate::store::changes::{self, Slot};
use crate::store::{Effort, StoreError};
use crate::wire::KeyDigest;

/// A subject, and a bit for each topic that it has.
type SubjectsTopics = ([u8; 32], u128);

pub struct View {
    index: Arc<Index>,
    /// Rows are added or replaced, never removed.
    pending: BTreeMap<Vec<u8>, Vec<u8>>,
    /// How the pending rows change the index's digest.
    digest: u64,
    /// Which topics the subjects that were last asked about have. A page asks some dozens of times.
    topics: Mutex<[Option<SubjectsTopics>; 8]>,
}

impl View {
    pub fn new(index: Arc<Index>) -> Self {
        Self { index, pending: BTreeMap::new(), digest: 0, topics: Mutex::default() }
    }

    /// The index of the entry in which `signer` signed `name`. This is the gate.
    pub fn signature(&self, name: Name, signer: Key) -> Result<Option<u64>, StoreError> {
        match self.held(name)? {
            None => Ok(None),
            Some(held) if held.first.signer == signer => Ok(Some(held.first.index)),
            Some(_) => self.get(Place::Signature(name, signer)),
        }
    }

    pub fn binding(&self, digest: KeyDigest) -> Result<Option<Binding>, StoreError> {
        self.get(Place::Binding(digest.0))
    }

    /// Up to two names that begin with these lowercase hex digits.
    pub fn names_starting(&self, digits: &str) -> Result<Vec<Name>, StoreError> {
        let bound = |fill: &str| {
            let name = format!("{digits}{}", fill.repeat(64_usize.saturating_sub(digits.len())));
            name.parse().map(|name| Place::Record(name).key())
        };
        let (Ok(low), Ok(high)) = (bound("0"), bound("f")) else { return Ok(Vec::new()) };
        let keys: Vec<_> =
            self.index.call(|| self.index.db.range(low..=high).keys().take(2).collect())?;
        Ok(keys.iter().filter_map(|key| key.last_chunk().copied().map(Name::from_bytes)).collect())
    }

    /// Grows `tree` to the first `size` leaves, which the index must cover.
    pub fn load_leaves(&self, tree: &mut Tree, size: u64) -> Result<(), StoreError> {
        while tree.size() < size {
            let (number, place) = (tree.size() / WIDTH, tree.size() % WIDTH);
            let (row, skipped) = if number < size / WIDTH {
                (Place::Leaves(number), place as usize)
            } else {
                (Place::LatestLeaves(place as u8), 0)
            };
            let bytes = self.stored(&row.key())?;
            let bytes = bytes.ok_or_else(|| StoreError::Index("it has lost leaves".into()))?;
            tile::decode_hashes(&bytes).into_iter().skip(skipped).for_each(|leaf| tree.push(leaf));
        }
        Ok(())
    }

    /// Keeps the leaves in `added`, so that the tree can be had again without the journal.
    pub fn put_leaves(&mut self, tree: &Tree, added: Range<u64>) -> Result<(), StoreError> {
        let bytes = |range: Range<u64>| {
            tile::encode_hashes(&range.filter_map(|index| tree.leaf(index)).collect::<Vec<_>>())
        };
        for number in added.start / WIDTH..added.end / WIDTH {
            self.put_bytes(
                Place::Leaves(number).key(),
                None,
                bytes(number * WIDTH..(number + 1) * WIDTH),
            );
        }
        let latest = added.start.max(added.end / WIDTH * WIDTH)..added.end;
        if !latest.is_empty() {
            let key = Place::LatestLeaves((latest.start % WIDTH) as u8).key();
            let old = self.stored(&key)?.map(|old| old.to_vec());
            self.put_bytes(key, old, bytes(latest));
        }
        Ok(())
    }

    /// What the pending rows are about.
    pub(in crate::store) fn pending_slots(&self) -> Vec<Slot> {
        self.pending.keys().map(|key| Slot::of_row(key)).collect()
    }

    /// Applies the pending rows and the new mark as one atomic sled batch.
    pub fn commit(self, log_key: &LogKey, last: &Entry) -> Result<(), StoreError> {
        let before = self.index.mark()?;
        let (digest, log_key) = (before.digest ^ self.digest, log_key.to_string());
        let mark = Mark { digest, log_key, last: Some(last.clone()), ..before };
        let mut batch = sled::Batch::default();
        self.pending.into_iter().for_each(|(key, value)| batch.insert(key, value));
        batch.insert(rows::MARK_KEY, rows::encode(&mark));
        self.index.call(|| self.index.db.apply_batch(batch))
    }

    pub(super) fn get<T: DeserializeOwned>(&self, place: Place) -> Result<Option<T>, StoreError> {
        let key = place.key();
        match self.pending.get(&key) {
            Some(bytes) => rows::decode(bytes).map(Some),
            None => self.stored(&key)?.map(|bytes| rows::decode(&bytes)).transpose(),
        }
    }

    /// Sets a row. The caller has always just read it, and passes what was there.
    pub(super) fn put<T: Serialize>(&mut self, place: Place, old: Option<&T>, new: &T) {
        self.put_bytes(place.key(), old.map(rows::encode), rows::encode(new));
    }

    /// A record's signatures after its first, from entry `from` on. They are read as they are needed.
    pub fn cosigners(
        &self,
        name: Name,
        from: u64,
    ) -> impl Iterator<Item = Result<Act, StoreError>> {
        self.scan(Topic::Cosigners(name), Scan::From(from))
    }

    pub(super) fn has_topics(&self, name: Name) -> Result<bool, StoreError> {
        Ok(self.get::<u128>(Place::Topics(*name.as_bytes()))?.is_some())
    }

    /// `number` tells apart the acts that one entry adds to one list.
    pub(super) fn append_to_topic(
        &mut self,
        topic: Topic,
        position: u64,
        act: Act,
        number: u32,
    ) -> Result<(), StoreError> {
        let key = TopicKey::from(topic);
        let filled: Option<u128> = self.get(Place::Topics(key.subject))?;
        let now = filled.unwrap_or(0) | 1 << key.number;
        if Some(now) != filled {
            self.put(Place::Topics(key.subject), filled.as_ref(), &now);
        }
        self.append(Place::Acts(topic), position, act, number);
        Ok(())
    }

    pub(super) fn append(&mut self, list: Place, position: u64, act: Act, number: u32) {
        let (position, index) = (position.to_be_bytes(), act.index.to_be_bytes());
        let key = [&list.key()[..], &position, &index, &number.to_be_bytes()].concat();
        self.put_bytes(key, None, rows::encode(&ActRow::from(act)));
    }

    pub(super) fn list(
        &self,
        list: Place,
        scan: Scan,
    ) -> impl Iterator<Item = Result<Act, StoreError>> {
        let key = |position: u64| [list.key(), position.to_be_bytes().into()].concat();
        let (range, is_forwards) = match scan {
            Scan::From(first) => (key(first)..key(u64::MAX), true),
            Scan::BackFrom(last) => (key(0)..key(last.saturating_add(1)), false),
        };
        changes::note(&[Slot::of_row(&range.start)]);
        let mut stored = self.index.db.range(range.clone());
        let stored = std::iter::from_fn(move || {
            let next = || if is_forwards { stored.next() } else { stored.next_back() }.transpose();
            Effort::count_row().and_then(|()| self.index.call(next)).transpose()
        });
        // Merging would read a row ahead, and only the sequencer has pending ones.
        let rows = if self.pending.range(range.clone()).next().is_none() {
            Either::Left(stored)
        } else {
            let pending =
                self.pending.range(range).map(|(key, row)| Ok((key[..].into(), row[..].into())));
            let pending =
                if is_forwards { Either::Left(pending) } else { Either::Right(pending.rev()) };
            Either::Right(stored.merge_by(pending, move |stored, pending| {
                match (stored, pending) {
                    (Ok((stored, _)), Ok((pending, _))) => (stored < pending) == is_forwards,
                    _ => true,
                }
            }))
        };
        rows.map(|row| rows::decode::<ActRow>(&row?.1).map(Act::from))
    }

    /// For a topic with a second key, whether it has acts for any such key.
    fn may_have_acts(&self, topic: Topic) -> Result<bool, StoreError> {
        let TopicKey { subject, number, .. } = topic.into();
        let (mut recent, slot) = (self.topics.lock(), usize::from(subject[0] % 8));
        let known = recent[slot].filter(|(of, _)| *of == subject && self.pending.is_empty());
        let topics = match known {
            Some((_, topics)) => topics,
            None => self.get::<u128>(Place::Topics(subject))?.unwrap_or(0),
        };
        recent[slot] = Some((subject, topics));
        Ok(topics & 1 << number != 0)
    }

    fn stored(&self, key: &[u8]) -> Result<Option<sled::IVec>, StoreError> {
        Effort::count_row()?;
        changes::note(&[Slot::of_row(key)]);
        self.index.call(|| self.index.db.get(key))
    }

    fn put_bytes(&mut self, key: Vec<u8>, old: Option<Vec<u8>>, new: Vec<u8>) {
        self.digest ^= old.map_or(0, |old| rows::digest(&key, &old)) ^ rows::digest(&key, &new);
        self.pending.insert(key, new);
    }
}

impl Facts for View {
    type Error = StoreError;

    fn held(&self, name: Name) -> Result<Option<Held>, StoreError> {
        Ok(self.get::<RecordRow>(Place::Record(name))?.map(|row| row.held(name)))
    }

    fn declaration(&self, key: Key) -> Result<Option<Declaration>, StoreError> {
        Ok(self.get::<DeclarationRow>(Place::Declaration(key))?.map(Declaration::from))
    }

    fn scan(&self, topic: Topic, scan: Scan) -> Acts<'_, StoreError> {
        match self.may_have_acts(topic) {
            Ok(true) => Box::new(self.list(Place::Acts(topic), scan)),
            Ok(false) => Box::new(std::iter::empty()),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }
}
