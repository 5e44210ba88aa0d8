//! Ed25519 keys and signatures.
//!
//! A [`Key`] is a public key, spelled as a `did:key`. An [`Identity`] holds the private half.
//! A [`Signature`] covers a record's bytes themselves, not their hash, so `openssl` can check it.

mod key;
mod private;
mod signature;
#[cfg(test)]
mod tests;

pub use key::{Key, KeyError};
pub use private::{Identity, IdentityError};
pub use signature::{Signature, SignatureError};
