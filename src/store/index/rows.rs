//! The index's keys and values. Keys are sled's cost, so a lesson with no links takes just one.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::identity::Key;
use crate::log::Entry;
use crate::record::{Kind, Name};
use crate::store::StoreError;

/// Raise this with any change to what is stored; an index of another version is rebuilt.
pub const VERSION: u32 = 3;
pub const MARK_KEY: &[u8] = &[0];

/// Where a value lives. The first seven hold one row. The others are lists of [`Mention`]s, whose
/// keys go on with the index of the entry that made each.
#[derive(Clone, Copy)]
pub enum Place {
    /// The leaf hashes of one full tile.
    Leaves(u64),
    /// The leaf hashes that one batch added to the unfinished tile, by where in it they begin.
    LatestLeaves(u8),
    Record(Name),
    /// The index of a co-signature. A first signature is in the record's own row.
    Signature(Name, Key),
    Binding([u8; 32]),
    Signer(Key),
    /// Some list about the record has a mention. Most records have none, and sled copies a whole
    /// page to scan even an empty list.
    Mentioned(Name),
    /// Takedowns, each under the name of what it erased.
    Erasures,
    /// Entries whose lines were damaged when they were indexed, so that their effects are missing.
    Unread,
    Cosigners(Name),
    CosignedBy(Key),
    /// With no way of linking given, this is the prefix of all links to the name.
    Links(Name, Option<Link>),
    /// Records, of the same sort as the name's, with which the key superseded it.
    Successors(Name, Key, Option<Kind>),
    Retractions(Name, Key),
    Revocations(Key),
    Profiles(Key),
    /// Profiles that say `custody: server`.
    HostedProfiles(Key),
    /// Profiles whose names look alike, by a hash of that look.
    Namesakes([u8; 32]),
    Attestations(Name),
    AttestationsBy(Name, Key),
    Trials(Name),
    VouchesFor(Key),
    /// With no subject, this is the prefix of all the key's vouches.
    VouchesBy(Key, Option<Key>),
}

impl Place {
    pub fn key(self) -> Vec<u8> {
        let key = |tag: u8, parts: &[&[u8]]| [&[&[tag][..]], parts].concat().concat();
        match self {
            Self::Leaves(tile) => key(1, &[&tile.to_be_bytes()]),
            Self::Record(name) => key(2, &[name.as_bytes()]),
            Self::Signature(name, by) => key(3, &[name.as_bytes(), by.as_bytes()]),
            Self::Binding(digest) => key(4, &[&digest]),
            Self::Signer(signer) => key(5, &[signer.as_bytes()]),
            Self::Cosigners(name) => key(6, &[name.as_bytes()]),
            Self::CosignedBy(by) => key(7, &[by.as_bytes()]),
            Self::Links(name, None) => key(8, &[name.as_bytes()]),
            Self::Links(name, Some(link)) => key(8, &[name.as_bytes(), &[link as u8]]),
            Self::Successors(name, by, kind) => {
                let sort = kind.map(|kind| if kind.is_lesson() { Kind::Postmortem } else { kind });
                key(9, &[name.as_bytes(), by.as_bytes(), &[kind_code(sort)]])
            }
            Self::Retractions(name, by) => key(10, &[name.as_bytes(), by.as_bytes()]),
            Self::Revocations(subject) => key(11, &[subject.as_bytes()]),
            Self::Profiles(by) => key(12, &[by.as_bytes()]),
            Self::HostedProfiles(by) => key(13, &[by.as_bytes()]),
            Self::Namesakes(look) => key(14, &[&look]),
            Self::Attestations(name) => key(15, &[name.as_bytes()]),
            Self::AttestationsBy(name, by) => key(16, &[name.as_bytes(), by.as_bytes()]),
            Self::Trials(name) => key(17, &[name.as_bytes()]),
            Self::VouchesFor(subject) => key(18, &[subject.as_bytes()]),
            Self::VouchesBy(by, None) => key(19, &[by.as_bytes()]),
            Self::VouchesBy(by, Some(subject)) => key(19, &[by.as_bytes(), subject.as_bytes()]),
            Self::Mentioned(name) => key(20, &[name.as_bytes()]),
            Self::LatestLeaves(place) => key(21, &[&[place]]),
            Self::Erasures => key(22, &[]),
            Self::Unread => key(23, &[]),
        }
    }

