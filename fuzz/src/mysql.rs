//! The reader with which a live trial's proxy follows MySQL, in which the server speaks first.

use crate::trial::live::service::mysql::packet::{frame, packets};
use crate::trial::live::service::mysql::wire::Wire;
use crate::trial::live::service::protocol::{Frame, Protocol};

/// The first byte gives the size of a network packet. After it, each line is one payload. A line's
/// first byte says who sends it, by its lowest bit, and gives its sequence number.
pub fn check(input: &[u8]) {
    let [size, lines @ ..] = input else { return };
    // A verdict must not depend on how the network cut the bytes.
    assert_eq!(converse(lines, usize::from(*size) + 1), converse(lines, usize::MAX));
}

fn is_whole(bytes: &[u8]) -> bool {
    packets(bytes).last().map(|packet| packet.end) == Some(bytes.len())
}

/// Each request, and each call's outcome, as a relay would learn them.
fn converse(lines: &[u8], size: usize) -> Vec<String> {
    // Half of the inputs go straight to the commands.
    let mut wire = if lines.len().is_multiple_of(2) { Wire::default() } else { Wire::logged_in() };
    let (mut heard, mut from_worker, mut from_server) = (Vec::new(), Vec::new(), Vec::new());
    let (mut overlap, mut reply) = (None, Vec::new());
    for line in lines.split(|byte| *byte == b'\r') {
        let [who, payload @ ..] = line else { continue };
        for part in frame(&[payload], who >> 1 & 3).chunks(size) {
            if who & 1 == 0 { &mut from_worker } else { &mut from_server }.extend(part);
            let (length, outcome) = wire.reply(&from_server);
            let mut said: Vec<u8> = from_server.drain(..length).collect();
            wire.amend_unasked(&mut said);
            reply.extend(said);
            if let Some(outcome) = outcome {
                let reply = std::mem::take(&mut reply);
                let join = overlap.take().map(|join: fn(_, _) -> _| join(reply.clone(), reply));
                assert!(join.as_deref().is_none_or(is_whole));
                let state = (wire.in_transaction(), wire.follow_up(), wire.backend());
                heard.push(format!("{outcome:?} {state:?} {join:?}"));
            }
            while let Some((length, request)) = wire.request(&from_worker) {
                assert!(length > 0, "the relay would never move on");
                let mut bytes: Vec<u8> = from_worker.drain(..length).collect();
                wire.amend_request(&mut bytes);
                heard.push(format!("{bytes:?}"));
                let Frame::Call(call) = request else { continue };
                heard.push(format!("{call:?} {:?}", wire.searched(&bytes)));
                // Whatever can be read can be failed.
                let (spoiled, halves) = (wire.spoil(&bytes), wire.overlap(&bytes));
                overlap = halves.as_ref().map(|it| it.join_replies);
                let halves = halves.into_iter().flat_map(|it| [it.request, it.commit]);
                let own = [bytes, spoiled.request, wire.reword(&[]), wire.reword_late(&[])];
                assert!(
                    own.into_iter().chain(spoiled.before).chain(halves).all(|it| is_whole(&it))
                );
            }
        }
    }
    heard
}
