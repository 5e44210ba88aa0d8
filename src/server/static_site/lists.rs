//! The pages of a static copy that take the place of a server's listings.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use maud::Markup;

use super::SiteError;
use super::files::Pages;
use crate::commons::{Commons, Linked, RecordDetails};
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::server::syndication;
use crate::templates::{self, Site};
use crate::wire::{Code, Found, Results, Standing};

const ENTRIES_IN_FEED: usize = 20;
const ROWS_PER_PAGE: usize = 200;

/// Each list is in the order of the log.
#[derive(Default)]
pub struct Lists {
    /// The lessons that their authors stand by, each with whether it is trusted.
    lessons: Vec<(bool, Name)>,
    /// The first indexes of the retracted lessons.
    retracted: Vec<u64>,
    /// Takedowns and bans.
    orders: Vec<Name>,
    signed: HashMap<Key, Vec<Name>>,
    with_a_page: HashSet<Name>,
}

impl Lists {
    pub fn add_signature(&mut self, signer: Key, name: Name) {
        self.signed.entry(signer).or_default().push(name);
    }

    pub fn add_record(&mut self, details: &RecordDetails) {
        let (name, backing) = (details.name, &details.backing);
        self.with_a_page.insert(name);
        match (details.record.kind(), backing.standing) {
            (Some(Kind::Takedown | Kind::Ban), _) => self.orders.push(name),
            (kind, _) if !kind.is_some_and(Kind::is_lesson) || backing.void.is_some() => {}
            (_, Standing::Current) => self.lessons.push((backing.trusted, name)),
            (_, Standing::Retracted { .. }) => self.retracted.push(details.first.index),
            _ => {}
        }
    }

    pub fn write(
        &self,
        commons: &Commons,
        pages: &Pages,
        keys: &BTreeSet<Key>,
    ) -> Result<(), SiteError> {
        keys.iter().try_for_each(|key| self.key_pages(commons, pages, *key))?;
        self.feed(commons, pages)?;

        let lessons = self.lessons.iter().sorted_by_key(|(is_trusted, _)| *is_trusted);
        let lessons = lessons.map(|(_, name)| *name).collect();
        let list = List { first_page: "", later_pages: "lessons", names: lessons, signer: None };
        list.write(commons, pages, templates::home::contents)?;

        let (place, names) = ("log/moderation", self.orders.clone());
        let list = List { first_page: place, later_pages: place, names, signer: None };
        list.write(commons, pages, templates::log::moderation)
    }

    fn key_pages(&self, commons: &Commons, pages: &Pages, key: Key) -> Result<(), SiteError> {
        let (first_page, later_pages) = (&format!("id/{key}"), &format!("id/{key}/signed"));
        let details = match commons.key_details(key) {
            Err(problem) if problem.code() == Some(Code::NotFound) => {
                pages.files.prune(later_pages, |_| false)?;
                return pages.files.remove(&format!("{first_page}/index.html")).map(drop);
            }
            details => details?,
        };
        let signed = self.signed.get(&key).into_iter().flatten().copied();
        let names = signed.filter(|name| self.with_a_page.contains(name)).collect();
        let list = List { first_page, later_pages, names, signer: Some(key) };
        list.write(commons, pages, |site, rows| templates::identity::page(site, &details, rows))
    }

    fn feed(&self, commons: &Commons, pages: &Pages) -> Result<(), SiteError> {
        let (mut newest, mut retracted) = (Vec::new(), Vec::new());
        for (_, name) in self.lessons.iter().rev().take(ENTRIES_IN_FEED) {
            if let Linked::Here(brief) = commons.linked(*name)? {
                let summary = commons.record(*name)?.get("summary").map(str::to_owned);
                newest.push((*brief, summary.unwrap_or_default()));
            }
        }
        for first in &self.retracted {
            retracted.extend(commons.retracted(*first)?);
        }
        let latest = retracted.into_iter().k_largest_by_key(ENTRIES_IN_FEED, |it| it.index);
        let latest = latest.collect_vec();
        let feed = syndication::of_static_copy(commons, &newest, &latest, ENTRIES_IN_FEED);
        pages.files.put("feed.atom", feed.as_bytes())
    }
}

/// Records that are listed over as many pages as they need.
struct List<'a> {
    first_page: &'a str,
    /// The folder that has the pages from 2 on.
    later_pages: &'a str,
    /// The last is shown first.
    names: Vec<Name>,
    /// The key whose signatures these are.
    signer: Option<Key>,
}

impl List<'_> {
    fn write(
        &self,
        commons: &Commons,
        pages: &Pages,
        render: impl Fn(&Site, &Results) -> Markup,
    ) -> Result<(), SiteError> {
        let numbers = 1..=self.names.len().div_ceil(ROWS_PER_PAGE).max(1);
        let place = |number| match number {
            1 => self.first_page.to_owned(),
            _ => format!("{}/{number}", self.later_pages),
        };
        let mut names = self.names.iter().rev();
        for number in numbers.clone() {
            let rows = names.by_ref().take(ROWS_PER_PAGE);
            let rows = rows.map(|name| commons.row(*name, self.signer.as_ref()));
            let results: Vec<Found> = rows.flatten_ok().try_collect()?;
            let [previous, next] =
                [number - 1, number + 1].map(|it| numbers.contains(&it).then(|| place(it)));
            let rows = Results { results, next, previous, partial: false, nothing_close: false };
            pages.put(&place(number), |site| render(site, &rows))?;
        }
        // The list may have shrunk, and its old last page may show what was taken down.
        pages
            .files
            .prune(self.later_pages, |page| page.parse().is_ok_and(|it| numbers.contains(&it)))
    }
}
