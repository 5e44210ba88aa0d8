//! Records: what they hold, how a draft becomes one, and how they are named.
//!
//! A record is one flat JSON object of strings and lists of strings, serialised by RFC 8785:
//!
//! ```
//! use cairn::record::{Draft, Kind};
//!
//! let record = Draft::new(Kind::Postmortem).with("title", " T ").with("body", "B\r\n").normalise()?;
//! assert_eq!(record.as_str(), r#"{"body":"B","format":"cairn/1","kind":"postmortem","title":"T"}"#);
//! assert_eq!(record.name().to_string(), blake3::hash(record.as_bytes()).to_hex().as_str());
//! # Ok::<(), cairn::record::DraftError>(())
//! ```
//!
//! It holds no author, time or nonce, so a retry, a form and a file all arrive at one [`Name`].

mod canonical;
pub(crate) mod credentials;
mod date;
mod draft;
pub(crate) mod elements;
pub(crate) mod field;
mod file;
mod fingerprints;
mod json;
mod kind;
mod name;
mod normalise;
pub(crate) mod prose;
pub(crate) mod reproduction;
pub(crate) mod schema;
mod short_names;
pub(crate) mod similarity;
mod span;
pub(crate) mod synced;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
pub(crate) mod visible;

pub(crate) use canonical::Value;
pub use canonical::{Record, RecordError};
pub use draft::Draft;
pub(crate) use file::{
    COST_PROMPT, FIX_PROMPT, NoticeKind, check_format, fields_lost_without_kind, report,
};
pub use file::{FileDraft, FileError, read_file};
pub(crate) use fingerprints::Fingerprints;
pub(crate) use json::without_mark;
pub use kind::Kind;
pub use name::{Name, NameError};
pub(crate) use normalise::is_web_address;
pub use normalise::{DraftError, FieldError};
pub use span::Span;

/// The value of every record's `format` field.
pub const FORMAT: &str = "cairn/1";
/// The most bytes that a record may have.
pub const MAX_RECORD_BYTES: usize = 128 * 1024;
/// The most bytes that a draft may have, as a file or as a request.
pub const MAX_DRAFT_BYTES: usize = 1024 * 1024;
