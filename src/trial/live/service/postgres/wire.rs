//! PostgreSQL's protocol, as far as it takes to tell one statement from the next.
//!
//! After the startup packet, every message is a tag, a length that counts itself, and a body. A
//! request is everything up to a `Query`, `Sync` or `Flush`, or all the rows of a `COPY`.
//!
//! Outside a transaction, a write that ends in `Flush` is committed only by the next `Sync`. That
//! `Sync` is therefore a call of its own, which can fail or lose its reply as a `COMMIT` can.

use std::collections::HashMap;
use std::ops::Range;

use super::statement;
use crate::trial::live::call::{Outcome, Purpose, Request};
use crate::trial::live::service::protocol::{Frame, Overlap, Protocol, Spoiled};

/// The codes with which a client asks for TLS or for GSSAPI encryption.
const ENCRYPTION_REQUESTS: [u32; 2] = [80_877_103, 80_877_104];

#[derive(Default)]
pub struct Wire {
    started: bool,
    /// The statements of each prepared statement and portal, by name.
    statements: HashMap<Vec<u8>, Vec<Request>>,
    portals: HashMap<Vec<u8>, Vec<Request>>,
    /// The last `COPY … FROM STDIN`, whose rows are the call.
    copy: Option<Request>,
    /// Whether the server waits for those rows, and if so whether the `COPY` came as a `Query`.
    copying: Option<bool>,
    last: LastCall,
    awaited: Awaited,
    /// The first value of the last row, if it is short enough to be a yes, a no or a count.
    value: Option<Outcome>,
    outcome: Outcome,
    /// After an error the server answers nothing until the next `Sync`.
    discarding: bool,
    in_transaction: bool,
    /// Whether a write waits for its `Sync`.
    uncommitted: bool,
    pid: Option<i32>,
}

/// What it takes to spoil the last call.
#[derive(Default)]
struct LastCall {
    /// The tag of the message that ended it.
    ending: u8,
    /// The first message in it that does any work.
    work: Range<usize>,
    commits: bool,
    ends: Ends,
}

/// How a call's transaction ends.
#[derive(Default, Clone, Copy)]
enum Ends {
    /// It has no `COMMIT`, and so is one transaction if it is not part of one.
    #[default]
    ByItself,
    /// With its last statement, whose messages begin at this offset.
    Last(usize),
    Midway,
}

#[derive(Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    Ready,
    /// After a `Flush` the server does not say that it is ready, so these are counted instead.
    Completions(usize),
}

impl Protocol for Wire {
    fn logged_in() -> Self {
        Self { started: true, ..Self::default() }
    }

