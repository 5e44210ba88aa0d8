//! Why there is no connection. No message quotes a password, or anything that might be part of one.

use std::error::Error;

use tokio_postgres::error::{DbError, SqlState};

#[derive(Debug, thiserror::Error)]
pub enum BadUrl {
    #[error(
        "not a PostgreSQL URL: {0}. Write postgres://USER:PASSWORD@HOST/DATABASE, with special \
         characters percent-encoded"
    )]
    Syntax(&'static str),
    #[error("PostgreSQL has no connection parameter called {0}")]
    Unknown(String),
    #[error("PostgreSQL's {name}, in the URL or the environment, must be {expected}")]
    Value { name: &'static str, expected: String },
    #[error("Cairn cannot honour PostgreSQL's {0}: leave it out of the URL and the environment")]
    Unsupported(&'static str),
    #[error("PostgreSQL's {name}: {why}")]
    File { name: &'static str, why: String },
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The same attempt may succeed later.
    #[error("{0}")]
    Unreachable(String),
    /// The login or the certificate is wrong.
    #[error("{0}")]
    Refused(String),
}

/// Whether the error is temporary: the server is unreachable, starting, stopping or out of
/// connections.
pub fn is_passing(error: &tokio_postgres::Error) -> bool {
    match error.code() {
        Some(code) if *code == SqlState::TOO_MANY_CONNECTIONS => true,
        // Connection exceptions, which is what PgBouncer reports, and shutdowns.
        Some(code) => ["08", "57P"].iter().any(|class| code.code().starts_with(class)),
        None => error.is_closed() || error.source().is_some_and(<dyn Error>::is::<std::io::Error>),
    }
}

/// The innermost cause, which is the informative one. A database error's detail is left out,
/// because it may quote a row.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    let cause = causes.last().unwrap_or(error);
    cause.downcast_ref::<DbError>().map_or_else(|| cause.to_string(), |db| db.message().to_owned())
}
