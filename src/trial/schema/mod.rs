//! Schema trials: a dedup schema's SQL, run against a real database one statement at a time.
//!
//! [`design`] reads the schema, [`runner`] is its stage, and a [`database::Database`] runs each
//! statement. The SQL is a stranger's, so each engine also confines it.

mod caveats;
mod database;
mod design;
mod effects;
mod postgres;
mod probes;
mod runner;
mod schedules;
mod single_writer;
mod sql;
mod sqlite;
mod suite;
mod trial_clock;

use std::sync::atomic::AtomicBool;

pub use self::design::Design;
pub use self::postgres::ScratchServer;
use self::sql::Dialect;
use super::error::TrialError;
use super::report::Report;

/// Where a trial runs. It has no `Debug`, since the URL may hold a password.
#[derive(Clone)]
pub enum Engine {
    /// Embedded, in a temporary folder.
    Sqlite,
    /// In a throwaway database on the server at this URL.
    Postgres(String),
}

/// Blocks until the trial is over and all that it made is removed. Setting `cancel` ends it early.
///
/// A schema whose dialect is `sqlite` runs there, whatever the engine.
pub fn run(design: &Design, engine: &Engine, cancel: &AtomicBool) -> Result<Report, TrialError> {
    match (engine, design.dialect) {
        (Engine::Sqlite, Dialect::Postgres) => Err(TrialError::NeedsPostgres),
        (Engine::Sqlite, _) | (_, Dialect::Sqlite) => sqlite::run(design, cancel),
        (Engine::Postgres(url), _) => postgres::run(design, url, cancel),
    }
}
