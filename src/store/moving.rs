//! The journal that a move to PostgreSQL leaves in its old folder. Serving it beside the database
//! would fork the log, and show what has been taken down since. So it is marked, and neither
//! served nor exported.

use std::path::PathBuf;

use super::folder::Folder;
use super::journal::Journal;
use super::{AtPath, StoreError};
use crate::log::LogKey;
use crate::plumbing::durable;

const MARK_TEXT: &str =
    "This log has moved to PostgreSQL, so `cairn serve` refuses this journal.\n";

/// What was found of a log in a folder other than the one that now serves it.
#[derive(Debug, thiserror::Error)]
pub enum LeftBehind {
    #[error("{} will not be served again. Delete it: takedowns no longer reach it", .0.display())]
    Retired(PathBuf),
    #[error(
        "{} holds the same log, and is being served. Two servers with one key and two journals \
         fork the log: stop one",
        .0.display()
    )]
    InUse(PathBuf),
    #[error(
        "{} holds entries of the same log that the database lacks. To move it, export it again",
        .0.display()
    )]
    Longer(PathBuf),
}

impl Folder {
    /// Marks this folder's journal, if it is of a log whose `size` entries are now in a database.
    /// `None` if no such journal is here.
    pub fn retire(&self, log_key: &LogKey, size: u64) -> Result<Option<LeftBehind>, StoreError> {
        let found = self.files(false).ok().flatten();
        let Some(journal) = found.filter(|it| it.log_key() == log_key) else { return Ok(None) };
        if !self.moved_mark().exists() {
            let _lock = match self.lock() {
                Err(StoreError::InUse(_)) => return Ok(Some(LeftBehind::InUse(self.journal()))),
                locked => locked?,
            };
            journal.inspect()?;
            if journal.size()? > size {
                return Ok(Some(LeftBehind::Longer(self.journal())));
            }
            durable::replace(&self.moved_mark(), MARK_TEXT.as_bytes()).at(self.moved_mark())?;
        }
        Ok(Some(LeftBehind::Retired(self.journal())))
    }

    /// Where the log's key is kept, which after a move is often the old data folder.
    pub fn of_key_file(&self) -> Self {
        Self::at(durable::parent(&self.key_file()))
    }

    pub fn check_not_moved(&self) -> Result<(), StoreError> {
        if self.database.is_some() || !self.moved_mark().exists() {
            return Ok(());
        }
        Err(StoreError::Unusable(format!(
            "the log in {} has moved to PostgreSQL, and this copy gets no new entries or takedowns. \
             Serving it would fork the log. Delete that folder, and give --database. If the \
             database was only a test and is gone, delete {}",
            self.journal().display(),
            self.moved_mark().display()
        )))
    }

    fn moved_mark(&self) -> PathBuf {
        self.journal().join("moved")
    }
}
