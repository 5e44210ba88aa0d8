//! Cuts SQL into statements and finds their markers and parameters. Only the database parses it.

use std::sync::Arc;

use itertools::Itertools;
use sqlparser::dialect::{PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::design::Dialect;
use super::error::{TrialError, one_line};

/// In the order in which they are bound.
const PARAMETERS: [&str; 5] = ["scope", "key", "hash", "attempt", "now"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Gate,
    Effect(Effect),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Written on the worker's connection, so it rolls back with it.
    Local,
    External,
    /// External, to a party that drops repeats of one scope and key.
    Keyed,
}

#[derive(Debug, Clone)]
pub struct Statement {
    field: &'static str,
    line: u64,
    pub role: Role,
    /// As a report quotes it: one line, without comments.
    pub shown: String,
    /// The number of the last parameter that it uses, or 0.
    pub parameters: usize,
    /// Without its marker, and with parameters numbered as each engine spells them.
    pub for_sqlite: Arc<str>,
    pub for_postgres: Arc<str>,
}

impl Statement {
    pub fn reads_clock(&self) -> bool {
        PARAMETERS[..self.parameters].contains(&"now")
    }

    pub fn blame(&self, error: TrialError) -> TrialError {
        error.at(self.field, self.line, &self.shown)
    }

    pub fn invalid(&self, why: impl Into<String>) -> TrialError {
        self.blame(TrialError::Invalid(why.into()))
    }
}

/// A token with the very text that it was read from.
struct Lexeme<'a> {
    token: Token,
    text: &'a str,
    line: u64,
}

impl Lexeme<'_> {
    /// Whether this is spacing or a comment.
    fn is_blank(&self) -> bool {
        matches!(self.token, Token::Whitespace(_))
    }

    fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }
}

pub fn read(
    field: &'static str,
    sql: &str,
    dialect: Dialect,
) -> Result<Vec<Statement>, TrialError> {
    let lexemes = lex(field, sql, dialect)?;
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

fn lex<'a>(field: &str, sql: &'a str, dialect: Dialect) -> Result<Vec<Lexeme<'a>>, TrialError> {
    let tokenizer = match dialect {
        Dialect::Sqlite => Tokenizer::new(&SQLiteDialect {}, sql),
        Dialect::Portable | Dialect::Postgres => Tokenizer::new(&PostgreSqlDialect {}, sql),
    };
    let tokens = tokenizer.with_unescape(false).tokenize_with_location().map_err(|error| {
        let Location { line, .. } = error.location;
        let text = sql.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        TrialError::Invalid(one_line(&error.message)).at(field, line, &one_line(text))
    })?;
    // The tokenizer counts lines and characters; slicing needs bytes.
    let (mut characters, mut here) = (sql.chars(), Location::new(1, 1));
    let lexemes = tokens.into_iter().map(|token| {
        let rest = characters.as_str();
        while here < token.span.end {
            match characters.next() {
                Some('\n') => here = Location::new(here.line + 1, 1),
                Some(_) => here.column += 1,
                None => break,
            }
        }
        let text = &rest[..rest.len() - characters.as_str().len()];
        Lexeme { token: token.token, text, line: token.span.start.line }
    });
    Ok(lexemes.collect())
}

fn trim<'a, 'b>(lexemes: &'a [Lexeme<'b>]) -> &'a [Lexeme<'b>] {
    let start = lexemes.iter().position(|lexeme| !lexeme.is_blank()).unwrap_or(0);
    let end = lexemes.iter().rposition(|lexeme| !lexeme.is_blank()).map_or(0, |last| last + 1);
    &lexemes[start..end]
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
    let words = lexemes.iter().map(|lexeme| if lexeme.is_blank() { " " } else { lexeme.text });
    let shown = one_line(&words.collect::<String>());
    let invalid = |why: String| TrialError::Invalid(why).at(field, line, &shown);
    let (role, sql) = role(lexemes).map_err(|why| invalid(why.into()))?;
    // In a function that the setup defines, `$1` is the function's own argument.
    if let Some(foreign) = sql.iter().find(|lexeme| matches!(lexeme.token, Token::Placeholder(_)))
        && !lexemes[0].is("create")
    {
        return Err(invalid(unknown_parameter(foreign.text)));
    }
    let pieces = pieces(sql).map_err(invalid)?;
    Ok(Statement {
        field,
        line,
        role,
        parameters: pieces.iter().filter_map(Piece::number).max().unwrap_or(0),
        for_sqlite: spell(&pieces, '?'),
        for_postgres: spell(&pieces, '$'),
        shown,
    })
}

/// Takes the marker, if any, off the front.
fn role<'a, 'b>(lexemes: &'a [Lexeme<'b>]) -> Result<(Role, &'a [Lexeme<'b>]), &'static str> {
    let rest = trim(&lexemes[1..]);
    if lexemes[0].is("gate") {
        return match rest.first() {
            Some(next) if !next.is("effect") => Ok((Role::Gate, rest)),
            _ => Err("`gate` goes in front of a statement that returns or changes a row"),
        };
    }
    if !lexemes[0].is("effect") {
        return Ok((Role::Plain, lexemes));
    }
    let effect = match rest {
        [] => Effect::Local,
        [word] if word.is("external") => Effect::External,
        [word] if word.is("keyed") => Effect::Keyed,
        _ => return Err("write `effect;`, `effect external;` or `effect keyed;`, with its `;`"),
    };
    Ok((Role::Effect(effect), &[]))
}

enum Piece<'a> {
    Text(&'a str),
    /// Counted from 1, as both engines do.
    Parameter(usize),
}

impl Piece<'_> {
    fn number(&self) -> Option<usize> {
        match self {
            Self::Text(_) => None,
            Self::Parameter(number) => Some(*number),
        }
    }
}

fn pieces<'a>(lexemes: &[Lexeme<'a>]) -> Result<Vec<Piece<'a>>, String> {
    let mut pieces = Vec::new();
    let mut brackets = 0;
    let mut lexemes = lexemes.iter().peekable();
    while let Some(lexeme) = lexemes.next() {
        brackets += i32::from(lexeme.is("[")) - i32::from(lexeme.is("]"));
        let name = lexemes.next_if(|next| lexeme.is(":") && matches!(next.token, Token::Word(_)));
        let Some(name) = name else {
            pieces.push(Piece::Text(lexeme.text));
            continue;
        };
        match PARAMETERS.iter().position(|parameter| name.is(parameter)) {
            Some(index) => pieces.push(Piece::Parameter(index + 1)),
            // An array slice, such as `items[1:last]`.
            None if brackets > 0 => pieces.extend([Piece::Text(":"), Piece::Text(name.text)]),
            None => return Err(unknown_parameter(&format!(":{}", name.text))),
        }
    }
    Ok(pieces)
}

fn unknown_parameter(text: &str) -> String {
    format!("{} is not a parameter: use :{}", one_line(text), PARAMETERS.iter().join(", :"))
}

fn spell(pieces: &[Piece], sigil: char) -> Arc<str> {
    let mut sql = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => sql.push_str(text),
            // The space keeps `SELECT:key` from becoming one word.
            Piece::Parameter(number) => sql.push_str(&format!(" {sigil}{number}")),
        }
    }
    sql.into()
}
