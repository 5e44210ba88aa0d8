//! Why a trial reached no verdict.

use itertools::Itertools;

use crate::postgres::BadUrl;
use crate::record::visible::{shorten, visible};

/// Every message is safe to print: a stranger's text gets into one only through [`one_line`].
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("only a dedup-schema can be put on trial, and this record's kind is {0}")]
    NotASchema(String),
    #[error("this schema has no sql_handler, so there is nothing to run")]
    NoHandler,
    #[error("this schema's sql_dialect is postgresql: run it with `cairn trial --postgres URL`")]
    NeedsPostgres,
    #[error("this schema's sql_dialect is sqlite: run it without --postgres")]
    NeedsSqlite,
    /// The SQL broke the contract, or the database refused it.
    #[error("the trial is invalid: {0}")]
    Invalid(String),
    #[error(transparent)]
    BadUrl(#[from] BadUrl),
    #[error("could not reach PostgreSQL: {0}")]
    Unreachable(String),
    /// The fault is this machine's or the server's, and says nothing about the schema.
    #[error("{0}")]
    Environment(String),
    #[error("the trial was interrupted")]
    Cancelled,
}

impl TrialError {
    /// Says where in the schema an [`Invalid`](Self::Invalid) arose.
    pub(super) fn at(self, field: &str, line: u64, statement: &str) -> Self {
        match self {
            Self::Invalid(why) => {
                Self::Invalid(format!("{why}\n  in {field}, line {line}: {statement}"))
            }
            other => other,
        }
    }
}

/// A stranger's text, or a database's echo of it, cut to one line that cannot steer a terminal.
pub(super) fn one_line(text: &str) -> String {
    shorten(&visible(&text.split_whitespace().join(" ")), 240).into_owned()
}
