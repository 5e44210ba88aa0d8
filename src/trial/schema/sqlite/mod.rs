//! Trials on embedded SQLite, in WAL mode, in a temporary folder.

mod clock;
mod guard;
mod sandbox;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, io, thread};

use self::guard::Guard;
use self::sandbox::Sandbox;
use super::database::{Database, Progress, Reset, Work, deadline_passed, left_open};
use super::design::Design;
use super::suite;
use crate::trial::error::TrialError;
use crate::trial::moves::Worker;
use crate::trial::report::Report;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// SQLite recurses over expressions, as deep as its limits allow.
const STACK_BYTES: usize = 16 << 20;

/// SQLite can be interrupted only between instructions, and a single instruction can be made to
/// take very long. So the trial runs on its own thread, which this one can stop waiting for.
pub fn run(design: &Design, cancel: &AtomicBool) -> Result<Report, TrialError> {
    let folder = tempfile::Builder::new().prefix("cairn-trial-").tempdir().map_err(no_room)?;
    let guard = Arc::new(Guard::default());
    let mut database = Sqlite::new(folder.path().join("trial.db"), guard.clone());
    let (design, (sender, receiver)) = (design.clone(), mpsc::channel());
    let trial = move || {
        let result = suite::play_all(&design, &mut database, TIME_LIMIT);
        drop(database);
        let _ = sender.send(result);
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(trial).map_err(no_room)?;
    loop {
        if cancel.load(Ordering::Relaxed) {
            guard.stop();
        }
        match receiver.recv_timeout(Duration::from_millis(20)) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) if !guard.is_stuck() => {}
            Err(RecvTimeoutError::Timeout) => return Err(deadline_passed()),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(TrialError::Environment("the trial's thread failed".into()));
            }
        }
    }
}

fn no_room(error: io::Error) -> TrialError {
    TrialError::Environment(format!("could not make a temporary database (see TMPDIR): {error}"))
}

struct Sqlite {
    path: PathBuf,
    guard: Arc<Guard>,
    /// The file as the setup left it.
    template: Option<Vec<u8>>,
    /// Reads the ledger, and keeps the write-ahead log open while workers come and go.
    ledger_reader: Option<Sandbox>,
    sessions: [Option<Sandbox>; 2],
    /// Each worker's blocked work. SQLite has no queue for locks, so it is tried again after each
    /// move.
    blocked: [Option<Work>; 2],
}

impl Sqlite {
    fn new(path: PathBuf, guard: Arc<Guard>) -> Self {
        let (sessions, blocked) = Default::default();
        Self { path, guard, template: None, ledger_reader: None, sessions, blocked }
    }

    fn open(&self) -> Result<Sandbox, TrialError> {
        Sandbox::open(&self.path, &self.guard)
    }

    fn session(&mut self, worker: Worker) -> Result<&Sandbox, TrialError> {
        let session = self.sessions[worker].take().map_or_else(|| self.open(), Ok)?;
        Ok(self.sessions[worker].insert(session))
    }
}

impl Database for Sqlite {
    fn name(&self) -> String {
        format!("SQLite {}", rusqlite::version_number() / 1_000_000)
    }

    fn reset(&mut self) -> Result<Reset, TrialError> {
        // Closing the last connection folds the log into the file and removes it.
        (self.sessions, self.blocked, self.ledger_reader) = Default::default();
        let Some(template) = &self.template else {
            self.open()?.create_ledger()?;
            return Ok(Reset::NeedsSetup);
        };
        // A new file, since some file systems flush one that is truncated and written again.
        fs::remove_file(&self.path)
            .and_then(|()| fs::write(&self.path, template))
            .map_err(no_room)?;
        self.ledger_reader = Some(self.open()?);
        Ok(Reset::Ready)
    }

    fn remember_setup(&mut self) -> Result<(), TrialError> {
        self.template = Some(fs::read(&self.path).map_err(no_room)?);
        Ok(())
    }

    fn start(&mut self, worker: Worker, work: Work) -> Result<Progress, TrialError> {
        let progress = self.session(worker)?.execute(&work)?;
        self.blocked[worker] = matches!(progress, Progress::Blocked).then_some(work);
        Ok(progress)
    }

    fn resume(&mut self, worker: Worker) -> Result<Progress, TrialError> {
        let work = self.blocked[worker].take().expect("only a blocked worker is resumed");
        self.start(worker, work)
    }

    fn roll_back(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.sessions[worker].as_ref().map_or(Ok(()), Sandbox::roll_back)
    }

    fn end_session(&mut self, worker: Worker) -> Result<(), TrialError> {
        match self.sessions[worker].take() {
            Some(session) if session.in_transaction() => Err(left_open()),
            _ => Ok(()),
        }
    }

    fn kill(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.sessions[worker] = None;
        Ok(())
    }

    fn ledger(&mut self) -> Result<Vec<String>, TrialError> {
        self.ledger_reader.take().map_or_else(|| self.open(), Ok)?.ledger()
    }

    fn nullable_unique_columns(&mut self) -> Result<Vec<(String, String)>, TrialError> {
        self.open()?.nullable_unique_columns()
    }

    fn has_single_writer(&self) -> bool {
        true
    }

    fn copy_tables(&mut self, worker: Worker) -> Result<Option<String>, TrialError> {
        self.session(worker)?.copy_tables()
    }
}
