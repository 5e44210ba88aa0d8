//! Redis's protocol, RESP 2 and 3, as far as it takes to pair commands with their replies.

use itertools::Itertools;

use super::protocol::{Protocol, Request};
use crate::trial::live::call::{Call, Outcome, Purpose, shape};

const HOUSEKEEPING: &str = "AUTH CLIENT CLUSTER COMMAND CONFIG ECHO HELLO INFO PING QUIT READONLY SCRIPT SELECT TIME UNWATCH";
const READS: &str = "EXISTS GET HEXISTS HGET HGETALL HLEN HMGET KEYS LINDEX LLEN LRANGE MGET PTTL \
    SCAN SCARD SISMEMBER SMEMBERS TTL TYPE WATCH XLEN XRANGE XREAD ZCARD ZRANGE ZRANGEBYSCORE ZSCORE";
const WAITS: &str = "BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN WAIT";
const SCRIPTS: &str = "EVAL EVALSHA FCALL";
/// After these the server speaks when it likes.
const LISTENS: &str = "MONITOR PSUBSCRIBE SSUBSCRIBE SUBSCRIBE";

fn is_one_of(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

#[derive(Default)]
pub struct Redis {
    database: u32,
    listening: bool,
    /// The commands since `MULTI`. Nothing happens until `EXEC`, so they are one step with it.
    queued: Option<Vec<Call>>,
    /// How many replies are still to come.
    awaited: usize,
}

impl Protocol for Redis {
    /// All the commands that came together are one request, as a pipeline's are.
    fn request(&mut self, unread: &[u8]) -> Option<(usize, Request)> {
        let (mut length, mut calls) = (0, Vec::new());
        while let Some((size, Value { parts, .. })) = value(&unread[length..]) {
            length += size;
            self.awaited += 1;
            calls.extend(self.follow(&parts));
        }
        if length == 0 {
            return None;
        }
        if self.listening {
            self.awaited = 0;
            return Some((length, Request::Unanswered));
        }
        calls.retain(|call| call.purpose != Purpose::Housekeeping);
        let call = Call {
            purpose: calls.iter().map(|call| call.purpose).max().unwrap_or(Purpose::Housekeeping),
            text: calls.iter().map(|call| &call.text).join("; "),
            shape: calls.iter().map(|call| &call.shape).dedup().join("; "),
            waits: calls.iter().any(|call| call.waits),
            keys: calls.into_iter().flat_map(|call| call.keys).collect(),
        };
        Some((length, Request::Call(call)))
    }

    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>) {
        let mut length = 0;
        while let Some((size, reply)) = value(&unread[length..]) {
            length += size;
            // A push answers no command.
            if reply.kind != b'>' && self.awaited > 0 {
                self.awaited -= 1;
                if self.awaited == 0 {
                    return (length, Some(reply.in_brief()));
                }
            }
        }
        (length, None)
    }
}

impl Redis {
    /// What a command sets going.
    fn follow(&mut self, words: &[&[u8]]) -> Vec<Call> {
        let word =
            |index: usize| String::from_utf8_lossy(words.get(index).copied().unwrap_or_default());
        let name = word(0).to_ascii_uppercase();
        self.listening |= is_one_of(LISTENS, &name);
        let purpose = match name.as_str() {
            name if is_one_of(HOUSEKEEPING, name) => Purpose::Housekeeping,
            name if is_one_of(READS, name) => Purpose::Read,
            _ => Purpose::Write,
        };
        let keys = match is_one_of(SCRIPTS, &name) {
            true => words.iter().skip(3).take(word(2).parse().unwrap_or(0)).collect_vec(),
            false => words.iter().skip(1).take(1).collect(),
        };
        let first_key = keys.first().map(|key| String::from_utf8_lossy(key)).unwrap_or_default();
        // Values are Redis's bound parameters, and may be tokens. Options and numbers are short.
        let shown = words.iter().enumerate().take(12).skip(1).map(|(index, argument)| {
            let is_option = argument.len() <= 10 && argument.iter().all(u8::is_ascii_alphabetic);
            let is_number = argument.len() <= 10 && word(index).parse::<f64>().is_ok();
            match index == 1 || is_option || is_number || keys.contains(&argument) {
                true => word(index).into_owned(),
                false => format!("<{} bytes>", argument.len()),
            }
        });
        let call = Call {
            purpose,
            shape: format!("{name} {}", shape(&first_key)),
            waits: is_one_of(WAITS, &name)
                || name.starts_with("XREAD")
                    && words.iter().any(|it| it.eq_ignore_ascii_case(b"block")),
            keys: keys
                .iter()
                .filter(|_| purpose == Purpose::Write)
                .map(|key| (self.database, key.to_vec()))
                .collect(),
            text: [name.clone()].into_iter().chain(shown).join(" ").trim_end().to_owned(),
        };
        match (name.as_str(), &mut self.queued) {
            ("SELECT", _) => self.database = word(1).parse().unwrap_or(0),
            ("MULTI", _) => self.queued = Some(vec![call]),
            ("DISCARD", _) => self.queued = None,
            ("EXEC", _) => return self.queued.take().into_iter().flatten().chain([call]).collect(),
            (_, Some(queued)) => queued.push(call),
            (_, None) => return vec![call],
        }
        Vec::new()
    }
}

