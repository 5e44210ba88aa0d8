//! The thread that keeps the catalog behind the journal. Publishing never waits for it; a search
//! waits until it covers the log as of the search's arrival.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::record::{Kind, Name, Record};
use crate::store::catalog::{Document, Progress, Reader, Writer};
use crate::store::journal::MAX_BATCH_LINES;
use crate::store::{AtPath, Store, StoreError, View, Withdrawn};
use crate::wire::{Code, FeedItem, Problem};

/// The longest that a search waits.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);
/// With no search waiting, this bounds what a crash makes it index again.
const COMMIT_EVERY: Duration = Duration::from_secs(10);
/// tantivy queues 10,000 documents whatever their size, and only a commit waits for it to drain.
const COMMIT_BYTES: usize = 32 * 1024 * 1024;
/// Only this many of a schema's newest trials give it verdicts.
const TRIALS: usize = 100;

pub struct Cataloguer {
    shared: Arc<Shared>,
    waker: Thread,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    /// The latest commit, and how much of the log it covers.
    committed: watch::Sender<Option<(Arc<Reader>, u64)>>,
    /// The largest size that anyone is waiting for.
    wanted: AtomicU64,
    suspect: AtomicBool,
    stopping: AtomicBool,
}

impl Cataloguer {
    pub fn start(store: Arc<Store>, folder: PathBuf) -> Self {
        let (wanted, suspect, stopping) = Default::default();
        let shared =
            Arc::new(Shared { committed: watch::Sender::new(None), wanted, suspect, stopping });
        let worker = Worker { store, folder, shared: shared.clone() };
        let thread = super::spawn("cataloguer", move || worker.run());
        Self { shared, waker: thread.thread().clone(), thread: Mutex::new(Some(thread)) }
    }

    pub fn covered(&self) -> u64 {
        self.shared.committed.borrow().as_ref().map_or(0, |(_, size)| *size)
    }

    /// A reader that covers at least `size` entries, and how many it does.
    pub async fn covering(&self, size: u64) -> Result<(Arc<Reader>, u64), Problem> {
        if self.shared.wanted.fetch_max(size, Relaxed) < size {
            self.waker.unpark();
        }
        let mut committed = self.shared.committed.subscribe();
        let covers =
            committed.wait_for(|now| now.as_ref().is_some_and(|(_, covered)| *covered >= size));
        let reader =
            tokio::time::timeout(PATIENCE, covers).await.ok().and_then(|now| now.ok()?.clone());
        reader.ok_or_else(|| Problem::new(Code::Unavailable, "The search catalog is catching up."))
    }

    /// After a search has failed: has the files checked, and rebuilt if they are damaged.
    pub fn suspect(&self) {
        self.shared.suspect.store(true, Relaxed);
    }

    pub fn stop(&self) {
        self.shared.stopping.store(true, Relaxed);
        self.waker.unpark();
        let _ = self.thread.lock().take().map(JoinHandle::join);
    }
}

struct Worker {
    store: Arc<Store>,
    folder: PathBuf,
    shared: Arc<Shared>,
}

impl Worker {
    fn run(self) {
        while !self.shared.stopping.load(Relaxed) {
            match catch_unwind(AssertUnwindSafe(|| self.follow())) {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => {
                    tracing::error!(%error, "the catalog stopped, and will try again")
                }
                Err(_) => tracing::error!("the catalog panicked, and will try again"),
            }
            std::thread::park_timeout(Duration::from_secs(2));
        }
    }

    fn open(&self) -> Result<(Writer, Progress), StoreError> {
        match catch_unwind(AssertUnwindSafe(|| Writer::open(&self.folder))) {
            Ok(Ok((writer, progress))) if progress.last_leaf == self.leaf_before(progress.size) => {
                return Ok((writer, progress));
            }
            Ok(Err(error)) => tracing::warn!(%error, "rebuilding the catalog"),
            _ => tracing::warn!("the catalog does not match the journal: rebuilding it"),
        }
        self.store.journal().check_room()?;
        crate::durable::if_present(std::fs::remove_dir_all(&self.folder)).at(&self.folder)?;
        Writer::open(&self.folder)
    }

    fn leaf_before(&self, size: u64) -> [u8; 32] {
        size.checked_sub(1).and_then(|last| self.store.tree().leaf(last)).unwrap_or_default().0
    }

