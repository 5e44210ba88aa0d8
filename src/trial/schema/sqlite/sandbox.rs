//! A SQLite connection on which a stranger's SQL can reach no file, no extension and no ledger,
//! and can spend only so much time, memory and disk.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rusqlite::config::DbConfig;
use rusqlite::hooks::AuthContext;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, ToSql, ffi};

use super::clock::Clock;
use super::guard::{Guard, INSTRUCTIONS_PER_CHECK, LEDGER, MAX_INSTRUCTIONS, Running};
use crate::trial::error::{TrialError, one_line};
use crate::trial::schema::database::{
    Answer, Arguments, Cell, Progress, Reply, Row, Work, deadline_passed,
};
use crate::trial::schema::sql::Shape;

const MAX_VALUE_BYTES: i32 = 128 * 1024;
/// 16 MiB of database, and 256 MiB of memory, which is also where sorting happens.
const SETTINGS: &str = "PRAGMA synchronous = OFF; PRAGMA max_page_count = 4096;
    PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = 268435456;";
/// SQLite lets a primary key be NULL too, but only one of several columns is likely to be left out.
const NULLABLE_UNIQUE_COLUMNS: &str = "SELECT t.name, c.name
    FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) part,
        pragma_table_info(t.name) c
    WHERE t.type = 'table' AND i.[unique] AND c.name = part.name AND NOT c.[notnull]
        AND (i.origin <> 'pk' OR (SELECT count(*) FROM pragma_index_info(i.name)) > 1)";

pub struct Sandbox {
    connection: Connection,
    guard: Arc<Guard>,
    /// Installed once the SQL is known to need it.
    clock: OnceCell<Arc<Clock>>,
}

impl Sandbox {
    pub fn open(path: &Path, guard: &Arc<Guard>) -> Result<Self, TrialError> {
        let connection = Connection::open(path).and_then(|connection| confine(connection, guard));
        Ok(Self {
            connection: connection.map_err(broken)?,
            guard: guard.clone(),
            clock: OnceCell::new(),
        })
    }

    pub fn create_ledger(&self) -> Result<(), TrialError> {
        let sql = format!("PRAGMA journal_mode = WAL; CREATE TABLE {LEDGER} (token TEXT)");
        self.connection.execute_batch(&sql).map_err(broken)
    }

    pub fn ledger(&self) -> Result<Vec<String>, TrialError> {
        let sql = format!("SELECT token FROM main.{LEDGER}");
        let mut statement = self.connection.prepare(&sql).map_err(broken)?;
        statement.query_map([], |row| row.get(0)).and_then(Iterator::collect).map_err(broken)
    }

    pub fn in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    pub fn roll_back(&self) -> Result<(), TrialError> {
        if self.in_transaction() {
            self.connection.execute_batch("ROLLBACK").map_err(broken)?;
        }
        Ok(())
    }

    pub fn nullable_unique_columns(&self) -> Result<Vec<(String, String)>, TrialError> {
        let mut statement = self.connection.prepare(NULLABLE_UNIQUE_COLUMNS).map_err(broken)?;
        statement.query_map([], |row| row.try_into()).and_then(Iterator::collect).map_err(broken)
    }

    pub fn copy_tables(&self) -> Result<Option<String>, TrialError> {
        let listing = "SELECT printf('\"%w\"', name) FROM sqlite_schema
            WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%' AND name <> ?1";
        let mut listing = self.connection.prepare(listing).map_err(broken)?;
        let tables: Vec<String> = listing
            .query_map([LEDGER], |row| row.get(0))
            .and_then(Iterator::collect)
            .map_err(broken)?;
        let mut copies = Vec::new();
        for (number, table) in tables.iter().enumerate() {
            // A view is the schema's own SQL, so this is confined like the rest of it.
            let copy = format!("CREATE TEMP TABLE cairn_copy_{number} AS SELECT * FROM {table}");
            let (copied, _) = self.guard.run(true, || self.connection.execute_batch(&copy));
            copied.map_err(|error| TrialError::Invalid(one_line(&error.to_string())))?;
            copies.push(format!("{table} AS (SELECT * FROM cairn_copy_{number})"));
        }
        Ok((!copies.is_empty()).then(|| copies.join(", ")))
    }

    pub fn execute(&self, work: &Work) -> Result<Progress, TrialError> {
        let (result, ran) = self.guard.run(matches!(work, Work::Sql(..)), || match work {
            Work::Sql(statement, arguments) => {
                let Arguments { scope, key, hash, attempt, now, clock } = arguments;
                if let Some(times) = clock {
                    self.clock()?.set(times.statement);
                }
                let values: [&dyn ToSql; 5] = [scope, key, hash, attempt, now];
                self.query(
                    &statement.for_sqlite,
                    &values[..statement.parameters],
                    &statement.shapes,
                )
            }
            Work::Effect(token) => {
                self.query(&format!("INSERT INTO main.{LEDGER} VALUES (?1)"), &[token], &[])
            }
        });
        if self.guard.is_stopped() {
            return Err(TrialError::Cancelled);
        }
        result.map(Progress::Done).or_else(|error| interpret(&error, &ran))
    }

