//! The one service behind every door: publishing, sequencing and reading.

mod admission;
mod cache;
mod cataloguer;
mod dossier;
mod listing;
mod metrics;
mod publish;
mod quota;
mod reading;
mod sequencer;
mod transparency;

use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::admission::{Policy, Receipt};
pub use self::cache::EpochCache;
use self::cataloguer::Cataloguer;
pub use self::dossier::{Attestation, Dossier, List, Page, Paging, Tally, Trial};
pub use self::listing::{Found, Listing, Results};
pub use self::metrics::Metrics;
pub use self::publish::Preview;
pub use self::quota::{Activity, Address, Quota, Rate};
pub use self::reading::{Brief, Card, Held, Linked, Portrait, Signed, Standing, Takedown};
use self::sequencer::Sequencer;
use crate::identity::Key;
use crate::log::{Checkpoint, LogKey, LogSigner};
pub use crate::store::Link;
pub use crate::store::catalog::{Counts, Facet};
use crate::store::folder::Folder;
use crate::store::{Store, StoreError};
use crate::wire::{Code, Problem};

pub struct Config {
    pub folder: Folder,
    pub policy: Policy,
    /// `None` lifts every limit.
    pub rate: Option<Rate>,
    /// The address of the commons that this one mirrors.
    pub follows: Option<String>,
}

pub struct Commons {
    store: Arc<Store>,
    folder: Folder,
    policy: Arc<Policy>,
    quota: Arc<Quota>,
    metrics: Arc<Metrics>,
    sequencer: Sequencer,
    cataloguer: Cataloguer,
    follows: Option<String>,
    /// Without it the commons is read-only.
    signer: Option<LogSigner>,
    /// The latest one signed, or the origin's.
    checkpoint: Mutex<Option<Checkpoint>>,
    /// Why a mirror has stopped following, if it has.
    alarm: Mutex<Option<String>>,
    cards: EpochCache<Key, Card>,
    _lock: File,
}

impl Commons {
    /// Opens the commons, recovering what needs it. `found` gives the key of a new one.
    pub fn open<E: From<StoreError>>(
        config: Config,
        found: impl FnOnce(&Folder) -> Result<LogKey, E>,
    ) -> Result<Arc<Self>, E> {
        let Config { folder, policy, rate, follows } = config;
        let lock = folder.lock()?;
        let journal = folder.open_journal(|| found(&folder))?;
        let saved = folder.saved_checkpoint(journal.log_key())?;
        let signer = if follows.is_some() { None } else { folder.signer(journal.log_key())? };
        let store = Arc::new(Store::open(journal, folder.index(), saved.as_ref())?);
        let (policy, quota) = (Arc::new(policy), Arc::new(Quota::new(rate)));
        let metrics = Arc::new(Metrics::new());
        let commons = Self {
            sequencer: Sequencer::start(&store, &policy, &quota, &metrics),
            cataloguer: Cataloguer::start(store.clone(), folder.catalog()),
            checkpoint: Mutex::new(saved),
            alarm: Mutex::default(),
            cards: EpochCache::new(4 * 1024 * 1024, |_| 512),
            _lock: lock,
            store,
            folder,
            policy,
            quota,
            metrics,
            follows,
            signer,
        };
        commons.save_checkpoint();
        Ok(Arc::new(commons))
    }

    /// Finishes what is queued and stops the threads. Durability does not depend on this.
    pub fn close(&self) {
        self.sequencer.stop();
        self.cataloguer.stop();
        self.save_checkpoint();
        if let Err(error) = self.store.flush() {
            tracing::warn!(%error, "the next start will have more to catch up on");
        }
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
        self.signer.is_none()
    }

    /// How many entries there are.
    pub fn size(&self) -> u64 {
        self.store.size()
    }

    /// Changes whenever the page of a record that is already here may have.
    pub fn epoch(&self) -> u64 {
        self.store.epoch()
    }

    /// The metrics, with their gauges brought up to date.
    pub fn metrics(&self) -> &Metrics {
        let size = self.size();
        self.metrics.log_size.set(size.cast_signed());
        self.metrics.catalog_lag.set(size.saturating_sub(self.cataloguer.covered()).cast_signed());
        &self.metrics
    }

    /// Takes in what other servers have acknowledged, so that the next read sees it.
    pub async fn refresh(&self) -> Result<(), Problem> {
        if self.store.journal().is_shared() { self.sequencer.refresh().await } else { Ok(()) }
    }

    /// Resolves once the log has more than `size` entries.
    pub async fn grown_past(&self, size: u64) {
        self.sequencer.grown_past(size).await;
    }

    /// Fails when publishing would, or when a mirror has stopped following.
    pub async fn health(&self) -> Result<(), String> {
        if let Some(alarm) = self.alarm.lock().clone() {
            return Err(alarm);
        }
        if !self.sequencer.is_running() {
            return Err("The sequencer has stopped.".into());
        }
        self.refresh().await.map_err(|problem| problem.detail().to_owned())?;
        self.store.check_writable().map_err(|error| explain(&error).detail().to_owned())?;
        match (&self.signer, &self.follows) {
            (None, None) => Err("The log's private key is missing, so this is read-only.".into()),
            _ => Ok(()),
        }
    }

    pub fn data_folder(&self) -> &std::path::Path {
        &self.folder.path
    }

    pub fn clear_alarm(&self) {
        *self.alarm.lock() = None;
    }

    pub fn raise_alarm(&self, why: String) {
        *self.alarm.lock() = Some(why);
    }

    /// Runs a read where it may block.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let commons = self.clone();
        let done = tokio::task::spawn_blocking(move || read(&commons)).await;
        done.unwrap_or_else(|_| {
            Err(Problem::new(Code::Internal, "The request could not be finished."))
        })
    }
}

/// The cause goes to the operator's log, and the visitor learns only what to do next.
impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        if !matches!(error, StoreError::Rebuilding) {
            tracing::error!(%error, "a read failed");
        }
        explain(&error)
    }
}

fn explain(error: &StoreError) -> Problem {
    let detail = match error {
        StoreError::Damaged { .. } => {
            return Problem::new(Code::Internal, "The journal is damaged here.");
        }
        StoreError::NoRoom => "The disk is full; reading still works.",
        StoreError::Rebuilding => "The index is being rebuilt.",
        StoreError::NeedsRecovery => "A write failed, and the journal is being recovered.",
        StoreError::IndexAhead { .. } => "This server's index is ahead of the journal.",
        _ => "The storage is not answering.",
    };
    Problem::new(Code::Unavailable, detail)
}

fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> std::thread::JoinHandle<()> {
    std::thread::Builder::new().name(name.into()).spawn(run).expect("a thread can be started")
}
