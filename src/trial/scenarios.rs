//! The scenarios that every kind of trial plays, and what their schedules add up to.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::error::TrialError;
use super::moves::Move::{self, CrashA, Deliver, Faulty, Run, Steps, Wait};
use super::moves::Worker::{self, A, B};
use super::moves::{Fault, Message, Pause};
use super::report::{Answers, Report, Scenario, Verdict};
use super::schedule::{Played, play};
use super::stage::Stage;

/// B gets the message that A has.
pub const DUPLICATE: Move = Deliver(B, Message::First);

/// How far a trial may go.
pub struct Bounds {
    pub time: Duration,
    /// How many interleavings a race may try, and how often each may switch by choice.
    pub interleavings: usize,
    pub switches: usize,
}

pub struct Trial<'a, S> {
    pub stage: &'a mut S,
    bounds: Bounds,
    started: Instant,
    /// Called with the scenario's name after each schedule.
    progress: &'a dyn Fn(&'static str),
    /// How many steps an undisturbed delivery takes. `repeat` finds that out.
    pub steps: usize,
    /// Whether the scenario under way is one in which a promise excuses a failure.
    pub excusable: bool,
    current: Scenario,
    pub report: Report,
}

impl<'a, S: Stage> Trial<'a, S> {
    pub fn new(
        stage: &'a mut S,
        engine: String,
        bounds: Bounds,
        progress: &'a dyn Fn(&'static str),
    ) -> Self {
        Self {
            stage,
            bounds,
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
            played => played?,
        }
        let scenario = std::mem::take(&mut self.current);
        self.report.verdict = self.report.verdict.max(scenario.verdict.unwrap_or(Verdict::Once));
        self.report.scenarios.push(scenario);
        Ok(())
    }

    fn has_failed(&self) -> bool {
        !self.report.verdict.passes() || self.current.failures > 0
    }

    /// Says that the scenario does not apply, whatever it has played so far.
    pub fn skip(&mut self, why: &'static str) -> Result<(), TrialError> {
        let name = self.current.name;
        self.current = Scenario { name, skipped: Some(why), ..Scenario::default() };
        Ok(())
    }

    /// Plays one schedule of the scenario under way.
    pub fn play(&mut self, moves: &[Move]) -> Result<Played, TrialError> {
        if self.started.elapsed() > self.bounds.time {
            let (scenario, seconds) = (self.current.name, self.bounds.time.as_secs());
            return Err(TrialError::OutOfTime { scenario, seconds });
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

    /// Which moves are possible depends on who blocks and who loses a gate, so interleavings are
    /// found by playing. Each play follows an opening, then keeps to one worker for as long as it
    /// can; every switch that it passes up is a new opening. So fewer switches come first.
    pub fn race(&mut self) -> Result<(), TrialError> {
        let Bounds { interleavings, switches: most_switches, .. } = self.bounds;
        // The workers are alike, so those in which B moves first would be mirror images.
        let mut openings = VecDeque::from([(vec![A], 0)]);
        while let Some((opening, switches)) = openings.pop_front() {
            if self.current.schedules == interleavings {
                self.report.notes.push(format!(
                    "The race covers only the {interleavings} interleavings with fewest switches."
                ));
                break;
            }
            let turns = self.play(&follow(&opening))?.turns;
            for (index, turn) in turns.iter().enumerate().skip(opening.len()) {
                if turn.contested && switches < most_switches && openings.len() < interleavings {
                    let so_far = turns[..index].iter().map(|earlier| earlier.worker);
                    let switched = so_far.chain([turn.worker.other()]).collect();
                    openings.push_back((switched, switches + 1));
                }
            }
        }
        Ok(())
    }

    /// A takes each of these numbers of steps, time passes, B runs, and A wakes.
    pub fn stall(
        &mut self,
        after: impl IntoIterator<Item = usize>,
        pause: Pause,
    ) -> Result<(), TrialError> {
        for steps in after {
            self.play(&[Steps(A, steps), Wait(pause), DUPLICATE, Run(B), Move::Insist])?;
        }
        Ok(())
    }

    /// Each of A's steps in turn goes wrong, and `then` follows.
    pub fn fault_each_step(&mut self, fault: Fault, then: &[Move]) -> Result<(), TrialError> {
        for before in 0..self.steps {
            self.play(&[&[Steps(A, before), Faulty(fault)], then].concat())?;
        }
        Ok(())
    }

    /// A crashes once each step has happened, before it hears so. Then `then` follows.
    pub fn crash_after_each_step(&mut self, then: &[Move]) -> Result<(), TrialError> {
        self.fault_each_step(Fault::Unheard, &[&[CrashA], then].concat())
    }

    /// After `opening`, B runs and A crashes. Returns how many steps B got to take before that.
    pub fn race_and_crash(&mut self, opening: &[Move]) -> Result<usize, TrialError> {
        let played = self.play(&[opening, &[DUPLICATE, Run(B), CrashA]].concat())?;
        Ok(played.taken[opening.len() + 1])
    }
}

/// Both workers get the message and take these turns. Whoever moved last goes on.
fn follow(opening: &[Worker]) -> Vec<Move> {
    let turns = opening.iter().dedup_with_count().map(|(count, &worker)| Steps(worker, count));
    let last = opening.last().map(|&worker| Run(worker));
    [DUPLICATE].into_iter().chain(turns).chain(last).collect()
}
