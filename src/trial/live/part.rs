//! A part of A's work, such as a delivery or a job, and how a schedule brings A to a given step of it.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;

use super::scheduler::{Role, TakenStep, UsualStep};
use super::stage::LiveStage;
use super::world::World;
use crate::trial::error::TrialError;
use crate::trial::moves::Move::{self, Steps};
use crate::trial::moves::Worker::A;
use crate::trial::scenarios::Trial;
use crate::trial::schedule::Played;

/// Up to this many steps, every crash is played and every scenario to its end. Beyond it, restarts
/// would be most of a trial's time.
pub const SHORT: usize = 12;
/// How often a schedule is played whose step A does not come to.
const TRIES: usize = 3;

pub type LiveTrial<'t, 'a, W> = Trial<'t, LiveStage<'a, W>>;

/// What the scenarios found besides their verdicts.
#[derive(Default)]
pub struct Coverage {
    /// The usual steps that A did not come to, and so were not disturbed in every way.
    pub missed: BTreeSet<String>,
    pub has_more_races: bool,
    /// The calls that could not be kept under way while B ran.
    pub unraced: BTreeSet<String>,
    /// Whether a job was lost in its hand-over, and the plan waives that.
    pub lost_in_hand_over: bool,
    /// The writes of a repeat that may have undone the later message's, where no count would show it.
    pub unseen_after_later: BTreeSet<String>,
    /// The steps at whose fault A died.
    pub fatal: BTreeSet<String>,
    /// B's steps in a plain repeat, the last of which turned it away.
    pub repeat: Vec<TakenStep>,
}

/// A part of A's work: the delivery of the message or of its twin, or the job that it leaves.
pub struct Part {
    /// The moves that bring A to its first step.
    pub opening: Vec<Move>,
    /// The move that gives B the same work. `None` if the plan says that only one relay runs.
    pub rival: Option<Move>,
    pub steps: Vec<UsualStep>,
    /// The places of the steps whose faults are played. A job's hand-over is a scenario of its own.
    pub faulted: Range<usize>,
}

impl Part {
    pub fn is_short(&self) -> bool {
        self.steps.len() <= SHORT
    }

    pub fn is_delivery(&self) -> bool {
        !self.opening.contains(&Move::Poll(A))
    }

    /// Starts spares of what a crash in it would kill.
    pub fn keep_spares<W: World>(&self, trial: &mut LiveTrial<W>) -> Result<(), TrialError> {
        let is_consumers = !self.is_delivery() && trial.stage.plan.consumer.is_some();
        trial.stage.keep_spares(Some(if is_consumers { Role::Consumer } else { Role::Server }))
    }

    /// The steps before which to crash. Between two writes that last, a crash leaves the services
    /// as it would at any other point, so a long part plays only the points at either end.
    pub fn crash_points(&self, matters: fn(&UsualStep) -> bool) -> Vec<usize> {
        let last = self.steps.len().saturating_sub(1);
        let is_played =
            |&place: &usize| self.is_short() || place == last || matters(&self.steps[place]);
        self.faulted.clone().filter(is_played).collect()
    }

    pub fn durable(&self) -> impl Iterator<Item = usize> {
        self.faulted.clone().filter(|&place| self.steps[place].is_durable)
    }

    /// About how many schedules it takes.
    pub fn schedules(&self) -> usize {
        let crashes = self.crash_points(|step| step.is_durable).len()
            + self.crash_points(|step| step.access.is_write()).len();
        6 * self.steps.len() + 3 * self.durable().count() + crashes
    }

    /// Brings A to the step at `place`, and then plays `then`. If A takes other steps, as it may after
    /// an earlier fault, the schedule is played again, and then once more with a new process.
    pub fn play<W: World>(
        &self,
        trial: &mut LiveTrial<W>,
        coverage: &mut Coverage,
        place: usize,
        then: &[Move],
    ) -> Result<Played, TrialError> {
        let approach = (place > 0).then_some(Steps(A, place));
        let moves =
            self.opening.iter().copied().chain(approach).chain(then.iter().copied()).collect_vec();
        let step = &self.steps[place];
        let mut tried = 0;
        loop {
            let played = trial.play(&moves)?;
            tried += 1;
            // A consumer that has two fetches may be at either when its job comes.
            let is_optional =
                step.is_fetch && self.steps.iter().any(|it| it.is_fetch && it.holds_key);
            let is_essential = step.holds_key || step.is_durable && !is_optional;
            if trial.stage.scheduler.reached() == Some(place) || !is_essential {
                return Ok(played);
            }
            if tried == TRIES || coverage.missed.contains(&step.brief) {
                coverage.missed.insert(step.brief.clone());
                return Ok(played);
            }
            if tried == TRIES - 1 {
                trial.stage.replace(A)?;
            }
        }
    }
}
