//! What a commons holds of one author's synced folder.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identity::Key;
use crate::record::{Name, Record};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    /// The key that was asked about or, if that is a delegate, its parent.
    pub author: Key,
    /// Each path's current versions and its last one, oldest first.
    pub versions: Vec<SyncedVersion>,
    /// On the first page, the author's lessons that were taken down, synced or not.
    pub erased: Vec<ErasedLesson>,
    /// The cursor of the next page, which may be empty.
    pub next: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SyncedVersion {
    pub record: Arc<Record>,
    pub state: SyncedState,
    /// Another author signed the same record first, so its page speaks for them.
    pub held_by_another: bool,
    /// The current versions that the author has made of it without syncing.
    pub revised_as: Vec<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum SyncedState {
    Current,
    /// Retracted, or superseded only by what is erased.
    Withdrawn,
    /// Its history goes on at another path, or at none.
    Continued,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ErasedLesson {
    pub name: Name,
    /// What its takedown says that it superseded.
    pub superseded: Vec<Name>,
}
