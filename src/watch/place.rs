//! How far a watch has come. It is one small file, replaced whole:
//!
//! ```text
//! {"next":42,"aside":[17],"checkpoint":"…"}
//! ```
//!
//! Every event before entry `next` has been delivered, but for those `aside`. The checkpoint says
//! which history those numbers belong to.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::WatchError;
use crate::client::Error;
use crate::client::pin::contradiction;
use crate::client::site::Site;
use crate::log::{Checkpoint, LogKey};
use crate::plumbing::durable::{self, if_present};

pub struct Place {
    file: PathBuf,
    saved: Saved,
    /// Where to begin if nothing is saved. `None` is the end of the log.
    from: Option<u64>,
    is_new: bool,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    next: u64,
    aside: BTreeSet<u64>,
    checkpoint: String,
}

impl Place {
    /// Reads the file, if there is one, and keeps other watches from it.
    pub fn take(file: PathBuf, from: Option<u64>) -> Result<Self, WatchError> {
        let refuse = |why: &dyn Display| WatchError::Place(format!("{}: {why}", file.display()));
        // Beside the file, since that is replaced and a lock on it would be lost.
        let lock = file.with_added_extension("lock");
        let created =
            durable::create_folder(durable::parent(&file)).and_then(|()| File::create(&lock));
        let lock = created.map_err(Error::at(&lock))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => refuse(&"another `cairn watch` is using this place"),
            TryLockError::Error(error) => refuse(&error),
        })?;
        let bytes = if_present(fs::read(&file)).map_err(Error::at(&file))?;
        let saved =
            bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(|_| {
                refuse(&"not a place that `cairn watch` saved. Give another --state, or delete it")
            })?;
        let is_new = saved.is_none();
        Ok(Self { file, saved: saved.unwrap_or_default(), from, is_new, _lock: lock })
    }

    pub fn next(&self) -> u64 {
        self.saved.next
    }

    pub fn aside(&self) -> impl Iterator<Item = u64> {
        self.saved.aside.iter().copied()
    }

    /// Saves a first place, if there is none. Returns words on where the watch begins.
    pub(super) fn begin(&mut self, latest: &Checkpoint) -> Result<String, WatchError> {
        let (size, file) = (latest.size(), self.file.display().to_string());
        if !self.is_new {
            let unused = if self.from.is_some() { " (--from is only for a first run)" } else { "" };
            return Ok(format!("going on from entry {}, as saved in {file}{unused}", self.next()));
        }
        let next = self.from.unwrap_or(size);
        if next > size {
            return Err(WatchError::Place(format!(
                "--from {next}: the log has only {size} entries"
            )));
        }
        self.saved = Saved { next, aside: BTreeSet::new(), checkpoint: latest.as_str().to_owned() };
        self.save()?;
        self.is_new = false;
        Ok(format!("watching from entry {next}, and saving the place in {file}"))
    }

    /// Refuses a log in which the saved numbers would mean other entries.
    pub(super) fn follow(
        &mut self,
        site: &Site,
        key: &LogKey,
        latest: &Checkpoint,
    ) -> Result<(), WatchError> {
        let why = match Checkpoint::open(&self.saved.checkpoint, key) {
            Ok(seen) => contradiction(site, latest, seen.size(), seen.root())?,
            Err(_) => Some("the place was saved for another log".to_owned()),
        };
        if let Some(why) = why {
            let (file, next) = (self.file.display(), self.next());
            return Err(WatchError::Place(format!(
                "{why}\nThe watch had come to entry {next}. To begin again, delete {file} and give --from"
            )));
        }
        latest.as_str().clone_into(&mut self.saved.checkpoint);
        Ok(())
    }

    pub(super) fn advance(&mut self, next: u64) -> Result<(), WatchError> {
        if next == self.saved.next {
            return Ok(());
        }
        self.saved.next = next;
        self.save()
    }

    pub(super) fn set_aside(&mut self, index: u64) -> Result<(), WatchError> {
        self.saved.aside.insert(index);
        self.advance(index + 1)
    }

    /// Forgets an event that was set aside. Returns whether it was.
    pub fn settle(&mut self, index: u64) -> Result<bool, WatchError> {
        if !self.saved.aside.remove(&index) {
            return Ok(false);
        }
        self.save().map(|()| true)
    }

    fn save(&self) -> Result<(), WatchError> {
        let json = serde_json::to_vec(&self.saved).expect("numbers and a string");
        Ok(durable::replace(&self.file, &json).map_err(Error::at(&self.file))?)
    }
}
