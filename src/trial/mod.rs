//! Puts a dedup schema on trial: runs its SQL against a real database, with duplicates racing and
//! workers crashing between statements, and counts how often the effect happened.
//!
//! [`scenarios`] chooses the schedules, [`stage`] plays one, and a [`database::Database`] runs each
//! statement. The SQL is a stranger's, so each engine also confines it.

mod database;
mod design;
mod error;
mod postgres;
mod render;
mod report;
mod scenarios;
mod sql;
mod sqlite;
mod stage;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicBool;

pub use design::Design;
use design::Dialect;
pub use error::TrialError;
pub use render::Markdown;
pub use report::{Report, Verdict};

/// Names the set of scenarios that this release plays. It changes whenever a schema that passed
/// could now fail, so a `once` from any other suite, or from none, promises less.
pub const SUITE: &str = "2";

/// Where a trial runs. It has no `Debug`, since the URL may hold a password.
#[derive(Clone)]
pub enum Engine {
    /// Embedded, in a temporary folder.
    Sqlite,
    /// In a throwaway database on the server at this URL.
    Postgres(String),
}

/// Blocks until the trial is over and all that it made is removed. Setting `cancel` ends it early.
pub fn run(design: &Design, engine: &Engine, cancel: &AtomicBool) -> Result<Report, TrialError> {
    match (engine, design.dialect) {
        (Engine::Sqlite, Dialect::Postgres) => Err(TrialError::NeedsPostgres),
        (Engine::Postgres(_), Dialect::Sqlite) => Err(TrialError::NeedsSqlite),
        (Engine::Sqlite, _) => sqlite::run(design, cancel),
        (Engine::Postgres(url), _) => postgres::run(design, url, cancel),
    }
}
