//! MySQL's protocol, as far as it takes to tell one command from the next.
//!
//! After the [`login`], a request is one payload, whose first byte names its command. Whatever is not
//! understood is noted in [`Shared::unfollowed`], and nothing more passes on that connection.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::commits::Hold;
use super::login;
use super::packet::{self, ERROR, OK, Packet, frame, packets, with_status};
use super::prepared::{Prepared, Statements};
use super::reply::{Expected, Reply};
use super::session::Session;
use super::shared::Shared;
use super::statement;
use crate::trial::live::call::{Outcome, Purpose, Request};
use crate::trial::live::service::protocol::{Frame, Overlap, Protocol, Spoiled};

const QUIT: u8 = 0x01;
const USE: u8 = 0x02;
const QUERY: u8 = 0x03;
const LIST_FIELDS: u8 = 0x04;
const STATISTICS: u8 = 0x09;
const PING: u8 = 0x0e;
const CHANGE_USER: u8 = 0x11;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const SEND_AHEAD: u8 = 0x18;
const CLOSE: u8 = 0x19;
const RESET_STATEMENT: u8 = 0x1a;
const SET_OPTION: u8 = 0x1b;
const FETCH: u8 = 0x1c;
const RESET_SESSION: u8 = 0x1f;
/// MariaDB's, with many rows of parameters.
const EXECUTE_BULK: u8 = 0xfa;
/// Begins a reply that asks the program for a file.
const SEND_FILE: u8 = 0xfb;

#[derive(Default)]
pub struct Wire {
    shared: Arc<Mutex<Shared>>,
    phase: Phase,
    capabilities: u64,
    session: Session,
    statements: Statements,
    /// The last command, and its reply so far.
    command: u8,
    reply: Option<Reply>,
    /// The sequence number with which the program expects that reply to begin.
    reply_number: u8,
    preparing: Prepared,
    /// An error does not say what became of the transaction.
    lacks_status: bool,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Phase {
    #[default]
    Greeting,
    Answer,
    /// The two exchange whatever their way of logging in needs, until the server says OK.
    Proof,
    Commands,
    Lost,
}

impl Protocol for Wire {
    fn logged_in() -> Self {
        Self { phase: Phase::Commands, ..Self::default() }
    }

    fn request(&mut self, unread: &[u8]) -> Option<(usize, Frame)> {
        let Packet { payload, number, next_number, end } = packets(unread).next()?;
        match self.phase {
            Phase::Answer => match login::answer(&payload) {
                Some(asked) => {
                    (self.phase, self.capabilities) = (Phase::Proof, self.capabilities & asked)
                }
                None => return self.lose("a login that needs TLS. Turn that off in the program"),
            },
            // A command that was sent ahead waits for the login's end.
            Phase::Proof if number != 0 => {}
            Phase::Commands => {
                self.reply_number = next_number;
                return Some((end, self.command(&payload)));
            }
            _ => return None,
        }
        Some((end, Frame::Unanswered))
    }

    fn amend_request(&mut self, request: &mut Vec<u8>) {
        let Some(Packet { payload, number, .. }) = packets(request).next() else { return };
        if self.phase == Phase::Proof && self.command == 0 && number == 1 {
            login::amend_answer(&mut request[4..]);
        } else if self.phase == Phase::Commands
            && self.command == EXECUTE
            && let Some(typed) = self.statements.with_types(&payload)
        {
            *request = frame(&[typed], 0);
        }
    }

    fn amend_unasked(&self, said: &mut [u8]) {
        if let ([_, _, _, 0, greeting @ ..], Phase::Answer) = (said, self.phase) {
            login::amend_greeting(greeting);
        }
    }

    fn searched<'a>(&'a self, _: &'a [u8]) -> &'a [u8] {
        &self.session.last.searched
    }

    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>) {
        let mut length = 0;
        for Packet { payload, end, .. } in packets(unread) {
            if self.hear(&payload).is_none() {
                let is_file = payload.first() == Some(&SEND_FILE);
                self.lose::<()>(if is_file {
                    "LOAD DATA LOCAL"
                } else {
                    "a reply of an unknown kind"
                });
                break;
            }
            length = end;
            if let Some(reply) = self.reply.take_if(|it| it.expected == Expected::Nothing) {
                return (length, Some(self.finish(&reply)));
            }
        }
        (length, None)
    }

