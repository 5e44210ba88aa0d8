//! All that a relay needs to know of a database's wire format.

use crate::trial::live::call::{Outcome, Request};

pub trait Protocol: Default + Send {
    /// The state in which to follow an exchange of Cairn's own, on a connection that is logged in.
    fn logged_in() -> Self {
        Self::default()
    }

    /// The first request in `unread` and its length, once it is whole.
    fn request(&mut self, unread: &[u8]) -> Option<(usize, Frame)>;

    /// Changes the request that was just read, before it goes on.
    fn amend_request(&mut self, _request: &mut Vec<u8>) {}

    /// Changes what the server has just said unasked, before it goes on.
    fn amend_unasked(&self, _said: &mut [u8]) {}

    /// Where to look for a message's key in the last call, whose values may have come earlier.
    fn searched<'a>(&'a self, request: &'a [u8]) -> &'a [u8] {
        request
    }

    /// Reads the server's whole messages, up to the end of the last call's reply. Returns their
    /// length, and the outcome if that reply is now complete.
    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>);

    /// A request to make if the last reply did not say whether a transaction is open.
    fn follow_up(&self) -> Option<Vec<u8>> {
        None
    }

    /// The relay gives up the connection, since a request or a reply is too long to hold.
    fn note_overflow(&mut self) {}

    /// What to send in place of the last call, so that the server itself fails it.
    fn spoil(&self, request: &[u8]) -> Spoiled;

    /// The reply to a spoiled call, with an error that a busy server would give.
    fn reword(&self, reply: &[u8]) -> Vec<u8>;

    /// The same for a call that has happened all the same.
    fn reword_late(&self, reply: &[u8]) -> Vec<u8> {
        self.reword(reply)
    }

    /// How to keep the last call from committing by itself, if that can be done.
    fn overlap(&self, _request: &[u8]) -> Option<Overlap> {
        None
    }

    /// The last call, changed so that the server answers at once. If the program would never have
    /// got an empty answer, the second value is true.
    fn without_waiting(&self, request: &[u8]) -> (Vec<u8>, bool) {
        (request.to_vec(), false)
    }

    /// Whether what the last call did still waits for a commit.
    fn in_transaction(&self) -> bool {
        false
    }

    /// The server's id for this session, if it can be asked who waits for whom.
    fn backend(&self) -> Option<i32> {
        None
    }
}

pub enum Frame {
    /// The proxy answers this itself.
    Declined(&'static [u8]),
    /// It passes, and no reply is waited for.
    Unanswered,
    Call(Request),
}

pub struct Spoiled {
    /// A request to make beforehand, whose reply the program does not see.
    pub before: Option<Vec<u8>>,
    pub request: Vec<u8>,
}

/// A call in two halves, between which its transaction stays open.
pub struct Overlap {
    /// A request to make beforehand, if the call does not open its transaction itself.
    pub begin: Option<Vec<u8>>,
    pub request: Vec<u8>,
    pub commit: Vec<u8>,
    /// Makes the replies to the two halves into the one that the program expects.
    pub join_replies: fn(Vec<u8>, Vec<u8>) -> Vec<u8>,
}
