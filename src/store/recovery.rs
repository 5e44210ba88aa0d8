//! Bringing the index and the tree up to the journal: at a start, after a failed write, and when
//! other servers have appended.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::index::Index;
use super::journal::MAX_BATCH_LINES;
use super::{AtPath, Batch, Store, StoreError, View, if_whole};
use crate::log::Entry;
use crate::wire::FeedItem;

/// How hard to look for lines that the index lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Diligence {
    /// One read, which does not see past a damaged line. Every request to a shared journal pays it.
    Quick,
    Thorough,
}

impl Store {
    /// Settles the journal, then brings the index up to it, reopening or rebuilding it if need be.
    pub fn recover(&self) -> Result<(), StoreError> {
        let working = self.index.read().clone().filter(|index| !index.has_failed());
        let index = match working {
            Some(index) => self.journal.recover(self.size()).map(|()| index)?,
            None => self.reopen_index()?,
        };
        let followed = self.follow_journal(&index, Diligence::Thorough);
        let has_lost = matches!(followed, Err(StoreError::IndexAhead { .. }));
        self.has_lost_entries.store(has_lost, Ordering::Relaxed);
        followed?;
        // An older file may have been put in the journal since it was last open.
        self.erase_all()?;
        *self.index.write() = Some(index);
        self.unsettled.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Takes in what other servers have appended.
    pub fn catch_up(&self, diligence: Diligence) -> Result<(), StoreError> {
        self.follow_journal(&self.index.read().clone().ok_or(StoreError::Rebuilding)?, diligence)
    }

    /// Why the log is not the one that was signed.
    pub(super) fn disagreement(self) -> StoreError {
        let unread = self.view().ok().and_then(|view| view.unread().ok()?.first().copied());
        let Some(Err(damage)) = unread.map(|index| self.journal.line(index)) else {
            return StoreError::CheckpointAhead { signed: self.signed };
        };
        // The entry that was salvaged from that line is wrong, and the index must not keep it.
        let folder = self.index_folder.clone();
        drop(self);
        std::fs::remove_dir_all(&folder).at(&folder).err().unwrap_or(damage)
    }

    fn reopen_index(&self) -> Result<Arc<Index>, StoreError> {
        // sled must be closed before it is opened again, and readers hold it only briefly.
        let failed = self.index.write().take();
        while failed.as_ref().is_some_and(|index| Arc::strong_count(index) > 1) {
            std::thread::sleep(Duration::from_millis(1));
        }
        drop(failed);

        let index = Arc::new(Index::open(&self.index_folder)?);
        let (view, mark) = (View::new(index.clone()), index.mark()?);
        if mark.size() > 0 && mark.log_key != self.journal.log_key().to_string() {
            let what = format!("the index belongs to another log ({})", mark.log_key);
            return Err(StoreError::Foreign(what));
        }
        self.journal.recover(mark.size().max(self.tree().size()).max(self.signed))?;
        // An index of other entries must not be read any further.
        if_whole(self.unseen(mark.last.as_ref(), Diligence::Quick))?;
        view.load_leaves(&mut self.tree.write(), mark.size())?;
        if self.has_mended_lines(&view)? {
            tracing::info!("a line has been mended since it was indexed");
            drop((view, index));
            std::fs::remove_dir_all(&self.index_folder).at(&self.index_folder)?;
            return self.reopen_index();
        }
        for name in view.erased()? {
            self.remember_erasure(&view, name, &[])?;
        }
        *self.last.lock() = mark.last;
        Ok(index)
    }

    fn has_mended_lines(&self, view: &View) -> Result<bool, StoreError> {
        for index in view.unread()? {
            if if_whole(self.item(index))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn follow_journal(&self, index: &Arc<Index>, diligence: Diligence) -> Result<(), StoreError> {
        let mut reported = Instant::now();
        loop {
            let mut batch = Batch::new(View::new(index.clone()), self.last.lock().clone());
            let known = batch.next_index();
            match self.unseen(batch.previous.as_ref(), diligence) {
                Ok(items) => items.into_iter().try_for_each(|item| batch.push(item))?,
                Err(damage @ StoreError::DamagedLine { .. }) => {
                    batch.push_unread(self.salvage_for_index(known)?.ok_or(damage)?)?;
                }
                Err(error) => return Err(error),
            }
            // After the read, so that no entry is served under a policy older than its own.
            self.follow_policy()?;
            let Some(last) = batch.lines.last() else { return Ok(()) };
            self.journal.confirm(&last.entry)?;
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

    /// Some of the items after `last`. It fails if the journal no longer has that entry.
    fn unseen(
        &self,
        last: Option<&Entry>,
        diligence: Diligence,
    ) -> Result<Vec<FeedItem>, StoreError> {
        let Some(last) = last else {
            return self.journal.items(0, MAX_BATCH_LINES);
        };
        let known = last.index + 1;
        // Reading the last known entry again shows that the journal has not gone back.
        match if_whole(self.journal.items(last.index, MAX_BATCH_LINES))? {
            Some(items) if items.first().map(|item| &item.entry) != Some(last) => {
                Err(StoreError::IndexAhead { known })
            }
            Some(mut items) if items.len() > 1 || diligence == Diligence::Quick => {
                Ok(items.split_off(1))
            }
            // A read also stops at the end of a file, and before a damaged line.
            _ => self.journal.items(known, MAX_BATCH_LINES),
        }
    }

    /// The entry of a damaged line, if the index can do without its record.
    fn salvage_for_index(&self, index: u64) -> Result<Option<Entry>, StoreError> {
        let is_believed = |entry: &Entry| match self.tree().leaf(index) {
            Some(leaf) => entry.leaf() == leaf,
            // The saved checkpoint will be the judge. A database keeps the entry apart from the
            // record, so there it is as good as any other.
            None => index < self.signed || self.journal.is_shared(),
        };
        // Without a retraction, a revocation or a takedown, Cairn would show what it must not.
        Ok(self.journal.salvage(index)?.filter(Entry::can_be_erased).filter(is_believed))
    }
}
