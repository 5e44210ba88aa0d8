//! What a judge needs to know of the log. None of it is a record's text, so it may be kept where a
//! takedown does not reach.

use super::Topic;
use crate::identity::Key;
use crate::log::{Entry, Time};
use crate::record::{Kind, Name};

/// A list's acts, read only as they are asked for.
pub type Acts<'a, E> = Box<dyn Iterator<Item = Result<Act, E>> + 'a>;

/// Where to start in a list, and which way to go. An act's position is its entry's index, unless
/// its [`Topic`] says otherwise.
#[derive(Debug, Clone, Copy)]
pub enum Scan {
    From(u64),
    BackFrom(u64),
}

pub trait Facts {
    type Error;

    fn held(&self, name: Name) -> Result<Option<Held>, Self::Error>;
    fn declaration(&self, key: Key) -> Result<Option<Declaration>, Self::Error>;
    /// What was filed under a topic. It may include the acts of records that were erased later,
    /// which a rebuild would never see. So a judge passes over those.
    fn scan(&self, topic: Topic, scan: Scan) -> Acts<'_, Self::Error>;

    fn oldest_first(&self, topic: Topic) -> Acts<'_, Self::Error> {
        self.scan(topic, Scan::From(0))
    }

    fn newest_first(&self, topic: Topic) -> Acts<'_, Self::Error> {
        self.scan(topic, Scan::BackFrom(u64::MAX))
    }

    fn has_acts(&self, topic: Topic) -> Result<bool, Self::Error> {
        Ok(self.oldest_first(topic).next().transpose()?.is_some())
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

impl Act {
    /// The key in its detail.
    pub(super) fn key(&self) -> Option<Key> {
        match self.detail {
            Detail::Key(key) => Some(key),
            _ => None,
        }
    }

    /// For an act in [`Topic::Authors`].
    pub(super) fn author(&self) -> Key {
        self.key().unwrap_or(self.signer)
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
    /// A vouch's or a delegation's subject, the parent that a takedown keeps, a key's successor,
    /// or an author in a list of authors.
    Key(Key),
    /// The version that a lesson fixes or revises.
    Version(Name),
    /// The index of the first entry of the record that was co-signed.
    FirstEntry(u64),
    Until(Time),
    Retired,
    Compromised {
        since: Option<Time>,
    },
    /// A takedown says that its subject superseded this.
    Kept,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    pub chain: ChainPlace,
    /// For a schema, a digest of what a trial reads of it.
    pub design: Option<[u8; 32]>,
}

/// Where a record is in its chain: an unforked line of one author's revisions. What is said of any
/// version is also filed under the chain, so a long history need not be walked to find it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ChainPlace {
    /// The first version, which gives the chain its name.
    pub start: Name,
    /// How many versions come before this one.
    pub depth: u64,
}

impl ChainPlace {
    pub fn start_of(start: Name) -> Self {
        Self { start, depth: 0 }
    }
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
