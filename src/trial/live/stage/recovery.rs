//! The end of a schedule. Relays and consumers take their jobs, and the queue gets the time that it
//! needs to hand one out again, before the effects are counted.

use std::collections::BTreeSet;
use std::time::Duration;

use super::LiveStage;
use super::counting::is_whole;
use crate::trial::error::TrialError;
use crate::trial::live::scheduler::{Attempt, MarkKind, Scheduler, Source, TakenStep};
use crate::trial::live::template::has_key;
use crate::trial::live::world::World;
use crate::trial::moves::Worker::{self, A, B};
use crate::trial::moves::{Fault, Message};
use crate::trial::transcript::Counted;

/// By how many seconds stored times move while a job has not come back: minutes, hours and days.
pub const JOB_LEAPS: [u64; 3] = [10 * 60, 5 * 3600, 3 * 86_400];
/// How many polls in a row may find a job.
const MAX_POLLS: usize = 6;
/// How long sweeps and retries on a timer get, before a job is called lost.
const FOR_TIMERS: Duration = Duration::from_secs(12);
/// The longest that a program's own polls are waited for, after each jump in time.
const FOR_POLLS: Duration = Duration::from_secs(3);

impl<W: World> LiveStage<'_, W> {
    /// Polls until there is no job left, and says whether one was done.
    pub(super) fn run_jobs(&mut self, messages: &[Message]) -> Result<bool, TrialError> {
        // They take turns, since each may rest after a poll. One that is down is not started for this.
        let is_up = !self.has_fetch()
            || self.living_consumer(A).is_some()
            || self.plan.consumer.is_none() && self.living_server(A).is_some();
        self.run_jobs_on(if is_up { [A, B] } else { [B, B] }, messages)
    }

    fn run_jobs_on(
        &mut self,
        turns: [Worker; 2],
        messages: &[Message],
    ) -> Result<bool, TrialError> {
        let first_step = self.scheduler.taken.len();
        if let Some(drain) = &self.plan.drain {
            for &message in messages.iter().take(if has_key(drain) { usize::MAX } else { 1 }) {
                self.run_one_poll(turns[0], message)?;
            }
        } else if self.has_relay() {
            for (turn, worker) in turns.into_iter().cycle().take(MAX_POLLS).enumerate() {
                let steps_before = self.scheduler.taken.len();
                let has_work = self.run_one_poll(worker, Message::First)?;
                let steps = &self.scheduler.taken[steps_before..];
                // One that only looks at a job that another has claimed would do so for ever.
                let has_work =
                    has_work && (steps.is_empty() || steps.iter().any(|step| step.is_durable));
                // A poll that never came shows nothing: its thread may have died of a fault.
                if !has_work && (turn > 0 || !steps.is_empty()) {
                    break;
                }
            }
        }
        Ok(self.was_job_done_since(first_step))
    }

    /// A warm-up's job must not be left for a schedule to come upon.
    pub(super) fn finish_the_job(&mut self) -> Result<(), TrialError> {
        let messages = [Message::First];
        if !self.run_jobs(&messages)? && !self.scheduler.routine.job.is_empty() {
            self.await_job(&messages, FOR_TIMERS)?;
        }
        Ok(())
    }

    fn was_job_done_since(&self, step: usize) -> bool {
        self.do_the_job(self.scheduler.taken[step..].iter())
    }

    /// Lets the worker look for a job once, and says whether it found one.
    fn run_one_poll(&mut self, worker: Worker, message: Message) -> Result<bool, TrialError> {
        self.poll_for(worker, message)?;
        self.run_to_the_end()?;
        match &self.scheduler.attempts[worker] {
            Some(Attempt { answer: Some(exit), .. })
                if !exit.acknowledged && !self.scheduler.routine.is_known =>
            {
                // If it timed out on a call that the trial held, as on a busy machine, it gets another try.
                if let Some(fewer) = self.scheduler.findings.abandoned_calls.checked_sub(1) {
                    self.scheduler.findings.abandoned_calls = fewer;
                    return self.run_one_poll(worker, message);
                }
                let key =
                    self.plan.consumer.as_ref().map_or("message.drain", |consumer| consumer.key);
                Err(self.invalid_with_output(
                    worker,
                    format!("{key} {} although nothing disturbed it", exit.words),
                ))
            }
            poll => Ok(poll.as_ref().is_some_and(|poll| poll.has_work)),
        }
    }

    pub(super) fn count_after_recovery(
        &mut self,
        messages: &[Message],
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        let mut may_come_back = self.was_a_job_cut_short();
        may_come_back &= !self.run_jobs(messages)?;
        let mut counts = self.await_effects(messages, self.effect_lag)?;
        if self.is_missing(&counts) && (self.has_relay() || self.living_server(A).is_none()) {
            // A program may take up unfinished work as it starts, and a queue may retry after a moment.
            self.server(A)?;
            self.await_effects(messages, self.scheduler.routine.linger)?;
            may_come_back &= !self.run_jobs(messages)?;
            counts = self.count_now(messages)?;
        }
        if self.has_relay() || self.scheduler.polls.any() {
            counts = self.let_claims_lapse(messages, counts, may_come_back)?;
        }
        if self.is_missing(&counts) && self.has_fetch() && !self.consumers.has_lost_one {
            let since = self.world.now();
            self.consumers.has_lost_one = !self.await_job(messages, FOR_TIMERS)?;
            if !self.consumers.has_lost_one {
                self.consumers.for_sweep = self.consumers.for_sweep.max(self.world.now() - since);
            }
            counts = self.count_now(messages)?;
        }
        Ok(counts)
    }

    /// Background work may make up for a missing effect, but not for a missing acknowledgement.
    fn is_missing(&self, counts: &[Vec<Counted>]) -> bool {
        let transcript = &self.scheduler.transcript;
        !is_whole(counts)
            && transcript.messages().into_iter().all(|it| transcript.is_acknowledged(it))
    }

    /// Passes more and more time, while an effect is missing or a job that was cut short
    /// `may_come_back`. Returns the new counts.
    fn let_claims_lapse(
        &mut self,
        messages: &[Message],
        mut counts: Vec<Vec<Counted>>,
        mut may_come_back: bool,
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        for (leap, seconds) in JOB_LEAPS.into_iter().enumerate() {
            may_come_back &= self.consumers.leaps_to_come_back.is_none_or(|most| leap < most);
            if !self.is_missing(&counts) && !may_come_back {
                break;
            }
            let has_lapsed = self.age(seconds)?;
            if self.look_for_abandoned_jobs(messages)? {
                may_come_back = false;
                if self.scheduler.marks.iter().any(|mark| mark.what == MarkKind::Crash) {
                    self.consumers.leaps_to_come_back =
                        self.consumers.leaps_to_come_back.max(Some(leap + 1));
                }
            }
            let for_polls = if self.has_relay() {
                Duration::ZERO
            } else {
                FOR_POLLS.min(3 * self.scheduler.polls.period())
            };
            counts = self.await_effects(messages, for_polls)?;
            if !has_lapsed {
                break;
            }
        }
        Ok(counts)
    }

    /// Whether a fault or a crash stopped a job early. Such a job may come back once its claim
    /// lapses, even if its work was done.
    fn was_a_job_cut_short(&self) -> bool {
        let Scheduler { taken, marks, routine, .. } = &self.scheduler;
        let is_killed = |attempt| {
            marks.iter().any(|it| {
                it.attempt == attempt && matches!(it.what, MarkKind::Crash | MarkKind::Death)
            })
        };
        let is_struck =
            |step: &&TakenStep| step.fault.is_some_and(Fault::is_error) || is_killed(step.attempt);
        let Some(struck) = taken.iter().filter(|step| step.source == Source::Poll).rfind(is_struck)
        else {
            return false;
        };
        // It was finished all the same if it made the usual writes and no other, and got past its
        // error by trying again or by having nothing left to do.
        let steps = || taken.iter().filter(|step| step.attempt == struck.attempt);
        let written: BTreeSet<_> =
            steps().filter(|step| step.is_durable).map(|step| &step.name.shape).collect();
        let usual =
            || routine.job.iter().filter(|step| step.is_durable).map(|step| &step.name.shape);
        let got_past = steps()
            .any(|step| step.name.shape == struck.name.shape && step.name > struck.name)
            || struck.is_durable
                && usual().next_back() == Some(&struck.name.shape)
                && steps().filter(|step| step.is_durable).count() >= usual().count();
        !(got_past && written == usual().collect())
    }

    /// Time has passed. A new consumer sweeps as it starts, and others on a timer.
    fn look_for_abandoned_jobs(&mut self, messages: &[Message]) -> Result<bool, TrialError> {
        if self.plan.consumer.is_none() || !self.has_fetch() {
            return self.run_jobs(messages);
        }
        let first_step = self.scheduler.taken.len();
        // The queue may keep a job assigned to consumer C for as long as C lives, so C is replaced.
        self.replace_consumer(A)?;
        self.consumer(A)?;
        self.await_effects(messages, Duration::ZERO)?;
        self.run_jobs_on([A, B], messages)?;
        // Its sweep may run beside its first fetch.
        Ok(self.was_job_done_since(first_step)
            || self.await_job(messages, self.consumers.for_sweep)?)
    }

    /// Lets the consumers look again and again, for so long but at least once, until one does a job.
    fn await_job(&mut self, messages: &[Message], longest: Duration) -> Result<bool, TrialError> {
        let (deadline, first_step) = (self.world.now() + longest, self.scheduler.taken.len());
        loop {
            // A consumer may also have kept the job in its memory, and do it unasked.
            self.pause(self.scheduler.routine.linger)?;
            self.await_effects(messages, Duration::ZERO)?;
            self.run_jobs_on([B, A], messages)?;
            if self.was_job_done_since(first_step) || self.world.now() >= deadline {
                return Ok(self.was_job_done_since(first_step));
            }
        }
    }

    /// Takes whatever steps come, until every effect has happened or `longest` is over.
    pub(super) fn await_effects(
        &mut self,
        messages: &[Message],
        longest: Duration,
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        let deadline = self.world.now() + longest;
        loop {
            self.settle()?;
            self.run_to_the_end()?;
            let counts = self.count_now(messages)?;
            if is_whole(&counts) || self.world.now() >= deadline {
                return Ok(counts);
            }
            self.pause(Duration::from_millis(20))?;
        }
    }
}
