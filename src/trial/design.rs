//! What a trial needs of a schema, checked before any database is touched.

use super::error::{TrialError, one_line};
use super::sql::{self, Role, Statement};
use crate::record::{Kind, Record, Span};

/// Schedules grow with the square of a handler's length, and each may run the setup again.
const MAX_STATEMENTS: usize = 32;
const MAX_SETUP_STATEMENTS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Portable,
    Sqlite,
    Postgres,
}

/// A schema whose SQL keeps the contract, as far as reading it can tell.
#[derive(Debug, Clone)]
pub struct Design {
    pub(super) dialect: Dialect,
    pub(super) setup: Vec<Statement>,
    pub(super) handler: Vec<Statement>,
    pub(super) replay: Vec<Statement>,
    pub(super) purge: Vec<Statement>,
    pub(super) scoped: bool,
    /// Another key then means another payload.
    pub(super) keyed_by_content: bool,
    /// In seconds. A lease that never lapses is no lease.
    pub(super) lease: Option<u64>,
    pub(super) retention: Option<Span>,
    pub(super) retry_horizon: Option<Span>,
}

impl Design {
    pub fn from_record(record: &Record) -> Result<Self, TrialError> {
        if record.kind() != Some(Kind::DedupSchema) {
            return Err(TrialError::NotASchema(one_line(record.kind_word())));
        }
        record.get("sql_handler").ok_or(TrialError::NoHandler)?;
        let dialect = match record.get("sql_dialect") {
            Some("sqlite") => Dialect::Sqlite,
            Some("postgresql") => Dialect::Postgres,
            _ => Dialect::Portable,
        };
        let read = |field, most| statements(record, field, dialect, most);
        let design = Self {
            dialect,
            setup: read("sql_setup", MAX_SETUP_STATEMENTS)?,
            handler: read("sql_handler", MAX_STATEMENTS)?,
            replay: read("sql_replay", MAX_STATEMENTS)?,
            purge: read("sql_purge", MAX_STATEMENTS)?,
            scoped: record.get("scope").is_some(),
            keyed_by_content: record.get("key_origin") == Some("content"),
            lease: match record.span("lease") {
                Some(Span::Seconds(seconds)) => Some(seconds),
                Some(Span::Forever) | None => None,
            },
            retention: record.span("retention"),
            retry_horizon: record.span("retry_horizon"),
        };
        design.check_roles()?;
        Ok(design)
    }

    fn check_roles(&self) -> Result<(), TrialError> {
        if !self.handler.iter().any(|statement| matches!(statement.role, Role::Effect(_))) {
            return Err(TrialError::Invalid(
                "sql_handler has no effect to count: write `effect;`, `effect external;` or \
                 `effect keyed;` where the work happens"
                    .into(),
            ));
        }
        let mut others = self.setup.iter().chain(&self.replay).chain(&self.purge);
        match others.find(|statement| statement.role != Role::Plain) {
            Some(marked) => Err(marked.invalid("`gate` and `effect` belong in sql_handler only")),
            None => Ok(()),
        }
    }
}

fn statements(
    record: &Record,
    field: &'static str,
    dialect: Dialect,
    most: usize,
) -> Result<Vec<Statement>, TrialError> {
    let statements = sql::read(field, record.get(field).unwrap_or_default(), dialect)?;
    match statements.len() {
        count if count > most => Err(TrialError::Invalid(format!(
            "{field} has {count} statements, and a trial takes at most {most}"
        ))),
        _ => Ok(statements),
    }
}
