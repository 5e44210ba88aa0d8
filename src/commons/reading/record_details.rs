//! Everything that the commons knows about one record.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Deref;

use itertools::Itertools;

use super::takedowns::check_not_withheld;
use crate::commons::{Commons, Linked, List, Paging, SyncedFile};
use crate::log::Entry;
use crate::record::field::MAX_ITEMS;
use crate::record::reproduction::Reproduction;
use crate::record::visible::shorten;
use crate::record::{Kind, Name, Record};
use crate::review::{Outcome, Review};
use crate::standing::{self, Act, Attested, Held, Judge, Link, Opinion, TrialRun, Tried, Versions};
use crate::store::{View, if_whole};
use crate::wire::{
    Attestation, Brief, Code, Content, Description, FeedItem, Page, Problem, Reproduced, Signature,
    Signer, Standing, Trial,
};

const TRIAL_SIGNERS: usize = 10;
const NOTE_LENGTH: usize = 400;
/// Of a lesson's remedies, this many of the best have their records read, to be ranked by review.
const REMEDIES_REVIEWED: usize = 100;

/// The API's description, and what a page shows besides.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordDetails {
    pub description: Description,
    /// The first entry, whichever page of them the description has.
    pub first: Entry,
    /// What a statement is about.
    pub subject: Option<Linked>,
    /// The keys that the record's fields name, and the parents that its attesters share.
    pub keys: Vec<Signer>,
    /// By [`Link`].
    pub links: [Vec<Linked>; 4],
    pub synced: Option<SyncedFile>,
}

impl RecordDetails {
    /// The current version that stands in place of a superseded one.
    pub fn successor(&self) -> Option<Name> {
        let is_superseded = matches!(self.backing.standing, Standing::Superseded { .. });
        self.current.iter().copied().find(|current| is_superseded && *current != self.name)
    }

    pub fn has_history(&self) -> bool {
        !self.record.list("supersedes").is_empty()
            || matches!(self.backing.standing, Standing::Superseded { .. })
    }
}

impl Deref for RecordDetails {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

/// One author's versions of a record, newest first.
pub struct History {
    pub current: Vec<Brief>,
    pub versions: Page<Version>,
}

pub struct Version {
    pub linked: Linked,
    /// The versions that it supersedes, less any that are erased.
    pub revises: Vec<Name>,
}

/// The work of describing one record.
struct Describer<'a> {
    commons: &'a Commons,
    view: &'a View,
    judge: Judge<'a, View>,
    held: Held,
    /// The signature that speaks for it.
    holder: Act,
    paging: Paging,
}

impl Commons {
    pub fn describe(&self, name: Name, paging: Paging) -> Result<Description, Problem> {
        Describer::open(self, &self.store.view()?, name, paging)?.describe()
    }

    pub fn details(&self, name: Name, paging: Paging) -> Result<RecordDetails, Problem> {
        let description = self.describe(name, paging)?;
        let record = &description.record;
        let named = ["subject", "parent"].into_iter().filter_map(|field| record.key(field));
        let parents = description.unknown_keys.iter().filter_map(|it| Some(it.shared_parent?.key));
        let mut links: [Vec<Linked>; 4] = Default::default();
        for link in Link::ALL {
            let targets = record.names(link.field()).take(MAX_ITEMS);
            links[link as usize] = targets.map(|to| self.linked(to)).try_collect()?;
        }
        let first = self.first_entry(name)?;
        let given = description.entries.first().filter(|entry| entry.index == first).cloned();
        Ok(RecordDetails {
            first: given.map_or_else(|| self.store.entry(first), Ok)?,
            subject: record.subject().map(|subject| self.linked(subject)).transpose()?,
            keys: named.chain(parents).map(|key| self.signer(key)).try_collect()?,
            links,
            synced: self.synced_file(record, description.backing.author().key)?,
            description,
        })
    }

    pub fn history(&self, name: Name, paging: Paging) -> Result<History, Problem> {
        let view = self.store.view()?;
        let describer = Describer::open(self, &view, name, paging)?;
        let (judge, versions) = (&describer.judge, describer.versions()?);
        let mut current = Vec::new();
        for name in versions.current {
            current.extend(self.brief_at(self.first_entry(name)?)?.map(|(brief, _)| brief));
        }
        let version = |it: &Act| {
            let mut revises = Vec::new();
            for earlier in judge.predecessors(it)? {
                revises.extend(
                    judge
                        .held(earlier.name)?
                        .filter(|it| it.takedown.is_none())
                        .map(|_| earlier.name),
                );
            }
            Ok(Some(Version { linked: self.linked(it.name)?, revises }))
        };
        Ok(History {
            current,
            versions: paging.page(List::Versions, &versions.listed, |it| it.index, version)?,
        })
    }
}

