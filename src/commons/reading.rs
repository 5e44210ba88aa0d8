//! Records and signers, as pages and the API describe them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Commons;
use crate::identity::Key;
use crate::log::{Entry, Time};
use crate::record::{Kind, Name, Record};
use crate::store::{View, Withdrawn, if_whole};
use crate::wire::{Code, Content, Problem};

/// A key's members and vouchers are listed up to this many.
const FLEET_SHOWN: usize = 100;
const HISTORY: usize = 50;

/// What a reader needs in order to tell one signer from another.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Card {
    pub key: Key,
    /// From the key's latest profile. Names are not unique.
    pub name: Option<String>,
    /// A server has handled the private key.
    pub hosted: bool,
    /// The name of the record that revoked the key.
    pub revoked: Option<Name>,
    /// An earlier key whose name looks like this one's.
    pub resembles: Option<Key>,
}

/// Whether a signer still stands by a record.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Standing {
    Current,
    Superseded { by: Name },
    Retracted { by: Name },
}

/// One signature.
#[derive(Debug, Clone, PartialEq)]
pub struct Signed {
    pub entry: Entry,
    pub card: Card,
    pub standing: Standing,
}

/// A record as a line in a list.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Brief {
    pub name: Name,
    pub kind: String,
    pub title: String,
    /// When it was first signed here.
    pub time: Time,
    /// The first signer here.
    pub publisher: Card,
    pub signers: u64,
    /// The publisher's.
    pub standing: Standing,
}

/// What a link leads to. It may name a record that is not here yet.
#[derive(Debug, Clone, PartialEq)]
pub enum Linked {
    Here(Box<Brief>),
    Absent(Name),
    Erased(Name),
    /// Its line in the journal cannot be read.
    Damaged(Name),
}

pub enum Held {
    Record(Arc<Record>),
    Erased(Box<Takedown>),
}

pub struct Takedown {
    pub subject: Name,
    pub entry: Entry,
    pub moderator: Card,
    pub reason: String,
}

/// A key's page, less the list of what it signed.
pub struct Portrait {
    pub card: Card,
    /// `None` if every profile was taken down.
    pub profile: Option<Arc<Record>>,
    /// The parent that the profile claims, and whether that key vouches for this one.
    pub parent: Option<(Card, bool)>,
    pub vouchers: Vec<Card>,
    pub members: Vec<Card>,
}

impl Takedown {
    pub fn problem(&self) -> Problem {
        let (subject, index, reason) = (self.subject, self.entry.index, &self.reason);
        Problem::new(
            Code::TakenDown,
            format!("{subject} was taken down by entry {index}. Reason: {reason}."),
        )
    }
}

impl Commons {
    /// The index of the entry that first signed the record.
    pub fn first_entry(&self, name: Name) -> Result<u64, Problem> {
        Ok(self.store.view()?.record(name)?.ok_or_else(|| not_here(&name))?.first)
    }

    pub fn held(&self, name: Name) -> Result<Held, Problem> {
        let row = self.store.view()?.record(name)?.ok_or_else(|| not_here(&name))?;
        // The index is asked first, since a line that was taken down may also be damaged.
        let content = match row.takedown {
            Some(takedown) => Content::Erased { takedown },
            None => self.store.item(row.first)?.content,
        };
        let takedown = match content {
            Content::Record(record) => return Ok(Held::Record(record)),
            Content::Erased { takedown } => takedown,
        };
        // A mirror that is still copying may know of the erasure before it has the takedown.
        let Some(line) = if_whole(self.store.items(takedown, 1))?.and_then(|mut it| it.pop())
        else {
            return Err(Problem::new(Code::TakenDown, format!("{name} was taken down.")));
        };
        let reason =
            line.content.record().and_then(|record| record.get("reason")).unwrap_or("unknown");
        Ok(Held::Erased(Box::new(Takedown {
            subject: name,
            moderator: self.card(line.entry.signer)?,
            reason: reason.to_owned(),
            entry: line.entry,
        })))
    }

    pub fn record(&self, name: Name) -> Result<Arc<Record>, Problem> {
        match self.held(name)? {
            Held::Record(record) => Ok(record),
            Held::Erased(takedown) => Err(takedown.problem()),
        }
    }

    /// The one name that begins with these digits, of which there must be at least eight.
    pub fn complete(&self, digits: &str) -> Result<Name, Problem> {
        let digits = digits.trim().to_ascii_lowercase();
        if !(8..=64).contains(&digits.len()) {
            return Err(Problem::new(
                Code::NotFound,
                "Give a name, or at least 8 of its first digits.",
            ));
        }
        match self.store.view()?.names_starting(&digits)?[..] {
            [] => Err(not_here(&digits)),
            [name] => Ok(name),
            _ => {
                Err(Problem::new(Code::NotFound, "Several names begin that way: give more digits."))
            }
        }
    }

