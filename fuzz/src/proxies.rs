//! The readers with which a live trial's proxies follow PostgreSQL and Redis.

use crate::trial::live::service::postgres::wire::Wire as Postgres;
use crate::trial::live::service::protocol::{Frame, Protocol};
use crate::trial::live::service::redis::wire::Wire as Redis;

/// The first byte gives the size of a packet, and the second where the server's bytes begin.
pub fn check(input: &[u8]) {
    let [packet, cut, bytes @ ..] = input else { return };
    let (worker, server) = bytes.split_at(bytes.len() * usize::from(*cut) / 255);
    let (cut, whole) = (usize::from(*packet) + 1, usize::MAX);
    // A verdict must not depend on how the network cut the bytes.
    let postgres = |packets| converse::<Postgres>(worker, server, packets);
    assert_eq!(postgres([cut, cut]), postgres([whole, whole]));
    let redis = |packets| converse::<Redis>(worker, server, packets);
    assert_eq!(redis([cut, cut]), redis([whole, whole]));
}

/// Bytes that arrive a packet at a time.
struct Stream<'a> {
    rest: &'a [u8],
    arrived: usize,
    packet: usize,
}

impl Stream<'_> {
    fn unread(&self) -> &[u8] {
        &self.rest[..self.arrived]
    }

    /// False at the end.
    fn fill(&mut self) -> bool {
        let before = self.arrived;
        self.arrived = before.saturating_add(self.packet).min(self.rest.len());
        self.arrived > before
    }

    fn take(&mut self, length: usize) {
        assert!(length <= self.arrived);
        (self.rest, self.arrived) = (&self.rest[length..], self.arrived - length);
    }
}

/// Each request, and each call's outcome, as a relay would learn them.
fn converse<P: Protocol>(worker: &[u8], server: &[u8], packets: [usize; 2]) -> Vec<String> {
    let stream = |rest, packet| Stream { rest, arrived: 0, packet };
    let (mut worker, mut server) = (stream(worker, packets[0]), stream(server, packets[1]));
    let (mut protocol, mut heard) = (P::default(), Vec::new());
    loop {
        let Some((length, request)) = protocol.request(worker.unread()) else {
            if worker.fill() { continue } else { return heard }
        };
        assert!(length > 0, "the relay would never move on");
        let bytes = worker.unread()[..length].to_vec();
        worker.take(length);
        let Frame::Call(call) = request else { continue };
        // Whatever can be read can be failed and hurried.
        let (spoiled, hurried) = (protocol.spoil(&bytes), protocol.without_waiting(&bytes));
        heard.extend(protocol.overlap(&bytes).map(|it| format!("{:?}", (it.request, it.commit))));
        heard.push(format!("{:?} {hurried:?}", protocol.reword(&spoiled.request)));
        heard.push(format!("{length} {call:?}"));
        loop {
            let (length, outcome) = protocol.reply(server.unread());
            server.take(length);
            match outcome {
                Some(outcome) => break heard.push(format!("{outcome:?} {}", server.rest.len())),
                None if server.fill() => {}
                None => return heard,
            }
        }
    }
}
