//! The scenarios of a schema trial. Adding one that a schema could fail calls for a new `SUITE`.

use std::time::Duration;

use super::caveats;
use super::database::Database;
use super::design::{Design, KeyOrigin};
use super::runner::Runner;
use super::sql::Statement;
use super::trial_clock::USUAL_HORIZON;
use crate::trial::error::TrialError;
use crate::trial::moves::Move::{CrashA, Deliver, Faulty, Run, Steps, Wait};
use crate::trial::moves::Worker::{A, B};
use crate::trial::moves::{Fault, Message, Pause};
use crate::trial::report::Report;
use crate::trial::scenarios::{DUPLICATE, Trial};
use crate::trial::schedule::play;

/// Moments at which a time bucket may change. The first is midnight on Monday 1 January 2024, which
/// starts a day, a week, a month and a year. The second starts periods of 2, 3, 7, 14 and 30 days
/// that are counted from 1970.
const EDGES: [i64; 2] = [1_704_067_200, 1_705_536_000];

// The scenarios that have their own advice after a failure.
pub const REPEAT: &str = "repeat";
pub const SCOPE: &str = "scope";
pub const ANOTHER_KEY: &str = "another key";
pub const CHANGED_PAYLOAD: &str = "changed payload";

type SchemaTrial<'t, 'a> = Trial<'t, Runner<'a>>;

pub fn play_all(
    design: &Design,
    database: &mut dyn Database,
    time: Duration,
) -> Result<Report, TrialError> {
    let engine = database.name();
    let mut runner = Runner::new(design, database);
    fit_horizon_to_purge(&mut runner)?;
    let mut trial = Trial::new(&mut runner, engine, time, &|_| ());
    trial.scenario(REPEAT, Trial::repeat)?;
    trial.scenario("race", Trial::race)?;
    trial.scenario("crash", crash)?;
    trial.scenario("race and crash", race_and_crash)?;
    trial.scenario("stall", stall)?;
    trial.scenario(SCOPE, scope)?;
    trial.scenario(ANOTHER_KEY, Trial::another_key)?;
    trial.scenario("late retry", late_retry)?;
    trial.scenario("out of order", out_of_order)?;
    trial.scenario("after others", after_others)?;
    trial.scenario("clock edge", clock_edge)?;
    trial.scenario(CHANGED_PAYLOAD, changed_payload)?;
    let mut report = trial.report;
    report.effects = design.effect_names();
    caveats::add(&mut report, &mut runner)?;
    Ok(report)
}

/// A purge is meant to forget keys. If the schema declares neither a retention nor a horizon, this
/// sets the horizon to the longest wait after which a key is still known.
fn fit_horizon_to_purge(runner: &mut Runner) -> Result<(), TrialError> {
    let Design { purge, retention, retry_horizon, .. } = runner.design;
    if purge.is_empty() || retention.is_some() || retry_horizon.is_some() {
        return Ok(());
    }
    for length in runner.clock.lengths().into_iter().rev() {
        let late = [Run(A), Wait(Pause::Seconds(length)), DUPLICATE];
        if play(runner, &late, false)?.judged.verdict.passes() {
            runner.clock.horizon = length;
            return Ok(());
        }
    }
    runner.clock.horizon = USUAL_HORIZON;
    Ok(())
}

/// The lengths of time worth trying besides the declared lease: none, if nothing tells the time.
fn pauses(trial: &SchemaTrial) -> Vec<Pause> {
    let lengths = trial.stage.clock.lengths().into_iter();
    lengths.filter(|_| trial.stage.design.depends_on_time()).map(Pause::Seconds).collect()
}

fn crash(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    trial.crash_after_each_step(&[])?;
    for pause in pauses(trial) {
        trial.crash_after_each_step(&[Wait(pause), DUPLICATE])?;
    }
    Ok(())
}

/// Schedules are cheap here, so A also crashes while B is anywhere short of its end.
fn race_and_crash(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    for before in 0..trial.steps {
        let opening = [Steps(A, before), Faulty(Fault::Unheard)];
        for steps in 1..trial.race_and_crash(&opening)? {
            trial.play(&[&opening[..], &[DUPLICATE, Steps(B, steps), CrashA]].concat())?;
        }
    }
    Ok(())
}

fn stall(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    trial.stall(1..=trial.steps, Pause::Lease)?;
    // Stop before A's last step, since the "late retry" scenario covers a finished A.
    pauses(trial).into_iter().try_for_each(|pause| trial.stall(1..trial.steps, pause))
}

fn scope(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    if !trial.stage.design.scoped {
        return trial.skip("no scope is declared or used");
    }
    trial.play(&[Run(A), Deliver(B, Message::InOtherScope)]).map(drop)
}

fn late_retry(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    let mut pauses = pauses(trial);
    if pauses.is_empty() {
        pauses.push(Pause::Seconds(trial.stage.clock.horizon));
    }
    pauses.into_iter().try_for_each(|pause| trial.stall([trial.steps], pause))
}

/// The next key overtakes the first, before it has begun or at any point on its way.
fn out_of_order(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    for steps in 0..trial.steps {
        trial.play(&[Steps(A, steps), Deliver(B, Message::WithOtherKey), Run(B)])?;
    }
    Ok(())
}

/// The repeat comes after another message, at once or when the purge has had its turn.
fn after_others(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    let scoped = trial.stage.design.scoped.then_some(Message::InOtherScope);
    for other in [Message::WithOtherKey].into_iter().chain(scoped) {
        let between = [Run(A), Deliver(B, other), Run(B)];
        let again = [Deliver(A, Message::First)];
        trial.play(&[&between[..], &again].concat())?;
        if !trial.stage.design.purge.is_empty() {
            trial.play(&[&between[..], &[Wait(Pause::Lease)], &again].concat())?;
        }
    }
    Ok(())
}

/// The first delivery comes a second before an hour or a day turns, and the retry after it.
fn clock_edge(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    let design = trial.stage.design;
    if !design.statements().any(Statement::reads_clock) {
        return trial.skip("the SQL does not read the clock");
    }
    let (steps, horizon) = (trial.steps, trial.stage.clock.horizon);
    let mut crossings = vec![(EDGES[0], steps, horizon)];
    crossings.extend((1..=steps).map(|taken| (EDGES[0], taken, 2)));
    crossings.push((EDGES[1], steps, 2));
    // A day in another time zone may turn at any hour of ours.
    let zoned = |it: &Statement| {
        ["zone", "hours'"].iter().any(|it_has| it.for_sqlite.to_lowercase().contains(it_has))
    };
    if design.statements().any(zoned) {
        crossings.extend((1..48).map(|half_hours| (EDGES[0] + 1800 * half_hours, steps, 2)));
    }
    for (edge, steps, seconds) in crossings {
        let (start, later) = (Wait(Pause::Until(edge - 1)), Wait(Pause::Seconds(seconds)));
        trial.play(&[start, Steps(A, steps), later, DUPLICATE, Run(B)])?;
    }
    Ok(())
}

/// A true duplicate is sent first, so that the changed payload's answer can be compared with its
/// answer.
fn changed_payload(trial: &mut SchemaTrial) -> Result<(), TrialError> {
    let design = trial.stage.design;
    if design.key_origin != KeyOrigin::Elsewhere {
        return trial.skip("another payload has another key");
    }
    if design.on_mismatch.is_none() {
        return trial.skip("on_mismatch declares nothing to check");
    }
    trial.play(&[Run(A), DUPLICATE, Run(B), Deliver(B, Message::Changed)]).map(drop)
}
