//! Records, and how each reads as a line in a list.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use crate::commons::Commons;
use crate::identity::Key;
use crate::log::Entry;
use crate::record::{Kind, Name, Record};
use crate::review::Review;
use crate::standing::{self, Act, Facts, Judge, Scan, Topic, TrialGist};
use crate::store::journal::MAX_BATCH_LINES;
use crate::store::{StoreError, View, if_whole};
use crate::wire::{Backing, Brief, Code, Content, OwnEntry, Problem, Signer, Verdict};

const ENTRIES_COUNTED: usize = 10_000;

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
    pub moderator: Signer,
    pub reason: String,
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
        Ok(self.known(name)?.first.index)
    }

    /// How many entries a record has from index `start` on, and the indexes of the latest of those
    /// that come before `end`. Unless all its entries are wanted, only so many are counted.
    pub fn entries_of(
        &self,
        name: Name,
        start: u64,
        end: u64,
        most: usize,
    ) -> Result<(u64, Vec<u64>), Problem> {
        let view = self.store.view()?;
        let Some(held) = view.held(name)? else { return Ok((0, Vec::new())) };
        let total = match start <= held.first.index {
            true => held.signers,
            false => {
                view.cosigners(name, start).take(ENTRIES_COUNTED).fold_ok(0, |sum, _| sum + 1)?
            }
        };
        let later = view.scan(Topic::Cosigners(name), Scan::BackFrom(end.saturating_sub(1)));
        let latest = later.chain([Ok(held.first)]).take(most).map_ok(|act| act.index);
        Ok((total, latest.filter_ok(|index| (start..end).contains(index)).try_collect()?))
    }

    /// The kind of a record that is here, erased or not.
    pub fn kind_of(&self, name: Name) -> Result<Option<Kind>, StoreError> {
        Ok(self.store.view()?.held(name)?.and_then(|held| held.kind))
    }

    pub fn held(&self, name: Name) -> Result<Held, Problem> {
        let known = self.known(name)?;
        // The index is asked first, since a line that was taken down may also be damaged.
        let content = match known.takedown {
            Some(takedown) => Content::Erased { takedown },
            None => self.store.item(known.first.index)?.content,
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
            moderator: self.signer(line.entry.signer)?,
            reason: reason.to_owned(),
            entry: line.entry,
        })))
    }

    pub fn record(&self, name: Name) -> Result<Arc<Record>, Problem> {
        match self.held(name)? {
            Held::Record(record) => self.check_not_withheld(name).map(|()| record),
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

    pub fn linked(&self, name: Name) -> Result<Linked, Problem> {
        let view = self.store.view()?;
        let Some(held) = view.held(name)? else { return Ok(Linked::Absent(name)) };
        if Judge::new(&view, &[]).is_withheld(&held)? {
            return Ok(Linked::Erased(name));
        }
        Ok(match self.brief_at(held.first.index)? {
            Some((brief, _)) => Linked::Here(brief.into()),
            None if held.takedown.is_some() => Linked::Erased(name),
            None => Linked::Damaged(name),
        })
    }

    /// Where one key's own entry for a record stands, if it has one.
    pub fn own_entry(&self, name: Name, signer: Key) -> Result<Option<OwnEntry>, Problem> {
        let view = self.store.view()?;
        let Some(index) = view.signature(name, signer)? else { return Ok(None) };
        let Some(entry) = if_whole(self.store.entry(index))? else { return Ok(None) };
        let (judge, act) = (self.judge(&view), Act::from(&entry));
        let (standing, void) = (judge.standing(&act)?, judge.void(&act, entry.known_kind())?);
        Ok(Some(OwnEntry { index, time: entry.time, standing, void }))
    }

    /// The first entries in a range that are of lessons which are neither erased nor void.
    pub fn lessons_in(&self, mut wanted: Range<u64>) -> Result<Vec<Entry>, Problem> {
        let (view, mut lessons) = (self.store.view()?, Vec::new());
        let judge = self.judge(&view);
        wanted.end = wanted.end.min(self.size());
        while !wanted.is_empty() {
            let most = (wanted.end - wanted.start).min(MAX_BATCH_LINES as u64) as usize;
            let entries = if_whole(self.store.entries(wanted.start, most))?.unwrap_or_default();
            wanted.start += entries.len().max(1) as u64;
            for entry in
                entries.into_iter().filter(|it| it.known_kind().is_some_and(Kind::is_lesson))
            {
                let held = view
                    .held(entry.name)?
                    .filter(|it| it.first.index == entry.index && it.takedown.is_none());
                if held.map(|held| judge.holder(&held)).transpose()?.flatten().is_some() {
                    lessons.push(entry);
                }
            }
        }
        Ok(lessons)
    }

    pub(in crate::commons) fn judge<'a>(&'a self, view: &'a View) -> Judge<'a, View> {
        Judge::new(view, self.trusted())
    }

    pub(in crate::commons) fn known(&self, name: Name) -> Result<standing::Held, Problem> {
        self.store.view()?.held(name)?.ok_or_else(|| not_here(&name))
    }

    /// The record whose first entry is at `first`, unless it was erased or is damaged.
    pub(in crate::commons) fn brief_at(
        &self,
        first: u64,
    ) -> Result<Option<(Brief, Arc<Record>)>, Problem> {
        let Some(record) = self.record_at(first)? else { return Ok(None) };
        Ok(Some((self.brief_of(first, &record)?, record)))
    }

    /// For a record that has been read already.
    pub(in crate::commons) fn brief_of(
        &self,
        first: u64,
        record: &Record,
    ) -> Result<Brief, Problem> {
        let brief = self.briefs.get_or_make(self, first, || self.brief(record).map(Arc::new))?;
        Ok(Arc::unwrap_or_clone(brief))
    }

    fn brief(&self, record: &Record) -> Result<Brief, Problem> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let held = judge.held(record.name())?.ok_or_else(|| not_here(&record.name()))?;
        let holder = judge.holder(&held)?;
        let backing = self.backing(&judge, &held, holder)?;
        let reproductions = judge.reproductions(&held, &holder.unwrap_or(held.first))?.len();
        Ok(Brief {
            name: record.name(),
            kind: record.kind_word().to_owned(),
            title: record.shown_title().into_owned(),
            time: held.first.time,
            occurred: record.get("occurred").map(str::to_owned),
            signers: held.signers,
            review: Review::of(record).map(|review| review.outcome),
            trials: backing.verdicts.iter().map(|said| said.verdict.clone()).collect_vec(),
            reproductions,
            backing,
        })
    }

    /// An entry's record, for some other record's page. So damage is no error: it must cost
    /// only the record that is damaged.
    pub(in crate::commons) fn record_at(&self, index: u64) -> Result<Option<Arc<Record>>, Problem> {
        Ok(if_whole(self.store.item(index))?.and_then(|item| item.content.record().cloned()))
    }

    /// A verdict's word. Only the record has one that this release does not know.
    pub(in crate::commons) fn verdict_word(
        &self,
        known: Option<&str>,
        said: &Act,
    ) -> Result<String, Problem> {
        if let Some(word) = known {
            return Ok(word.to_owned());
        }
        let record = self.record_at(said.index)?;
        Ok(record.as_ref().and_then(|it| it.get("verdict")).unwrap_or("unknown").to_owned())
    }

    fn backing(
        &self,
        judge: &Judge<View>,
        held: &standing::Held,
        holder: Option<Act>,
    ) -> Result<Backing, Problem> {
        let name = held.first.name;
        let owner = holder.filter(|_| held.kind.is_some_and(Kind::is_lesson)).unwrap_or(held.first);
        let verdict = |gist: TrialGist| {
            Ok(Verdict {
                verdict: self.verdict_word(gist.verdict.word(), &gist.example)?,
                trusted: gist.is_trusted,
                warning: gist.has_warning,
                older_suite: gist.is_older_suite,
            })
        };
        let gists = standing::gists(&judge.sample_of_trials(held)?);
        Ok(Backing {
            publisher: self.signer(held.first.signer)?,
            author: Some(self.signer(judge.key(owner.signer)?.author)?),
            standing: judge.standing(&holder.unwrap_or(held.first))?,
            void: judge.void(&held.first, held.kind)?.filter(|_| holder.is_none()),
            trusted: judge.is_trusted(name)?,
            authors: judge.authors(name)? as u64,
            tally: judge.opinions(held)?.tally(),
            verdicts: gists.into_iter().map(verdict).collect::<Result<_, Problem>>()?,
        })
    }
}

fn not_here(name: &dyn std::fmt::Display) -> Problem {
    Problem::new(Code::NotFound, format!("No record here is called {name}."))
}
