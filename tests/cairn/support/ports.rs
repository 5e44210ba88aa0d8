//! Ports that stay free while a test's server is down.
//!
//! A port that the system chose may be given to another test's socket as soon as it is closed. These
//! lie below the ranges that the system and live trials choose from, and none is given out twice.

use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

const PORTS: Range<u16> = 7_500..12_000;
const BLOCK: u16 = 100;

/// What is left of this process's latest block of ports.
static UNUSED: Mutex<Range<u16>> = Mutex::new(0..0);

pub fn free_port() -> u16 {
    let mut unused = UNUSED.lock().unwrap();
    loop {
        // Not by binding it: a process that another test starts just then would hold it for a moment.
        match unused.find(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).is_err()) {
            Some(port) => return port,
            None => *unused = claim_a_block(),
        }
    }
}

/// Other test processes may be running. A block belongs to the one that holds its first UDP port.
fn claim_a_block() -> Range<u16> {
    let claim = |first| Some((first, UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()?));
    let (first, held) = PORTS.step_by(BLOCK.into()).find_map(claim).expect("a block is free");
    std::mem::forget(held);
    first..first + BLOCK
}
