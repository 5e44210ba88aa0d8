//! Before any schedule: one undisturbed delivery, to check the plan and to learn the program's ways.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::counting::is_whole;
use super::{GLANCE, Pace, Rig};
use crate::trial::error::{TrialError, one_line};
use crate::trial::live::board::{Answer, Mode};
use crate::trial::live::plan::{Counter, Effect};
use crate::trial::live::troupe::{exits, quote};
use crate::trial::moves::Message::First;
use crate::trial::moves::Worker::{self, A, B};
use crate::trial::render::times;
use crate::trial::stage::Stage;
use crate::trial::transcript::{Counted, Judged};

/// How long idle workers are listened to, for their polls.
const IDLING: Duration = Duration::from_millis(500);
/// How long each step is held, in case the answer does not wait for it.
const HOLD: Duration = Duration::from_millis(60);
/// How long a first effect may take to appear.
const TO_APPEAR: Duration = Duration::from_secs(5);
/// Schedules grow with the square of this.
const MAX_STEPS: usize = 60;
/// A pool may hand out a few dead connections before it has a live one.
const WARM_UPS: usize = 4;

impl Pace {
    pub(super) fn unknown() -> Self {
        Self {
            steps: Vec::new(),
            answers_after: Some(usize::MAX),
            linger: Duration::from_millis(300),
            silence: Duration::from_secs(5),
            patience: Duration::from_secs(60),
            lag: None,
        }
    }
}

