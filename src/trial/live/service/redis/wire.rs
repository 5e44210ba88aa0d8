//! Redis's protocol, as far as it takes to pair commands with their replies.

use itertools::Itertools;

use super::resp::{Value, command, value};
use crate::trial::live::call::{Outcome, Purpose, Request, shape};
use crate::trial::live::service::protocol::{Frame, Protocol, Spoiled};

const HOUSEKEEPING: &str = "AUTH CLIENT CLUSTER COMMAND CONFIG ECHO FUNCTION HELLO INFO PING QUIT READONLY \
    SCRIPT SELECT TIME UNWATCH";
const READS: &str = "EXISTS GET HEXISTS HGET HGETALL HLEN HMGET KEYS LINDEX LLEN LRANGE MGET PTTL \
    SCAN SCARD SISMEMBER SMEMBERS TTL TYPE WATCH XLEN XPENDING XRANGE XREAD ZCARD ZCOUNT ZRANGE ZRANGEBYSCORE ZSCORE";
const WAITS: &str = "BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN";
const SCRIPTS: &str = "EVAL EVALSHA FCALL";
/// The server confirms these with messages that are no reply.
const SUBSCRIPTIONS: &str =
    "MONITOR PSUBSCRIBE PUNSUBSCRIBE SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE UNSUBSCRIBE";
/// Any other word may be somebody's data.
const OPTIONS: &str = "BLOCK BYSCORE CH COUNT EX EXAT GET GROUP GT INCR KEEPTTL LEFT LIMIT LT MAXLEN NX \
    PX PXAT RIGHT STREAMS WITHSCORES XX";
/// No server knows this command.
const FAILING: &str = "CAIRN.FAIL";

fn is_one_of(names: &str, name: &[u8]) -> bool {
    names.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(name))
}

#[derive(Default)]
pub struct Wire {
    /// In RESP 2, a subscriber's `PING` too is answered by a message.
    is_subscribed: bool,
    /// The commands since `MULTI`. Nothing happens until `EXEC`, so they are one step with it.
    queued: Option<Vec<Request>>,
    awaits_reply: bool,
}

impl Protocol for Wire {
    /// Nothing marks the end of a pipeline, and others' commands may come between its own. So each
    /// command is a call, however the network has cut or joined them.
    fn request(&mut self, unread: &[u8]) -> Option<(usize, Frame)> {
        let (length, Value { parts, .. }) = value(unread)?;
        let name = parts.first().copied().unwrap_or_default();
        self.is_subscribed =
            is_one_of(SUBSCRIPTIONS, name) || self.is_subscribed && is_one_of("PING", name);
        self.awaits_reply = !self.is_subscribed;
        Some((
            length,
            if self.is_subscribed { Frame::Unanswered } else { Frame::Call(self.follow(&parts)) },
        ))
    }

    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>) {
        let mut length = 0;
        while let Some((size, reply)) = value(&unread[length..]) {
            length += size;
            // A push answers no command.
            if reply.kind != b'>' && std::mem::take(&mut self.awaits_reply) {
                return (length, Some(outcome(&reply)));
            }
        }
        (length, None)
    }

    /// An unknown command also makes the server refuse the `EXEC` of its transaction.
    fn spoil(&self, request: &[u8]) -> Spoiled {
        let (failing, is_exec) = (
            command(&[FAILING]),
            value(request)
                .is_some_and(|(_, it)| it.parts.iter().take(1).any(|name| is_one_of("EXEC", name))),
        );
        match is_exec {
            true => Spoiled { before: Some(failing), request: request.to_vec() },
            false => Spoiled { before: None, request: failing },
        }
    }

    /// Pushes may have come before the error.
    fn reword(&self, reply: &[u8]) -> Vec<u8> {
        match memchr::memmem::rfind(reply, b"-ERR unknown command") {
            Some(start) => [&reply[..start], b"-BUSY Redis is busy running a script.\r\n"].concat(),
            None => reply.to_vec(),
        }
    }

    fn without_waiting(&self, request: &[u8]) -> (Vec<u8>, bool) {
        let mut words = value(request).map(|(_, it)| it.parts).unwrap_or_default();
        let Some(timeout) = timeout_place(&words).filter(|place| *place < words.len()) else {
            return (request.to_vec(), false);
        };
        let is_for_ever = number(words[timeout]) == Some(0.0);
        // A stream's is in milliseconds, and any other in seconds.
        words[timeout] = if is_one_of(WAITS, words[0]) { b"0.01" } else { b"1" };
        (command(&words), is_for_ever)
    }
}

impl Wire {
    /// The request for a command. Those after `MULTI` are saved up, and are one request at `EXEC`.
    fn follow(&mut self, words: &[&[u8]]) -> Request {
        let request = read(words);
        match (request.text.as_str(), &mut self.queued) {
            ("MULTI", _) => self.queued = Some(Vec::new()),
            ("DISCARD", _) => self.queued = None,
            ("EXEC", _) => {
                let word = |word: &str| Request {
                    shapes: Vec::new(),
                    purpose: Purpose::Read,
                    ..read(&[word.as_bytes()])
                };
                let queued = self.queued.take().unwrap_or_default();
                let whole =
                    Request::join([word("MULTI")].into_iter().chain(queued).chain([word("EXEC")]));
                // Nothing waits inside a transaction.
                return Request { waits: false, ..whole };
            }
            (_, Some(queued)) => queued.push(request),
            (_, None) => return request,
        }
        Request::default()
    }
}

