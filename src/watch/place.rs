//! How far a watch has come. It is one small file, replaced whole:
//!
//! ```text
//! {"next":42,"aside":[17],"checkpoint":"…","subscription":{"filters":"…","address":"…"}}
//! ```
//!
//! Every event before entry `next` has been delivered, except those in `aside`. The checkpoint says
//! which history those numbers belong to. The subscription lets a watch find its place again after
//! its filters or address have changed. Files from release 0.2 have none.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use itertools::Itertools;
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
    source: Source,
    subscription: Subscription,
    _lock: File,
}

/// Where `saved` was read.
#[derive(PartialEq)]
enum Source {
    Nowhere,
    OwnFile,
    EarlierWatch(PathBuf),
}

/// What a watch reports, and to whom.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subscription {
    filters: String,
    /// A hash, since the address is a password. `None` for a watch that prints.
    address: Option<String>,
}

impl Subscription {
    pub fn new(interest: &[(&str, String)], address: Option<&str>) -> Self {
        let given = interest.iter().filter(|(_, value)| !value.is_empty());
        Self {
            filters: given.map(|(name, value)| format!("{name}={value}")).join(" "),
            address: address.map(|it| blake3::hash(it.trim().as_bytes()).to_string()),
        }
    }

    /// Whether this could be `earlier` with other filters, or with another address.
    fn may_continue(&self, earlier: &Self) -> bool {
        let both_post = self.address.is_some() && earlier.address.is_some();
        self.address == earlier.address || both_post && self.filters == earlier.filters
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    next: u64,
    aside: BTreeSet<u64>,
    checkpoint: String,
    subscription: Option<Subscription>,
}

impl Place {
    /// Reads the file, if there is one, and locks it against other watches.
    pub fn take(
        file: PathBuf,
        from: Option<u64>,
        subscription: Subscription,
    ) -> Result<Self, WatchError> {
        let refuse = |why: &dyn Display| WatchError::Place(format!("{}: {why}", file.display()));
        // The lock is a separate file, because saving replaces the state file, which would lose a
        // lock on it.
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
        let source = if saved.is_some() { Source::OwnFile } else { Source::Nowhere };
        let saved = saved.unwrap_or_default();
        Ok(Self { file, saved, from, source, subscription, _lock: lock })
    }

    /// On a first run, looks in the same folder for a watch that this one may replace, with other
    /// filters or another address, and copies its place. That watch's file is kept, since it may
    /// still be in use.
    ///
    /// If several such watches are at different places, the latest could skip events and the
    /// earliest could repeat months of them. A watch that only prints takes the earliest. One that
    /// posts fails, and asks the user to choose.
    pub fn inherit(&mut self) -> Result<(), WatchError> {
        if self.source != Source::Nowhere || self.from.is_some() {
            return Ok(());
        }
        let mut earlier = places_in(durable::parent(&self.file))?;
        earlier.retain(|(_, saved)| {
            saved.subscription.as_ref().is_none_or(|it| self.subscription.may_continue(it))
        });
        let agree = earlier.iter().map(|(_, saved)| (saved.next, &saved.aside)).all_equal();
        if !agree && self.subscription.address.is_some() {
            let choices = earlier.iter().map(|(file, Saved { next, subscription, .. })| {
                let filters = subscription.as_ref().map_or("filters unknown", |it| &it.filters);
                format!("\n  --state {}  (at entry {next}; {filters})", file.display())
            });
            return Err(WatchError::Place(format!(
                "no place is saved for these filters and this address, and the watches that this \
                 one may replace are at different entries. To go on from one, name it:{}\n\
                 If this is a new watch, give --from, or --state with a new file",
                choices.format("")
            )));
        }
        if let Some((file, saved)) = earlier.into_iter().next() {
            (self.saved, self.source) = (saved, Source::EarlierWatch(file));
        }
        Ok(())
    }

    pub fn next(&self) -> u64 {
        self.saved.next
    }

    pub fn aside(&self) -> impl Iterator<Item = u64> {
        self.saved.aside.iter().copied()
    }

    /// Chooses the starting place if none is saved, and saves it. Returns a message that says where
    /// the watch begins.
    pub(super) fn begin(&mut self, latest: &Checkpoint) -> Result<String, WatchError> {
        let (size, file, next) = (latest.size(), self.file.display(), self.next());
        let words = match &self.source {
            Source::OwnFile => {
                let unused = self.from.map_or("", |_| " (--from is only for a first run)");
                format!("going on from entry {next}, as saved in {file}{unused}")
            }
            Source::EarlierWatch(earlier) => format!(
                "going on from entry {next}, where a watch with other filters or another address \
                 had come to ({}), and saving the place in {file}",
                earlier.display()
            ),
            Source::Nowhere => {
                let next = self.from.unwrap_or(size);
                if next > size {
                    let why = format!("--from {next}: the log has only {size} entries");
                    return Err(WatchError::Place(why));
                }
                (self.saved.next, self.saved.checkpoint) = (next, latest.as_str().to_owned());
                format!("watching from entry {next}, and saving the place in {file}")
            }
        };
        self.saved.subscription = Some(self.subscription.clone());
        self.save().map(|()| words)
    }

    /// Moves to the latest checkpoint. Fails after a fork or a rollback, where the saved indexes
    /// would mean other entries.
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
        let json = serde_json::to_vec(&self.saved).expect("numbers and strings");
        Ok(durable::replace(&self.file, &json).map_err(Error::at(&self.file))?)
    }
}

/// The earliest first.
fn places_in(folder: &Path) -> Result<Vec<(PathBuf, Saved)>, Error> {
    let mut places = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::at(folder))? {
        let file = entry.map_err(Error::at(folder))?.path();
        if file.extension().is_some_and(|it| it == "json") {
            let bytes = fs::read(&file).map_err(Error::at(&file))?;
            // A damaged one is for its own watch to report.
            places.extend(serde_json::from_slice::<Saved>(&bytes).map(|saved| (file, saved)));
        }
    }
    places.sort_by_key(|(_, saved)| saved.next);
    Ok(places)
}