impl Rig<'_> {
    /// Returns a failure if only the very first message had its effects, for then no schedule can
    /// even begin.
    pub fn rehearse(&mut self) -> Result<Option<Judged>, TrialError> {
        // One after the other, since both may create the same tables.
        if self.plan.run.is_some() {
            Worker::BOTH.into_iter().try_for_each(|worker| self.troupe.ready(worker).map(drop))?;
            self.troupe.pause(IDLING)?;
        }
        self.warm(A)?;
        let first_was_whole = is_whole(&self.count_now(&[First])?);
        if self.plan.run.is_some() {
            self.warm(B)?;
        }
        self.open()?;
        self.check_counts_begin_at_zero()?;

        self.troupe.setting.board.state().rehearsing = true;
        self.lane(A, |lane| lane.slowest = Duration::ZERO);
        self.transcript.note(A, "has handled an earlier message, which had another key");
        self.deliver(A, First)?;
        let (answers_after, lag) = self.follow_first_delivery()?;
        let steps =
            self.attempts[A].as_ref().map(|attempt| attempt.taken.clone()).unwrap_or_default();
        let slowest = self.lane(A, |lane| lane.slowest);
        let mut state = self.troupe.setting.board.state();
        let lag = lag.or(state.background_work.then_some(Duration::ZERO));
        (state.rehearsing, state.steps) = (false, steps.iter().cloned().collect());
        drop(state);

        let lease = self.plan.time.lease.unwrap_or_default();
        self.pace = Pace {
            steps,
            answers_after,
            linger: Duration::from_millis(300).max(3 * slowest),
            silence: self.plan.time.silence.unwrap_or(Duration::from_secs(1).max(5 * slowest)),
            patience: Duration::from_secs(10).max(10 * slowest) + 4 * lease,
            lag,
        };
        let counts = self.count(&[First])?;
        if first_was_whole && !is_whole(&counts) && self.transcript.is_acknowledged(First) {
            return Ok(Some(std::mem::take(&mut self.transcript).judge(&counts, false)));
        }
        self.check_first_delivery(&counts.concat()).map(|()| None)
    }

    /// Returns how many steps came before the answer, if any came after it, and how long the effects
    /// took to appear after the last.
    fn follow_first_delivery(&mut self) -> Result<(Option<usize>, Option<Duration>), TrialError> {
        let (mut answers_after, mut taken, mut finished) = (None, 0, None::<Instant>);
        loop {
            if self.can_step(A) {
                self.troupe.pause(HOLD)?;
                self.settle(A)?;
                if self.attempts[A].as_ref().is_some_and(|attempt| attempt.answered) {
                    answers_after.get_or_insert(taken);
                }
                self.step(A, None)?;
                (taken, finished) = (taken + 1, None);
                if taken > MAX_STEPS {
                    return Err(self.blame(A, format!(
                        "one delivery took over {MAX_STEPS} steps, which is the limit. List calls \
                         that do not matter under `ignore`"
                    )));
                }
            } else if !self.wait_for_blocked()? {
                let over = finished.is_some_and(|since| since.elapsed() > TO_APPEAR);
                let whole = is_whole(&self.await_effects(&[First], Duration::ZERO)?);
                if whole || over {
                    // The drain's own calls are no background work.
                    self.troupe.setting.board.state().background_work &= self.plan.drain.is_none();
                    return Ok((
                        answers_after,
                        finished.filter(|_| whole).map(|since| since.elapsed() + self.pace.linger),
                    ));
                }
                finished.get_or_insert_with(Instant::now);
                self.troupe.pause(50 * GLANCE)?;
                self.settle(A)?;
            }
        }
    }

    /// An unheld delivery with a spare key, after which pools are full and caches warm.
    pub(super) fn warm(&mut self, worker: Worker) -> Result<(), TrialError> {
        let is_first = self.pace.steps.is_empty();
        let mut answer = self.deliver_unheld(worker)?;
        for retry in 1..if is_first { 1 } else { WARM_UPS } {
            if answer.acknowledged {
                break;
            }
            if retry == WARM_UPS - 1 {
                self.troupe.kill(worker);
            }
            answer = self.deliver_unheld(worker)?;
        }
        if !answer.acknowledged {
            return Err(self.refused(worker, &answer));
        }
        // What it set going must be over before a schedule begins.
        if is_first {
            self.await_effects(&[First], if worker == A { TO_APPEAR } else { TO_APPEAR / 2 })?;
        } else if self.plan.drain.is_some()
            || self.pace.lag.is_some()
            || self.pace.answers_after.is_some()
        {
            self.await_effects(&[First], TO_APPEAR)?;
        }
        self.await_quiet(if self.pace.answers_after.is_some() {
            self.pace.linger
        } else {
            Duration::ZERO
        })?;
        self.troupe.get(worker).into_iter().for_each(|replica| replica.warm = true);
        Ok(())
    }

    fn deliver_unheld(&mut self, worker: Worker) -> Result<Answer, TrialError> {
        self.clear();
        self.send(worker, First, Mode::Passing)?;
        let started = Instant::now();
        while started.elapsed() < self.pace.patience {
            self.notice_exit(worker);
            if let Some(answer) = self.lane(worker, |lane| lane.answer.take()) {
                return Ok(answer);
            }
            self.troupe.pause(GLANCE)?;
        }
        let words = format!("gives no answer in {} seconds", self.pace.patience.as_secs());
        Ok(Answer { acknowledged: false, words, body: None })
    }

    fn refused(&mut self, worker: Worker, answer: &Answer) -> TrialError {
        // Its last words may follow its answer.
        let _ = self.troupe.pause(200 * GLANCE);
        let exit = self.troupe.get(worker).and_then(|replica| replica.server_status());
        let what = exit.map_or(answer.words.clone(), exits);
        let body = answer
            .body
            .as_deref()
            .map(|body| one_line(&self.secrets.hide(&String::from_utf8_lossy(body))));
        let body = body
            .filter(|body| !body.is_empty())
            .map(|body| format!(" ({body})"))
            .unwrap_or_default();
        let fix = match what.trim_start_matches("answers ") {
            "404" | "405" => "Check the method and path in message.request",
            "400" | "401" | "403" | "422" => {
                "Check message.body and message.headers, and message.sign if it checks signatures"
            }
            status if status.starts_with('3') => {
                "Give the final path in message.request, or list the status in message.ack"
            }
            _ => {
                "Check that worker.env gives it each service as {{NAME.url}}, without TLS, and that message.prepare makes what it needs"
            }
        };
        self.blame(
            worker,
            format!("an undisturbed delivery was not acknowledged: the worker {what}{body}. {fix}"),
        )
    }

    fn check_counts_begin_at_zero(&mut self) -> Result<(), TrialError> {
        match self.count_now(&[First])?.concat().iter().find(|counted| counted.times > 0) {
            Some(Counted { name, times, .. }) => Err(TrialError::Invalid(format!(
                "effects.{name} counts {times} before any delivery: count only what the handler \
                 does, and not what message.prepare made"
            ))),
            None => Ok(()),
        }
    }

    fn check_first_delivery(&mut self, counts: &[Counted]) -> Result<(), TrialError> {
        let called = self.troupe.setting.board.state().called.clone();
        let is_drained = self.plan.drain.is_some();
        for (effect, counted) in self.plan.effects.iter().zip(counts) {
            let unseen = effect.service().filter(|service| !called.contains(service));
            let why = match unseen.map(|service| &self.plan.services[service].name) {
                Some(name) if counted.times == 0 || !is_drained => format!(
                    "no call to {name} came through its proxy, and {} happened {}. The program \
                     must connect to {{{{{name}}}}}, and not to the service itself: pass that in \
                     worker.env, under the name that the program reads",
                    effect.name,
                    times(counted.times)
                ),
                _ if counted.times == 1 => continue,
                _ => format!(
                    "{} happened {} in one undisturbed delivery, and must happen once. {}",
                    effect.name,
                    times(counted.times),
                    self.advice(effect, counted.times)
                ),
            };
            return Err(self.blame(A, why));
        }
        if self.pace.steps.is_empty() {
            let why = "the delivery made no call through a proxy, so there is nothing to race or \
                       to fail. Name each service under [services], and pass it to the program as \
                       {{NAME}} in worker.env";
            return Err(self.blame(A, why.into()));
        }
        Ok(())
    }

    fn advice(&self, effect: &Effect, times: usize) -> String {
        let fix = match &effect.counter {
            Counter::Query(action) => format!("Check {}", action.key),
            Counter::Requests { route, .. } => {
                format!("Check that it is sent as {}", one_line(&route.written))
            }
        };
        let relay = if times == 0 { " If a relay sends it, give message.drain." } else { "" };
        let steps = self.transcript.steps.iter().filter_map(|step| step.sql.as_deref());
        let steps = steps.map(|step| format!("\n  {step}")).join("");
        format!("{fix}.{relay} The delivery's steps were:{steps}\nThat was all")
    }

    fn blame(&mut self, worker: Worker, why: String) -> TrialError {
        TrialError::Invalid(why + &quote(&self.troupe.take_output(worker)))
    }
}
