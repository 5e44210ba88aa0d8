//! The journal of entries: the only truth, and the one seam between Cairn and where it is kept.

pub mod files;
#[cfg(not(fuzzing))]
pub mod postgres;

use std::sync::Arc;

use tlog_tiles::Hash;

use super::StoreError;
use crate::log::{Entry, LogKey};
use crate::record::{Kind, Name, Record};
use crate::wire::{Content, FeedItem, KeyDigest};

/// No batch has more lines.
pub const MAX_BATCH_LINES: usize = 1_000;
/// A read stops at the first line that ends past this many bytes.
const READ_BYTES: usize = 512 * 1024;

#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub entry: Entry,
    pub body: Body,
    /// Binds an idempotency key to this entry, in the same write.
    pub key_digest: Option<KeyDigest>,
}

/// Only a name's first line holds the record, so erasing it touches one line.
#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Record(Arc<Record>),
    /// The index of the name's first line.
    First(u64),
    /// The index of the takedown.
    Erased(u64),
}

impl Line {
    /// The record that this line orders erased, if it holds a takedown.
    pub fn takes_down(&self) -> Option<Name> {
        let Body::Record(record) = &self.body else { return None };
        record.subject().filter(|_| record.kind() == Some(Kind::Takedown))
    }
}

impl Body {
    /// From the three ways that a stored line can say it.
    fn read(
        entry: &Entry,
        record: Option<&str>,
        first: Option<u64>,
        takedown: Option<u64>,
    ) -> Result<Self, String> {
        match (record, first, takedown) {
            (Some(text), None, None) => match Record::from_stored(text) {
                Ok(record) if record.name() == entry.name => Ok(Self::Record(record.into())),
                _ => Err("its record does not hash to its name".into()),
            },
            (None, Some(first), None) if first < entry.index => Ok(Self::First(first)),
            (None, None, Some(takedown)) => Ok(Self::Erased(takedown)),
            _ => Err("it has no record and names no takedown".into()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    Durably,
    /// Another writer got there first, and nothing was written.
    Behind,
}

/// A record that must leave the journal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Erasure {
    pub name: Name,
    /// The index of the line that holds it.
    pub first: u64,
    /// That line's leaf hash, by which its entry is known even if the line is damaged.
    pub leaf: Hash,
    pub takedown: u64,
}

pub trait Journal: Send + Sync {
    /// The log's origin and key, fixed when the journal was created.
    fn log_key(&self) -> &LogKey;

    /// Whether other servers append to it too.
    fn is_shared(&self) -> bool;

    /// What the header holds of the commons' policy. Nothing vouches for it.
    fn policy(&self) -> Result<Option<String>, StoreError>;

    /// Durably replaces that, unless it is no longer `old`. Says whether it did.
    fn replace_policy(&self, old: Option<&str>, new: Option<&str>) -> Result<bool, StoreError>;

    fn size(&self) -> Result<u64, StoreError>;

    /// Durable lines from index `from`: at most `most`, and at least one unless there are none.
    fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError>;

    /// Appends lines at the index of the first, which must be the journal's size. `previous` is
    /// the entry that the caller believes to be last. After an error they may or may not be there.
    fn append(&self, previous: Option<&Entry>, lines: &[Line]) -> Result<Appended, StoreError>;

    /// Fails unless the lines up to this entry, which another writer may have appended, are as
    /// safe as those of a successful [`Journal::append`]. To be readable is not enough.
    fn confirm(&self, last: &Entry) -> Result<(), StoreError>;

    /// Removes these records from every place that holds them. Safe to repeat, and then it writes
    /// nothing.
    fn erase(&self, erasures: &[Erasure]) -> Result<(), StoreError>;

    /// What seems to be the entry of a damaged line. Nothing vouches for it.
    fn salvage(&self, index: u64) -> Result<Option<Entry>, StoreError>;

    /// Writes lines, in order of index, in place of damaged ones.
    fn mend(&self, lines: &[Line]) -> Result<(), StoreError>;

    /// Settles what a crash, a failed write or an operator left. The first `acknowledged` lines
    /// are never cut.
    fn recover(&self, acknowledged: u64) -> Result<(), StoreError>;

    /// Fails if an append is known to be hopeless. It never waits.
    fn check_writable(&self) -> Result<(), StoreError>;

    /// Finds out whether an append would succeed and last. It may take seconds.
    fn check_up(&self) -> Result<(), StoreError>;

    /// The last entry, unless there is none or it cannot be made out.
    fn last(&self) -> Result<Option<Entry>, StoreError> {
        self.size()?.checked_sub(1).map_or(Ok(None), |last| self.salvage(last))
    }

    /// Does a piece of the work that the first reads would otherwise wait for, and says whether
    /// there was any.
    fn warm_up(&self) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// A line that must exist.
    fn line(&self, index: u64) -> Result<Line, StoreError> {
        self.read(index, 1)?.pop().ok_or_else(|| StoreError::in_line(index, "the entry is missing"))
    }

    /// A line with its record, which may be in an earlier line.
    fn resolve(&self, line: Line) -> Result<FeedItem, StoreError> {
        let Line { entry, mut body, key_digest } = line;
        if let Body::First(first) = body
            && let first = self.line(first)?
            && first.entry.name == entry.name
        {
            body = first.body;
        }
        let content = match body {
            Body::Record(record) => Content::Record(record),
            Body::Erased(takedown) => Content::Erased { takedown },
            Body::First(_) => {
                let why = "it points at a line that does not hold its record";
                return Err(StoreError::in_line(entry.index, why));
            }
        };
        Ok(FeedItem { entry, content, key_digest })
    }

    /// Like [`Journal::read`], with records. A large record that many keys signed is repeated for
    /// each, so the limit on bytes is applied again.
    fn items(&self, from: u64, most: usize) -> Result<Vec<FeedItem>, StoreError> {
        let (mut items, mut bytes) = (Vec::new(), 0);
        for line in self.read(from, most)? {
            let item = match self.resolve(line) {
                Err(StoreError::DamagedLine { .. }) if !items.is_empty() => break,
                resolved => resolved?,
            };
            bytes += item.content.record().map_or(0, |record| record.as_bytes().len());
            items.push(item);
            if bytes > READ_BYTES {
                break;
            }
        }
        Ok(items)
    }
}
