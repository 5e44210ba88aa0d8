//! Entries on their way into the journal, with the index as it will be once they are there.

use tlog_tiles::Hash;

use super::journal::{Body, Line};
use super::{StoreError, View};
use crate::log::{Entry, Time};
use crate::wire::{Content, FeedItem};

pub struct Batch {
    pub(super) view: View,
    /// The log's last entry when this batch began.
    pub(super) previous: Option<Entry>,
    pub(super) lines: Vec<Line>,
    pub(super) leaves: Vec<Hash>,
    /// Records to erase: the index of each one's first entry, and of its takedown.
    pub(super) erasures: Vec<(u64, u64)>,
    pub(super) touches_others: bool,
}

impl Batch {
    pub(super) fn new(view: View, previous: Option<Entry>) -> Self {
        let (lines, leaves, erasures) = Default::default();
        Self { view, previous, lines, leaves, erasures, touches_others: false }
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn next_index(&self) -> u64 {
        self.last().map_or(0, |entry| entry.index + 1)
    }

    /// The time for an entry made at `now`: the log's times never go back, though clocks do.
    pub fn next_time(&self, now: Time) -> Time {
        self.last().map_or(now, |entry| entry.time.max(now))
    }

    /// An entry of this batch.
    pub fn entry(&self, index: u64) -> Option<&Entry> {
        self.lines.iter().map(|line| &line.entry).find(|entry| entry.index == index)
    }

    /// Adds the item, which must have the next index.
    pub fn push(&mut self, item: FeedItem) -> Result<(), StoreError> {
        debug_assert_eq!(item.entry.index, self.next_index());
        let applied = self.view.apply(&item)?;
        let FeedItem { entry, content, key_digest } = item;
        let body = match content {
            _ if applied.first != entry.index => Body::First(applied.first),
            Content::Record(record) => Body::Record(record),
            Content::Erased { takedown } => Body::Erased(takedown),
        };
        self.erasures.extend(applied.erases.map(|first| (first, entry.index)));
        self.touches_others |= applied.touches_others;
        self.leaves.push(entry.leaf());
        self.lines.push(Line { entry, body, key_digest });
        Ok(())
    }

    pub(super) fn last(&self) -> Option<&Entry> {
        self.lines.last().map(|line| &line.entry).or(self.previous.as_ref())
    }
}
