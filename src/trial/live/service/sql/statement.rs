//! What a program's SQL is for, and how to show it without its literals.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::trial::live::call::{Purpose, Request};

/// A list of values or of rows is one shape, whatever its length.
static LISTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?( , \?)+|\)( , \( \? \))+"));

pub fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?s){text}")).expect("a fixed pattern")
}

/// A database's rule for what a statement is for. It is given the statement's shape, and whether
/// that is a query which writes or takes locks.
pub type Rule = fn(&str, bool) -> Purpose;

/// One token, without any value.
struct Word {
    /// As it was written.
    text: String,
    /// In lower case, and with `?` for a parameter too.
    plain: String,
    is_name: bool,
    is_keyword: bool,
    after_space: bool,
    /// How many brackets it is in.
    depth: i32,
}

/// A request for each statement in `sql`.
pub fn read(sql: &str, dialect: &dyn Dialect, rule: Rule) -> Vec<Request> {
    let Ok(tokens) = Tokenizer::new(dialect, sql).tokenize() else {
        // Where its literals end is unknown, so none of it can be shown.
        let shown = String::from("(SQL that Cairn could not read)");
        let (brief, shapes, text) = (shown.clone(), vec![shown.clone()], sql.into());
        return vec![Request {
            purpose: Purpose::Write,
            text,
            shown,
            brief,
            shapes,
            ..Request::default()
        }];
    };
    let statements = tokens.split(|token| *token == Token::SemiColon);
    let mut requests = statements.filter_map(|tokens| request(tokens, rule)).collect_vec();
    if let Some(first) = requests.iter_mut().find(|it| it.purpose != Purpose::Housekeeping) {
        first.text = sql.trim().into();
    }
    requests
}

fn words(tokens: &[Token]) -> Vec<Word> {
    let (mut words, mut after_space, mut depth) = (Vec::new(), false, 0);
    for token in tokens {
        let (text, plain) = match token {
            Token::Whitespace(_) => {
                after_space = true;
                continue;
            }
            // MySQL's tokenizer takes `0b101` for a name.
            Token::Word(word) if word.value.starts_with("0b") => ("?".into(), "?".into()),
            Token::Word(word) => (word.value.clone(), word.value.to_ascii_lowercase()),
            Token::Placeholder(number) => (number.clone(), "?".into()),
            // Whatever is not mere punctuation is a value of some kind.
            _ => match token.to_string() {
                signs
                    if signs
                        .bytes()
                        .all(|it| it.is_ascii_punctuation() && !b"'$\"".contains(&it)) =>
                {
                    (signs.clone(), signs)
                }
                _ => ("?".into(), "?".into()),
            },
        };
        let is_name = matches!(token, Token::Word(_));
        let is_keyword = matches!(token, Token::Word(word) if word.quote_style.is_none());
        depth -= i32::from(*token == Token::RParen);
        words.push(Word { text, plain, is_name, is_keyword, after_space, depth });
        depth += i32::from(*token == Token::LParen);
        after_space = false;
    }
    words
}

fn request(tokens: &[Token], rule: Rule) -> Option<Request> {
    let words = &words(tokens);
    let is_query = matches!(&*words.first()?.plain, "select" | "with" | "values" | "table" | "(");
    // `FOR UPDATE` and `FOR SHARE` take locks, which is writing too.
    let writes = |it: &Word| {
        it.is_keyword
            && matches!(&*it.plain, "insert" | "update" | "delete" | "merge" | "into" | "share")
    };
    // A cursor's or a temporary table's name may be new each time.
    let is_made_up = |word: &Word| word.plain.bytes().filter(u8::is_ascii_digit).count() > 3;
    let shape = words.iter().map(|it| if is_made_up(it) { "?" } else { &it.plain }).join(" ");
    let mut names = std::collections::BTreeSet::new();
    for (index, word) in words.iter().enumerate().filter(|(_, word)| word.is_name) {
        names.insert(word.plain.clone());
        if words.get(index + 1).is_some_and(|next| next.plain == "(") {
            names.insert(format!("{}(", word.plain));
        }
    }
    // In MySQL, a setting decides whether double quotes hold a value or a name.
    names.extend(tokens.iter().filter_map(|token| match token {
        Token::DoubleQuotedString(text) => Some(text.to_ascii_lowercase()),
        _ => None,
    }));
    let shorter = |text: &str| {
        LISTS.replace_all(text, |it: &regex::Captures| it[0][..1].to_owned()).into_owned()
    };
    Some(Request {
        purpose: rule(&shape, is_query && words.iter().any(writes)),
        shown: join(words.iter()),
        brief: brief(words),
        shapes: vec![shorter(&shorter(&shape))],
        names,
        ..Request::default()
    })
}

fn join<'a>(words: impl Iterator<Item = &'a Word>) -> String {
    let spaced = words.flat_map(|word| [if word.after_space { " " } else { "" }, &word.text]);
    spaced.collect::<String>().trim().to_owned()
}

/// Its verb, its table and its condition, as in `SELECT orders WHERE id = $1 FOR UPDATE`.
fn brief(words: &[Word]) -> String {
    let find = |from: usize, keywords: &[&str]| {
        let is_it = |it: &Word| it.depth == 0 && it.is_keyword && keywords.contains(&&*it.plain);
        words.iter().skip(from).position(is_it).map(|index| from + index)
    };
    // A name without the table or schema before it.
    let unqualified = |range: std::ops::Range<usize>| {
        let mut kept: Vec<(bool, &str)> = Vec::new();
        for (index, word) in words.iter().enumerate().take(range.end).skip(range.start) {
            match kept.last_mut() {
                Some(last) if index > 0 && words[index - 1].plain == "." => last.1 = &word.text,
                _ if word.plain == "." => {}
                _ => kept.push((word.after_space, &word.text)),
            }
        }
        kept.into_iter()
            .flat_map(|(space, text)| [if space { " " } else { "" }, text])
            .collect::<String>()
    };
    let table = match words[0].plain.as_str() {
        "select" | "delete" => find(0, &["from"]),
        "insert" | "replace" => find(0, &["into"]),
        "update" => Some(0),
        _ => None,
    };
    let Some(table) =
        table.map(|keyword| keyword + 1).filter(|&at| words.get(at).is_some_and(|it| it.is_name))
    else {
        return unqualified(0..words.len()).trim().to_owned();
    };
    let is_qualified = words.get(table + 1).is_some_and(|next| next.plain == ".");
    let name = words.get(table + 2 * usize::from(is_qualified)).map_or("", |it| &it.text);
    let conflict = find(table, &["conflict", "duplicate"]).map(|at| at - 1);
    let condition = find(table, &["where"]).into_iter().chain(conflict).min().map(|start| {
        let end = find(start, &["order", "group", "limit", "returning", "set", "for"]);
        unqualified(start..end.unwrap_or(words.len()))
    });
    let lock = find(table, &["for"]).map(|start| unqualified(start..words.len()));
    let verb = words[0].text.to_ascii_uppercase();
    let ignore = if find(0, &["ignore"]) == Some(1) { " IGNORE" } else { "" };
    format!("{verb}{ignore} {name}{}{}", condition.unwrap_or_default(), lock.unwrap_or_default())
}
