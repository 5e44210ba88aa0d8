//! The rule for a pass: every call that touched the message or an effect was a step, and was raced,
//! failed and crashed. Otherwise there is no verdict, unless the plan waives what was left out.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::part::{Coverage, SHORT};
use super::plan::Waiver;
use super::stage::LiveStage;
use super::suite::MAX_RACES;
use super::world::World;
use crate::trial::error::{TrialError, one_line};
use crate::trial::report::{Report, Verdict};

/// How many calls a message names.
const NAMED: usize = 5;

/// Lets a pass stand only if it is earned. `varying` are the calls that the rehearsal saw come and go.
pub fn require_full_coverage<W: World>(
    report: &mut Report,
    stage: &LiveStage<W>,
    coverage: &Coverage,
    varying: &BTreeSet<String>,
) -> Result<(), TrialError> {
    let plan = stage.plan;
    let (waived, open): (Vec<_>, Vec<_>) = gaps(stage, coverage, varying)
        .into_iter()
        .partition(|(waiver, _)| plan.waive.contains(waiver));
    if !open.is_empty() {
        let reasons = open.iter().map(|(_, why)| format!("\n- {why}")).join("");
        let names = plan.waive.iter().chain(open.iter().map(|(waiver, _)| waiver)).sorted().dedup();
        let names = names.map(|name| format!("{:?}", name.to_string()));
        return Err(TrialError::Untried(format!(
            "nothing failed in {} schedules, but a pass would promise more than was tried.{reasons}\n\
             To accept that, and get as-promised, put this at the top of the plan:\n  waive = [{}]",
            report.schedules(),
            names.format(", ")
        )));
    }
    let has_one_relay =
        plan.waive.contains(&Waiver::TwoRelays) && !stage.scheduler.routine.job.is_empty();
    let waived = waived
        .into_iter()
        .map(|(waiver, _)| waiver)
        .chain(has_one_relay.then_some(Waiver::TwoRelays))
        .chain(coverage.lost_in_hand_over.then_some(Waiver::HandOver));
    report.waived = waived.map(|waiver| waiver.to_string()).unique().collect();
    report.waived.extend(
        stage.scheduler.findings.ignored_a_write.then(|| "the writes under `ignore`".into()),
    );
    let remarks =
        if stage.uncounted.has_writes() { &mut report.warnings } else { &mut report.notes };
    remarks.extend(stage.uncounted.remark());
    if !report.waived.is_empty() {
        report.verdict = Verdict::AsPromised;
    }
    Ok(())
}

/// What was not tried: the waiver that would excuse it, and what to do about it.
fn gaps<W: World>(
    stage: &LiveStage<W>,
    coverage: &Coverage,
    varying: &BTreeSet<String>,
) -> Vec<(Waiver, String)> {
    let (mut gaps, findings) = (Vec::new(), &stage.scheduler.findings);
    for (place, effect) in stage.plan.effects.iter().enumerate() {
        let name = &effect.name;
        let why = if !stage.written_by_steps.contains(&place) {
            let store = effect.service().map(|service| &stage.plan.services[service].name);
            let store = store
                .map_or(format!("the store that effects.{name}.command reads"), |it| it.clone());
            format!(
                "No step wrote {name}, so its write to {store} was never raced, failed or crashed. Name that \
                 store under [services], pass it to the program as {{{{NAME.url}}}}, and keep the write out \
                 of `ignore`. Cairn steps through PostgreSQL, MySQL, Redis, HTTP and mail."
            )
        } else if stage.world.uncountable().contains(&place) {
            format!(
                "The service gave the same reply for different keys, so its replies cannot show whether it \
                 drops a repeat of {name}. Count that with a query or a command instead."
            )
        } else {
            continue;
        };
        gaps.push((Waiver::Effect(name.clone()), why));
    }
    let varying = varying
        .iter()
        .chain(&findings.unusual)
        .chain(&coverage.missed)
        .sorted()
        .dedup()
        .collect_vec();
    if !varying.is_empty() {
        let why = format!(
            "Undisturbed deliveries took different steps, so these were not tried in every way. Make each \
             delivery take the same steps. If a call comes on a timer, as a heartbeat does, list it under \
             `ignore`.{}",
            list(varying)
        );
        gaps.push((Waiver::VaryingSteps, why));
    }
    let refused = stage.world.refusals().into_iter().filter(|it| it.hid_a_step);
    let refused = refused.map(|it| it.host).collect_vec();
    if !refused.is_empty() {
        let why = "Calls to these hosts were refused, so they were no steps, and the program was tried only \
                   as it acts when they fail. Name them, as shown below.";
        gaps.push((Waiver::RefusedCalls, format!("{why}{}", list(&refused))));
    }
    if findings.found_a_fetch {
        let why =
            "Background work kept finding the message in new ways, and went unheld each time.";
        gaps.push((Waiver::LateWork, why.into()));
    }
    if let Some((after, call)) = &findings.late {
        let why = format!(
            "This call came {:.1} seconds after its schedule had been counted, so it was no step. Shorten the \
             timer that sets it off.{}",
            after.as_secs_f64(),
            list([call])
        );
        gaps.push((Waiver::LateWork, why));
    }
    if !coverage.unraced.is_empty() {
        let why = "This call commits in its own midst, so it could not be kept open while B ran, and a race \
                   inside it was not tried. Let the program send the COMMIT.";
        gaps.push((Waiver::Races, format!("{why}{}", list(&coverage.unraced))));
    }
    if !coverage.unseen_after_later.is_empty() {
        let why = "After message.later, the repeat wrote or locked what that had written, and no count would show if it \
                   undid it. Count what message.later changes there, such as the rows whose status is 'paid'.";
        gaps.push((Waiver::Later, format!("{why}{}", list(&coverage.unseen_after_later))));
    }
    if stage.plan.sender.is_github() {
        let why = "GitHub does not redeliver a failed webhook by itself, so each one that meets a failed call or a \
                   crash is lost. No change to the handler mends that. The schedules had someone ask for it \
                   again, so run a job that does.";
        gaps.push((Waiver::Redelivery, why.into()));
    }
    if coverage.has_more_races {
        let why = format!(
            "Every step was raced, but of the races in which both workers yield, only the first {MAX_RACES}."
        );
        gaps.push((Waiver::Races, why));
    }
    gaps
}

