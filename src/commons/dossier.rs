//! Everything that the commons knows about one record. Each list that strangers can lengthen comes
//! a page at a time, so the work is bounded however popular the record is.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::not_here;
use super::{Brief, Card, Commons, Linked, Signed};
use crate::log::Time;
use crate::record::{Kind, Name, Record};
use crate::review::Review;
use crate::store::{Link, Mention, StoreError, View, if_whole};
use crate::wire::{Code, Problem};

const SIGNERS: usize = 100;
const ITEMS: usize = 20;
/// The tally counts among this many of the newest attestations.
const TALLIED: usize = 2_000;
const TRIAL_SIGNERS: usize = 10;

/// One of a record's lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    Signers,
    Attestations,
    Trials,
    LinksHere(Link),
}

impl List {
    pub fn all() -> impl Iterator<Item = Self> {
        let own = [Self::Signers, Self::Attestations, Self::Trials];
        own.into_iter().chain(Link::ALL.map(Self::LinksHere))
    }

    /// Its name in a query string.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Signers => "entries",
            Self::Attestations => "attestations",
            Self::Trials => "trials",
            Self::LinksHere(link) => link.field(),
        }
    }
}

/// Which list to continue, and from where. The others show their first page.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Paging(Option<(List, u64)>);

impl Paging {
    pub fn parse(list: Option<&str>, cursor: Option<&str>) -> Result<Self, Problem> {
        let Some(cursor) = cursor else { return Ok(Self(None)) };
        let list = List::all().find(|known| known.as_str() == list.unwrap_or("entries"));
        let paging = list.zip(cursor.parse().ok()).map(|paging| Self(Some(paging)));
        paging.ok_or_else(|| {
            Problem::new(Code::Malformed, "list or cursor is not one that a page gave.")
        })
    }

    fn of(self, wanted: List) -> Option<u64> {
        self.0.filter(|(list, _)| *list == wanted).map(|(_, cursor)| cursor)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page.
    pub next: Option<u64>,
}

/// A signer's latest word on a lesson.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Attestation {
    pub name: Name,
    pub verdict: String,
    /// The start of what the signer wrote.
    pub note: Option<String>,
    pub signer: Card,
    pub time: Time,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub confirmed: u64,
    pub disputed: u64,
    /// False if there are older attestations than were counted.
    pub complete: bool,
}

