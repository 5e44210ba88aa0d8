//! Entries on their way into the journal, with the index as it will be once they are there.

use super::journal::{Body, Line};
use super::{StoreError, View};
use crate::log::{Entry, Time};
use crate::record::Name;
use crate::wire::{Content, FeedItem};

pub struct Batch {
    pub(super) view: View,
    /// The log's last entry when this batch began.
    pub(super) previous: Option<Entry>,
    pub(super) lines: Vec<Line>,
    /// Records that it takes down.
    pub(super) erases: Vec<Name>,
    pub(super) touches_others: bool,
}

impl Batch {
    pub(super) fn new(view: View, previous: Option<Entry>) -> Self {
        Self { view, previous, lines: Vec::new(), erases: Vec::new(), touches_others: false }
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
        self.erases.extend(applied.erases);
        self.touches_others |= applied.touches_others;
        self.lines.push(Line { entry, body, key_digest });
        Ok(())
    }

    /// Adds an entry that is in the journal already, in a line that cannot be read. Such a batch is
    /// only ever absorbed.
    pub(super) fn push_unread(&mut self, entry: Entry) -> Result<(), StoreError> {
        let first = self.view.apply_unread(&entry)?.first;
        self.touches_others = true;
        self.lines.push(Line { entry, body: Body::First(first), key_digest: None });
        Ok(())
    }

    pub(super) fn last(&self) -> Option<&Entry> {
        self.lines.last().map(|line| &line.entry).or(self.previous.as_ref())
    }
}
