//! The files that every copy of a commons has, be it a server, a static host or a folder: the
//! log's key, checkpoint, policy and tiles, and each record's bytes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use tlog_tiles::{Hash, HashReader};

use super::http::{Http, if_served};
use super::{Error, home};
use crate::log::tile::{self, Level, Tile, WIDTH};
use crate::log::{Checkpoint, CheckpointError, Entry, InclusionProof, LogKey, SignedPolicy};
use crate::record::{Name, Record};

/// The pauses, in milliseconds, before each new request for a checkpoint. A cache may serve an old
/// one for a few seconds.
const PAUSES_FOR_A_CACHE: [u64; 5] = [0, 250, 750, 1_500, 2_500];

pub struct Checkpoints {
    pub latest: Checkpoint,
    /// The checkpoints that were served before it, and covered too few entries.
    pub stale: Vec<Checkpoint>,
}

#[derive(Clone)]
pub enum Site {
    Remote(Http),
    Folder(PathBuf),
}

impl Site {
    pub fn log_key(&self) -> Result<LogKey, Error> {
        self.text("log/key")?.parse().map_err(|why| self.wrong("log/key", why))
    }

    /// The latest checkpoint, which `key` must have signed.
    pub fn checkpoint(&self, key: &LogKey) -> Result<Checkpoint, Error> {
        let opened = Checkpoint::open(&self.text("log/checkpoint")?, key);
        if let Err(CheckpointError::Signature) = opened {
            self.check_key_unchanged(key)?;
        }
        opened.map_err(|why| self.wrong("log/checkpoint", why))
    }

    /// `None` if the commons is from a release without policies. Fetch it after the checkpoint, so
    /// that it names every moderator of the entries that the checkpoint covers.
    pub fn policy(&self, key: &LogKey) -> Result<Option<SignedPolicy>, Error> {
        // Some hosts answer for a missing file with their front page.
        let note = self.file("log/policy")?.filter(|note| note.starts_with(b"cairn-policy/"));
        let opened = note.map(|note| SignedPolicy::open(&String::from_utf8_lossy(&note), key));
        if let Some(Err(_)) = opened {
            self.check_key_unchanged(key)?;
        }
        opened.transpose().map_err(|why| self.wrong("log/policy", why))
    }

    /// After a bad signature: fails with a clearer error if the site now serves another log key.
    fn check_key_unchanged(&self, key: &LogKey) -> Result<(), Error> {
        match self.log_key() {
            Ok(served) if served != *key => {
                Err(Error::KeyChanged { expected: key.clone().into(), served: served.into() })
            }
            _ => Ok(()),
        }
    }

    /// Whether the site refuses a request that has no token and no proxy login.
    pub fn needs_login(&self) -> bool {
        let Self::Remote(http) = self else { return false };
        let mut anonymous = http.uncached();
        let logs_in = !std::mem::take(&mut anonymous.access).is_empty();
        logs_in && Self::Remote(anonymous).log_key().is_err()
    }

    /// Fetches checkpoints until one covers `size` entries, or a few seconds have passed. A cache
    /// may serve an old one, and so may a server that is a moment behind the others.
    pub fn checkpoints_until(&self, key: &LogKey, size: u64) -> Result<Checkpoints, Error> {
        let mut seen = Checkpoints { latest: self.checkpoint(key)?, stale: Vec::new() };
        let Self::Remote(http) = self else { return Ok(seen) };
        for pause in PAUSES_FOR_A_CACHE.map(Duration::from_millis) {
            if seen.latest.size() >= size {
                break;
            }
            std::thread::sleep(pause);
            let next = Self::Remote(http.uncached()).checkpoint(key)?;
            seen.stale.push(std::mem::replace(&mut seen.latest, next));
        }
        Ok(seen)
    }

    /// The record as it is served. The caller must check that it has this name.
    pub fn record(&self, name: Name) -> Result<Option<Record>, Error> {
        let path = format!("r/{name}.json");
        let parse = |bytes: Vec<u8>| Record::parse(&bytes).map_err(|why| self.wrong(&path, why));
        self.file(&path)?.map(parse).transpose()
    }

    pub fn hashes(&self, tile: Tile) -> Result<Vec<Hash>, Error> {
        self.tile(tile, |bytes| bytes.len().is_multiple_of(32).then(|| tile::decode_hashes(bytes)))
    }

    pub fn entries(&self, tile: Tile) -> Result<Vec<Entry>, Error> {
        let exactly = |bytes: &[u8]| {
            serde_json::from_slice(bytes).ok().filter(|e: &Entry| e.to_json().as_bytes() == bytes)
        };
        self.tile(tile, |bytes| tile::split_bundle(bytes)?.into_iter().map(exactly).collect())
    }

