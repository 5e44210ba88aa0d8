//! The server's greeting and the program's answer. The program proves who it is by itself, in any
//! way that needs no TLS. The proxy only keeps the two from agreeing on what it could not read.

use super::packet::fixed;

/// Capabilities. Those above 32 bits are MariaDB's.
pub const PROTOCOL_41: u64 = 1 << 9;
pub const DEPRECATE_EOF: u64 = 1 << 24;
pub const CACHE_METADATA: u64 = 1 << 36;
/// Unless this is set, a MariaDB's own capabilities stand where MySQL has zeros.
const IS_MYSQL: u64 = 1;
const COMPRESS: u64 = 1 << 5;
const TLS: u64 = 1 << 11;
const OPTIONAL_METADATA: u64 = 1 << 25;
const ZSTD: u64 = 1 << 26;
const QUERY_ATTRIBUTES: u64 = 1 << 27;
/// A server may lack any of these, so every client can do without.
const WITHHELD: u64 = COMPRESS | TLS | OPTIONAL_METADATA | ZSTD | QUERY_ATTRIBUTES;

pub struct Greeting {
    pub session: u32,
    pub capabilities: u64,
}

/// Where the session's id is: after the protocol's version and the server's.
fn after_versions(greeting: &[u8]) -> Option<usize> {
    let [10, version @ ..] = greeting else { return None };
    Some(2 + version.iter().position(|byte| *byte == 0)?)
}

pub fn greeting(payload: &[u8]) -> Option<Greeting> {
    let start = after_versions(payload)?;
    let common = fixed(payload, start + 13, 2)? | fixed(payload, start + 18, 2)? << 16;
    Some(Greeting {
        session: fixed(payload, start, 4)? as u32,
        capabilities: with_mariadbs(common, fixed(payload, start + 27, 4)?) & !WITHHELD,
    })
}

/// The capabilities that the program asks for. `None` if it starts TLS instead, or is too old.
pub fn answer(payload: &[u8]) -> Option<u64> {
    let asked = with_mariadbs(fixed(payload, 0, 4)?, fixed(payload, 28, 4)?);
    (payload.len() > 32 && asked & PROTOCOL_41 != 0).then_some(asked)
}

fn with_mariadbs(common: u64, own: u64) -> u64 {
    if common & IS_MYSQL == 0 { common | own << 32 } else { common }
}

pub fn amend_greeting(payload: &mut [u8]) {
    if let Some(start) = after_versions(payload) {
        withhold(payload, [13, 14, 18, 19].map(|offset| start + offset));
    }
}

/// Some clients name a capability that they were not offered, and then do not use it.
pub fn amend_answer(payload: &mut [u8]) {
    withhold(payload, [0, 1, 2, 3]);
}

fn withhold(payload: &mut [u8], offsets: [usize; 4]) {
    for (offset, withheld) in offsets.into_iter().zip(WITHHELD.to_le_bytes()) {
        payload.get_mut(offset).into_iter().for_each(|byte| *byte &= !withheld);
    }
}
