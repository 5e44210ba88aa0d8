use std::fmt;
use std::str::FromStr;

use base64::prelude::*;

use crate::plumbing::spelled::spelled_as_string;

/// An Ed25519 signature, spelled in padded standard base64.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature([u8; 64]);

/// Some text is not a signature.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a signature: give its 64 bytes in padded standard base64 (88 characters)")]
#[non_exhaustive]
pub struct SignatureError;

impl Signature {
    pub(crate) const fn from_bytes(bytes: [u8; 64]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; 64] {
        &self.0
    }
}

impl FromStr for Signature {
    type Err = SignatureError;

    /// White space is ignored, since `base64` and `openssl base64` wrap their output.
    fn from_str(text: &str) -> Result<Self, SignatureError> {
        let digits: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let bytes = BASE64_STANDARD.decode(digits).map_err(|_| SignatureError)?;
        bytes.try_into().map(Self).map_err(|_| SignatureError)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(self.0))
    }
}

spelled_as_string!(Signature, Signature::from_str, "^[A-Za-z0-9+/]{86}==$");
