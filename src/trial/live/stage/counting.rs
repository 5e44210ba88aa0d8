//! Counts the effects, once relays and background jobs have had their turn.

use std::time::{Duration, Instant};

use super::{GLANCE, Rig};
use crate::trial::error::{TrialError, one_line};
use crate::trial::live::plan::Counter;
use crate::trial::live::template::{self, KEYS};
use crate::trial::live::trace::What;
use crate::trial::moves::Message;
use crate::trial::transcript::Counted;

/// The least that background work is given to make a missing effect, and to repeat one.
const TO_APPEAR: Duration = Duration::from_secs(3);
const TO_REPEAT: Duration = Duration::from_millis(200);

impl Rig<'_> {
    pub(super) fn count_when_settled(
        &mut self,
        messages: &[Message],
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        let (time, lag) = (&self.plan.time, self.pace.lag);
        let polled = self.troupe.setting.board.state().polled;
        // A poller may yet make up for a missing effect, but not for a missing acknowledgement.
        let acknowledged = messages.iter().all(|&message| self.transcript.is_acknowledged(message));
        let has_background =
            lag.is_some() || acknowledged && polled.is_some_and(|at| at.elapsed() < TO_APPEAR);
        let may_lapse = (has_background || self.plan.drain.is_some())
            && (time.lease.is_some() || !time.advance.is_empty());
        let wait = if has_background {
            TO_APPEAR.max(5 * lag.unwrap_or_default())
        } else {
            Duration::ZERO
        };

        self.await_quiet(Duration::ZERO)?;
        let mut counts = self.await_effects(messages, wait)?;
        // A relay may have died with its worker, holding a claim.
        if may_lapse && !is_whole(&counts) {
            self.let_time_pass()?;
            counts = self.await_effects(messages, wait)?;
        }
        if let Some(lag) = lag {
            self.await_quiet(TO_REPEAT.max(lag))?;
            counts = self.count_now(messages)?;
        }
        Ok(counts)
    }

    /// Runs the drain, and then counts until every effect has happened or `wait` is over.
    pub(super) fn await_effects(
        &mut self,
        messages: &[Message],
        wait: Duration,
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        if let Some(drain) = &self.plan.drain {
            let is_by_key = template::placeholders(drain).any(|name| KEYS.contains(&name));
            for &message in messages.iter().take(if is_by_key { usize::MAX } else { 1 }) {
                let values = self.key(message)?.values();
                self.troupe.run("message.drain", drain, &values)?;
            }
        }
        let started = Instant::now();
        loop {
            let counts = self.count_now(messages)?;
            if is_whole(&counts) || started.elapsed() >= wait {
                return Ok(counts);
            }
            self.troupe.pause(20 * GLANCE)?;
        }
    }

    /// Waits until no unheld work has been under way for `length`, within reason.
    pub(super) fn await_quiet(&self, length: Duration) -> Result<(), TrialError> {
        let started = Instant::now();
        while started.elapsed() < self.pace.silence + 2 * length {
            let (working, worked) = {
                let state = self.troupe.setting.board.state();
                (state.working, state.worked)
            };
            if working == 0
                && worked.map_or(started, |worked| worked.max(started)).elapsed() >= length
            {
                break;
            }
            self.troupe.pause(GLANCE)?;
        }
        Ok(())
    }

    pub(super) fn count_now(
        &mut self,
        messages: &[Message],
    ) -> Result<Vec<Vec<Counted>>, TrialError> {
        let effects = 0..self.plan.effects.len();
        let count =
            |&message| effects.clone().map(|effect| self.count_one(message, effect)).collect();
        messages.iter().map(count).collect()
    }

    fn count_one(&mut self, message: Message, index: usize) -> Result<Counted, TrialError> {
        let effect = &self.plan.effects[index];
        let (times, lines) = match &effect.counter {
            Counter::Query(action) => {
                let values = self.key(message)?.values();
                let printed = self.perform(action, &values)?.unwrap_or("0".into());
                let last =
                    printed.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
                // A sum of money may come as 1.00.
                let number =
                    last.trim().parse::<f64>().ok().filter(|it| *it >= 0.0 && it.fract() == 0.0);
                let times = number.ok_or_else(|| {
                    TrialError::Invalid(format!(
                        "{} gave \"{}\": it must give how often the effect happened, as a whole number",
                        action.key,
                        one_line(last)
                    ))
                })?;
                (times as usize, self.watched.get(&(message, index)).cloned().unwrap_or_default())
            }
            Counter::Requests { .. } => {
                let received = self.troupe.setting.received.lock();
                let hits = || {
                    received.hits.iter().filter(|hit| (hit.effect, hit.message) == (index, message))
                };
                let is_hit = |what: &What| matches!(what, What::Call { id, .. } if hits().any(|hit| hit.step == Some(*id)));
                let lines =
                    self.trace.iter().filter(|event| is_hit(&event.what)).map(|event| event.line);
                (hits().count(), lines.collect())
            }
        };
        Ok(Counted { name: effect.name.clone(), promise: effect.promise, times, lines })
    }

    /// Blames any rise in a count on the last call to its service, or else on the last line.
    pub(super) fn watch(&mut self) -> Result<(), TrialError> {
        for message in
            self.transcript.messages().into_iter().filter(|_| self.watching).collect::<Vec<_>>()
        {
            for (index, effect) in self.plan.effects.iter().enumerate() {
                // A worker that holds a lock may keep a count from being taken just now.
                let Ok(Counted { times, .. }) = self.count_one(message, index) else { continue };
                let on_its_service = |what: &What| matches!(what, What::Call { service, .. } if Some(*service) == effect.service());
                let call = self
                    .trace
                    .iter()
                    .rfind(|event| on_its_service(&event.what))
                    .map(|event| event.line);
                if let Some(line) = call.or(self.transcript.steps.len().checked_sub(1)) {
                    self.watched.entry((message, index)).or_default().resize(times.min(8), line);
                }
            }
        }
        Ok(())
    }
}

pub fn is_whole(counts: &[Vec<Counted>]) -> bool {
    counts.iter().flatten().all(|counted| counted.times > 0)
}