fn list<'a>(calls: impl IntoIterator<Item = &'a String>) -> String {
    calls.into_iter().take(NAMED).map(|call| format!("\n    {}", one_line(call))).collect()
}

/// Says what no live trial tries, and how this one went about it.
pub fn add_notes<W: World>(report: &mut Report, stage: &LiveStage<W>, coverage: &Coverage) {
    let (plan, routine, findings) =
        (stage.plan, &stage.scheduler.routine, &stage.scheduler.findings);
    let sees_time = plan.time.lease.is_some() || !plan.time.advance.is_empty();
    if report.verdict == Verdict::Stuck && !sees_time {
        report.advice.push(
            "If the program's claims do lapse, by its own clock, the trial could not see it. Set its lease \
             to a second and declare that, with lease = \"1s\" under [time]."
                .into(),
        );
    }
    if report.failure().is_some_and(|it| it.name == "hand-over") && report.verdict == Verdict::Lost
    {
        report.advice.push(
            "This loss is in the queue's library, so no change to the task mends it. To accept it, put \
             waive = [\"hand-over\"] at the top of the plan."
                .into(),
        );
    } else if report.verdict == Verdict::Lost && plan.consumer.is_some() && !sees_time {
        report.advice.push(
            "A job must stay in its queue until its work is done, and be retried after an error. If a \
             sweep on a timer, or a retry after a delay, would run this one again, set that to a \
             second, or declare it with `lease` under [time]."
                .into(),
        );
    }
    let unseen =
        plan.services.iter().enumerate().filter(|(place, _)| !findings.called.contains(place));
    let unseen = unseen.filter(|(_, service)| service.kind.is_stepped());
    let unseen = unseen.map(|(_, service)| &service.name).join(", ");
    let unaged =
        stage.aged.failures.iter().sorted().dedup().take(NAMED).map(|it| one_line(it)).join(", ");
    let fatal = coverage.fatal.first().map(|call| one_line(call)).unwrap_or_default();
    let is_long = routine.delivery.len().max(routine.job.len()) > SHORT && report.verdict.passes();
    let notes = [
        (!fatal.is_empty(), format!("The worker died when a call failed ({fatal}). Such calls were also failed in ways that keep the connection.")),
        (!unseen.is_empty(), format!("No call came for {unseen}. If the program uses that, it goes round the proxy, or has stored the answer.")),
        (!unaged.is_empty(), format!("Time could not be made to pass in {unaged}. If a lease is kept there, move it with time.advance.")),
        (stage.aged.outlived, "Not tried: a repeat that comes once a long-lived Redis key has expired.".into()),
        (!sees_time, "Not tried: timers inside the program, such as an HTTP client's timeout (see time.lease), and times that it stores as numbers or text.".into()),
        (true, "Not tried: two faults at once, or steps in stores that the plan does not name.".into()),
        (plan.later.is_some(), "Not tried: a race with message.later, or a fault in it.".into()),
        (plan.sender.is_github(), "GitHub does not redeliver a failed webhook by itself. Unless someone asks it to, that one is lost.".into()),
        (is_long, "Of the crashes that leave the services in one state, only the first and the last were played.".into()),
    ];
    let timing = [
        (
            findings.used_silence,
            format!(
                "A worker was taken to be blocked after {:.1} seconds of silence.",
                routine.silence.as_secs_f64()
            ),
        ),
        (
            stage.gave_up,
            format!(
                "A worker that gave no answer in {} seconds was killed.",
                routine.patience.as_secs()
            ),
        ),
    ];
    let applying = |(applies, note): (bool, String)| applies.then_some(note);
    report.notes.extend(notes.into_iter().filter_map(applying));
    report.timing.extend(timing.into_iter().filter_map(applying));
}
