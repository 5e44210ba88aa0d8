//! All that a relay needs to know of a wire format. Supporting another means one more [`Protocol`].

use crate::trial::live::call::{Call, Outcome};

pub trait Protocol: Default + Send {
    /// The first request in `unread` and its length, once it is whole.
    fn request(&mut self, unread: &[u8]) -> Option<(usize, Request)>;

    /// Reads the server's whole messages, up to the end of the last call's reply. Returns their
    /// length, and the outcome if that reply is now complete.
    fn reply(&mut self, unread: &[u8]) -> (usize, Option<Outcome>);

    fn in_transaction(&self) -> bool {
        false
    }

    /// The server's id for this session, if it can be asked who waits for whom.
    fn backend(&self) -> Option<i32> {
        None
    }
}

pub enum Request {
    /// The proxy answers this itself.
    Declined(&'static [u8]),
    /// It passes, and no reply is waited for.
    Unanswered,
    Call(Call),
}
