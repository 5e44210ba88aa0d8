//! Storage: the journal, and the index and Merkle tree that are derived from it.
//!
//! A batch goes through these steps, in this order:
//!
//! 1. It is appended to the journal and synced. A crash before the sync leaves any part of it, and
//!    nobody has been told of it.
//! 2. Records that it takes down are erased. A crash leaves the index behind the takedown, so the
//!    next start erases again.
//! 3. The tree grows, and may be signed.
//! 4. The index takes its rows and the new mark at once. Only now is anyone answered.

mod batch;
pub mod catalog;
mod error;
pub mod folder;
mod index;
pub mod journal;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

pub use self::batch::Batch;
pub use self::error::{AtPath, StoreError};
use self::index::Index;
pub use self::index::{Link, Mention, View, Withdrawn};
use self::journal::{Appended, Journal, MAX_BATCH_LINES};
use crate::log::tile::{Level, Tile, WIDTH};
use crate::log::tree::Tree;
use crate::log::{Checkpoint, Entry};
use crate::wire::FeedItem;

/// Any thread may read; only one, the sequencer, may commit, catch up or recover.
pub struct Store {
    journal: Box<dyn Journal>,
    index_folder: PathBuf,
    /// How many entries the log was known to have signed when it was opened.
    signed: u64,
    /// `None` while it is being opened again, since a half-built index gives wrong answers.
    index: RwLock<Option<Arc<Index>>>,
    tree: RwLock<Tree>,
    /// The last entry that the index has.
    last: Mutex<Option<Entry>>,
    /// Set by a write whose outcome is unknown. Nothing more is written until recovery clears it.
    unsettled: AtomicBool,
    epoch: AtomicU64,
}

impl Store {
    /// Nothing that `saved` covers is cut as torn, and a journal that does not extend it is refused.
    pub fn open(
        journal: Box<dyn Journal>,
        index_folder: PathBuf,
        saved: Option<&Checkpoint>,
    ) -> Result<Self, StoreError> {
        let store = Self {
            journal,
            index_folder,
            signed: saved.map_or(0, Checkpoint::size),
            index: RwLock::default(),
            tree: RwLock::default(),
            last: Mutex::default(),
            unsettled: AtomicBool::new(true),
            epoch: AtomicU64::new(0),
        };
        store.recover()?;
        if saved.is_some_and(|saved| !store.extends(saved)) {
            return Err(StoreError::CheckpointAhead { signed: store.signed });
        }
        Ok(store)
    }

    pub fn journal(&self) -> &dyn Journal {
        &*self.journal
    }

    pub fn view(&self) -> Result<View, StoreError> {
        self.index.read().clone().map(View::new).ok_or(StoreError::Rebuilding)
    }

