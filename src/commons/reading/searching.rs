//! Answering searches and listings, and choosing the front page.

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::Arc;

use itertools::Itertools;

use super::selections::Signatory;
use super::turns::ROWS_FOR_A_LIST;
use crate::commons::{Activity, Address, Commons, Linked, Listing};
use crate::identity::Key;
use crate::record::{Name, Record};
use crate::store::StoreError;
use crate::store::catalog::{Counts, Facet, Hits, Marks, Reader, Search, Snippet, Words};
use crate::wire::{About, Found, Passage, Problem, Results};

const FRONT_PAGE: usize = 10;
/// No author has more of its places, unless there is nothing else to show.
const PLACES_FOR_ONE_AUTHOR: usize = 3;

/// A page of results, with what a listing's page shows beside them.
pub struct Listed {
    pub page: Results,
    pub counts: Option<Counts>,
}

impl Deref for Listed {
    type Target = Results;

    fn deref(&self) -> &Results {
        &self.page
    }
}

impl Commons {
    /// A page of the listing, which finds all that was acknowledged before this call. `counted`
    /// also counts the matches by facet, which visits every one.
    pub async fn list(
        self: &Arc<Self>,
        listing: &Listing,
        counted: bool,
        from: Address,
    ) -> Result<Listed, Problem> {
        self.quota.spend(Activity::Search, from)?;
        let ((reader, size), listing) = (self.catalog().await?, listing.clone());
        self.read_within(ROWS_FOR_A_LIST, move |commons| {
            let (search, signer) =
                (commons.resolve(&listing, counted)?, listing.signers.iter().exactly_one().ok());
            let hits =
                reader.search(&search, size).inspect_err(|_| commons.cataloguer.suspect())?;
            let counts = counted.then(|| count(&reader, &search)).transpose()?;
            let mut results = Vec::new();
            for rank in &hits.ranks {
                let close = (!search.words.is_empty()).then_some(rank.close);
                let found = commons.found(rank.first, &hits.marks, signer)?;
                results.extend(found.map(|found| Found { close, ..found }));
            }
            let page = Results {
                results,
                next: hits.next.map(|it| it.to_string()),
                previous: hits.previous.map(|it| it.to_string()),
                partial: hits.partial,
                nothing_close: hits.nothing_close,
            };
            Ok(Listed { page, counts })
        })
        .await
    }

    /// Recent lessons that no flood can push aside: the trusted first, and few of any one author.
    pub async fn front_page(self: &Arc<Self>, from: Address) -> Result<Vec<Found>, Problem> {
        self.quota.spend(Activity::Search, from)?;
        let (reader, size) = self.catalog().await?;
        self.read_within(ROWS_FOR_A_LIST, move |commons| {
            let (trust, mut chosen) = (commons.trust(false)?, Vec::new());
            let circles: &[bool] = if trust.is_some() { &[true, false] } else { &[false] };
            for (most, &only_trusted) in
                [PLACES_FOR_ONE_AUTHOR, FRONT_PAGE].into_iter().cartesian_product(circles)
            {
                let (trust, limit) = (trust.clone(), 2 * FRONT_PAGE);
                let search =
                    Search { trust, only_trusted, lessons_only: true, limit, ..Search::default() };
                commons.choose(&mut chosen, most, search, |it| reader.search(it, size))?;
            }
            chosen.sort_by_key(|(first, found)| (!found.brief.backing.trusted, Reverse(*first)));
            Ok(chosen.into_iter().map(|(_, found)| found).collect())
        })
        .await
    }

    pub(in crate::commons) async fn catalog(&self) -> Result<(Arc<Reader>, u64), Problem> {
        self.cataloguer.covering(self.size()).await
    }

    /// Adds the newest matches, until the page is full or every author has `most`.
    fn choose(
        &self,
        chosen: &mut Vec<(u64, Found)>,
        most: usize,
        mut search: Search,
        run: impl Fn(&Search) -> Result<Hits, StoreError>,
    ) -> Result<(), Problem> {
        let author = |found: &Found| found.brief.backing.author().key;
        while chosen.len() < FRONT_PAGE {
            let (mut places, before) =
                (chosen.iter().counts_by(|(_, it)| author(it)), chosen.len());
            search.without_authors =
                places.iter().filter(|(_, taken)| **taken >= most).map(|(key, _)| *key).collect();
            for first in run(&search)?.ranks.into_iter().map(|rank| rank.first) {
                let is_wanted =
                    chosen.len() < FRONT_PAGE && chosen.iter().all(|(it, _)| *it != first);
                if is_wanted && let Some(found) = self.found(first, &Marks::default(), None)? {
                    let taken = places.entry(author(&found)).or_default();
                    if *taken < most {
                        *taken += 1;
                        chosen.push((first, found));
                    }
                }
            }
            if chosen.len() == before {
                break;
            }
        }
        Ok(())
    }

