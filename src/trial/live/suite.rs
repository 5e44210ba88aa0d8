//! The scenarios of a live trial.

use std::cell::Cell;
use std::time::Duration;

use itertools::Itertools;

use super::call::{Access, Purpose};
use super::part::{Coverage, LiveTrial, Part};
use super::plan::{Kind, Waiver};
use super::races::{self, Race};
use super::scheduler::{MarkKind, TakenStep, UsualStep};
use super::stage::LiveStage;
use super::world::World;
use crate::trial::error::TrialError;
use crate::trial::moves::Move::{
    CrashA, Deliver, Faulty, HoldBack, Insist, Lasting, Poll, Run, Steps, Together, Wait,
};
use crate::trial::moves::Worker::{A, B};
use crate::trial::moves::{Fault, Message, Move, Pause};
use crate::trial::report::{Report, Verdict};
use crate::trial::scenarios::{DUPLICATE, Trial};
use crate::trial::stage::Stage;

pub const ENGINE: &str = "the running program";
/// Of the races in which both workers are interrupted, at most this many are played.
pub const MAX_RACES: usize = 1_000;
/// How long to listen for timers that an error has set, before a crash would end them.
const FOR_RETRIES: Duration = Duration::from_millis(1500);

const TWIN_TO_A: Move = Deliver(A, Message::Twin);
const TWIN_TO_B: Move = Deliver(B, Message::Twin);

pub struct Progress {
    pub scenario: &'static str,
    pub played: usize,
    /// An estimate, since some schedules are found only by playing others.
    pub expected: usize,
}

type Scenario<W> = fn(&mut LiveTrial<W>, &Part, &mut Coverage) -> Result<(), TrialError>;

/// Whether a scenario sets B to the same work as A.
#[derive(Clone, Copy, PartialEq)]
enum Rival {
    Used,
    Unused,
}

pub fn begin<'t, 'a, W: World>(
    stage: &'t mut LiveStage<'a, W>,
    progress: &'t dyn Fn(&'static str),
) -> LiveTrial<'t, 'a, W> {
    let effects = stage.plan.effects.iter().map(|effect| effect.name.clone()).collect();
    // The world keeps the time limit, which covers more than the scenarios.
    let mut trial = Trial::new(stage, ENGINE.into(), Duration::MAX, progress);
    trial.report.effects = effects;
    trial
}

