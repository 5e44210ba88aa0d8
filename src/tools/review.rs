use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{Effect, Tool, schemas};
use crate::record::{Draft, Name, Record};
use crate::review::Review;
use crate::wire::{Code, Problem};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewSchema {
    /// The name of a published schema.
    name: Option<String>,
    /// A draft, instead of a name.
    #[serde(default)]
    #[schemars(schema_with = "dedup_schema")]
    record: Option<Draft>,
}

fn dedup_schema(_: &mut SchemaGenerator) -> Schema {
    schemas::design()
}

impl Tool for ReviewSchema {
    const NAME: &str = "review";
    const TITLE: &str = "Review a dedup schema";
    const DESCRIPTION: &str = "Checks a deduplication design, published or your own, against the \
        known ways to repeat or lose a message. It judges only what the fields declare, so fill \
        in all that you know. Nothing is stored.";
    const EFFECT: Effect = Effect::Reads;

    type Output = Reviewed;
}

impl ReviewSchema {
    pub fn subject(self) -> Result<Subject, Problem> {
        Subject::of(self.name, self.record)
    }
}

/// The schema that a call is about.
pub enum Subject {
    Published(String),
    Drafted(Record),
}

impl Subject {
    pub fn of(name: Option<String>, draft: Option<Draft>) -> Result<Self, Problem> {
        match (name, draft) {
            (Some(name), None) => Ok(Self::Published(name)),
            (None, Some(draft)) => Ok(Self::Drafted(draft.normalise()?)),
            _ => Err(Problem::new(Code::Malformed, "Give either name or record.")),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Reviewed {
    name: Name,
    #[serde(flatten)]
    review: Review,
}

impl Reviewed {
    pub fn of(record: &Record) -> Result<Self, Problem> {
        let review = Review::of(record).ok_or_else(|| {
            let kind = record.kind_word();
            Problem::new(Code::Malformed, format!("This is a {kind}: give a dedup-schema."))
        })?;
        Ok(Self { name: record.name(), review })
    }
}
