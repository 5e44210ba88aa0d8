//! The eight scenarios of a live trial, and what its report says that they left out.

use std::time::Duration;

use itertools::Itertools;

use super::cause::{Evidence, as_written};
use super::notation::Schedule;
use super::plan::Counter;
use super::stage::Rig;
use crate::trial::error::TrialError;
use crate::trial::moves::Move::{self, CrashA, Steps, Together};
use crate::trial::moves::Worker::{self, A};
use crate::trial::moves::{Fault, Pause};
use crate::trial::report::{Output, Report, Scenario, Verdict};
use crate::trial::scenarios::{Bounds, DUPLICATE, Trial};
use crate::trial::schedule::play;
use crate::trial::transcript::Judged;

const ENGINE: &str = "the running program";
/// Every point at which A can yield to B, and B back to A, for a handler of twenty steps.
const MAX_INTERLEAVINGS: usize = 400;
/// One for each core of a small machine.
const UNDERSTUDIES: usize = 2;
/// How often a failure is played again, if it does not recur at once.
const REPLAYS: usize = 3;

/// How long to listen for work that outlasts its schedule, and the most to wait for it in each.
const FOR_TIMERS: Duration = Duration::from_millis(1500);
const LONGEST_LAG: Duration = Duration::from_secs(5);

type LiveTrial<'t, 'a> = Trial<'t, Rig<'a>>;

fn begin<'t, 'a>(rig: &'t mut Rig<'a>, progress: &'t dyn Fn(&'static str)) -> LiveTrial<'t, 'a> {
    let bounds =
        Bounds { time: rig.plan.time.limit, interleavings: MAX_INTERLEAVINGS, switches: 2 };
    let effects = rig.plan.effects.iter().map(|effect| effect.name.clone()).collect();
    let mut trial = Trial::new(rig, ENGINE.into(), bounds, progress);
    trial.report.effects = effects;
    trial
}