pub fn play_all<W: World>(
    stage: &mut LiveStage<W>,
    progress: &dyn Fn(Progress),
) -> Result<(Report, Coverage), TrialError> {
    let (routine, has_relay) = (&stage.scheduler.routine, stage.has_relay());
    let is_single = stage.plan.waive.contains(&Waiver::TwoRelays);
    let job = |faulted| Part {
        opening: vec![Run(A), Poll(A)],
        rival: (!is_single).then_some(Poll(B)),
        steps: routine.job.clone(),
        faulted,
    };
    let handed_over =
        if stage.plan.consumer.is_some() { hand_over_length(&routine.job) } else { 0 };
    let delivery = |opening, rival, steps: &Vec<UsualStep>| Part {
        opening,
        rival: Some(rival),
        steps: steps.clone(),
        faulted: 0..steps.len(),
    };
    let mut parts = vec![delivery(Vec::new(), DUPLICATE, &routine.delivery)];
    // The twin is played as the rival of the message, and the message as the rival of the twin.
    let has_twin = stage.plan.twin.is_some();
    if has_twin {
        parts.push(delivery(Vec::new(), TWIN_TO_B, &routine.delivery));
        parts.push(delivery(vec![TWIN_TO_A], DUPLICATE, &routine.twin));
    }
    parts.push(job(handed_over..routine.job.len()));
    let fetch = job(0..handed_over);
    let (played, expected) = (Cell::new(0), 3 + parts.iter().map(Part::schedules).sum::<usize>());
    let progress = |scenario| {
        played.set(played.get() + 1);
        progress(Progress { scenario, played: played.get(), expected: expected.max(played.get()) });
    };
    let (mut trial, mut coverage) = (begin(stage, &progress), Coverage::default());
    trial.scenario("repeat", |trial| {
        trial.repeat()?;
        let by_b = |taken: &&TakenStep| taken.worker == B && taken.attempt == 2;
        coverage.repeat = trial.stage.scheduler.taken.iter().filter(by_b).cloned().collect();
        if has_twin {
            trial.play(&[Run(A), TWIN_TO_B])?;
            trial.play(&[TWIN_TO_A, Run(A), DUPLICATE, Run(B), TWIN_TO_B])?;
        }
        Ok(())
    })?;
    trial.scenario("another key", Trial::another_key)?;
    if trial.stage.plan.later.is_some() {
        trial.scenario("later", |trial| later(trial, &mut coverage))?;
    }

    // Each fault in a job may take several restarts of a consumer to recover from.
    let is_long = handed_over > 0 || parts.iter().any(|part| !part.is_short());
    let mut play = |trial: &mut LiveTrial<W>, name, rival, scenario: Scenario<W>| {
        trial.scenario(name, |trial| match trial.worst() {
            Verdict::Duplicated if is_long => trial.skip("the verdict can be no worse"),
            _ => {
                // Without a rival, the message against its twin is the same as the message alone.
                let has_rival = rival == Rival::Used;
                let mut played = parts.iter().filter(|it| has_rival || it.rival != Some(TWIN_TO_B));
                played.try_for_each(|part| scenario(trial, part, &mut coverage))
            }
        })
    };
    play(&mut trial, "race", Rival::Used, race)?;
    play(&mut trial, "out of order", Rival::Unused, out_of_order)?;
    if has_relay {
        play(&mut trial, "early job", Rival::Unused, early_job)?;
    }
    trial.excusable = true;
    let mut faults: [(_, _, Scenario<W>); 4] = [
        ("stall", Rival::Used, stall),
        ("failed call", Rival::Unused, failed_call),
        ("lost reply", Rival::Unused, lost_reply),
        ("crash", Rival::Unused, crash),
    ];
    // With a consumer, crashes go first. They show how long the queue takes to hand a job out again,
    // so the other scenarios need not wait any longer than that.
    faults.rotate_right(usize::from(handed_over > 0));
    faults
        .into_iter()
        .try_for_each(|(name, rival, scenario)| play(&mut trial, name, rival, scenario))?;
    play(&mut trial, "race and crash", Rival::Used, race_and_crash)?;

    if handed_over > 0 {
        trial.scenario("hand-over", |trial| hand_over(trial, &fetch, &mut coverage))?;
    }
    trial.stage.keep_spares(None)?;
    Ok((trial.report, coverage))
}

fn race<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    let Some(rival) = part.rival else { return Ok(()) };
    let mut whole = Vec::new();
    for place in 0..part.steps.len() {
        let played = part.play(trial, coverage, place, &[rival, Run(B)])?;
        whole.push(race_played(
            &trial.stage.scheduler.taken,
            played.taken.last().copied().unwrap_or(0),
        ));
    }
    // A statement that commits by itself may check and act within itself, and a provider refuses a
    // key whose first request it is still working on.
    for place in part.steps.iter().positions(|step| step.can_overlap && step.is_durable) {
        part.play(trial, coverage, place, &[Faulty(Fault::Slow), rival, Run(B)])?;
        let slow = trial.stage.scheduler.taken.iter().find(|step| step.fault == Some(Fault::Slow));
        coverage
            .unraced
            .extend(slow.filter(|step| step.outcome.is_error).map(|step| step.call.brief.clone()));
    }
    // A trial cannot pause a real service halfway through a call, so both calls are sent at once.
    let is_real =
        |step: &UsualStep| matches!(trial.stage.plan.services[step.service].kind, Kind::Http(_));
    for place in part.steps.iter().positions(|step| step.is_durable && is_real(step)).collect_vec()
    {
        let rivals = match rival {
            Deliver(_, message) => trial.stage.scheduler.routine.usual(message.into()),
            _ => &part.steps,
        };
        if let Some(same) = rivals.iter().position(|step| step.name == part.steps[place].name) {
            part.play(trial, coverage, place, &[rival, Steps(B, same), Together])?;
        }
    }
    // The duplicate may leave a second job with the same key, which B then takes while A has the first.
    if !part.is_delivery() && !trial.stage.scheduler.routine.delivery.is_empty() {
        for place in 1..part.steps.len() {
            trial.play(&[Run(A), DUPLICATE, Run(B), Poll(A), Steps(A, place), rival, Run(B)])?;
        }
    }
    let (accesses, mut count) =
        (part.steps.iter().map(|step| step.access.clone()).collect_vec(), 0);
    races::play_the_rest(&accesses, &whole, &mut |i, j| {
        count += 1;
        coverage.has_more_races |= count > MAX_RACES;
        if count > MAX_RACES || !part.is_short() && trial.worst() == Verdict::Duplicated {
            return Ok(None);
        }
        part.play(trial, coverage, i, &[rival, Steps(B, j), Run(A)])?;
        Ok(Some(race_played(&trial.stage.scheduler.taken, j)))
    })
}

