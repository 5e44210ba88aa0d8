//! Whether two lessons are versions of one text, by the pairs of neighbouring words that they share.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use crate::record::field::Type;
use crate::record::{Kind, Record};

/// Scores are shares of the longer text, in thousandths. Git, too, takes half for a rename.
const ALIKE: usize = 500;

struct Text<'a> {
    /// Sorted, and each once.
    pairs: Vec<u64>,
    record: &'a Record,
}

impl<'a> Text<'a> {
    /// The title is left out, and the date is not compared as text: either may come from the path.
    fn of(record: &'a Record) -> Self {
        let fields = record.kind().into_iter().flat_map(Kind::fields).filter(|field| {
            field.holds != Type::Name
                && !field.automatic
                && !["title", "summary", "occurred"].contains(&field.name)
        });
        let words =
            fields.flat_map(|field| record.list(field.name)).flat_map(|it| it.split_whitespace());
        let hash = |pair: (&str, &str)| {
            let mut hasher = DefaultHasher::new();
            pair.hash(&mut hasher);
            hasher.finish()
        };
        let pairs = std::iter::once("").chain(words).tuple_windows().map(hash);
        Self { pairs: pairs.sorted_unstable().dedup().collect(), record }
    }

    /// Reports of two incidents can be much alike, when one was copied from the other. So under
    /// another date, only the very same text counts. `None` if they are not alike.
    fn score(&self, other: &Self, shared: usize) -> Option<usize> {
        let score = 1_000 * shared / self.pairs.len().max(other.pairs.len());
        let dates = self.record.get("occurred").zip(other.record.get("occurred"));
        let is_another_day = dates.is_some_and(|(a, b)| !a.starts_with(b) && !b.starts_with(a));
        (score >= if is_another_day { 1_000 } else { ALIKE }).then_some(score)
    }
}

/// Texts to compare others with.
pub struct Texts<'a> {
    texts: Vec<Text<'a>>,
    holding: HashMap<u64, Vec<usize>>,
}

impl<'a> Texts<'a> {
    pub fn of(records: impl Iterator<Item = &'a Record>) -> Self {
        let texts = records.map(Text::of).collect_vec();
        let places = texts.iter().enumerate();
        let holding =
            places.flat_map(|(place, text)| text.pairs.iter().map(move |it| (*it, place)));
        Self { holding: holding.into_group_map(), texts }
    }

    /// The places of those that are like this record, in order, each with its score.
    pub fn like(&self, record: &Record) -> Vec<(usize, usize)> {
        let (text, mut shared) = (Text::of(record), vec![0; self.texts.len()]);
        for place in text.pairs.iter().filter_map(|pair| self.holding.get(pair)).flatten() {
            shared[*place] += 1;
        }
        let scored = |(place, shared)| Some((place, text.score(&self.texts[place], shared)?));
        shared
            .into_iter()
            .enumerate()
            .filter(|(_, shared)| *shared > 0)
            .filter_map(scored)
            .collect()
    }
}

/// Pairs places in `new` with places in `gone`, the most alike first. Taking a pair away, or anything
/// that has none, leaves the other pairs as they were.
pub fn pair_up(new: &[&Record], gone: &[&Record]) -> Vec<(usize, usize)> {
    let (mut pairs, mut paired_new, mut paired_gone) = (Vec::new(), HashSet::new(), HashSet::new());
    let file_name = |record: &Record| record.synced_from().map(|path| path.file_name().to_owned());
    // A folder that was moved whole is settled here, without comparing each file with every other.
    let identity = |record: &Record| (file_name(record), Text::of(record).pairs);
    let mut same =
        gone.iter().enumerate().rev().map(|(at, it)| (identity(it), at)).into_group_map();
    for (at, record) in new.iter().enumerate() {
        if let Some(from) = same.get_mut(&identity(record)).and_then(Vec::pop) {
            paired_new.insert(at);
            paired_gone.insert(from);
            pairs.push((at, from));
        }
    }
    let left = (0..gone.len()).filter(|from| !paired_gone.contains(from)).collect_vec();
    let (texts, mut candidates) = (Texts::of(left.iter().map(|from| gone[*from])), Vec::new());
    for (at, record) in new.iter().enumerate().filter(|(at, _)| !paired_new.contains(at)) {
        for (place, score) in texts.like(record) {
            let is_retitled = record.title() != gone[left[place]].title();
            candidates.push((std::cmp::Reverse(score), is_retitled, at, left[place]));
        }
    }
    for (.., at, from) in candidates.into_iter().sorted_unstable() {
        if !paired_new.contains(&at) && paired_gone.insert(from) {
            paired_new.insert(at);
            pairs.push((at, from));
        }
    }
    pairs
}
