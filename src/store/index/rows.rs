//! The index's keys. Keys are sled's cost, so a lesson with no links takes just one.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::identity::Key;
use crate::log::Entry;
use crate::record::{Kind, Name};
use crate::standing::{Shared, Topic};
use crate::store::StoreError;

/// Raise this with any change to what is stored.
const LAYOUT: u32 = 6;
/// An index of another version is rebuilt.
pub static VERSION: LazyLock<u32> = LazyLock::new(|| Kind::table_digest() ^ LAYOUT);
pub const MARK_KEY: &[u8] = &[0];

/// Where a value lives. The last three are lists of acts, whose keys go on with each act's position and index.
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
    Declaration(Key),
    /// A bit for each topic about this record or key that has acts. Most have none, and sled copies
    /// a whole page to scan even an empty list.
    Topics([u8; 32]),
    Acts(Topic),
    /// Takedowns, each under the name of what it erased.
    Erasures,
    /// Entries whose lines were damaged when they were indexed, so that their effects are missing.
    Unread,
}

impl Place {
    /// A tag, and then what the row is about. Caches [rely on](crate::store::Changes) that order.
    pub fn key(self) -> Vec<u8> {
        let key = |tag: u8, parts: &[&[u8]]| [&[&[tag][..]], parts].concat().concat();
        match self {
            Self::Leaves(tile) => key(1, &[&tile.to_be_bytes()]),
            Self::LatestLeaves(place) => key(2, &[&[place]]),
            Self::Record(name) => key(3, &[name.as_bytes()]),
            Self::Signature(name, by) => key(4, &[name.as_bytes(), by.as_bytes()]),
            Self::Binding(digest) => key(5, &[&digest]),
            Self::Declaration(signer) => key(6, &[signer.as_bytes()]),
            Self::Topics(subject) => key(7, &[&subject]),
            Self::Acts(topic) => {
                let TopicKey { number, subject, by } = topic.into();
                key(8, &[&subject, &[number], by.as_ref().map_or(&[], |by| by.as_bytes())])
            }
            Self::Erasures => key(9, &[]),
            Self::Unread => key(10, &[]),
        }
    }
}

/// A topic, taken apart.
pub struct TopicKey {
    /// Below 128.
    pub number: u8,
    pub subject: [u8; 32],
    by: Option<Key>,
}

impl From<Topic> for TopicKey {
    fn from(topic: Topic) -> Self {
        let shared = |first: u8, list: &Shared, by| {
            let (number, subject) = parts_of(list);
            Self { number: first + number, subject: *subject, by }
        };
        let (number, subject, by) = match &topic {
            Topic::Links(name, link) => (*link as u8, name.as_bytes(), None),
            Topic::Cosigners(name) => (4, name.as_bytes(), None),
            Topic::Predecessors(name) => (5, name.as_bytes(), None),
            Topic::Chain(name) => (6, name.as_bytes(), None),
            Topic::Branches(name) => (7, name.as_bytes(), None),
            Topic::Trials(name) => (8, name.as_bytes(), None),
            Topic::Takedowns(name) => (9, name.as_bytes(), None),
            Topic::DelegatesMadeBy(name) => (10, name.as_bytes(), None),
            Topic::Profiles(key) => (11, key.as_bytes(), None),
            Topic::HostedProfiles(key) => (12, key.as_bytes(), None),
            Topic::Revocations(key) => (13, key.as_bytes(), None),
            Topic::Handovers(key) => (14, key.as_bytes(), None),
            Topic::Bans(key) => (15, key.as_bytes(), None),
            Topic::CosignedBy(key) => (16, key.as_bytes(), None),
            Topic::CosignedFor(key) => (17, key.as_bytes(), None),
            Topic::TriedBy(key) => (18, key.as_bytes(), None),
            Topic::ErasedFrom(key) => (19, key.as_bytes(), None),
            Topic::Vouches { by, of } => (20, of.as_bytes(), Some(*by)),
            Topic::VouchesBy(key) => (21, key.as_bytes(), None),
            Topic::VouchesFor(key) => (22, key.as_bytes(), None),
            Topic::Delegations { by, to } => (23, to.as_bytes(), Some(*by)),
            Topic::DelegationsBy(key) => (24, key.as_bytes(), None),
            Topic::DelegationsTo(key) => (25, key.as_bytes(), None),
            Topic::Namesakes(look) => (26, look, None),
            Topic::Fingerprint(hash) => (27, hash, None),
            Topic::ErasedText(hash) => (28, hash, None),
            Topic::By(list, author) => return shared(64, list, Some(*author)),
            Topic::Authors(list) => return shared(96, list, None),
        };
        Self { number, subject: *subject, by }
    }
}

/// A number below 32, and the list's subject.
fn parts_of(list: &Shared) -> (u8, &[u8; 32]) {
    match list {
        Shared::Cosigners(name) => (0, name.as_bytes()),
        Shared::Successors(name) => (1, name.as_bytes()),
        Shared::Retractions(name) => (2, name.as_bytes()),
        Shared::Attestations(name) => (3, name.as_bytes()),
        Shared::Disputes(chain) => (4, chain.as_bytes()),
        Shared::Fixes(chain) => (5, chain.as_bytes()),
        Shared::Reproductions(chain) => (6, chain.as_bytes()),
        Shared::Synced(hash) => (7, hash),
        Shared::Collection(hash) => (8, hash),
        Shared::ErasedText(hash) => (9, hash),
        Shared::Trials { of, verdict, has_warning } => {
            (10 + 2 * *verdict as u8 + u8::from(*has_warning), of)
        }
    }
}

/// A short name for a topic, for the catalog. Two that share one only cause needless work.
pub fn topic_id(topic: Topic) -> u64 {
    let hash = blake3::hash(&Place::Acts(topic).key());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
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
        Self { version: *VERSION, digest: 0, log_key: String::new(), last: None }
    }

    pub fn size(&self) -> u64 {
        self.last.as_ref().map_or(0, |last| last.index + 1)
    }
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
