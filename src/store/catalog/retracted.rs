//! The matches of a search that have been retracted, for its feed.

use std::collections::BTreeMap;

use tantivy::DocId;

use super::matching::Matcher;
use super::reader::{Filter, Reader};
use super::search::Search;
use crate::store::StoreError;

impl Reader {
    /// The first indexes of the close matches that were retracted last, the latest first. How long
    /// ago a lesson was published makes no difference. The search must include what is withdrawn.
    pub fn latest_retracted(&self, search: &Search) -> Result<Vec<u64>, StoreError> {
        let cursor = self.cursor(search, u64::MAX)?;
        let (plan, filter) =
            (cursor.word_counts.plan(&search.words), Filter::of(search.filter(), self)?);
        // By the index of the retraction.
        let mut latest = BTreeMap::new();
        for segment in &self.segments {
            let retracted = segment.reader.fast_fields().column_opt::<u64>("retracted")?;
            let is_full = latest.len() == search.limit;
            let floor = latest.keys().next().copied().filter(|_| is_full).unwrap_or(0);
            let Some(retracted) = retracted.filter(|it| it.max_value() > floor) else { continue };
            let mut offer = |document: DocId| {
                let admitted = |index| Some((index, segment.admit(document, search)?));
                latest.extend(retracted.first(document).and_then(admitted));
                if latest.len() > search.limit {
                    latest.pop_first();
                }
            };
            if search.words.is_empty() {
                filter.for_each(segment, offer)?;
                continue;
            }
            let mut matcher = Matcher::new(&plan, &segment.reader, &self.searcher)?;
            let (mut passing, mut found) = (filter.on(segment)?, Vec::new());
            while matcher.next_window(true, &mut found) {
                let close =
                    found.iter().filter(|it| it.is_close(&plan) && passing.has(it.document));
                close.for_each(|it| offer(it.document));
            }
        }
        Ok(latest.into_values().rev().collect())
    }
}
