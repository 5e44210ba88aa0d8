//! What clients and servers send each other: envelopes, problems, and the lines of the feed.

mod envelope;
mod feed;
mod problem;

pub(crate) use envelope::KeyDigest;
pub use envelope::{Envelope, IdempotencyKey};
pub(crate) use feed::ExportHeader;
pub use feed::{Content, FeedItem};
pub use problem::{Code, Problem};

/// The most envelopes in one batch.
pub const MAX_BATCH_ITEMS: usize = 100;
/// The most bytes in one batch.
pub const MAX_BATCH_BYTES: usize = 16 * 1024 * 1024;
/// The most entries in one reply from the feed.
pub const MAX_FEED_ITEMS: usize = 1_000;
