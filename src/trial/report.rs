//! What a trial found. It holds no time, random value or database's wording, so everyone who gets
//! the same result signs the same record.

use std::fmt;
use std::ops::{Index, IndexMut};

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::{Draft, DraftError, Kind, Name, Record};

/// The result of a trial. It is evidence about these schedules on this engine, and not a proof.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Report {
    /// The worst verdict of any scenario.
    pub verdict: Verdict,
    /// The database and its major version.
    pub engine: String,
    pub scenarios: Vec<Scenario>,
    pub duplicates: Answers,
    /// What the verdict does not cover.
    pub notes: Vec<String>,
}

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Once,
    Stuck,
    Lost,
    Duplicated,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Scenario {
    pub name: &'static str,
    /// The worst of its schedules; null if it was skipped.
    pub verdict: Option<Verdict>,
    /// Why it does not apply to this schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<&'static str>,
    /// How many schedules were played.
    pub schedules: usize,
    /// How many of those did not end in `once`.
    pub failures: usize,
    /// The shortest schedule with this verdict; empty unless it is a failure.
    pub schedule: Vec<Step>,
}

/// A line of a schedule: a statement, what came of it, or both.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Step {
    pub worker: Worker,
    pub sql: Option<String>,
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Worker {
    A,
    B,
}

/// How duplicates were acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Answers {
    /// No delivery was acknowledged as a duplicate.
    Unanswered,
    SameResult,
    /// Without a stored result.
    Acknowledged,
    DifferentResults,
}

impl Report {
    /// The first scenario with the trial's verdict, if that is a failure. A plain race explains
    /// more than one that a crash has cut a line short.
    pub fn failure(&self) -> Option<&Scenario> {
        let mut failed = self.scenarios.iter().filter(|scenario| scenario.failures > 0);
        failed.find(|scenario| scenario.verdict == Some(self.verdict))
    }

    /// The `trial` record that says this of the schema named `subject`.
    pub fn record(&self, subject: Name) -> Result<Record, DraftError> {
        Draft::new(Kind::Trial)
            .with("subject", subject.to_string())
            .with("engine", &self.engine)
            .with("verdict", self.verdict.to_string())
            .with("suite", super::SUITE)
            .with("body", super::render::Markdown(self).to_string())
            .normalise()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Once => "once",
            Self::Stuck => "stuck",
            Self::Lost => "lost",
            Self::Duplicated => "duplicated",
        })
    }
}

impl Worker {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    pub fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }
}

impl<T> Index<Worker> for [T; 2] {
    type Output = T;

    fn index(&self, worker: Worker) -> &T {
        &self[worker as usize]
    }
}

impl<T> IndexMut<Worker> for [T; 2] {
    fn index_mut(&mut self, worker: Worker) -> &mut T {
        &mut self[worker as usize]
    }
}
