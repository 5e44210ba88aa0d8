//! A commons as static files, which any web server can host and `cairn audit` accepts.
//!
//! A second run changes only the files that differ, and removes what was taken down.

mod files;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use maud::Markup;

use self::files::Files;
use super::syndication;
use crate::commons::{Commons, Held, Linked, Paging, RecordDetails, Version};
use crate::identity::Key;
use crate::log::Time;
use crate::log::tile::Tile;
use crate::record::synced::SyncPath;
use crate::record::{Kind, Name};
use crate::standing::Link;
use crate::store::StoreError;
use crate::templates::copy::{Contents, Freshness};
use crate::templates::{self, ASSETS, Site};
use crate::wire::{Code, FeedItem, MAX_FEED_ITEMS, Problem, Standing};

const LESSONS_IN_FEED: usize = 20;
const LESSONS_PER_PAGE: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error("the folder holds other files than this commons' site: give a new or empty one")]
    Occupied,
    #[error("the folder holds a later or different history of this commons: give a new one")]
    Diverged,
    #[error("the folder holds a newer policy than this commons shows: give a new one")]
    OlderPolicy,
    #[error(transparent)]
    Read(#[from] Problem),
    #[error(transparent)]
    Write(#[from] StoreError),
}

/// Nothing may be written to `commons` meanwhile.
pub fn write(commons: &Commons, folder: &Path, progress: impl Fn(u64)) -> Result<(), SiteError> {
    let checkpoint = commons.checkpoint()?;
    let freshness = Freshness::Exported { on: Time::now(), newest_entry: commons.latest_time() };
    let mut export = Export {
        commons,
        files: Files::claim(folder, commons)?,
        site: Site {
            freshness: Some(freshness),
            contents: Some(contents(commons)?.into()),
            ..Site::default()
        },
        lessons: Vec::new(),
        orders: Vec::new(),
        keys: BTreeSet::new(),
        records: Vec::new(),
        diffs: BTreeSet::new(),
        addresses: BTreeSet::new(),
    };
    for asset in ASSETS {
        export.files.put(asset.path.trim_start_matches('/'), asset.text.as_bytes())?;
    }
    each_item(commons, |FeedItem { entry, .. }| {
        progress(1);
        export.record(entry.name, entry.index, entry.signer)?;
        let proof = commons.proof(entry.index)?.to_string();
        export.files.put(&format!("log/proof/{}", entry.index), proof.as_bytes())
    })?;
    export.diffs()?;
    export.addresses()?;
    export.identities()?;
    export.feed()?;
    export.lessons.sort_by_key(|(is_trusted, _)| *is_trusted);
    export.contents()?;
    export.moderation()?;
    for tile in Tile::all(checkpoint.size()) {
        export.files.put(&format!("log/tile/{tile}"), &commons.tile(tile)?)?;
    }
    let policy = commons.policy();
    export.page("log", |site| {
        templates::log::page(site, commons.log_key(), Some(&checkpoint), policy.is_some())
    })?;
    if let Some(policy) = policy {
        export.files.put("log/policy", policy.as_str().as_bytes())?;
    }
    // Last, so that a reader never finds a checkpoint whose files are yet to come.
    export.files.put("log/checkpoint", checkpoint.as_str().as_bytes())
}

fn each_item(
    commons: &Commons,
    mut visit: impl FnMut(FeedItem) -> Result<(), SiteError>,
) -> Result<(), SiteError> {
    let mut next = 0;
    while let items = commons.feed(next, MAX_FEED_ITEMS)?
        && !items.is_empty()
    {
        next += items.len() as u64;
        items.into_iter().try_for_each(&mut visit)?;
    }
    Ok(())
}

fn contents(commons: &Commons) -> Result<Contents, SiteError> {
    let mut contents = Contents::default();
    each_item(commons, |FeedItem { entry, content, .. }| {
        contents.records.insert(entry.name.to_string(), content.record().is_some());
        Ok(())
    })?;
    Ok(contents)
}

struct Export<'a> {
    commons: &'a Commons,
    files: Files<'a>,
    site: Site,
    /// Those that their authors stand by, oldest first, each with whether it is trusted.
    lessons: Vec<(bool, Name)>,
    /// Takedowns and bans, oldest first.
    orders: Vec<Name>,
    keys: BTreeSet<Key>,
    /// Those that are not erased.
    records: Vec<Name>,
    /// The newer and the older record of each comparison that a page links to.
    diffs: BTreeSet<(Name, Name)>,
    /// Each synced path, with each author who has signed a lesson from it.
    addresses: BTreeSet<(Key, SyncPath)>,
}

