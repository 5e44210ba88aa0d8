//! Puts a dedup design on trial: duplicates race, workers stall and crash, and the effects are
//! counted.
//!
//! [`scenarios`] chooses the schedules, [`schedule`] plays one on a [`stage::Stage`], and its
//! [`transcript`] gives the verdict. The stage is either a [`schema`]'s SQL on a database, or a
//! [`live`] program behind proxies.

mod error;
mod fold;
mod junit;
pub mod live;
mod moves;
mod postmortem;
mod process;
mod published;
mod random;
mod render;
mod report;
mod scenarios;
mod schedule;
mod schema;
mod stage;
#[cfg(test)]
mod tests;
mod transcript;

pub use error::{NO_VERDICT, TrialError};
pub use junit::junit;
pub use moves::Worker;
pub use postmortem::postmortem;
pub use render::Markdown;
pub use report::{Lesson, Report, Scenario, Step, Verdict};
pub use schema::{Design, Engine, ScratchServer, run};
