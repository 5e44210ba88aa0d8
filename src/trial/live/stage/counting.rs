//! Counts the effects, and finds the step at which each happened.

use itertools::Itertools;

use super::LiveStage;
use crate::trial::error::TrialError;
use crate::trial::live::scheduler::Order;
use crate::trial::live::world::{Count, World};
use crate::trial::moves::{Message, Worker};
use crate::trial::transcript::Counted;

/// Lines that are kept for one effect. The second is the one that a report marks.
const MAX_LINES: usize = 8;

pub fn is_whole(counts: &[Vec<Counted>]) -> bool {
    counts.iter().flatten().all(|counted| counted.times > 0)
}

impl<W: World> LiveStage<'_, W> {
    pub(super) fn count_now(
        &mut self,
        messages: &[Message],
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        self.watch()?;
        let effects = 0..self.plan.effects.len();
        let count =
            |&message| effects.clone().map(|effect| self.count_one(message, effect)).collect();
        messages.iter().map(count).collect()
    }

    fn count_one(&mut self, message: Message, place: usize) -> Result<Counted, TrialError> {
        let Count { times, calls } = self.world.count(message, place)?;
        let lines = match calls {
            None => self.watched.get(&(message, place)).cloned().unwrap_or_default(),
            Some(calls) => {
                let steps = self
                    .scheduler
                    .taken
                    .iter()
                    .filter(|taken| calls.contains(&taken.call.id))
                    .collect_vec();
                self.written_by_steps.extend(steps.first().map(|_| place));
                steps.iter().filter_map(|taken| taken.line).collect()
            }
        };
        let effect = &self.plan.effects[place];
        Ok(Counted { name: effect.name.clone(), promise: effect.promise, times, lines })
    }

    /// Takes a step. If it can write, it counts before the call goes, and again before the program
    /// hears the reply. A count that rose in between was raised by the step and by nothing else.
    pub(super) fn watch_step(&mut self, worker: Worker) -> Result<(), TrialError> {
        let next = self.scheduler.next_step(worker);
        let hold_reply =
            next.is_some_and(|call| call.access.is_write() || call.purpose.ends_transaction());
        if hold_reply {
            self.watch()?;
        }
        self.order(Order::Step { worker, fault: None, lasting: false, hold_reply })?;
        self.settle()?;
        if hold_reply && self.scheduler.has_reply_for(worker) {
            let risen = self.watch()?;
            self.written_by_steps.extend(risen);
            self.order(Order::Step { worker, fault: None, lasting: false, hold_reply: false })?;
            self.settle()?;
        }
        Ok(())
    }

    /// Returns the effects whose count has risen. Each rise is put down to the last write to its
    /// service, or else to the last line.
    pub(super) fn watch(&mut self) -> Result<Vec<usize>, TrialError> {
        let mut risen = Vec::new();
        let messages =
            if self.watching { self.scheduler.transcript.messages() } else { Vec::new() };
        for (message, (place, effect)) in
            messages.into_iter().cartesian_product(self.plan.effects.iter().enumerate())
        {
            let times = match self.world.count(message, place) {
                Ok(count) => count.times.min(MAX_LINES),
                // A worker that holds a lock may keep a count from being taken just now.
                Err(TrialError::Invalid(_)) => continue,
                Err(error) => return Err(error),
            };
            let writes = self
                .scheduler
                .taken
                .iter()
                .filter(|it| it.is_durable && Some(it.call.service) == effect.service());
            let line = writes.filter_map(|taken| taken.line).max();
            let line = line.unwrap_or(self.scheduler.transcript.steps.len().saturating_sub(1));
            let lines = self.watched.entry((message, place)).or_default();
            risen.extend((times > lines.len()).then_some(place));
            lines.resize(times, line);
        }
        Ok(risen)
    }
}
