//! Reading the journal, which an operator or a disk may have changed. Every reader comes this way,
//! so this is where each line is held to the tree, a takedown is enforced, and damage is noted.

use std::sync::atomic::Ordering;

use super::changes::{self, Slot};
use super::{Store, StoreError, if_whole};
use crate::log::Entry;
use crate::wire::{Content, FeedItem};

/// Later ones are only counted, since a lost file damages thousands at once.
const DAMAGE_LOGGED: usize = 10;

impl Store {
    /// Acknowledged items from index `from`: at most `most`, and at least one unless there are
    /// none. They stop before a damaged line, which is an error only if it is the first.
    pub fn items(&self, from: u64, most: usize) -> Result<Vec<FeedItem>, StoreError> {
        let there = usize::try_from(self.tree().size().saturating_sub(from)).unwrap_or(usize::MAX);
        if most.min(there) == 0 {
            return Ok(Vec::new());
        }
        let read = self.journal.items(from, most.min(there));
        let mut items =
            self.note_damage(read.and_then(|items| self.as_logged(from, items, |it| &it.entry)))?;
        let (erased, end) = (self.erased.read(), from + items.len() as u64);
        for item in items.iter_mut().filter(|item| item.content.record().is_some()) {
            if let Some(erasure) = erased.get(&item.entry.name) {
                item.content = Content::Erased { takedown: erasure.takedown };
                // Until the index has the takedown, the erasure is simply under way.
                self.owes_erasure.fetch_or(erasure.takedown < self.size(), Ordering::Relaxed);
            }
        }
        if self.damage.read().range(from..end).next().is_some() {
            self.damage.write().retain(|index| !(from..end).contains(index));
            self.changes.record(&[Slot::DAMAGE]);
        }
        Ok(items)
    }

    pub fn item(&self, index: u64) -> Result<FeedItem, StoreError> {
        self.items(index, 1)?
            .pop()
            .ok_or_else(|| StoreError::in_line(index, "the entry is missing"))
    }

    /// Like [`Store::items`], without the records. So a damaged line may still give its entry.
    pub fn entries(&self, from: u64, most: usize) -> Result<Vec<Entry>, StoreError> {
        let lines = self.journal.read(from, most);
        let lines = lines.and_then(|lines| self.as_logged(from, lines, |line| &line.entry));
        match self.note_damage(lines) {
            Ok(lines) => Ok(lines.into_iter().map(|line| line.entry).collect()),
            Err(damage @ StoreError::DamagedLine { .. }) => {
                let salvaged = Vec::from_iter(self.journal.salvage(from)?);
                if_whole(self.as_logged(from, salvaged, |entry| entry))?.ok_or(damage)
            }
            Err(error) => Err(error),
        }
    }

    pub fn entry(&self, index: u64) -> Result<Entry, StoreError> {
        self.entries(index, 1).map(|mut entries| entries.remove(0))
    }

    /// The lines that were damaged when they were last read, in order.
    pub fn damaged_lines(&self) -> Vec<u64> {
        self.damage.read().iter().copied().collect()
    }

    pub fn is_damaged(&self, index: u64) -> bool {
        self.damage.read().contains(&index)
    }

    /// What was read, as far as its entries are the log's from `from` on, which is at least one.
    fn as_logged<T>(
        &self,
        from: u64,
        mut read: Vec<T>,
        entry: impl Fn(&T) -> &Entry,
    ) -> Result<Vec<T>, StoreError> {
        let why = if read.is_empty() {
            "the entry is missing"
        } else {
            "it is not the entry that was logged"
        };
        let is_logged = |(index, it): &(u64, &T)| {
            let leaf = entry(it).leaf();
            self.tree().leaf(*index) == Some(leaf)
        };
        read.truncate((from..).zip(&read).take_while(is_logged).count());
        if read.is_empty() { Err(StoreError::in_line(from, why)) } else { Ok(read) }
    }

    fn note_damage<T>(&self, read: Result<T, StoreError>) -> Result<T, StoreError> {
        if let Err(error) = &read
            && let Some(index) = error.damaged_line()
        {
            changes::note(&[Slot::DAMAGE]);
            let mut damage = self.damage.write();
            if damage.insert(index) && damage.len() <= DAMAGE_LOGGED {
                tracing::error!(%error, "a record cannot be served");
            }
        }
        read
    }
}
