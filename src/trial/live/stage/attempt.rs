//! Where one delivery stands.

use std::time::Instant;

use crate::trial::live::board::{Backend, CallId};
use crate::trial::live::call::{Call, Outcome};
use crate::trial::moves::{Fault, Message};

/// One delivery to one worker.
pub struct Attempt {
    pub message: Message,
    pub number: usize,
    pub state: State,
    pub answered: bool,
    pub flight: Option<Flight>,
    /// The shapes of its steps so far.
    pub taken: Vec<String>,
    /// Its steps since anything else happened.
    pub recent: Vec<(String, Outcome)>,
    /// Its last reply never reached it, and it is about to be killed.
    pub doomed: bool,
    /// Since when, and for how many rounds, it has waited with nobody left to free it.
    pub abandoned: Option<(Instant, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    /// Its next call only asks again what it has just asked.
    Polling,
    Blocked,
    Silent,
    Done,
}

/// A call that has been released, and has no outcome yet.
pub struct Flight {
    pub id: CallId,
    pub service: usize,
    pub backend: Option<Backend>,
    pub call: Call,
    pub fault: Option<Fault>,
    pub shown_as_blocked: bool,
}

impl Attempt {
    pub fn new(message: Message, number: usize) -> Self {
        let (answered, flight, taken, recent, doomed, abandoned) = Default::default();
        Self {
            message,
            number,
            state: State::Silent,
            answered,
            flight,
            taken,
            recent,
            doomed,
            abandoned,
        }
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }
}
