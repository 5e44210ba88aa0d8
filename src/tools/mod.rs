//! What a model can ask of a commons, and the short answers that it gets.
//!
//! Each tool is defined here once: its name, its arguments and its result. The work is done by the
//! server, for `/mcp` and `/a2a`, or through a client, for `cairn mcp`.

mod foreign;
mod get;
mod hits;
mod publish;
mod review;
mod schemas;
mod search;
mod toolbox;
mod trial;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::foreign::{Foreign, Notice, Quoted};
pub use self::get::{Get, Reading};
pub use self::hits::Hits;
pub use self::publish::{
    Drafted, Preview, Previewed, PublishDraft, PublishSigned, Published, WriteDraft, missing_link,
};
pub use self::review::{ReviewSchema, Reviewed, Subject};
pub use self::search::Search;
pub use self::toolbox::{Refusal, Toolbox};
pub use self::trial::{RunPlan, RunTrial, Tried, TriedLive};

/// Implemented by a tool's arguments.
pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const TITLE: &str;
    const DESCRIPTION: &str;
    const EFFECT: Effect;

    type Output: Serialize + JsonSchema + 'static;
}

/// The most that a call can change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Adds,
    /// It may retract, revoke or erase.
    Withdraws,
}