/// What a race's steps touched, in which B took `b_steps` before A went on.
pub fn race_played(taken: &[TakenStep], b_steps: usize) -> Race {
    let rest = &taken[taken.iter().position(|step| step.worker == B).unwrap_or(taken.len())..];
    let of = |worker| {
        let attempt = rest.iter().find(|step| step.worker == worker).map(|step| step.attempt);
        rest.iter().filter(move |step| Some(step.attempt) == attempt).map(|step| &step.call.access)
    };
    let all = |worker| {
        of(worker).fold(Access::default(), |mut all, step| {
            all.add(step);
            all
        })
    };
    Race { b_first: of(B).take(b_steps).cloned().collect(), b_whole: all(B), a_rest: all(A) }
}

/// After the later message, the first comes again: to the worker that had it, and to the other.
fn later<W: World>(trial: &mut LiveTrial<W>, coverage: &mut Coverage) -> Result<(), TrialError> {
    for (later_to, repeat_to) in [(B, A), (A, B)] {
        let (later, repeat) =
            (Deliver(later_to, Message::Later), Deliver(repeat_to, Message::First));
        trial.play(&[Run(A), later, Run(later_to), repeat])?;
        coverage.unseen_after_later.extend(trial.stage.unseen_after_later());
    }
    Ok(())
}

/// Another message comes while A is at work, and must have its own effects.
fn out_of_order<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    let is_played = |&place: &usize| part.is_short() || part.steps[place].access.is_write();
    for place in (1..part.steps.len()).filter(is_played) {
        part.play(trial, coverage, place, &[Deliver(B, Message::WithOtherKey), Run(B)])?;
    }
    Ok(())
}

/// B looks for a job between any two steps of the delivery, and so finds one that was queued before
/// its commit.
fn early_job<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    let places = (0..part.steps.len()).filter(|_| part.is_delivery());
    places
        .into_iter()
        .try_for_each(|place| part.play(trial, coverage, place, &[Poll(B), Run(B)]).map(drop))
}

fn stall<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    let Some(rival) = part.rival else { return Ok(()) };
    for place in 0..part.steps.len() {
        part.play(trial, coverage, place, &[Wait(Pause::Lease), rival, Run(B), Insist])?;
    }
    Ok(())
}

fn failed_call<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    for (place, step) in part.faulted.clone().map(|place| (place, &part.steps[place])) {
        fail(trial, part, coverage, place, Fault::Refused)?;
        if step.purpose != Purpose::Rollback {
            fail(trial, part, coverage, place, Fault::Error)?;
        }
    }
    Ok(())
}

/// Where a database's step changes nothing that lasts, losing its reply is the same as failing it.
fn lost_reply<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    part.keep_spares(trial)?;
    for (place, step) in part.faulted.clone().map(|place| (place, &part.steps[place])) {
        let is_http = matches!(
            trial.stage.plan.services[step.service].kind,
            Kind::Http(_) | Kind::StandIn(_)
        );
        let has_died =
            (step.is_durable || is_http) && fail(trial, part, coverage, place, Fault::ReplyLost)?;
        // A gateway may answer 504 for a request that went through, and a client may take that for a no.
        if has_died || is_http && step.is_durable {
            part.play(trial, coverage, place, &[Faulty(Fault::ErrorAfter)])?;
        }
    }
    if part.is_delivery() && !trial.has_failed() {
        // This ends the last schedule, so that its timers too are seen to be late.
        trial.stage.open()?;
        trial.stage.pause(FOR_RETRIES)?;
    }
    Ok(())
}

