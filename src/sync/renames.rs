//! Finds which new files are deleted files under another name.

use std::collections::HashSet;

use itertools::Itertools;

use crate::record::Record;
use crate::record::similarity::{VersionFinder, WordSet};

/// Returns pairs of a position in `new` and one in `gone`, matching the most alike first.
///
/// Removing a matched pair or an unmatched record from the input does not change the other pairs.
/// A sync that is run again after a crash relies on that.
pub fn pair_up(new: &[&Record], gone: &[&Record]) -> Vec<(usize, usize)> {
    let (mut pairs, mut paired_new, mut paired_gone) = (Vec::new(), HashSet::new(), HashSet::new());
    let file_name = |record: &Record| record.synced_from().map(|path| path.file_name().to_owned());
    // First match files with the same name and the same text. That handles a moved folder without
    // comparing each file with every other.
    let identity = |record: &Record| (file_name(record), WordSet::pairs_in(record));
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
    let (finder, mut candidates) =
        (VersionFinder::among(left.iter().map(|from| gone[*from])), Vec::new());
    for (at, record) in new.iter().enumerate().filter(|(at, _)| !paired_new.contains(at)) {
        for (position, score) in finder.versions_of(record) {
            let is_retitled = record.title() != gone[left[position]].title();
            candidates.push((std::cmp::Reverse(score), is_retitled, at, left[position]));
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
