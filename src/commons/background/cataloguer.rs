//! The thread that keeps the catalog behind the journal. A search waits until it covers the log as
//! of the search's arrival, and the [`Backlog`] keeps that wait short.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::documents::DocumentWriter;
use crate::commons::Backlog;
use crate::commons::threads::WorkerThread;
use crate::store::catalog::{Progress, Reader, Writer};
use crate::store::journal::MAX_BATCH_LINES;
use crate::store::{AtPath, Store, StoreError, if_whole};
use crate::wire::{Code, Problem};

/// The longest that a search waits for a catalog that is being rebuilt, and for one that has only a
/// backlog to go.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_WITH_A_BACKLOG: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);
/// With no search waiting, this bounds what a crash makes it index again.
const COMMIT_EVERY: Duration = Duration::from_secs(10);
/// tantivy queues 10,000 documents whatever their size, and only a commit waits for it to drain.
const COMMIT_BYTES: usize = 32 * 1024 * 1024;

pub struct Cataloguer {
    shared: Arc<Shared>,
    thread: WorkerThread,
}

#[derive(Default)]
struct State {
    /// The latest commit, and how much of the log it covers.
    committed: Option<(Arc<Reader>, u64)>,
    /// The last attempt to open or to follow ended in an error.
    is_failing: bool,
}

struct Shared {
    state: watch::Sender<State>,
    backlog: Arc<Backlog>,
    /// The largest size that anyone is waiting for.
    wanted: AtomicU64,
    suspect: AtomicBool,
    stopping: AtomicBool,
}

impl Cataloguer {
    pub fn start(store: Arc<Store>, folder: PathBuf, backlog: Arc<Backlog>) -> Self {
        let (state, wanted, suspect, stopping) = Default::default();
        let shared = Arc::new(Shared { state, backlog, wanted, suspect, stopping });
        let worker = Worker { store, folder, shared: shared.clone() };
        Self { shared, thread: WorkerThread::start("cataloguer", move || worker.run()) }
    }

    pub fn covered(&self) -> u64 {
        self.shared.state.borrow().committed.as_ref().map_or(0, |(_, size)| *size)
    }

    /// A reader that covers at least `size` entries, and how many it does.
    pub async fn covering(&self, size: u64) -> Result<(Arc<Reader>, u64), Problem> {
        if self.shared.wanted.fetch_max(size, Relaxed) < size {
            self.thread.wake();
        }
        let covering =
            |state: &State| state.committed.clone().filter(|(_, covered)| *covered >= size);
        let patience =
            if self.shared.backlog.is_followed() { PATIENCE_WITH_A_BACKLOG } else { PATIENCE };
        let mut state = self.shared.state.subscribe();
        let settled = state.wait_for(|state| state.is_failing || covering(state).is_some());
        match tokio::time::timeout(patience, settled).await {
            Ok(Ok(state)) => covering(&state).ok_or_else(failing),
            _ => Err(Problem::new(Code::Unavailable, "The search catalog is catching up.")),
        }
    }

    /// Fails if a search would, now or after the next publish.
    pub async fn check(&self, size: u64) -> Result<(), Problem> {
        self.covering(size).await?;
        if self.shared.state.borrow().is_failing { Err(failing()) } else { Ok(()) }
    }

    /// After a search has failed: has the files checked, and rebuilt if they are damaged.
    pub fn suspect(&self) {
        self.shared.suspect.store(true, Relaxed);
    }

    pub fn stop(&self) {
        self.thread.stop(|| self.shared.stopping.store(true, Relaxed));
    }
}

pub fn failing() -> Problem {
    Problem::new(
        Code::Unavailable,
        "The search catalog cannot be written. The server's log says why.",
    )
}

struct Worker {
    store: Arc<Store>,
    folder: PathBuf,
    shared: Arc<Shared>,
}

impl Worker {
    fn run(self) {
        let mut trouble = None;
        while !self.shared.stopping.load(Relaxed) {
            let followed = catch_unwind(AssertUnwindSafe(|| self.follow()));
            self.shared.backlog.set_followed(false);
            let error = match followed {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it panicked".to_owned(),
            };
            let was_failing = self.shared.state.borrow().is_failing;
            if !was_failing || trouble.as_ref() != Some(&error) {
                tracing::error!(%error, "the catalog stopped, and will try again");
            }
            trouble = Some(error);
            self.shared.state.send_modify(|state| state.is_failing = true);
            std::thread::park_timeout(Duration::from_secs(2));
        }
    }

