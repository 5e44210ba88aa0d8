//! Whole copies of a commons: reading one from its store, writing an export, and restoring one.
//! Each is an audit that does something with the entries as they pass.

mod export;
mod restore;
mod stored;

pub use self::export::export;
pub use self::restore::restore;
pub use self::stored::{as_signed, as_stored};
use crate::client::Error;
use crate::store::StoreError;

/// The store's messages name the place and the remedy, and its types are not public.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Unverified(error.to_string())
    }
}
