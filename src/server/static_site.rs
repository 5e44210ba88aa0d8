//! A commons as static files, which any web server can host and `cairn audit` accepts.
//!
//! A second run changes only the files that differ, and removes what was taken down.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use maud::Markup;

use crate::commons::{Commons, Held, Linked, Paging};
use crate::durable::{if_present, parent};
use crate::identity::Key;
use crate::log::Checkpoint;
use crate::log::tile::Tile;
use crate::record::{Kind, Name};
use crate::store::{AtPath, StoreError};
use crate::templates::{self, ASSETS, Site};
use crate::wire::{Code, MAX_FEED_ITEMS, Problem, Standing};

const LESSONS_PER_PAGE: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error("the folder holds other files than this commons' site: give a new or empty one")]
    Occupied,
    #[error("the folder holds a later or different history of this commons: give a new one")]
    Diverged,
    #[error(transparent)]
    Read(#[from] Problem),
    #[error(transparent)]
    Write(#[from] StoreError),
}

/// Nothing may be written to `commons` meanwhile.
pub fn write(commons: &Commons, folder: &Path, progress: impl Fn(u64)) -> Result<(), SiteError> {
    let mut export =
        Export { commons, folder, lessons: Vec::new(), orders: Vec::new(), keys: BTreeSet::new() };
    let checkpoint = commons.checkpoint()?;
    export.claim()?;
    for asset in ASSETS {
        export.put(asset.path.trim_start_matches('/'), asset.text.as_bytes())?;
    }
    let mut next = 0;
    while let items = commons.feed(next, MAX_FEED_ITEMS)?
        && !items.is_empty()
    {
        next += items.len() as u64;
        progress(items.len() as u64);
        items.iter().try_for_each(|item| {
            export.record(item.entry.name, item.entry.index, item.entry.signer)
        })?;
    }
    export.identities()?;
    export.lessons.sort_by_key(|(is_trusted, _)| *is_trusted);
    export.contents()?;
    export.moderation()?;
    for tile in Tile::all(checkpoint.size()) {
        export.put(&format!("log/tile/{tile}"), &commons.tile(tile)?)?;
    }
    export.page("log", |site| templates::log::page(site, commons.log_key(), Some(&checkpoint)))?;
    // Last, so that a reader never finds a checkpoint whose files are yet to come.
    export.put("log/checkpoint", checkpoint.as_str().as_bytes())
}

struct Export<'a> {
    commons: &'a Commons,
    folder: &'a Path,
    /// Those that their authors stand by, oldest first, each with whether it is trusted.
    lessons: Vec<(bool, Name)>,
    /// Takedowns and bans, oldest first.
    orders: Vec<Name>,
    keys: BTreeSet<Key>,
}

impl Export<'_> {
    /// Files are replaced and removed here, so the folder must be empty or this commons' own.
    fn claim(&self) -> Result<(), SiteError> {
        let (folder, log_key) = (self.folder, self.commons.log_key());
        let read = |path| if_present(fs::read_to_string(folder.join(path))).at(folder.join(path));
        let is_visible =
            |file: fs::DirEntry| !file.file_name().as_encoded_bytes().starts_with(b".");
        let files = if_present(fs::read_dir(folder)).at(folder)?;
        let key = format!("{log_key}\n");
        if files.into_iter().flatten().flatten().any(is_visible)
            && read("log/key")? != Some(key.clone())
        {
            return Err(SiteError::Occupied);
        }
        let earlier = read("log/checkpoint")?.map(|note| Checkpoint::open(&note, log_key));
        if earlier
            .is_some_and(|earlier| !earlier.is_ok_and(|earlier| self.commons.extends(&earlier)))
        {
            return Err(SiteError::Diverged);
        }
        self.put("log/key", key.as_bytes())
    }

    fn record(&mut self, name: Name, index: u64, signer: Key) -> Result<(), SiteError> {
        self.keys.insert(signer);
        let place = format!("r/{name}");
        let record = match self.commons.held(name)? {
            Held::Record(record) => record,
            Held::Erased(takedown) => {
                self.remove(&format!("{place}.json"))?;
                self.remove(&format!("{place}.md"))?;
                self.remove(&format!("{place}/standing.json"))?;
                return self.page(&place, |site| templates::record::erased(site, &takedown));
            }
        };
        if self.commons.first_entry(name)? != index {
            return Ok(());
        }
        let dossier = self.commons.dossier(name, Paging::default())?;
        let backing = &dossier.backing;
        let stands = backing.standing == Standing::Current && backing.void.is_none();
        match record.kind() {
            Some(kind) if kind.is_lesson() && stands => self.lessons.push((backing.trusted, name)),
            Some(Kind::Takedown | Kind::Ban) => self.orders.push(name),
            _ => {}
        }
        // For `cairn verify`, which has no API to ask here.
        let standing = serde_json::to_vec(backing).expect("replies have only string keys");
        self.put(&format!("{place}/standing.json"), &standing)?;
        self.keys.extend(dossier.keys.iter().map(|signer| signer.key));
        self.put(&format!("{place}.json"), record.as_bytes())?;
        self.put(&format!("{place}.md"), record.to_markdown().as_bytes())?;
        self.page(&place, |site| templates::record::page(site, &dossier))
    }

    fn identities(&self) -> Result<(), SiteError> {
        self.keys.iter().try_for_each(|key| match self.commons.portrait(*key) {
            Ok(portrait) => self.page(&format!("id/{key}"), |site| {
                templates::identity::page(site, &portrait, None)
            }),
            Err(problem) if problem.code() == Some(Code::NotFound) => {
                self.remove(&format!("id/{key}/index.html")).map(drop)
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
        while self.remove(&format!("lessons/{stale}/index.html"))? {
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
        let root = [".", "..", "../.."][Path::new(place).iter().count()];
        let page = render(&Site { root, ..Site::default() }).into_string();
        self.put(&format!("./{place}/index.html"), page.as_bytes())
    }

    /// A web server may be reading, so a file is replaced whole.
    fn put(&self, path: &str, bytes: &[u8]) -> Result<(), SiteError> {
        let (path, staged) = (self.folder.join(path), self.folder.join(".staged"));
        if fs::read(&path).is_ok_and(|held| held == bytes) {
            return Ok(());
        }
        fs::create_dir_all(parent(&path)).at(parent(&path))?;
        Ok(fs::write(&staged, bytes).and_then(|()| fs::rename(&staged, &path)).at(&path)?)
    }

    /// Whether it was there.
    fn remove(&self, path: &str) -> Result<bool, SiteError> {
        let path = self.folder.join(path);
        Ok(if_present(fs::remove_file(&path)).at(&path)?.is_some())
    }
}
