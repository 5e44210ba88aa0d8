//! What the scheduler has seen: of one schedule, and of the program as a whole.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Call, Source};
use crate::trial::live::call::{Access, Outcome, Purpose};
use crate::trial::moves::{Fault, Message, Worker};

/// A step is the first, second or later call of its shape in its attempt.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepName {
    pub shape: String,
    pub occurrence: usize,
}

/// A step that was released.
#[derive(Debug, Clone)]
pub struct TakenStep {
    pub worker: Worker,
    pub attempt: usize,
    pub source: Source,
    pub name: StepName,
    /// If it ended a transaction, its `access` includes all that the transaction touched.
    pub call: Call,
    pub fault: Option<Fault>,
    /// Whether its delivery had been answered already.
    pub after_answer: bool,
    pub is_fetch: bool,
    // These are known once it has a reply.
    pub outcome: Outcome,
    /// Whether its request or its reply holds the message's key.
    pub holds_key: bool,
    /// Whether it changed something that outlasts a crash.
    pub is_durable: bool,
    /// Its line in the transcript. A step that only repeats the last has none.
    pub line: Option<usize>,
}

impl TakenStep {
    pub fn happened(&self) -> bool {
        !self.fault.is_some_and(Fault::prevents_the_call)
    }

    /// Whether it found something to write or to lock.
    pub fn changed_something(&self) -> bool {
        let writes = self.call.access.is_write() && !self.call.purpose.ends_transaction();
        writes && !self.outcome.found_nothing && !self.outcome.is_error
    }
}

/// An event in a schedule other than a step, such as a crash.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub line: usize,
    pub attempt: usize,
    pub what: MarkKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MarkKind {
    Acknowledgement,
    Crash,
    /// A server or a consumer exited by itself.
    Death,
    /// A lease was waited for or a stored time was moved, and perhaps a key `expired` with it.
    TimePassed {
        expired: bool,
    },
}

/// A step that every undisturbed attempt takes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UsualStep {
    pub name: StepName,
    pub brief: String,
    pub service: usize,
    pub purpose: Purpose,
    pub access: Access,
    pub holds_key: bool,
    pub is_durable: bool,
    pub can_overlap: bool,
    pub is_fetch: bool,
    pub after_answer: bool,
}

impl From<&TakenStep> for UsualStep {
    fn from(taken: &TakenStep) -> Self {
        let TakenStep { name, call, holds_key, is_durable, after_answer, is_fetch, .. } =
            taken.clone();
        let Call { brief, service, purpose, access, can_overlap, .. } = call;
        Self {
            name,
            brief,
            service,
            purpose,
            access,
            holds_key,
            is_durable,
            can_overlap,
            is_fetch,
            after_answer,
        }
    }
}

/// How the program behaves when nothing disturbs it. The rehearsal finds that out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Routine {
    pub is_known: bool,
    /// The steps of a delivery, and of the job that it leaves for a relay or a consumer.
    pub delivery: Vec<UsualStep>,
    pub job: Vec<UsualStep>,
    /// Those of the plan's second messages.
    pub twin: Vec<UsualStep>,
    pub later: Vec<UsualStep>,
    /// Whether a fetch misses a job that came while it was parked, as one that asks for what is due
    /// by the time at which it was sent does.
    pub fetch_goes_stale: bool,
    /// How long to wait for a step that may follow the answer.
    pub linger: Duration,
    /// How long to wait after every attempt, because work has been seen to come late.
    pub lag: Duration,
    /// After this long without a sign, a worker is taken to be blocked.
    pub silence: Duration,
    /// After this long, a worker that nothing can free is given up on.
    pub patience: Duration,
}

impl Default for Routine {
    fn default() -> Self {
        Self {
            is_known: false,
            delivery: Vec::new(),
            job: Vec::new(),
            twin: Vec::new(),
            later: Vec::new(),
            fetch_goes_stale: false,
            linger: Duration::from_millis(300),
            lag: Duration::ZERO,
            silence: Duration::from_secs(5),
            patience: Duration::from_secs(60),
        }
    }
}

impl Routine {
    pub fn usual(&self, source: Source) -> &[UsualStep] {
        match source {
            Source::Poll => &self.job,
            Source::Message(Message::Twin) => &self.twin,
            Source::Message(Message::Later) => &self.later,
            Source::Message(_) => &self.delivery,
        }
    }
}

/// Facts from all the schedules together, which can keep a pass from being given.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// The services that anything has been asked of.
    pub called: BTreeSet<usize>,
    /// The HTTP routes that have been asked for, each with its service.
    pub routes: BTreeSet<(usize, String)>,
    /// Whether `ignore` has kept a write from being a step.
    pub ignored_a_write: bool,
    /// Calls that held the key in an undisturbed attempt, and that the rehearsal did not have.
    pub unusual: BTreeSet<String>,
    /// The write that came longest after its schedule had ended, and how long that was.
    pub late: Option<(Duration, String)>,
    /// How many calls timed out in their clients while the trial held them.
    pub abandoned_calls: usize,
    /// Whether a poll that went unheld has turned out to find the message.
    pub found_a_fetch: bool,
    /// Whether silence has decided that a worker was blocked while the other went on.
    pub used_silence: bool,
}

impl Findings {
    /// The findings that stay true when the trial waits differently.
    pub(super) fn without_timing(&self) -> Self {
        Self {
            called: self.called.clone(),
            routes: self.routes.clone(),
            ignored_a_write: self.ignored_a_write,
            ..Self::default()
        }
    }
}
