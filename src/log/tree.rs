//! The Merkle tree in memory: whole for a server, and only its right edge for an auditor.

use tlog_tiles::{Hash, HashReader, node_hash};

use super::tile::{self, Level, Tile, WIDTH};

/// Every hash that a tile holds, which is 32 bytes an entry. The rest are computed on demand.
#[derive(Default)]
pub struct Tree {
    levels: Vec<Vec<Hash>>,
}

impl Tree {
    pub fn size(&self) -> u64 {
        self.levels.first().map_or(0, |leaves| leaves.len() as u64)
    }

    pub fn push(&mut self, leaf: Hash) {
        let mut hash = leaf;
        for level in 0.. {
            if level == self.levels.len() {
                self.levels.push(Vec::new());
            }
            let hashes = &mut self.levels[level];
            hashes.push(hash);
            if !hashes.len().is_multiple_of(WIDTH as usize) {
                break;
            }
            hash = tile::subtree_root(&hashes[hashes.len() - WIDTH as usize..]);
        }
    }

    pub fn leaf(&self, index: u64) -> Option<Hash> {
        self.hashes(0, index..index + 1).map(|leaf| leaf[0])
    }

    /// The root over the first `size` entries, if there are that many.
    pub fn root(&self, size: u64) -> Option<Hash> {
        tlog_tiles::tree_hash(size, self).ok()
    }

    pub fn prove(&self, index: u64, size: u64) -> Option<Vec<Hash>> {
        tlog_tiles::prove_record(size, index, self).ok()
    }

    /// A tile of hashes. Every width up to the present one exists.
    pub fn tile(&self, tile: Tile) -> Option<&[Hash]> {
        let Level::Hashes(level) = tile.level else { return None };
        self.hashes(level, tile.range())
    }

    pub fn edge(&self) -> Edge {
        let indexes = tlog_tiles::sub_tree_index(0, self.size(), Vec::new());
        let peaks = self.read_hashes(&indexes).expect("a tree holds its own peaks");
        Edge { size: self.size(), peaks }
    }

    fn hashes(&self, level: u8, range: std::ops::Range<u64>) -> Option<&[Hash]> {
        let range = usize::try_from(range.start).ok()?..usize::try_from(range.end).ok()?;
        self.levels.get(usize::from(level))?.get(range)
    }
}

impl HashReader for Tree {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let read = |index: &u64| {
            let (level, range) = tile::locate(*index);
            self.hashes(level, range).map(tile::subtree_root).ok_or(tlog_tiles::Error::InvalidTile)
        };
        indexes.iter().map(read).collect()
    }
}

/// The roots of the tree's perfect subtrees, largest first: enough to grow it and give its root.
#[derive(Clone, Default)]
pub struct Edge {
    size: u64,
    peaks: Vec<Hash>,
}

impl Edge {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn push(&mut self, leaf: Hash) {
        let joined = self.peaks.len() - self.size.trailing_ones() as usize;
        let peak = self.peaks.drain(joined..).rfold(leaf, |right, left| node_hash(left, right));
        self.peaks.push(peak);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        let peaks = self.peaks.iter().copied().rev();
        peaks.reduce(|right, left| node_hash(left, right)).unwrap_or(tlog_tiles::EMPTY_HASH)
    }
}
