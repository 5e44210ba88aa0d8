//! The first bytes of a connection to a gateway, if they are not HTTP. They say where it was bound.
//!
//! A preload sends a zero byte, `HOST PORT` and a newline, and waits for no answer. Java speaks
//! SOCKS 5 (RFC 1928).

use std::net::IpAddr;

const PRELOAD: u8 = 0;
const SOCKS: u8 = 5;
const NO_LOGIN: &[u8] = &[SOCKS, 0];
const CONNECTED: &[u8] = &[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const MAX_HOST_BYTES: usize = 253;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// In lower case, and safe to print.
    pub host: String,
    pub port: u16,
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
        let is_plain = host.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_:".contains(&it));
        (is_plain && (1..=MAX_HOST_BYTES).contains(&host.len())).then_some(Self { host, port })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Opening {
    /// Send this, which may be nothing, and read another byte.
    Unfinished(&'static [u8]),
    /// Send this. What follows is meant for the destination.
    Finished(&'static [u8], Destination),
}

pub fn begins_with(byte: u8) -> bool {
    [PRELOAD, SOCKS].contains(&byte)
}

/// To be called with one byte more each time. `None` if they make no sense.
pub fn read(bytes: &[u8]) -> Option<Opening> {
    match bytes {
        [PRELOAD, line @ .., b'\n'] => {
            let (host, port) = str::from_utf8(line).ok()?.split_once(' ')?;
            Some(Opening::Finished(&[], Destination::new(host, port.parse().ok()?)?))
        }
        [PRELOAD, line @ ..] if line.len() <= MAX_HOST_BYTES + ". 65535".len() => {
            Some(Opening::Unfinished(&[]))
        }
        [SOCKS] => Some(Opening::Unfinished(&[])),
        [SOCKS, logins, rest @ ..] => match rest.get(usize::from(*logins)..) {
            None => Some(Opening::Unfinished(&[])),
            Some([]) => Some(Opening::Unfinished(NO_LOGIN)),
            Some(request) => socks_request(request),
        },
        _ => None,
    }
}

fn socks_request(request: &[u8]) -> Option<Opening> {
    const CONNECT: u8 = 1;
    let unfinished = Some(Opening::Unfinished(&[]));
    let (kind, rest) = match request {
        [SOCKS, CONNECT, 0, kind @ (1 | 3 | 4), rest @ ..] => (kind, rest),
        [_, _, _, _, ..] => return None,
        _ => return unfinished,
    };
    let Some((address, port)) = rest.split_last_chunk() else { return unfinished };
    let host = match (kind, address) {
        (1, _) if let Ok(four) = <[u8; 4]>::try_from(address) => IpAddr::from(four).to_string(),
        (4, _) if let Ok(six) = <[u8; 16]>::try_from(address) => IpAddr::from(six).to_string(),
        (3, [length, name @ ..]) if name.len() == usize::from(*length) => {
            str::from_utf8(name).ok()?.into()
        }
        _ => return unfinished,
    };
    Some(Opening::Finished(CONNECTED, Destination::new(&host, u16::from_be_bytes(*port))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn destination(bytes: &[u8]) -> Option<String> {
        for end in 1..=bytes.len() {
            if let Opening::Finished(_, to) = read(&bytes[..end])? {
                assert_eq!(end, bytes.len());
                return Some(format!("{} {}", to.host, to.port));
            }
        }
        panic!("it would wait for more");
    }

    #[test]
    fn each_kind_of_opening_gives_its_destination() {
        assert_eq!(destination(b"\0API.test. 443\n").unwrap(), "api.test 443");
        assert_eq!(
            destination(b"\x05\x02\0\x02\x05\x01\0\x03\x06a.test\0\x19").unwrap(),
            "a.test 25"
        );
        assert_eq!(
            destination(b"\x05\x01\0\x05\x01\0\x01\xc0\0\x02\x01\0\x50").unwrap(),
            "192.0.2.1 80"
        );
        assert_eq!(destination(b"\0\x1b[2J 443\n"), None);
        assert_eq!(destination(&[0; 400]), None);
    }
}
