//! Compares the tiles that a site serves with the ones that its entries give.

use tlog_tiles::Hash;

use crate::client::Error;
use crate::client::site::Site;
use crate::log::Entry;
use crate::log::tile::{self, Level, Tile, WIDTH};

pub struct TileCheck {
    site: Site,
    size: u64,
    /// Each level's last tile, as far as it has grown.
    open: Vec<Vec<Hash>>,
}

impl TileCheck {
    pub fn new(site: Site) -> Self {
        Self { site, size: 0, open: vec![Vec::new(); 8] }
    }

    pub fn push(&mut self, leaf: Hash) -> Result<(), Error> {
        self.size += 1;
        let mut hash = leaf;
        for level in 0..self.open.len() {
            self.open[level].push(hash);
            if self.open[level].len() < WIDTH as usize {
                break;
            }
            self.compare(level)?;
            hash = tile::subtree_root(&std::mem::take(&mut self.open[level]));
        }
        Ok(())
    }

    pub fn check_leaves(&self) -> Result<(), Error> {
        self.compare(0)
    }

    pub fn finish(self) -> Result<(), Error> {
        (0..self.open.len()).try_for_each(|level| self.compare(level))
    }

    fn compare(&self, level: usize) -> Result<(), Error> {
        let (expected, hashes) = (&self.open[level], Level::Hashes(level as u8));
        if expected.is_empty() {
            return Ok(());
        }
        let tile = Tile::at(hashes, (hashes.length(self.size) - 1) / WIDTH, self.size);
        let same = |tile: Tile, served: Vec<Hash>| {
            let Some(at) = expected.iter().zip(served).position(|(ours, theirs)| *ours != theirs)
            else {
                return Ok(());
            };
            let index = (tile.range().start + at as u64) << (8 * level);
            Err(Error::entry(index, format_args!("it does not match log/tile/{tile}")))
        };
        same(tile, self.site.hashes(tile)?)?;
        if level > 0 {
            return Ok(());
        }
        let bundle = Tile { level: Level::Entries, ..tile };
        same(bundle, self.site.entries(bundle)?.iter().map(Entry::leaf).collect())
    }
}
