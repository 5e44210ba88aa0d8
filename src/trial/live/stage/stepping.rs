//! Releases one call, and waits until each worker has sent its next, has answered, or is blocked.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::attempt::{Attempt, Flight, State};
use super::{GLANCE, Rig};
use crate::trial::error::TrialError;
use crate::trial::live::board::{Answer, Held};
use crate::trial::live::call::Purpose;
use crate::trial::live::troupe::exits;
use crate::trial::moves::{Fault, Worker};

/// Lines of one schedule. A worker that polls adds none.
const MAX_LINES: usize = 1_000;
/// How long a command that may wait, such as `BLPOP`, gets to reply before it is taken to.
const PROMPT: Duration = Duration::from_millis(100);

impl Rig<'_> {
    pub(super) fn release(
        &mut self,
        worker: Worker,
        fault: Option<Fault>,
    ) -> Result<(), TrialError> {
        if self.transcript.steps.len() > MAX_LINES {
            return Err(TrialError::Invalid(format!(
                "one schedule reached the limit of {MAX_LINES} steps: list calls that do not \
                 matter under `ignore`"
            )));
        }
        let held = self.lane(worker, |lane| {
            lane.frozen = false;
            lane.prod();
            lane.held.pop_front()
        });
        if let (Some(Held { id, service, backend, call, release }), Some(attempt)) =
            (held, &mut self.attempts[worker])
        {
            attempt.flight =
                Some(Flight { id, service, backend, call, fault, shown_as_blocked: false });
            let _ = release.send(fault);
        }
        if let Some(replica) = self.troupe.get(worker).filter(|_| fault.is_some()) {
            replica.warm = false;
        }
        self.moved(worker);
        Ok(())
    }

    /// The other worker may now get another answer, or stop waiting.
    pub(super) fn moved(&mut self, worker: Worker) {
        let other = worker.other();
        if let Some(attempt) = self.attempts[other].as_mut().filter(|it| it.state != State::Done) {
            attempt.recent.clear();
            self.lane(other, |lane| lane.prod());
        }
    }

    /// Waits for `first`, then for the other. That one's failing may in turn free the first.
    pub(super) fn settle(&mut self, first: Worker) -> Result<(), TrialError> {
        for worker in [first, first.other(), first] {
            while self.attempts[worker].is_some() {
                if let Some(state) = self.look_at(worker)? {
                    self.attempts[worker].iter_mut().for_each(|attempt| attempt.state = state);
                    break;
                }
                self.troupe.pause(GLANCE)?;
            }
        }
        let states = Worker::BOTH.map(|worker| self.attempts[worker].as_ref().map(|it| it.state));
        self.used_silence |=
            states.contains(&Some(State::Silent)) && states.contains(&Some(State::Ready));
        self.watch()
    }

    /// Notes what the worker has done, and gives its state once it will do no more by itself.
    fn look_at(&mut self, worker: Worker) -> Result<Option<State>, TrialError> {
        self.notice_exit(worker);
        // One look for all of these, since an outcome always comes before what follows from it.
        let flying = self.attempts[worker].as_ref().and_then(|it| Some(it.flight.as_ref()?.id));
        let (outcome, answer, next, silence) = self.lane(worker, |lane| {
            let outcome = flying.and_then(|id| lane.outcomes.remove(&id));
            (
                outcome,
                lane.answer.take(),
                lane.held.front().map(|held| held.call.clone()),
                lane.silence(),
            )
        });
        if let Some(outcome) = outcome {
            self.land(worker, outcome);
        }
        if let Some(answer) = answer {
            self.hear(worker, answer);
        }
        self.await_dropped_sessions()?;

        let (pace, Some(attempt)) = (&self.pace, &self.attempts[worker]) else { return Ok(None) };
        if attempt.flight.is_some() {
            return self.look_at_flight(worker, silence);
        }
        let is_trailing = pace.answers_after.is_some();
        let answer_is_due =
            pace.answers_after.is_some_and(|steps| pace.steps.get(..steps) == Some(&attempt.taken));
        Ok(match next {
            _ if attempt.doomed => Some(State::Done),
            _ if attempt.answered && !is_trailing => Some(State::Done),
            Some(_) if !attempt.answered && answer_is_due && silence < pace.linger => None,
            Some(call) => {
                let asked = attempt.recent.iter().filter(|(shape, _)| *shape == call.shape).count();
                let usual = pace.steps.iter().filter(|shape| **shape == call.shape).count();
                let polls = !pace.steps.is_empty()
                    && call.purpose != Purpose::Ending
                    && asked >= usual.max(1);
                Some(if polls { State::Polling } else { State::Ready })
            }
            None if attempt.answered => {
                let is_whole = !pace.steps.is_empty() && attempt.taken == pace.steps;
                (is_whole || attempt.state == State::Done || silence > pace.linger)
                    .then_some(State::Done)
            }
            None => (silence > pace.silence).then_some(State::Silent),
        })
    }

    fn look_at_flight(
        &mut self,
        worker: Worker,
        silence: Duration,
    ) -> Result<Option<State>, TrialError> {
        let Some(Flight { backend, call, .. }) =
            self.attempts[worker].as_ref().and_then(|it| it.flight.as_ref())
        else {
            return Ok(None);
        };
        let blockers = backend.map(|backend| self.clients.blockers(backend)).transpose();
        let blockers = blockers.map_err(TrialError::Unreachable)?.unwrap_or_default();
        // A poller's transaction ends by itself, unless its worker has stalled.
        let waits_for_other = self.lane(worker.other(), |lane| {
            blockers.iter().any(|blocker| {
                lane.backends.get(blocker).is_some_and(|polls| !polls || lane.frozen)
            })
        });
        let state = match silence {
            _ if waits_for_other || call.waits && silence > PROMPT => State::Blocked,
            _ if silence > self.pace.silence => State::Silent,
            _ => return Ok(None),
        };
        let flight = self.attempts[worker].as_mut().and_then(|attempt| attempt.flight.as_mut());
        if let Some(flight) = flight.filter(|flight| !flight.shown_as_blocked) {
            flight.shown_as_blocked = true;
            let (service, call) = (flight.service, flight.call.clone());
            let shown = self.shown(service, &call);
            self.transcript.show(worker, Some(&shown), Some("blocked"));
        }
        Ok(Some(state))
    }

    /// A command answers by ending. A server that ends leaves its sender without an answer.
    pub(super) fn notice_exit(&mut self, worker: Worker) {
        let Some(status) =
            self.troupe.get(worker).and_then(|replica| replica.take_command_status())
        else {
            return;
        };
        let is_the_worker = self.plan.run.is_none();
        let words = format!("{}{}", if is_the_worker { "" } else { "its sender " }, exits(status));
        let ended = self.lane(worker, |lane| {
            lane.answer = Some(Answer { acknowledged: status.success(), words, body: None });
            lane.heard();
            lane.backends.keys().copied().filter(|_| is_the_worker).collect_vec()
        });
        self.troupe.setting.board.state().dropped.extend(ended);
    }

    /// Nobody can step. Gives a worker that has not finished another chance, while time passes.
    pub(super) fn wait_on_unfinished(&mut self) -> Result<bool, TrialError> {
        let mut waiting = false;
        for worker in Worker::BOTH {
            self.lane(worker, |lane| lane.frozen = false);
            let Some(attempt) = self.attempts[worker].as_mut().filter(|it| it.state != State::Done)
            else {
                continue;
            };
            let (since, rounds) = attempt.abandoned.get_or_insert((Instant::now(), 0));
            *rounds += 1;
            let (waited, rounds, state) = (since.elapsed(), *rounds, attempt.state);
            waiting = true;
            if waited > self.pace.patience {
                self.gave_up = true;
                let message = attempt.message;
                self.transcript.refuse(worker, message, "never answers");
                self.kill(worker, "is killed")?;
                continue;
            }
            // A few more tries may be all that it needs. After those, what it waits for may expire.
            if state != State::Blocked
                && [3, 4, 5].contains(&rounds)
                && self.passes < 3
                && !self.pace.steps.is_empty()
            {
                self.let_time_pass()?;
            }
            if state == State::Polling {
                self.release(worker, None)?;
            } else {
                self.troupe.pause(if state == State::Silent {
                    self.pace.silence / 4
                } else {
                    GLANCE
                })?;
            }
            self.settle(worker)?;
            if self.attempts.iter().flatten().any(Attempt::is_ready) {
                break;
            }
        }
        Ok(waiting)
    }
}