    fn request(&mut self, unread: &[u8]) -> Option<(usize, Frame)> {
        if !self.started {
            let (length, code) = (integer(unread)? as usize, integer(unread.get(4..)?)?);
            unread.get(..length).filter(|packet| packet.len() >= 8)?;
            self.started = !ENCRYPTION_REQUESTS.contains(&code);
            return Some((
                length,
                if self.started { Frame::Unanswered } else { Frame::Declined(b"N") },
            ));
        }
        if let Some(is_query) = self.copying {
            return self.copied_rows(unread, is_query);
        }
        let (ending, _, length) = messages(unread).find(|(tag, ..)| !b"PBDEC".contains(tag))?;
        let (mut executed, mut work, mut start) = (Vec::new(), None, 0);
        // Where the last statement but one ends, and where the last does.
        let mut ends_of_statements = [0, 0];
        for (tag, body, end) in messages(&unread[..length]) {
            if let Some(statements) = self.follow(tag, body) {
                if statements.iter().any(|it| it.purpose != Purpose::Housekeeping) {
                    work.get_or_insert(start..end);
                }
                executed.push(statements);
                ends_of_statements = [ends_of_statements[1], end];
            }
            start = end;
        }
        self.awaited = match ending {
            b'Q' | b'S' => Awaited::Ready,
            b'H' if !executed.is_empty() && !self.discarding => {
                Awaited::Completions(executed.len())
            }
            _ => return Some((length, Frame::Unanswered)),
        };
        let (copies, mut statements): (Vec<_>, Vec<_>) =
            executed.into_iter().flatten().partition(statement::is_copy_in);
        self.copy = copies.into_iter().next();
        let is_outside = ending != b'H' && !self.in_transaction();
        let ends = match statements.iter().position(|it| it.purpose.ends_transaction()) {
            None => Ends::ByItself,
            Some(place) if place + 1 == statements.len() => Ends::Last(ends_of_statements[0]),
            Some(_) => Ends::Midway,
        };
        let is_begin = |it: &Request| {
            it.shapes.iter().any(|it| it.starts_with("begin") || it.starts_with("start "))
        };
        let opens = statements.iter().any(is_begin);
        let commits_alone = is_outside && (!opens || !matches!(ends, Ends::ByItself));
        let ends = if opens || matches!(ends, Ends::ByItself) { ends } else { Ends::Midway };
        if statements.is_empty() && ending == b'S' && self.uncommitted && !self.in_transaction {
            statements = statement::read("COMMIT");
        }
        let mut request = Request::join(statements);
        request.can_overlap = commits_alone && request.purpose >= Purpose::Read;
        let commits = request.purpose == Purpose::Commit;
        // A function that a query calls may write too.
        let calls = request.names.iter().any(|name| name.ends_with('('));
        self.uncommitted |= ending == b'H' && (request.purpose == Purpose::Write || calls);
        self.last = LastCall { ending, work: work.unwrap_or_default(), commits, ends };
        Some((length, Frame::Call(request)))
    }

    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>) {
        let mut length = 0;
        for (tag, body, end) in messages(unread) {
            length = end;
            self.note(tag, body);
            let is_complete = match (&mut self.awaited, tag) {
                (Awaited::Nothing, _) => false,
                (_, b'G') | (Awaited::Ready, b'Z') | (Awaited::Completions(_), b'E') => true,
                (Awaited::Completions(left), b'C' | b'I' | b's') => {
                    *left -= 1;
                    *left == 0
                }
                _ => false,
            };
            if is_complete {
                (self.awaited, self.value) = (Awaited::Nothing, None);
                return (length, Some(std::mem::take(&mut self.outcome)));
            }
        }
        (length, None)
    }

    fn spoil(&self, request: &[u8]) -> Spoiled {
        let LastCall { ending, work, commits, .. } = &self.last;
        let failing = match ending {
            b'Q' => message(b'Q', b"cairn fails this statement\0"),
            b'c' | b'f' => message(b'f', b"cairn\0"),
            _ => message(b'E', b"cairn has no such portal\0\0\0\0\0"),
        };
        Spoiled {
            // A commit that fails ends its transaction, where any other error leaves it aborted.
            before: commits.then(|| own_statement("ROLLBACK")),
            request: [&request[..work.start], &failing, &request[work.end..]].concat(),
        }
    }

    fn reword(&self, reply: &[u8]) -> Vec<u8> {
        let (code, words) = match self.last.commits {
            true => ("40001", "could not serialize access due to concurrent update"),
            false => ("55P03", "canceling statement due to lock timeout"),
        };
        let error = format!("SERROR\0VERROR\0C{code}\0M{words}\0\0");
        let reworded =
            |(tag, body, _)| message(tag, if tag == b'E' { error.as_bytes() } else { body });
        messages(reply).flat_map(reworded).collect()
    }

    fn overlap(&self, request: &[u8]) -> Option<Overlap> {
        let (request, commit) = match self.last.ends {
            Ends::Midway => return None,
            Ends::ByItself => {
                let join_replies =
                    |first: Vec<u8>, _| [without_ready(&first), &message(b'Z', b"I")].concat();
                let (begin, commit) = (Some(own_statement("BEGIN")), own_statement("COMMIT"));
                return Some(Overlap { begin, request: request.to_vec(), commit, join_replies });
            }
            Ends::Last(_) if self.last.ending == b'Q' => {
                let sql = text(request.get(5..)?);
                let (work, commit) = sql.trim_end_matches(';').rsplit_once(';')?;
                statement::read(commit).first().filter(|it| it.purpose.ends_transaction())?;
                let query = |sql| message(b'Q', format!("{sql}\0").as_bytes());
                (query(work), query(commit))
            }
            Ends::Last(start) => {
                ([&request[..start], &message(b'S', b"")].concat(), request[start..].to_vec())
            }
        };
        let join_replies =
            |first: Vec<u8>, second: Vec<u8>| [without_ready(&first), &second].concat();
        Some(Overlap { begin: None, request, commit, join_replies })
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction || self.uncommitted
    }

    fn backend(&self) -> Option<i32> {
        self.pid
    }
}

