//! The transparency log: entries, the RFC 6962 tree over them, and its C2SP checkpoints, tiles
//! and proofs.
//!
//! An [`Entry`] says that a key signed a record. Its bytes are both the publisher's receipt and a
//! leaf of the tree. A leaf holds no record text, so erasing a record leaves every proof valid.

mod checkpoint;
mod entry;
mod note;
mod policy;
mod proof;
#[cfg(test)]
mod tests;
pub(crate) mod tile;
pub(crate) mod tree;

pub(crate) use checkpoint::LogSigner;
pub use checkpoint::{Checkpoint, CheckpointError, LogKey};
pub use entry::{Entry, EntryError, Time};
pub(crate) use policy::{Policy, SignedPolicy};
pub use proof::{InclusionProof, ProofError};
