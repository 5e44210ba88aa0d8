//! How alike two lessons are. Each is reduced to a set of hashes, and the sets are compared.
//!
//! - To find a renamed file, `cairn sync` compares pairs of neighbouring words. Two lessons are
//!   alike if they share half of the larger set.
//! - To catch a model that rewords its lesson on a retry, `cairn mcp` compares single words, since
//!   rewording breaks most pairs. Two lessons are alike if they share 55% of all their words.
//!
//! A takedown cannot keep the text to compare with, so it stores a [sketch](super::Fingerprints) of
//! the pairs instead. That is a stored format, and does not change with this file.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use itertools::Itertools;

use super::Record;

/// Scores are in thousandths, so this one means that the two sets are equal.
const SAME: usize = 1_000;
/// Git also takes half for a rename.
const EDITED: usize = 500;
/// No two lessons of the starter library reach this, though they share an author and a subject.
const REWORDED: usize = 550;

/// The hashes of a text's words, or of its pairs of words. Sorted, with no repeats.
#[derive(PartialEq, Eq, Hash)]
pub struct WordSet(Vec<u64>);

impl WordSet {
    fn of(items: impl Iterator<Item = impl Hash>) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        Self(items.map(|item| hasher.hash_one(item)).sorted_unstable().dedup().collect())
    }

    /// Leaves out the title, summary and date, since a sync may take those from the file's path or
    /// its body.
    pub fn pairs_in(record: &Record) -> Self {
        let fields = record.text_fields();
        let fields = fields.filter(|field| !["title", "summary", "occurred"].contains(field));
        let words =
            fields.flat_map(|field| record.list(field)).flat_map(|it| it.split_whitespace());
        // The empty word gives a text of one word a pair.
        Self::of(std::iter::once("").chain(words).tuple_windows::<(_, _)>())
    }

    fn words_in(record: &Record) -> Self {
        let fields = record.fields().filter(|(field, _)| !["format", "kind"].contains(field));
        let texts = fields.flat_map(|(_, value)| value.items());
        let words = texts.flat_map(|text| text.split(|it: char| !it.is_alphanumeric()));
        Self::of(words.filter(|word| !word.is_empty()).map(str::to_lowercase))
    }
}

/// Whether `draft` has the title of `earlier`, or says much the same in other words.
pub fn nearly_repeats(draft: &Record, earlier: &Record) -> bool {
    let (ours, theirs) = (WordSet::words_in(draft).0, WordSet::words_in(earlier).0);
    let shared = ours.iter().filter(|word| theirs.binary_search(word).is_ok()).count();
    let score = SAME * shared / (ours.len() + theirs.len() - shared).max(1);
    draft.kind() == earlier.kind() && (draft.title() == earlier.title() || score >= REWORDED)
}

/// Lessons, indexed by their pairs of words, so that one can be compared with all of them quickly.
pub struct VersionFinder<'a> {
    /// Each lesson, and the size of its set.
    lessons: Vec<(&'a Record, usize)>,
    /// For each pair, the positions of the lessons that have it.
    by_pair: HashMap<u64, Vec<usize>>,
}

impl<'a> VersionFinder<'a> {
    pub fn among(records: impl Iterator<Item = &'a Record>) -> Self {
        let mut finder = Self { lessons: Vec::new(), by_pair: HashMap::new() };
        for (position, record) in records.enumerate() {
            let WordSet(pairs) = WordSet::pairs_in(record);
            finder.lessons.push((record, pairs.len()));
            pairs.into_iter().for_each(|it| finder.by_pair.entry(it).or_default().push(position));
        }
        finder
    }

    /// The position and score of each lesson that may be another version of this record, in order.
    pub fn versions_of(&self, record: &Record) -> Vec<(usize, usize)> {
        let (WordSet(pairs), mut shared) = (WordSet::pairs_in(record), vec![0; self.lessons.len()]);
        for position in pairs.iter().filter_map(|pair| self.by_pair.get(pair)).flatten() {
            shared[*position] += 1;
        }
        let scored = shared.into_iter().enumerate().filter(|(_, shared)| *shared > 0);
        let alike = scored.filter_map(|(position, shared)| {
            let (other, size) = self.lessons[position];
            let score = SAME * shared / pairs.len().max(size);
            // A report is often copied from that of an earlier incident. So if the dates differ,
            // only the very same text counts.
            let dates = record.get("occurred").zip(other.get("occurred"));
            let is_another_day = dates.is_some_and(|(a, b)| !a.starts_with(b) && !b.starts_with(a));
            (score >= if is_another_day { SAME } else { EDITED }).then_some((position, score))
        });
        alike.collect()
    }
}
