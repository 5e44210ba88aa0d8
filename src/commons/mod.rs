//! The one service behind every door: publishing, sequencing and reading.

mod background;
mod health;
mod metrics;
mod policy;
mod quota;
mod reading;
#[cfg(test)]
mod tests;
mod threads;
mod writing;

use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::background::backlog::Backlog;
use self::background::cataloguer::Cataloguer;
use self::background::journal_checker::JournalChecker;
use self::background::journal_poller::JournalPoller;
pub use self::health::Health;
pub use self::metrics::Metrics;
use self::policy::Start;
pub use self::policy::{Settings, Widening};
pub use self::quota::{Activity, Address, Quota, Rate};
pub use self::reading::cache::Cache;
pub use self::reading::collection::SyncedFile;
pub use self::reading::events::Interest;
pub use self::reading::key_details::{KeyDetails, Parent};
pub use self::reading::listing::Listing;
pub use self::reading::outcome::{Caveat, EntryStatus, Subject};
pub use self::reading::paging::{List, Paging};
pub use self::reading::record_details::{History, RecordDetails, Version};
pub use self::reading::records::{Held, Linked, Takedown};
pub use self::reading::retractions::Retracted;
pub use self::reading::searching::Listed;
use self::reading::selections::Signatory;
pub use self::reading::signing::{DraftContext, Revised};
pub use self::writing::admission::Receipt;
use self::writing::clock::Clock;
pub use self::writing::revoking::{check_since, check_theft_is_kept};
use self::writing::sequencer::{Sequencer, Shared};
use crate::identity::Key;
use crate::log::{Checkpoint, LogKey, LogSigner, Time};
use crate::store::catalog::Selection;
pub use crate::store::catalog::{Counts, Facet};
use crate::store::folder::Folder;
use crate::store::{Store, StoreError};
use crate::wire::{Brief, Code, Problem, Signer};

pub struct Config {
    pub folder: Folder,
    pub settings: Settings,
    /// `None` lifts every limit.
    pub rate: Option<Rate>,
    /// The address of the commons that this one mirrors.
    pub follows: Option<String>,
}

pub struct Commons {
    store: Arc<Store>,
    folder: Folder,
    settings: Arc<Settings>,
    quota: Arc<Quota>,
    metrics: Arc<Metrics>,
    clock: Arc<Clock>,
    backlog: Arc<Backlog>,
    sequencer: Sequencer,
    cataloguer: Cataloguer,
    journal_checker: JournalChecker,
    /// Only a shared journal has one.
    journal_poller: Option<JournalPoller>,
    follows: Option<String>,
    /// Without it the commons is read-only.
    log_signer: Option<LogSigner>,
    /// The latest one signed, or the origin's.
    checkpoint: Mutex<Option<Checkpoint>>,
    signers: Cache<Key, Signer>,
    /// By the index of the record's first entry.
    briefs: Cache<u64, Arc<Brief>>,
    /// By key or fleet. It holds 32.
    selections: Cache<Signatory, Selection>,
    trusted_lessons: Cache<(), Selection>,
    trusted_trials: Cache<(), Arc<[(u64, bool)]>>,
    long_reads: Arc<Semaphore>,
    _lock: File,
}

impl Commons {
    /// Opens the commons, recovering what needs it. `found` gives the key of a new one.
    pub fn open<E: From<StoreError> + From<Widening>>(
        config: Config,
        found: impl FnOnce(&Folder) -> Result<LogKey, E>,
    ) -> Result<Arc<Self>, E> {
        let Config { folder, settings, rate, follows } = config;
        let lock = folder.lock()?;
        let journal = folder.open_journal(|| found(&folder))?;
        let saved = folder.saved_checkpoint(journal.log_key())?;
        let log_signer = if follows.is_some() { None } else { folder.signer(journal.log_key())? };
        let (signer, is_mirror) = (log_signer.as_ref(), follows.is_some());
        let start = Start { settings: &settings, folder: &folder, signer, is_mirror };
        start.check::<E>(&*journal)?;
        let store = Arc::new(Store::open(journal, folder.index(), saved.as_ref())?);
        start.settle::<E>(&store)?;
        let (settings, quota) = (Arc::new(settings), Arc::new(Quota::new(rate)));
        let (metrics, clock) = (Arc::new(Metrics::new()), Arc::new(Clock::start()));
        let backlog = Arc::new(Backlog::new());
        let commons = Self {
            sequencer: Sequencer::start(Shared {
                store: store.clone(),
                settings: settings.clone(),
                quota: quota.clone(),
                metrics: metrics.clone(),
                clock: clock.clone(),
                backlog: backlog.clone(),
            }),
            cataloguer: Cataloguer::start(store.clone(), folder.catalog(), backlog.clone()),
            journal_checker: JournalChecker::start(store.clone()),
            journal_poller: store
                .journal()
                .is_shared()
                .then(|| JournalPoller::start(store.clone())),
            checkpoint: Mutex::new(saved),
            signers: Cache::new(4 * 1024 * 1024, |_| 512),
            briefs: Cache::new(8 * 1024 * 1024, |_| 2_048),
            selections: Cache::new(64 * 1024, |_| 2_048),
            trusted_lessons: Cache::new(64 * 1024, |_| 1),
            trusted_trials: Cache::new(64 * 1024, |_| 1),
            long_reads: reading::turns::long_reads(),
            _lock: lock,
            store,
            folder,
            settings,
            quota,
            metrics,
            clock,
            backlog,
            follows,
            log_signer,
        };
        commons.save_checkpoint();
        if let Some(warning) = commons.log_ahead_of_clock() {
            tracing::warn!("{warning}");
        }
        Ok(Arc::new(commons))
    }

