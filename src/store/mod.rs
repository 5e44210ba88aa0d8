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
mod changes;
mod effort;
mod error;
pub mod folder;
mod index;
pub mod journal;
mod moving;
mod policy;
mod reading;
mod recovery;
pub mod repair;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

pub use self::batch::Batch;
pub use self::changes::{Basis, Changes};
pub use self::effort::Effort;
pub use self::error::{AtPath, StoreError, if_whole};
use self::index::Index;
pub use self::index::{View, topic_id};
use self::journal::{Appended, Erasure, Journal};
pub use self::policy::{StoredPolicy, UNKNOWN_POLICY};
pub use self::recovery::Diligence;
use crate::log::tree::Tree;
use crate::log::{Checkpoint, Entry, SignedPolicy, Time};
use crate::record::Name;
use crate::standing::Facts;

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
    /// The last recovery found that entries are gone, which trying again will not mend.
    has_lost_entries: AtomicBool,
    changes: Changes,
    policy: RwLock<Option<SignedPolicy>>,
    /// Every record that was taken down. No read gives one, whatever the journal holds.
    erased: RwLock<HashMap<Name, Erasure>>,
    /// Set by a read that met erased text, which a backup may have brought back.
    owes_erasure: AtomicBool,
    /// The lines that could not be read when last tried.
    damage: RwLock<BTreeSet<u64>>,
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
            has_lost_entries: AtomicBool::new(false),
            changes: Changes::new(),
            policy: RwLock::default(),
            erased: RwLock::default(),
            owes_erasure: AtomicBool::new(false),
            damage: RwLock::default(),
        };
        store.recover()?;
        match saved {
            Some(saved) if !store.extends(saved) => Err(store.disagreement()),
            _ => Ok(store),
        }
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

    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// The time of the last entry.
    pub fn latest_time(&self) -> Option<Time> {
        self.last.lock().as_ref().map(|entry| entry.time)
    }

    pub fn batch(&self) -> Result<Batch, StoreError> {
        Ok(Batch::new(self.view()?, self.last.lock().clone()))
    }

    /// Fails if [`Store::commit`] is known to be hopeless. It never waits.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        self.journal.check_writable()?;
        match (self.needs_recovery(), self.has_lost_entries.load(Ordering::Relaxed)) {
            (false, _) => Ok(()),
            (true, false) => Err(StoreError::NeedsRecovery),
            (true, true) => Err(StoreError::IndexAhead { known: self.size() }),
        }
    }

    /// Finds out whether the journal can be written, and is where it was. It may take seconds.
    pub fn check_up(&self) -> Result<(), StoreError> {
        self.journal.check_up().inspect_err(|error| {
            if matches!(error, StoreError::FileDisplaced(_)) {
                self.unsettled.store(true, Ordering::Relaxed);
            }
        })?;
        self.check_writable()
    }

    /// For the end, when the open files may be the only copy and are about to be closed.
    pub fn put_back_files(&self) -> Result<(), StoreError> {
        if self.journal.is_shared() {
            return Ok(());
        }
        match self.journal.check_up() {
            Err(StoreError::FileDisplaced(_)) => self.recover(),
            Err(gone @ StoreError::FolderDisplaced(_)) => Err(gone),
            _ => Ok(()),
        }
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

    /// Erases again, if a read has met text that was taken down.
    pub fn erase_what_came_back(&self) -> Result<(), StoreError> {
        if self.needs_recovery() || !self.owes_erasure.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        tracing::warn!("the journal holds text that was taken down: erasing it again");
        self.erase_all().inspect_err(|_| self.unsettled.store(true, Ordering::Relaxed))
    }

    pub fn flush(&self) -> Result<(), StoreError> {
        self.index.read().as_ref().map_or(Ok(()), |index| index.flush())
    }

    fn erase_all(&self) -> Result<(), StoreError> {
        let erasures: Vec<Erasure> = self.erased.read().values().copied().collect();
        if erasures.is_empty() { Ok(()) } else { self.journal.erase(&erasures) }
    }

    /// Notes that a record is taken down. `unabsorbed` has the lines that the tree lacks.
    fn remember_erasure(
        &self,
        view: &View,
        name: Name,
        unabsorbed: &[journal::Line],
    ) -> Result<Erasure, StoreError> {
        let lost = || StoreError::Index("it has lost a record that was taken down".into());
        let held = view.held(name)?.ok_or_else(lost)?;
        let first = held.first.index;
        let in_batch = || unabsorbed.iter().find(|line| line.entry.index == first);
        let leaf = self.tree().leaf(first).or_else(|| Some(in_batch()?.entry.leaf()));
        let (leaf, takedown) = leaf.zip(held.takedown).ok_or_else(lost)?;
        let erasure = Erasure { name, first, leaf, takedown };
        self.erased.write().insert(name, erasure);
        Ok(erasure)
    }

    /// Steps 2 to 4, for lines that are durable in the journal.
    fn absorb(&self, batch: Batch) -> Result<(), StoreError> {
        let Batch { mut view, lines, erases, touches_others, .. } = batch;
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return Ok(()) };
        let erasures = erases.iter().map(|name| self.remember_erasure(&view, *name, &lines));
        let erasures = erasures.collect::<Result<Vec<_>, _>>()?;
        if !erasures.is_empty() {
            self.journal.erase(&erasures)?;
        }
        // After the index failed, the tree is already ahead of it.
        let held = self.tree().size();
        let new = lines.iter().filter(|line| line.entry.index >= held);
        let leaves: Vec<_> = new.map(|line| line.entry.leaf()).collect();
        let mut tree = self.tree.write();
        leaves.into_iter().for_each(|leaf| tree.push(leaf));
        drop(tree);
        // A lesson that stands alone changes no answer, and nearly every entry is one.
        let changed = touches_others.then(|| view.pending_slots());
        view.put_leaves(&self.tree(), first.entry.index..last.entry.index + 1)?;
        view.commit(self.journal.log_key(), &last.entry)?;
        if let Some(slots) = changed {
            self.changes.record(&slots);
        }
        *self.last.lock() = Some(last.entry.clone());
        Ok(())
    }
}
