//! A plan's second messages: the twin, which is another way to the same effects, and the later one,
//! whose work a repeat of the first must not undo.

use std::collections::BTreeSet;

use super::LiveStage;
use crate::trial::error::TrialError;
use crate::trial::live::scheduler::{Routine, TakenStep};
use crate::trial::live::suggest::{Table, writes_to};
use crate::trial::live::uncounted::is_counted;
use crate::trial::live::world::World;
use crate::trial::moves::Message::{self, First, Later, Twin};
use crate::trial::moves::Worker::{self, A, B};
use crate::trial::stage::Stage;
use crate::trial::transcript::Counted;

/// What the later message does to the first's counts and tables.
#[derive(Default)]
pub struct LaterWork {
    changes_a_count: bool,
    /// The tables to which it adds a row of its own, as to a log.
    logs: Vec<Table>,
    /// The others, if no effect counts them.
    uncounted: Vec<Table>,
}

impl<W: World> LiveStage<'_, W> {
    /// Checks each second message, and adds its steps to `routine`. Returns the twin's calls that held
    /// the key, and that only some of its deliveries made.
    pub(super) fn rehearse_second_messages(
        &mut self,
        routine: &mut Routine,
    ) -> Result<BTreeSet<String>, TrialError> {
        let mut varying = BTreeSet::new();
        if self.plan.twin.is_some() {
            // The first delivery to each may load, connect and fill caches.
            self.deliver_undisturbed(B, Twin, |_| false)?;
            let length = self.deliver_undisturbed(A, Twin, |_| false)?.own(false).count();
            let before = self.deliver_undisturbed(A, Twin, |place| place + 1 == length)?;
            let answers_early = before.own(false).any(|taken| taken.after_answer);
            let delivery = self.deliver_undisturbed(A, Twin, |_| answers_early)?;
            if delivery.counts.iter().all(|counted| counted.times == 0) {
                let why = format!(
                    "message.twin, delivered alone, had none of the effects, so a race with it would show \
                     nothing. Check it, and what the stand-ins reply to it. Its steps were:{}\nThat was all",
                    self.steps_by_shape()
                );
                return Err(self.invalid_with_output(A, why));
            }
            routine.twin = delivery.shared_with(&before, false);
            let is_usual =
                |taken: &&TakenStep| routine.twin.iter().any(|usual| usual.name == taken.name);
            let own = delivery.own(false).chain(before.own(false));
            varying.extend(
                own.filter(|it| it.holds_key && !is_usual(it)).map(|it| it.call.brief.clone()),
            );
        }
        if self.plan.later.is_some() {
            self.deliver_undisturbed(B, First, |_| false)?;
            let written = self.written_places();
            let before = self.world.tables(&written)?;
            self.deliver(A, Later)?;
            self.run_to_the_end()?;
            if !self.has_acknowledged(A) {
                return Err(self.not_acknowledged(A, Later));
            }
            routine.later = self.steps_for(Later).map(Into::into).collect();
            let steps = self.steps_for(Later).count();
            let has_written = self.steps_for(Later).any(TakenStep::changed_something);
            if !has_written {
                let why = format!(
                    "message.later was acknowledged, but changed nothing in its {steps} steps, so a repeat has \
                     nothing to undo. If it was taken for a repeat itself, give it an event id of its own"
                );
                return Err(self.invalid_with_output(A, why));
            }
            let counts = self.finish_all_work()?.concat();
            let has_grown = |(service, table): &Table| {
                before.iter().any(|it| {
                    it.0 == *service && it.1.table == table.table && it.1.rows < table.rows
                })
            };
            let (logs, mut uncounted): (_, Vec<_>) =
                self.world.tables(&written)?.into_iter().partition(has_grown);
            uncounted.retain(|table| !is_counted(self.plan, table));
            let changes_a_count = counts.iter().any(|counted| counted.times != 1);
            self.later = LaterWork { changes_a_count, logs, uncounted };
        }
        Ok(varying)
    }

    /// The writes with which this schedule's repeat may have undone the later message's, where no
    /// count would show that.
    pub fn unseen_after_later(&self) -> Vec<String> {
        let Some(later) = self.steps_for(Later).last() else { return Vec::new() };
        let may_undo = |step: &&TakenStep| {
            let mut written = self.steps_for(Later).filter(|it| it.changed_something());
            step.changed_something() && written.any(|it| step.call.access.changes(&it.call.access))
        };
        let is_unseen = |step: &&TakenStep| {
            let is_in = |tables: &[Table]| tables.iter().any(|table| writes_to(step, table));
            is_in(&self.later.uncounted) || !self.later.changes_a_count && !is_in(&self.later.logs)
        };
        let repeat = self.steps_for(First).filter(|step| step.call.id > later.call.id);
        repeat.filter(may_undo).filter(is_unseen).map(|it| it.call.brief.clone()).collect()
    }

    fn steps_for(&self, message: Message) -> impl Iterator<Item = &TakenStep> {
        self.scheduler.taken.iter().filter(move |taken| taken.source == message.into())
    }

    pub(super) fn has_acknowledged(&self, worker: Worker) -> bool {
        let attempt = self.scheduler.attempts[worker].as_ref();
        attempt.and_then(|it| it.answer.as_ref()).is_some_and(|answer| answer.acknowledged)
    }

    /// The later message comes once the first has had all its effects, and a repeat of the first
    /// once the later one has. The counts from then on must stay as they are.
    pub(super) fn finish_work_before(&mut self, message: Message) -> Result<(), TrialError> {
        if message == Later {
            self.run_to_the_end()?;
            self.count_after_recovery(&[First])?;
        } else if message == First
            && self.sent.contains(&Later)
            && !self.transcript().has_baseline()
        {
            let counts = self.finish_all_work()?;
            self.transcript().set_baseline(&counts[0]);
        }
        Ok(())
    }

    /// Nothing says which counts to expect, so this waits for as long as effects ever take.
    pub(super) fn finish_all_work(&mut self) -> Result<Vec<Vec<Counted>>, TrialError> {
        self.run_to_the_end()?;
        self.run_jobs(&[First])?;
        self.pause(self.effect_lag.max(self.scheduler.routine.linger))?;
        self.settle()?;
        self.run_to_the_end()?;
        self.run_jobs(&[First])?;
        self.count_now(&[First])
    }
}
