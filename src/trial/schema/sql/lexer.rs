//! SQL as tokens, each with the very text that it was read from.

use sqlparser::dialect::{PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{Location, Token, Tokenizer, TokenizerError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Portable,
    Sqlite,
    Postgres,
}

pub struct Lexeme<'a> {
    pub token: Token,
    pub text: &'a str,
    pub line: u64,
}

impl Lexeme<'_> {
    /// Whether this is spacing or a comment.
    pub fn is_blank(&self) -> bool {
        matches!(self.token, Token::Whitespace(_))
    }

    pub fn is_word(&self) -> bool {
        matches!(self.token, Token::Word(_))
    }

    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }
}

pub fn lex(sql: &str, dialect: Dialect) -> Result<Vec<Lexeme<'_>>, TokenizerError> {
    let tokenizer = match dialect {
        Dialect::Sqlite => Tokenizer::new(&SQLiteDialect {}, sql),
        Dialect::Portable | Dialect::Postgres => Tokenizer::new(&PostgreSqlDialect {}, sql),
    };
    let tokens = tokenizer.with_unescape(false).tokenize_with_location()?;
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

pub fn trim<'a, 'b>(lexemes: &'a [Lexeme<'b>]) -> &'a [Lexeme<'b>] {
    let start = lexemes.iter().position(|lexeme| !lexeme.is_blank()).unwrap_or(0);
    let end = lexemes.iter().rposition(|lexeme| !lexeme.is_blank()).map_or(0, |last| last + 1);
    &lexemes[start..end]
}

/// The tokens that are not blank, in lower case.
pub fn words(lexemes: &[Lexeme]) -> Vec<String> {
    lexemes.iter().filter(|it| !it.is_blank()).map(|it| it.text.to_ascii_lowercase()).collect()
}

/// The words that are outside every bracket, with their places.
pub fn outermost(words: &[String]) -> impl Iterator<Item = (usize, &str)> {
    let mut depth = 0;
    words.iter().map(String::as_str).enumerate().filter(move |&(_, word)| {
        depth += i32::from(word == "(") - i32::from(word == ")");
        depth == 0 && word != ")"
    })
}
