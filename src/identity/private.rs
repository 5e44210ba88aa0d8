use std::fmt;

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signer, SigningKey};

use super::{Key, Signature};

const SECRET_PREFIX: &str = "cairn-secret-";

/// A private Ed25519 key. Its `Debug` shows only the public half.
#[derive(Clone)]
pub struct Identity(SigningKey);

/// Why a private key could not be read. No variant quotes the input.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IdentityError {
    #[error("not an Ed25519 private key in PKCS#8 PEM or OpenSSH form")]
    NotAKey,
    #[error("the key has a passphrase: give Cairn an unencrypted copy, or a key of its own")]
    Encrypted,
    #[error("not a hosted secret: it is cairn-secret- followed by 72 hex digits")]
    NotASecret,
    #[error("the secret's checksum is wrong: copy it again, whole")]
    Checksum,
}

impl Identity {
    /// A new key from the operating system's random source.
    pub fn generate() -> std::io::Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self::from_seed(seed))
    }

    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// Reads the text of a key file: PKCS#8 as `openssl genpkey` writes it, or OpenSSH.
    pub fn from_pem(pem: &str) -> Result<Self, IdentityError> {
        let pem = pem.trim_start_matches('\u{feff}').trim();
        if pem.starts_with("-----BEGIN ENCRYPTED") {
            return Err(IdentityError::Encrypted);
        }
        if !pem.starts_with("-----BEGIN OPENSSH") {
            return SigningKey::from_pkcs8_pem(pem).map(Self).map_err(|_| IdentityError::NotAKey);
        }
        let file = ssh_key::PrivateKey::from_openssh(pem).map_err(|_| IdentityError::NotAKey)?;
        if file.is_encrypted() {
            return Err(IdentityError::Encrypted);
        }
        let pair = file.key_data().ed25519().ok_or(IdentityError::NotAKey)?;
        Ok(Self::from_seed(pair.private.to_bytes()))
    }

    /// PKCS#8 version 1, without the public key: OpenSSL 3.0 cannot read version 2.
    pub fn to_pem(&self) -> String {
        let pair = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        pair.to_pkcs8_pem(LineEnding::LF).expect("32 bytes always encode").to_string()
    }

    /// Reads a hosted secret: the prefix, the seed in hex, and four bytes of its BLAKE3 hash.
    pub(crate) fn from_secret(secret: &str) -> Result<Self, IdentityError> {
        let digits = secret.trim().strip_prefix(SECRET_PREFIX).ok_or(IdentityError::NotASecret)?;
        let [seed @ .., a, b, c, d]: [u8; 36] =
            hex::FromHex::from_hex(digits).map_err(|_| IdentityError::NotASecret)?;
        if [a, b, c, d] != checksum(&seed) {
            return Err(IdentityError::Checksum);
        }
        Ok(Self::from_seed(seed))
    }

    /// Whether this is, or was meant to be, a hosted secret.
    pub(crate) fn looks_like_secret(text: &str) -> bool {
        text.contains(SECRET_PREFIX)
    }

    pub(crate) fn to_secret(&self) -> String {
        let seed = self.0.to_bytes();
        format!("{SECRET_PREFIX}{}{}", hex::encode(seed), hex::encode(checksum(&seed)))
    }

    pub fn key(&self) -> Key {
        Key::from_bytes(self.0.verifying_key().to_bytes())
    }

    pub fn sign(&self, message: &[u8]) -> Signature {
        Signature::from_bytes(self.0.sign(message).to_bytes())
    }
}

fn checksum(seed: &[u8; 32]) -> [u8; 4] {
    let [a, b, c, d, ..] = *blake3::hash(seed).as_bytes();
    [a, b, c, d]
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Identity").field(&self.key()).finish()
    }
}