    /// A record as a row of a listing with no words. `signer` is the key that the listing is by.
    pub fn row(&self, name: Name, signer: Option<&Key>) -> Result<Option<Found>, Problem> {
        self.found(self.first_entry(name)?, &Marks::default(), signer)
    }

    fn found(
        &self,
        first: u64,
        marks: &Marks,
        signer: Option<&Key>,
    ) -> Result<Option<Found>, Problem> {
        let Some((brief, record)) = self.brief_at(first)? else { return Ok(None) };
        Ok(Some(Found {
            snippet: Passage(Snippet::of(&record, marks).0),
            close: None,
            about: self.about(&record)?,
            signed: signer.map_or(Ok(None), |signer| self.own_entry(brief.name, *signer))?,
            brief,
        }))
    }

    fn about(&self, statement: &Record) -> Result<Option<About>, Problem> {
        let (name, key) = (statement.subject(), statement.key("subject"));
        let title = match (name, key) {
            (Some(name), _) => match self.linked(name)? {
                Linked::Here(brief) => Some(brief.title),
                _ => None,
            },
            (_, Some(key)) => self.signer(key)?.name,
            (None, None) => return Ok(None),
        };
        let says = statement.get("verdict").or(statement.get("reason")).map(str::to_owned);
        Ok(Some(About { name, key, title, says }))
    }

    /// Turns signers, fleets and trust into what the catalog can filter by.
    pub(in crate::commons) fn resolve(
        &self,
        listing: &Listing,
        counted: bool,
    ) -> Result<Search, Problem> {
        let needs_trials = counted || listing.search.facets.iter().any(|it| it.0 == Facet::Trial);
        let mut search = Search { trust: self.trust(needs_trials)?, ..listing.search.clone() };
        if let Some(first) = listing.get("q").and_then(|query| self.named(query)) {
            (search.only, search.words) = (Some(first), Words::default());
            // Whoever gives a name wants that record, whatever has become of it.
            (search.lessons_only, search.include_withdrawn) = (false, true);
        }
        let with_withdrawn = search.include_withdrawn;
        let keys = listing.signers.iter().map(|key| Signatory::Key { key: *key, with_withdrawn });
        let fleets =
            listing.fleets.iter().map(|root| Signatory::Fleet { root: *root, with_withdrawn });
        search.signers = keys.chain(fleets).map(|it| self.signed_by(it)).try_collect()?;
        Ok(search)
    }

    /// The first index of the record that a query names, by its first digits or its address.
    fn named(&self, query: &str) -> Option<u64> {
        let is_address = !query.contains(char::is_whitespace);
        let digits = match query.rsplit_once("/r/").filter(|_| is_address) {
            Some((_, path)) => path.split(['.', '#', '?', '/']).next()?,
            None => query,
        };
        let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let name = is_hex.then(|| self.complete(digits).ok())??;
        self.first_entry(name).ok()
    }
}

/// The catalog counts `once` as if nobody were trusted, so that figure is taken from the filter.
fn count(reader: &Reader, search: &Search) -> Result<Counts, StoreError> {
    let mut counts = reader.count(search)?;
    if search.trust.as_ref().is_some_and(|trust| !trust.tried.is_empty()) {
        let mut passing = search.clone();
        passing.facets.push((Facet::Trial, vec!["once".into()]));
        let passing = reader.count(&passing)?;
        let passing = if counts.close > 0 { passing.close } else { passing.total };
        let verdicts = counts.facets.entry(Facet::Trial).or_default();
        verdicts.retain(|(verdict, _)| verdict != "once");
        verdicts.extend((passing > 0).then(|| ("once".to_owned(), passing)));
        counts.facets.retain(|_, values| !values.is_empty());
    }
    Ok(counts)
}
