//! One file that proves a record was logged, with no server at hand:
//!
//! ```text
//! {"format":"cairn-bundle/1","log_key":"…","name":"…","record":{…},"entries":[…],"proofs":[…]}
//! ```
//!
//! Each proof is a C2SP `tlog-proof` for the entry in the same place.

use serde::{Deserialize, Serialize};

use super::{Error, SignedRecord};
use crate::log::{Checkpoint, Entry, InclusionProof, LogKey};
use crate::record::{Name, Record, without_mark};

/// A record whose hash, signatures and inclusion in a log have been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Bundle {
    pub(super) log_key: LogKey,
    pub(super) signed: SignedRecord,
    pub(super) proofs: Vec<InclusionProof>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    format: String,
    log_key: LogKey,
    name: Name,
    record: Record,
    entries: Vec<Entry>,
    proofs: Vec<String>,
}

impl Bundle {
    pub(crate) const FORMAT: &str = "cairn-bundle/1";

    /// Reads and checks a bundle, offline. Anyone can start a log, so compare
    /// [`Bundle::log_key`] with a key that you trust.
    pub fn open(json: &[u8]) -> Result<Self, Error> {
        let refuse = |why: &dyn std::fmt::Display| Error::unverified("not a valid bundle", why);
        let Written { format, log_key, name, record, entries, proofs } =
            serde_json::from_slice(without_mark(json)).map_err(|why| refuse(&why))?;
        if format != Self::FORMAT {
            return Err(refuse(&format_args!("its format is not {}", Self::FORMAT)));
        }
        if proofs.len() != entries.len() {
            return Err(refuse(&"it must have one proof for each entry"));
        }
        let signed = SignedRecord::check(name, record, entries)?;
        let proofs = signed.entries().iter().zip(&proofs).map(|(entry, proof)| {
            InclusionProof::open(proof, &log_key, entry)
                .map_err(|why| Error::entry(entry.index, why))
        });
        let proofs: Vec<_> = proofs.collect::<Result<_, _>>()?;
        if proofs.iter().any(|proof| proof.checkpoint() != proofs[0].checkpoint()) {
            return Err(refuse(&"its proofs must lead to one checkpoint"));
        }
        Ok(Self { log_key, signed, proofs })
    }

    pub fn signed(&self) -> &SignedRecord {
        &self.signed
    }

    pub fn log_key(&self) -> &LogKey {
        &self.log_key
    }

    /// The checkpoint that every proof leads to.
    pub fn checkpoint(&self) -> &Checkpoint {
        self.proofs[0].checkpoint()
    }
}

impl Serialize for Bundle {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = Written {
            format: Self::FORMAT.into(),
            log_key: self.log_key.clone(),
            name: self.signed.record().name(),
            record: self.signed.record().clone(),
            entries: self.signed.entries().to_vec(),
            proofs: self.proofs.iter().map(InclusionProof::to_string).collect(),
        };
        written.serialize(serializer)
    }
}
