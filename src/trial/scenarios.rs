//! The schedules that a trial plays, and what they add up to.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::database::Database;
use super::design::Design;
use super::error::TrialError;
use super::report::Worker::{self, A, B};
use super::report::{Answers, Report, Scenario, Verdict};
use super::sql::Statement;
use super::stage::Stage;
use super::tally::Message;
use crate::record::Span;

/// Enough for every interleaving of two six-statement handlers, of which there are 462.
const MAX_INTERLEAVINGS: usize = 500;
/// How late a retry comes when the horizon is `forever`.
const TEN_YEARS: u64 = 3650 * 86_400;

struct Trial<'a> {
    design: &'a Design,
    database: &'a mut dyn Database,
    started: Instant,
    time_limit: Duration,
    scenario: Scenario,
    duplicates: Answers,
    notes: Vec<String>,
}

pub fn play_all(
    design: &Design,
    database: &mut dyn Database,
    time_limit: Duration,
) -> Result<Report, TrialError> {
    let mut trial = Trial {
        design,
        database,
        started: Instant::now(),
        time_limit,
        scenario: Scenario::default(),
        duplicates: Answers::Unanswered,
        notes: Vec::new(),
    };
    let scenarios = vec![
        trial.scenario("repeat", repeat)?,
        trial.scenario("race", race)?,
        trial.scenario("crash", crash)?,
        trial.scenario("race and crash", race_and_crash)?,
        trial.scenario("stall", stall)?,
        trial.scenario("scope", scope)?,
        trial.scenario("another key", another_key)?,
        trial.scenario("late retry", late_retry)?,
    ];
    let verdicts = scenarios.iter().filter_map(|scenario| scenario.verdict);
    Ok(Report {
        verdict: verdicts.fold(Verdict::Once, Verdict::max),
        engine: trial.database.name(),
        scenarios,
        duplicates: trial.duplicates,
        notes: trial.notes,
    })
}

impl Trial<'_> {
    fn scenario(
        &mut self,
        name: &'static str,
        schedules: fn(&mut Self) -> Result<(), TrialError>,
    ) -> Result<Scenario, TrialError> {
        schedules(self)?;
        Ok(Scenario { name, ..std::mem::take(&mut self.scenario) })
    }

    /// Plays one schedule from a clean database. A has the message when `opening` is called.
    fn play<T>(
        &mut self,
        opening: impl FnOnce(&mut Stage) -> Result<T, TrialError>,
    ) -> Result<T, TrialError> {
        if self.started.elapsed() > self.time_limit {
            return Err(TrialError::Invalid(format!(
                "it was stopped at its limit of {} seconds: make the SQL do less work",
                self.time_limit.as_secs()
            )));
        }
        let mut stage = Stage::new(self.design, self.database)?;
        stage.deliver(A, Message::First);
        let value = opening(&mut stage)?;
        let played = stage.finish()?;

        let scenario = &mut self.scenario;
        scenario.schedules += 1;
        if played.verdict != Verdict::Once {
            scenario.failures += 1;
            let worst = (scenario.verdict, Reverse(scenario.schedule.len()));
            if (Some(played.verdict), Reverse(played.steps.len())) > worst {
                scenario.schedule = played.steps;
            }
        }
        scenario.verdict = scenario.verdict.max(Some(played.verdict));
        self.duplicates = self.duplicates.max(played.answers);
        Ok(value)
    }
}

/// Calls `attempt` with 1, 2, 3… for as long as it says that there are steps left.
fn each_count(
    mut attempt: impl FnMut(usize) -> Result<bool, TrialError>,
) -> Result<(), TrialError> {
    let mut count = 1;
    while attempt(count)? {
        count += 1;
    }
    Ok(())
}

/// The second schedule has two duplicates, so that their answers can be compared.
fn repeat(trial: &mut Trial) -> Result<(), TrialError> {
    for repeats in [&[B][..], &[B, A]] {
        trial.play(|stage| {
            stage.run(A)?;
            repeats.iter().try_for_each(|&worker| {
                stage.deliver(worker, Message::First);
                stage.run(worker)
            })
        })?;
    }
    Ok(())
}

/// Which moves are possible depends on who blocks and who loses a gate, so interleavings are found
/// by playing. Each play follows an opening, then keeps to one worker for as long as it can; every
/// switch that it passes up is a new opening. The queue thus orders them by number of switches.
fn race(trial: &mut Trial) -> Result<(), TrialError> {
    // The workers are alike, so those in which B moves first would be mirror images.
    let mut openings = VecDeque::from([vec![A]]);
    while let Some(opening) = openings.pop_front() {
        if trial.scenario.schedules == MAX_INTERLEAVINGS {
            trial.notes.push(format!(
                "The race covers only the {MAX_INTERLEAVINGS} interleavings with fewest switches."
            ));
            break;
        }
        openings.extend(trial.play(|stage| interleave(stage, opening))?);
        openings.truncate(MAX_INTERLEAVINGS);
    }
    Ok(())
}

