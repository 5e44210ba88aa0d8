//! What a trial needs of a schema, checked before any database is touched.

use std::ops::Range;

use itertools::Itertools;

use super::sql::{self, Dialect, Role, Statement, needs_live_trial};
use crate::record::{Kind, Record, Span};
use crate::trial::error::{TrialError, one_line};

/// Schedules grow with the square of a handler's length, and each may run the setup again.
const MAX_STATEMENTS: usize = 32;
const MAX_SETUP_STATEMENTS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyOrigin {
    /// The key is derived from the payload, so another key means another payload.
    Content,
    /// Each attempt has a new key.
    Delivery,
    Elsewhere,
}

/// What the schema says becomes of a used key with a changed payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mismatch {
    Reject,
    Ignore,
    Overwrite,
}

/// A schema whose SQL follows the rules for trials, as far as can be told without running it.
#[derive(Debug, Clone)]
pub struct Design {
    pub(super) dialect: Dialect,
    pub(super) setup: Vec<Statement>,
    pub(super) handler: Vec<Statement>,
    pub(super) replay: Vec<Statement>,
    pub(super) purge: Vec<Statement>,
    /// Whether a key is unique only within a scope: one is declared, or a delivery uses `:scope`.
    pub(super) scoped: bool,
    pub(super) key_origin: KeyOrigin,
    /// Whether the provider of a keyed effect is the gate. `retention` and `on_mismatch` then
    /// describe that provider.
    pub(super) downstream: bool,
    pub(super) on_mismatch: Option<Mismatch>,
    /// In seconds. A lease of `forever` counts as none.
    pub(super) lease: Option<u64>,
    pub(super) retention: Option<Span>,
    pub(super) retry_horizon: Option<Span>,
    /// `store` and `systems`, in lower case.
    stores: String,
}

impl Design {
    /// A revision keeps its trials while the fields that are read here stay the same. So add any new
    /// one to `standing/design.rs` too.
    pub fn from_record(record: &Record) -> Result<Self, TrialError> {
        if record.kind() != Some(Kind::DedupSchema) {
            return Err(TrialError::NotASchema(one_line(record.kind_word())));
        }
        record.get("sql_handler").ok_or(TrialError::NoHandler)?;
        let dialect = match record.get("sql_dialect") {
            None | Some("portable") => Dialect::Portable,
            Some("sqlite") => Dialect::Sqlite,
            Some("postgresql") => Dialect::Postgres,
            Some(other) => {
                return Err(needs_live_trial(&format!(
                    "its sql_dialect is {}, and a schema trial runs only on SQLite and PostgreSQL",
                    one_line(other)
                )));
            }
        };
        if let Some(field) = record.unknown_fields().next() {
            return Err(TrialError::Invalid(format!(
                "this release does not know {} or its word, and it may change the verdict: use a newer cairn",
                one_line(field)
            )));
        }
        let read = |field, most| statements(record, field, dialect, most);
        let mut design = Self {
            dialect,
            setup: read("sql_setup", MAX_SETUP_STATEMENTS)?,
            handler: read("sql_handler", MAX_STATEMENTS)?,
            replay: read("sql_replay", MAX_STATEMENTS)?,
            purge: read("sql_purge", MAX_STATEMENTS)?,
            scoped: record.get("scope").is_some(),
            key_origin: match record.get("key_origin") {
                Some("content") => KeyOrigin::Content,
                Some("delivery") => KeyOrigin::Delivery,
                _ => KeyOrigin::Elsewhere,
            },
            downstream: record.get("gate") == Some("downstream"),
            on_mismatch: match record.get("on_mismatch") {
                Some("reject") => Some(Mismatch::Reject),
                Some("ignore") => Some(Mismatch::Ignore),
                Some("overwrite") => Some(Mismatch::Overwrite),
                _ => None,
            },
            lease: match record.span("lease") {
                Some(Span::Seconds(seconds)) => Some(seconds),
                Some(Span::Forever) | None => None,
            },
            retention: record.span("retention"),
            retry_horizon: record.span("retry_horizon"),
            stores: [record.list("store"), record.list("systems")]
                .concat()
                .join(" ")
                .to_lowercase(),
        };
        design.scoped |=
            design.handler.iter().chain(&design.replay).any(|it| it.says(&[":", "scope"]));
        design.check_roles()?;
        design.name_effects();
        design.read_gates();
        Ok(design)
    }

    pub(super) fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.setup.iter().chain(&self.handler).chain(&self.replay).chain(&self.purge)
    }

    pub(super) fn effects(&self) -> impl Iterator<Item = &Statement> {
        self.handler.iter().filter(|statement| matches!(statement.role, Role::Effect(_)))
    }

    pub(super) fn effect_names(&self) -> Vec<String> {
        self.effects().map(|effect| effect.name.clone()).unique().collect()
    }

    pub(super) fn has_keyed_effect(&self) -> bool {
        self.effects().any(|effect| effect.role == Role::Effect(sql::Effect::Keyed))
    }

    /// How many seconds the provider of a keyed effect keeps a key, if the schema says that it
    /// forgets keys.
    pub(super) fn provider_retention(&self) -> Option<u64> {
        match self.retention {
            Some(Span::Seconds(kept)) if self.downstream && self.has_keyed_effect() => Some(kept),
            _ => None,
        }
    }

    pub(super) fn depends_on_time(&self) -> bool {
        self.statements().any(Statement::reads_clock) || self.provider_retention().is_some()
    }

    /// Whether `store` or `systems` name this product.
    pub(super) fn is_for(&self, product: &str) -> bool {
        self.stores.contains(product)
    }

    /// Whether the schema says that it is for SQLite, and for no database with several writers.
    pub(super) fn is_only_for_sqlite(&self) -> bool {
        (self.dialect == Dialect::Sqlite || self.is_for("sqlite"))
            && !["postgres", "mysql", "mariadb", "sql server"].iter().any(|it| self.is_for(it))
    }

    /// The handler's transactions, as ranges of statements. A statement outside any transaction
    /// counts as one.
    pub(super) fn transactions(&self) -> Vec<Range<usize>> {
        let (mut transactions, mut start, mut open) = (Vec::new(), 0, false);
        for (index, statement) in self.handler.iter().enumerate() {
            open = statement.begins_transaction() || open && !statement.ends_transaction();
            if !open {
                transactions.push(start..index + 1);
                start = index + 1;
            }
        }
        transactions
    }

    fn check_roles(&self) -> Result<(), TrialError> {
        if self.effects().next().is_none() {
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

    /// Numbers the effects that have no name. One that is rolled back to a savepoint and then
    /// written again is a second try at the same work.
    fn name_effects(&mut self) {
        let (mut number, mut undone) = (0, false);
        let mut numbers = Vec::new();
        for (index, statement) in self.handler.iter().enumerate() {
            if matches!(statement.role, Role::Effect(_)) {
                number += usize::from(number == 0 || !undone);
                undone = false;
                numbers.extend(statement.name.is_empty().then_some((index, number)));
            }
            undone |= statement.verb() == "rollback" && !statement.ends_transaction();
        }
        for (index, own) in numbers {
            let name = if number == 1 { "the effect".into() } else { format!("effect {own}") };
            self.handler[index].name = name;
        }
    }

    fn read_gates(&mut self) {
        let setup = self.setup.iter().flat_map(|it| it.words.iter().cloned()).collect_vec();
        for gate in self.handler.iter_mut().filter(|statement| statement.role == Role::Gate) {
            gate.shapes = sql::shapes(&gate.words, &setup);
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
