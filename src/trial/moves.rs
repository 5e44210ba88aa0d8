//! The moves that a schedule is made of.

use std::ops::{Index, IndexMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A schedule opens with A getting the first message, unless its first move gives A another. It ends
/// with both workers finishing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Deliver(Worker, Message),
    /// The worker's relay or consumer looks for a job.
    Poll(Worker),
    /// The worker takes this many steps, or fewer if it finishes or blocks first.
    Steps(Worker, usize),
    /// The worker runs until it finishes or blocks.
    Run(Worker),
    /// Both workers take one step at the same time.
    Together,
    /// A's next step goes wrong.
    Faulty(Fault),
    /// A's next step goes wrong, and so does each retry of that call, until A gives up.
    Lasting(Fault),
    /// A's next step is held back, so that calls which it makes at the same time go first.
    HoldBack,
    /// While A stays stalled and B is refused, more time passes and B tries again.
    Insist,
    CrashA,
    Wait(Pause),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Worker {
    A,
    B,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Message {
    First,
    /// The first's key, in another scope.
    InOtherScope,
    /// The next key in the first's scope.
    WithOtherKey,
    /// The first's key, with another payload.
    Changed,
    /// A different message that leads to the first's effects, such as a buyer's return from
    /// checkout.
    Twin,
    /// A later event about the same thing as the first.
    Later,
}

/// What goes wrong with one step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// It does not happen. A database drops the connection, and an HTTP service answers 503.
    Refused,
    /// It does not happen. A database answers with an error, and an HTTP service with 429.
    Error,
    /// It happens, and the connection drops before the reply.
    ReplyLost,
    /// It happens, and the reply is an error. This stands in for a lost reply, for a program that
    /// crashes on a dropped connection.
    ErrorAfter,
    /// It begins, and stays under way until the worker's next step.
    Slow,
    /// It happens, and the worker never learns of that, since it is about to crash.
    Unheard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// Just long enough for a declared lease to lapse.
    Lease,
    Seconds(u64),
    /// The schedule begins at this Unix time.
    Until(i64),
    /// The sender's wait before a redelivery. The first redelivery is number 0.
    Redelivery(u32),
}

impl Message {
    /// The message whose key it has, and whose effects are counted for it.
    pub fn about(self) -> Self {
        if matches!(self, Self::Twin | Self::Later) { Self::First } else { self }
    }
}

impl Fault {
    /// Whether the worker is told that its call failed.
    pub fn is_error(self) -> bool {
        !matches!(self, Self::Slow | Self::Unheard)
    }

    pub fn prevents_the_call(self) -> bool {
        matches!(self, Self::Refused | Self::Error)
    }
}

impl Worker {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    pub fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }
}

impl<T> Index<Worker> for [T; 2] {
    type Output = T;

    fn index(&self, worker: Worker) -> &T {
        &self[worker as usize]
    }
}

impl<T> IndexMut<Worker> for [T; 2] {
    fn index_mut(&mut self, worker: Worker) -> &mut T {
        &mut self[worker as usize]
    }
}
