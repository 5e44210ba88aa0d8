//! Runs a whole live trial: the rehearsal, the scenarios, and the report. The first two are repeated
//! if a round shows background work that the next one could hold.

use std::time::Duration;

use itertools::Itertools;

use super::cause::{self, Evidence, Found};
use super::notation::Schedule;
use super::part::Coverage;
use super::plan::{Counter, table_of};
use super::scheduler::TakenStep;
use super::service::http::as_written;
use super::stage::{LiveStage, Rehearsed};
use super::suggest::routes_asked_for;
use super::suite::{self, Progress};
use super::verdict::{add_notes, require_full_coverage};
use super::world::World;
use crate::trial::error::TrialError;
use crate::trial::moves::{Fault, Move, Worker};
use crate::trial::report::{Output, Report, Scenario, Weight};
use crate::trial::schedule::play;
use crate::trial::transcript::{Judged, Promise};

/// How often the scenarios are played, if each time shows work that was not held.
const ROUNDS: usize = 3;
/// The longest that late work is waited for, after every attempt.
const LONGEST_LAG: Duration = Duration::from_secs(5);
/// How often a failure is played again, if it does not recur at once.
const REPLAYS: usize = 3;

/// Plays every scenario, or `only` one schedule.
pub fn run<W: World>(
    stage: &mut LiveStage<W>,
    only: Option<&Schedule>,
    progress: &dyn Fn(Progress),
) -> Result<Report, TrialError> {
    let mut named = only.into_iter().flat_map(Schedule::messages);
    if let Some(message) = named.find(|it| stage.plan.sender_of(*it).is_none()) {
        let table = table_of(message);
        return Err(TrialError::Plan(format!("that schedule needs a plan with a [{table}]")));
    }
    if stage.plan.effects.is_empty() {
        let effects = stage.survey()?.effects(stage.plan, &|text| stage.world.hide(text));
        let routes = routes_asked_for(stage.plan, &stage.scheduler.findings.routes);
        return Err(TrialError::Untried(format!(
            "the plan has no [effects]. This is what one delivery and a repeat did. Paste it at the end \
             of the plan, keep what must happen once, and run the trial again.\n{effects}{routes}"
        )));
    }
    let (mut lag, mut round) = (Duration::ZERO, 1);
    loop {
        let varying = match (stage.rehearse(lag)?, only) {
            (Rehearsed::Lost { judged, first }, _) => {
                return Ok(report_undisturbed_loss(stage, judged, &first));
            }
            (Rehearsed::Ready { .. }, Some(schedule)) => return play_one(stage, schedule),
            (Rehearsed::Ready { varying }, None) => varying,
        };
        let (mut report, coverage) = suite::play_all(stage, progress)?;
        // Two things make a pass unsafe: a timer that did work after its schedule had been counted,
        // and a poll that found the message without being held. Another round can hold both.
        let findings = &stage.scheduler.findings;
        let late =
            findings.late.as_ref().map(|(after, _)| lag + *after + stage.scheduler.routine.linger);
        let late = late.filter(|wait| *wait <= LONGEST_LAG);
        if report.verdict.passes() && round < ROUNDS && (late.is_some() || findings.found_a_fetch) {
            (lag, round) = (late.unwrap_or(lag), round + 1);
            continue;
        }
        if report.verdict.passes() {
            require_full_coverage(&mut report, stage, &coverage, &varying)?;
        }
        match confirm(&mut report, stage, &coverage) {
            Ok(()) | Err(TrialError::OutOfTime { .. }) => add_notes(&mut report, stage, &coverage),
            Err(error) => return Err(error),
        }
        return Ok(report);
    }
}

/// Keeps the schedule's lines and the workers' output even if it passes.
fn play_one<W: World>(
    stage: &mut LiveStage<W>,
    Schedule(moves): &Schedule,
) -> Result<Report, TrialError> {
    stage.watching = true;
    let mut trial = suite::begin(stage, &|_| ());
    trial.excusable = is_excusable(moves);
    let mut steps = Vec::new();
    trial
        .scenario("replay", |trial| trial.play(moves).map(|played| steps = played.judged.steps))?;
    let mut report = trial.report;
    report.scenarios[0].schedule = steps;
    report.output = output(stage);
    report.notes.push("Only this one schedule was played.".into());
    Ok(report)
}