    fn follow_up(&self) -> Option<Vec<u8>> {
        self.lacks_status.then(|| frame(&[[PING]], 0))
    }

    fn note_overflow(&mut self) {
        self.lose::<()>("a request or a reply of more than 64 MiB");
    }

    /// A deadlock's victim has its whole transaction rolled back.
    fn spoil(&self, request: &[u8]) -> Spoiled {
        // What was sent ahead would otherwise be added to the next execution's parameters.
        let id = request.get(5..9).filter(|_| self.command == EXECUTE);
        let before = id.map(|id| frame(&[[&[RESET_STATEMENT], id].concat()], 0));
        Spoiled { before, request: query(b"ROLLBACK AND NO CHAIN NO RELEASE") }
    }

    fn reword(&self, _: &[u8]) -> Vec<u8> {
        self.error(1213, "40001Deadlock found when trying to get lock; try restarting transaction")
    }

    fn reword_late(&self, _: &[u8]) -> Vec<u8> {
        self.error(1160, "08S01Got an error writing communication packets")
    }

    fn overlap(&self, request: &[u8]) -> Option<Overlap> {
        match self.session.last.commits.hold {
            Hold::InTransaction if !self.shared.lock().reads_row_count => Some(Overlap {
                begin: Some(query(b"START TRANSACTION")),
                request: request.to_vec(),
                commit: query(b"COMMIT AND NO CHAIN NO RELEASE"),
                join_replies: |first, _| {
                    let payloads = with_status(&first, |it| it & !packet::IN_TRANSACTION);
                    frame(&payloads, first.get(3).copied().unwrap_or(1))
                },
            }),
            Hold::BeforeLast if self.command == QUERY && request.len() < packet::FULL => {
                let sql = request.get(5..)?.trim_ascii_end();
                let sql = sql.strip_suffix(b";").unwrap_or(sql);
                let (work, commit) = sql.split_at(sql.iter().rposition(|byte| *byte == b';')?);
                let last = Request::join(self.read(commit));
                last.purpose.ends_transaction().then(|| Overlap {
                    begin: None,
                    request: query(work),
                    commit: query(&commit[1..]),
                    join_replies: |first, second| {
                        let first = with_status(&first, |it| it | packet::MORE_RESULTS);
                        frame(&[first, with_status(&second, |it| it)].concat(), 1)
                    },
                })
            }
            _ => None,
        }
    }

    fn in_transaction(&self) -> bool {
        self.session.is_uncommitted()
    }

    fn backend(&self) -> Option<i32> {
        self.session.id.map(u32::cast_signed)
    }
}

impl Wire {
    pub fn new(shared: Arc<Mutex<Shared>>) -> Self {
        Self { shared, ..Self::default() }
    }

