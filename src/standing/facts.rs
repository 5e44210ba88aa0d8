//! What a judge needs to know of the log. None of it is a record's text, so it may be kept where a
//! takedown does not reach.

use crate::identity::Key;
use crate::log::{Entry, Time};
use crate::record::synced::SyncPath;
use crate::record::{Kind, Name};

pub trait Facts {
    type Error;

    fn held(&self, name: Name) -> Result<Option<Held>, Self::Error>;
    fn declaration(&self, key: Key) -> Result<Option<Declaration>, Self::Error>;
    /// All that was filed under a topic, oldest first. It may include the acts of records that were
    /// erased later, which a rebuild would never see. So a judge passes over those.
    fn acts(&self, topic: Topic) -> Result<Vec<Act>, Self::Error>;

    /// At most `most` of those, going back from entry `until`. Strangers can lengthen any list.
    fn latest_acts(&self, topic: Topic, until: u64, most: usize) -> Result<Vec<Act>, Self::Error> {
        let acts = self.acts(topic)?.into_iter().rev();
        Ok(acts.filter(|act| act.index <= until).take(most).collect())
    }
}

/// An entry, with what it says on one topic.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Act {
    pub index: u64,
    /// The entry's record, unless the topic says otherwise.
    pub name: Name,
    pub signer: Key,
    pub time: Time,
    pub detail: Detail,
}

impl From<&Entry> for Act {
    fn from(&Entry { index, name, signer, time, .. }: &Entry) -> Self {
        Self { index, name, signer, time, detail: Detail::Nothing }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    Nothing,
    Attested(Attested),
    Tried {
        verdict: Tried,
        suite: Option<u32>,
        has_warning: bool,
    },
    /// A vouch's or a delegation's subject, or the parent that a takedown keeps.
    Key(Key),
    Until(Time),
    Retired,
    Compromised {
        since: Option<Time>,
    },
    /// A server has handled the key.
    Hosted,
    /// A takedown says that its subject superseded this.
    Kept,
    /// A takedown refuses its subject's text only from those who signed that.
    SignersOnly,
}

/// An attestation's verdict. Bad news sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attested {
    Disputed,
    /// A later release's word.
    Unknown,
    Confirmed,
}

/// A trial's verdict, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tried {
    Duplicated,
    Lost,
    Stuck,
    /// A later release's word.
    Unknown,
    AsPromised,
    Once,
}

impl Attested {
    pub const ALL: [Self; 3] = [Self::Disputed, Self::Unknown, Self::Confirmed];

    pub fn word(self) -> Option<&'static str> {
        [Some("disputed"), None, Some("confirmed")][self as usize]
    }
}

impl Tried {
    pub const ALL: [Self; 6] =
        [Self::Duplicated, Self::Lost, Self::Stuck, Self::Unknown, Self::AsPromised, Self::Once];

    pub fn word(self) -> Option<&'static str> {
        [Some("duplicated"), Some("lost"), Some("stuck"), None, Some("as-promised"), Some("once")]
            [self as usize]
    }
}

/// A record that some entry has signed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Held {
    pub first: Act,
    pub kind: Option<Kind>,
    pub signers: u64,
    /// The record that a statement is about. An erased one's may or may not be known.
    pub subject: Option<Name>,
    /// The index of the entry that erased it.
    pub takedown: Option<u64>,
}

/// A key's first profile, which alone can name its parent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Declaration {
    pub profile: Act,
    pub parent: Option<Key>,
    /// The profile was erased before it was filed, so only its takedown can name the parent.
    pub was_erased: bool,
}

/// A way in which one lesson names another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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

/// A list of acts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A record's signatures after its first.
    Cosigners(Name),
    /// The first entries of lessons that name this one.
    Links(Name, Link),
    /// Each act names a record that supersedes this one, whoever signed it.
    Successors(Name),
    /// Each act names a record that this one supersedes.
    Predecessors(Name),
    Retractions(Name),
    Attestations(Name),
    Trials(Name),
    /// The signatures on the reproductions of a lesson.
    Reproductions(Name),
    ReproductionsBy {
        by: Key,
        of: Name,
    },
    Takedowns(Name),
    Profiles(Key),
    Revocations(Key),
    Bans(Key),
    CosignedBy(Key),
    TrialsBy(Key),
    Vouches {
        by: Key,
        of: Key,
    },
    VouchesBy(Key),
    VouchesFor(Key),
    Delegations {
        by: Key,
        to: Key,
    },
    DelegationsBy(Key),
    DelegationsTo(Key),
    /// Profiles whose names look alike, by a hash of that look.
    Namesakes([u8; 32]),
    /// The first profiles of keys with this fingerprint, by a hash of it.
    Fingerprint([u8; 32]),
    /// Anyone's signatures on the lessons with one `synced_from`, by a hash of it.
    Synced([u8; 32]),
    /// The same for every path in a collection, by a hash of its name.
    Collection([u8; 32]),
    /// The takedowns of lessons with one text, by a hash of its digest. Each act names what it erased.
    ErasedText([u8; 32]),
}

impl Topic {
    pub fn synced(path: &SyncPath) -> Self {
        Self::Synced(blake3::derive_key("cairn/1 synced path", path.as_str().as_bytes()))
    }

    pub fn collection(name: &str) -> Self {
        Self::Collection(blake3::derive_key("cairn/1 collection", name.as_bytes()))
    }

    pub fn erased_text(digest: u128) -> Self {
        Self::ErasedText(blake3::derive_key("cairn/1 erased text topic", &digest.to_be_bytes()))
    }

    /// The record that the list is about, if it is about one.
    pub fn record(self) -> Option<Name> {
        match self {
            Self::Cosigners(name)
            | Self::Links(name, _)
            | Self::Successors(name)
            | Self::Predecessors(name)
            | Self::Retractions(name)
            | Self::Attestations(name)
            | Self::Trials(name)
            | Self::Reproductions(name)
            | Self::ReproductionsBy { of: name, .. }
            | Self::Takedowns(name) => Some(name),
            _ => None,
        }
    }
}