    /// The record that this list is about, if it is about one.
    pub fn about(self) -> Option<Name> {
        match self {
            Self::Cosigners(name)
            | Self::Links(name, _)
            | Self::Successors(name, ..)
            | Self::Retractions(name, _)
            | Self::Attestations(name)
            | Self::AttestationsBy(name, _)
            | Self::Trials(name) => Some(name),
            _ => None,
        }
    }
}

/// A way in which one lesson names another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Supersedes,
    Fixes,
    CausedBy,
    Related,
}

impl Link {
    pub const ALL: [Self; 4] = [Self::Supersedes, Self::Fixes, Self::CausedBy, Self::Related];

    pub fn field(self) -> &'static str {
        ["supersedes", "fixes", "caused_by", "related"][self as usize]
    }
}

/// How far the index has got. It is written in the same sled batch as the rows it covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub(super) version: u32,
    /// The XOR of every other row's [`digest`].
    pub(super) digest: u64,
    pub log_key: String,
    /// The last entry. Its line may be damaged by the time it is needed.
    pub last: Option<Entry>,
}

impl Mark {
    pub(super) fn empty() -> Self {
        Self { version: VERSION, digest: 0, log_key: String::new(), last: None }
    }

    pub fn size(&self) -> u64 {
        self.last.as_ref().map_or(0, |last| last.index + 1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RecordRow {
    /// The index of the name's first entry.
    pub first: u64,
    #[serde(with = "raw")]
    pub publisher: Key,
    pub signers: u64,
    pub takedown: Option<u64>,
    pub(super) kind: u8,
}

impl RecordRow {
    pub fn kind(&self) -> Option<Kind> {
        Kind::ALL.get(usize::from(self.kind)).copied()
    }
}

pub fn kind_code(kind: Option<Kind>) -> u8 {
    Kind::ALL.iter().position(|known| Some(*known) == kind).map_or(u8::MAX, |code| code as u8)
}

/// What an idempotency key last published.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub index: u64,
    #[serde(with = "raw")]
    pub name: Name,
    pub unix_time: i64,
}

/// A declared key's first profile, which alone can name who may revoke it.
#[derive(Serialize, Deserialize)]
pub struct SignerRow {
    #[serde(with = "raw")]
    pub first_profile: Name,
    pub parent: Option<[u8; 32]>,
}

/// An entry that bears on something else.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    pub index: u64,
    #[serde(with = "raw")]
    pub name: Name,
    #[serde(with = "raw")]
    pub signer: Key,
    /// Whether it is an attestation that disputes.
    pub disputes: bool,
    /// The key that a vouch is for.
    pub(super) vouched: Option<[u8; 32]>,
}

pub fn encode(row: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(row).expect("rows are plain data")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    postcard::from_bytes(bytes).map_err(|error| StoreError::Index(error.to_string()))
}

pub fn digest(key: &[u8], value: &[u8]) -> u64 {
    let (of_key, of_value) = (crc32fast::hash(key), crc32fast::hash(value));
    // CRCs are linear, so without the multiplication rows could trade values unnoticed.
    (u64::from(of_key) << 32 | u64::from(of_value)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Stores names and keys as their 32 bytes rather than as text.
mod raw {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Key, Name};

    pub trait Raw {
        fn bytes(&self) -> &[u8; 32];
        fn from(bytes: [u8; 32]) -> Self;
    }

    impl Raw for Name {
        fn bytes(&self) -> &[u8; 32] {
            self.as_bytes()
        }

        fn from(bytes: [u8; 32]) -> Self {
            Self::from_bytes(bytes)
        }
    }

    impl Raw for Key {
        fn bytes(&self) -> &[u8; 32] {
            self.as_bytes()
        }

        fn from(bytes: [u8; 32]) -> Self {
            Self::from_bytes(bytes)
        }
    }

    pub fn serialize<S: Serializer>(value: &impl Raw, serializer: S) -> Result<S::Ok, S::Error> {
        value.bytes().serialize(serializer)
    }

    pub fn deserialize<'de, T: Raw, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        Deserialize::deserialize(from).map(T::from)
    }
}
