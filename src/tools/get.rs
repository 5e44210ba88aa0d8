use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hits::Line;
use super::{Effect, Foreign, Notice, Quoted, Tool};
use crate::record::field::MAX_ITEMS;
use crate::record::{Kind, Name, Record};
use crate::wire::{
    Attestation, Backing, Brief, Code, Description, Problem, Reproduced, Tally, Trial,
};

/// The most items in each of a record's lists, such as its disputes. The most important come first.
const ITEMS: usize = 10;
/// About 3,000 tokens, which most lessons fit in.
const PART_CHARACTERS: usize = 12_000;

#[derive(Clone, Deserialize, JsonSchema)]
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
    /// The commons that it is in, if there are two.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Foreign>,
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
    /// Other authors' lessons in its `supersedes`. It does not replace them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    proposes_to_revise: Vec<Name>,
    /// Those that have a note, the trusted first.
    #[serde(skip_serializing_if = "is_empty")]
    confirmations: Quoted<Vec<Attestation>>,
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
    /// The other lessons that name this one, by the field in which they do.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    links_here: BTreeMap<String, Quoted<Vec<Line>>>,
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

/// The lessons that link to the record, without those that are already listed as remedies.
fn links_here(description: &Description) -> BTreeMap<String, Quoted<Vec<Line>>> {
    let remedies = description.remedies.items.iter().take(ITEMS);
    let is_new = |lesson: &&Brief| remedies.clone().all(|it| it.name != lesson.name);
    // Look up only the fields that we know, so that a server cannot send any number of lists.
    let fields = Kind::ALL.iter().flat_map(|kind| kind.fields());
    let lists = fields.filter_map(|field| description.links_here.get_key_value(field.name));
    let lists = lists.map(|(field, page)| {
        let line = |lesson: &Brief| match Line::from(lesson.clone()) {
            line if field == "supersedes" && description.is_proposal(lesson) => line.proposed(),
            line => line,
        };
        (field.clone(), few(page.items.iter().filter(is_new).map(line)))
    });
    lists.filter(|(_, lessons)| !is_empty(lessons)).collect()
}

impl Get {
    /// `description` is what the commons says about the record, and is not verified.
    pub fn answer(&self, record: &Record, description: Description) -> Result<Reading, Problem> {
        let markdown: Vec<char> = record.to_markdown().chars().collect();
        let mut chunks = markdown.chunks(PART_CHARACTERS);
        let (part, parts) = (self.part.unwrap_or(1), chunks.len());
        let text = part.checked_sub(1).and_then(|before| chunks.nth(before)).ok_or_else(|| {
            Problem::new(Code::Malformed, format!("part: give a number from 1 to {parts}."))
        })?;
        let links_here = links_here(&description);
        let (mut confirmations, disputes): (Vec<_>, Vec<_>) =
            description.attestations.items.into_iter().partition(|it| it.verdict == "confirmed");
        confirmations.retain(|it| it.note.is_some());
        confirmations.sort_by_key(|it| !it.trusted);
        Ok(Reading {
            notice: Notice::default(),
            from: None,
            warnings: Vec::new(),
            name: record.name(),
            verified: false,
            attestations: description.backing.tally,
            backing: Quoted(description.backing),
            signers: description.signer_count,
            current: description.current,
            proposes_to_revise: description
                .proposes_to_revise
                .into_iter()
                .take(MAX_ITEMS)
                .collect(),
            confirmations: few(confirmations),
            disputes: few(disputes.into_iter().chain(description.earlier_disputes.items)),
            trials: few(description.trials.items),
            reproductions: few(description.reproductions.items),
            remedies: few(description.remedies.items),
            links_here,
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

    #[must_use]
    pub fn found_in(self, commons: &str, warning: Option<String>) -> Self {
        let warnings = warning.into_iter().map(Foreign::from).collect();
        Self { from: Some(commons.to_owned()), warnings, ..self }
    }
}
