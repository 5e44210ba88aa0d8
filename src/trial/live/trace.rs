//! What happened in one schedule, in terms that a cause can be read from.

use super::board::CallId;
use super::call::{Outcome, Purpose};
use crate::trial::moves::Worker;

pub struct Event {
    /// Its line in the transcript.
    pub line: usize,
    pub worker: Worker,
    /// Which delivery it belongs to, counted from 1.
    pub attempt: usize,
    pub what: What,
}

pub enum What {
    Call {
        id: CallId,
        service: usize,
        purpose: Purpose,
        shape: String,
        outcome: Outcome,
    },
    /// The call on this line did not happen, or its reply was lost.
    Fault,
    Crash,
    /// A lease was waited for, or an expiry or a stored time was moved.
    TimePassed {
        /// Whether a Redis key went with it.
        expired: bool,
    },
    Acknowledgement,
}
