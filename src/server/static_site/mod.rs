//! A commons as static files, which any web server can host and `cairn audit` accepts.
//!
//! A second run changes only the files that differ, and removes what was taken down.

mod files;
mod lists;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::files::{Files, Pages};
use self::lists::Lists;
use crate::commons::{Commons, Held, Linked, Paging, RecordDetails, Version};
use crate::identity::Key;
use crate::log::Time;
use crate::log::tile::Tile;
use crate::record::Name;
use crate::record::synced::SyncPath;
use crate::standing::Link;
use crate::store::StoreError;
use crate::templates::copy::{Contents, Freshness};
use crate::templates::{self, ASSETS, Site};
use crate::wire::{Code, FeedItem, MAX_FEED_ITEMS, Problem};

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
    let files = Files::claim(folder, commons)?;
    let site = Site {
        freshness: Some(freshness),
        trusts_anyone: commons.trusts_anyone(),
        contents: Some(contents(commons)?.into()),
        ..Site::default()
    };
    let mut export = Export {
        commons,
        pages: Pages { files, site },
        lists: Lists::default(),
        keys: BTreeSet::new(),
        records: Vec::new(),
        diffs: BTreeSet::new(),
        addresses: BTreeSet::new(),
    };
    for asset in ASSETS {
        export.pages.files.put(asset.path.trim_start_matches('/'), asset.text.as_bytes())?;
    }
    each_item(commons, |FeedItem { entry, .. }| {
        progress(1);
        export.record(entry.name, entry.index, entry.signer)?;
        let proof = commons.proof(entry.index)?.to_string();
        export.pages.files.put(&format!("log/proof/{}", entry.index), proof.as_bytes())
    })?;
    export.diffs()?;
    export.addresses()?;
    export.lists.write(commons, &export.pages, &export.keys)?;
    for tile in Tile::all(checkpoint.size()) {
        export.pages.files.put(&format!("log/tile/{tile}"), &commons.tile(tile)?)?;
    }
    let policy = commons.policy();
    export.pages.put("log", |site| {
        templates::log::page(site, commons.log_key(), Some(&checkpoint), policy.is_some())
    })?;
    if let Some(policy) = policy {
        export.pages.files.put("log/policy", policy.as_str().as_bytes())?;
    }
    // Last, so that a reader never finds a checkpoint whose files are yet to come.
    export.pages.files.put("log/checkpoint", checkpoint.as_str().as_bytes())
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
    pages: Pages<'a>,
    lists: Lists,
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
                self.pages.files.remove(&format!("{place}.json"))?;
                self.pages.files.remove(&format!("{place}.md"))?;
                self.pages.files.remove(&format!("{place}/standing.json"))?;
                self.pages.files.prune(&place, |_| false)?;
                return self.pages.put(&place, |site| templates::record::erased(site, &takedown));
            }
        };
        if let Some(path) = record.synced_from() {
            self.addresses.insert((self.commons.author_of(signer)?, path));
        }
        self.lists.add_signature(signer, name);
        if self.commons.first_entry(name)? != index {
            return Ok(());
        }
        let details = match self.commons.details(name, Paging::default()) {
            // A trial of an erased schema has no page, but an audit still needs its bytes.
            Err(problem) if problem.code() == Some(Code::TakenDown) => {
                self.pages.files.remove(&format!("{place}.md"))?;
                self.pages.files.keep_only(&place, &BTreeSet::new())?;
                return self.pages.files.put(&format!("{place}.json"), record.as_bytes());
            }
            details => details?,
        };
        self.lists.add_record(&details);
        // For `cairn get` and `verify`, which have no API to ask here.
        let standing =
            serde_json::to_vec(&details.digest()).expect("replies have only string keys");
        self.pages.files.put(&format!("{place}/standing.json"), &standing)?;
        self.keys.extend(details.keys.iter().map(|signer| signer.key));
        self.pages.files.put(&format!("{place}.json"), record.as_bytes())?;
        self.pages.files.put(&format!("{place}.md"), record.to_markdown().as_bytes())?;
        self.records.push(name);
        self.history(&details)?;
        self.pages.put(&place, |site| templates::record::page(site, &details))
    }

    /// Also notes the comparisons that the record's page and its history link to.
    fn history(&mut self, details: &RecordDetails) -> Result<(), SiteError> {
        let (name, place) = (details.name, format!("r/{}/history", details.name));
        let revisions = details.links_here.get(Link::Supersedes.field());
        let revisions = revisions.iter().flat_map(|page| &page.items);
        self.diffs.extend(revisions.map(|revision| (revision.name, name)));
        if !details.has_history() {
            return self.pages.files.remove(&format!("{place}/index.html")).map(drop);
        }
        self.diffs.extend(details.successor().map(|current| (current, name)));
        let history = self.commons.history(name, Paging::default())?;
        for Version { linked, revises } in &history.versions.items {
            if let Linked::Here(version) = linked {
                self.diffs.extend(revises.iter().map(|older| (version.name, *older)));
            }
        }
        self.pages.put(&place, |site| templates::history::page(site, &details.record, &history))
    }

    fn diffs(&self) -> Result<(), SiteError> {
        // One that an earlier export wrote may quote a record that has since been taken down.
        for &newer in &self.records {
            let is_wanted =
                |older: &str| older.parse().is_ok_and(|it| self.diffs.contains(&(newer, it)));
            self.pages.files.prune(&format!("r/{newer}/diff"), is_wanted)?;
        }
        for &(newer, older) in &self.diffs {
            let place = format!("r/{newer}/diff/{older}");
            let (newer, older) = (self.commons.record(newer)?, self.commons.record(older)?);
            self.pages.put(&place, |site| templates::history::diff(site, &older, &newer))?;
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
            self.pages.put(&place, |site| templates::redirect::page(site, path, name))?;
            written.insert(PathBuf::from(place));
        }
        // The name of a file that was taken down may be the very thing that had to go.
        self.keys
            .iter()
            .try_for_each(|key| self.pages.files.keep_only(&format!("id/{key}/at"), &written))
    }
}