    fn open(&self) -> Result<(Writer, Progress), StoreError> {
        // Making the folder again would get in the way of moving the real one back.
        if let Err(moved @ StoreError::FolderDisplaced(_)) = self.store.journal().check_writable() {
            return Err(moved);
        }
        if self.folder.is_file() {
            let why = "must be a folder: move that file away";
            return Err(StoreError::Unusable(format!("{} {why}", self.folder.display())));
        }
        let why = match catch_unwind(AssertUnwindSafe(|| Writer::open(&self.folder))) {
            Ok(Ok((writer, progress))) if progress.last_leaf == self.leaf_before(progress.size) => {
                return Ok((writer, progress));
            }
            Ok(Err(error)) => error.to_string(),
            _ => "it does not match the journal".to_owned(),
        };
        if let Err(full @ StoreError::NoRoom) = self.store.journal().check_writable() {
            return Err(full);
        }
        crate::plumbing::durable::if_present(std::fs::remove_dir_all(&self.folder))
            .at(&self.folder)?;
        let opened = Writer::open(&self.folder)?;
        tracing::warn!(why, "rebuilding the catalog");
        Ok(opened)
    }

    fn leaf_before(&self, size: u64) -> [u8; 32] {
        size.checked_sub(1).and_then(|last| self.store.tree().leaf(last)).unwrap_or_default().0
    }

    /// Returns when it is stopped, or when the files should be checked again.
    fn follow(&self) -> Result<(), StoreError> {
        let (writer, progress) = self.open()?;
        let (mut position, mut committed_at) = (progress.size, Instant::now());
        let mut documents =
            DocumentWriter::new(&self.store, &self.shared.backlog, writer, progress)?;
        if documents.take_mended(position)? || documents.progress.needs_purge {
            documents = documents.commit(position, self.leaf_before(position))?;
        }
        self.announce(&documents);
        let (mut idle, mut uncommitted_bytes) = (false, 0);
        while !self.shared.suspect.swap(false, Relaxed) {
            let stopping = self.shared.stopping.load(Relaxed);
            let behind =
                usize::try_from(self.store.size().saturating_sub(position)).unwrap_or(usize::MAX);
            if behind > 0 && !stopping {
                let read = if_whole(self.store.items(position, behind.min(MAX_BATCH_LINES)))?;
                let items = read.unwrap_or_default();
                if items.is_empty() {
                    documents.progress.skipped.insert(position);
                }
                documents.take(&items, position)?;
                position += items.len().max(1) as u64;
                let records = items.iter().filter_map(|item| item.content.record());
                uncommitted_bytes += records.map(|record| record.as_bytes().len()).sum::<usize>();
            }
            let has_mended = documents.take_mended(position)?;
            let (committed, wanted) = (documents.progress.size, self.shared.wanted.load(Relaxed));
            let awaited = committed < wanted && wanted <= position;
            let is_enough =
                uncommitted_bytes > COMMIT_BYTES || committed_at.elapsed() > COMMIT_EVERY;
            let due = stopping || idle && behind == 0 || is_enough;
            if has_mended || position > committed && (awaited || due) {
                if behind > MAX_BATCH_LINES {
                    tracing::info!(done = position, of = self.store.size(), "cataloguing");
                }
                documents = documents.commit(position, self.leaf_before(position))?;
                self.announce(&documents);
                (committed_at, uncommitted_bytes) = (Instant::now(), 0);
            }
            if stopping {
                break;
            }
            idle = behind == 0;
            if position >= self.store.size() {
                self.shared.backlog.set_followed(true);
                std::thread::park_timeout(POLL);
            }
        }
        Ok(())
    }

    /// Lets searches see the last commit.
    fn announce(&self, documents: &DocumentWriter) {
        let committed = Some((documents.reader.clone(), documents.progress.size));
        self.shared.state.send_replace(State { committed, is_failing: false });
    }
}
