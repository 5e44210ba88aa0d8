//! The sled index: the gate, and look-ups by name and key.
//!
//! It is derived from the journal and holds no record text, since sled keeps deleted bytes. sled's
//! `flush` is not an fsync, so nothing here is trusted after a restart until it has been checked.

mod effects;
mod rows;
mod values;
mod view;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};

pub use self::rows::{Mark, topic_id};
pub use self::view::View;
use super::error::{AtPath, StoreError};
use crate::plumbing::durable::if_present;

/// sled counts serialised bytes against this; in memory they take several times as much.
const CACHE_BYTES: u64 = 24 * 1024 * 1024;
/// Exists while sled opens. Some damage kills the process, and then the next start finds this.
const OPENING_FILE: &str = "opening";

pub struct Index {
    db: sled::Db,
    failed: AtomicBool,
}

impl Index {
    /// Opens the index, or an empty one in its place if it is missing, outdated or damaged.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let opening = folder.join(OPENING_FILE);
        let attempt = || {
            std::fs::create_dir_all(folder).at(folder)?;
            std::fs::File::create_new(&opening).at(&opening)?;
            let index = Self::open_checked(folder)?;
            std::fs::remove_file(&opening).at(&opening)?;
            Ok(index)
        };
        attempt().or_else(|error: StoreError| {
            tracing::warn!(%error, "the index cannot be used, so it is rebuilt from the journal");
            if_present(std::fs::remove_dir_all(folder)).at(folder)?;
            attempt()
        })
    }

    fn open_checked(folder: &Path) -> Result<Self, StoreError> {
        let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES);
        // sled's file lock can outlive its last handle by a moment. Its error has no kind of its own.
        let db = (|| guarded(|| config.open()))
            .retry(ConstantBuilder::new().with_delay(Duration::from_millis(20)).with_max_times(100))
            .when(|error| error.to_string().contains("could not acquire lock"))
            .call()?;
        let index = Self { db, failed: AtomicBool::new(false) };
        // sled can drop damaged pages without a word, and a gate that forgets admits duplicates.
        let (mut digest, mut rows) = (0, index.db.iter());
        while let Some((key, value)) = index.call(|| rows.next().transpose())? {
            digest ^= if *key == *rows::MARK_KEY { 0 } else { rows::digest(&key, &value) };
        }
        // Every release's mark begins with its version, whatever follows.
        let stored = index.call(|| index.db.get(rows::MARK_KEY))?;
        if stored.map_or(Ok(*rows::VERSION), |mark| rows::decode(&mark))? != *rows::VERSION {
            return Err(StoreError::Index("it is another release's".into()));
        }
        if index.mark()?.digest != digest {
            return Err(StoreError::Index("it has lost rows".into()));
        }
        Ok(index)
    }

    pub fn mark(&self) -> Result<Mark, StoreError> {
        let stored = self.call(|| self.db.get(rows::MARK_KEY))?;
        stored.map_or(Ok(Mark::empty()), |bytes| rows::decode(&bytes))
    }

    /// Whether sled has failed since it was opened. Only opening it again clears that.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Saves the next start some catching up. Nothing depends on it.
    pub fn flush(&self) -> Result<(), StoreError> {
        self.call(|| self.db.flush()).map(drop)
    }

    fn call<T>(&self, call: impl FnOnce() -> sled::Result<T>) -> Result<T, StoreError> {
        guarded(call).inspect_err(|_| self.failed.store(true, Ordering::Relaxed))
    }
}

fn guarded<T>(call: impl FnOnce() -> sled::Result<T>) -> Result<T, StoreError> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| StoreError::Index(error.to_string())),
        Err(_) => Err(StoreError::Index("sled panicked".into())),
    }
}
