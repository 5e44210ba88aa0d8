//! What the scheduler hears, and what it says. All of it can be written down and read back, so a
//! recorded trial is a test.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Routine;
use crate::trial::live::call::{Access, Countable, Outcome, Purpose};
use crate::trial::moves::{Fault, Message, Worker};

/// One process tree, with proxies of its own so that its calls are known to be its.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ActorId(pub u64);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallId(pub u64);

/// One connection to a proxy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionId(pub u64);

/// What an actor is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// `worker.run`, which stays up and is sent messages.
    Server,
    /// `message.command` as the worker: one process for this message.
    Delivery(Message),
    /// `message.drain`, for this message if it takes a key.
    Drain(Message),
    /// `consumer.run`, which stays up and takes jobs.
    Consumer,
    /// A consumer that has turned out to run once and exit, as a scheduled job does.
    Job,
}

impl Role {
    /// What a schedule calls it when it looks for a job.
    pub fn consumer_name(self, worker: Worker) -> &'static str {
        match self {
            Self::Consumer | Self::Job => ["consumer C", "consumer D"][worker],
            Self::Drain(_) => "a drain",
            Self::Server | Self::Delivery(_) => "its relay",
        }
    }

    /// Whether it is meant to do one piece of work and exit.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Delivery(_) | Self::Drain(_) | Self::Job)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Event {
    Order(Order),
    Call(Box<Call>),
    Reply(Reply),
    /// The program has closed a connection on which a call still waits.
    HungUp(SessionId),
    Closed(SessionId),
    Listening(ActorId),
    /// What the sender of a message heard.
    Answer(ActorId, Answer),
    /// The actor has ended by itself. `words` say how, as in `exits with 1`.
    Exit {
        actor: ActorId,
        success: bool,
        words: String,
    },
    /// The answer to [`Command::AskBlockers`].
    Blockers {
        call: CallId,
        sessions: Vec<SessionId>,
        asked: u64,
    },
    /// The answer to [`Command::AskBusy`].
    Busy {
        worker: Worker,
        is_busy: bool,
        asked: u64,
    },
    /// Only time has passed.
    Tick,
}

/// What the schedule does next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Order {
    /// Forgets the last schedule.
    Open,
    /// The rehearsal has found how the program behaves.
    Adopt(Box<Routine>),
    /// An actor has been started for this worker. A spare has none, and its calls wait until it has.
    Join { actor: ActorId, role: Role, worker: Option<Worker> },
    /// Without an actor, `message.prepare` has done all that a delivery would.
    Deliver { worker: Worker, actor: Option<ActorId>, message: Message },
    /// The actor's next look for a job may go.
    Poll { worker: Worker, actor: ActorId },
    /// Releases the worker's next call, or the reply that it is being kept from.
    Step { worker: Worker, fault: Option<Fault>, lasting: bool, hold_reply: bool },
    /// None of the worker's calls go, heartbeats and all, until its next step.
    Stall(Worker),
    /// Only its next step waits, and its other calls go on.
    HoldBack(Worker),
    /// Ends a `Stall` or a `HoldBack`.
    Wake,
    /// `lapsed` if a lease was waited for or a stored time moved, and `expired` if a key went.
    TimePassed { words: String, lapsed: bool, expired: bool },
    /// The actor is dead. With a note, that is part of the schedule.
    Killed { actor: ActorId, note: Option<String> },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub actor: ActorId,
    pub session: SessionId,
    /// Its service's place in the plan.
    pub service: usize,
    pub purpose: Purpose,
    /// These three begin with the service's name.
    pub shapes: Vec<String>,
    pub shown: String,
    pub brief: String,
    pub access: Access,
    pub holds: Holds,
    /// Whether the plan's `ignore` matches it.
    pub is_ignored: bool,
    /// Whether it asks the service to wait, as `BLPOP` does.
    pub waits: bool,
    /// Whether it can be kept under way while the other worker goes on.
    pub can_overlap: bool,
    pub countable: Option<Countable>,
}

/// Which message's key is in some bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holds {
    NoKey,
    /// That of a schedule which ended this long ago.
    EarlierKey(Duration),
    Key,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub call: CallId,
    pub outcome: Outcome,
    pub holds: Holds,
    /// Whether its session is in a transaction afterwards.
    pub in_transaction: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub acknowledged: bool,
    /// Such as `answers 200`.
    pub words: String,
    #[serde(skip)]
    pub body: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Release(Release),
    /// Lets a reply that was held go on to the program.
    PassReply(CallId),
    /// Which sessions does this call wait for? `asked` comes back with the answer, to show its age.
    AskBlockers {
        call: CallId,
        asked: u64,
    },
    /// Is any of these actors computing, or waiting for a core?
    AskBusy {
        worker: Worker,
        actors: Vec<ActorId>,
        asked: u64,
    },
}

/// How one call goes to its service.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub call: CallId,
    pub fault: Option<Fault>,
    pub hold_reply: bool,
    /// A blocking call must answer at once, so that it cannot take a later job.
    pub without_waiting: bool,
}

impl Release {
    pub fn unheld(call: CallId) -> Self {
        Self { call, ..Self::default() }
    }
}
