//! Repairing a store from any copy that can be audited.

use std::collections::VecDeque;

use crate::client::Error;
use crate::client::audit::{Rules, Source};
use crate::client::feed::Read;
use crate::log::Checkpoint;
use crate::store::folder::Folder;
use crate::store::repair::{self, Donor, RepairError, Witness};
use crate::wire::FeedItem;

/// Returns the indexes of the lines that were mended.
pub fn repair(folder: &Folder, source: Source) -> Result<Vec<u64>, Error> {
    let _lock = folder.lock()?;
    let journal = folder.journal_to_repair(&source.log_key)?;
    if *journal.log_key() != source.log_key {
        let (ours, theirs) = (journal.log_key(), &source.log_key);
        return Err(Error::Unverified(format!(
            "that copy is of another log\n  here   {ours}\n  there  {theirs}"
        )));
    }
    let saved = folder.saved_checkpoint(journal.log_key())?;
    let mut witnesses = Vec::from_iter(saved.as_ref().map(Witness::from));
    witnesses.extend(repair::remembered(&folder.index())?);
    repair::repair(
        &*journal,
        &witnesses,
        &mut CheckedSource { source, next: 0, unread: VecDeque::new() },
    )
}

impl From<RepairError> for Error {
    fn from(error: RepairError) -> Self {
        match error {
            RepairError::Store(error) => error.into(),
            _ => Self::Unverified(error.to_string()),
        }
    }
}

/// The copy that lines are taken from. Only the entries that are asked for are checked, so it may
/// be damaged elsewhere.
struct CheckedSource {
    source: Source,
    /// The index of the first of `unread`.
    next: u64,
    unread: VecDeque<Read>,
}

impl Donor for CheckedSource {
    type Error = Error;

    fn checkpoint(&self) -> Option<&Checkpoint> {
        self.source.checkpoint.as_ref()
    }

    fn item(&mut self, index: u64) -> Result<Option<FeedItem>, Error> {
        if index >= self.source.size {
            return Ok(None);
        }
        self.unread.drain(..self.unread.len().min((index - self.next) as usize));
        if self.unread.is_empty() {
            self.unread = (self.source.reader)(index)?.into();
        }
        self.next = index + 1;
        let rules = Rules { commons: self.source.log_key.key(), moderators: &[], policy: None };
        let checked = rules.check_all(index, self.unread.pop_front().into_iter().collect()).pop();
        Ok(checked.transpose()?.map(|(item, _)| item))
    }
}
