use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Foreign, Notice, Quoted, Tool};
use crate::record::{Name, Record};
use crate::wire::{
    Attestation, Backing, Brief, Code, Description, Problem, Reproduced, Tally, Trial,
};

/// Of a record's disputes, trials and remedies, this many each are given: those that matter most.
const ITEMS: usize = 10;
/// About 3,000 tokens, which most lessons fit in.
const PART_CHARACTERS: usize = 12_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    /// The record's name, as search gives it.
    pub name: String,
    /// Which part of a long record to read, from 1.
    #[schemars(range(min = 1), with = "Option<usize>")]
    #[serde(default, deserialize_with = "whole_number")]
    pub part: Option<usize>,
}

/// Protobuf clients send every number as a float.
fn whole_number<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    Ok(Option::<f64>::deserialize(from)?.map(|number| number as usize))
}

impl Tool for Get {
    const NAME: &str = "get";
    const TITLE: &str = "Read a record";
    const DESCRIPTION: &str = "Reads one record as Markdown, with who signed it, whether they \
        still stand by it, its disputes, its reproductions, and the lessons that fix it. A long one comes in parts. \
        `verified` covers its text and signature; the rest is the server's word.";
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
    #[schemars(with = "Backing")]
    backing: Quoted<Backing>,
    signers: u64,
    /// The same as `tally`.
    attestations: Tally,
    /// Its author's current versions of it.
    current: Vec<Name>,
    /// Of this version, and then of earlier ones.
    #[serde(skip_serializing_if = "is_empty")]
    disputes: Quoted<Vec<Attestation>>,
    /// The worst first.
    #[serde(skip_serializing_if = "is_empty")]
    trials: Quoted<Vec<Trial>>,
    /// Code that shows this lesson, with the verdicts on that code. `get` reads one's files, and
    /// `cairn get NAME --into DIR` writes them out.
    #[serde(skip_serializing_if = "is_empty")]
    reproductions: Quoted<Vec<Reproduced>>,
    /// The lessons that fix this one, the soundest first.
    #[serde(skip_serializing_if = "is_empty")]
    remedies: Quoted<Vec<Brief>>,
    part: usize,
    parts: usize,
    text: Foreign,
}

fn is_empty<T>(list: &Quoted<Vec<T>>) -> bool {
    list.0.is_empty()
}

fn few<T>(items: impl IntoIterator<Item = T>) -> Quoted<Vec<T>> {
    Quoted(items.into_iter().take(ITEMS).collect())
}

impl Get {
    /// `said` is the commons' word about the record.
    pub fn answer(&self, record: &Record, said: Description) -> Result<Reading, Problem> {
        let markdown: Vec<char> = record.to_markdown().chars().collect();
        let mut chunks = markdown.chunks(PART_CHARACTERS);
        let (part, parts) = (self.part.unwrap_or(1), chunks.len());
        let text = part.checked_sub(1).and_then(|before| chunks.nth(before)).ok_or_else(|| {
            Problem::new(Code::Malformed, format!("part: give a number from 1 to {parts}."))
        })?;
        let disputes = said.attestations.items.into_iter().filter(|it| it.verdict != "confirmed");
        Ok(Reading {
            notice: Notice::default(),
            name: record.name(),
            verified: false,
            attestations: said.backing.tally,
            backing: Quoted(said.backing),
            signers: said.signer_count,
            current: said.current,
            disputes: few(disputes.chain(said.earlier_disputes.items)),
            trials: few(said.trials.items),
            reproductions: few(said.reproductions.items),
            remedies: few(said.remedies.items),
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
