//! Finds parameters such as `:key`, and refuses the placeholders of drivers, such as `?` and `%s`,
//! that people write by mistake.

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::lexer::Lexeme;
use crate::trial::error::one_line;

/// In the order in which they are bound.
const PARAMETERS: [&str; 5] = ["scope", "key", "hash", "attempt", "now"];
/// Words that a value follows. After any other word, `?`, `%` and `@` are operators.
const BEFORE_A_VALUE: [&str; 13] = [
    "select", "where", "and", "or", "not", "when", "then", "else", "like", "between", "limit",
    "offset", "interval",
];

pub struct Pieces<'a>(Vec<Piece<'a>>);

enum Piece<'a> {
    Text(&'a str),
    /// Counted from 1, as both engines do.
    Parameter(usize),
}

impl<'a> Pieces<'a> {
    pub fn read(lexemes: &[Lexeme<'a>]) -> Result<Self, String> {
        // In a function that the setup defines, `$1` is the function's own argument.
        if !lexemes.first().is_some_and(|first| first.is("create"))
            && let Some(placeholder) = foreign_placeholder(lexemes)
        {
            return Err(unknown_parameter(&placeholder));
        }
        let mut pieces = Vec::new();
        let mut brackets = 0;
        let mut lexemes = lexemes.iter().peekable();
        while let Some(lexeme) = lexemes.next() {
            brackets += i32::from(lexeme.is("[")) - i32::from(lexeme.is("]"));
            let Some(name) = lexemes.next_if(|next| lexeme.is(":") && next.is_word()) else {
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
        Ok(Self(pieces))
    }

    /// The highest number in use, or 0.
    pub fn last_parameter(&self) -> usize {
        let number = |piece: &Piece| if let Piece::Parameter(number) = piece { *number } else { 0 };
        self.0.iter().map(number).max().unwrap_or(0)
    }

    pub fn spell(&self, sigil: char) -> String {
        let mut sql = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => sql.push_str(text),
                // The space keeps `SELECT:key` from becoming one word.
                Piece::Parameter(number) => sql.push_str(&format!(" {sigil}{number}")),
            }
        }
        sql
    }
}

/// The first `$1`, `?`, `%s`, `%(name)s`, `@name` or `{name}` that stands where a value belongs.
fn foreign_placeholder(lexemes: &[Lexeme]) -> Option<String> {
    let mut follows_value = false;
    for (index, lexeme) in lexemes.iter().enumerate().filter(|(_, it)| !it.is_blank()) {
        // PostgreSQL's tokenizer reads `k=?` as `k` and one unknown operator.
        let is_operator = !lexeme.text.contains(|it: char| it.is_alphanumeric() || it == '\'');
        let sigil = lexeme.text.trim_start_matches(['=', '<', '>']);
        let glued = is_operator && sigil.len() < lexeme.text.len();
        let next = lexemes.get(index + 1).filter(|next| next.is_word() || next.is("("));
        let looks_like_one = match sigil {
            "?" | "{" | "#" => true,
            "%" => next.is_some(),
            "@" => next.is_some_and(Lexeme::is_word),
            _ => sigil.starts_with('@') && !is_operator,
        };
        if matches!(lexeme.token, Token::Placeholder(_))
            || looks_like_one && (glued || !follows_value)
        {
            return Some(spelling(sigil, &lexemes[index + 1..]));
        }
        follows_value = match lexeme.token {
            Token::Word(_) => !BEFORE_A_VALUE.iter().any(|word| lexeme.is(word)),
            _ => !is_operator || lexeme.is(")") || lexeme.is("]"),
        };
    }
    None
}

/// A placeholder as it was typed, which may be several tokens.
fn spelling(sigil: &str, after: &[Lexeme]) -> String {
    let mut open = usize::from(sigil == "{");
    let parts = after.iter().take_while(|lexeme| {
        let (opens, closes) = (lexeme.is("(") || lexeme.is("{"), lexeme.is(")") || lexeme.is("}"));
        let belongs = lexeme.is_word() || opens || closes && open > 0;
        open = (open + usize::from(opens)).saturating_sub(usize::from(closes));
        belongs
    });
    [sigil].into_iter().chain(parts.map(|lexeme| lexeme.text)).collect()
}

fn unknown_parameter(text: &str) -> String {
    format!("{} is not a parameter: use :{}", one_line(text), PARAMETERS.iter().join(", :"))
}
