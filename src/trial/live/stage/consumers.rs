//! Keeps a consumer beside each worker, as a supervisor would, and lets one of them look for a job.
//!
//! C works on A's side of a schedule, and D on B's. A `drain`, and a relay inside the server, are
//! consumers too.

use std::time::Duration;

use super::LiveStage;
use crate::trial::error::TrialError;
use crate::trial::live::quote;
use crate::trial::live::scheduler::{ActorId, Order, Role, TakenStep};
use crate::trial::live::world::World;
use crate::trial::moves::{Message, Worker};

/// For a consumer to make its first call.
const TO_START: Duration = Duration::from_secs(60);
/// A consumer whose fetch is not yet known has started once it has only polled for this long.
const SETTLED: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Consumers {
    running: [Option<ActorId>; 2],
    /// Whether the plan's consumer has turned out to exit when it has no work.
    runs_once: bool,
    /// The most jumps in time that a job has needed to come back after a crash.
    pub leaps_to_come_back: Option<usize>,
    /// How long to wait after each jump in time, once a sweep on a timer has been seen to bring a job back.
    pub for_sweep: Duration,
    /// Whether a job never came back. The trial has then failed, so later schedules do not wait for theirs.
    pub has_lost_one: bool,
}

impl<W: World> LiveStage<'_, W> {
    /// Whether a delivery leaves a job for a relay, a consumer or a `drain`.
    pub fn has_relay(&self) -> bool {
        self.plan.drain.is_some() || self.consumers.runs_once || self.scheduler.polls.has_fetch()
    }

    /// Whether the relay or consumer is a process that stays up, so that its fetches are parked.
    pub(super) fn has_fetch(&self) -> bool {
        self.has_relay() && self.plan.drain.is_none() && !self.consumers.runs_once
    }

    pub(super) fn living_consumer(&self, worker: Worker) -> Option<ActorId> {
        self.consumers.running[worker].filter(|actor| self.scheduler.is_alive(*actor))
    }

    /// The worker's consumer, or a new one if it has none that lives. `None` if the plan has none
    /// that stays up.
    pub(super) fn consumer(&mut self, worker: Worker) -> Result<Option<ActorId>, TrialError> {
        let living = self.living_consumer(worker);
        let Some(planned) =
            self.plan.consumer.as_ref().filter(|_| living.is_none() && !self.consumers.runs_once)
        else {
            return Ok(living);
        };
        let spare = self.take_spare(Role::Consumer, worker)?;
        let actor = spare.map_or_else(|| self.start(Role::Consumer, worker), Ok)?;
        // Its start-up sweep may find a job, and the steps of that are not for this wait to take.
        let is_up = |stage: &Self| {
            let scheduler = &stage.scheduler;
            let patience = if scheduler.polls.has_fetch() { 4 * SETTLED } else { SETTLED };
            scheduler.is_parked(actor)
                || scheduler.actors_of(worker).contains(&actor)
                || scheduler.idle_for(actor).is_some_and(|idle| idle > patience)
        };
        self.wait(TO_START, |stage| is_up(stage) || !stage.scheduler.is_alive(actor))?;
        let why = match self.actors.exits.get(&actor) {
            None if is_up(self) => {
                self.consumers.running[worker] = Some(actor);
                // Only A's steps are known by name, so only its consumer must be warm.
                if worker == Worker::A {
                    self.actors.needs_warming(worker);
                }
                return Ok(Some(actor));
            }
            // A spare may have timed out while its calls were held.
            Some(_) if spare.is_some() => {
                self.keep_spares(None)?;
                return self.consumer(worker);
            }
            Some((true, _)) if !self.scheduler.routine.is_known => {
                self.consumers.runs_once = true;
                return Ok(None);
            }
            Some((_, exits)) => format!(
                "{exits} as it started. It runs in the plan's folder, with worker.env and consumer.env"
            ),
            None => format!(
                "made no call through a proxy within {} seconds. Pass it each service as {{{{NAME.url}}}} in worker.env",
                TO_START.as_secs()
            ),
        };
        Err(TrialError::Invalid(format!(
            "{} {why}{}",
            planned.key,
            quote(&self.world.take_output(actor))
        )))
    }

    /// Kills the consumer, so that a new one makes the next poll. Libraries look for abandoned jobs
    /// when they start.
    pub(super) fn replace_consumer(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.living_consumer(worker).into_iter().try_for_each(|actor| self.kill(actor, None))
    }

    /// A drain that takes a key is run for `message`.
    pub(super) fn poll_for(&mut self, worker: Worker, message: Message) -> Result<(), TrialError> {
        self.catch_up()?;
        let actor = match self.consumer(worker)? {
            Some(actor) => Some(actor),
            None if self.consumers.runs_once => Some(self.start(Role::Job, worker)?),
            None if self.plan.drain.is_some() => Some(self.start(Role::Drain(message), worker)?),
            None => self.server(worker)?,
        };
        let Some(actor) = actor else { return Ok(()) };
        self.waits[worker] = 0;
        self.order(Order::Poll { worker, actor })?;
        self.settle()
    }

    /// Whether these steps did more than see the job: they came to the usual job's last write.
    pub(super) fn do_the_job<'s>(
        &self,
        steps: impl Iterator<Item = &'s TakenStep> + Clone,
    ) -> bool {
        let last =
            self.scheduler.routine.job.iter().rfind(|step| step.is_durable && !step.is_fetch);
        steps.clone().any(|step| step.holds_key)
            && last
                .is_none_or(|last| steps.into_iter().any(|step| step.name.shape == last.name.shape))
    }
}
