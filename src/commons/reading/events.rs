//! The news in a stretch of the log, narrowed by a listing's filters.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use crate::commons::{Activity, Address, Commons, Listing};
use crate::log::Entry;
use crate::record::Kind;
use crate::standing::{Act, News};
use crate::store::catalog::{Reader, Signers};
use crate::wire::{Code, Event, Events, Occasion, Problem};

/// For one reply.
const MAX_ENTRIES: u64 = 500;
const MAX_EVENTS: usize = 100;

/// What a watcher wants to hear of.
#[derive(Clone)]
pub struct Interest {
    on: Vec<Occasion>,
    only_trusted: bool,
    /// What the lesson must match.
    lessons: Listing,
}

impl Commons {
    /// Looks at some of these entries, from the first.
    pub async fn events(
        self: &Arc<Self>,
        entries: Range<u64>,
        interest: Interest,
        from: Address,
    ) -> Result<Events, Problem> {
        self.quota.spend(Activity::Search, from)?;
        interest.check(!self.trusted().is_empty())?;
        let (reader, size) = self.catalog().await?;
        self.read(move |commons| {
            let start = entries.start;
            let end = entries.end.min(size).min(start.saturating_add(MAX_ENTRIES));
            if start >= end {
                return Ok(Events { events: Vec::new(), next: start });
            }
            let entries = commons.store.entries(start, (end - start) as usize)?;
            let end = start + entries.len() as u64;
            let mut found = commons.news_in(entries, &interest)?;
            let matching = commons.matching(&found, interest.lessons, &reader, size)?;
            found.retain(|(_, news)| matching.contains(&news.lesson.first.index));
            let next = found.get(MAX_EVENTS).map_or(end, |(entry, _)| entry.index);
            let events = found.into_iter().take(MAX_EVENTS).map(|it| commons.event(it));
            Ok(Events { events: events.try_collect()?, next })
        })
        .await
    }

    fn news_in(
        &self,
        entries: Vec<Entry>,
        interest: &Interest,
    ) -> Result<Vec<(Entry, News)>, Problem> {
        let view = self.store.view()?;
        let (judge, mut found) = (self.judge(&view), Vec::new());
        for entry in entries {
            let news = judge.news(&Act::from(&entry))?.filter(|news| interest.covers(news));
            found.extend(news.map(|news| (entry, news)));
        }
        Ok(found)
    }

    /// The first indexes of those lessons that a search's feed would have, current or not.
    fn matching(
        &self,
        found: &[(Entry, News)],
        mut listing: Listing,
        reader: &Reader,
        size: u64,
    ) -> Result<HashSet<u64>, Problem> {
        if found.is_empty() {
            return Ok(HashSet::new());
        }
        listing.search.include_withdrawn = true;
        let mut search = self.resolve(&listing.for_feed(), false)?;
        let firsts = found.iter().map(|(_, news)| news.lesson.first.index).collect();
        search.signers.push(Signers { published: Vec::new(), cosigned: firsts }.listed(true));
        search.limit = found.len();
        let hits = reader.search(&search, size).inspect_err(|_| self.cataloguer.suspect())?;
        Ok(hits.ranks.iter().map(|rank| rank.first).collect())
    }

    fn event(&self, (entry, news): (Entry, News)) -> Result<Event, Problem> {
        // To pass over it would lose the event, if it is damaged and is mended later.
        let (lesson, _) = self.brief_at(news.lesson.first.index)?.ok_or_else(|| {
            Problem::new(Code::Unavailable, "A lesson is being mended or taken down.")
        })?;
        let signer = self.signer(entry.signer)?;
        let author = self.signer(signer.delegate_of.unwrap_or(signer.key))?;
        let News { occasion: on, is_trusted: trusted, revises, .. } = news;
        Ok(Event { on, entry, signer, author, trusted, lesson, revises })
    }
}

impl Interest {
    /// `on` has lists of occasions, with commas. If it has none, all are wanted.
    pub fn new<'a>(
        on: impl Iterator<Item = &'a str>,
        only_trusted: bool,
        lessons: Listing,
    ) -> Result<Self, Problem> {
        let words = |list: &'a str| list.split(',').filter(|word| !word.trim().is_empty());
        let on: Result<Vec<Occasion>, _> = on.flat_map(words).map(str::parse).collect();
        let on = on.map_err(|why| malformed(&format!("on: {why}.")))?;
        Ok(Self {
            on: if on.is_empty() { Occasion::ALL.into() } else { on },
            only_trusted,
            lessons,
        })
    }

    fn covers(&self, news: &News) -> bool {
        self.on.contains(&news.occasion) && (news.is_trusted || !self.only_trusted)
    }

    /// A filter that can match nothing would look like a quiet commons.
    fn check(&self, trusts_anyone: bool) -> Result<(), Problem> {
        let kinds = self.lessons.parameters().filter(|(name, _)| *name == "kind");
        let mut kinds = kinds.flat_map(|(_, words)| words.split(',')).filter_map(Kind::from_word);
        if !kinds.all(Kind::is_lesson) {
            return Err(malformed(
                "kind: events are about lessons, so give postmortem or dedup-schema.",
            ));
        }
        if self.only_trusted && !trusts_anyone {
            return Err(malformed(
                "trusted: this commons trusts no key. Leave this out, or serve it with --trust.",
            ));
        }
        Ok(())
    }
}

fn malformed(detail: &str) -> Problem {
    Problem::new(Code::Malformed, detail)
}
