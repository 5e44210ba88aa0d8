//! One line of a segment:
//!
//! ```text
//! {"crc":"1c291ca3","batch":0,"entry":{…},"idempotency":"<digest>","record":{…}}
//! ```
//!
//! `crc` is the CRC-32 of the bytes from `"batch"` to the closing brace. `batch` is the index of
//! the first line that was written and synced with this one. In place of `record`, a later signer's
//! line has `"first":<index>`, and an erased one has `"takedown":<index>`.

use std::io::Write;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::log::Entry;
use crate::store::journal::{Body, Line};
use crate::wire::KeyDigest;

const OPENING: &[u8] = br#"{"crc":""#;
/// The opening, eight hex digits, a quote and a comma.
const CHECKED_FROM: usize = OPENING.len() + 10;

#[derive(Deserialize)]
struct Stored<'a> {
    batch: u64,
    entry: Entry,
    idempotency: Option<KeyDigest>,
    #[serde(borrow)]
    record: Option<&'a RawValue>,
    first: Option<u64>,
    takedown: Option<u64>,
}

pub struct Decoded {
    pub line: Line,
    pub batch: u64,
}

pub fn encode(line: &Line, batch: u64, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + CHECKED_FROM, 0);
    // Writing to a vector cannot fail.
    let _ = write!(out, r#""batch":{batch},"entry":{}"#, line.entry.to_json());
    if let Some(digest) = line.key_digest {
        let _ = write!(out, r#","idempotency":"{digest}""#);
    }
    let _ = match &line.body {
        Body::Record(record) => write!(out, r#","record":{}}}"#, record.as_str()),
        Body::First(first) => write!(out, r#","first":{first}}}"#),
        Body::Erased(takedown) => write!(out, r#","takedown":{takedown}}}"#),
    };
    let (head, checked) = out[start..].split_at_mut(CHECKED_FROM);
    head.copy_from_slice(&head_for(checked));
    out.push(b'\n');
}

/// Reads a line, with its line feed. The error says what is wrong with it.
pub fn decode(bytes: &[u8]) -> Result<Decoded, String> {
    let bytes = bytes.strip_suffix(b"\n").ok_or("it is cut short")?;
    match bytes.split_at_checked(CHECKED_FROM) {
        Some((head, checked)) if head == head_for(checked) => {}
        _ => return Err("its checksum does not match".into()),
    }
    let stored: Stored<'_> = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    let record = stored.record.map(RawValue::get);
    let body = Body::read(&stored.entry, record, stored.first, stored.takedown)?;
    let line = Line { entry: stored.entry, body, key_digest: stored.idempotency };
    Ok(Decoded { line, batch: stored.batch })
}

/// Reads the line that must hold entry `index`.
pub fn decode_at(bytes: &[u8], index: u64) -> Result<Decoded, String> {
    let decoded = decode(bytes)?;
    match decoded.line.entry.index {
        found if found == index => Ok(decoded),
        found => Err(format!("it holds entry {found} where entry {index} belongs")),
    }
}

/// Each line with its line feed, and then whatever follows the last.
pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
        bytes.split_off(..length).filter(|line| !line.is_empty())
    })
}

/// Every whole line in bytes that may be damaged, even one that follows a lost line feed, and
/// where it is.
pub fn whole_in(bytes: &[u8]) -> impl Iterator<Item = (Decoded, Range<usize>)> {
    let mut end = 0;
    split(bytes).filter_map(move |text| {
        end += text.len();
        let after_damage = || {
            let rest = &text[memchr::memmem::rfind(text, OPENING)?..];
            Some((decode(rest).ok()?, rest.len()))
        };
        let whole = decode(text).ok().map(|decoded| (decoded, text.len()));
        whole.or_else(after_damage).map(|(decoded, length)| (decoded, end - length..end))
    })
}

/// The entry in a damaged line, if that part of it still reads as one.
pub fn entry_in(damaged: &[u8]) -> Option<Entry> {
    let start = memchr::memmem::find(damaged, br#"{"index":"#)?;
    serde_json::Deserializer::from_slice(&damaged[start..]).into_iter().next()?.ok()
}

/// Whether a torn line surely belongs to a record other than the one called `name`.
pub fn is_of_another_record(torn: &[u8], name: &str) -> bool {
    let has = |part: &[u8]| memchr::memmem::find(torn, part).is_some();
    // A hole reads as zeros, and may have joined the start of one line to the end of another.
    torn.starts_with(OPENING) && has(br#""signature":"#) && !has(name.as_bytes()) && !has(b"\0")
}

fn head_for(checked: &[u8]) -> Vec<u8> {
    [OPENING, format!("{:08x}\",", crc32fast::hash(checked)).as_bytes()].concat()
}
