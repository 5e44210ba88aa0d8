//! The scenarios that every kind of trial plays, and what their schedules add up to.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::error::TrialError;
use super::moves::Message;
use super::moves::Move::{self, Deliver, Run};
use super::moves::Worker::{A, B};
use super::report::{Answers, Report, Scenario, Verdict};
use super::schedule::{Played, play};
use super::stage::Stage;

/// B gets the message that A has.
pub const DUPLICATE: Move = Deliver(B, Message::First);

pub struct Trial<'a, S> {
    pub stage: &'a mut S,
    limit: Duration,
    started: Instant,
    /// Called with the scenario's name after each schedule.
    progress: &'a dyn Fn(&'static str),
    /// How many steps an undisturbed delivery takes. `repeat` finds that out.
    pub steps: usize,
    /// Whether an effect's `promise` applies in the current scenario. With `at-least-once`, for
    /// example, a duplicate after a crash is allowed.
    pub excusable: bool,
    current: Scenario,
    pub report: Report,
}

impl<'a, S: Stage> Trial<'a, S> {
    pub fn new(
        stage: &'a mut S,
        engine: String,
        limit: Duration,
        progress: &'a dyn Fn(&'static str),
    ) -> Self {
        Self {
            stage,
            limit,
            started: Instant::now(),
            progress,
            steps: 0,
            excusable: false,
            current: Scenario::default(),
            report: Report::new(engine),
        }
    }

    pub fn scenario(
        &mut self,
        name: &'static str,
        schedules: impl FnOnce(&mut Self) -> Result<(), TrialError>,
    ) -> Result<(), TrialError> {
        self.current = Scenario { name, ..Scenario::default() };
        match schedules(self) {
            // A failure that has been found stands, however much else was left untried.
            Err(TrialError::OutOfTime { seconds, .. }) if self.has_failed() => {
                let note = format!(
                    "The trial reached its limit of {seconds} seconds, and played no more."
                );
                self.report.notes.extend((!self.report.notes.contains(&note)).then_some(note));
                if self.current.failures == 0 {
                    self.skip("the time limit was reached before its end")?;
                }
            }
            Err(why @ (TrialError::OutOfTime { .. } | TrialError::Cancelled))
                if !self.report.scenarios.is_empty() =>
            {
                let finished = self.report.scenarios.iter().map(|it| format!("\n  {it}")).collect();
                return Err(TrialError::Stopped { why: why.into(), scenario: name, finished });
            }
            played => played?,
        }
        if self.current.schedules == 0 && self.current.skipped.is_none() {
            self.skip("there is no step at which to try it")?;
        }
        let scenario = std::mem::take(&mut self.current);
        self.report.verdict = self.report.verdict.max(scenario.verdict.unwrap_or(Verdict::Once));
        self.report.scenarios.push(scenario);
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        !self.worst().passes()
    }

    /// The worst verdict so far, that of the scenario under way included.
    pub fn worst(&self) -> Verdict {
        self.report.verdict.max(self.current_verdict())
    }

    pub fn current_verdict(&self) -> Verdict {
        self.current.verdict.unwrap_or(Verdict::Once)
    }

    /// Says that the scenario does not apply, whatever it has played so far.
    pub fn skip(&mut self, why: &'static str) -> Result<(), TrialError> {
        let name = self.current.name;
        self.current = Scenario { name, skipped: Some(why), ..Scenario::default() };
        Ok(())
    }

    /// Plays one schedule of the scenario under way.
    pub fn play(&mut self, moves: &[Move]) -> Result<Played, TrialError> {
        if self.started.elapsed() > self.limit {
            return Err(TrialError::OutOfTime { seconds: self.limit.as_secs() });
        }
        let played = play(self.stage, moves, self.excusable)?;
        let (judged, scenario) = (&played.judged, &mut self.current);
        scenario.schedules += 1;
        if !judged.verdict.passes() {
            scenario.failures += 1;
            let worst = (scenario.verdict, Reverse(scenario.schedule.len()));
            if (Some(judged.verdict), Reverse(judged.steps.len())) > worst {
                scenario.schedule.clone_from(&judged.steps);
                scenario.effects.clone_from(&judged.effects);
                scenario.moves = moves.to_vec();
            }
        }
        scenario.verdict = scenario.verdict.max(Some(judged.verdict));
        self.report.duplicates = Answers::max(self.report.duplicates, judged.answers);
        (self.progress)(scenario.name);
        Ok(played)
    }

    /// The second schedule has two duplicates, so that their answers can be compared.
    pub fn repeat(&mut self) -> Result<(), TrialError> {
        self.steps = self.play(&[Run(A), DUPLICATE])?.taken[0];
        self.play(&[Run(A), DUPLICATE, Run(B), Deliver(A, Message::First)]).map(drop)
    }

    pub fn another_key(&mut self) -> Result<(), TrialError> {
        self.play(&[Run(A), Deliver(B, Message::WithOtherKey)]).map(drop)
    }
}
