//! Asking the catalog.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use itertools::Itertools;
use tantivy::columnar::Column;
use tantivy::query::{BooleanQuery, EnableScoring, Query};
use tantivy::{DocId, Index, ReloadPolicy, Score, Searcher, SegmentReader, Term};

use super::cursor::{Cursor, Rank, Statistics};
use super::document::{FIELDS, Facet, LESSON, WITHDRAWN, searched_text};
use super::query::{text_term, word};
use super::search::{Search, exactly};
use super::words;
use crate::record::Record;
use crate::store::StoreError;

const SCORE_UNITS: Score = 1_000.0;
/// How many values of each facet are counted out.
const FACET_VALUES: usize = 12;
/// How many of a record's words say what it is about.
const TELLING_WORDS: usize = 20;

pub struct Hits {
    /// The index of each record's first entry.
    pub firsts: Vec<u64>,
    pub next: Option<Cursor>,
    /// No record has every word, so these have some.
    pub partial: bool,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub total: u64,
    /// Each facet's commonest values.
    pub facets: BTreeMap<Facet, Vec<(String, u64)>>,
}

/// The catalog as of one commit.
#[derive(Clone)]
pub struct Reader {
    searcher: Searcher,
    /// Newest first.
    segments: Vec<Segment>,
}

#[derive(Clone)]
struct Segment {
    reader: SegmentReader,
    first: Column<u64>,
    state: Column<u64>,
}

impl Segment {
    /// The record's first index, if it is one that the search may show.
    fn admit(&self, document: DocId, search: &Search) -> Option<u64> {
        let state = self.state.first(document)?;
        // Under a signer or a fleet, the filter itself says who must still stand by it.
        let follows_publisher = !search.include_withdrawn && search.signers.is_empty();
        let hidden = self.reader.is_deleted(document)
            || search.lessons_only && state & LESSON == 0
            || follows_publisher && state & WITHDRAWN != 0;
        if hidden { None } else { self.first.first(document) }
    }
}

impl Reader {
    pub(super) fn new(index: &Index) -> Result<Self, StoreError> {
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let searcher = tantivy::IndexReader::searcher(&reader);
        let open = |reader: &SegmentReader| {
            let (first, state) =
                (reader.fast_fields().u64("first")?, reader.fast_fields().u64("state")?);
            Ok(Segment { reader: reader.clone(), first, state })
        };
        let mut segments =
            searcher.segment_readers().iter().map(open).collect::<tantivy::Result<Vec<_>>>()?;
        segments.sort_by_key(|segment| Reverse(segment.first.max_value()));
        Ok(Self { searcher, segments })
    }

    /// One page. `size` is how much of the log this reader covers.
    pub fn search(&self, search: &Search, size: u64) -> Result<Hits, StoreError> {
        let terms: Vec<Term> = search.words.terms().into_iter().map(text_term).collect();
        let mut cursor = match &search.cursor {
            Some(cursor) => cursor.clone(),
            None => Cursor::start(&self.searcher, size, &terms)?,
        };
        let top = |cursor: &Cursor| {
            let statistics = Statistics { cursor, terms: &terms };
            self.top(&*search.query(cursor.partial), search, &statistics)
        };
        let mut ranks = top(&cursor)?;
        if ranks.is_empty() && cursor.after.is_none() && terms.len() > 1 {
            cursor.partial = true;
            ranks = top(&cursor)?;
        }
        let more = ranks.len() > search.limit;
        ranks.truncate(search.limit);
        Ok(Hits {
            firsts: ranks.iter().map(|rank| rank.first).collect(),
            partial: cursor.partial && !ranks.is_empty(),
            next: more.then(|| cursor.after(ranks.last().copied())),
        })
    }

    /// How many records match, in all and by facet.
    pub fn count(&self, search: &Search, partial: bool) -> Result<Counts, StoreError> {
        let weight =
            search.query(partial).weight(EnableScoring::disabled_from_searcher(&self.searcher))?;
        let (mut counts, mut by_term) = (Counts::default(), HashMap::<String, u64>::new());
        for segment in &self.segments {
            let Some(facets) = segment.reader.fast_fields().str("facet")? else { continue };
            let mut by_ordinal = vec![0; facets.num_terms()];
            weight.for_each_no_score(&segment.reader, &mut |documents| {
                for &document in documents.iter().filter(|d| segment.admit(**d, search).is_some()) {
                    counts.total += 1;
                    facets
                        .term_ords(document)
                        .for_each(|ordinal| by_ordinal[ordinal as usize] += 1);
                }
            })?;
            let mut terms = facets.dictionary().stream().map_err(tantivy::TantivyError::from)?;
            for count in by_ordinal {
                if terms.advance() && count > 0 {
                    *by_term.entry(String::from_utf8_lossy(terms.key()).into()).or_default() +=
                        count;
                }
            }
        }
        for (term, count) in by_term.iter().sorted_by_key(|(term, count)| (Reverse(**count), *term))
        {
            let Some((parameter, value)) = term.split_once(':') else { continue };
            let facet = Facet::ALL.into_iter().find(|facet| facet.parameter() == parameter);
            let values = facet.map(|facet| counts.facets.entry(facet).or_default());
            values
                .filter(|values| values.len() < FACET_VALUES)
                .into_iter()
                .for_each(|values| values.push((value.to_owned(), *count)));
        }
        Ok(counts)
    }

