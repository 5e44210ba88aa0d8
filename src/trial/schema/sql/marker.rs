//! `gate` and `effect`, the two words that a schema adds to SQL.

use super::lexer::{Lexeme, trim};
use crate::trial::error::one_line;

const KINDS: [(&str, Effect); 2] = [("external", Effect::External), ("keyed", Effect::Keyed)];
/// These cannot name an effect. If one follows `effect`, a `;` was forgotten.
const NOT_NAMES: [&str; 6] = ["commit", "end", "rollback", "begin", "effect", "gate"];
const HOW: &str = "write `effect;`, `effect external;` or `effect keyed;`, with its `;`. A name of \
                   one word may follow, as in `effect external receipt;`";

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

/// Takes the marker, if any, off the front. The name is that of an effect, or empty.
pub fn read<'a, 'b>(lexemes: &'a [Lexeme<'b>]) -> Result<(Role, String, &'a [Lexeme<'b>]), String> {
    let rest = trim(&lexemes[1..]);
    if lexemes[0].is("gate") {
        return match rest.first() {
            Some(next) if !next.is("effect") => Ok((Role::Gate, String::new(), rest)),
            _ => Err("`gate` goes in front of a statement that returns or changes a row".into()),
        };
    }
    if !lexemes[0].is("effect") {
        return Ok((Role::Plain, String::new(), lexemes));
    }
    let (mut effect, mut name) = (None, None);
    for word in rest.iter().filter(|lexeme| !lexeme.is_blank()) {
        let repeated = match KINDS.iter().find(|(kind, _)| word.is(kind)) {
            Some((_, kind)) => effect.replace(*kind).is_some(),
            None => name.replace(check_name(word)?).is_some(),
        };
        if repeated {
            return Err(HOW.into());
        }
    }
    Ok((Role::Effect(effect.unwrap_or(Effect::Local)), name.unwrap_or_default(), &[]))
}

fn check_name(word: &Lexeme) -> Result<String, String> {
    let name = word.text.trim_matches(['"', '\'']).to_lowercase();
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || " _-".contains(it));
    if !is_plain || !name.starts_with(char::is_alphabetic) || NOT_NAMES.contains(&name.as_str()) {
        return Err(HOW.into());
    }
    // A misspelt `external` must not be taken for a name. The effect would then be treated as a row
    // that can be rolled back.
    match KINDS.iter().find(|(kind, _)| strsim::damerau_levenshtein(kind, &name) <= 2) {
        Some((kind, _)) => Err(format!("`{name}` is too like `{kind}` for a name: is it that?")),
        None => Ok(one_line(&name)),
    }
}
