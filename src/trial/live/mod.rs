//! Live trials: an unchanged program, run twice, with Cairn between it and everything that it calls.
//!
//! | Module | Job | I/O |
//! |---|---|---|
//! | [`plan`] | Says how to start the program, and what to count | Reads the file |
//! | [`rounds`], [`suite`], [`part`], [`races`] | Choose the schedules | None |
//! | [`stage`] | Plays one, by giving orders and waiting | Only through the world |
//! | [`scheduler`] | Decides what each call is, and when it goes | None |
//! | [`world`], [`service`] | Processes, proxies and counts | All of it |
//! | [`egress`] | Catches or refuses what is sent to other machines | All of it |
//! | [`verdict`], [`cause`] | Say whether a pass is earned, and why a failure happened | None |
//! | [`suggest`], [`uncounted`] | Say what a plan could count, and what it does not | None |

mod call;
mod cause;
mod egress;
mod notation;
mod part;
mod plan;
mod races;
mod rounds;
mod scheduler;
mod secrets;
mod service;
mod stage;
mod suggest;
mod suite;
mod template;
#[cfg(test)]
mod tests;
mod uncounted;
mod verdict;
mod world;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use itertools::Itertools;

pub use self::notation::Schedule;
pub use self::plan::{CONSUMER_STARTER, Plan, STARTER};
use self::secrets::Secrets;
use self::stage::{LiveStage, Trace};
pub use self::suite::Progress;
use self::world::World;
use self::world::real::RealWorld;
use super::error::TrialError;
use super::report::Report;
use crate::record::visible::{shorten, visible};

/// Names a file to which the scheduler's events are written.
const TRACE: &str = "CAIRN_TRIAL_TRACE";
/// Characters of one call. An ORM's list of columns can be far longer.
const MAX_SHOWN: usize = 4_000;
const LINES_QUOTED: usize = 15;

/// Plays every scenario, or `only` one schedule. It blocks until all that it started has ended, and
/// setting `cancel` ends it early. `progress` hears of each schedule.
pub fn run(
    plan: &Arc<Plan>,
    only: Option<&Schedule>,
    cancel: &AtomicBool,
    progress: &dyn Fn(Progress),
) -> Result<Report, TrialError> {
    let unable = |what: &str, error| TrialError::Environment(format!("could not {what}: {error}"));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| unable("start a runtime", error))?;
    let trace = std::env::var_os(TRACE).map(std::fs::File::create).transpose();
    let trace = trace.map_err(|error| unable("write the trace", error))?;
    let mut secrets = Secrets::of(plan);
    let report = RealWorld::new(plan, runtime.handle(), cancel, &mut secrets).and_then(|world| {
        let mut stage = LiveStage::new(plan, world);
        stage.trace = trace.map(|file| Trace(Box::new(std::io::BufWriter::new(file))));
        let ended = rounds::run(&mut stage, only, progress);
        with_refusals(ended, egress::refused::advice(&stage.world.refusals(), plan))
    });
    // A report or an error may quote anything that the program or a service said.
    let hide = |words: &str| visible(&secrets.hide(words)).into_owned();
    report.map(|report| reworded(report, &hide)).map_err(|error| error.reworded(hide))
}

/// However a trial ends, a refused call may be the reason.
fn with_refusals(ended: Result<Report, TrialError>, advice: String) -> Result<Report, TrialError> {
    match ended {
        _ if advice.is_empty() => ended,
        Ok(mut report) => {
            report.notes.extend(advice.lines().map(String::from));
            Ok(report)
        }
        Err(TrialError::Invalid(why)) => Err(TrialError::Invalid(format!("{why}\n{advice}"))),
        Err(TrialError::Untried(why)) => Err(TrialError::Untried(format!("{why}\n{advice}"))),
        Err(other) => Err(other),
    }
}

fn reworded(mut report: Report, reword: &dyn Fn(&str) -> String) -> Report {
    for step in report.scenarios.iter_mut().flat_map(|scenario| &mut scenario.schedule) {
        for text in [&mut step.sql, &mut step.brief, &mut step.note].into_iter().flatten() {
            *text = shorten(&reword(text).split_whitespace().join(" "), MAX_SHOWN).into_owned();
        }
    }
    let cause = report.cause.iter_mut().map(|cause| &mut cause.why);
    let output = report.output.iter_mut().map(|output| &mut output.text);
    cause
        .chain(output)
        .chain(&mut report.notes)
        .chain(&mut report.warnings)
        .for_each(|text| *text = reword(text));
    report
}

/// The last lines of a program's output, to end a message with.
fn quote(output: &str) -> String {
    let lines = output.lines().filter(|line| !line.trim().is_empty()).tail(LINES_QUOTED);
    let quoted: String = lines.map(|line| format!("\n  | {}", shorten(line, 400))).collect();
    if quoted.is_empty() {
        ".\nIt printed nothing.".into()
    } else {
        format!(".\nIts last output:{quoted}")
    }
}