impl Export<'_> {
    fn record(&mut self, name: Name, index: u64, signer: Key) -> Result<(), SiteError> {
        self.keys.insert(signer);
        let place = format!("r/{name}");
        let record = match self.commons.held(name)? {
            Held::Record(record) => record,
            Held::Erased(takedown) => {
                self.files.remove(&format!("{place}.json"))?;
                self.files.remove(&format!("{place}.md"))?;
                self.files.remove(&format!("{place}/standing.json"))?;
                self.files.prune(&place, |_| false)?;
                return self.page(&place, |site| templates::record::erased(site, &takedown));
            }
        };
        if let Some(path) = record.synced_from() {
            self.addresses.insert((self.commons.author_of(signer)?, path));
        }
        if self.commons.first_entry(name)? != index {
            return Ok(());
        }
        let details = match self.commons.details(name, Paging::default()) {
            // A trial of an erased schema has no page, but an audit still needs its bytes.
            Err(problem) if problem.code() == Some(Code::TakenDown) => {
                self.files.remove(&format!("{place}.md"))?;
                self.files.keep_only(&place, &BTreeSet::new())?;
                return self.files.put(&format!("{place}.json"), record.as_bytes());
            }
            details => details?,
        };
        let backing = &details.backing;
        let stands = backing.standing == Standing::Current && backing.void.is_none();
        match record.kind() {
            Some(kind) if kind.is_lesson() && stands => self.lessons.push((backing.trusted, name)),
            Some(Kind::Takedown | Kind::Ban) => self.orders.push(name),
            _ => {}
        }
        // For `cairn get` and `verify`, which have no API to ask here.
        let standing =
            serde_json::to_vec(&details.digest()).expect("replies have only string keys");
        self.files.put(&format!("{place}/standing.json"), &standing)?;
        self.keys.extend(details.keys.iter().map(|signer| signer.key));
        self.files.put(&format!("{place}.json"), record.as_bytes())?;
        self.files.put(&format!("{place}.md"), record.to_markdown().as_bytes())?;
        self.records.push(name);
        self.history(&details)?;
        self.page(&place, |site| templates::record::page(site, &details))
    }

    /// Also notes the comparisons that the record's page and its history link to.
    fn history(&mut self, details: &RecordDetails) -> Result<(), SiteError> {
        let (name, place) = (details.name, format!("r/{}/history", details.name));
        let revisions = details.links_here.get(Link::Supersedes.field());
        let revisions = revisions.iter().flat_map(|page| &page.items);
        self.diffs.extend(revisions.map(|revision| (revision.name, name)));
        if !details.has_history() {
            return self.files.remove(&format!("{place}/index.html")).map(drop);
        }
        self.diffs.extend(details.successor().map(|current| (current, name)));
        let history = self.commons.history(name, Paging::default())?;
        for Version { linked, revises } in &history.versions.items {
            if let Linked::Here(version) = linked {
                self.diffs.extend(revises.iter().map(|older| (version.name, *older)));
            }
        }
        self.page(&place, |site| templates::history::page(site, &details.record, &history))
    }

    fn diffs(&self) -> Result<(), SiteError> {
        // One that an earlier export wrote may quote a record that has since been taken down.
        for &newer in &self.records {
            let is_wanted =
                |older: &str| older.parse().is_ok_and(|it| self.diffs.contains(&(newer, it)));
            self.files.prune(&format!("r/{newer}/diff"), is_wanted)?;
        }
        for &(newer, older) in &self.diffs {
            let place = format!("r/{newer}/diff/{older}");
            let (newer, older) = (self.commons.record(newer)?, self.commons.record(older)?);
            self.page(&place, |site| templates::history::diff(site, &older, &newer))?;
        }
        Ok(())
    }

    fn addresses(&self) -> Result<(), SiteError> {
        let mut written = BTreeSet::new();
        for (author, path) in &self.addresses {
            let name = match self.commons.lesson_at(*author, path) {
                Err(problem) if problem.code() == Some(Code::NotFound) => continue,
                found => found?,
            };
            let place = format!("id/{author}/at/{path}");
            self.page(&place, |site| templates::redirect::page(site, path, name))?;
            written.insert(PathBuf::from(place));
        }
        // The name of a file that was taken down may be the very thing that had to go.
        self.keys.iter().try_for_each(|key| self.files.keep_only(&format!("id/{key}/at"), &written))
    }

    fn feed(&self) -> Result<(), SiteError> {
        let mut newest = Vec::new();
        for (_, name) in self.lessons.iter().rev().take(LESSONS_IN_FEED) {
            if let Linked::Here(brief) = self.commons.linked(*name)? {
                let summary = self.commons.record(*name)?.get("summary").map(str::to_owned);
                newest.push((*brief, summary.unwrap_or_default()));
            }
        }
        let feed = syndication::of_static_copy(self.commons.log_key(), &newest);
        self.files.put("feed.atom", feed.as_bytes())
    }

    fn identities(&self) -> Result<(), SiteError> {
        self.keys.iter().try_for_each(|key| match self.commons.key_details(*key) {
            Ok(key_details) => self.page(&format!("id/{key}"), |site| {
                templates::identity::page(site, &key_details, None)
            }),
            Err(problem) if problem.code() == Some(Code::NotFound) => {
                self.files.remove(&format!("id/{key}/index.html")).map(drop)
            }
            Err(problem) => Err(problem.into()),
        })
    }

    fn contents(&self) -> Result<(), SiteError> {
        let pages = self.lessons.len().div_ceil(LESSONS_PER_PAGE).max(1);
        let mut newest_first = self.lessons.iter().rev();
        for number in 1..=pages {
            let mut briefs = Vec::new();
            for (_, name) in newest_first.by_ref().take(LESSONS_PER_PAGE) {
                if let Linked::Here(brief) = self.commons.linked(*name)? {
                    briefs.push(*brief);
                }
            }
            let place = if number == 1 { String::new() } else { format!("lessons/{number}") };
            self.page(&place, |site| {
                let older =
                    (number < pages).then(|| format!("{}/lessons/{}", site.root, number + 1));
                templates::home::contents(site, &briefs, older.as_deref())
            })?;
        }
        // The list may have shrunk, and its old last page may show what was taken down.
        let mut stale = pages + 1;
        while self.files.remove(&format!("lessons/{stale}/index.html"))? {
            stale += 1;
        }
        Ok(())
    }

    fn moderation(&self) -> Result<(), SiteError> {
        let orders = self.orders.iter().rev().map(|name| self.commons.linked(*name));
        let orders = orders.collect::<Result<Vec<_>, _>>()?;
        self.page("log/moderation", |site| templates::log::moderation(site, &orders))
    }

    /// Links are relative, so that the copy can be hosted under any path.
    fn page(&self, place: &str, render: impl FnOnce(&Site) -> Markup) -> Result<(), SiteError> {
        let root = match Path::new(place).iter().count() {
            0 => ".".into(),
            depth => vec![".."; depth].join("/"),
        };
        let page = render(&Site { root, ..self.site.clone() }).into_string();
        self.files.put(&format!("./{place}/index.html"), page.as_bytes())
    }
}
