//! The two workers' sessions, watched from a third connection that asks who waits for whom.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio_postgres::{Client, Statement};

use super::scratch::{Scratch, own_statement};
use super::session::Session;
use crate::trial::error::TrialError;
use crate::trial::moves::Worker;
use crate::trial::schema::database::{Progress, STATEMENT_DEADLINE, deadline_passed};

/// How often to ask PostgreSQL whether a worker is blocked. Only its answer decides that, never the
/// time that has passed.
const FIRST_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_millis(20);

pub struct Workers<'a> {
    scratch: &'a Scratch,
    cancel: &'a AtomicBool,
    owner: Client,
    waits_for: Statement,
    pub sessions: [Session; 2],
    pub major_version: i32,
}

impl<'a> Workers<'a> {
    pub async fn connect(scratch: &'a Scratch, cancel: &'a AtomicBool) -> Result<Self, TrialError> {
        let owner = scratch.create().await?;
        let version = "SELECT current_setting('server_version_num')::int / 10000";
        let major_version = own_statement(owner.query_one(version, &[])).await?.get(0);
        let waits_for =
            "SELECT $2 = ANY (pg_blocking_pids($1) || pg_safe_snapshot_blocking_pids($1))";
        let waits_for = own_statement(owner.prepare(waits_for)).await?;
        let sessions = [Session::open(scratch).await?, Session::open(scratch).await?];
        Ok(Self { scratch, cancel, owner, waits_for, sessions, major_version })
    }

    /// Waits until the worker's statement is done or blocked.
    ///
    /// PostgreSQL would break a deadlock on a timer, so that its victim depends on the machine's
    /// speed. It is broken here at once, and always against the worker that has waited longer.
    pub async fn progress(&mut self, worker: Worker) -> Result<Progress, TrialError> {
        let other = worker.other();
        while self.is_blocked(worker).await? {
            if !self.sessions[other].is_running() {
                return Ok(Progress::Blocked);
            }
            if self.is_blocked(other).await? && self.is_blocked(worker).await? {
                self.cancel_for_deadlock(other).await?;
            }
        }
        self.sessions[worker].take_reply().map(Progress::Done)
    }

    /// Returns `false` only once the statement has finished.
    async fn is_blocked(&mut self, worker: Worker) -> Result<bool, TrialError> {
        let (started, mut pause) = (Instant::now(), FIRST_POLL);
        let (pid, other) = (self.sessions[worker].pid, self.sessions[worker.other()].pid);
        loop {
            if self.cancel.load(Ordering::Relaxed) {
                return Err(TrialError::Cancelled);
            }
            if self.sessions[worker].finishes_within(pause).await {
                return Ok(false);
            }
            if own_statement(self.owner.query_one(&self.waits_for, &[&pid, &other])).await?.get(0) {
                return Ok(true);
            }
            if started.elapsed() > STATEMENT_DEADLINE {
                return Err(deadline_passed());
            }
            pause = SLOWEST_POLL.min(pause * 2);
        }
    }

    async fn cancel_for_deadlock(&mut self, worker: Worker) -> Result<(), TrialError> {
        let session = &mut self.sessions[worker];
        session.is_deadlock_victim = true;
        own_statement(self.owner.execute("SELECT pg_cancel_backend($1)", &[&session.pid])).await?;
        if session.finishes_within(STATEMENT_DEADLINE).await {
            Ok(())
        } else {
            Err(deadline_passed())
        }
    }

    /// Ends a worker's server process, waits until it is gone with its locks, and connects anew.
    pub async fn replace(&mut self, worker: Worker) -> Result<(), TrialError> {
        let pid = self.sessions[worker].pid;
        let terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity($1)";
        let started = Instant::now();
        while own_statement(self.owner.execute(terminate, &[&pid])).await? > 0 {
            if started.elapsed() > STATEMENT_DEADLINE {
                return Err(deadline_passed());
            }
            tokio::time::sleep(FIRST_POLL).await;
        }
        self.sessions[worker] = Session::open(self.scratch).await?;
        Ok(())
    }

    pub async fn nullable_unique_columns(&self) -> Result<Vec<(String, String)>, TrialError> {
        let columns = "SELECT t.relname::text, c.attname::text
            FROM pg_index i JOIN pg_class t ON t.oid = i.indrelid
            JOIN pg_attribute c ON c.attrelid = t.oid
                AND c.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
            WHERE i.indisunique AND NOT c.attnotnull AND t.relnamespace = 'public'::regnamespace
                AND pg_get_indexdef(i.indexrelid) NOT LIKE '%NULLS NOT DISTINCT%'";
        let rows = own_statement(self.owner.query_typed(columns, &[])).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    pub async fn drain_ledger(&self) -> Result<Vec<String>, TrialError> {
        // No schedule has nearly this many effects, so a flood of forged rows still shows.
        let drain = "WITH gone AS (DELETE FROM cairn.ledger RETURNING left(token, 64))
            SELECT * FROM gone LIMIT 1000";
        let rows = own_statement(self.owner.query_typed(drain, &[])).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }
}