/// No scenario can begin with a handler that loses every message after its first.
fn report_undisturbed_loss<W: World>(
    stage: &mut LiveStage<W>,
    judged: Judged,
    first: &[TakenStep],
) -> Report {
    let mut report = suite::begin(stage, &|_| ()).report;
    let Judged { verdict, steps: schedule, effects, .. } = judged;
    let mut failure = Scenario {
        name: "another key",
        verdict: Some(verdict),
        schedules: 1,
        failures: 1,
        schedule,
        effects,
        ..Scenario::default()
    };
    set_cause(&mut report, &mut failure, cause::of_undisturbed_loss(first, &stage.scheduler.taken));
    (report.verdict, report.scenarios, report.output) = (verdict, vec![failure], output(stage));
    report.notes.push("An earlier message, with another key, had all its effects.".into());
    report.notes.push(
        "Not tried: the other scenarios, which need each new key to have its effects.".into(),
    );
    report
}

fn is_excusable(moves: &[Move]) -> bool {
    let is_fault = |next: &Move| {
        matches!(next, Move::Faulty(_) | Move::Lasting(_) | Move::CrashA | Move::Wait(_))
    };
    moves.iter().any(|next| is_fault(next) && *next != Move::Faulty(Fault::Slow))
}

/// Plays the reported failure again, counting at every step so as to mark the one that did the harm.
fn confirm<W: World>(
    report: &mut Report,
    stage: &mut LiveStage<W>,
    coverage: &Coverage,
) -> Result<(), TrialError> {
    let Some(mut failure) = report.failure().cloned() else { return Ok(()) };
    report.replay = Some(Schedule(failure.moves.clone()).to_string());
    stage.watching = true;
    for _ in 0..REPLAYS {
        let judged = play(stage, &failure.moves, is_excusable(&failure.moves))?.judged;
        if judged.verdict != report.verdict {
            continue;
        }
        (failure.schedule, failure.effects) = (judged.steps, judged.effects);
        let (scheduler, hits) = (&stage.scheduler, &stage.world.hits());
        let (plan, taken, marks, repeat) =
            (stage.plan, &scheduler.taken, &scheduler.marks, &coverage.repeat);
        let found = Evidence {
            plan,
            report,
            failure: &failure,
            taken,
            marks,
            hits,
            repeat,
            job: &scheduler.routine.job,
        }
        .cause();
        set_cause(report, &mut failure, found);
        report.advice.extend(missing_headers(stage));
        report.output = output(stage);
        let same = report.scenarios.iter_mut().filter(|it| it.name == failure.name);
        same.for_each(|it| it.clone_from(&failure));
        return Ok(());
    }
    report.warnings.push(format!(
        "This failure happened, but not again in {REPLAYS} replays. It depends on something that the trial \
         does not hold, such as a timer or a store that the plan does not name."
    ));
    Ok(())
}

fn set_cause(report: &mut Report, failure: &mut Scenario, found: Found) {
    let (cause, lines) = found.unzip();
    report.cause = cause;
    lines.into_iter().flatten().for_each(|line| failure.schedule[line].weight = Weight::Essential);
}

/// For each effect that was requested twice without a key.
fn missing_headers<W: World>(stage: &LiveStage<W>) -> Vec<String> {
    let keyless = stage.world.hits().into_iter().filter(|hit| hit.key.is_none());
    let repeated = keyless
        .map(|hit| (hit.effect, hit.message))
        .duplicates()
        .map(|(it, _)| &stage.plan.effects[it]);
    let unpromised = repeated.filter(|effect| effect.promise == Promise::Once);
    let advice = unpromised.map(|effect| match &effect.counter {
        Counter::Requests { key_header: Some(header), .. } => {
            format!("The requests for {} carried no {} header.", effect.name, as_written(header))
        }
        Counter::Mails { .. } => format!(
            "A mail server drops no repeat, so no handler can send {} exactly once: choose a promise.",
            effect.name
        ),
        _ => format!(
            "Nothing lets the service drop a repeat of {}. If it takes a key, send one and name its \
             key_header. If not, no handler can do this exactly once: choose a promise.",
            effect.name
        ),
    });
    advice.collect()
}

fn output<W: World>(stage: &mut LiveStage<W>) -> Vec<Output> {
    Worker::BOTH.map(|worker| Output { worker, text: stage.take_output(worker) }).into()
}
