use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Author, Effect, Foreign, Notice, Tool};
use crate::commons::{Dossier, Page, Standing, Tally};
use crate::record::{Name, Record};
use crate::wire::{Code, Problem};

/// About 3,000 tokens, which most lessons fit in.
const PART_CHARACTERS: usize = 12_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    /// The record's name, as search gives it.
    pub name: String,
    /// Which part of a long record to read, from 1.
    #[schemars(range(min = 1))]
    pub part: Option<usize>,
}

impl Tool for Get {
    const NAME: &str = "get";
    const TITLE: &str = "Read a record";
    const DESCRIPTION: &str = "Reads one record as Markdown, with who signed it, whether they \
        still stand by it, and what others found when they applied it. A long one comes in parts.";
    const EFFECT: Effect = Effect::Reads;

    type Output = Reading;
}

#[derive(Serialize, JsonSchema)]
pub struct Reading {
    notice: Notice,
    name: Name,
    /// Whether the hash, the publisher's signature and its place in the log were checked on your
    /// own machine. The publisher's name, the standing and the counts are the server's word.
    verified: bool,
    #[serde(flatten)]
    reputation: Reputation,
    part: usize,
    parts: usize,
    text: Foreign,
}

/// What a commons says about a record. It reads the reply of `/api/records/{name}` too.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Reputation {
    /// The first signer.
    pub publisher: Author,
    standing: Standing,
    #[serde(rename(deserialize = "signer_count"))]
    signers: u64,
    #[serde(rename(deserialize = "tally"))]
    attestations: Tally,
    #[serde(deserialize_with = "first_page", skip_serializing_if = "Vec::is_empty")]
    trials: Vec<TrialClaim>,
}

fn first_page<'de, D: Deserializer<'de>>(page: D) -> Result<Vec<TrialClaim>, D::Error> {
    Page::deserialize(page).map(|page| page.items)
}

/// What some signers say happened when they ran a schema.
#[derive(Serialize, Deserialize, JsonSchema)]
struct TrialClaim {
    name: Name,
    engine: Foreign,
    verdict: Foreign,
}

impl Get {
    pub fn answer(&self, record: &Record, reputation: Reputation) -> Result<Reading, Problem> {
        let markdown: Vec<char> = record.to_markdown().chars().collect();
        let mut chunks = markdown.chunks(PART_CHARACTERS);
        let (part, parts) = (self.part.unwrap_or(1), chunks.len());
        let text = part.checked_sub(1).and_then(|before| chunks.nth(before)).ok_or_else(|| {
            Problem::new(Code::Malformed, format!("part: give a number from 1 to {parts}."))
        })?;
        Ok(Reading {
            notice: Notice::default(),
            name: record.name(),
            verified: false,
            reputation,
            part,
            parts,
            text: String::from_iter(text).into(),
        })
    }
}

impl Reading {
    #[must_use]
    pub fn verified(self) -> Self {
        Self { verified: true, ..self }
    }
}

impl From<Dossier> for Reputation {
    fn from(dossier: Dossier) -> Self {
        let trials = dossier.trials.items.into_iter().map(|trial| TrialClaim {
            name: trial.name,
            engine: trial.engine.into(),
            verdict: trial.verdict.into(),
        });
        Self {
            publisher: dossier.publisher.card.into(),
            standing: dossier.publisher.standing,
            signers: dossier.signer_count,
            attestations: dossier.tally,
            trials: trials.collect(),
        }
    }
}
