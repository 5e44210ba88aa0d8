//! Whole copies of a commons: reading one from its store, writing an export, restoring one, and
//! repairing a store from one. Each is an audit that does something with the entries as they pass.

mod export;
mod repair;
mod restore;
mod stored;

pub use self::export::export;
pub use self::repair::repair;
pub use self::restore::{Loss, lost_by_restoring, restore};
pub use self::stored::{as_signed, as_stored};
use crate::client::Error;
use crate::store::StoreError;

/// `StoreError` is not public, so only its message is kept. That already says where the fault is,
/// and what to do.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unreachable(cause) => {
                Self::Unreachable { server: "PostgreSQL".into(), cause, retry_after: None }
            }
            StoreError::Unreplicated => {
                let cause = "it is not confirming commits, so a failover may yet lose the last \
                             entries. A running server can still be exported, with --server";
                let server = "PostgreSQL's synchronous standby".into();
                Self::Unreachable { server, cause: cause.into(), retry_after: None }
            }
            _ => Self::Unverified(error.to_string()),
        }
    }
}