fn read(words: &[&[u8]]) -> Request {
    let Some((name, arguments)) = words.split_first() else { return Request::default() };
    let text = |word: &[u8]| String::from_utf8_lossy(word).into_owned();
    let purpose = match name {
        name if is_one_of(HOUSEKEEPING, name) => return Request::default(),
        name if is_one_of(READS, name) => Purpose::Read,
        _ => Purpose::Write,
    };
    let is_script = is_one_of(SCRIPTS, name);
    let keys = match arguments.get(1).and_then(|count| number(count)) {
        Some(count) if is_script => 2..(count as usize).saturating_add(2),
        _ => 0..1,
    };
    let is_short_word = |word: &[u8]| word.len() <= 10 && word.iter().all(u8::is_ascii_alphabetic);
    let is_number = |word: &[u8]| word.len() <= 10 && number(word).is_some();
    let name = text(name).to_ascii_uppercase();
    let quote = |is_quoted: &dyn Fn(usize, &[u8]) -> bool, hide: fn(usize) -> String| {
        let quoted = arguments.iter().enumerate().take(11);
        let quoted = quoted.map(
            |(place, word)| if is_quoted(place, word) { text(word) } else { hide(word.len()) },
        );
        [name.clone()].into_iter().chain(quoted).join(" ")
    };
    let first_key = arguments.get(keys.start).filter(|_| !keys.is_empty()).map(|key| text(key));
    let first_key = first_key.unwrap_or_default();
    let waits = timeout_place(words).is_some();
    // One script may do several jobs, and one command may wait on several queues.
    let is_name = |word: &&&[u8]| {
        word.len() <= 40 && word.iter().all(|it| it.is_ascii_alphabetic() || b"._-:".contains(it))
    };
    let names =
        arguments.iter().skip(keys.end).filter(is_name).take(4).filter(|_| is_script || waits);
    // A client sends a script's text once, and its hash after that.
    let kind = if is_script { format!("EVAL {}", keys.len()) } else { name.clone() };
    let shown = quote(
        &|place, word| keys.contains(&place) || is_one_of(OPTIONS, word) || is_number(word),
        |_| "?".into(),
    );
    Request {
        purpose,
        text: quote(
            &|place, word| {
                place == 0 || keys.contains(&place) || is_short_word(word) || is_number(word)
            },
            |length| format!("<{length} bytes>"),
        ),
        brief: if is_script {
            format!("EVAL (a script) {first_key}").trim().into()
        } else {
            shown.clone()
        },
        shown,
        shapes: vec![format!("{kind} {}", shape(&first_key))],
        detail: names.map(|name| format!(" {}", text(name))).collect(),
        waits,
        ..Request::default()
    }
}

/// Which word of a blocking command says how long it may wait.
fn timeout_place(words: &[&[u8]]) -> Option<usize> {
    match words.first()? {
        name if is_one_of("BLMPOP BZMPOP", name) => Some(1),
        name if is_one_of(WAITS, name) => Some(words.len() - 1),
        name if is_one_of("XREAD XREADGROUP", name) => {
            words.iter().position(|word| is_one_of("BLOCK", word)).map(|place| place + 1)
        }
        _ => None,
    }
}

fn number(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// A stored value is not quoted, since it may be anything.
fn outcome(reply: &Value) -> Outcome {
    match (reply.kind, reply.first()) {
        (_, None) => Outcome::nothing("nil"),
        (b':' | b'#', Some(text)) if text == "0" || text == "f" => Outcome::nothing(text),
        (b'+' | b':' | b'#', Some(text)) => Outcome::new(text),
        (b'-' | b'!', Some(text)) => {
            Outcome::error(format!("error {}", text.split(' ').next().unwrap_or_default()))
        }
        (b'$', _) => Outcome::new("a value"),
        _ => Outcome::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(wire: &mut Wire, words: &[&str]) -> Request {
        let Some((_, Frame::Call(request))) = wire.request(&command(words)) else {
            panic!("{words:?}")
        };
        assert!(wire.reply(b">1\r\n+push\r\n+OK\r\n").1.is_some());
        request
    }

    #[test]
    fn a_transaction_is_one_step_and_a_login_is_none() {
        let mut wire = Wire::default();
        for words in
            [&["AUTH", "hunter2"][..], &["SELECT", "3"], &["multi"], &["SET", "k", "Ada", "nx"]]
        {
            let request = send(&mut wire, words);
            assert_eq!((request.purpose, request.shown.as_str()), (Purpose::Housekeeping, ""));
        }
        assert_eq!(send(&mut wire, &["EXEC"]).shown, "MULTI; SET k ? nx; EXEC");
        assert!(wire.spoil(&command(&["EXEC"])).before.is_some());
    }

    #[test]
    fn a_connection_that_has_subscribed_still_makes_steps() {
        let mut wire = Wire::default();
        assert!(matches!(
            wire.request(&command(&["SUBSCRIBE", "news"])),
            Some((_, Frame::Unanswered))
        ));
        assert_eq!(send(&mut wire, &["SET", "lock", "1"]).purpose, Purpose::Write);
    }

    #[test]
    fn a_blocking_call_can_be_made_to_answer_at_once() {
        let hurry = |words: &[&str]| Wire::default().without_waiting(&command(words));
        assert_eq!(hurry(&["BRPOP", "jobs", "0"]), (command(&["BRPOP", "jobs", "0.01"]), true));
        let read = |wait| ["XREAD", "BLOCK", wait, "STREAMS", "jobs", "$"];
        assert_eq!(hurry(&read("5000")), (command(&read("1")), false));
    }
}