pub fn play_all(rig: &mut Rig, progress: &dyn Fn(&'static str)) -> Result<Report, TrialError> {
    let mut report = play_scenarios(rig, progress)?;
    // Effects were counted too soon if a timer or a retry went on after its schedule had ended.
    let overdue = rig.troupe.setting.board.state().overdue;
    if let Some(overdue) = overdue.filter(|_| report.verdict.passes() && rig.pace.lag.is_none()) {
        rig.pace.lag = Some(overdue.min(LONGEST_LAG) + rig.pace.linger);
        report = play_scenarios(rig, progress)?;
    }
    confirm(&mut report, rig)?;
    add_caveats(&mut report, rig);
    Ok(report)
}

fn play_scenarios(rig: &mut Rig, progress: &dyn Fn(&'static str)) -> Result<Report, TrialError> {
    let mut trial = begin(rig, progress);
    trial.scenario("repeat", Trial::repeat)?;
    trial.scenario("another key", Trial::another_key)?;
    trial.scenario("race", race)?;
    trial.excusable = true;
    // A program may have done much before its first step, so these begin at none.
    trial.scenario("stall", |trial| trial.stall(0..trial.steps, Pause::Lease))?;
    trial.scenario("failed call", |trial| trial.fault_each_step(Fault::Refused, &[]))?;
    trial.stage.troupe.reserve = UNDERSTUDIES;
    trial.scenario("lost reply", |trial| trial.fault_each_step(Fault::ReplyLost, &[]))?;
    // Killing A would kill any timer that an error has set, so those get their time first.
    if trial.report.verdict.passes() {
        trial.stage.troupe.rehearse_understudies()?;
        trial.stage.troupe.pause(FOR_TIMERS)?;
    }
    trial.scenario("crash", crash)?;
    trial.scenario("race and crash", |trial| {
        (0..trial.steps).try_for_each(|steps| trial.race_and_crash(&[Steps(A, steps)]).map(drop))
    })?;
    trial.stage.troupe.reserve = 0;
    Ok(trial.report)
}

/// Plays one schedule alone, and keeps its lines and the workers' output even if it passes.
pub fn play_one(rig: &mut Rig, Schedule(moves): &Schedule) -> Result<Report, TrialError> {
    rig.watching = true;
    let mut trial = begin(rig, &|_| ());
    trial.excusable = is_excusable(moves);
    let mut steps = Vec::new();
    trial
        .scenario("replay", |trial| trial.play(moves).map(|played| steps = played.judged.steps))?;
    let mut report = trial.report;
    report.scenarios[0].schedule = steps;
    report.output = output(rig);
    report.notes.push("Only this one schedule was played.".into());
    Ok(report)
}

/// The report on a handler that takes every message after its first for a repeat.
pub fn report_collision(rig: &mut Rig, Judged { verdict, steps, effects, .. }: Judged) -> Report {
    let mut report = begin(rig, &|_| ()).report;
    let (name, moves) = ("another key", Vec::new());
    let (schedules, failures, skipped) = (1, 1, None);
    let failure = Scenario {
        name,
        verdict: Some(verdict),
        skipped,
        schedules,
        failures,
        schedule: steps,
        effects,
        moves,
    };
    report.cause = Evidence {
        plan: rig.plan,
        steps: rig.pace.steps.len(),
        report: &report,
        failure: &failure,
        trace: &[],
        hits: &[],
    }
    .cause();
    (report.verdict, report.scenarios, report.output) = (verdict, vec![failure], output(rig));
    report.notes.push(
        "Not tried: the other scenarios, which need each new key to have its effects.".into(),
    );
    report
}

fn is_excusable(moves: &[Move]) -> bool {
    moves.iter().any(|next| matches!(next, Move::Faulty(_) | CrashA | Move::Wait(_)))
}

fn race(trial: &mut LiveTrial) -> Result<(), TrialError> {
    trial.race()?;
    if trial.steps == 1 {
        trial.play(&[DUPLICATE, Together])?;
    }
    Ok(())
}

fn crash(trial: &mut LiveTrial) -> Result<(), TrialError> {
    for steps in 0..trial.steps {
        trial.play(&[Steps(A, steps), CrashA])?;
    }
    trial.crash_after_each_step(&[])
}

/// Plays the reported failure again, counting at every step so as to mark the one that did the harm.
fn confirm(report: &mut Report, rig: &mut Rig) -> Result<(), TrialError> {
    let Some(mut failure) = report.failure().cloned() else { return Ok(()) };
    report.replay = Some(Schedule(failure.moves.clone()).to_string());
    rig.watching = true;
    for _ in 0..REPLAYS {
        let judged = play(rig, &failure.moves, is_excusable(&failure.moves))?.judged;
        if judged.verdict != report.verdict {
            continue;
        }
        (failure.schedule, failure.effects) = (judged.steps, judged.effects);
        let received = rig.troupe.setting.received.clone();
        let hits = &received.lock().hits;
        report.cause = Evidence {
            plan: rig.plan,
            steps: rig.pace.steps.len(),
            report,
            failure: &failure,
            trace: &rig.trace,
            hits,
        }
        .cause();
        report.advice.extend(missing_headers(
            rig,
            hits.iter().filter(|hit| hit.key.is_none()).map(|hit| hit.effect),
        ));
        report.output = output(rig);
        report
            .scenarios
            .iter_mut()
            .filter(|it| it.name == failure.name)
            .for_each(|it| it.clone_from(&failure));
        return Ok(());
    }
    report.warnings.push(format!(
        "This failure happened, but not again in {REPLAYS} replays. It depends on something that \
         the trial does not hold, such as a background job or a timer."
    ));
    Ok(())
}

/// `keyless` has an effect for each request that carried no key.
fn missing_headers(rig: &Rig, keyless: impl Iterator<Item = usize>) -> Vec<String> {
    let repeated = keyless.duplicates().map(|effect| &rig.plan.effects[effect]);
    let advice = repeated.map(|effect| match &effect.counter {
        Counter::Requests { key_header: Some(header), .. } => {
            format!("The requests for {} carried no {} header.", effect.name, as_written(header))
        }
        _ => format!(
            "Nothing lets the service drop a repeat of {}. If it takes a key, send one and name \
             its key_header. If not, no handler can do this exactly once: choose a promise.",
            effect.name
        ),
    });
    advice.collect()
}

fn output(rig: &mut Rig) -> Vec<Output> {
    let of = |worker| {
        let text = rig.troupe.take_output(worker);
        Output { worker, text: rig.secrets.hide(&text) }
    };
    Worker::BOTH.map(of).into()
}

fn add_caveats(report: &mut Report, rig: &Rig) {
    let (plan, pace) = (rig.plan, &rig.pace);
    let sees_time = plan.time.lease.is_some() || !plan.time.advance.is_empty();
    if report.verdict == Verdict::Stuck && !sees_time {
        report.advice.push(
            "If the program's claims do lapse, the trial could not see it. Set its lease to a \
             second and declare that, with lease = \"1s\" under [time]."
                .into(),
        );
    }
    let is_guarded_insert = |step: &String| {
        let sql = step.to_lowercase().split_whitespace().join(" ");
        let locks_and_reads = sql.contains("_advisory_") && sql.contains(" from ");
        locks_and_reads
            || sql.contains("insert into")
                && sql.contains("not exists")
                && !sql.contains("on conflict")
    };
    if report.verdict.passes() && pace.steps.iter().any(is_guarded_insert) {
        report.warnings.push(
            "One statement both checks and acts, as INSERT … WHERE NOT EXISTS does. Two of those can \
             overlap inside the database, which was not tried, unless a unique constraint backs it."
                .into(),
        );
    }
    if plan.drain.is_some() {
        report.warnings.push("message.drain ran undisturbed: races and faults in it were not tried. Give it a plan of its own.".into());
    }
    if pace.lag.is_some() {
        report.warnings.push("Background work had a part in the effects, and went unheld: races and faults in it were not tried.".into());
    }
    let called = rig.troupe.setting.board.state().called.clone();
    let unseen = plan.services.iter().enumerate().filter(|(index, _)| !called.contains(index));
    let unseen = unseen.map(|(_, service)| &service.name).join(", ");
    if !unseen.is_empty() {
        report.notes.push(format!(
            "No call came for {unseen}. If the program uses that, it goes round the proxy."
        ));
    }
    let notes = [
        (rig.outlived, "Not tried: a repeat that comes once a long-lived Redis key has expired.".into()),
        (!sees_time, "Not tried: leases, timeouts and whatever else reads the program's own clock.".into()),
        (true, "Not tried: a race inside one statement, or steps in stores that the plan does not name.".into()),
        (pace.steps.len() == 1, "The handler has one step, so both workers' were also released at once.".into()),
        (rig.used_silence, format!("A worker was taken to be blocked after {:.1} seconds of silence.", pace.silence.as_secs_f64())),
        (rig.gave_up, format!("A worker that gave no answer in {} seconds was killed.", pace.patience.as_secs())),
    ];
    report.notes.extend(notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)));
}