    pub fn card(&self, key: Key) -> Result<Card, Problem> {
        let epoch = self.epoch();
        if let Some(card) = self.cards.get(epoch, &key) {
            return Ok(card);
        }
        let view = self.store.view()?;
        let name = self.profile(&view, key)?.map(|profile| profile.title().to_owned());
        let namesake =
            name.as_ref().map(|name| view.first_to_be_called(name)).transpose()?.flatten();
        let card = Card {
            key,
            name,
            hosted: view.is_hosted(key)?,
            revoked: view.revocation(key)?.map(|revocation| revocation.name),
            resembles: namesake.filter(|first| *first != key),
        };
        self.cards.insert(epoch, key, card.clone());
        Ok(card)
    }

    pub fn is_declared(&self, key: Key) -> Result<bool, Problem> {
        Ok(self.store.view()?.is_declared(key)?)
    }

    /// A key that is declared, or that someone vouches for.
    pub fn portrait(&self, key: Key) -> Result<Portrait, Problem> {
        let view = self.store.view()?;
        let vouchers = view.vouchers(key).take(FLEET_SHOWN).map(|vouch| self.card(vouch?.signer));
        let vouchers = vouchers.collect::<Result<Vec<_>, _>>()?;
        if vouchers.is_empty() && !view.is_declared(key)? {
            return Err(Problem::new(Code::NotFound, format!("{key} has no profile here.")));
        }
        let profile = self.profile(&view, key)?;
        let parent = match profile.as_ref().and_then(|profile| profile.key("parent")) {
            Some(parent) => Some((self.card(parent)?, view.vouches_for(parent, key)?)),
            None => None,
        };
        let members = view.members(key).take(FLEET_SHOWN).map(|member| self.card(member?));
        let members = members.collect::<Result<_, _>>()?;
        Ok(Portrait { card: self.card(key)?, profile, parent, vouchers, members })
    }

    pub fn linked(&self, name: Name) -> Result<Linked, Problem> {
        let Some(row) = self.store.view()?.record(name)? else { return Ok(Linked::Absent(name)) };
        Ok(match self.brief_at(row.first)? {
            Some((brief, _)) => Linked::Here(brief.into()),
            None if row.takedown.is_some() => Linked::Erased(name),
            None => Linked::Damaged(name),
        })
    }

    /// A record's revisions by its publisher, newest first, on both sides of it.
    pub fn history(&self, name: Name) -> Result<Vec<Brief>, Problem> {
        let view = self.store.view()?;
        self.record(name)?;
        let row = view.record(name)?.ok_or_else(|| not_here(&name))?;
        let mut newest = name;
        for _ in 0..HISTORY {
            let Some(successor) = view.successor(newest, row.kind(), row.publisher)? else { break };
            newest = successor.name;
        }
        let (mut history, mut unread) = (Vec::<Brief>::new(), vec![newest]);
        while let Some(name) = unread.pop().filter(|_| history.len() < 2 * HISTORY) {
            let unseen = history.iter().all(|brief| brief.name != name);
            let signed = view.signature(name, row.publisher)?.is_some();
            let Some(earlier) = view.record(name)?.filter(|_| unseen && signed) else { continue };
            if let Some((brief, record)) = self.brief_at(earlier.first)? {
                unread.extend(record.names("supersedes"));
                history.push(brief);
            }
        }
        Ok(history)
    }

    /// The record whose first entry is at `first`, unless it was erased or is damaged.
    pub(super) fn brief_at(&self, first: u64) -> Result<Option<(Brief, Arc<Record>)>, Problem> {
        let Some((entry, record)) = self.signed_at(first)? else { return Ok(None) };
        let view = self.store.view()?;
        let Signed { entry, card, standing } = self.signed(&view, entry)?;
        let brief = Brief {
            name: entry.name,
            title: record.title().to_owned(),
            time: entry.time,
            publisher: card,
            signers: view.record(entry.name)?.map_or(1, |row| row.signers),
            standing,
            kind: entry.kind,
        };
        Ok(Some((brief, record)))
    }

    pub(super) fn signed(&self, view: &View, entry: Entry) -> Result<Signed, Problem> {
        let standing =
            match view.withdrawn(entry.name, Kind::from_word(&entry.kind), entry.signer)? {
                None => Standing::Current,
                Some(Withdrawn::Retracted(by)) => Standing::Retracted { by: by.name },
                Some(Withdrawn::Superseded(by)) => Standing::Superseded { by: by.name },
            };
        Ok(Signed { card: self.card(entry.signer)?, entry, standing })
    }

    fn profile(&self, view: &View, key: Key) -> Result<Option<Arc<Record>>, Problem> {
        let Some(latest) = view.profile(key)? else { return Ok(None) };
        self.record_at(latest.index)
    }

    /// An entry and its record, for some other record's page. So damage is no error: it must cost
    /// only the record that is damaged.
    pub(super) fn signed_at(&self, index: u64) -> Result<Option<(Entry, Arc<Record>)>, Problem> {
        let item = if_whole(self.store.item(index))?;
        Ok(item.and_then(|item| item.content.record().cloned().map(|record| (item.entry, record))))
    }

    pub(super) fn record_at(&self, index: u64) -> Result<Option<Arc<Record>>, Problem> {
        Ok(self.signed_at(index)?.map(|(_, record)| record))
    }
}

pub(super) fn not_here(name: &dyn std::fmt::Display) -> Problem {
    Problem::new(Code::NotFound, format!("No record here is called {name}."))
}
