//! The thread that checks the journal. It tests that the journal can be written, and reads all of
//! it over and over, so that damage is found while the backups are still good.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::commons::threads::{Requests, Responder};
use crate::store::journal::MAX_BATCH_LINES;
use crate::store::{Store, StoreError};
use crate::wire::Problem;

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The scan reads for this long at a time.
const SCAN_SLICE: Duration = Duration::from_millis(50);
/// After each slice, the scan rests for this multiple of the slice's time. After a whole round, it
/// rests for the second multiple of the round's time. So a small journal is read every few seconds,
/// and a large one a few times a day.
const REST_IN_A_ROUND: u32 = 20;
const REST_AFTER_A_ROUND: u32 = 1_000;

pub struct JournalChecker(Responder<()>);

impl JournalChecker {
    pub fn start(store: Arc<Store>) -> Self {
        let scan = Scan { position: 0, worked: Duration::ZERO, due: Instant::now() };
        let worker = Worker { store, scan, trouble: None };
        Self(Responder::start("journal_checker", move |requests| worker.run(&requests)))
    }

    /// Whether the journal can be written, by a check that begins after this call.
    pub async fn check(&self) -> Result<(), Problem> {
        self.0.ask().await
    }

    pub fn stop(&self) {
        self.0.stop();
    }
}

struct Worker {
    store: Arc<Store>,
    scan: Scan,
    /// The last thing logged, so that lasting trouble is logged once.
    trouble: Option<String>,
}

struct Scan {
    position: u64,
    /// The time spent reading in this round.
    worked: Duration,
    due: Instant,
}

impl Worker {
    fn run(mut self, requests: &Requests<()>) {
        let mut is_warming_up = true;
        loop {
            // An error only ends the warm-up. A read that needs the same data will meet it and
            // report it.
            is_warming_up = is_warming_up && self.store.journal().warm_up().unwrap_or(false);
            if !is_warming_up && self.scan.due <= Instant::now() {
                self.scan.read_some(&self.store);
            }
            let wait = if is_warming_up { Duration::ZERO } else { CHECK_EVERY };
            let Some(callers) = requests.next(wait) else { return };
            if !is_warming_up || !callers.is_empty() {
                callers.answer(&self.check_up());
            }
        }
    }

    fn check_up(&mut self) -> Result<(), Problem> {
        // Read the damaged lines again, up to the first that still fails. One that has been
        // repaired is taken off the list by that.
        let _still_damaged =
            self.store.damaged_lines().into_iter().find(|index| self.store.item(*index).is_err());
        let checked = self.store.check_up();
        let trouble = checked.as_ref().err().map(StoreError::to_string);
        match (&trouble, &self.trouble) {
            (Some(now), before) if Some(now) != before.as_ref() => {
                tracing::error!(error = %now, "the journal cannot be written");
            }
            (None, Some(_)) => tracing::info!("the journal can be written again"),
            _ => {}
        }
        self.trouble = trouble;
        checked.map_err(|error| crate::commons::explain(&error))
    }
}

impl Scan {
    /// Reads on for one slice of time. The store itself notes any line that is damaged, or that
    /// should have been erased.
    fn read_some(&mut self, store: &Store) {
        let began = Instant::now();
        while self.position < store.size() && began.elapsed() < SCAN_SLICE {
            match store.items(self.position, MAX_BATCH_LINES) {
                Ok(items) => self.position += items.len() as u64,
                Err(StoreError::DamagedLine { .. }) => self.position += 1,
                // The check-up reports a journal that does not answer.
                Err(_) => break,
            }
        }
        let slice = began.elapsed().min(2 * SCAN_SLICE);
        self.worked += slice;
        let mut rest = slice * REST_IN_A_ROUND;
        if self.position >= store.size() {
            rest = std::mem::take(&mut self.worked) * REST_AFTER_A_ROUND;
            self.position = 0;
        }
        self.due = Instant::now() + rest;
    }
}