    /// Lessons that share a good part of this record's most telling words, best first.
    pub fn similar(&self, record: &Record, limit: usize) -> Result<Vec<u64>, StoreError> {
        let uses = searched_text(record).flat_map(words::terms).take(1_000).counts();
        let documents = self.searcher.num_docs() as f32;
        let mut weighed = Vec::new();
        for (term, uses) in uses.iter().filter(|(term, _)| term.len() > 2) {
            let frequency = self.searcher.doc_freq(&text_term(term))?;
            let rarity = (1.0 + documents / frequency as f32).ln();
            weighed
                .extend((frequency > 0).then(|| ((*uses as f32).sqrt() * rarity, term.as_str())));
        }
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        let telling: Vec<&str> =
            weighed.iter().take(TELLING_WORDS).map(|(_, term)| *term).collect();
        let needed = uses.len().min(TELLING_WORDS).div_ceil(4).max(2);
        let clauses = telling.iter().map(|term| word(term)).collect();
        let query = BooleanQuery::union_with_minimum_required_clauses(clauses, needed);
        let terms: Vec<Term> = telling.into_iter().map(text_term).collect();
        let cursor = Cursor::start(&self.searcher, u64::MAX, &terms)?;
        let search = Search { lessons_only: true, limit, ..Search::default() };
        let ranks = self.top(&query, &search, &Statistics { cursor: &cursor, terms: &terms })?;
        Ok(ranks.iter().take(limit).map(|rank| rank.first).collect())
    }

    /// The records whose documents rest on a topic.
    pub fn dependents(&self, topic: u64) -> Result<Vec<u64>, StoreError> {
        let query = exactly(Term::from_field_u64(FIELDS.depends_on, topic));
        let weight = query.weight(EnableScoring::disabled_from_searcher(&self.searcher))?;
        let mut firsts = Vec::new();
        for segment in &self.segments {
            weight.for_each_no_score(&segment.reader, &mut |documents| {
                firsts
                    .extend(documents.iter().filter_map(|document| segment.first.first(*document)));
            })?;
        }
        Ok(firsts)
    }

    /// The best ranks after the cursor: one more than the limit, to show whether a page follows.
    fn top(
        &self,
        query: &dyn Query,
        search: &Search,
        statistics: &Statistics<'_>,
    ) -> tantivy::Result<Vec<Rank>> {
        let (cursor, ranked) = (statistics.cursor, !statistics.terms.is_empty());
        let weight = query
            .weight(EnableScoring::enabled_from_statistics_provider(statistics, &self.searcher))?;
        let mut best = BinaryHeap::<Reverse<Rank>>::new();
        let worst = |best: &BinaryHeap<Reverse<Rank>>| {
            best.peek().filter(|_| best.len() > search.limit).map(|worst| worst.0)
        };
        // Just below the worst that is kept, so that a newer record with the same score gets in.
        let threshold = |worst: Option<Rank>| match worst {
            Some(worst) if ranked => (worst.score as Score - 1.0) / SCORE_UNITS,
            _ => Score::MIN,
        };
        for segment in &self.segments {
            if !ranked && worst(&best).is_some_and(|worst| worst.first > segment.first.max_value())
            {
                break;
            }
            weight.for_each_pruning(
                threshold(worst(&best)),
                &segment.reader,
                &mut |document, score| {
                    let score = if ranked { (score * SCORE_UNITS) as u32 } else { 0 };
                    let rank = segment.admit(document, search).map(|first| Rank { score, first });
                    if let Some(rank) = rank
                        && rank.first < cursor.size
                        && cursor.after.is_none_or(|after| rank < after)
                    {
                        best.push(Reverse(rank));
                        if best.len() > search.limit + 1 {
                            best.pop();
                        }
                    }
                    threshold(worst(&best))
                },
            )?;
        }
        Ok(best.into_sorted_vec().into_iter().map(|rank| rank.0).collect())
    }
}
