//! A model that retries may reword its lesson, and so give it another name.

use std::collections::HashSet;

use crate::record::Record;

/// The share of their words that two lessons have in common. No two lessons of the starter library,
/// which have one author and one subject, reach it.
const NEARLY_THE_SAME: f64 = 0.55;

pub fn nearly_repeats(draft: &Record, earlier: &Record) -> bool {
    let (ours, theirs) = (words(draft), words(earlier));
    let shared = ours.intersection(&theirs).count() as f64 / ours.union(&theirs).count() as f64;
    draft.kind() == earlier.kind()
        && (draft.title() == earlier.title() || shared >= NEARLY_THE_SAME)
}

fn words(record: &Record) -> HashSet<String> {
    let written = record.fields().filter(|(field, _)| !["format", "kind"].contains(field));
    let texts = written.flat_map(|(_, value)| value.items());
    let words = texts.flat_map(|text| text.split(|character: char| !character.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
