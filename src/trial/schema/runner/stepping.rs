//! What one statement does to a delivery.

use super::Runner;
use super::delivery::{Delivery, Phase};
use crate::trial::error::TrialError;
use crate::trial::moves::{Message, Worker};
use crate::trial::report::GateResult;
use crate::trial::schema::database::{Answer, Arguments, Progress, Reply, Work};
use crate::trial::schema::design::Mismatch;
use crate::trial::schema::effects::{Call, Occurrence};
use crate::trial::schema::sql::{Effect, Role, Statement};

const UNCLEAR: &str = "this gate returned both true and false: return one boolean, true if it won";

impl<'a> Runner<'a> {
    pub(super) fn arguments(
        &mut self,
        delivery: &mut Delivery,
        statement: &Statement,
    ) -> Arguments {
        delivery.arguments(statement, self.design, &self.keys, &mut self.clock)
    }

    pub(super) fn run_statement(
        &mut self,
        worker: Worker,
        mut delivery: Delivery<'a>,
    ) -> Result<(), TrialError> {
        let statement = &delivery.script[0];
        let arguments = self.arguments(&mut delivery, statement);
        let mut sql = statement.clone();
        if let (Some(stale), Some(place)) = (&mut self.stale, delivery.place(self.design)) {
            stale.before(delivery.attempt, place, &mut sql, self.database)?;
        }
        let work = match statement.role {
            Role::Plain | Role::Gate => Work::Sql(sql.into(), arguments),
            Role::Effect(effect) => {
                let occurrence = Occurrence {
                    message: delivery.counts_for(self.design),
                    effect: statement.name.clone(),
                    line: self.transcript.steps.len(),
                };
                let call = match effect {
                    Effect::Local => None,
                    Effect::Keyed => {
                        Some(self.effects.call(self.design, occurrence.clone(), arguments))
                    }
                    Effect::External => {
                        self.effects.record(occurrence.clone());
                        Some(Call::Taken)
                    }
                };
                delivery.worked |= !matches!(call, Some(Call::Repeat | Call::Rejected));
                match call {
                    Some(call) => {
                        return self
                            .after_external_call(worker, delivery, call)
                            .map_err(|e| statement.locate(e));
                    }
                    None => Work::Effect(self.effects.token(occurrence)?),
                }
            }
        };
        match self.database.start(worker, work).map_err(|error| statement.locate(error))? {
            Progress::Done(reply) => self.conclude(worker, delivery, reply),
            Progress::Blocked => {
                self.transcript.show(worker, Some(&statement.shown), Some("blocked"));
                self.deliveries[worker] = Some(Delivery { blocked: true, ..delivery });
                Ok(())
            }
        }
    }

    /// Goes on after an effect outside the database.
    fn after_external_call(
        &mut self,
        worker: Worker,
        delivery: Delivery<'a>,
        call: Call,
    ) -> Result<(), TrialError> {
        let note = match call {
            Call::Taken => None,
            Call::Forgotten => Some("the provider has forgotten the key"),
            Call::Repeat => Some("dropped as a repeat"),
            Call::Rejected => Some("the provider rejects the changed payload"),
        };
        self.transcript.show(worker, Some(&delivery.script[0].shown), note);
        match call {
            Call::Rejected => self.give_up(worker, &delivery),
            _ => self.carry_on(worker, Delivery { script: &delivery.script[1..], ..delivery }),
        }
    }

    /// Completes the statements that are no longer blocked. One ending may free the other.
    pub(super) fn wake(&mut self) -> Result<(), TrialError> {
        for worker in Worker::BOTH {
            let Some(delivery) = self.deliveries[worker].take_if(|it| it.blocked) else { continue };
            match self.database.resume(worker).map_err(|error| delivery.script[0].locate(error))? {
                Progress::Blocked => self.deliveries[worker] = Some(delivery),
                Progress::Done(reply) => {
                    self.conclude(worker, delivery, reply)?;
                    return self.wake();
                }
            }
        }
        Ok(())
    }

    /// Acts on the database's reply to a delivery's current statement.
    fn conclude(
        &mut self,
        worker: Worker,
        mut delivery: Delivery<'a>,
        reply: Reply,
    ) -> Result<(), TrialError> {
        let statement = &delivery.script[0];
        let passes =
            self.may_continue(&mut delivery, &reply).map_err(|error| statement.locate(error))?;
        self.show_reply(worker, &mut delivery, &reply, passes);
        let next = match reply {
            Reply::Rows { first, .. } if passes => {
                let stored_result = first.or(delivery.stored_result.take());
                self.carry_on(
                    worker,
                    Delivery { script: &delivery.script[1..], stored_result, ..delivery },
                )
            }
            Reply::UniqueViolation if delivery.phase != Phase::Handling => {
                Err(TrialError::Invalid("it violates a unique constraint".into()))
            }
            Reply::Rows { .. } | Reply::UniqueViolation => {
                self.database.roll_back(worker)?;
                self.carry_on(worker, delivery.enter(Phase::Replaying, &self.design.replay))
            }
            // Raising an error is one way to reject a changed payload.
            Reply::Error(why) if delivery.message != Message::Changed => {
                Err(TrialError::Invalid(why))
            }
            Reply::Aborted(_) | Reply::Error(_) => self.give_up(worker, &delivery),
        };
        next.map_err(|error| statement.locate(error))
    }