/// What some signers say happened when they ran a schema. The server has not run it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Trial {
    pub name: Name,
    pub engine: String,
    pub verdict: String,
    /// The first few who stand by it.
    pub signers: Vec<Card>,
    #[serde(skip)]
    pub record: Arc<Record>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Dossier {
    pub record: Arc<Record>,
    /// The first signature here.
    pub publisher: Signed,
    pub signer_count: u64,
    /// Oldest first.
    pub signatures: Page<Signed>,
    /// What a statement is about.
    pub subject: Option<Linked>,
    /// The keys that the record's fields name.
    pub keys: Vec<Card>,
    /// By [`Link`].
    pub links: [Vec<Linked>; 4],
    pub links_here: [Page<Brief>; 4],
    pub attestations: Page<Attestation>,
    pub tally: Tally,
    pub trials: Page<Trial>,
    pub review: Option<Review>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl Commons {
    pub fn dossier(&self, name: Name, paging: Paging) -> Result<Dossier, Problem> {
        let view = self.store.view()?;
        let row = view.record(name)?.ok_or_else(|| not_here(&name))?;
        let (entry, record) = match self.signed_at(row.first)? {
            Some(signed) => signed,
            // This fails, and says why.
            None => self.record(name).and_then(|it| Ok((self.store.entry(row.first)?, it)))?,
        };
        let publisher = self.signed(&view, entry)?;
        let keys = ["subject", "parent"].into_iter().filter_map(|field| record.key(field));
        let mut dossier = Dossier {
            signer_count: row.signers,
            signatures: self.signatures(&view, &publisher, row.signers, paging)?,
            subject: record.subject().map(|subject| self.linked(subject)).transpose()?,
            keys: keys.map(|key| self.card(key)).collect::<Result<_, _>>()?,
            links: Default::default(),
            links_here: Default::default(),
            attestations: Page::default(),
            tally: tally(&view, name)?,
            trials: Page::default(),
            review: Review::of(&record),
            publisher,
            record,
        };
        let before = |list| paging.of(list).map_or(u64::MAX, |cursor| cursor.saturating_add(1));
        let is_linked_to = view.is_linked_to(name)?;
        for link in Link::ALL {
            let targets = dossier.record.names(link.field()).take(crate::record::field::MAX_ITEMS);
            dossier.links[link as usize] =
                targets.map(|to| self.linked(to)).collect::<Result<_, _>>()?;
            if is_linked_to {
                let sources = view.links_to(name, link, before(List::LinksHere(link)));
                dossier.links_here[link as usize] = page(sources, ITEMS, |source| {
                    Ok(self.brief_at(source.index)?.map(|(brief, _)| brief))
                })?;
            }
        }
        if dossier.tally != (Tally { complete: true, ..Tally::default() }) {
            let attestations = view.attestations(name, before(List::Attestations));
            dossier.attestations =
                page(attestations, ITEMS, |said| self.attestation(&view, name, said))?;
        }
        if row.kind() == Some(Kind::DedupSchema) {
            dossier.trials = self.trials(&view, name, before(List::Trials))?;
        }
        Ok(dossier)
    }

    pub(super) fn trials(
        &self,
        view: &View,
        schema: Name,
        before: u64,
    ) -> Result<Page<Trial>, Problem> {
        page(view.trials(schema, before), ITEMS, |trial| {
            let Some(record) = self.record_at(trial.index)? else { return Ok(None) };
            let signers =
                view.unretracted(trial).take(TRIAL_SIGNERS).map(|signed| self.card(signed?.signer));
            Ok(Some(Trial {
                name: trial.name,
                engine: record.get("engine").unwrap_or_default().to_owned(),
                verdict: record.get("verdict").unwrap_or_default().to_owned(),
                signers: signers.collect::<Result<_, _>>()?,
                record,
            }))
        })
    }

    fn signatures(
        &self,
        view: &View,
        first: &Signed,
        count: u64,
        paging: Paging,
    ) -> Result<Page<Signed>, Problem> {
        let from = paging.of(List::Signers).unwrap_or(0);
        let opening: Vec<Signed> =
            (from <= first.entry.index).then(|| first.clone()).into_iter().collect();
        if count == 1 {
            return Ok(Page { items: opening, next: None });
        }
        let rest =
            page(view.cosigners(first.entry.name, from), SIGNERS - opening.len(), |signed| {
                if_whole(self.store.entry(signed.index))?
                    .map(|it| self.signed(view, it))
                    .transpose()
            })?;
        Ok(Page { items: [opening, rest.items].concat(), next: rest.next })
    }

    fn attestation(
        &self,
        view: &View,
        subject: Name,
        said: Mention,
    ) -> Result<Option<Attestation>, Problem> {
        if !view.attestation_counts(subject, &said)? {
            return Ok(None);
        }
        let Some((entry, record)) = self.signed_at(said.index)? else { return Ok(None) };
        Ok(Some(Attestation {
            name: said.name,
            verdict: record.get("verdict").unwrap_or_default().to_owned(),
            note: record.get("body").map(|body| crate::record::visible::shorten(body, 400).into()),
            signer: self.card(said.signer)?,
            time: entry.time,
        }))
    }
}

fn tally(view: &View, subject: Name) -> Result<Tally, StoreError> {
    let (mut tally, mut heard) = (Tally::default(), HashSet::new());
    let mut attestations = view.attestations(subject, u64::MAX);
    for said in attestations.by_ref().take(TALLIED) {
        let said = said?;
        if heard.insert(said.signer) && view.retraction(said.name, said.signer)?.is_none() {
            *(if said.disputes { &mut tally.disputed } else { &mut tally.confirmed }) += 1;
        }
    }
    Ok(Tally { complete: heard.is_empty() || attestations.next().is_none(), ..tally })
}

/// Up to `size` items. `show` may pass over a mention, but only so many are looked at.
fn page<T>(
    mentions: impl Iterator<Item = Result<Mention, StoreError>>,
    size: usize,
    show: impl Fn(Mention) -> Result<Option<T>, Problem>,
) -> Result<Page<T>, Problem> {
    let mut items = Vec::new();
    for (looked_at, mention) in mentions.enumerate() {
        let mention = mention?;
        if items.len() == size || looked_at == TALLIED {
            return Ok(Page { items, next: Some(mention.index) });
        }
        items.extend(show(mention)?);
    }
    Ok(Page { items, next: None })
}