    /// It covers only entries that are on disk, and every one that was acknowledged.
    pub fn tree(&self) -> RwLockReadGuard<'_, Tree> {
        self.tree.read()
    }

    /// Whether the log begins with the very entries that the checkpoint covers.
    pub fn extends(&self, earlier: &Checkpoint) -> bool {
        self.tree().root(earlier.size()) == Some(earlier.root())
    }

    /// How many entries the index has.
    pub fn size(&self) -> u64 {
        self.last.lock().as_ref().map_or(0, |entry| entry.index + 1)
    }

    /// Changes whenever the page of a record that is already here may have.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub fn item(&self, index: u64) -> Result<FeedItem, StoreError> {
        self.journal.resolve(self.journal.line(index)?)
    }

    pub fn batch(&self) -> Result<Batch, StoreError> {
        Ok(Batch::new(self.view()?, self.last.lock().clone()))
    }

    /// Fails if [`Store::commit`] would.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        self.journal.check_room()?;
        if self.needs_recovery() { Err(StoreError::NeedsRecovery) } else { Ok(()) }
    }

    pub fn commit(&self, batch: Batch) -> Result<Appended, StoreError> {
        if batch.lines.is_empty() {
            return Ok(Appended::Durably);
        }
        self.check_writable()?;
        let written = self.journal.append(batch.previous.as_ref(), &batch.lines).and_then(|done| {
            if done == Appended::Durably { self.absorb(batch).map(|()| done) } else { Ok(done) }
        });
        written.inspect_err(|_| self.unsettled.store(true, Ordering::Relaxed))
    }

    pub fn needs_recovery(&self) -> bool {
        self.unsettled.load(Ordering::Relaxed)
            || self.index.read().as_ref().is_none_or(|index| index.has_failed())
    }

    /// Settles the journal, then brings the index up to it, reopening or rebuilding it if need be.
    pub fn recover(&self) -> Result<(), StoreError> {
        let working = self.index.read().clone().filter(|index| !index.has_failed());
        let index = match working {
            Some(index) => self.journal.recover(self.size()).map(|()| index)?,
            None => self.reopen_index()?,
        };
        self.follow_journal(&index)?;
        *self.index.write() = Some(index);
        self.unsettled.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Takes in what other servers have appended.
    pub fn catch_up(&self) -> Result<(), StoreError> {
        self.follow_journal(&self.index.read().clone().ok_or(StoreError::Rebuilding)?)
    }

    pub fn flush(&self) -> Result<(), StoreError> {
        self.index.read().as_ref().map_or(Ok(()), |index| index.flush())
    }

    fn reopen_index(&self) -> Result<Arc<Index>, StoreError> {
        // sled must be closed before it is opened again, and readers hold it only briefly.
        let failed = self.index.write().take();
        while failed.as_ref().is_some_and(|index| Arc::strong_count(index) > 1) {
            std::thread::sleep(Duration::from_millis(1));
        }
        drop(failed);

        let index = Arc::new(Index::open(&self.index_folder)?);
        let mark = index.mark()?;
        if mark.size > 0 && mark.log_key != self.journal.log_key().to_string() {
            let what = format!("the index belongs to another log ({})", mark.log_key);
            return Err(StoreError::Foreign(what));
        }
        self.journal.recover(mark.size.max(self.tree().size()).max(self.signed))?;
        let last = match mark.size.checked_sub(1) {
            None => None,
            Some(last) => match self.journal.read(last, 1)?.pop() {
                Some(line) if line.entry.leaf().0 == mark.last_leaf => Some(line.entry),
                _ => return Err(StoreError::IndexAhead { known: mark.size }),
            },
        };
        self.load_tree(&View::new(index.clone()), mark.size)?;
        *self.last.lock() = last;
        Ok(index)
    }

    /// Full tiles of leaves come from the index, and the rest from the journal.
    fn load_tree(&self, view: &View, size: u64) -> Result<(), StoreError> {
        let mut tree = self.tree.write();
        while tree.size() < size {
            let stored = if tree.size().is_multiple_of(WIDTH) {
                view.leaves(tree.size() / WIDTH)?
            } else {
                None
            };
            match stored {
                Some(leaves) => leaves.into_iter().for_each(|leaf| tree.push(leaf)),
                None => {
                    let line = self.journal.line(tree.size())?;
                    tree.push(line.entry.leaf());
                }
            }
        }
        Ok(())
    }

    fn follow_journal(&self, index: &Arc<Index>) -> Result<(), StoreError> {
        let mut reported = Instant::now();
        loop {
            let mut batch = Batch::new(View::new(index.clone()), self.last.lock().clone());
            let known = batch.next_index();
            // Reading the last known entry again shows that the journal has not gone back.
            let from = known.saturating_sub(1);
            let mut items = self.journal.items(from, MAX_BATCH_LINES)?.into_iter();
            if known > 0 && items.next().map(|item| item.entry) != batch.previous {
                return Err(StoreError::IndexAhead { known });
            }
            items.try_for_each(|item| batch.push(item))?;
            if batch.lines.is_empty() && !self.journal.is_shared() {
                // A read also stops at the end of a file, and before a damaged line.
                self.journal.items(known, 1)?.into_iter().try_for_each(|item| batch.push(item))?;
            }
            if batch.lines.is_empty() {
                return Ok(());
            }
            self.absorb(batch)?;
            // Other servers' entries come this way too, and they are no news.
            let is_rebuilding = self.index.read().is_none();
            if is_rebuilding && (known == 0 || reported.elapsed() > Duration::from_secs(2)) {
                let (done, of) = (self.size(), self.journal.size()?);
                tracing::info!(done, of, "rebuilding the index from the journal");
                reported = Instant::now();
            }
        }
    }

    /// Steps 2 to 4, for lines that are durable in the journal.
    fn absorb(&self, mut batch: Batch) -> Result<(), StoreError> {
        let (Some(last), Some(&last_leaf)) = (batch.last().cloned(), batch.leaves.last()) else {
            return Ok(());
        };
        for (first, takedown) in &batch.erasures {
            self.journal.erase(*first, *takedown)?;
        }
        let (start, size) = (batch.lines[0].entry.index, last.index + 1);
        let mut tree = self.tree.write();
        // After the index failed, the tree is already ahead of it.
        let held = usize::try_from(tree.size() - start).unwrap_or(usize::MAX);
        batch.leaves.iter().skip(held).for_each(|leaf| tree.push(*leaf));
        for number in start / WIDTH..size / WIDTH {
            let leaves = tree.tile(Tile { level: Level::Hashes(0), number, width: WIDTH });
            batch.view.put_leaves(number, leaves.unwrap_or_default());
        }
        drop(tree);
        batch.view.commit(self.journal.log_key(), size, last_leaf)?;
        *self.last.lock() = Some(last);
        self.epoch.fetch_add(batch.touches_others.into(), Ordering::Release);
        Ok(())
    }
}
