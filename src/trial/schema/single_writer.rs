//! Whether a pass on SQLite rests on its having one writer at a time.
//!
//! On PostgreSQL two transactions can overlap. Each writes to the latest rows and obeys their
//! constraints. But each reads only what was committed before, until it has to wait for a row that
//! the other has locked. SQLite cannot overlap transactions, so this imitates that: A's transaction
//! runs first, and B's then reads from a copy of the tables that was made before A's.

use std::collections::BTreeSet;
use std::ops::Range;

use super::database::Database;
use super::sql::Statement;
use crate::trial::error::TrialError;
use crate::trial::moves::Worker;

/// The attempts that A and B make.
const FIRST: u32 = 1;
const SECOND: u32 = 2;

pub struct StaleReads {
    /// The places in the handler of the transaction that overlaps.
    transaction: Range<usize>,
    /// Common table expressions that put the copies in the tables' place. They hide a table from
    /// a query, but not from the `INSERT`, `UPDATE` or `DELETE` that names it as its target.
    copies: Option<String>,
    /// Where A changed rows, and so holds their locks.
    locked: BTreeSet<usize>,
}

impl StaleReads {
    pub fn during(transaction: Range<usize>) -> Self {
        Self { transaction, copies: None, locked: BTreeSet::new() }
    }

    /// Called as the statement at `place` is about to run.
    pub fn before(
        &mut self,
        attempt: u32,
        place: usize,
        statement: &mut Statement,
        database: &mut dyn Database,
    ) -> Result<(), TrialError> {
        if (attempt, place) == (FIRST, self.transaction.start) {
            self.copies = database.copy_tables(Worker::B)?;
        }
        let is_query = statement.writes() || statement.verb() == "select";
        if let Some(copies) = self.copies_for(attempt, place).filter(|_| is_query) {
            statement.for_sqlite = with(copies, &statement.for_sqlite).into();
        }
        Ok(())
    }

    /// Called after the statement has run. Returns whether it was one of B's reads from the copies,
    /// which sees exactly what A saw.
    pub fn after(
        &mut self,
        attempt: u32,
        place: usize,
        statement: &Statement,
        touched: bool,
    ) -> bool {
        if attempt == FIRST && touched && statement.writes() {
            self.locked.insert(place);
        }
        if self.copies_for(attempt, place).is_none() {
            return false;
        }
        let upserts = statement.says(&["do", "update"]) || statement.says(&["or", "replace"]);
        let adds_its_own_row = statement.verb() == "insert" && touched && !upserts;
        if self.locked.contains(&place) && !adds_its_own_row {
            // On PostgreSQL, B would have waited here for A to commit, and would then see A's rows.
            self.copies = None;
        }
        !statement.writes()
    }

    fn copies_for(&self, attempt: u32, place: usize) -> Option<&str> {
        self.copies.as_deref().filter(|_| attempt == SECOND && self.transaction.contains(&place))
    }
}

/// Puts common table expressions ahead of those that `sql` has.
fn with(ours: &str, sql: &str) -> String {
    fn after<'a>(keyword: &str, sql: &'a str) -> Option<&'a str> {
        let (first, rest) = sql.trim_start().split_once(char::is_whitespace)?;
        first.eq_ignore_ascii_case(keyword).then_some(rest)
    }
    match after("with", sql) {
        // SQLite needs no RECURSIVE for a query to be so.
        Some(theirs) => format!("WITH {ours}, {}", after("recursive", theirs).unwrap_or(theirs)),
        None => format!("WITH {ours} {sql}"),
    }
}
