//! Cuts SQL into statements and finds their markers and parameters. Only the database parses it.

mod answer;
mod clock;
mod foreign;
mod lexer;
mod marker;
mod parameters;

use std::sync::Arc;

pub use self::answer::{Shape, shapes};
pub use self::clock::SQLITE_CLOCKS;
pub use self::foreign::needs_live_trial;
pub use self::lexer::Dialect;
use self::lexer::{Lexeme, lex, outermost, trim};
pub use self::marker::{Effect, Role};
use self::parameters::Pieces;
use crate::trial::error::{TrialError, one_line};

const WRITES: [&str; 5] = ["insert", "update", "delete", "replace", "merge"];

#[derive(Debug, Clone)]
pub struct Statement {
    field: &'static str,
    line: u64,
    pub role: Role,
    /// The name that an effect is counted under. If its author gave none, it is empty until
    /// [`Design`](super::Design) numbers it.
    pub name: String,
    /// As a report quotes it: one line, without comments.
    pub shown: String,
    /// Its tokens in lower case, without its marker.
    pub words: Arc<[String]>,
    /// The number of the last parameter that it uses, or 0.
    pub parameters: usize,
    /// Without its marker, and with parameters numbered as each engine spells them.
    pub for_sqlite: Arc<str>,
    /// With the trial's clock in place of the server's.
    pub for_postgres: Arc<str>,
    pub reads_database_clock: bool,
    /// A way of telling the time that cannot be moved on PostgreSQL.
    pub fixed_clock: Option<String>,
    /// The shape of each column that a gate returns. SQLite has no boolean type, so it needs this.
    pub shapes: Vec<Shape>,
}

impl Statement {
    pub fn reads_clock(&self) -> bool {
        self.reads_database_clock || self.says(&[":", "now"])
    }

    /// Whether these words stand in a row, outside any string.
    pub fn says(&self, phrase: &[&str]) -> bool {
        self.words.windows(phrase.len()).any(|words| words == phrase)
    }

    /// Its first word or, after `WITH`, the first of its main part.
    pub fn verb(&self) -> &str {
        let mut words = outermost(&self.words).map(|(_, word)| word);
        match words.next().unwrap_or_default() {
            "with" => words.find(|word| *word == "select" || WRITES.contains(word)).unwrap_or(""),
            first => first,
        }
    }

    pub fn writes(&self) -> bool {
        WRITES.contains(&self.verb())
    }

    pub fn begins_transaction(&self) -> bool {
        matches!(self.verb(), "begin" | "start")
    }

    pub fn ends_transaction(&self) -> bool {
        matches!(self.verb(), "commit" | "end" | "rollback" | "abort") && !self.says(&["to"])
    }

    pub fn locate(&self, error: TrialError) -> TrialError {
        error.at(self.field, self.line, &self.shown)
    }

    pub fn invalid(&self, why: impl Into<String>) -> TrialError {
        self.locate(TrialError::Invalid(why.into()))
    }
}

pub fn read(
    field: &'static str,
    sql: &str,
    dialect: Dialect,
) -> Result<Vec<Statement>, TrialError> {
    let lexemes = lex(sql, dialect).map_err(|error| {
        let line = error.location.line;
        let text = sql.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        TrialError::Invalid(one_line(&error.message)).at(field, line, &one_line(text))
    })?;
    let mut statements = Vec::new();
    let mut rest = trim(&lexemes);
    while !rest.is_empty() {
        let (first, others) = rest.split_at(length_of_first(rest));
        if !first.is_empty() {
            statements.push(statement(field, trim(first))?);
        }
        rest = trim(others.get(1..).unwrap_or_default());
    }
    Ok(statements)
}

/// Finds the `;` that ends the first statement. The body of a SQLite trigger, or of a
/// `BEGIN ATOMIC` function, holds statements of its own and runs to `; END`.
fn length_of_first(lexemes: &[Lexeme]) -> usize {
    let creates = lexemes[0].is("create");
    let (mut trigger, mut in_body, mut previous) = (false, false, &lexemes[0]);
    for (index, lexeme) in lexemes.iter().enumerate().filter(|(_, lexeme)| !lexeme.is_blank()) {
        if in_body {
            in_body = !(previous.is(";") && lexeme.is("end"));
        } else if lexeme.is(";") {
            return index;
        } else if creates {
            trigger |= lexeme.is("trigger");
            in_body = trigger && lexeme.is("begin") || previous.is("begin") && lexeme.is("atomic");
        }
        previous = lexeme;
    }
    lexemes.len()
}

fn statement(field: &'static str, lexemes: &[Lexeme]) -> Result<Statement, TrialError> {
    let line = lexemes[0].line;
    let spaced = lexemes.iter().map(|lexeme| if lexeme.is_blank() { " " } else { lexeme.text });
    let shown = one_line(&spaced.collect::<String>());
    let invalid = |why: String| TrialError::Invalid(why).at(field, line, &shown);
    let (role, name, sql) = marker::read(lexemes).map_err(invalid)?;
    let words = lexer::words(sql);
    if let Some(what) = foreign::recognise(role, &words) {
        return Err(needs_live_trial(what).at(field, line, &shown));
    }
    let pieces = Pieces::read(sql).map_err(invalid)?;
    let moved = clock::use_trial_clock(&pieces.spell('$'));
    let on_sqlite = words.iter().any(|word| SQLITE_CLOCKS.contains(&word.as_str()));
    Ok(Statement {
        field,
        line,
        role,
        name,
        shown,
        words: words.into(),
        parameters: pieces.last_parameter(),
        for_sqlite: pieces.spell('?').into(),
        for_postgres: moved.sql.into(),
        reads_database_clock: moved.reads_clock || on_sqlite,
        fixed_clock: moved.fixed,
        shapes: Vec::new(),
    })
}