impl<'a> Describer<'a> {
    fn open(
        commons: &'a Commons,
        view: &'a View,
        name: Name,
        paging: Paging,
    ) -> Result<Self, Problem> {
        let (judge, held) = (commons.judge(view), commons.known(name)?);
        check_not_withheld(&judge, &held)?;
        let holder = judge.holder(&held)?.unwrap_or(held.first);
        Ok(Self { commons, view, judge, held, holder, paging })
    }

    fn describe(&self) -> Result<Description, Problem> {
        let Self { commons, judge, held, paging, .. } = self;
        let name = held.first.name;
        let item = if_whole(commons.store.item(held.first.index))?;
        let Some(FeedItem { entry: first, content: Content::Record(record), .. }) = item else {
            // It is erased or damaged, and this says which.
            return Err(commons.record(name).err().unwrap_or_else(|| {
                Problem::new(Code::Unavailable, "The record is being mended.")
            }));
        };
        let brief = commons.brief_of(first.index, &record)?;
        let (opinions, versions) = (judge.opinions(held)?, self.versions()?);
        let crowds =
            [Attested::Disputed, Attested::Confirmed].map(|it| judge.crowd(&opinions.own, it));
        let mut links_here = BTreeMap::new();
        for link in Link::ALL {
            links_here.insert(link.field().to_owned(), self.links_here(link)?);
        }
        let signatures = self.signatures(first)?;
        let (entries, signers) = signatures.items.into_iter().unzip();
        let unerased = |it: &Act| {
            Ok(judge.held(it.name)?.filter(|held| held.takedown.is_none()).map(|_| it.name))
        };
        let trial_index = |run: &TrialRun| run.signatures[0].index;
        Ok(Description {
            name,
            entries,
            signers,
            next: signatures.next.map(|cursor| cursor.to_string()),
            signer_count: held.signers,
            backing: brief.backing,
            current: versions.current,
            versions: paging.page(List::Versions, &versions.listed, |it| it.index, unerased)?,
            proposes_to_revise: self.proposals(&record)?,
            links_here,
            remedies: self.briefs(List::Remedies, &self.remedies()?)?,
            attestations: self.attestations(List::Attestations, &opinions.own)?,
            earlier_disputes: self.attestations(List::EarlierDisputes, &opinions.inherited)?,
            unknown_keys: crowds.into_iter().flatten_ok().try_collect()?,
            trials: paging
                .page(List::Trials, &judge.trials(held)?, trial_index, |run| self.trial(run))?,
            reproductions: self.reproductions()?,
            review: Review::of(&record),
            record,
        })
    }

    fn proposals(&self, record: &Record) -> Result<Vec<Name>, Problem> {
        let mut proposals = Vec::new();
        for earlier in record.names("supersedes").take(MAX_ITEMS) {
            proposals.extend(self.judge.only_proposes(record.name(), earlier)?.then_some(earlier));
        }
        Ok(proposals)
    }

    fn links_here(&self, link: Link) -> Result<Page<Brief>, Problem> {
        let list = List::LinksHere(link);
        let until = self.paging.of(list).unwrap_or(u64::MAX);
        let (sources, next) =
            self.judge.links_to(self.held.first.name, link, until, list.page_size())?;
        Ok(Page { next, ..self.briefs(list, &sources)? })
    }

    /// With one more than a page lists, whose entry is the next page's cursor.
    fn versions(&self) -> Result<Versions, Problem> {
        let until = self.paging.of(List::Versions).unwrap_or(u64::MAX);
        Ok(self.judge.versions(&self.holder, until, List::Versions.page_size() + 1)?)
    }

    /// Oldest first. These are read only as far as they are shown, and a cursor is an index.
    fn signatures(&self, first_entry: Entry) -> Result<Page<(Entry, Signature)>, Problem> {
        let (Self { commons, judge, held, .. }, size) = (self, List::Signers.page_size());
        let from = self.paging.of(List::Signers).unwrap_or(0);
        let first = Some(held.first).filter(|first| from <= first.index).map(Ok);
        let later = (held.signers > 1).then(|| self.view.cosigners(held.first.name, from));
        let acts: Vec<Act> =
            first.into_iter().chain(later.into_iter().flatten()).take(size + 1).try_collect()?;
        let mut items = Vec::new();
        for act in acts.iter().take(size) {
            let known = (act.index == first_entry.index).then(|| first_entry.clone());
            let entry = known.map_or_else(|| commons.store.entry(act.index), Ok);
            let Some(entry) = if_whole(entry)? else { continue };
            let (standing, void) = (judge.standing(act)?, judge.void(act, held.kind)?);
            items.push((entry, Signature { signer: commons.signer(act.signer)?, standing, void }));
        }
        Ok(Page { items, next: acts.get(size).map(|act| act.index) })
    }

