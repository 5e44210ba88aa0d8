//! The index's values. Names, keys and times are kept as bytes and numbers: their usual spellings
//! are several times larger, and slow to read.

use serde::{Deserialize, Serialize};

use crate::identity::Key;
use crate::log::Time;
use crate::record::{Kind, Name};
use crate::standing::{Act, Attested, ChainPlace, Declaration, Detail, Held, Tried};

type Bytes = [u8; 32];

/// What an idempotency key last published.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub index: u64,
    pub name: Bytes,
    pub unix_time: i64,
}

/// The record's name is in the row's key.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecordRow {
    first: u64,
    publisher: Bytes,
    time: i64,
    kind: Option<u8>,
    signers: u64,
    subject: Option<Bytes>,
    takedown: Option<u64>,
    /// `None` if it begins its chain.
    chain: Option<(Bytes, u64)>,
    design: Option<Bytes>,
}

#[derive(Serialize, Deserialize)]
pub struct DeclarationRow {
    profile: ActRow,
    parent: Option<Bytes>,
    was_erased: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ActRow {
    index: u64,
    name: Bytes,
    signer: Bytes,
    time: i64,
    detail: DetailRow,
}

#[derive(Serialize, Deserialize)]
enum DetailRow {
    Nothing,
    Attested(u8),
    Tried(u8, Option<u32>, bool),
    Key(Bytes),
    Until(i64),
    Retired,
    Compromised(Option<i64>),
    Version(Bytes),
    FirstEntry(u64),
    Kept,
}

impl RecordRow {
    pub fn held(self, name: Name) -> Held {
        let (signer, time) = (Key::from_bytes(self.publisher), Time::from_unix(self.time));
        Held {
            first: Act { index: self.first, name, signer, time, detail: Detail::Nothing },
            kind: self.kind.and_then(|place| Kind::ALL.get(usize::from(place)).copied()),
            signers: self.signers,
            subject: self.subject.map(Name::from_bytes),
            takedown: self.takedown,
            chain: self.chain.map_or(ChainPlace::start_of(name), |(start, depth)| ChainPlace {
                start: Name::from_bytes(start),
                depth,
            }),
            design: self.design,
        }
    }
}

impl From<Held> for RecordRow {
    fn from(Held { first, kind, signers, subject, takedown, chain, design }: Held) -> Self {
        Self {
            first: first.index,
            publisher: *first.signer.as_bytes(),
            time: first.time.unix(),
            kind: Kind::ALL.iter().position(|known| Some(*known) == kind).map(|place| place as u8),
            signers,
            subject: subject.map(|name| *name.as_bytes()),
            takedown,
            chain: (chain.depth > 0).then(|| (*chain.start.as_bytes(), chain.depth)),
            design,
        }
    }
}

impl From<Declaration> for DeclarationRow {
    fn from(Declaration { profile, parent, was_erased }: Declaration) -> Self {
        Self { profile: profile.into(), parent: parent.map(|key| *key.as_bytes()), was_erased }
    }
}

impl From<DeclarationRow> for Declaration {
    fn from(DeclarationRow { profile, parent, was_erased }: DeclarationRow) -> Self {
        Self { profile: profile.into(), parent: parent.map(Key::from_bytes), was_erased }
    }
}

impl From<Act> for ActRow {
    fn from(Act { index, name, signer, time, detail }: Act) -> Self {
        let detail = match detail {
            Detail::Nothing => DetailRow::Nothing,
            Detail::Attested(verdict) => DetailRow::Attested(verdict as u8),
            Detail::Tried { verdict, suite, has_warning } => {
                DetailRow::Tried(verdict as u8, suite, has_warning)
            }
            Detail::Key(key) => DetailRow::Key(*key.as_bytes()),
            Detail::Until(until) => DetailRow::Until(until.unix()),
            Detail::Retired => DetailRow::Retired,
            Detail::Compromised { since } => DetailRow::Compromised(since.map(Time::unix)),
            Detail::Version(name) => DetailRow::Version(*name.as_bytes()),
            Detail::Kept => DetailRow::Kept,
            Detail::FirstEntry(index) => DetailRow::FirstEntry(index),
        };
        Self {
            index,
            name: *name.as_bytes(),
            signer: *signer.as_bytes(),
            time: time.unix(),
            detail,
        }
    }
}

impl From<ActRow> for Act {
    fn from(ActRow { index, name, signer, time, detail }: ActRow) -> Self {
        let detail = match detail {
            DetailRow::Nothing => Detail::Nothing,
            DetailRow::Attested(place) => Detail::Attested(
                *Attested::ALL.get(usize::from(place)).unwrap_or(&Attested::Unknown),
            ),
            DetailRow::Tried(place, suite, has_warning) => {
                let verdict = *Tried::ALL.get(usize::from(place)).unwrap_or(&Tried::Unknown);
                Detail::Tried { verdict, suite, has_warning }
            }
            DetailRow::Key(key) => Detail::Key(Key::from_bytes(key)),
            DetailRow::Until(until) => Detail::Until(Time::from_unix(until)),
            DetailRow::Retired => Detail::Retired,
            DetailRow::Compromised(since) => {
                Detail::Compromised { since: since.map(Time::from_unix) }
            }
            DetailRow::Version(name) => Detail::Version(Name::from_bytes(name)),
            DetailRow::Kept => Detail::Kept,
            DetailRow::FirstEntry(index) => Detail::FirstEntry(index),
        };
        let (name, signer) = (Name::from_bytes(name), Key::from_bytes(signer));
        Self { index, name, signer, time: Time::from_unix(time), detail }
    }
}