fn interleave(stage: &mut Stage, mut moves: Vec<Worker>) -> Result<Vec<Vec<Worker>>, TrialError> {
    stage.deliver(B, Message::First);
    let mut current = A;
    for &worker in &moves {
        stage.advance(worker, 1)?;
        current = worker;
    }
    let mut passed_up = Vec::new();
    loop {
        match (stage.can_step(current), stage.can_step(current.other())) {
            (false, false) => return Ok(passed_up),
            (false, true) => current = current.other(),
            (true, true) => passed_up.push([&moves[..], &[current.other()]].concat()),
            (true, false) => {}
        }
        stage.advance(current, 1)?;
        moves.push(current);
    }
}

fn crash(trial: &mut Trial) -> Result<(), TrialError> {
    each_count(|steps| {
        trial.play(|stage| {
            stage.doomed = Some(A);
            let more = stage.advance(A, steps)?;
            stage.crash(A)?;
            Ok(more)
        })
    })
}

fn race_and_crash(trial: &mut Trial) -> Result<(), TrialError> {
    each_count(|a_steps| {
        let mut a_has_more = false;
        each_count(|b_steps| {
            trial.play(|stage| {
                stage.doomed = Some(A);
                a_has_more = stage.advance(A, a_steps)?;
                stage.deliver(B, Message::First);
                let b_has_more = stage.advance(B, b_steps)?;
                stage.crash(A)?;
                Ok(b_has_more)
            })
        })?;
        Ok(a_has_more)
    })
}

fn stall(trial: &mut Trial) -> Result<(), TrialError> {
    each_count(|steps| {
        trial.play(|stage| {
            let more = stage.advance(A, steps)?;
            if more {
                stage.note(A, "stalls");
            }
            stage.wait(B, stage.pause());
            stage.deliver(B, Message::First);
            stage.run(B)?;
            Ok(more)
        })
    })
}

fn scope(trial: &mut Trial) -> Result<(), TrialError> {
    if !trial.design.scoped {
        trial.scenario.skipped = Some("no scope is declared");
        return Ok(());
    }
    trial.play(|stage| {
        stage.run(A)?;
        stage.note(B, "gets another message: the same key in another scope");
        stage.deliver(B, Message::InOtherScope);
        stage.run(B)
    })
}

fn another_key(trial: &mut Trial) -> Result<(), TrialError> {
    trial.play(|stage| {
        stage.run(A)?;
        stage.note(B, "gets another message: the next key in the same scope");
        stage.deliver(B, Message::WithOtherKey);
        stage.run(B)
    })
}

fn late_retry(trial: &mut Trial) -> Result<(), TrialError> {
    let Design { purge, retention, retry_horizon, .. } = trial.design;
    // Without a purge, a handler may still expire keys by itself.
    let Some(horizon) = retry_horizon.filter(|_| !purge.is_empty() || retention.is_some()) else {
        trial.scenario.skipped = Some("needs retry_horizon, and sql_purge or retention");
        return Ok(());
    };
    let seconds = match (horizon, retention) {
        (Span::Seconds(seconds), _) => seconds,
        (Span::Forever, Some(Span::Seconds(kept))) => TEN_YEARS.max(kept + 1),
        (Span::Forever, _) => TEN_YEARS,
    };
    trial.play(|stage| {
        stage.run(A)?;
        stage.wait(B, seconds);
        stage.purge(B)?;
        stage.deliver(B, Message::First);
        stage.run(B)
    })?;
    // A failure is real whatever the purge reads. A pass may only mean that nothing expired.
    if trial.scenario.failures > 0 || purge.iter().any(Statement::reads_clock) {
        return Ok(());
    }
    if purge.is_empty() {
        let note = "There is no sql_purge: whatever retention says, keys are kept for ever \
                    unless the handler expires them.";
        trial.notes.extend((*retention != Some(Span::Forever)).then(|| note.into()));
    } else if retention.is_some_and(|kept| kept < horizon) {
        let skipped = Some("retention is below retry_horizon, but sql_purge does not use :now");
        trial.scenario = Scenario { skipped, ..Scenario::default() };
    } else {
        trial.notes.push("No sql_purge reads :now, so the late retry may miss an expiry.".into());
    }
    Ok(())
}
