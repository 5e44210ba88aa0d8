//! C2SP signed notes: lines of text, an empty line, and then a line for each signature.
//!
//! A signature's line is `— NAME BASE64`. Its bytes are four that identify the key, and then the
//! signature over the text, last line feed included.

use base64::prelude::*;
use sha2::{Digest, Sha256};

const MAX_BYTES: usize = 1_000_000;
const MAX_SIGNATURES: usize = 100;

/// Tells apart keys that have one name.
pub type KeyId = [u8; 4];

/// A note that is well formed. None of its signatures has been checked.
pub struct Note<'a> {
    pub text: &'a str,
    signatures: Vec<SignatureLine<'a>>,
}

struct SignatureLine<'a> {
    name: &'a str,
    id: KeyId,
    signature: Vec<u8>,
}

impl<'a> Note<'a> {
    pub fn parse(note: &'a str) -> Option<Self> {
        if note.len() > MAX_BYTES || note.bytes().any(|byte| byte < b' ' && byte != b'\n') {
            return None;
        }
        let gap = note.rfind("\n\n")?;
        let (text, lines) = (&note[..=gap], note[gap + 2..].strip_suffix('\n')?.split('\n'));
        let signatures: Vec<_> = lines.map(SignatureLine::parse).collect::<Option<_>>()?;
        (signatures.len() <= MAX_SIGNATURES).then_some(Self { text, signatures })
    }

    /// The first signature that claims to be this key's.
    pub fn signature_by(&self, name: &str, id: KeyId) -> Option<&[u8]> {
        let line = self.signatures.iter().find(|line| line.name == name && line.id == id)?;
        Some(&line.signature)
    }
}

impl<'a> SignatureLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        let (id, signature) = bytes.split_first_chunk()?;
        let is_sound = is_key_name(name) && !signature.is_empty();
        is_sound.then(|| Self { name, id: *id, signature: signature.to_vec() })
    }
}

/// A note with one signature.
pub fn write(text: &str, name: &str, id: KeyId, signature: &[u8]) -> String {
    format!("{text}\n— {name} {}\n", BASE64_STANDARD.encode([&id, signature].concat()))
}

pub fn is_key_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|it: char| it == '+' || it.is_whitespace())
}

/// `tagged` is a byte for the algorithm, and then the public key.
pub fn key_id(name: &str, tagged: &[u8]) -> KeyId {
    let hash = Sha256::digest([name.as_bytes(), b"\n", tagged].concat());
    *hash.first_chunk().expect("a hash has 32 bytes")
}
