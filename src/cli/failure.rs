//! Why a command did not finish, and the exit status that says so.

use std::fmt::Display;
use std::process::ExitCode;

use super::output;
use crate::client::{self, audit::AuditError};
use crate::record::{DraftError, credentials};
use crate::store::StoreError;
use crate::wire::{Code, Problem};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Status 1: refused, not verified, or could not be done.
    pub fn refused(why: impl Display) -> Self {
        Self { status: 1, message: why.to_string() }
    }

    /// Status 2, which clap gives too.
    pub fn usage(why: impl Display) -> Self {
        Self { status: 2, message: why.to_string() }
    }

    /// Status 3: the same command may succeed later.
    pub fn unreachable(why: impl Display) -> Self {
        Self { status: 3, message: why.to_string() }
    }

    pub fn is_temporary(&self) -> bool {
        self.status == 3
    }

    /// Says which file or record it is about.
    #[must_use]
    pub fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Says what to do next.
    #[must_use]
    pub fn advise(self, advice: impl Display) -> Self {
        Self { message: format!("{}\n{advice}", self.message), ..self }
    }

    pub(super) fn report(self) -> ExitCode {
        // The message may quote an argument, and people paste a key where a file's name belongs.
        output::notice(format_args!("error: {}", credentials::redact(&self.message)));
        ExitCode::from(self.status)
    }
}

macro_rules! refusals {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::refused(error)
            }
        }
    )*};
}

refusals!(DraftError, std::io::Error);

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unreachable(_) | StoreError::Unreplicated => Self::unreachable(error),
            _ => Self::refused(error),
        }
    }
}

impl From<AuditError> for Failure {
    fn from(error: AuditError) -> Self {
        match error {
            AuditError::Failed(error) => error.into(),
            AuditError::TakedownNotInLog { .. } => Self::refused(error),
        }
    }
}

impl From<client::Error> for Failure {
    fn from(error: client::Error) -> Self {
        match error {
            client::Error::Address | client::Error::Access(_) => Self::usage(error),
            client::Error::Unreachable { .. } => Self::unreachable(error),
            client::Error::Refused(problem) => problem.into(),
            client::Error::KeyChanged { .. } => Self::refused(format_args!(
                "{error}\nIf its operator confirms the new key, pin it by running this again with \
                 --log-key and that key"
            )),
            _ => Self::refused(error),
        }
    }
}

/// A code's remedy is usually written for callers of the API, so it is shown only for the few codes
/// where it helps on the command line.
impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        match problem.code() {
            Some(code @ (Code::NotAdmitted | Code::Revoked | Code::Expired | Code::Banned)) => {
                Self::refused(format_args!("{problem} {}", code.remedy()))
            }
            Some(Code::Unauthorized) => Self::refused(problem).advise(
                "Give a token in CAIRN_TOKEN or --token-file, and a proxy's login in --header. They \
                 go only to --server or --follow, and a variable only to CAIRN_SERVER if that is set",
            ),
            _ => Self::refused(problem),
        }
    }
}
