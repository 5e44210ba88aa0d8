//! Why a trial reached no verdict.

use itertools::Itertools;

use crate::postgres::BadUrl;
use crate::record::visible::{shorten, visible};

/// Starts the message of a trial that found no failure, but cannot pass either.
pub const NO_VERDICT: &str = "no verdict: ";

/// Every message is safe to print: a stranger's text gets into one only through [`one_line`].
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("only a dedup-schema can be put on trial, and this record's kind is {0}")]
    NotASchema(String),
    #[error("this schema has no sql_handler, so there is nothing to run")]
    NoHandler,
    #[error(
        "this schema's sql_dialect is postgresql: run it with `--postgres scratch`, or give \
         a server's URL there or in CAIRN_POSTGRES"
    )]
    NeedsPostgres,
    #[error(
        "{NO_VERDICT}this schema's pass may rest on SQLite's single writer, since no constraint \
         or row lock backs what its gate reads. Run it with `--postgres scratch`, or give a \
         server's URL there or in CAIRN_POSTGRES. If it is only for SQLite, write \
         `systems: [sqlite]`, and name no other SQL database there or in `store`"
    )]
    WrongEngine,
    #[error(
        "{NO_VERDICT}{0}\nThe schema can still be reviewed and published. To try the design, run \
         the real handler in a live trial, which `cairn trial --init` begins. That steps through \
         PostgreSQL, MySQL, Redis, HTTP and mail, and counts effects in any store"
    )]
    NeedsLiveTrial(String),
    /// The SQL broke the contract, or the database refused it.
    #[error("the trial is invalid: {0}")]
    Invalid(String),
    #[error(transparent)]
    BadUrl(#[from] BadUrl),
    #[error("could not reach PostgreSQL: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Plan(String),
    #[error("could not reach services.{name}: {why}. Start it, or correct its URL in the plan")]
    NoService { name: String, why: String },
    /// The fault is this machine's or the server's, and says nothing about the schema.
    #[error("{0}")]
    Environment(String),
    /// Nothing failed, but something that could have was not tried.
    #[error("{NO_VERDICT}{0}")]
    Untried(String),
    #[error(
        "{NO_VERDICT}the trial reached its limit of {seconds} seconds, with no failure so far. \
         Make the handler do less or, in a plan, raise time.limit"
    )]
    OutOfTime { seconds: u64 },
    #[error("the trial was interrupted")]
    Cancelled,
    /// `OutOfTime` or `Cancelled`, after at least one scenario had finished. `finished` has a line
    /// for each of those.
    #[error("{why}.\nIt was in the {scenario} scenario. These had finished:{finished}")]
    Stopped { why: Box<Self>, scenario: &'static str, finished: String },
}

impl TrialError {
    /// Applies `reword` to each part of the message that may quote a program or a service.
    pub(super) fn reworded(self, reword: impl Fn(&str) -> String) -> Self {
        match self {
            Self::Invalid(why) => Self::Invalid(reword(&why)),
            Self::Untried(why) => Self::Untried(reword(&why)),
            Self::Environment(why) => Self::Environment(reword(&why)),
            Self::NoService { name, why } => Self::NoService { name, why: reword(&why) },
            other => other,
        }
    }

    /// Adds the field, line and statement that the error is about.
    pub(super) fn at(self, field: &str, line: u64, statement: &str) -> Self {
        let located = |why| format!("{why}\n  in {field}, line {line}: {statement}");
        match self {
            Self::Invalid(why) => Self::Invalid(located(why)),
            Self::NeedsLiveTrial(why) => Self::NeedsLiveTrial(located(why)),
            other => other,
        }
    }
}

/// Untrusted text, or a database's error that may quote it, as one short line that is safe for a
/// terminal.
pub(super) fn one_line(text: &str) -> String {
    shorten(&visible(&text.split_whitespace().join(" ")), 240).into_owned()
}
