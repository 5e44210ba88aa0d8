//! The one thread that writes. It takes whatever is waiting and never waits for more, so a lone
//! request is synced at once, and many requests share one sync.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::admission::{Candidate, Receipt};
use crate::commons::background::backlog::{Backlog, Room};
use crate::commons::threads::{WorkerThread, stopping};
use crate::commons::{Clock, Metrics, Quota, Settings};
use crate::log::{Entry, Time};
use crate::record::Kind;
use crate::standing::Facts;
use crate::store::journal::Appended;
use crate::store::{Batch, Diligence, Store, StoreError};
use crate::wire::{Code, Content, Envelope, FeedItem, Problem};

/// A batch stops growing at this many items. One request's items are never split between batches.
const BATCH_ITEMS: usize = 64;
/// Requests that may wait. More are refused, so the queue cannot grow.
const QUEUE: usize = 2_048;
/// How often an idle sequencer tries recovery and looks for other servers' entries.
const TICK: Duration = Duration::from_millis(250);
const TIDY_QUOTA_EVERY: Duration = Duration::from_secs(60);

pub type Outcome = Result<Receipt, Problem>;

enum Job {
    Publish(Vec<Candidate>, Room, oneshot::Sender<Vec<Outcome>>),
    Refresh(oneshot::Sender<Result<(), Problem>>),
    /// Entries that another commons admitted.
    Copy(Vec<FeedItem>, oneshot::Sender<Result<(), StoreError>>),
    Stop,
}

pub struct Sequencer {
    jobs: SyncSender<Job>,
    size: watch::Receiver<u64>,
    thread: WorkerThread,
}

/// What the sequencer works with.
pub struct Shared {
    pub store: Arc<Store>,
    pub settings: Arc<Settings>,
    pub quota: Arc<Quota>,
    pub metrics: Arc<Metrics>,
    pub clock: Arc<Clock>,
    pub backlog: Arc<Backlog>,
}

impl Sequencer {
    pub fn start(shared: Shared) -> Self {
        let (jobs, queue) = mpsc::sync_channel(QUEUE);
        let (announce, size) = watch::channel(shared.store.size());
        let worker = Worker { shared, announce, trouble: None };
        let thread = WorkerThread::start("sequencer", move || worker.run(&queue));
        Self { jobs, size, thread }
    }

    /// One outcome for each candidate, in order.
    pub async fn publish(
        &self,
        candidates: Vec<Candidate>,
        room: Room,
    ) -> Result<Vec<Outcome>, Problem> {
        self.ask(|reply| Job::Publish(candidates, room, reply)).await
    }

    pub async fn refresh(&self) -> Result<(), Problem> {
        self.ask(Job::Refresh).await?
    }

    pub fn copy(&self, items: Vec<FeedItem>) -> Result<(), StoreError> {
        let (reply, answer) = oneshot::channel();
        // If the job is not taken, its reply is dropped, and that is reported below.
        let _ = self.jobs.send(Job::Copy(items, reply));
        answer.blocking_recv().unwrap_or(Err(StoreError::NeedsRecovery))
    }

    pub async fn grown_past(&self, size: u64) {
        // An error means that the sequencer has stopped, and there is no more to wait for.
        let _ = self.size.clone().wait_for(|now| *now > size).await;
    }

    pub fn is_running(&self) -> bool {
        self.size.has_changed().is_ok()
    }

    pub fn stop(&self) {
        self.thread.stop(|| drop(self.jobs.send(Job::Stop)));
    }

    async fn ask<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Result<T, Problem> {
        let (reply, answer) = oneshot::channel();
        let is_full = |_| Problem::new(Code::Unavailable, "The write queue is full.");
        self.jobs.try_send(job(reply)).map_err(is_full)?;
        answer.await.map_err(|_| stopping())
    }
}

