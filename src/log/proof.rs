//! Inclusion proofs in the C2SP `tlog-proof` format: a header, `index N`, one hash a line, an
//! empty line, and the signed checkpoint.

use std::fmt;

use tlog_tiles::Hash;

use super::{Checkpoint, CheckpointError, Entry, LogKey};

const HEADER: &str = "c2sp.org/tlog-proof@v1";

/// A path from one leaf to a signed root.
#[derive(Debug, Clone, PartialEq)]
pub struct InclusionProof {
    index: u64,
    path: Vec<Hash>,
    checkpoint: Checkpoint,
}

/// Why a proof was not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProofError {
    #[error("the proof is malformed")]
    Malformed,
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error("the proof does not place entry {0} in the log")]
    NotIncluded(u64),
}

impl InclusionProof {
    pub(crate) fn new(index: u64, path: Vec<Hash>, checkpoint: Checkpoint) -> Self {
        Self { index, path, checkpoint }
    }

    /// Parses a proof and verifies that it places `entry` in the log that `key` signs.
    pub fn open(text: &str, key: &LogKey, entry: &Entry) -> Result<Self, ProofError> {
        let read = || {
            let (head, note) = text.strip_prefix(HEADER)?.strip_prefix('\n')?.split_once("\n\n")?;
            let mut lines = head.lines().skip_while(|line| line.starts_with("extra "));
            let index = lines.next()?.strip_prefix("index ")?.parse().ok()?;
            let path: Option<_> = lines.map(|line| Hash::parse_hash(line).ok()).collect();
            Some((index, path?, note))
        };
        let (index, path, note) = read().ok_or(ProofError::Malformed)?;
        let proof = Self { index, path, checkpoint: Checkpoint::open(note, key)? };
        proof.verify(entry).map(|()| proof)
    }

    pub(crate) fn verify(&self, entry: &Entry) -> Result<(), ProofError> {
        let (size, root) = (self.checkpoint.size(), self.checkpoint.root());
        match tlog_tiles::check_record(&self.path, size, root, self.index, entry.leaf()) {
            Ok(()) if self.index == entry.index => Ok(()),
            _ => Err(ProofError::NotIncluded(entry.index)),
        }
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }
}

impl fmt::Display for InclusionProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}\nindex {}", self.index)?;
        self.path.iter().try_for_each(|hash| writeln!(f, "{hash}"))?;
        write!(f, "\n{}", self.checkpoint.as_str())
    }
}
