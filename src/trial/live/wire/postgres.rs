//! PostgreSQL's protocol, as far as it takes to tell one statement from the next.
//!
//! After the startup packet, every message is a tag, a length that counts itself, and a body. A
//! request is everything up to a `Query`, `Sync` or `Flush`.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::protocol::{Protocol, Request};
use crate::trial::live::call::{Call, Outcome, Purpose};

/// The codes with which a client asks for TLS or for GSSAPI encryption.
const ENCRYPTION_REQUESTS: [u32; 2] = [80_877_103, 80_877_104];

static COMMENTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\s|--[^\n]*|/\*.*?\*/)*"));
static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^$
        | ^(begin|start|set|reset|show|savepoint|release|deallocate|discard|close|listen|unlisten|prepare\s+\w+\s*[(a]|create)\b
        | ^rollback\s+(work\s+|transaction\s+)?to\b
        | ^select\s+(1(\s*\+\s*1)?(\s+as\s+\w+)?|(pg_catalog\.)?(version|current_\w+|set_config|pg_advisory_unlock_all|pg_backend_pid)\s*\([^()]*\)(\s+as\s+\w+)?)\s*$
        | ^(select|with)\b.*\bfrom\s+(pg_catalog\.|information_schema\.|pg_(type|class|namespace|attribute|range|enum)\b)",
    )
});
static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(commit|rollback|end|abort)\b"));
static WRITE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(insert|update|delete|merge|call|do|copy)\b|^with\b.*\b(insert\s+into|delete\s+from|update\s+\S+\s+set)\b",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?is){text}")).expect("a fixed pattern")
}

#[derive(Default)]
pub struct Postgres {
    started: bool,
    /// The SQL of each prepared statement and portal, by name.
    statements: HashMap<Vec<u8>, String>,
    portals: HashMap<Vec<u8>, String>,
    awaited: Awaited,
    /// The first value of the last row, if it is short enough to be a yes, a no or a count.
    value: Option<String>,
    outcome: Outcome,
    /// After an error the server answers nothing until the next `Sync`.
    discarding: bool,
    in_transaction: bool,
    pid: Option<i32>,
}

#[derive(Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    Ready,
    /// After a `Flush` the server does not say that it is ready, so these are counted instead.
    Completions(usize),
}

impl Protocol for Postgres {
    fn request(&mut self, unread: &[u8]) -> Option<(usize, Request)> {
        if !self.started {
            let (length, code) = (integer(unread)? as usize, integer(unread.get(4..)?)?);
            unread.get(..length).filter(|packet| packet.len() >= 8)?;
            self.started = !ENCRYPTION_REQUESTS.contains(&code);
            return Some((
                length,
                if self.started { Request::Unanswered } else { Request::Declined(b"N") },
            ));
        }
        let is_part = |tag: u8| b"PBDEC".contains(&tag);
        let (last, _, length) = messages(unread).find(|(tag, ..)| !is_part(*tag))?;
        let executed: Vec<String> = messages(&unread[..length])
            .filter_map(|(tag, body, _)| self.follow(tag, body))
            .collect();
        self.awaited = match last {
            b'Q' | b'S' => Awaited::Ready,
            b'H' if !executed.is_empty() && !self.discarding => {
                Awaited::Completions(executed.len())
            }
            _ => return Some((length, Request::Unanswered)),
        };
        (self.value, self.outcome) = (None, None);
        let purposes = executed.iter().flat_map(|sql| sql.split(';')).map(purpose);
        let purpose = purposes.max().unwrap_or(Purpose::Housekeeping);
        Some((length, Request::Call(Call::new(purpose, executed.iter().join("; ")))))
    }

    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>) {
        let mut length = 0;
        for (tag, body, end) in messages(unread) {
            length = end;
            self.note(tag, body);
            let is_complete = match (&mut self.awaited, tag) {
                (Awaited::Nothing, _) => false,
                // The server now waits for the rows of a COPY.
                (_, b'G') | (Awaited::Ready, b'Z') | (Awaited::Completions(_), b'E') => true,
                (Awaited::Completions(left), b'C' | b'I' | b's') => {
                    *left -= 1;
                    *left == 0
                }
                _ => false,
            };
            if is_complete {
                self.awaited = Awaited::Nothing;
                return (length, Some(self.outcome.take()));
            }
        }
        (length, None)
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    fn backend(&self) -> Option<i32> {
        self.pid
    }
}

impl Postgres {
    /// Keeps track of a client's message, and returns the SQL that it runs, if any.
    fn follow(&mut self, tag: u8, body: &[u8]) -> Option<String> {
        let mut strings = body.split(|byte| *byte == 0);
        let (first, second) = (strings.next()?, strings.next().unwrap_or_default());
        match tag {
            b'Q' => return Some(text(first)),
            b'E' => return self.portals.get(first).cloned(),
            b'P' => self.statements.insert(first.into(), text(second)),
            b'B' => {
                let sql = self.statements.get(second).cloned();
                self.portals
                    .insert(first.into(), sql.unwrap_or(format!("EXECUTE {}", text(second))))
            }
            b'C' => match first.split_first()? {
                (b'S', name) => self.statements.remove(name),
                (_, name) => self.portals.remove(name),
            },
            _ => None,
        };
        None
    }

