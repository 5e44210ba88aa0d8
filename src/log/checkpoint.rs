//! Signed statements of the log's size and root, as C2SP signed notes:
//!
//! ```text
//! example.com/log
//! 70000
//! o5IPun8jmgcam9EHIfE0Gt3vuu3ttBx+JEN6nRa98Ao=
//!
//! — example.com/log Hd5FMd2R7aSB3M8sg4eRFzRMjCMK…
//! ```

use std::fmt;
use std::str::FromStr;

use base64::prelude::*;
use tlog_tiles::Hash;

use super::note::{self, KeyId, Note};
use crate::identity::{Identity, Key, Signature};
use crate::plumbing::spelled::spelled_as_string;

/// The byte that marks a note key as Ed25519.
const ED25519: u8 = 1;
/// Far beyond any real log, and low enough that the tree's index arithmetic cannot overflow.
const MAX_SIZE: u64 = 1 << 48;

/// A log's origin and public key. It is spelled as a verifier key: `origin+id+base64`.
#[derive(Clone, PartialEq, Eq)]
pub struct LogKey {
    origin: String,
    key: Key,
}

/// Why a checkpoint, or the key to check it with, was not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    #[error("not a log key: it looks like example.com/log+1dde4531+ATtq…, as at /log/key")]
    Key,
    #[error("the checkpoint is malformed")]
    Malformed,
    #[error("the checkpoint is not signed by the log's key")]
    Signature,
    #[error("the checkpoint belongs to another log")]
    Origin,
}

impl LogKey {
    pub(crate) fn new(origin: String, key: Key) -> Result<Self, CheckpointError> {
        let valid = note::is_key_name(&origin) && !origin.contains(char::is_control);
        valid.then_some(Self { origin, key }).ok_or(CheckpointError::Key)
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// What vouches and takedowns name in their `commons` field.
    pub fn key(&self) -> Key {
        self.key
    }

    /// The text of a note, if this key signed it. Other signatures are skipped.
    pub(super) fn signed_text<'a>(&self, note: &'a str) -> Result<&'a str, CheckpointError> {
        let parsed = Note::parse(note).ok_or(CheckpointError::Malformed)?;
        let claimed = parsed.signature_by(&self.origin, self.id());
        let signature = claimed.and_then(|bytes| bytes.try_into().ok()).map(Signature::from_bytes);
        let is_signed = signature.is_some_and(|it| self.key.signed(parsed.text.as_bytes(), &it));
        is_signed.then_some(parsed.text).ok_or(CheckpointError::Signature)
    }

    fn tagged(&self) -> Vec<u8> {
        [&[ED25519][..], self.key.as_bytes()].concat()
    }

    fn id(&self) -> KeyId {
        note::key_id(&self.origin, &self.tagged())
    }
}

impl fmt::Display for LogKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (id, key) = (hex::encode(self.id()), BASE64_STANDARD.encode(self.tagged()));
        write!(f, "{}+{id}+{key}", self.origin)
    }
}

impl FromStr for LogKey {
    type Err = CheckpointError;

    fn from_str(text: &str) -> Result<Self, CheckpointError> {
        let text = text.trim();
        let read = || {
            let (origin, rest) = text.split_once('+')?;
            let tagged = BASE64_STANDARD.decode(rest.split_once('+')?.1).ok()?;
            let key = Key::from_bytes(tagged.get(1..)?.try_into().ok()?);
            Self::new(origin.to_owned(), key).ok()
        };
        // Printing it back checks the id and the algorithm.
        read().filter(|key| key.to_string() == text).ok_or(CheckpointError::Key)
    }
}

spelled_as_string!(LogKey, LogKey::from_str, "^[^+ ]+\\+[0-9a-f]{8}\\+[A-Za-z0-9+/]{44}$");

/// A checkpoint whose signature has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    note: String,
    size: u64,
    root: Hash,
}

impl Checkpoint {
    /// Parses a signed note and verifies that `key` signed it. Other signatures are skipped.
    pub fn open(note: &str, key: &LogKey) -> Result<Self, CheckpointError> {
        let body = tlog_tiles::Checkpoint::from_bytes(key.signed_text(note)?.as_bytes())
            .ok()
            .filter(|body| body.size() <= MAX_SIZE)
            .ok_or(CheckpointError::Malformed)?;
        if body.origin() != key.origin {
            return Err(CheckpointError::Origin);
        }
        Ok(Self { note: note.to_owned(), size: body.size(), root: *body.hash() })
    }

    /// How many entries it covers.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn root(&self) -> Hash {
        self.root
    }

    /// The signed note.
    pub fn as_str(&self) -> &str {
        &self.note
    }
}

/// The private half of a [`LogKey`].
pub(crate) struct LogSigner {
    key: LogKey,
    identity: Identity,
}

impl LogSigner {
    /// `None` if `identity` is not this log's.
    pub fn new(key: LogKey, identity: Identity) -> Option<Self> {
        (identity.key() == key.key).then_some(Self { key, identity })
    }

    /// Ed25519 is deterministic, so one size always gives the same bytes, on any server.
    pub fn sign(&self, size: u64, root: Hash) -> Checkpoint {
        let body = tlog_tiles::Checkpoint::new(&self.key.origin, size, root, "");
        let body = body.expect("a log key's origin is valid").to_bytes();
        Checkpoint { note: self.sign_text(&String::from_utf8_lossy(&body)), size, root }
    }

    pub(super) fn sign_text(&self, text: &str) -> String {
        let signature = self.identity.sign(text.as_bytes());
        note::write(text, &self.key.origin, self.key.id(), signature.as_bytes())
    }
}
