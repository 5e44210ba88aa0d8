//! Points PostgreSQL's SQL at the trial's clock. SQLite's functions are replaced instead.

use std::sync::LazyLock;

use regex::Regex;
use sqlparser::tokenizer::Token;

use super::lexer::{Dialect, Lexeme, lex, trim};

/// Every function through which SQLite tells the time.
pub const SQLITE_CLOCKS: [&str; 10] = [
    "current_date",
    "current_time",
    "current_timestamp",
    "date",
    "datetime",
    "julianday",
    "strftime",
    "time",
    "timediff",
    "unixepoch",
];

/// PostgreSQL's functions, and those in the trial's own schema that stand in for them.
const FUNCTIONS: [(&str, &str); 5] = [
    ("now", "cairn.now"),
    ("transaction_timestamp", "cairn.now"),
    ("statement_timestamp", "cairn.clock_timestamp"),
    ("clock_timestamp", "cairn.clock_timestamp"),
    ("timeofday", "cairn.timeofday"),
];
/// Its keywords, and the type as which each gives the transaction's time.
const KEYWORDS: [(&str, &str); 5] = [
    ("current_timestamp", "timestamptz"),
    ("current_date", "date"),
    ("current_time", "timetz"),
    ("localtimestamp", "timestamp"),
    ("localtime", "time"),
];
/// Other sources of the real time, which cannot be redirected.
const FIXED: [&str; 6] = [
    "pg_conf_load_time",
    "pg_last_committed_xact",
    "pg_postmaster_start_time",
    "pg_stat_activity",
    "pg_xact_commit_timestamp",
    "uuid_extract_timestamp",
];

/// Text that the server turns into the real time, if it is read as a date.
static SPECIAL_DATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^'\s*(now|today|tomorrow|yesterday)[\s\d:]*'$"));
/// A clock in a string, which a function may run with `EXECUTE`.
static QUOTED_CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(now|\w+_timestamp|timeofday)\s*\(|\b(current_(time|date)|localtime)|''now''")
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a fixed pattern")
}

#[derive(Default)]
pub struct Moved {
    pub sql: String,
    pub reads_clock: bool,
    /// The first clock that could not be moved.
    pub fixed: Option<String>,
}

pub fn use_trial_clock(statement: &str) -> Moved {
    let mut moved = Moved::default();
    moved.sql = moved.rewrite(statement, false);
    moved
}

impl Moved {
    fn rewrite(&mut self, sql: &str, in_body: bool) -> String {
        let Ok(lexemes) = lex(sql, Dialect::Postgres) else {
            self.look_into(sql);
            return sql.into();
        };
        let is_code = |word| lexemes.iter().take(8).any(|lexeme| lexeme.is(word));
        let has_body = !in_body && ["function", "procedure", "do"].into_iter().any(is_code);
        let (mut rewritten, mut previous, mut rest) = (String::new(), "", &lexemes[..]);
        while let [lexeme, after @ ..] = rest {
            if let Some((text, after)) = self.clock(rest) {
                self.reads_clock = true;
                rewritten.push_str(&text);
                rest = after;
                continue;
            }
            let opens_body =
                ["as", "do", "plpgsql"].iter().any(|it| previous.eq_ignore_ascii_case(it));
            match &lexeme.token {
                Token::DollarQuotedString(body) if has_body => {
                    let tag = format!("${}$", body.tag.as_deref().unwrap_or_default());
                    rewritten
                        .extend([&tag, &self.rewrite(&body.value, true), &tag].map(String::as_str));
                }
                Token::SingleQuotedString(body) if has_body && opens_body => {
                    let body = self.rewrite(&body.replace("''", "'"), true);
                    rewritten.push_str(&format!("'{}'", body.replace('\'', "''")));
                }
                _ => {
                    self.inspect(lexeme, in_body || has_body);
                    rewritten.push_str(lexeme.text);
                }
            }
            previous = if lexeme.is_blank() { previous } else { lexeme.text };
            rest = after;
        }
        rewritten
    }

    /// If the lexemes start with a clock function: the text to write in its place, and the lexemes
    /// after it.
    fn clock<'a, 'b>(&self, lexemes: &'a [Lexeme<'b>]) -> Option<(String, &'a [Lexeme<'b>])> {
        let (word, after) = match lexemes {
            [schema, dot, word, after @ ..] if schema.is("pg_catalog") && dot.is(".") => {
                (word, after)
            }
            [word, after @ ..] => (word, after),
            [] => return None,
        };
        if let Some((_, type_name)) = KEYWORDS.iter().find(|(keyword, _)| word.is(keyword)) {
            let (precision, after) = match trim(after) {
                [open, digits, close, after @ ..] if open.is("(") && close.is(")") => {
                    (format!("({})", digits.text), after)
                }
                _ => (String::new(), after),
            };
            return Some((format!("CAST(cairn.now() AS {type_name}{precision})"), after));
        }
        let name = word.text.trim_matches('"').to_ascii_lowercase();
        let ours = FUNCTIONS.iter().find(|(theirs, _)| name == *theirs);
        if ours.is_none() && name != "age" {
            return None;
        }
        let open =
            after.iter().position(|next| !next.is_blank()).filter(|at| after[*at].is("("))?;
        let arguments = &after[open + 1..];
        match ours {
            Some((_, ours)) => Some((format!("{ours}("), arguments)),
            // With one argument, `age` counts from today.
            None if has_one_argument(arguments) => {
                Some(("age(CAST(cairn.now() AS date), ".into(), arguments))
            }
            None => None,
        }
    }

    fn inspect(&mut self, lexeme: &Lexeme, in_code: bool) {
        let is_fixed = FIXED.iter().any(|name| lexeme.is(name));
        if is_fixed || lexeme.text.starts_with('\'') && SPECIAL_DATE.is_match(lexeme.text) {
            self.fixed.get_or_insert(lexeme.text.into());
        } else if in_code && lexeme.text.ends_with(['\'', '$']) && !lexeme.is_blank() {
            self.look_into(lexeme.text);
        }
    }

    fn look_into(&mut self, text: &str) {
        if let Some(clock) = QUOTED_CLOCK.find(text) {
            self.fixed
                .get_or_insert(format!("{} inside a string", clock.as_str().trim_end_matches('(')));
        }
    }
}

fn has_one_argument(arguments: &[Lexeme]) -> bool {
    let mut depth = 0;
    let end = arguments.iter().find(|lexeme| {
        depth += i32::from(lexeme.is("(")) - i32::from(lexeme.is(")"));
        depth < 0 || depth == 0 && lexeme.is(",")
    });
    end.is_some_and(|end| end.is(")"))
}