impl Wire {
    /// The server ignores a `Flush` or a `Sync` among the rows. Unless the `COPY` came as a
    /// `Query`, it commits at the `Sync` that follows them.
    fn copied_rows(&mut self, unread: &[u8], is_query: bool) -> Option<(usize, Frame)> {
        let mut rest = messages(unread).skip_while(|(tag, ..)| b"dHS".contains(tag));
        let (ending, _, end_of_rows) = rest.next()?;
        let (tag, _, length) = if is_query { (b'S', &[][..], end_of_rows) } else { rest.next()? };
        self.awaited = if tag == b'S' { Awaited::Ready } else { Awaited::Completions(1) };
        (self.copying, self.uncommitted) = (None, tag != b'S');
        self.last = LastCall { ending, work: 0..end_of_rows, ..LastCall::default() };
        Some((length, Frame::Call(self.copy.take().unwrap_or_default())))
    }

    /// Keeps track of a client's message, and returns the statements that it runs, if any.
    fn follow(&mut self, tag: u8, body: &[u8]) -> Option<Vec<Request>> {
        let mut strings = body.split(|byte| *byte == 0);
        let (first, second) = (strings.next()?, strings.next().unwrap_or_default());
        match tag {
            b'Q' => return Some(statement::read(&text(first))),
            b'E' => {
                return Some(
                    self.portals.get(first).cloned().unwrap_or_else(|| statement::read("FETCH")),
                );
            }
            b'P' => self.statements.insert(first.into(), statement::read(&text(second))),
            b'B' => {
                let known = self.statements.get(second).cloned();
                self.portals
                    .insert(first.into(), known.unwrap_or_else(|| statement::read("EXECUTE")))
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
            b'Z' => {
                (self.in_transaction, self.discarding, self.uncommitted) =
                    (body != b"I", false, false)
            }
            b'G' => self.copying = Some(self.last.ending == b'Q'),
            b'D' => self.value = short_value(body),
            b'C' => {
                if let Some(outcome) = completion(&text(body), self.value.take()) {
                    self.outcome = outcome;
                }
            }
            b's' => self.outcome = self.value.take().unwrap_or(Outcome::new("1 row")),
            b'E' => {
                (self.discarding, self.uncommitted) = (true, false);
                let code = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(b"C"));
                self.outcome = Outcome::error(error(&text(code.unwrap_or_default())));
            }
            _ => {}
        }
    }
}

fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

/// A reply without the `ReadyForQuery` that ends it.
fn without_ready(reply: &[u8]) -> &[u8] {
    &reply[..reply.len().saturating_sub(6)]
}

