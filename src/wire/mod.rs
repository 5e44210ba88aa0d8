//! What clients and servers send each other: envelopes, problems, the lines of the feed, and each
//! reply of the API. The server, the client and the tools all use these.

mod collection;
mod description;
mod envelope;
mod event;
mod feed;
mod listing;
mod problem;
mod signer;
mod token;

pub(crate) use collection::{Collection, ErasedLesson, SyncedState, SyncedVersion};
pub(crate) use description::{
    Attestation, BatchReply, BatchResult, Caveats, Crowd, Description, Digest, Evidence, Page,
    Preview, Reach, Reproduced, SharedParent, Signature, Trial,
};
pub(crate) use envelope::KeyDigest;
pub use envelope::{Envelope, IdempotencyKey};
pub(crate) use event::{Event, Events, Occasion};
pub(crate) use feed::ExportHeader;
pub use feed::{Content, FeedItem};
pub(crate) use listing::{
    About, Backing, Brief, Found, OwnEntry, Passage, Results, Tally, TrustedTally, Verdict,
};
pub use problem::{Code, Problem};
pub use signer::{LookAlike, Signer};
pub(crate) use signer::{Standing, Void, VoidReason};
pub(crate) use token::{BadLine, Token, TokenError};

/// The most envelopes in one batch.
pub const MAX_BATCH_ITEMS: usize = 100;
/// The most bytes in one batch.
pub const MAX_BATCH_BYTES: usize = 16 * 1024 * 1024;
/// The most entries in one reply from the feed.
pub const MAX_FEED_ITEMS: usize = 1_000;