    /// Finishes what is queued and stops the threads. Durability does not depend on this, unless a
    /// file of the journal has just been removed: then it fails if it cannot put that back.
    pub fn close(&self) -> Result<(), StoreError> {
        self.journal_checker.stop();
        self.journal_poller.iter().for_each(JournalPoller::stop);
        self.sequencer.stop();
        self.cataloguer.stop();
        let kept = self.store.put_back_files();
        self.save_checkpoint();
        // Another server may have changed it since this one started.
        if let Some(Err(error)) = self.policy().map(|it| self.folder.save_policy_copy(&it)) {
            tracing::warn!(%error, "could not save the policy");
        }
        if let Err(error) = self.store.flush() {
            tracing::warn!(%error, "the next start will have more to catch up on");
        }
        kept
    }

    pub fn log_key(&self) -> &LogKey {
        self.store.journal().log_key()
    }

    pub fn quota(&self) -> &Quota {
        &self.quota
    }

    pub fn follows(&self) -> Option<&str> {
        self.follows.as_deref()
    }

    pub fn is_read_only(&self) -> bool {
        self.log_signer.is_none()
    }

    /// How many entries there are.
    pub fn size(&self) -> u64 {
        self.store.size()
    }

    /// The time of the last entry.
    pub fn latest_time(&self) -> Option<Time> {
        self.store.latest_time()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// The metrics in the OpenMetrics text format, with their gauges brought up to date.
    pub fn metrics_text(&self) -> String {
        let (metrics, size) = (&self.metrics, self.size());
        for (gauge, value) in [
            (&metrics.log_size, size),
            (&metrics.log_lead_seconds, self.log_lead()),
            (&metrics.catalog_lag, size.saturating_sub(self.cataloguer.covered())),
            (&metrics.catalog_backlog_bytes, self.backlog.bytes() as u64),
            (&metrics.damaged_lines, self.store.damaged_lines().len() as u64),
        ] {
            gauge.set(value.cast_signed());
        }
        metrics.to_text()
    }

    /// Resolves once the log has more than `size` entries.
    pub async fn grown_past(&self, size: u64) {
        self.sequencer.grown_past(size).await;
    }

    pub fn data_folder(&self) -> &std::path::Path {
        &self.folder.path
    }
}

/// The cause goes to the operator's log, and the visitor learns only what to do next.
impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        // The store logs a damaged line once, however often it is asked for.
        if !matches!(
            error,
            StoreError::Rebuilding | StoreError::Stopped | StoreError::DamagedLine { .. }
        ) {
            tracing::error!(%error, "a read failed");
        }
        explain(&error)
    }
}

fn explain(error: &StoreError) -> Problem {
    let detail = match error {
        StoreError::Damaged { .. } => {
            return Problem::new(Code::Internal, "The journal is damaged.");
        }
        StoreError::DamagedLine { index, .. } => {
            let detail =
                format!("The journal is damaged at entry {index}. `cairn repair` mends that.");
            return Problem::new(Code::Internal, detail);
        }
        StoreError::NoRoom => "The disk is full; reading still works.",
        StoreError::Rebuilding => "The index is being rebuilt.",
        StoreError::NeedsRecovery => "A write failed, and the journal is being recovered.",
        StoreError::IndexAhead { .. } => {
            "This server's index is ahead of the journal, which has lost entries. Stop the server, \
             and run `cairn repair`."
        }
        StoreError::FileDisplaced(_) => "A file of the journal was replaced, changed or removed.",
        StoreError::FolderDisplaced(_) => {
            "The journal's folder was moved, replaced or deleted. The server's log says what to do."
        }
        StoreError::ReadOnly(_) => "The database is read-only.",
        StoreError::Unreplicated => "The database's synchronous standby is not confirming commits.",
        StoreError::Database(_) => "The database refuses the request. The server's log says why.",
        _ => "The storage is not answering.",
    };
    Problem::new(Code::Unavailable, detail)
}
