//! What a trial asks of an engine.

use std::time::Duration;

use super::error::TrialError;
use super::report::Worker;
use super::sql::Statement;

/// How long one statement may run. Time spent waiting for the other worker does not count.
pub const STATEMENT_DEADLINE: Duration = Duration::from_secs(5);

/// Each worker has a connection of its own, and at most one statement under way on it.
pub trait Database {
    /// The engine and its major version.
    fn name(&self) -> String;

    /// Puts the database back as the setup left it or, failing that, as the setup found it.
    fn reset(&mut self) -> Result<Reset, TrialError>;

    /// Called once the setup has run, in case there is a quicker way back than to run it again.
    fn remember_setup(&mut self) -> Result<(), TrialError>;

    /// Returns when the work is done, or when the database says that it waits for the other worker.
    fn start(&mut self, worker: Worker, work: Work) -> Result<Progress, TrialError>;

    /// Like `start`, for the work that was last reported blocked.
    fn resume(&mut self, worker: Worker) -> Result<Progress, TrialError>;

    fn roll_back(&mut self, worker: Worker) -> Result<(), TrialError>;

    /// Frees what a session holds between transactions. Fails if one is still open.
    fn end_session(&mut self, worker: Worker) -> Result<(), TrialError>;

    /// Drops the connection, and returns once the database has noticed.
    fn kill(&mut self, worker: Worker) -> Result<(), TrialError>;

    /// The tokens committed to the ledger since the last reset.
    fn ledger(&mut self) -> Result<Vec<String>, TrialError>;
}

#[derive(PartialEq, Eq)]
pub enum Reset {
    Ready,
    NeedsSetup,
}

#[derive(Clone)]
pub enum Work {
    Sql(Statement, Arguments),
    /// Writes this token to the ledger.
    Effect(String),
}

#[derive(Clone)]
pub struct Arguments {
    pub scope: String,
    pub key: String,
    pub hash: String,
    pub attempt: String,
    pub now: i64,
}

pub enum Progress {
    Blocked,
    Done(Reply),
}

pub enum Reply {
    Rows {
        touched: bool,
        first: Option<Row>,
    },
    UniqueViolation,
    /// The database gave up on the transaction, in these words of ours. Trying again may work.
    Aborted(&'static str),
}

/// Columns in an engine's own encoding, good only for comparing.
pub type Row = Vec<Option<Vec<u8>>>;

pub fn overdue() -> TrialError {
    let seconds = STATEMENT_DEADLINE.as_secs();
    TrialError::Invalid(format!("a statement was stopped at its deadline of {seconds} seconds"))
}

pub fn left_open() -> TrialError {
    TrialError::Invalid("a transaction was left open: end it with COMMIT".into())
}

/// 128 bits that the schema's SQL cannot guess.
pub fn secret() -> Result<String, TrialError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| TrialError::Environment(format!("could not get random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}
