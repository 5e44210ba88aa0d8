//! Asking the catalog.

use std::cmp::Reverse;

use itertools::Itertools;
use tantivy::columnar::Column;
use tantivy::query::{BooleanQuery, EnableScoring, Query, Scorer, TermQuery, Weight};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, Index, ReloadPolicy, Score, Searcher, SegmentReader, Term};

use super::cursor::{Cursor, Hits, Page, Rank};
use super::document::{FIELDS, LESSON, WITHDRAWN, searched_text};
use super::matching::{Matcher, reaches};
use super::nearness::Nearness;
use super::plan::{Plan, WordCounts, text_term};
use super::search::{Search, exactly};
use super::words;
use crate::record::Record;
use crate::store::StoreError;

const SCORE_UNITS: Score = 1_000.0;
/// Added to a trusted lesson's score. It decides between matches that are about as good.
const TRUST_BONUS: Score = 0.05;
/// How many of a record's words say what it is about.
const TELLING_WORDS: usize = 20;

/// The catalog as of one commit.
#[derive(Clone)]
pub struct Reader {
    pub(super) searcher: Searcher,
    /// Newest first.
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone)]
pub(super) struct Segment {
    pub reader: SegmentReader,
    first: Column<u64>,
    state: Column<u64>,
}

impl Segment {
    /// The record's first index, if it is one that the search may show.
    pub fn admit(&self, document: DocId, search: &Search) -> Option<u64> {
        let state = self.state.first(document)?;
        // Under a signer or a fleet, the filter itself says who must still stand by it.
        let follows_publisher = !search.include_withdrawn && search.signers.is_empty();
        let hidden = self.reader.is_deleted(document)
            || search.lessons_only && state & LESSON == 0
            || follows_publisher && state & WITHDRAWN != 0;
        if hidden { None } else { self.first.first(document) }
    }
}

/// A query that scores nothing. Without one, every record passes.
pub(super) struct Filter(Option<Box<dyn Weight>>);

/// The records of one segment that pass a filter.
pub(super) struct Passing(Option<Box<dyn Scorer>>);

impl Filter {
    pub fn of(query: Option<Box<dyn Query>>, reader: &Reader) -> tantivy::Result<Self> {
        let unscored = EnableScoring::disabled_from_searcher(&reader.searcher);
        query.map(|query| query.weight(unscored)).transpose().map(Self)
    }

    pub fn on(&self, segment: &Segment) -> tantivy::Result<Passing> {
        self.0.as_ref().map(|weight| weight.scorer(&segment.reader, 1.0)).transpose().map(Passing)
    }

    pub fn for_each(&self, segment: &Segment, mut visit: impl FnMut(DocId)) -> tantivy::Result<()> {
        let Some(weight) = &self.0 else {
            (0..segment.reader.max_doc()).for_each(visit);
            return Ok(());
        };
        weight.for_each_no_score(&segment.reader, &mut |all| all.iter().for_each(|it| visit(*it)))
    }
}

impl Passing {
    /// Records must be asked about in order.
    pub fn has(&mut self, document: DocId) -> bool {
        self.0.as_mut().is_none_or(|passing| reaches(passing, document))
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
        let cursor = self.cursor(search, size)?;
        let (plan, mut page) =
            (cursor.word_counts.plan(&search.words), Page::at(&cursor, search.limit));
        let filter = Filter::of(search.filter(), self)?;
        let has_words = !search.words.is_empty();
        let trusted = Filter::of(search.trusted().filter(|_| has_words), self)?;
        for segment in &self.segments {
            let newest = Rank { close: true, score: 0, first: segment.first.max_value() };
            if (!has_words || search.newest_close) && !page.could_keep(newest) {
                break;
            }
            if has_words {
                self.rank(segment, search, &plan, [&filter, &trusted], &mut page)?;
                continue;
            }
            filter.for_each(segment, |document| {
                if let Some(first) = segment.admit(document, search) {
                    page.offer(Rank { first, ..newest }, true);
                }
            })?;
        }
        Ok(page.into_hits(&plan, has_words))
    }

    pub(super) fn cursor(&self, search: &Search, size: u64) -> tantivy::Result<Cursor> {
        match &search.cursor {
            Some(cursor) => Ok(cursor.clone()),
            None => Ok(Cursor::start(size, WordCounts::take(&search.words, &self.searcher)?)),
        }
    }

    /// Offers the page a segment's matches. Most are ruled out by the best score that they could
    /// have, before anything is read of them.
    fn rank(
        &self,
        segment: &Segment,
        search: &Search,
        plan: &Plan,
        [filter, trusted]: [&Filter; 2],
        page: &mut Page,
    ) -> tantivy::Result<()> {
        let mut matcher = Matcher::new(plan, &segment.reader, &self.searcher)?;
        let mut nearness = Nearness::new(plan, &segment.reader);
        let (mut passing, mut trusted) = (filter.on(segment)?, trusted.on(segment)?);
        let trust_bonus = if search.trust.is_some() { TRUST_BONUS } else { 0.0 };
        let only_close = |page: &Page| search.newest_close || page.floor.is_some_and(|it| it.close);
        let mut found = Vec::new();
        while matcher.next_window(only_close(page), &mut found) {
            for matched in &found {
                let (close, document) = (matched.is_close(plan), matched.document);
                let best = units(matched.score(plan, nearness.most(matched)) + trust_bonus);
                let is_wanted = match search.newest_close {
                    true => close,
                    false => page.could_keep(Rank { close, score: best, first: u64::MAX }),
                };
                if !is_wanted || !passing.has(document) {
                    continue;
                }
                let Some(first) = segment.admit(document, search) else { continue };
                let mut rank = Rank { close, score: 0, first };
                if !search.newest_close {
                    let trust = if trusted.has(document) { trust_bonus } else { 0.0 };
                    rank.score = units(matched.score(plan, nearness.bonus(matched)?) + trust);
                }
                page.offer(rank, matched.has_every_word(plan));
            }
        }
        Ok(())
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
        let word = |term: &&str| -> Box<dyn Query> {
            Box::new(TermQuery::new(text_term(term), IndexRecordOption::WithFreqs))
        };
        let clauses = telling.iter().map(word).collect();
        let query = BooleanQuery::union_with_minimum_required_clauses(clauses, needed);
        let weight = query.weight(EnableScoring::enabled_from_searcher(&self.searcher))?;
        let (lessons, mut ranks) = (Search { lessons_only: true, ..Search::default() }, Vec::new());
        for segment in &self.segments {
            weight.for_each(&segment.reader, &mut |document, score| {
                ranks.extend(segment.admit(document, &lessons).map(|first| (units(score), first)));
            })?;
        }
        Ok(ranks.into_iter().k_largest(limit).map(|(_, first)| first).collect())
    }

    /// The records whose documents rest on a topic.
    pub fn dependents(&self, topic: u64) -> Result<Vec<u64>, StoreError> {
        let query = exactly(Term::from_field_u64(FIELDS.depends_on, topic));
        let (filter, mut firsts) = (Filter::of(Some(query), self)?, Vec::new());
        for segment in &self.segments {
            filter.for_each(segment, |document| firsts.extend(segment.first.first(document)))?;
        }
        Ok(firsts)
    }
}

fn units(score: Score) -> u32 {
    (score * SCORE_UNITS) as u32
}
