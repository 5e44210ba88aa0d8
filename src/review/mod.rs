//! Judges a dedup schema by what it declares. A review never blocks publishing: a wrong design is
//! a lesson too.

mod rules;

use serde::{Deserialize, Serialize};

use crate::record::{Kind, Record};

/// Ordered from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass,
    CannotTell,
    Warn,
    Fail,
}

impl Outcome {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::CannotTell => "cannot tell",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

/// What one rule makes of a schema.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Finding {
    pub rule: &'static str,
    pub question: &'static str,
    pub outcome: Outcome,
    pub why: String,
    /// The postmortem cause that breaking this rule leads to.
    pub cause: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Review {
    /// The worst outcome among the findings.
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
}

impl Review {
    /// `None` unless the record is a dedup schema.
    pub fn of(record: &Record) -> Option<Self> {
        if record.kind() != Some(Kind::DedupSchema) {
            return None;
        }
        let findings = rules::ALL.iter().map(|rule| rule(record)).chain(rules::understood(record));
        let findings: Vec<Finding> = findings.collect();
        Some(Self { outcome: findings.iter().map(|finding| finding.outcome).max()?, findings })
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.findings.iter().filter(|finding| finding.outcome == outcome).count()
    }

    /// Such as `1 fail, 2 warn, 6 pass`.
    pub fn tally(&self) -> String {
        let counts = [Outcome::Fail, Outcome::Warn, Outcome::CannotTell, Outcome::Pass]
            .map(|outcome| (self.count(outcome), outcome.in_words()));
        let said = counts.iter().filter(|(count, _)| *count > 0);
        said.map(|(count, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
    }
}