struct Worker {
    shared: Shared,
    announce: watch::Sender<u64>,
    /// The error that stops it from writing, and the time of the last attempt.
    trouble: Option<(String, Instant)>,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) {
        let (mut is_stopping, mut tidied) = (false, Instant::now());
        while !is_stopping {
            let mut next = match queue.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let diligence = if next.is_none() { Diligence::Thorough } else { Diligence::Quick };
            let (mut candidates, mut publishers, mut readers) =
                (Vec::new(), Vec::new(), Vec::new());
            while let Some(job) = next {
                match job {
                    Job::Publish(items, room, reply) => {
                        publishers.push((items.len(), room, reply));
                        candidates.extend(items);
                    }
                    Job::Refresh(reply) => readers.push(reply),
                    Job::Copy(items, reply) => drop(reply.send(self.copy(items))),
                    Job::Stop => is_stopping = true,
                }
                let full = candidates.len() >= BATCH_ITEMS || readers.len() >= QUEUE;
                next = if full { None } else { queue.try_recv().ok() };
            }
            // Records are written even if their caller has disconnected. Its retry will get the
            // receipt.
            let current = self.prepare(diligence);
            readers.into_iter().for_each(|reply| drop(reply.send(current.clone())));
            let mut outcomes = match current {
                Ok(()) => self.sequence(&mut candidates).into_iter(),
                Err(problem) => vec![Err(problem); candidates.len()].into_iter(),
            };
            let size = self.shared.store.size();
            for (count, room, reply) in publishers {
                self.shared.backlog.hold(room, size);
                let _ = reply.send(outcomes.by_ref().take(count).collect());
            }
            self.announce.send_if_modified(|announced| std::mem::replace(announced, size) != size);
            if tidied.elapsed() > TIDY_QUOTA_EVERY {
                self.shared.quota.tidy();
                tidied = Instant::now();
            }
        }
    }

    /// Runs any recovery that is due, and reads what other servers have written. Fails if this
    /// server may still be behind them.
    fn prepare(&mut self, diligence: Diligence) -> Result<(), Problem> {
        let store = self.shared.store.clone();
        let may_retry = self.trouble.as_ref().is_none_or(|(_, tried)| tried.elapsed() >= TICK);
        let settled = if store.needs_recovery() && may_retry {
            store.journal().check_writable().and_then(|()| store.recover())
        } else {
            store.erase_what_came_back()
        };
        if let Err(error) = settled {
            self.note(&error);
        }
        if !store.journal().is_shared() {
            return Ok(());
        }
        match store.catch_up(diligence).inspect_err(|error| self.note(error)) {
            // While the standby is not confirming, no server acknowledges a publish, so reads here
            // miss nothing.
            Ok(()) | Err(StoreError::Unreplicated) => Ok(()),
            Err(error) => Err(crate::commons::explain(&error)),
        }
    }

    /// Logs trouble once, however long it lasts.
    fn note(&mut self, error: &dyn std::error::Error) {
        let cause = error.to_string();
        if self.trouble.as_ref().is_none_or(|(known, _)| *known != cause) {
            tracing::error!(%error, "cannot publish");
        }
        self.trouble = Some((cause, Instant::now()));
    }

    fn sequence(&mut self, candidates: &mut [Candidate]) -> Vec<Outcome> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let problem = match self.try_to_append(candidates) {
            Ok(outcomes) => return outcomes,
            Err(problem) => problem,
        };
        // The write failed. Records that were published earlier still get their receipts, and the
        // rest get the error.
        let answer = |candidate: &Candidate| {
            let earlier = self.earlier(&self.shared.store.batch()?, candidate)?;
            earlier.ok_or_else(|| problem.clone())
        };
        candidates.iter().map(answer).collect()
    }

    fn try_to_append(&mut self, candidates: &mut [Candidate]) -> Result<Vec<Outcome>, Problem> {
        if let Err(jump) = self.shared.clock.check() {
            self.note(&jump);
            return Err(Problem::new(Code::Unavailable, jump.to_string()));
        }
        let appended = self.shared.store.check_writable().and_then(|()| self.append(candidates));
        match &appended {
            Ok(outcomes) => {
                // Only a write shows that the trouble is over.
                let has_written = outcomes.iter().flatten().any(|receipt| !receipt.replayed);
                if has_written && self.trouble.take().is_some() {
                    tracing::info!("publishing again");
                }
            }
            Err(StoreError::NeedsRecovery) => {}
            Err(error) => self.note(error),
        }
        appended.map_err(|error| crate::commons::explain(&error))
    }

    fn append(&self, candidates: &mut [Candidate]) -> Result<Vec<Outcome>, StoreError> {
        loop {
            let mut batch = self.shared.store.batch()?;
            let (start, mut outcomes) = (batch.next_index(), Vec::with_capacity(candidates.len()));
            for candidate in &mut *candidates {
                outcomes.push(match self.judge(&batch, candidate) {
                    Ok(None) => Ok(enter(&mut batch, candidate, self.shared.clock.now())?),
                    Ok(Some(replay)) => Ok(replay),
                    Err(refusal) => Err(refusal),
                });
            }
            let (added, began) = (batch.next_index() - start, Instant::now());
            if self.shared.store.commit(batch)? == Appended::Durably {
                if added > 0 {
                    self.shared.metrics.sync_seconds.observe(began.elapsed().as_secs_f64());
                    self.shared.metrics.batch_size.observe(added as f64);
                    self.shared.metrics.entries.inc_by(added);
                }
                return Ok(outcomes);
            }
            // Another server won the race. What it wrote may change every verdict.
            self.shared.store.catch_up(Diligence::Thorough)?;
            if self.shared.store.size() == start {
                return Err(StoreError::Unusable(
                    "the journal refuses an entry that the index lacks".into(),
                ));
            }
        }
    }

    /// A replay, a refusal, or `None` for a new entry.
    fn judge(&self, batch: &Batch, candidate: &mut Candidate) -> Result<Option<Receipt>, Problem> {
        if let Some(replay) = self.earlier(batch, candidate)? {
            return Ok(Some(replay));
        }
        let (view, commons) = (batch.view(), self.shared.store.journal().log_key().key());
        let policy = self.shared.settings.in_force(&self.shared.store);
        let author = policy.admit(view, commons, candidate, self.shared.clock.now())?;
        let Envelope { record, signer, .. } = &candidate.envelope;
        // Takedowns and bans are not rate limited, since undoing a flood may take as many entries
        // as the flood had.
        let moderates = matches!(record.kind(), Some(Kind::Takedown | Kind::Ban));
        if !candidate.paid && !moderates {
            let is_new =
                record.kind() == Some(Kind::Profile) && view.declaration(*signer)?.is_none();
            self.shared.quota.spend_entry(author, is_new, candidate.from)?;
            candidate.paid = true;
        }
        Ok(None)
    }

    fn earlier(&self, batch: &Batch, candidate: &Candidate) -> Result<Option<Receipt>, Problem> {
        let entry = |index| match batch.entry(index) {
            Some(entry) => Ok(entry.clone()),
            None => self.shared.store.entry(index),
        };
        let precedent = self.shared.settings.precedent(
            batch.view(),
            &candidate.envelope,
            self.shared.clock.now(),
        )?;
        precedent.map(|precedent| precedent.answer(entry)).transpose()
    }

    fn copy(&self, items: Vec<FeedItem>) -> Result<(), StoreError> {
        let mut batch = self.shared.store.batch()?;
        for item in items {
            // Recovery may have found some of them in the journal since they were fetched.
            if item.entry.index == batch.next_index() {
                batch.push(item)?;
            }
        }
        self.shared.store.commit(batch).map(drop)
    }
}

fn enter(batch: &mut Batch, candidate: &Candidate, now: Time) -> Result<Receipt, StoreError> {
    let envelope = &candidate.envelope;
    let entry = Entry {
        index: batch.next_index(),
        kind: envelope.record.kind_word().to_owned(),
        name: envelope.record.name(),
        signature: envelope.signature,
        signer: envelope.signer,
        time: batch.next_time(now),
    };
    let content = Content::Record(Arc::new(envelope.record.clone()));
    batch.push(FeedItem { entry: entry.clone(), content, key_digest: envelope.key_digest() })?;
    Ok(Receipt { entry, replayed: false })
}