    /// Returns when it is stopped, or when the files should be checked again.
    fn follow(&self) -> Result<(), StoreError> {
        let (writer, mut progress) = self.open()?;
        let mut writer = self.announce(writer, &mut progress)?;
        let (mut position, mut committed_at) = (progress.size, Instant::now());
        let (mut idle, mut uncommitted_bytes) = (false, 0);
        while !self.shared.suspect.swap(false, Relaxed) {
            let stopping = self.shared.stopping.load(Relaxed);
            let behind =
                usize::try_from(self.store.size().saturating_sub(position)).unwrap_or(usize::MAX);
            if behind > 0 && !stopping {
                let items = self.store.journal().items(position, behind.min(MAX_BATCH_LINES))?;
                let erased = self.take(&mut writer, &items, &mut progress, position)?;
                progress.needs_purge |= erased;
                position += items.len() as u64;
                let records = items.iter().filter_map(|item| item.content.record());
                uncommitted_bytes += records.map(|record| record.as_bytes().len()).sum::<usize>();
            }
            let wanted = self.shared.wanted.load(Relaxed);
            let awaited = progress.size < wanted && wanted <= position;
            let is_enough =
                uncommitted_bytes > COMMIT_BYTES || committed_at.elapsed() > COMMIT_EVERY;
            let due = stopping || idle && behind == 0 || is_enough;
            if position > progress.size && (awaited || due) {
                if behind > MAX_BATCH_LINES {
                    tracing::info!(done = position, of = self.store.size(), "cataloguing");
                }
                self.commit(&mut writer, &mut progress, position)?;
                writer = self.announce(writer, &mut progress)?;
                (committed_at, uncommitted_bytes) = (Instant::now(), 0);
            }
            if stopping {
                break;
            }
            idle = behind == 0;
            if position >= self.store.size() {
                std::thread::park_timeout(POLL);
            }
        }
        Ok(())
    }

    fn commit(
        &self,
        writer: &mut Writer,
        progress: &mut Progress,
        size: u64,
    ) -> Result<(), StoreError> {
        *progress = Progress { size, last_leaf: self.leaf_before(size), ..*progress };
        writer.commit(*progress)
    }

    /// Lets searches see the last commit, once nothing erased is left in its files.
    fn announce(&self, mut writer: Writer, progress: &mut Progress) -> Result<Writer, StoreError> {
        if std::mem::take(&mut progress.needs_purge) {
            writer = writer.purge()?;
            writer.commit(*progress)?;
        }
        self.shared.committed.send_replace(Some((Arc::new(writer.reader()?), progress.size)));
        Ok(writer)
    }

    /// Indexes the items, which begin at `start`, and says whether any took a record down.
    fn take(
        &self,
        writer: &mut Writer,
        items: &[FeedItem],
        progress: &mut Progress,
        start: u64,
    ) -> Result<bool, StoreError> {
        let view = self.store.view()?;
        // Records from before `start` whose documents are out of date. Later ones are made from an
        // index that already has all of these items.
        let mut stale = BTreeSet::new();
        let is_takedown = |item: &&FeedItem| item.entry.known_kind() == Some(Kind::Takedown);
        let erased: Vec<Name> = items
            .iter()
            .filter(is_takedown)
            .filter_map(|item| item.content.record()?.subject())
            .collect();
        if !erased.is_empty() {
            // Only what is committed can be searched.
            self.commit(writer, progress, start)?;
            let reader = writer.reader()?;
            for name in &erased {
                stale.extend(reader.dependents(*name)?);
            }
        }
        for item in items {
            for name in item
                .content
                .record()
                .map_or(Ok(Vec::new()), |record| self.affected_by(&view, record))?
            {
                stale.extend(view.record(name)?.map(|row| row.first));
            }
            self.add(writer, &view, item)?;
        }
        for first in stale.range(..start) {
            writer.remove(*first);
            self.add(writer, &view, &self.store.item(*first)?)?;
        }
        Ok(!erased.is_empty())
    }

    /// The records whose standing this one can change.
    fn affected_by(&self, view: &View, record: &Record) -> Result<Vec<Name>, StoreError> {
        let mut names: Vec<Name> = record.names("supersedes").collect();
        let Some(subject) = record.subject().filter(|_| record.kind() != Some(Kind::Attestation))
        else {
            return Ok(names);
        };
        names.push(subject);
        // Retracting a trial changes the verdicts of its schema.
        if let Some(trial) = view.record(subject)?.filter(|row| row.kind() == Some(Kind::Trial)) {
            names.extend(
                self.store.item(trial.first)?.content.record().and_then(|trial| trial.subject()),
            );
        }
        Ok(names)
    }

    /// Adds the item's record, if the item is its first entry and it has not been erased.
    fn add(&self, writer: &Writer, view: &View, item: &FeedItem) -> Result<(), StoreError> {
        let FeedItem { entry, content, .. } = item;
        let row = view
            .record(entry.name)?
            .filter(|row| row.first == entry.index && row.takedown.is_none());
        let (Some(row), Some(record)) = (row, content.record()) else { return Ok(()) };
        let withdrawn = view.withdrawn(entry.name, row.kind(), row.publisher)?;
        let mut document = Document {
            first: row.first,
            record: record.clone(),
            publisher: row.publisher,
            withdrawn: withdrawn.is_some(),
            verdicts: Vec::new(),
            depends_on: Vec::new(),
        };
        if let Some(Withdrawn::Superseded(successor)) = withdrawn {
            document.depends_on.push(successor.name);
        }
        if row.kind() == Some(Kind::DedupSchema) {
            for trial in view.trials(entry.name, u64::MAX).take(TRIALS) {
                let trial = self.store.item(trial?.index)?;
                let verdict = trial.content.record().and_then(|trial| trial.get("verdict"));
                let unseen =
                    verdict.filter(|verdict| document.verdicts.iter().all(|seen| seen != verdict));
                document.verdicts.extend(unseen.map(str::to_owned));
                document.depends_on.push(trial.entry.name);
            }
        }
        writer.add(&document)
    }
}