    /// Whether the delivery goes on to its next statement.
    fn may_continue(&mut self, delivery: &mut Delivery, reply: &Reply) -> Result<bool, TrialError> {
        let statement = &delivery.script[0];
        let (touched, answer) = match reply {
            Reply::Rows { touched, answer, .. } => (*touched, *answer),
            _ => (false, Answer::No),
        };
        let is_rows = matches!(reply, Reply::Rows { .. });
        let Some(place) = delivery.place(self.design) else { return Ok(is_rows) };
        delivery.wrote |= touched && statement.writes();
        let saw_nothing = self
            .stale
            .as_mut()
            .is_some_and(|stale| stale.after(delivery.attempt, place, statement, touched));
        if statement.role != Role::Gate || saw_nothing {
            return Ok(is_rows);
        }
        match answer {
            Answer::Unclear => return Err(TrialError::Invalid(UNCLEAR.into())),
            Answer::Zero => drop(self.won_with_zero.insert(place)),
            Answer::Yes | Answer::No => {}
        }
        let won = touched && answer != Answer::No;
        self.lost_gates.extend((!won).then_some(place));
        Ok(won)
    }

    fn show_reply(&mut self, worker: Worker, delivery: &mut Delivery, reply: &Reply, passes: bool) {
        let statement = &delivery.script[0];
        let note = match reply {
            Reply::Rows { touched, .. } if delivery.phase == Phase::Purging => {
                if !touched && !delivery.blocked {
                    return;
                }
                Some("purge")
            }
            Reply::Rows { .. } if statement.role != Role::Gate => None,
            Reply::Rows { .. } if passes => Some("gate won"),
            Reply::Rows { .. } => Some("gate lost"),
            Reply::UniqueViolation => Some("unique violation"),
            Reply::Aborted(why) => Some(*why),
            Reply::Error(_) => Some("error"),
        };
        if std::mem::take(&mut delivery.blocked) {
            let words = note.map_or("unblocked".into(), |note| format!("unblocked: {note}"));
            self.transcript.note(worker, &words);
        } else {
            self.transcript.show(worker, Some(&statement.shown), note);
        }
        if !passes && matches!(reply, Reply::Rows { .. } | Reply::UniqueViolation) {
            self.transcript.mark_last_line(GateResult::Lost);
        }
    }

    fn give_up(&mut self, worker: Worker, delivery: &Delivery) -> Result<(), TrialError> {
        self.database.roll_back(worker)?;
        if self.about_to_crash != Some(worker) {
            self.transcript.refuse(worker, delivery.message, "answers with an error");
        }
        self.database.end_session(worker)
    }

    /// Leaves the worker ready for its next statement or, if there is none, answers the sender.
    fn carry_on(&mut self, worker: Worker, delivery: Delivery<'a>) -> Result<(), TrialError> {
        if !delivery.script.is_empty() {
            self.deliveries[worker] = Some(delivery);
            return Ok(());
        }
        self.database.end_session(worker)?;
        if delivery.phase == Phase::Purging {
            self.deliveries[worker] = Some(delivery.enter(Phase::Handling, &self.design.handler));
        } else if self.about_to_crash != Some(worker) {
            self.answer(worker, &delivery);
            let is_duplicate = delivery.phase == Phase::Replaying;
            if is_duplicate && self.design.replay.is_empty() {
                self.transcript.mark_last_line(GateResult::AcknowledgedWithoutResult);
            }
        }
        Ok(())
    }

    fn answer(&mut self, worker: Worker, delivery: &Delivery) {
        let is_duplicate = delivery.phase == Phase::Replaying;
        let words = match (is_duplicate, &delivery.stored_result) {
            (false, _) => "acknowledges",
            (true, Some(_)) => "acknowledges with the stored result",
            (true, None) if self.design.replay.is_empty() => "acknowledges as a duplicate",
            (true, None) => {
                let words = "no stored result: asks for a retry";
                return self.transcript.refuse(worker, delivery.message, words);
            }
        };
        let result = delivery.stored_result.as_ref().map(|row| format!("{row:?}").into_bytes());
        if delivery.message != Message::Changed {
            self.transcript.acknowledge(worker, delivery.message, words);
            if is_duplicate {
                self.transcript.keep_answer(delivery.message, result);
            }
            return;
        }
        // A changed payload is lost if it gets the same answer as a true duplicate, and nothing is
        // done for it.
        let unnoticed = !is_duplicate || self.transcript.was_answered(Message::First, &result);
        let swallowed = match self.design.on_mismatch {
            Some(Mismatch::Reject) => unnoticed && !delivery.worked,
            Some(Mismatch::Overwrite) => unnoticed && !delivery.worked && !delivery.wrote,
            Some(Mismatch::Ignore) | None => false,
        };
        if swallowed {
            self.transcript.acknowledge(worker, Message::Changed, words);
        } else {
            self.transcript.note(worker, words);
        }
    }
}
