use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Foreign, Notice, Subject, Tool};
use crate::record::{Draft, Name};
use crate::trial::{Markdown, Report, Verdict};
use crate::wire::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTrial {
    /// The name of a published schema.
    name: Option<String>,
    /// A draft as for review, with sql_setup and sql_handler, instead of a name.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    record: Option<Draft>,
}

impl Tool for RunTrial {
    const NAME: &str = "trial";
    const TITLE: &str = "Put a schema on trial";
    const DESCRIPTION: &str = "Runs a dedup schema's SQL in a throwaway database, with racing \
        duplicates and crashes, and reports whether each effect happened exactly once. A \
        handler looks like: BEGIN; gate INSERT INTO seen VALUES (:key) ON CONFLICT DO NOTHING; \
        effect; COMMIT; The database is SQLite, unless CAIRN_POSTGRES was set for this server. \
        A `once` holds only as far as its warnings allow. Nothing is published.";
    const EFFECT: Effect = Effect::Reads;

    type Output = Tried;
}

impl RunTrial {
    pub fn subject(self) -> Result<Subject, Problem> {
        Subject::of(self.name, self.record)
    }
}

/// It takes no argument: a plan runs commands, so only whoever starts the server may choose it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunPlan {}

impl Tool for RunPlan {
    const NAME: &str = "trial_plan";
    const TITLE: &str = "Put the handler on trial";
    const DESCRIPTION: &str = "Starts this project's message handler as its code now stands, runs \
        it through races, stalls, failed calls, lost replies and crashes, and counts its effects. \
        A failure comes with the schedule and its cause: mend the handler and call this again, \
        until the verdict is once. It takes from seconds to minutes, and writes test rows.";
    const EFFECT: Effect = Effect::Adds;

    type Output = TriedLive;
}

#[derive(Serialize, JsonSchema)]
pub struct TriedLive {
    notice: Notice,
    summary: String,
    verdict: Verdict,
    /// One of a postmortem's causes, where the schedule shows it. `search` finds its lessons.
    cause: Option<&'static str>,
    /// The shortest failing schedule, with the program's own statements, and what was not tried.
    report: Foreign,
    /// The titles and names of lessons on that cause.
    lessons: Vec<Foreign>,
}

impl From<&Report> for TriedLive {
    fn from(report: &Report) -> Self {
        Self {
            notice: Notice::default(),
            summary: report.headline(),
            verdict: report.verdict,
            cause: report.cause.as_ref().map(|cause| cause.word),
            report: Markdown(report).to_string().into(),
            lessons: report
                .lessons
                .iter()
                .map(|it| format!("{} ({})", it.title, it.name).into())
                .collect(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Tried {
    notice: Notice,
    /// The verdict as a sentence, led by whatever it rests on.
    summary: String,
    /// What the verdict depends on that no schedule decided.
    warnings: Vec<Foreign>,
    name: Name,
    verdict: Verdict,
    engine: String,
    /// Each scenario's verdict and the shortest failing schedule, which quotes the schema's SQL.
    report: Foreign,
}

impl Tried {
    pub fn new(name: Name, report: &Report) -> Self {
        Self {
            notice: Notice::default(),
            summary: report.headline(),
            warnings: report.warnings.iter().map(Foreign::from).collect(),
            name,
            verdict: report.verdict,
            engine: report.engine.clone(),
            report: Markdown(report).to_string().into(),
        }
    }
}
