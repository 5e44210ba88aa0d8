//! C2SP tiles: the tree cut into runs of 256 hashes, at every eighth level.

use std::fmt;

use tlog_tiles::{Hash, node_hash};

pub const WIDTH: u64 = 256;
const HEIGHT: u8 = 8;

/// What a tile holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Level {
    /// The entries themselves, each after its length in two bytes.
    Entries,
    /// Leaf hashes at 0; above that, the roots of the full tiles one level down.
    Hashes(u8),
}

/// A tile's address. It prints as its path under `tile/`, such as `0/x001/234.p/5`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    pub level: Level,
    pub number: u64,
    /// From 1 to 256.
    pub width: u64,
}

impl Level {
    /// How many items this level has in a log of `size` entries.
    pub fn length(self, size: u64) -> u64 {
        match self {
            Self::Entries => size,
            Self::Hashes(level) => size.checked_shr(u32::from(level) * 8).unwrap_or(0),
        }
    }

    /// This level's tiles in a log of `size` entries.
    pub fn tiles(self, size: u64) -> impl Iterator<Item = Tile> {
        (0..self.length(size).div_ceil(WIDTH)).map(move |number| Tile::at(self, number, size))
    }
}

impl Tile {
    /// The tile with this number, as wide as it is in a log of `size` entries.
    pub fn at(level: Level, number: u64, size: u64) -> Self {
        Self { level, number, width: level.length(size).saturating_sub(number * WIDTH).min(WIDTH) }
    }

    /// Every tile of a log of `size` entries.
    pub fn all(size: u64) -> impl Iterator<Item = Self> {
        let levels = (0..HEIGHT).map(Level::Hashes).chain([Level::Entries]);
        levels.flat_map(move |level| level.tiles(size))
    }

    /// Reads a path, in the one spelling that `Display` gives.
    pub fn parse(path: &str) -> Option<Self> {
        let (level, rest) = path.split_once('/')?;
        let level =
            if level == "entries" { Level::Entries } else { Level::Hashes(level.parse().ok()?) };
        let (number, width) = rest.split_once(".p/").unwrap_or((rest, "256"));
        let number: u64 = number.replace(['x', '/'], "").parse().ok()?;
        let tile = Self { level, number, width: width.parse().ok()? };
        let in_range = (1..=WIDTH).contains(&tile.width) && number < u64::MAX / WIDTH;
        (in_range && tile.to_string() == path).then_some(tile)
    }

    /// The positions that it covers in its level.
    pub fn range(self) -> std::ops::Range<u64> {
        self.number * WIDTH..self.number * WIDTH + self.width
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level {
            Level::Entries => f.write_str("entries/")?,
            Level::Hashes(level) => write!(f, "{level}/")?,
        }
        let groups = self.number.checked_ilog(1000).unwrap_or(0);
        for group in (1..=groups).rev() {
            write!(f, "x{:03}/", self.number / 1000_u64.pow(group) % 1000)?;
        }
        write!(f, "{:03}", self.number % 1000)?;
        if self.width < WIDTH { write!(f, ".p/{}", self.width) } else { Ok(()) }
    }
}

/// The hashes, all within one tile, whose root is the tree library's stored hash `index`:
/// a tile level, and positions in that level.
pub fn locate(index: u64) -> (u8, std::ops::Range<u64>) {
    let (height, position) = tlog_tiles::split_stored_hash_index(index);
    let rise = height % HEIGHT;
    (height / HEIGHT, position << rise..(position + 1) << rise)
}

/// The root over a power of two of hashes.
pub fn subtree_root(hashes: &[Hash]) -> Hash {
    match hashes {
        [] => tlog_tiles::EMPTY_HASH,
        [only] => *only,
        _ => {
            let (left, right) = hashes.split_at(hashes.len() / 2);
            node_hash(subtree_root(left), subtree_root(right))
        }
    }
}

pub fn encode_hashes(hashes: &[Hash]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.0).collect()
}

pub fn decode_hashes(bytes: &[u8]) -> Vec<Hash> {
    bytes.as_chunks().0.iter().copied().map(Hash).collect()
}

/// Adds an entry to a bundle. An entry is a few hundred bytes, far below the format's limit.
pub fn push_entry(bundle: &mut Vec<u8>, entry: &[u8]) {
    bundle.extend(u16::try_from(entry.len()).unwrap_or(u16::MAX).to_be_bytes());
    bundle.extend(entry);
}

/// The entries in a bundle, or `None` if it is cut short.
pub fn split_bundle(mut bundle: &[u8]) -> Option<Vec<&[u8]>> {
    let mut entries = Vec::new();
    while !bundle.is_empty() {
        let (length, rest) = bundle.split_first_chunk()?;
        let (entry, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        entries.push(entry);
        bundle = rest;
    }
    Some(entries)
}
