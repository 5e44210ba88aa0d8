//! Faults that can be seen only by comparing entries across the whole log. Every proof still holds,
//! so a copy that has them can be exported and restored.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use serde::Serialize;

use crate::record::Kind;
use crate::wire::FeedItem;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "finding", rename_all = "lowercase")]
pub enum Finding {
    /// The entry still has its record, which was taken down.
    Unerased { index: u64, takedown: u64 },
    /// The gate let one key sign one record twice.
    Repeated { index: u64, first: u64 },
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unerased { index, takedown } => write!(
                f,
                "entry {index}: its record is still there, though entry {takedown} took it down"
            ),
            Self::Repeated { index, first } => {
                write!(f, "entry {index}: it repeats the name and signer of entry {first}")
            }
        }
    }
}

/// Keeps 32 bytes for each entry. Names and keys are stored as short hashes with a random key, so
/// nobody can prepare a collision.
#[derive(Default)]
pub struct FindingCollector {
    hasher: RandomState,
    entries: Vec<Seen>,
    /// Each takedown's subject, and its index.
    takedowns: Vec<(u64, u64)>,
}

struct Seen {
    name: u64,
    signer: u64,
    /// It has a record that a takedown would erase.
    has_text: bool,
    index: u64,
}

impl FindingCollector {
    pub fn note(&mut self, FeedItem { entry, content, .. }: &FeedItem) {
        self.entries.push(Seen {
            name: self.hasher.hash_one(entry.name),
            signer: self.hasher.hash_one(entry.signer),
            has_text: content.record().is_some() && entry.can_be_erased(),
            index: entry.index,
        });
        let takedown = content.record().filter(|record| record.kind() == Some(Kind::Takedown));
        if let Some(subject) = takedown.and_then(|takedown| takedown.subject()) {
            self.takedowns.push((self.hasher.hash_one(subject), entry.index));
        }
    }

    pub fn findings(mut self) -> Vec<Finding> {
        self.entries.sort_unstable_by_key(|seen| (seen.name, seen.signer, seen.index));
        let mut findings = Vec::new();
        for alike in self.entries.chunk_by(|a, b| (a.name, a.signer) == (b.name, b.signer)) {
            let repeat =
                |seen: &Seen| Finding::Repeated { index: seen.index, first: alike[0].index };
            findings.extend(alike[1..].iter().map(repeat));
        }
        self.takedowns.sort_unstable();
        self.takedowns.dedup_by_key(|(subject, _)| *subject);
        for (subject, takedown) in self.takedowns {
            let from = self.entries.partition_point(|seen| seen.name < subject);
            let signed = self.entries[from..].iter().take_while(|seen| seen.name == subject);
            let first = signed.filter(|seen| seen.has_text).map(|seen| seen.index).min();
            findings.extend(first.map(|index| Finding::Unerased { index, takedown }));
        }
        findings.sort_unstable();
        findings
    }
}
