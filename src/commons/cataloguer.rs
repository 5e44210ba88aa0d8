//! The thread that keeps the catalog behind the journal. A search waits until it covers the log as
//! of the search's arrival, and the [`Backlog`] keeps that wait short.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Backlog;
use crate::record::{Kind, Name, Record};
use crate::store::catalog::{Document, Progress, Reader, Writer};
use crate::store::journal::MAX_BATCH_LINES;
use crate::store::{AtPath, Store, StoreError, View, Withdrawn, if_whole};
use crate::wire::{Code, FeedItem, Problem};

/// The longest that a search waits for a catalog that is being rebuilt, and for one that has only a
/// backlog to go.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_WITH_A_BACKLOG: Duration = Duration::from_secs(60);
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
        let thread = super::spawn("cataloguer", move || worker.run());
        Self { shared, waker: thread.thread().clone(), thread: Mutex::new(Some(thread)) }
    }

    pub fn covered(&self) -> u64 {
        self.shared.state.borrow().committed.as_ref().map_or(0, |(_, size)| *size)
    }

    /// A reader that covers at least `size` entries, and how many it does.
    pub async fn covering(&self, size: u64) -> Result<(Arc<Reader>, u64), Problem> {
        if self.shared.wanted.fetch_max(size, Relaxed) < size {
            self.waker.unpark();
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
        self.shared.stopping.store(true, Relaxed);
        self.waker.unpark();
        let _ = self.thread.lock().take().map(JoinHandle::join);
    }
}

fn failing() -> Problem {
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
        crate::durable::if_present(std::fs::remove_dir_all(&self.folder)).at(&self.folder)?;
        let opened = Writer::open(&self.folder)?;
        tracing::warn!(why, "rebuilding the catalog");
        Ok(opened)
    }

    fn leaf_before(&self, size: u64) -> [u8; 32] {
        size.checked_sub(1).and_then(|last| self.store.tree().leaf(last)).unwrap_or_default().0
    }

    /// Returns when it is stopped, or when the files should be checked again.
    fn follow(&self) -> Result<(), StoreError> {
        let (mut writer, mut progress) = self.open()?;
        let opened_at = progress.size;
        if self.take_mended(&mut writer, &mut progress, opened_at)? {
            writer.commit(&progress)?;
        }
        let mut writer = self.announce(writer, &mut progress)?;
        let (mut position, mut committed_at) = (progress.size, Instant::now());
        let (mut idle, mut uncommitted_bytes) = (false, 0);
        while !self.shared.suspect.swap(false, Relaxed) {
            let stopping = self.shared.stopping.load(Relaxed);
            let behind =
                usize::try_from(self.store.size().saturating_sub(position)).unwrap_or(usize::MAX);
            if behind > 0 && !stopping {
                let read = if_whole(self.store.items(position, behind.min(MAX_BATCH_LINES)))?;
                let items = read.unwrap_or_default();
                if items.is_empty() {
                    progress.skipped.insert(position);
                }
                self.take(&mut writer, &items, &mut progress, position)?;
                position += items.len().max(1) as u64;
                let records = items.iter().filter_map(|item| item.content.record());
                uncommitted_bytes += records.map(|record| record.as_bytes().len()).sum::<usize>();
            }
            let has_mended = self.take_mended(&mut writer, &mut progress, position)?;
            let wanted = self.shared.wanted.load(Relaxed);
            let awaited = progress.size < wanted && wanted <= position;
            let is_enough =
                uncommitted_bytes > COMMIT_BYTES || committed_at.elapsed() > COMMIT_EVERY;
            let due = stopping || idle && behind == 0 || is_enough;
            if has_mended || position > progress.size && (awaited || due) {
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
                self.shared.backlog.set_followed(true);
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
        (progress.size, progress.last_leaf) = (size, self.leaf_before(size));
        writer.commit(progress)?;
        self.shared.backlog.indexed(size);
        Ok(())
    }

    /// Lets searches see the last commit, once nothing erased is left in its files.
    fn announce(&self, mut writer: Writer, progress: &mut Progress) -> Result<Writer, StoreError> {
        if std::mem::take(&mut progress.needs_purge) {
            writer = writer.purge()?;
            writer.commit(progress)?;
        }
        let committed = Some((Arc::new(writer.reader()?), progress.size));
        self.shared.state.send_replace(State { committed, is_failing: false });
        Ok(writer)
    }

    /// Indexes the skipped entries that can be read again, and says whether there were any.
    fn take_mended(
        &self,
        writer: &mut Writer,
        progress: &mut Progress,
        position: u64,
    ) -> Result<bool, StoreError> {
        let mut has_mended = false;
        for index in progress.skipped.clone().into_iter().filter(|it| !self.store.is_damaged(*it)) {
            if let Some(item) = if_whole(self.store.item(index))? {
                progress.skipped.remove(&index);
                writer.remove(index);
                self.take(writer, &[item], progress, position)?;
                has_mended = true;
            }
        }
        Ok(has_mended)
    }

    /// Indexes the items. The entries before `start` have been taken already.
    fn take(
        &self,
        writer: &mut Writer,
        items: &[FeedItem],
        progress: &mut Progress,
        start: u64,
    ) -> Result<(), StoreError> {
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
            match if_whole(self.store.item(*first))? {
                Some(item) => self.add(writer, &view, &item)?,
                None => drop(progress.skipped.insert(*first)),
            }
        }
        progress.needs_purge |= !erased.is_empty();
        Ok(())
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
            let trial = if_whole(self.store.item(trial.first))?;
            names.extend(trial.and_then(|trial| trial.content.record()?.subject()));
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
                let Some(trial) = if_whole(self.store.item(trial?.index))? else { continue };
                let verdict = trial.content.record().and_then(|trial| trial.get("verdict"));
                let unseen =
                    verdict.filter(|verdict| document.verdicts.iter().all(|seen| seen != verdict));
                document.verdicts.extend(unseen.map(str::to_owned));
                document.depends_on.push(trial.entry.name);
            }
        }
        let backlog = self.shared.backlog.clone();
        writer.add(&document, move || backlog.indexed(row.first + 1))
    }
}
