//! Looks at what deliveries write, for a plan that has no effects yet or that counts too little.

use std::collections::BTreeSet;
use std::time::Duration;

use super::LiveStage;
use super::rehearsal::TO_APPEAR;
use crate::trial::error::TrialError;
use crate::trial::live::scheduler::Source;
use crate::trial::live::suggest::Survey;
use crate::trial::live::uncounted::Uncounted;
use crate::trial::live::world::World;
use crate::trial::moves::Message::First;
use crate::trial::moves::Worker::{self, A, B};
use crate::trial::stage::Stage;

/// How long to wait for work after the answer, where nothing polls.
const TO_FOLLOW: Duration = Duration::from_millis(500);

impl<W: World> LiveStage<'_, W> {
    /// Makes a delivery and a repeat, and looks at the tables before and after each.
    pub fn survey(&mut self) -> Result<Survey, TrialError> {
        self.start_idling(Duration::ZERO)?;
        // These show which tables to look at, and get the work of a first delivery out of the way.
        let mut written = BTreeSet::new();
        for worker in Worker::BOTH {
            self.deliver_undisturbed(worker, First, |_| false)?;
            self.await_unknown_work(0)?;
            self.world.inspect()?;
            written.extend(self.written_places());
        }
        self.clear()?;
        let before = self.world.tables(&written)?;
        self.deliver(A, First)?;
        self.await_unknown_work(0)?;
        if !self.scheduler.transcript.is_acknowledged(First) {
            return Err(self.not_acknowledged(A, First));
        }
        let (after, steps) = (self.world.tables(&written)?, self.scheduler.taken.clone());
        if steps.is_empty() {
            return Err(self.made_no_call());
        }
        self.deliver(B, First)?;
        self.await_unknown_work(steps.len())?;
        let repeated_steps = self.scheduler.taken[steps.len()..].to_vec();
        Ok(Survey {
            before,
            after,
            after_repeat: self.world.tables(&written)?,
            steps,
            repeated_steps,
        })
    }

    /// What the plan's effects miss of the delivery that has just ended.
    pub(super) fn find_uncounted(&mut self) -> Result<Uncounted, TrialError> {
        let tables = self.world.tables(&self.written_places())?;
        Ok(Uncounted::find(self.plan, &tables, &self.scheduler.taken, &self.world.hits()))
    }

    pub(super) fn written_places(&self) -> BTreeSet<String> {
        self.scheduler.taken.iter().flat_map(|step| step.call.access.writes.clone()).collect()
    }

    /// With no effect to wait for, this waits until a job has been done since that step, or for as
    /// long as one might take to be found.
    fn await_unknown_work(&mut self, since: usize) -> Result<(), TrialError> {
        let may_poll = self.plan.consumer.is_some() || self.scheduler.polls.any();
        let deadline = self.world.now() + if may_poll { TO_APPEAR } else { TO_FOLLOW };
        loop {
            self.finish_all_work()?;
            let mut steps = self.scheduler.taken[since..].iter();
            if steps.any(|it| it.source == Source::Poll && it.holds_key)
                || self.world.now() >= deadline
            {
                return Ok(());
            }
        }
    }
}