/// One command or reply, with any nesting flattened.
pub struct Value<'a> {
    pub kind: u8,
    /// Its strings and numbers, in order. Nil has none.
    pub parts: Vec<&'a [u8]>,
}

impl Value<'_> {
    pub fn first(&self) -> Option<String> {
        self.parts.first().map(|part| String::from_utf8_lossy(part).into_owned())
    }

    /// A stored value is not quoted, since it may be anything.
    fn in_brief(&self) -> Outcome {
        match (self.kind, self.first()) {
            (_, None) => Some("nil".into()),
            (b'+' | b':' | b'#', text) => text,
            (b'-' | b'!', Some(text)) => Some(format!("error {}", text.split(' ').next()?)),
            (b'$', _) => Some("a value".into()),
            _ => None,
        }
    }
}

/// The first value in `bytes` and its length, once it is whole.
pub fn value(bytes: &[u8]) -> Option<(usize, Value<'_>)> {
    let (mut length, mut left, mut parts) = (0, 1_usize, Vec::new());
    while left > 0 {
        let rest = bytes.get(length..)?;
        let end = memchr::memmem::find(rest, b"\r\n")?;
        let (kind, line) = rest[..end].split_first().unwrap_or((&b'_', &[]));
        // A count of -1 is how RESP 2 says nil.
        let count = str::from_utf8(line).ok().and_then(|digits| digits.parse::<u32>().ok());
        (length, left) = (length + end + 2, left - 1);
        match (kind, count.map(|count| count as usize)) {
            (b'$' | b'=' | b'!', Some(size)) => {
                parts.push(&bytes.get(length..length + size + 2)?[..size]);
                length += size + 2;
            }
            (b'*' | b'~' | b'>', Some(items)) => left += items,
            (b'%', Some(pairs)) => left += 2 * pairs,
            (b'|', Some(pairs)) => left += 2 * pairs + 1,
            (b'$' | b'*' | b'_', _) => {}
            (b'+' | b'-' | b':' | b',' | b'#' | b'(', _) => parts.push(line),
            // A command as it is typed.
            _ => parts.extend(rest[..end].split(|byte| *byte == b' ')),
        }
    }
    Some((length, Value { kind: bytes[0], parts }))
}

pub fn command(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        bytes.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_only_once_it_is_whole() {
        for bytes in
            ["$-1\r\n", "_\r\n", "$4\r\na\r\nb\r\n", "*2\r\n*1\r\n:1\r\n%1\r\n+a\r\n#t\r\n"]
        {
            assert!(
                (0..bytes.len()).all(|cut| value(&bytes.as_bytes()[..cut]).is_none()),
                "{bytes}"
            );
            assert_eq!(value(format!("{bytes}+OK\r\n").as_bytes()).unwrap().0, bytes.len());
        }
    }

    #[test]
    fn a_transaction_is_one_step_and_a_login_is_none() {
        let mut protocol = Redis::default();
        let mut send = |words: &[&str]| {
            let Some((_, Request::Call(call))) = protocol.request(&command(words)) else {
                panic!()
            };
            assert!(protocol.reply(b">1\r\n+push\r\n+OK\r\n").1.is_some());
            call
        };
        for words in [&["AUTH", "hunter2"][..], &["SELECT", "3"], &["multi"], &["SET", "k", "v"]] {
            let call = send(words);
            assert_eq!((call.purpose, call.text.as_str()), (Purpose::Housekeeping, ""));
        }
        let call = send(&["EXEC"]);
        assert_eq!(
            (call.text.as_str(), call.keys),
            ("MULTI; SET k v; EXEC", vec![(3, b"k".into())])
        );
    }
}