    /// The entries that are `wanted`, among the first `size`. This reads every one.
    pub fn find(&self, size: u64, wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>, Error> {
        let mut found = Vec::new();
        for tile in Level::Entries.tiles(size) {
            found.extend(self.entries(tile)?.into_iter().filter(&wanted));
        }
        Ok(found)
    }

    /// Reads a tile. If a partial tile is missing, the full tile that replaced it is used.
    fn tile<T>(&self, tile: Tile, read: impl Fn(&[u8]) -> Option<Vec<T>>) -> Result<Vec<T>, Error> {
        for served in [tile, Tile { width: WIDTH, ..tile }] {
            let path = format!("log/tile/{served}");
            let Some(bytes) = self.file(&path)? else { continue };
            let whole = read(&bytes).filter(|items| items.len() as u64 == served.width);
            let mut items = whole.ok_or_else(|| self.wrong(&path, "the tile is corrupt"))?;
            items.truncate(tile.width as usize);
            return Ok(items);
        }
        Err(self.wrong(&format!("log/tile/{tile}"), "the tile is missing"))
    }

    fn text(&self, path: &str) -> Result<String, Error> {
        let missing = || self.wrong(path, "it is missing, so this is not a commons");
        Ok(String::from_utf8_lossy(&self.file(path)?.ok_or_else(missing)?).into_owned())
    }

    fn file(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Self::Remote(http) => if_served(http.get(path)),
            Self::Folder(folder) => home::read(&folder.join(path)),
        }
    }

    fn wrong(&self, path: &str, why: impl fmt::Display) -> Error {
        match self {
            Self::Remote(http) => Error::unverified(format_args!("{}/{path}", http.base), why),
            Self::Folder(folder) => Error::unverified(folder.join(path).display(), why),
        }
    }
}

/// Builds proofs from a site's tiles. The tiles are not trusted: each result is checked against the
/// signed root.
pub struct Prover<'a> {
    site: &'a Site,
    checkpoint: &'a Checkpoint,
    tiles: RefCell<HashMap<Tile, Vec<Hash>>>,
    /// Why a tile could not be fetched. It is kept here because the errors of `tlog_tiles` cannot
    /// carry it.
    fetch_error: RefCell<Option<Error>>,
}

impl<'a> Prover<'a> {
    pub fn new(site: &'a Site, checkpoint: &'a Checkpoint) -> Self {
        Self { site, checkpoint, tiles: RefCell::default(), fetch_error: RefCell::default() }
    }

    /// The root that the checkpoint commits to for its first `size` entries.
    pub fn root_at(&self, size: u64) -> Result<Hash, Error> {
        let (whole, root) = (self.checkpoint.size(), self.checkpoint.root());
        if size == whole {
            return Ok(root);
        }
        let prefix = tlog_tiles::tree_hash(size, self).map_err(|_| self.failure())?;
        if size > 0 {
            tlog_tiles::prove_tree(whole, size, self)
                .and_then(|proof| tlog_tiles::check_tree(&proof, whole, root, size, prefix))
                .map_err(|_| self.failure())?;
        }
        Ok(prefix)
    }

    pub fn include(&self, entry: &Entry) -> Result<InclusionProof, Error> {
        let (size, index) = (self.checkpoint.size(), entry.index);
        if index >= size {
            return Err(Error::entry(index, format_args!("not in the log, which has only {size}")));
        }
        let path = tlog_tiles::prove_record(size, index, self).map_err(|_| self.failure())?;
        let proof = InclusionProof::new(index, path, self.checkpoint.clone());
        let why = "not proved to be in the log: the entry is false, or a tile is corrupt";
        proof.verify(entry).map(|()| proof).map_err(|_| Error::entry(index, why))
    }

    fn failure(&self) -> Error {
        let corrupt = || self.site.wrong("log/tile", "a tile does not match the checkpoint");
        self.fetch_error.take().unwrap_or_else(corrupt)
    }

    fn stored_hash(&self, index: u64) -> Result<Hash, Error> {
        let (level, range) = tile::locate(index);
        let tile = Tile::at(Level::Hashes(level), range.start / WIDTH, self.checkpoint.size());
        let mut tiles = self.tiles.borrow_mut();
        let hashes = match tiles.entry(tile) {
            std::collections::hash_map::Entry::Occupied(held) => held.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => new.insert(self.site.hashes(tile)?),
        };
        let first = tile.range().start;
        let within = (range.start - first) as usize..(range.end - first) as usize;
        hashes.get(within).map(tile::subtree_root).ok_or_else(|| self.failure())
    }
}

impl HashReader for Prover<'_> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let hashes: Result<_, _> = indexes.iter().map(|index| self.stored_hash(*index)).collect();
        hashes.map_err(|error| {
            self.fetch_error.replace(Some(error));
            tlog_tiles::Error::InvalidTile
        })
    }
}
