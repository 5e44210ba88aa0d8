use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::log::LogKey;
use crate::wire::Problem;

/// Why the client could not do something, or will not believe what it was told.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the server's address must be like https://commons.example, with no user or query")]
    Address,
    /// A token or a header cannot be sent as it is.
    #[error("{0}")]
    Access(String),
    /// The retries are spent. The same call may succeed later.
    #[error("{}: {cause}", unreachable_heading(server, *retry_after))]
    Unreachable { server: String, cause: String, retry_after: Option<Duration> },
    #[error(transparent)]
    Refused(#[from] Problem),
    /// A reply or a file is malformed or false.
    #[error("{0}")]
    Unverified(String),
    #[error("entry {index}: {why}")]
    BadEntry { index: u64, why: String },
    #[error(
        "the commons' log key has changed, so this may be another commons\n  \
         expected  {expected}\n  \
         served    {served}"
    )]
    KeyChanged { expected: Box<LogKey>, served: Box<LogKey> },
    /// The log signed two checkpoints, and the later one does not extend the earlier.
    #[error(
        "{why}\nBoth signed checkpoints are saved in {}\n\
         To accept the log as it is now, delete {}",
        evidence.display(),
        pin.display()
    )]
    Inconsistent { why: String, evidence: PathBuf, pin: PathBuf },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// A server that sent `Retry-After` was reached, so the message must not say otherwise.
fn unreachable_heading(server: &str, retry_after: Option<Duration>) -> String {
    match retry_after {
        Some(_) => format!("{server} says to wait"),
        None => format!("could not reach {server}"),
    }
}

impl Error {
    pub(crate) fn entry(index: u64, why: impl Display) -> Self {
        Self::BadEntry { index, why: why.to_string() }
    }

    pub(crate) fn unverified(what: impl Display, why: impl Display) -> Self {
        Self::Unverified(format!("{what}: {why}"))
    }

    /// For `map_err`: names the file in an I/O error.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