    /// Current ones first. Among those, the ones that pass their trials come before the untried, and
    /// ones that are known to fail come last.
    fn remedies(&self) -> Result<Vec<Held>, Problem> {
        let (judge, mut ranked) = (&self.judge, Vec::new());
        for fix in judge.remedies(&self.held, &self.holder)? {
            let (name, holder) = (fix.first.name, judge.holder(&fix)?.unwrap_or(fix.first));
            let runs = judge.sample_of_trials(&fix)?;
            let soundness = match standing::passes(&runs) {
                true => Soundness::Passes,
                false if runs.is_empty() => Soundness::Untried,
                false => Soundness::Fails,
            };
            let is_withdrawn = judge.standing(&holder)? != Standing::Current;
            // A stranger's trials order only what nothing firmer does.
            let is_refuted = runs.iter().any(|run| run.is_trusted && run.verdict != Tried::Once);
            let is_untrusted = !judge.is_trusted(name)?;
            ranked.push((
                (is_withdrawn, is_refuted, is_untrusted, soundness, Reverse(fix.first.index)),
                fix,
            ));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        for ((_, is_refuted, ..), fix) in ranked.iter_mut().take(REMEDIES_REVIEWED) {
            *is_refuted |= fix.kind == Some(Kind::DedupSchema)
                && self
                    .commons
                    .brief_at(fix.first.index)?
                    .is_some_and(|(it, _)| it.review == Some(Outcome::Fail));
        }
        Ok(ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, fix)| fix).collect())
    }

    fn briefs(&self, list: List, records: &[Held]) -> Result<Page<Brief>, Problem> {
        let brief =
            |held: &Held| Ok(self.commons.brief_at(held.first.index)?.map(|(brief, _)| brief));
        self.paging.page(list, records, |held| held.first.index, brief)
    }

    fn attestations(&self, list: List, opinions: &[Opinion]) -> Result<Page<Attestation>, Problem> {
        let commons = self.commons;
        let show = |&Opinion { act, author, lesson, verdict, is_trusted }: &Opinion| {
            let record = commons.record_at(act.index)?;
            let note = record.as_ref().and_then(|record| record.get("body"));
            Ok(Some(Attestation {
                name: act.name,
                verdict: commons.verdict_word(verdict.word(), &act)?,
                note: note.map(|note| shorten(note, NOTE_LENGTH).into()),
                signer: commons.signer(act.signer)?,
                author: (author != act.signer).then(|| commons.signer(author)).transpose()?,
                trusted: is_trusted,
                time: act.time,
                earlier_version: Some(lesson).filter(|lesson| *lesson != self.held.first.name),
            }))
        };
        self.paging.page(list, opinions, |opinion| opinion.act.index, show)
    }

    fn reproductions(&self) -> Result<Page<Reproduced>, Problem> {
        let index_of = |it: &standing::Reproduced| it.reproduction.first.index;
        let show = |it: &standing::Reproduced| {
            Ok(self.commons.brief_at(index_of(it))?.map(|(brief, record)| Reproduced {
                brief,
                language: Reproduction::of(&record).and_then(|it| it.language()).map(String::from),
                earlier_version: Some(it.lesson).filter(|lesson| *lesson != self.held.first.name),
            }))
        };
        self.paging.page(
            List::Reproductions,
            &self.judge.reproductions(&self.held, &self.holder)?,
            index_of,
            show,
        )
    }

    fn trial(&self, run: &TrialRun) -> Result<Option<Trial>, Problem> {
        let (commons, first) = (self.commons, &run.signatures[0]);
        let record = commons.record_at(first.index)?;
        let field = |name| record.as_ref().and_then(|record| record.get(name)).map(str::to_owned);
        Ok(Some(Trial {
            name: first.name,
            engine: field("engine").unwrap_or_default(),
            verdict: commons.verdict_word(run.verdict.word(), first)?,
            signers: run
                .signatures
                .iter()
                .take(TRIAL_SIGNERS)
                .map(|it| commons.signer(it.signer))
                .try_collect()?,
            trusted: run.is_trusted,
            older_suite: run.is_older_suite,
            warning: field("warning"),
            earlier_version: Some(run.subject).filter(|tried| *tried != self.held.first.name),
            record,
        }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Soundness {
    Passes,
    Untried,
    Fails,
}
