//! Why a command did not finish, and the exit status that says so.

use std::fmt::Display;
use std::process::ExitCode;

use super::output;
use crate::record::DraftError;
use crate::store::StoreError;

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

    /// Says which file or record it is about.
    #[must_use]
    pub fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    pub(super) fn report(self) -> ExitCode {
        output::notice(format_args!("error: {}", self.message));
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

refusals!(DraftError, StoreError, std::io::Error);