    fn command(&mut self, payload: &[u8]) -> Frame {
        let (&command, body) = payload.split_first().unwrap_or((&0, &[]));
        let (mut statements, mut values) = (Vec::new(), Cow::Borrowed(body));
        self.command = command;
        let expected = match command {
            QUERY => {
                statements = self.read(body);
                Expected::Result
            }
            EXECUTE | EXECUTE_BULK | FETCH => {
                // The server refuses a statement that it has not prepared.
                if let Some(prepared) = self.statements.get(payload) {
                    let sent_ahead = std::mem::take(&mut prepared.sent_ahead);
                    values = [&prepared.sql, &sent_ahead, body].concat().into();
                    statements = prepared.statements.clone();
                }
                if command == FETCH { Expected::Rows } else { Expected::Result }
            }
            PREPARE => {
                let (statements, sql) = (self.read(body), body.to_vec());
                self.preparing = Prepared { statements, sql, ..Prepared::default() };
                Expected::Prepared
            }
            RESET_SESSION | CHANGE_USER => {
                (statements, self.statements) = (self.read(b"ROLLBACK"), Statements::default());
                self.session.reset();
                if command == CHANGE_USER { Expected::Any(1) } else { Expected::Result }
            }
            RESET_STATEMENT => {
                self.statements.get(payload).into_iter().for_each(|it| it.sent_ahead.clear());
                Expected::Result
            }
            // These leave the transaction as the last call left it.
            PING | USE => return self.call(Request::default(), Expected::Result),
            STATISTICS | SET_OPTION => return self.call(Request::default(), Expected::Any(1)),
            LIST_FIELDS => return self.call(Request::default(), Expected::Rows),
            SEND_AHEAD => {
                let data = payload.get(7..).unwrap_or_default();
                self.statements.get(payload).into_iter().for_each(|it| it.sent_ahead.extend(data));
                return Frame::Unanswered;
            }
            CLOSE => {
                self.statements.close(payload);
                return Frame::Unanswered;
            }
            QUIT => return Frame::Unanswered,
            _ => {
                self.lose::<()>(&format!("the command {command:#04x}"));
                let shown = String::from("(a command that Cairn could not read)");
                let (brief, shapes) = (shown.clone(), vec![shown.clone()]);
                return Frame::Call(Request {
                    purpose: Purpose::Write,
                    shown,
                    brief,
                    shapes,
                    ..Request::default()
                });
            }
        };
        let request = self.session.call(statements, &values, &mut self.shared.lock());
        self.call(request, expected)
    }

    fn call(&mut self, request: Request, expected: Expected) -> Frame {
        self.reply = Some(Reply::new(expected, self.capabilities));
        Frame::Call(request)
    }

    fn read(&self, sql: &[u8]) -> Vec<Request> {
        let has_escapes = self.session.status & packet::NO_BACKSLASH_ESCAPES == 0;
        statement::read(&String::from_utf8_lossy(sql), has_escapes)
    }

    /// `None` if the server's payload makes no sense here.
    fn hear(&mut self, payload: &[u8]) -> Option<()> {
        match (self.phase, &mut self.reply, *payload.first()?) {
            (Phase::Lost, ..) => return None,
            (_, Some(reply), first) => {
                reply.follow(payload)?;
                match (self.command, first) {
                    (CHANGE_USER, OK) => reply.status = packet::status(payload),
                    (CHANGE_USER, _) => self.phase = Phase::Proof,
                    _ => {}
                }
            }
            // It is about to hang up.
            (_, None, ERROR) => {}
            (Phase::Greeting, ..) => {
                let login::Greeting { session, capabilities } = login::greeting(payload)?;
                (self.phase, self.session.id, self.capabilities) =
                    (Phase::Answer, Some(session), capabilities);
            }
            (Phase::Proof, _, OK) => {
                (self.phase, self.session.status) = (Phase::Commands, packet::status(payload)?);
            }
            (Phase::Proof, ..) => {}
            (Phase::Answer | Phase::Commands, ..) => return None,
        }
        Some(())
    }

    fn finish(&mut self, reply: &Reply) -> Outcome {
        if self.command == PREPARE {
            let (id, parameters) = reply.prepared.unzip();
            let parameters = parameters.unwrap_or(0);
            self.statements.add(id, Prepared { parameters, ..std::mem::take(&mut self.preparing) });
        }
        self.session.status = reply.status.unwrap_or(self.session.status);
        self.lacks_status =
            reply.error.is_some() && self.command != PING && self.phase == Phase::Commands;
        let outcome = reply.outcome(self.session.last.counts_rows);
        self.session.hear(&outcome, &mut self.shared.lock());
        outcome
    }

    /// `words` begin with the five characters of the error's SQLSTATE.
    fn error(&self, code: u16, words: &str) -> Vec<u8> {
        frame(
            &[[&[ERROR][..], &code.to_le_bytes(), b"#", words.as_bytes()].concat()],
            self.reply_number,
        )
    }

    fn lose<T>(&mut self, what: &str) -> Option<T> {
        self.phase = Phase::Lost;
        self.shared.lock().unfollowed.get_or_insert(what.into());
        None
    }
}

fn query(sql: &[u8]) -> Vec<u8> {
    frame(&[[&[QUERY], sql].concat()], 0)
}
