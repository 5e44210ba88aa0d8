use std::fmt;
use std::str::FromStr;

use crate::plumbing::spelled::spelled_as_string;

/// The BLAKE3 hash of a record's bytes, spelled in 64 lowercase hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name([u8; 32]);

/// Some text is not a name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a record's name: give all 64 hex digits, or the address of the record's page")]
#[non_exhaustive]
pub struct NameError;

impl Name {
    /// The name that these bytes have.
    pub fn of(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    pub(crate) const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Reads a name as people give it: in either letter case, or as any address of its record.
    pub(crate) fn from_reference(text: &str) -> Result<Self, NameError> {
        let digits = match text.rsplit_once("/r/") {
            Some((_, page)) => {
                let path = page.split(['?', '#']).next().unwrap_or(page).trim_end();
                let path = path.trim_end_matches('/');
                let endings = [".json", ".md", "/index.html"];
                endings.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path)
            }
            None => text,
        };
        digits.trim().to_ascii_lowercase().parse()
    }

    /// Enough digits to tell records apart by eye.
    pub(crate) fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl FromStr for Name {
    type Err = NameError;

    /// Accepts the one spelling that `Display` gives.
    fn from_str(text: &str) -> Result<Self, NameError> {
        if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Err(NameError);
        }
        hex::FromHex::from_hex(text).map(Self).map_err(|_| NameError)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from_bytes(self.0).to_hex())
    }
}

spelled_as_string!(Name, Name::from_str, "^[0-9a-f]{64}$");
