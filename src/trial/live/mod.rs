//! Live trials: an unchanged program, run twice, with Cairn between it and everything that it calls.
//!
//! A [`plan`] says how to start the program and what to count. Each copy is a [`replica`] with
//! proxies of its own ([`wire`]). A proxy's [`session`] decides which calls are steps, and parks
//! those on the [`board`], from where the [`stage`] releases them one at a time.

mod board;
mod call;
mod cause;
mod clients;
mod notation;
mod plan;
mod replica;
mod request;
mod secrets;
mod session;
mod sign;
mod stage;
mod suite;
mod template;
mod trace;
mod troupe;
mod wire;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use self::board::Board;
pub use self::notation::Schedule;
pub use self::plan::{Plan, STARTER};
use self::replica::Setting;
use self::secrets::Secrets;
pub use self::sign::Scheme;
use self::stage::Rig;
use self::troupe::Troupe;
use super::error::TrialError;
use super::report::Report;
use crate::record::visible::visible;

/// Plays every scenario, or `only` one schedule. It blocks until all that it started has ended, and
/// setting `cancel` ends it early. `progress` hears a scenario's name after each of its schedules.
pub fn run(
    plan: &Arc<Plan>,
    only: Option<&Schedule>,
    cancel: &AtomicBool,
    progress: &dyn Fn(&'static str),
) -> Result<Report, TrialError> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime
        .map_err(|error| TrialError::Environment(format!("could not start a runtime: {error}")))?;
    let board = Board::new(plan.ignore.clone());
    let setting =
        Setting { plan: plan.clone(), runtime: &runtime, board, received: Arc::default() };
    let mut secrets = Secrets::of(plan);
    let report = Rig::new(plan, Troupe::new(setting, cancel)?, &mut secrets).and_then(|mut rig| {
        match (rig.rehearse()?, only) {
            (Some(collision), _) => Ok(suite::report_collision(&mut rig, collision)),
            (None, Some(schedule)) => suite::play_one(&mut rig, schedule),
            (None, None) => suite::play_all(&mut rig, progress),
        }
    });
    // An error may quote anything that the program or a service said.
    report.map_err(|error| error.reworded(|words| visible(&secrets.hide(words)).into_owned()))
}