    /// Keeps track of a server's message.
    fn note(&mut self, tag: u8, body: &[u8]) {
        match tag {
            b'K' => self.pid = integer(body).map(u32::cast_signed),
            b'Z' => (self.in_transaction, self.discarding) = (body != b"I", false),
            b'D' => self.value = short_value(body),
            b'C' => {
                self.outcome = completion(&text(body), self.value.take()).or(self.outcome.take())
            }
            b's' => self.outcome = Some(self.value.take().unwrap_or("1 row".into())),
            b'E' => {
                self.discarding = true;
                let code = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(b"C"));
                self.outcome = Some(error(&text(code.unwrap_or_default())));
            }
            _ => {}
        }
    }
}

/// The whole messages at the start of `bytes`: each one's tag, its body, and where it ends.
fn messages(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8], usize)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = start + 1 + integer(bytes.get(start + 1..)?)? as usize;
        let message = (bytes[start], bytes.get(start + 5..end)?, end);
        start = end;
        Some(message)
    })
}

fn integer(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}

fn purpose(statement: &str) -> Purpose {
    let statement = COMMENTS.replace(statement, "");
    match statement.trim_end() {
        sql if WRITE.is_match(sql) => Purpose::Write,
        sql if HOUSEKEEPING.is_match(sql) => Purpose::Housekeeping,
        sql if ENDING.is_match(sql) => Purpose::Ending,
        _ => Purpose::Read,
    }
}

/// The value of a row with one column of one byte, which as text or binary may be a boolean.
fn short_value(row: &[u8]) -> Option<String> {
    match row.strip_prefix(&[0, 1, 0, 0, 0, 1])? {
        [b't' | 1] => Some("true".into()),
        [b'f' | 0] => Some("false".into()),
        [b'0'] => Some("0".into()),
        _ => None,
    }
}

/// From a tag such as `INSERT 0 1`. Tags without a count, such as `COMMIT`, say nothing.
fn completion(tag: &str, value: Option<String>) -> Outcome {
    match tag.rsplit_once(' ')?.1.parse::<u64>().ok()? {
        0 => Some("no rows".into()),
        1 => Some(value.unwrap_or("1 row".into())),
        count => Some(format!("{count} rows")),
    }
}

fn error(code: &str) -> String {
    match code {
        "23505" => "unique violation".into(),
        "40001" => "serialization failure".into(),
        "40P01" => "deadlock".into(),
        "55P03" => "lock not available".into(),
        other => format!("error {other}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(tag: u8, body: &[u8]) -> Vec<u8> {
        [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    }

    #[test]
    fn only_what_reads_or_changes_something_can_be_a_step() {
        use Purpose::*;
        for (sql, expected) in [
            ("BEGIN ISOLATION LEVEL SERIALIZABLE", Housekeeping),
            ("/* app */ SET search_path = shop", Housekeeping),
            ("-- ping", Housekeeping),
            ("SELECT 1", Housekeeping),
            ("select pg_catalog.version()", Housekeeping),
            ("SELECT t.oid\nFROM pg_type t", Housekeeping),
            ("ROLLBACK TO SAVEPOINT s", Housekeeping),
            ("ROLLBACK", Ending),
            ("SELECT 1 FROM seen WHERE k = $1 FOR UPDATE", Read),
            ("SELECT pg_catalog.pg_try_advisory_xact_lock($1)", Read),
            ("SELECT set_config('a', $1, true), settle_up($2)", Read),
            ("WITH new AS (INSERT INTO seen VALUES ($1) RETURNING 1) SELECT * FROM new", Write),
        ] {
            assert_eq!(purpose(sql), expected, "{sql}");
        }
    }

    #[test]
    fn a_named_statement_is_shown_by_its_text_however_its_bytes_arrive() {
        let mut protocol = Postgres { started: true, ..Postgres::default() };
        let prepare = [message(b'P', b"s1\0DELETE FROM t\0\0\0"), message(b'H', b"")].concat();
        assert!(matches!(protocol.request(&prepare), Some((_, Request::Unanswered))));

        let run =
            [message(b'B', b"\0s1\0"), message(b'E', b"\0\0\0\0\0"), message(b'S', b"")].concat();
        assert!((0..run.len()).all(|cut| protocol.request(&run[..cut]).is_none()));
        let Some((_, Request::Call(call))) = protocol.request(&run) else { panic!() };
        assert_eq!((call.purpose, call.text.as_str()), (Purpose::Write, "DELETE FROM t"));

        let (done, ready) = (message(b'C', b"DELETE 0\0"), message(b'Z', b"T"));
        assert_eq!(protocol.reply(&[&done, &ready[..3]].concat()), (done.len(), None));
        assert_eq!(protocol.reply(&ready).1, Some(Some("no rows".into())));
        assert!(protocol.in_transaction());
    }
}
