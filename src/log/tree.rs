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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::Identity;
    use crate::log::{Checkpoint, LogKey, LogSigner};

    fn leaf(index: u64) -> Hash {
        tlog_tiles::record_hash(format!("entry {index}").as_bytes())
    }

    fn tree(size: u64) -> Tree {
        let mut tree = Tree::default();
        (0..size).for_each(|index| tree.push(leaf(index)));
        tree
    }

    /// The expected values were computed with Go's sumdb packages.
    #[test]
    fn roots_tiles_and_signatures_match_another_implementation() {
        let tree = tree(70_000);
        let root = tree.root(70_000).unwrap();
        assert_eq!(
            tree.root(3).unwrap().to_string(),
            "lPvQ3YNvUDAWkubQ6t5yjuGexSv/8WBu2AfIV11aqhk="
        );
        assert_eq!(root.to_string(), "o5IPun8jmgcam9EHIfE0Gt3vuu3ttBx+JEN6nRa98Ao=");
        let partial: Vec<_> =
            Tile::all(70_000).filter(|t| t.width < 256).map(|t| t.to_string()).collect();
        assert_eq!(partial, ["0/273.p/112", "1/001.p/17", "2/000.p/1", "entries/273.p/112"]);

        let key: LogKey = "example.com/log+1dde4531+ATtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop"
            .parse()
            .unwrap();
        let signed =
            LogSigner::new(key.clone(), Identity::from_seed([0; 32])).unwrap().sign(70_000, root);
        assert!(signed.as_str().ends_with(
            " Hd5FMd2R7aSB3M8sg4eRFzRMjCMK+YUlvk6wTSu9qPVIkYKBvYa26RTjy+6/SkahEPNxJ6Yb4YrshC8sklZRDxwIPAI=\n"
        ));
        assert_eq!(Checkpoint::open(signed.as_str(), &key).unwrap(), signed);
        assert!(Checkpoint::open(&signed.as_str().replace("70000", "70001"), &key).is_err());
    }

    #[test]
    fn the_edge_and_every_proof_agree_with_the_tree() {
        let mut edge = Edge::default();
        for size in (1..40).chain(254..259) {
            let tree = tree(size);
            (edge.size()..size).for_each(|index| edge.push(leaf(index)));
            let root = tree.root(size).unwrap();
            assert_eq!((edge.root(), tree.edge().root()), (root, root));
            for index in 0..size {
                let proof = tree.prove(index, size).unwrap();
                assert!(tlog_tiles::check_record(&proof, size, root, index, leaf(index)).is_ok());
            }
            assert_eq!(tree.root(size + 1), None);
        }
    }

    #[test]
    fn a_tile_has_one_spelling() {
        for path in ["0/005", "0/x001/000", "entries/x001/x234/067.p/8", "63/000.p/255"] {
            assert_eq!(Tile::parse(path).unwrap().to_string(), path);
        }
        for path in ["0/5", "00/005", "0/x000/005", "0/005.p/0", "0/005.p/256", "0/+05", "data/005"]
        {
            assert_eq!(Tile::parse(path), None, "{path}");
        }
    }
}