/// Runs `sql` under a name of its own, since a `Query` would drop the program's unnamed statement.
fn own_statement(sql: &str) -> Vec<u8> {
    [
        message(b'P', format!("cairn\0{sql}\0\0\0").as_bytes()),
        message(b'B', b"cairn\0cairn\0\0\0\0\0\0\0"),
        message(b'E', b"cairn\0\0\0\0\0"),
        message(b'C', b"Pcairn\0"),
        message(b'C', b"Scairn\0"),
        message(b'S', b""),
    ]
    .concat()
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

/// The value of a row with one column of one byte, which as text or binary may be a boolean.
fn short_value(row: &[u8]) -> Option<Outcome> {
    match row.strip_prefix(&[0, 1, 0, 0, 0, 1])? {
        [b't' | 1] => Some(Outcome::new("true")),
        [b'f' | 0] => Some(Outcome::nothing("false")),
        [b'0'] => Some(Outcome::nothing("0")),
        _ => None,
    }
}

/// From a tag such as `INSERT 0 1`. Tags without a count, such as `COMMIT`, say nothing.
fn completion(tag: &str, value: Option<Outcome>) -> Option<Outcome> {
    Some(match tag.rsplit_once(' ')?.1.parse::<u64>().ok()? {
        0 => Outcome::nothing("no rows"),
        1 => value.unwrap_or(Outcome::new("1 row")),
        count => Outcome::new(format!("{count} rows")),
    })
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

    fn call(wire: &mut Wire, messages: &[Vec<u8>]) -> Request {
        let bytes = messages.concat();
        assert!((0..bytes.len()).all(|cut| wire.request(&bytes[..cut]).is_none()));
        let Some((_, Frame::Call(request))) = wire.request(&bytes) else { panic!() };
        request
    }

    fn run(sql: &str, ending: u8) -> [Vec<u8>; 4] {
        let parse = message(b'P', format!("\0{sql}\0\0\0").as_bytes());
        [parse, message(b'B', b"\0\0"), message(b'E', b"\0\0\0\0\0"), message(ending, b"")]
    }

    #[test]
    fn a_named_statement_is_shown_by_its_text_however_its_bytes_arrive() {
        let mut wire = Wire::logged_in();
        let prepare = [message(b'P', b"s1\0DELETE FROM t\0\0\0"), message(b'H', b"")].concat();
        assert!(matches!(wire.request(&prepare), Some((_, Frame::Unanswered))));

        let run = [message(b'B', b"\0s1\0"), message(b'E', b"\0\0\0\0\0"), message(b'S', b"")];
        let request = call(&mut wire, &run);
        assert_eq!((request.purpose, request.shown.as_str()), (Purpose::Write, "DELETE FROM t"));

        let (done, ready) = (message(b'C', b"DELETE 0\0"), message(b'Z', b"T"));
        assert_eq!(wire.reply(&[&done, &ready[..3]].concat()), (done.len(), None));
        assert_eq!(wire.reply(&ready).1, Some(Outcome::nothing("no rows")));
        assert!(wire.in_transaction());
    }

    #[test]
    fn the_sync_that_commits_a_flushed_write_is_a_call_of_its_own() {
        let mut wire = Wire::logged_in();
        call(&mut wire, &run("INSERT INTO t VALUES (1)", b'H'));
        assert!(wire.reply(&message(b'C', b"INSERT 0 1\0")).1.is_some() && wire.in_transaction());
        assert_eq!(call(&mut wire, &[message(b'S', b"")]).purpose, Purpose::Commit);
        assert!(wire.reply(&message(b'Z', b"I")).1.is_some() && !wire.in_transaction());
        assert_eq!(call(&mut wire, &[message(b'S', b"")]).purpose, Purpose::Housekeeping);
    }

    #[test]
    fn the_rows_of_a_copy_are_the_call() {
        let (rows, done) = (message(b'd', b"1\n"), message(b'c', b""));
        let mut wire = Wire::logged_in();
        assert_eq!(
            call(&mut wire, &[message(b'Q', b"COPY t FROM STDIN\0")]).purpose,
            Purpose::Housekeeping
        );
        assert!(wire.reply(&message(b'G', b"")).1.is_some());
        assert_eq!(call(&mut wire, &[rows.clone(), done.clone()]).shown, "COPY t FROM STDIN");

        let mut wire = Wire::logged_in();
        call(&mut wire, &run("COPY t FROM STDIN", b'H'));
        assert!(wire.reply(&message(b'G', b"")).1.is_some());
        let sync = message(b'S', b"");
        assert_eq!(call(&mut wire, &[sync.clone(), rows, done, sync]).purpose, Purpose::Write);
    }
}
