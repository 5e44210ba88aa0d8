//! What a program's SQL is for, and how to show it without its literals.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::trial::live::call::{Purpose, Request};

/// These are matched against a statement's shape.
static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(begin|start|set|reset|show|savepoint|release|deallocate|discard|close|listen|unlisten|create)\b
        | ^prepare\ \S+\ (\(|as\b)
        | ^rollback\ (work\ |transaction\ )?to\b
        | ^select\ (\?(\ \+\ \?)?|(pg_catalog\ \.\ )?(version|current_\w+|set_config|pg_advisory_unlock_all|pg_backend_pid)\ \([^()]*\))(\ as\ \w+)?$
        | ^(select|with)\b.*\bfrom\ (pg_catalog\b|information_schema\b|pg_(type|class|namespace|attribute|range|enum)\b)",
    )
});
/// A list of values or of rows is one shape, whatever its length.
static LISTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?( , \?)+|\)( , \( \? \))+"));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?s){text}")).expect("a fixed pattern")
}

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
pub fn read(sql: &str) -> Vec<Request> {
    let Ok(tokens) = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize() else {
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
    let statements = tokens.split(|token| *token == Token::SemiColon).map(words);
    let mut requests = statements.filter(|it| !it.is_empty()).map(|it| request(&it)).collect_vec();
    if let Some(first) = requests.iter_mut().find(|it| it.purpose != Purpose::Housekeeping) {
        first.text = sql.trim().into();
    }
    requests
}

/// Whether the statement waits for rows from the program.
pub fn is_copy_in(statement: &Request) -> bool {
    statement.shapes.iter().any(|it| it.starts_with("copy ") && it.contains(" from stdin"))
}

fn words(tokens: &[Token]) -> Vec<Word> {
    let (mut words, mut after_space, mut depth) = (Vec::new(), false, 0);
    for token in tokens {
        let (text, plain) = match token {
            Token::Whitespace(_) => {
                after_space = true;
                continue;
            }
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

fn request(words: &[Word]) -> Request {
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
    let shorter = |text: &str| {
        LISTS.replace_all(text, |it: &regex::Captures| it[0][..1].to_owned()).into_owned()
    };
    Request {
        purpose: purpose(words, &shape),
        shown: join(words.iter()),
        brief: brief(words),
        shapes: vec![shorter(&shorter(&shape))],
        names,
        ..Request::default()
    }
}

fn purpose(words: &[Word], shape: &str) -> Purpose {
    // `FOR UPDATE` and `FOR SHARE` take locks, which is writing too.
    let writes = |it: &Word| {
        it.is_keyword
            && matches!(&*it.plain, "insert" | "update" | "delete" | "merge" | "into" | "share")
    };
    match words[0].plain.as_str() {
        "select" | "with" | "values" | "table" | "(" if words.iter().any(writes) => Purpose::Write,
        _ if HOUSEKEEPING.is_match(shape) => Purpose::Housekeeping,
        "select" | "with" | "values" | "table" | "(" => Purpose::Read,
        "commit" | "end" => Purpose::Commit,
        "rollback" | "abort" => Purpose::Rollback,
        _ => Purpose::Write,
    }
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
        "insert" => find(0, &["into"]),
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
    let conflict = find(table, &["conflict"]).map(|at| at - 1);
    let condition = find(table, &["where"]).into_iter().chain(conflict).min().map(|start| {
        let end = find(start, &["order", "group", "limit", "returning", "set", "for"]);
        unqualified(start..end.unwrap_or(words.len()))
    });
    let lock = find(table, &["for"]).map(|start| unqualified(start..words.len()));
    let verb = words[0].text.to_ascii_uppercase();
    format!("{verb} {name}{}{}", condition.unwrap_or_default(), lock.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(sql: &str) -> Request {
        Request::join(read(sql))
    }

    #[test]
    fn only_what_reads_or_changes_something_can_be_a_step() {
        use Purpose::*;
        for (sql, expected) in [
            ("BEGIN ISOLATION LEVEL SERIALIZABLE", Housekeeping),
            ("/* app */ SET search_path = shop", Housekeeping),
            ("SET application_name = 'a; b'", Housekeeping),
            ("-- ping", Housekeeping),
            ("SELECT 1", Housekeeping),
            ("select pg_catalog.version()", Housekeeping),
            ("SELECT t.oid\nFROM pg_type t", Housekeeping),
            ("ROLLBACK TO SAVEPOINT s", Housekeeping),
            ("ROLLBACK", Rollback),
            ("SELECT \"update\" FROM seen WHERE k = 'delete'", Read),
            ("SELECT 1 FROM seen WHERE k = $1 FOR UPDATE", Write),
            ("SELECT pg_catalog.pg_try_advisory_xact_lock($1)", Read),
            ("SELECT set_config('a', $1, true), settle_up($2)", Read),
            ("WITH new AS (INSERT INTO seen VALUES ($1) RETURNING 1) SELECT * FROM new", Write),
            ("BEGIN; SET LOCAL a = 1; TRUNCATE seen; COMMIT", Write),
        ] {
            assert_eq!(one(sql).purpose, expected, "{sql}");
        }
    }

    #[test]
    fn no_literal_and_no_comment_is_shown() {
        for value in [
            "'12 Elm St'",
            "'it''s Elm'",
            r"E'it\'s Elm'",
            "$$Elm$$",
            "$a$ $$ Elm $a$",
            "U&'Elm'",
            "N'Elm'",
            "X'4242'",
            "4242.5",
            "1 /* Elm */",
            "'Elm",
        ] {
            let Request { shown, brief, shapes, .. } =
                one(&format!("UPDATE t SET a = 1 WHERE b = {value}"));
            let all = format!("{shown} {brief} {shapes:?}");
            assert!(!all.contains("Elm") && !all.contains("4242"), "{value}: {all}");
        }
    }

    #[test]
    fn a_statement_in_brief_is_its_verb_table_and_condition() {
        for (sql, expected) in [
            (
                r#"SELECT "e"."id", "e"."x" FROM "e" WHERE "e"."id" = 'evt' LIMIT 21"#,
                "SELECT e WHERE id = ?",
            ),
            (
                "select id from shop.jobs limit 1 for update skip locked",
                "SELECT jobs for update skip locked",
            ),
            (
                "INSERT INTO seen (a, b) VALUES ($1, 2) ON CONFLICT DO NOTHING RETURNING 1",
                "INSERT seen ON CONFLICT DO NOTHING",
            ),
            (
                "UPDATE jobs SET a = (SELECT 1 WHERE true) WHERE id = $1",
                "UPDATE jobs WHERE id = $1",
            ),
            ("SELECT pg_advisory_lock(7)", "SELECT pg_advisory_lock(?)"),
            ("DELETE FROM", "DELETE FROM"),
        ] {
            assert_eq!(one(sql).brief, expected);
        }
    }

    #[test]
    fn a_shape_is_the_same_whatever_the_values() {
        let shape = |sql| one(sql).shapes;
        assert_eq!(
            shape("INSERT INTO t VALUES (1, 'a'), (2, 'b') -- x"),
            shape("insert into t values ($1, $2)")
        );
        assert_ne!(shape("DELETE FROM t1"), shape("DELETE FROM t2"));
    }
}
