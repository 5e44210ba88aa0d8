//! Reads the index together with rows that are not in it yet, so that each item in a batch is
//! judged against the ones before it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Either;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Index;
use super::rows::{self, Binding, Mark, Mention, Place, RecordRow};
use crate::identity::Key;
use crate::log::tile::{self, WIDTH};
use crate::log::tree::Tree;
use crate::log::{Entry, LogKey};
use crate::record::Name;
use crate::store::StoreError;
use crate::wire::KeyDigest;

pub struct View {
    index: Arc<Index>,
    /// Rows are added or replaced, never removed.
    pending: BTreeMap<Vec<u8>, Vec<u8>>,
    /// How the pending rows change the index's digest.
    digest: u64,
}

impl View {
    pub fn new(index: Arc<Index>) -> Self {
        Self { index, pending: BTreeMap::new(), digest: 0 }
    }

    pub fn record(&self, name: Name) -> Result<Option<RecordRow>, StoreError> {
        self.get(Place::Record(name))
    }

    /// The index of the entry in which `signer` signed `name`. This is the gate.
    pub fn signature(&self, name: Name, signer: Key) -> Result<Option<u64>, StoreError> {
        match self.record(name)? {
            None => Ok(None),
            Some(row) if row.publisher == signer => Ok(Some(row.first)),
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

    pub(super) fn mention(&mut self, place: Place, mention: &Mention) -> Result<(), StoreError> {
        if let Some(name) = place.about()
            && !self.is_mentioned(name)?
        {
            self.put(Place::Mentioned(name), None, &());
        }
        let key = [place.key(), mention.index.to_be_bytes().into()].concat();
        // A record from another commons may list one name twice.
        if !self.pending.contains_key(&key) {
            self.put_bytes(key, None, rows::encode(mention));
        }
        Ok(())
    }

    fn is_mentioned(&self, name: Name) -> Result<bool, StoreError> {
        Ok(self.get::<()>(Place::Mentioned(name))?.is_some())
    }

    /// A list's mentions from entry `from` on, oldest first.
    pub(super) fn oldest_first(
        &self,
        place: Place,
        from: u64,
    ) -> impl Iterator<Item = Result<Mention, StoreError>> {
        let range = key_range(place, from, u64::MAX);
        let pending = self.pending.range(range.clone()).map(|(_, value)| rows::decode(value));
        // Pending entries come after all stored ones.
        self.decoded(place, self.index.db.range(range)).chain(pending)
    }

    /// A list's mentions from entries before `before`, newest first.
    pub(super) fn newest_first(
        &self,
        place: Place,
        before: u64,
    ) -> impl Iterator<Item = Result<Mention, StoreError>> {
        let range = key_range(place, 0, before);
        let pending = self.pending.range(range.clone()).rev().map(|(_, value)| rows::decode(value));
        pending.chain(self.decoded(place, self.index.db.range(range).rev()))
    }

    /// The stored mentions of every list under a prefix, in the order of their keys.
    pub(super) fn under(&self, prefix: Place) -> impl Iterator<Item = Result<Mention, StoreError>> {
        self.decoded(prefix, self.index.db.scan_prefix(prefix.key()))
    }

    fn decoded(
        &self,
        place: Place,
        mut rows: impl Iterator<Item = sled::Result<(sled::IVec, sled::IVec)>>,
    ) -> impl Iterator<Item = Result<Mention, StoreError>> {
        let mentions =
            std::iter::from_fn(move || self.index.call(|| rows.next().transpose()).transpose())
                .map(|row| rows::decode(&row?.1));
        match place.about().map_or(Ok(true), |name| self.is_mentioned(name)) {
            Ok(true) => Either::Left(mentions),
            none => Either::Right(none.err().map(Err).into_iter()),
        }
    }

    fn stored(&self, key: &[u8]) -> Result<Option<sled::IVec>, StoreError> {
        self.index.call(|| self.index.db.get(key))
    }

    fn put_bytes(&mut self, key: Vec<u8>, old: Option<Vec<u8>>, new: Vec<u8>) {
        self.digest ^= old.map_or(0, |old| rows::digest(&key, &old)) ^ rows::digest(&key, &new);
        self.pending.insert(key, new);
    }
}

fn key_range(place: Place, from: u64, before: u64) -> Range<Vec<u8>> {
    let key = |index: u64| [place.key(), index.to_be_bytes().into()].concat();
    key(from)..key(before)
}