/// Fails one step. If A's client tries it again by itself, the handler has not seen the error, so
/// the step is also made to keep failing. If A acknowledges all the same, it may have lost its record
/// of the work, so a duplicate follows. Returns whether A died of the fault.
fn fail<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
    place: usize,
    fault: Fault,
) -> Result<bool, TrialError> {
    part.play(trial, coverage, place, &[Faulty(fault)])?;
    let scheduler = &trial.stage.scheduler;
    let mut from_fault = scheduler.taken.iter().skip_while(|taken| taken.fault.is_none());
    let is_retried = from_fault.next().is_some_and(|failed| {
        from_fault
            .any(|later| (later.attempt, &later.name.shape) == (failed.attempt, &failed.name.shape))
    });
    let has_acknowledged = part.is_delivery()
        && scheduler
            .marks
            .iter()
            .any(|mark| (mark.attempt, mark.what) == (1, MarkKind::Acknowledgement));
    let has_died = scheduler.marks.iter().any(|mark| mark.what == MarkKind::Death);
    if has_died {
        coverage.fatal.insert(part.steps[place].brief.clone());
        part.keep_spares(trial)?;
    }
    if has_acknowledged && !trial.has_failed() {
        part.play(trial, coverage, place, &[Faulty(fault), Run(A), DUPLICATE])?;
    }
    if is_retried {
        part.play(trial, coverage, place, &[Lasting(fault)])?;
    }
    Ok(has_died)
}

fn crash<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    part.keep_spares(trial)?;
    for place in part.crash_points(|step| step.is_durable) {
        part.play(trial, coverage, place, &[CrashA])?;
        // A job may be acknowledged while its first call is still on its way.
        if trial.stage.crashed_amid_calls {
            part.play(trial, coverage, place, &[HoldBack, Run(A), CrashA])?;
        }
    }
    part.durable().try_for_each(|place| {
        part.play(trial, coverage, place, &[Faulty(Fault::Unheard), CrashA]).map(drop)
    })
}

/// B meets whatever A holds, and then A dies.
fn race_and_crash<W: World>(
    trial: &mut LiveTrial<W>,
    part: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    let Some(rival) = part.rival else { return Ok(()) };
    for place in part.crash_points(|step| step.access.is_write()) {
        part.play(trial, coverage, place, &[rival, Run(B), CrashA])?;
    }
    Ok(())
}

/// A job is handed over in its fetch, and in the next call if that goes to the queue too, as one
/// that records who has the job does.
fn hand_over_length(job: &[UsualStep]) -> usize {
    let Some(first) = job.iter().position(|step| step.is_fetch) else { return 0 };
    let fetched = first + job[first..].iter().take_while(|step| step.is_fetch).count();
    fetched + usize::from(job.get(fetched).is_some_and(|next| next.service == job[first].service))
}

/// No change to a task mends a loss here, so a plan may waive that. It cannot waive a duplicate.
fn hand_over<W: World>(
    trial: &mut LiveTrial<W>,
    fetch: &Part,
    coverage: &mut Coverage,
) -> Result<(), TrialError> {
    if trial.has_failed() {
        return trial.skip("the job fails even once it has been handed over");
    }
    for scenario in [failed_call, lost_reply, crash, race_and_crash] as [Scenario<W>; 4] {
        scenario(trial, fetch, coverage)?;
    }
    if trial.current_verdict() == Verdict::Lost
        && trial.stage.plan.waive.contains(&Waiver::HandOver)
    {
        coverage.lost_in_hand_over = true;
        return trial.skip("a job can be lost here, which the plan waives");
    }
    Ok(())
}
