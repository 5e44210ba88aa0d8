use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use ed25519_dalek::VerifyingKey;
use quick_cache::sync::Cache;

use super::Signature;
use crate::plumbing::spelled::spelled_as_string;

const DID_PREFIX: &str = "did:key:z";
const DID_LENGTH: usize = 56;
/// The multicodec tag of an Ed25519 public key.
const MULTICODEC: [u8; 2] = [0xed, 0x01];

/// An Ed25519 public key. It prints as a `did:key`, and parses from that or from 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u8; 32]);

/// Why some text is not a usable key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    #[error("not an Ed25519 key: give did:key:z6Mk… (56 characters) or 64 hex digits")]
    Spelling,
    #[error("not a point on the Ed25519 curve: check the key for a typing mistake")]
    NotOnCurve,
    #[error("a weak key, for which anyone can sign: make a new one")]
    Weak,
}

impl Key {
    pub(crate) const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Whether this key made `signature` over `message`, by the strict rules that refuse weak
    /// keys and malleable signatures.
    #[must_use]
    pub fn signed(&self, message: &[u8], signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(signature.as_bytes());
        self.point().is_ok_and(|point| point.verify_strict(message, &signature).is_ok())
    }

    /// Decoding costs a tenth as much as checking a signature, and the same keys sign again and
    /// again, so the usable ones are remembered.
    fn point(&self) -> Result<VerifyingKey, KeyError> {
        static POINTS: LazyLock<Cache<Key, VerifyingKey>> = LazyLock::new(|| Cache::new(4_096));
        POINTS.get_or_insert_with(self, || match VerifyingKey::from_bytes(&self.0) {
            Err(_) => Err(KeyError::NotOnCurve),
            Ok(point) if point.is_weak() => Err(KeyError::Weak),
            Ok(point) => Ok(point),
        })
    }

    /// The end of the `did:key`, to show beside a name. Every key starts alike; 12 base58 digits
    /// are 70 bits, which is too many to imitate.
    pub fn fingerprint(&self) -> String {
        self.to_string().split_off(DID_LENGTH - 12)
    }

    /// Decodes a `did:key` without the curve arithmetic of `from_str`. That suits keys read back
    /// from a log: [`Key::signed`] refuses a bad one anyway.
    pub(crate) fn from_did(text: &str) -> Result<Self, KeyError> {
        let digits = text.strip_prefix(DID_PREFIX).filter(|_| text.len() == DID_LENGTH);
        let mut tagged = [0; 34];
        match (digits.map(|digits| bs58::decode(digits).onto(&mut tagged)), tagged) {
            (Some(Ok(34)), [a, b, key @ ..]) if [a, b] == MULTICODEC => Ok(Self(key)),
            _ => Err(KeyError::Spelling),
        }
    }
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = text.trim();
        let key = hex::FromHex::from_hex(text).map(Self).or_else(|_| Self::from_did(text))?;
        key.point().map(|_| key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        thread_local! {
            /// Base58 is slow, and a page or an entry spells one key again and again.
            static LAST: Cell<Option<(Key, String)>> = const { Cell::new(None) };
        }
        let spell = || bs58::encode([&MULTICODEC[..], &self.0].concat()).into_string();
        let known = LAST.take().filter(|(key, _)| key == self);
        let (key, digits) = known.unwrap_or_else(|| (*self, spell()));
        let written = write!(f, "{DID_PREFIX}{digits}");
        LAST.set(Some((key, digits)));
        written
    }
}

spelled_as_string!(Key, Key::from_did, "^did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}$");
