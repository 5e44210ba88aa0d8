//! Where one piece of a worker's work stands.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ActorId, Answer, StepName};
use crate::trial::moves::{Fault, Message};

/// What set a worker going.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Message(Message),
    /// It looks for a job, or has found one unasked.
    #[default]
    Poll,
}

impl From<Message> for Source {
    fn from(message: Message) -> Self {
        Self::Message(message)
    }
}

/// The states in which a worker does nothing more until something else happens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// Its next step is held.
    Ready,
    /// Its next call only asks again what it has just asked, as when it waits for a lock.
    Repeating,
    /// A service is making it wait.
    Blocked,
    /// It has neither called nor answered for long, and is not computing.
    Silent,
    Done,
}

#[derive(Default)]
pub struct Attempt {
    pub source: Source,
    /// Counted from 1 in each schedule, over both workers.
    pub number: usize,
    pub status: Option<Status>,
    /// For a poll, how its process ended.
    pub answer: Option<Answer>,
    /// When it last did anything but repeat itself.
    pub progressed: Duration,
    /// The longest that it has taken to do the next thing.
    pub slowest: Duration,
    pub(super) actors: BTreeSet<ActorId>,
    /// When it was last heard from, or given a reason to go on.
    pub(super) heard: Duration,
    pub(super) probe: Probe,
    /// How many calls of each shape it has made.
    pub(super) sent: BTreeMap<String, usize>,
    /// The shapes of its steps since anything else happened.
    pub(super) recent: Vec<String>,
    /// For a poll that has found no job yet: its line in the transcript, and who it is.
    pub(super) looks: Option<(usize, &'static str)>,
    /// Whether it has found a job.
    pub has_work: bool,
    pub(super) is_faulted: bool,
    pub(super) outage: Option<Outage>,
}

/// What is known of whether a quiet worker is busy.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Probe {
    #[default]
    Unknown,
    Asked,
    /// Both hold the time at which that was found.
    WasBusy(Duration),
    WasIdle(Duration),
}

/// A call that keeps failing.
pub struct Outage {
    pub shape: String,
    pub fault: Fault,
    pub failures: usize,
    pub began: Duration,
}

impl Attempt {
    pub(super) fn new(
        source: Source,
        number: usize,
        actor: Option<ActorId>,
        now: Duration,
    ) -> Self {
        let (actors, heard, progressed) = (actor.into_iter().collect(), now, now);
        Self { source, number, actors, heard, progressed, ..Self::default() }
    }

    pub(super) fn awaits_answer_of(&self, actor: ActorId) -> bool {
        self.source != Source::Poll && self.answer.is_none() && self.actors.contains(&actor)
    }

    pub(super) fn is_done(&self) -> bool {
        self.status == Some(Status::Done)
    }

    /// Names its next call of this shape.
    pub(super) fn name(&mut self, shape: String) -> StepName {
        let sent = self.sent.entry(shape.clone()).or_default();
        *sent += 1;
        StepName { shape, occurrence: *sent }
    }

    pub(super) fn has_sent(&self, name: &StepName) -> bool {
        self.sent.get(&name.shape).is_some_and(|sent| *sent >= name.occurrence)
    }
}