    fn clock(&self) -> rusqlite::Result<&Clock> {
        if let Some(clock) = self.clock.get() {
            return Ok(clock);
        }
        let installed = Clock::install(&self.connection)?;
        Ok(self.clock.get_or_init(|| installed))
    }

    fn query(&self, sql: &str, values: &[&dyn ToSql], shapes: &[Shape]) -> rusqlite::Result<Reply> {
        let changes_before = self.connection.total_changes();
        let mut statement = self.connection.prepare(sql)?;
        let columns = statement.column_count();
        let shapes = spread(shapes, columns);
        let mut rows = statement.query(values)?;
        let (mut first, mut answer): (Option<Row>, _) = (None, None);
        while let Some(row) = rows.next()? {
            let values = || (0..columns).map(|at| row.get_ref_unwrap(at));
            first.get_or_insert_with(|| values().map(bytes).collect());
            let cells = values().enumerate().map(|(at, value)| cell(shapes.get(at), value));
            answer = answer.max(Some(Answer::of(&cells.collect_vec())));
        }
        // `changes` is stale after a SELECT, and `total_changes` counts what triggers did.
        let changed =
            self.connection.total_changes() > changes_before && self.connection.changes() > 0;
        let answer = answer.unwrap_or(Answer::Yes);
        Ok(Reply::Rows { touched: changed || first.is_some(), first, answer })
    }
}

/// One shape for each column, with as many in the place of a `*` as it stood for.
fn spread(shapes: &[Shape], columns: usize) -> Vec<Shape> {
    let mut spread = shapes.to_vec();
    if let Some(star) = shapes.iter().position(|shape| *shape == Shape::Star) {
        spread.splice(star..star, vec![Shape::Star; columns.saturating_sub(shapes.len())]);
    }
    spread
}

fn cell(shape: Option<&Shape>, value: ValueRef) -> Cell {
    let is_true = !matches!(value, ValueRef::Null | ValueRef::Integer(0));
    match shape {
        Some(Shape::Test) => Cell::Test(is_true),
        Some(Shape::Flag) => Cell::Flag(is_true),
        Some(Shape::Computed) if !is_true => Cell::Zero,
        _ => Cell::Other,
    }
}

fn confine(mut connection: Connection, guard: &Arc<Guard>) -> rusqlite::Result<Connection> {
    connection.execute_batch(SETTINGS)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    let [waits, runs, asks] = [(); 3].map(|()| guard.clone());
    connection.busy_handler(Some(move |_| {
        waits.with(|running| running.would_wait = true);
        false
    }))?;
    connection
        .progress_handler(INSTRUCTIONS_PER_CHECK as i32, Some(move || runs.should_interrupt()))?;
    connection.authorizer(Some(move |context: AuthContext| asks.authorize(context.action)))?;
    Ok(connection)
}

fn interpret(error: &rusqlite::Error, ran: &Running) -> Result<Progress, TrialError> {
    let invalid = |why: &str| Err(TrialError::Invalid(why.into()));
    if let Some(why) = ran.denied {
        return invalid(why);
    }
    let unique = [
        ffi::SQLITE_CONSTRAINT_UNIQUE,
        ffi::SQLITE_CONSTRAINT_PRIMARYKEY,
        ffi::SQLITE_CONSTRAINT_ROWID,
    ];
    if error.sqlite_error().is_some_and(|failure| unique.contains(&failure.extended_code.get())) {
        return Ok(Progress::Done(Reply::UniqueViolation));
    }
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) if ran.would_wait => Ok(Progress::Blocked),
        Some(ErrorCode::DatabaseBusy) => Ok(Progress::Done(Reply::Aborted("database busy"))),
        Some(ErrorCode::OperationInterrupted) if ran.instructions > MAX_INSTRUCTIONS => {
            invalid("a statement was stopped after ten million instructions: does it ever end?")
        }
        Some(ErrorCode::OperationInterrupted) => Err(deadline_passed()),
        Some(ErrorCode::DiskFull) => invalid("the database is full: a trial may store 16 MiB"),
        Some(ErrorCode::OutOfMemory) => invalid("out of memory: a trial may use 256 MiB"),
        Some(ErrorCode::TooBig) => invalid("a value or row is over a trial's limit of 128 KiB"),
        _ => {
            let words = match error {
                // Its own `Display` would quote the statement as we rewrote it.
                rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
                other => other.to_string(),
            };
            Ok(Progress::Done(Reply::Error(format!("SQLite says: {}", one_line(&words)))))
        }
    }
}

fn bytes(value: ValueRef) -> Option<Vec<u8>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_be_bytes().into()),
        ValueRef::Real(number) => Some(number.to_be_bytes().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.into()),
    }
}

fn broken(error: rusqlite::Error) -> TrialError {
    let words = one_line(&error.to_string());
    TrialError::Environment(format!("the temporary SQLite database failed: {words}"))
}
