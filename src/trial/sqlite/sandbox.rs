//! A SQLite connection on which a stranger's SQL can reach no file, no extension and no ledger,
//! and can spend only so much time, memory and disk.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, ToSql, ffi};

use crate::trial::database::{Arguments, Progress, Reply, Row, STATEMENT_DEADLINE, Work, overdue};
use crate::trial::error::{TrialError, one_line};

const LEDGER: &str = "cairn_ledger";
const MAX_VALUE_BYTES: i32 = 128 * 1024;
/// 16 MiB of database, and 256 MiB of memory, which is also where sorting happens.
const SETTINGS: &str = "PRAGMA synchronous = OFF; PRAGMA max_page_count = 4096;
    PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = 268435456;";
/// Counting instructions stops an endless query long before the clock would.
const MAX_INSTRUCTIONS: u32 = 10_000_000;
const INSTRUCTIONS_PER_CHECK: u32 = 100;

/// The statement that is running, as the trial's thread and the one waiting for it both see it.
#[derive(Default)]
pub struct Watch {
    stopped: AtomicBool,
    running: Mutex<Option<Running>>,
}

struct Running {
    since: Instant,
    instructions: u32,
    /// Whether the SQL is the schema's rather than ours.
    confined: bool,
    /// Whether SQLite asked to wait for a lock. It does not when waiting could never help.
    would_wait: bool,
    denied: Option<&'static str>,
}

impl Watch {
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Whether a statement is well past its deadline and has still not noticed.
    pub fn is_wedged(&self) -> bool {
        let patience = STATEMENT_DEADLINE + Duration::from_secs(1);
        self.with(|running| running.since.elapsed() > patience)
    }

    fn with<T: Default>(&self, look: impl FnOnce(&mut Running) -> T) -> T {
        self.running.lock().as_mut().map(look).unwrap_or_default()
    }

    fn should_interrupt(&self) -> bool {
        self.with(|running| {
            running.instructions += INSTRUCTIONS_PER_CHECK;
            running.instructions > MAX_INSTRUCTIONS
                || running.since.elapsed() > STATEMENT_DEADLINE
                || self.stopped.load(Relaxed)
        })
    }

    fn authorize(&self, action: AuthAction) -> Authorization {
        let ruling = self.with(|running| {
            let ruling = running.confined.then(|| rule_on(action))?;
            running.denied = running.denied.or(ruling.err());
            Some(ruling.unwrap_or(Authorization::Deny))
        });
        ruling.unwrap_or(Authorization::Allow)
    }
}

fn rule_on(action: AuthAction) -> Result<Authorization, &'static str> {
    match action {
        AuthAction::Attach { .. } | AuthAction::Detach { .. } => {
            Err("a trial may not reach files, so ATTACH and VACUUM are refused")
        }
        AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" }
        | AuthAction::CreateVtable { .. }
        | AuthAction::Unknown { .. } => Err("a trial may not use extensions or virtual tables"),
        AuthAction::Pragma { pragma_name, .. } => match pragma_name.to_ascii_lowercase().as_str() {
            "foreign_keys" | "defer_foreign_keys" | "recursive_triggers" => {
                Ok(Authorization::Allow)
            }
            // Real schemas often begin with these, and the runner has its own.
            "journal_mode" | "synchronous" | "busy_timeout" => Ok(Authorization::Ignore),
            _ => Err("a trial may not use this PRAGMA"),
        },
        AuthAction::Read { table_name, .. }
        | AuthAction::Insert { table_name }
        | AuthAction::Update { table_name, .. }
        | AuthAction::Delete { table_name }
        | AuthAction::DropTable { table_name }
        | AuthAction::AlterTable { table_name, .. }
        | AuthAction::CreateIndex { table_name, .. }
        | AuthAction::CreateTrigger { table_name, .. }
        | AuthAction::CreateTempTrigger { table_name, .. }
            if table_name.eq_ignore_ascii_case(LEDGER) =>
        {
            Err("the SQL touches the ledger, which only `effect` may do")
        }
        _ => Ok(Authorization::Allow),
    }
}

pub struct Sandbox {
    connection: Connection,
    watch: Arc<Watch>,
}

impl Sandbox {
    pub fn open(path: &Path, watch: &Arc<Watch>) -> Result<Self, TrialError> {
        let connection = Connection::open(path).and_then(|connection| confine(connection, watch));
        Ok(Self { connection: connection.map_err(broken)?, watch: watch.clone() })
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

    pub fn execute(&self, work: &Work) -> Result<Progress, TrialError> {
        *self.watch.running.lock() = Some(Running {
            since: Instant::now(),
            instructions: 0,
            confined: matches!(work, Work::Sql(..)),
            would_wait: false,
            denied: None,
        });
        let result = match work {
            Work::Sql(statement, arguments) => {
                let Arguments { scope, key, hash, attempt, now } = arguments;
                let values: [&dyn ToSql; 5] = [scope, key, hash, attempt, now];
                self.query(&statement.for_sqlite, &values[..statement.parameters])
            }
            Work::Effect(token) => {
                self.query(&format!("INSERT INTO main.{LEDGER} VALUES (?1)"), &[token])
            }
        };
        let ran = self.watch.running.lock().take().expect("set above");
        if self.watch.stopped.load(Relaxed) {
            return Err(TrialError::Cancelled);
        }
        result.map(Progress::Done).or_else(|error| interpret(&error, &ran))
    }

    fn query(&self, sql: &str, values: &[&dyn ToSql]) -> rusqlite::Result<Reply> {
        let changes_before = self.connection.total_changes();
        let mut statement = self.connection.prepare(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(values)?;
        let mut first: Option<Row> = None;
        while let Some(row) = rows.next()? {
            first.get_or_insert_with(|| {
                (0..columns).map(|at| bytes(row.get_ref_unwrap(at))).collect()
            });
        }
        // `changes` is stale after a SELECT, and `total_changes` counts what triggers did.
        let changed =
            self.connection.total_changes() > changes_before && self.connection.changes() > 0;
        Ok(Reply::Rows { touched: changed || first.is_some(), first })
    }
}

fn confine(mut connection: Connection, watch: &Arc<Watch>) -> rusqlite::Result<Connection> {
    connection.execute_batch(SETTINGS)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    let [waits, runs, asks] = [(); 3].map(|()| watch.clone());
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
        Some(ErrorCode::OperationInterrupted) => Err(overdue()),
        Some(ErrorCode::DiskFull) => invalid("the database is full: a trial may store 16 MiB"),
        Some(ErrorCode::OutOfMemory) => invalid("out of memory: a trial may use 256 MiB"),
        Some(ErrorCode::TooBig) => invalid("a value or row is over a trial's limit of 128 KiB"),
        _ => {
            let words = match error {
                // Its own `Display` would quote the statement as we rewrote it.
                rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
                other => other.to_string(),
            };
            invalid(&format!("SQLite says: {}", one_line(&words)))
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
