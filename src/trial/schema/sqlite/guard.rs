//! What a stranger's statement may touch on SQLite, and for how long it may run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, Authorization};

use crate::trial::schema::database::STATEMENT_DEADLINE;

pub const LEDGER: &str = "cairn_ledger";
/// Counting instructions stops an endless query long before the clock would.
pub const MAX_INSTRUCTIONS: u32 = 10_000_000;
pub const INSTRUCTIONS_PER_CHECK: u32 = 100;

/// Limits the statement that is running. The trial's thread and the thread that waits for it share
/// this.
#[derive(Default)]
pub struct Guard {
    stopped: AtomicBool,
    running: Mutex<Option<Running>>,
}

pub struct Running {
    since: Instant,
    pub instructions: u32,
    /// Whether the SQL is the schema's rather than ours.
    confined: bool,
    /// Whether SQLite asked to wait for a lock. It does not when waiting could never help.
    pub would_wait: bool,
    pub denied: Option<&'static str>,
}

impl Guard {
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Runs one statement, and returns its result and what was observed while it ran.
    pub fn run<T>(&self, confined: bool, statement: impl FnOnce() -> T) -> (T, Running) {
        let since = Instant::now();
        let running = Running { since, instructions: 0, confined, would_wait: false, denied: None };
        *self.running.lock() = Some(running);
        let result = statement();
        (result, self.running.lock().take().expect("set above"))
    }

    /// Whether a statement is well past its deadline, and SQLite has still not interrupted it.
    pub fn is_stuck(&self) -> bool {
        let limit = STATEMENT_DEADLINE + Duration::from_secs(1);
        self.with(|running| running.since.elapsed() > limit)
    }

    pub fn with<T: Default>(&self, look: impl FnOnce(&mut Running) -> T) -> T {
        self.running.lock().as_mut().map(look).unwrap_or_default()
    }

    pub fn should_interrupt(&self) -> bool {
        self.with(|running| {
            running.instructions += INSTRUCTIONS_PER_CHECK;
            running.instructions > MAX_INSTRUCTIONS
                || running.since.elapsed() > STATEMENT_DEADLINE
                || self.stopped.load(Relaxed)
        })
    }

    pub fn authorize(&self, action: AuthAction) -> Authorization {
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
