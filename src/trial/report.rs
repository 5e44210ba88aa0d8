//! What a trial found. It holds no time, random value or database's wording, so everyone who gets
//! the same result signs the same record.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::moves::{Move, Worker};
use crate::record::Name;
use crate::standing::SUITE;

/// The result of a trial. It is evidence about these schedules on this engine, and not a proof.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Report {
    /// Risks that the schedules could not test, the most serious first.
    pub warnings: Vec<String>,
    /// Whether this pass, of a schema that is only for SQLite, could be a failure on PostgreSQL.
    /// The first warning then says so.
    pub rests_on_single_writer: bool,
    /// The worst verdict of any scenario.
    pub verdict: Verdict,
    /// The database and its major version, or for a live trial "the running program".
    pub engine: String,
    pub suite: &'static str,
    /// The names of what was counted.
    pub effects: Vec<String>,
    pub scenarios: Vec<Scenario>,
    pub duplicates: Answers,
    /// What the verdict does not cover.
    pub notes: Vec<String>,
    /// Where real time had a part in this run. Another run may differ in that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timing: Vec<String>,
    /// The checks that a live trial's plan waives, and without which it would not have passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<String>,
    /// What to try next, after a failure.
    pub advice: Vec<String>,
    /// The cause of a live trial's failure, if its schedule shows one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// What the commons has on that cause.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<Lesson>,
    /// The failing schedule, as `--replay` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// What the workers printed while it was played.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<Output>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cause {
    /// One of a postmortem's `causes`.
    pub word: &'static str,
    pub why: String,
    /// The tag of the library's designs that fix it, if looking them up by `word` would find the
    /// wrong ones.
    #[serde(skip)]
    pub mended_by: Option<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Lesson {
    pub title: String,
    pub name: Name,
    /// Its page, or how to read it.
    pub address: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Output {
    pub worker: Worker,
    pub text: String,
}

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Once,
    /// Only for a live trial: an effect was repeated or lost, but only as its `promise` allows, or
    /// the plan waived something that could not be tried.
    AsPromised,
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
    /// How many of those failed.
    pub failures: usize,
    /// The shortest schedule with this verdict; empty unless it is a failure.
    pub schedule: Vec<Step>,
    /// How often each effect happened in that schedule.
    pub effects: Vec<Count>,
    /// The moves that play it again.
    #[serde(skip)]
    pub moves: Vec<Move>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Count {
    pub name: String,
    pub times: usize,
    /// The count after a plan's later message, if a repeat of the first then changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<usize>,
}

/// A line of a schedule: a statement, what came of it, or both.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Step {
    pub worker: Worker,
    pub sql: Option<String>,
    pub note: Option<String>,
    /// What went wrong here, on the one step that did the harm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harm: Option<String>,
    /// A short form of `sql`, for a report that must fit a screen.
    #[serde(skip)]
    pub brief: Option<String>,
    #[serde(skip)]
    pub weight: Weight,
    #[serde(skip)]
    pub gate_result: Option<GateResult>,
}

/// What a line of a schema trial shows about a gate. The advice after a failure depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateResult {
    /// The gate returned no row or false, or the statement broke a unique constraint.
    Lost,
    /// The worker lost a gate and then acknowledged, with no stored result to show for it.
    AcknowledgedWithoutResult,
}

/// How much a line of a schedule explains. A long schedule loses its lightest lines first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Read,
    Write,
    /// A write that others can see, such as a commit.
    Visible,
    #[default]
    Essential,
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
    /// The report of a trial that has played nothing yet.
    pub(super) fn new(engine: String) -> Self {
        Self {
            warnings: Vec::new(),
            rests_on_single_writer: false,
            verdict: Verdict::Once,
            engine,
            suite: SUITE,
            effects: Vec::new(),
            scenarios: Vec::new(),
            duplicates: Answers::Unanswered,
            notes: Vec::new(),
            timing: Vec::new(),
            waived: Vec::new(),
            advice: Vec::new(),
            cause: None,
            lessons: Vec::new(),
            replay: None,
            output: Vec::new(),
        }
    }

    /// The scenario whose schedule is shown: the failure, or the one schedule of a replay that
    /// passed.
    pub fn shown_scenario(&self) -> Option<&Scenario> {
        self.failure().or(self.scenarios.iter().find(|scenario| !scenario.schedule.is_empty()))
    }

    pub fn schedules(&self) -> usize {
        self.scenarios.iter().map(|scenario| scenario.schedules).sum()
    }

    /// The first scenario with the trial's verdict, if that is a failure. Earlier scenarios are
    /// simpler: a plain race explains more than a race with a crash, even if that one is a line
    /// shorter.
    pub fn failure(&self) -> Option<&Scenario> {
        let mut failed = self.scenarios.iter().filter(|scenario| scenario.failures > 0);
        failed.find(|scenario| scenario.verdict == Some(self.verdict))
    }
}

impl Verdict {
    pub fn passes(self) -> bool {
        self <= Self::AsPromised
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Once => "once",
            Self::AsPromised => "as-promised",
            Self::Stuck => "stuck",
            Self::Lost => "lost",
            Self::Duplicated => "duplicated",
        })
    }
}
