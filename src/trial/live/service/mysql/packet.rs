//! MySQL's packets. Each has three bytes of length, a sequence number and a payload. A payload too
//! long for one goes on in the next.

use std::borrow::Cow;

/// A packet of this length is not its payload's last.
pub const FULL: usize = 0xff_ffff;

/// What a payload from the server begins with.
pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERROR: u8 = 0xff;

/// Flags of the server's status.
pub const IN_TRANSACTION: u16 = 0x1;
pub const AUTOCOMMIT: u16 = 0x2;
pub const MORE_RESULTS: u16 = 0x8;
pub const CURSOR_EXISTS: u16 = 0x40;
pub const NO_BACKSLASH_ESCAPES: u16 = 0x200;

/// A whole payload, however many packets it took.
pub struct Packet<'a> {
    pub payload: Cow<'a, [u8]>,
    /// The sequence number of its first packet, and the one that follows its last.
    pub number: u8,
    pub next_number: u8,
    /// Where it ends in the bytes that it was read from.
    pub end: usize,
}

/// The whole payloads at the start of `bytes`.
pub fn packets(bytes: &[u8]) -> impl Iterator<Item = Packet<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (number, mut full) = (*bytes.get(end + 3)?, Vec::new());
        loop {
            let &[low, middle, high, last] = bytes.get(end..)?.first_chunk()?;
            let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
            let part = bytes.get(end + 4..end + 4 + length)?;
            end += 4 + length;
            if length == FULL {
                full.push(part);
                continue;
            }
            let payload = match full.is_empty() {
                true => Cow::Borrowed(part),
                false => Cow::Owned([&full[..], &[part]].concat().concat()),
            };
            return Some(Packet { payload, number, next_number: last.wrapping_add(1), end });
        }
    })
    .fuse()
}

/// Puts payloads in packets, numbered from `number`.
pub fn frame(payloads: &[impl AsRef<[u8]>], mut number: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    for payload in payloads.iter().map(AsRef::as_ref) {
        let empty_end = payload.len().is_multiple_of(FULL).then_some(&[][..]);
        for part in payload.chunks(FULL).chain(empty_end) {
            bytes.extend(&(part.len() as u32).to_le_bytes()[..3]);
            bytes.push(number);
            bytes.extend(part);
            number = number.wrapping_add(1);
        }
    }
    bytes
}

/// The little-endian number of `width` bytes at `offset`.
pub fn fixed(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    let digits = bytes.get(offset..offset + width)?;
    Some(digits.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

/// The number of variable width at `offset`, and the offset after it.
pub fn variable(bytes: &[u8], offset: usize) -> Option<(u64, usize)> {
    let width = match *bytes.get(offset)? {
        small @ ..=0xfa => return Some((small.into(), offset + 1)),
        0xfc => 2,
        0xfd => 3,
        0xfe => 8,
        _ => return None,
    };
    Some((fixed(bytes, offset + 1, width)?, offset + 1 + width))
}

/// Where the status is in an OK or an EOF. One that stands for an EOF is longer than a real one.
fn status_offset(payload: &[u8]) -> Option<usize> {
    match payload {
        [EOF, _, _, _, _] => Some(3),
        [OK | EOF, ..] => Some(variable(payload, variable(payload, 1)?.1)?.1),
        _ => None,
    }
}

pub fn status(payload: &[u8]) -> Option<u16> {
    fixed(payload, status_offset(payload)?, 2).map(|it| it as u16)
}

/// The payloads of a reply, with another status at its end.
pub fn with_status(reply: &[u8], change: fn(u16) -> u16) -> Vec<Vec<u8>> {
    let mut payloads: Vec<_> = packets(reply).map(|it| it.payload.into_owned()).collect();
    if let Some(last) = payloads.last_mut()
        && let Some((offset, status)) = status_offset(last).zip(status(last))
    {
        last[offset..offset + 2].copy_from_slice(&change(status).to_le_bytes());
    }
    payloads
}
