//! How many records a search matches, in all and by facet.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use tantivy::DocId;

use super::document::Facet;
use super::matching::Matcher;
use super::reader::{Filter, Reader};
use super::search::Search;
use crate::store::StoreError;

#[derive(Debug, Default)]
pub struct Counts {
    pub total: u64,
    /// Those among them that are close to the question. Without words, all are.
    pub close: u64,
    /// Each facet's commonest values, up to [`Self::MAX_VALUES`], among the close matches. If there
    /// are none, among all.
    pub facets: BTreeMap<Facet, Vec<(String, u64)>>,
}

impl Counts {
    pub const MAX_VALUES: usize = 100;
}

impl Reader {
    /// This visits every match.
    pub fn count(&self, search: &Search) -> Result<Counts, StoreError> {
        let cursor = self.cursor(search, u64::MAX)?;
        let (plan, filter) =
            (cursor.word_counts.plan(&search.words), Filter::of(search.filter(), self)?);
        // For each term, how many loose matches have it, and how many close ones.
        let (mut counts, mut by_term) = (Counts::default(), BTreeMap::<String, [u64; 2]>::new());
        for segment in &self.segments {
            let Some(facets) = segment.reader.fast_fields().str("facet")? else { continue };
            let mut by_ordinal = vec![[0; 2]; facets.num_terms()];
            let mut count = |document: DocId, is_close: bool| {
                if segment.admit(document, search).is_some() {
                    counts.total += 1;
                    counts.close += u64::from(is_close);
                    facets
                        .term_ords(document)
                        .for_each(|it| by_ordinal[it as usize][usize::from(is_close)] += 1);
                }
            };
            if search.words.is_empty() {
                filter.for_each(segment, |document| count(document, true))?;
            } else {
                let mut matcher = Matcher::new(&plan, &segment.reader, &self.searcher)?;
                let (mut passing, mut found) = (filter.on(segment)?, Vec::new());
                while matcher.next_window(false, &mut found) {
                    let passed = found.iter().filter(|it| passing.has(it.document));
                    passed.for_each(|it| count(it.document, it.is_close(&plan)));
                }
            }
            let mut terms = facets.dictionary().stream().map_err(tantivy::TantivyError::from)?;
            for [loose, close] in by_ordinal {
                if terms.advance() && loose + close > 0 {
                    let term = String::from_utf8_lossy(terms.key()).into();
                    let sums = by_term.entry(term).or_default();
                    *sums = [sums[0] + loose, sums[1] + close];
                }
            }
        }
        let counted =
            by_term.iter().map(|(term, sums)| (&**term, sums[usize::from(counts.close > 0)]));
        for (facet, value, count) in commonest_first(counted.filter(|it| it.1 > 0)) {
            let values = counts.facets.entry(facet).or_default();
            if values.len() < Counts::MAX_VALUES {
                values.push((value.to_owned(), count));
            }
        }
        Ok(counts)
    }
}

/// Adds up the spellings of each value, under the commonest. `counted` is in the order of its terms.
fn commonest_first<'a>(
    counted: impl Iterator<Item = (&'a str, u64)>,
) -> impl Iterator<Item = (Facet, &'a str, u64)> {
    let spellings = counted.filter_map(|(term, count)| Some((term.split_once('\t')?, count)));
    let by_key = spellings.chunk_by(|((key, _), _)| *key);
    let values = by_key.into_iter().filter_map(|(key, spellings)| {
        let (mut total, facet) = (0, Facet::named(key.split_once(':')?.0)?);
        let spellings = spellings.inspect(|(_, count)| total += count);
        let ((_, spelling), _) = spellings.min_by_key(|(_, count)| Reverse(*count))?;
        Some((facet, spelling, total))
    });
    values.sorted_by_key(|(_, spelling, count)| (Reverse(*count), *spelling))
}
