//! The interface that SQLite and PostgreSQL each implement for a schema trial.

use std::time::Duration;

use super::sql::Statement;
use crate::trial::error::TrialError;
use crate::trial::moves::Worker;

/// How long one statement may run. Time spent waiting for the other worker does not count.
pub const STATEMENT_DEADLINE: Duration = Duration::from_secs(5);

/// Each worker has a connection of its own, and at most one statement under way on it.
pub trait Database {
    /// The engine and its major version.
    fn name(&self) -> String;

    /// Puts the database back to its state after the setup. If it cannot, it empties the database
    /// and returns `NeedsSetup`.
    fn reset(&mut self) -> Result<Reset, TrialError>;

    /// Called after the setup has run, so that the engine can prepare a quicker reset than running
    /// it again.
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

    /// The table and name of each column of a unique key that a caller could leave NULL.
    fn nullable_unique_columns(&mut self) -> Result<Vec<(String, String)>, TrialError>;

    /// Whether transactions that write can never overlap.
    fn has_single_writer(&self) -> bool {
        false
    }

    /// On an engine with a single writer, copies every table for this worker alone. Returns common
    /// table expressions that put the copies in the tables' place, if there are any.
    fn copy_tables(&mut self, _: Worker) -> Result<Option<String>, TrialError> {
        Ok(None)
    }
}

#[derive(PartialEq, Eq)]
pub enum Reset {
    Ready,
    NeedsSetup,
}

#[derive(Clone)]
pub enum Work {
    Sql(Box<Statement>, Arguments),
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
    /// What the database's own clock says, if the SQL ever asks it.
    pub clock: Option<Times>,
}

/// In milliseconds since 1970.
#[derive(Clone, Copy)]
pub struct Times {
    pub transaction: i64,
    pub statement: i64,
}

pub enum Progress {
    Blocked,
    Done(Reply),
}

pub enum Reply {
    Rows {
        touched: bool,
        first: Option<Row>,
        answer: Answer,
    },
    UniqueViolation,
    /// The database aborted the transaction, and a retry may work. The text is ours, so that it is
    /// the same on every server.
    Aborted(&'static str),
    /// Any other error, in the database's words.
    Error(String),
}

/// Whether a gate's row means that the gate was won. With several rows, the greatest answer counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    /// A computed 0 or NULL. It wins the gate, as any row does, but its author may have meant no.
    Zero,
    Yes,
    Unclear,
}

/// One column of a row, as far as a gate cares.
#[derive(Clone, Copy)]
pub enum Cell {
    /// A boolean that the statement worked out. NULL is not true.
    Test(bool),
    /// A table's boolean column.
    Flag(bool),
    /// Any other expression that gave 0 or NULL.
    Zero,
    Other,
}

impl Answer {
    /// If a row has several columns, only a computed boolean decides. So `RETURNING *` wins,
    /// whatever the row's stored booleans are.
    pub fn of(row: &[Cell]) -> Self {
        let has = |truth| row.iter().any(|cell| matches!(cell, Cell::Test(it) if *it == truth));
        match (row, has(true), has(false)) {
            (_, true, true) => Self::Unclear,
            ([Cell::Flag(false)], ..) | (_, _, true) => Self::No,
            ([Cell::Zero], ..) => Self::Zero,
            _ => Self::Yes,
        }
    }
}

/// Columns in an engine's own encoding, good only for comparing.
pub type Row = Vec<Option<Vec<u8>>>;

pub fn deadline_passed() -> TrialError {
    let seconds = STATEMENT_DEADLINE.as_secs();
    TrialError::Invalid(format!("a statement was stopped at its deadline of {seconds} seconds"))
}

pub fn left_open() -> TrialError {
    TrialError::Invalid("a transaction was left open: end it with COMMIT".into())
}
