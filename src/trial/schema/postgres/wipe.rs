//! Resets the database between schedules by deleting rows. Dropping and creating the tables takes
//! about half of a trial's time, and most schemas only add rows to tables that began empty.

use itertools::Itertools;

use super::session::Session;
use crate::trial::error::TrialError;
use crate::trial::schema::design::Design;
use crate::trial::schema::sql::{Role, Statement};

const DEFINITIONS: [&str; 3] = ["create table ", "create index ", "create unique index "];
const ROW_WORK: [&str; 9] =
    ["select", "insert", "update", "delete", "with", "begin", "commit", "rollback", "savepoint"];
const TABLES: &str = "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'";
const REWIND_SEQUENCES: &str = "SELECT setval(seqrelid, seqstart, false) FROM pg_sequence";

/// SQL that undoes any schedule of this design, or `None` if deleting rows is not enough. Call it
/// right after the setup.
pub async fn prepare(design: &Design, session: &Session) -> Result<Option<String>, TrialError> {
    if !only_touches_rows(design) {
        return Ok(None);
    }
    let tables = session.run_own_sql(TABLES).await?;
    for table in &tables {
        // Turn off autovacuum, which would take locks at unpredictable times as dead rows pile up.
        let settle = format!(
            "ALTER TABLE {table} SET (autovacuum_enabled = false); SELECT 1 FROM {table} LIMIT 1"
        );
        if !session.run_own_sql(&settle).await?.is_empty() {
            return Ok(None);
        }
    }
    // Foreign keys are checked when a statement ends, so within one the order does not matter.
    let deletes = tables
        .iter()
        .enumerate()
        .map(|(number, table)| format!("cairn_wipe_{number} AS (DELETE FROM ONLY {table})"));
    let with = if tables.is_empty() { "" } else { "WITH" };
    Ok(Some(format!("{with} {} {REWIND_SEQUENCES}", deletes.format(", "))))
}

/// Whether the setup only creates tables and indexes, and the rest only reads and writes rows. Then
/// there is no trigger or function that could change anything else. In doubt, this says no.
fn only_touches_rows(design: &Design) -> bool {
    let begins = |statement: &Statement, openings: &[&str]| {
        let sql = statement.for_postgres.to_ascii_lowercase();
        // Serializable transactions conflict by page, so dead rows could change which of them is
        // aborted.
        openings.iter().any(|opening| sql.starts_with(opening)) && !sql.contains("serializable")
    };
    let mut others = design.handler.iter().chain(&design.replay).chain(&design.purge);
    design.setup.iter().all(|statement| begins(statement, &DEFINITIONS))
        && others.all(|other| matches!(other.role, Role::Effect(_)) || begins(other, &ROW_WORK))
}
