//! A set of records that searches are narrowed to.
//!
//! A fleet's is thousands of terms, which cost far more to look up than a search does. A segment's
//! terms never change, so such a set is worked out once for each segment, and kept as bits.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tantivy::index::SegmentId;
use tantivy::query::{ConstScorer, EnableScoring, Explanation, Query, Scorer, Weight};
use tantivy::{DocId, DocSet, Score, SegmentReader, TERMINATED, TantivyError};

#[derive(Debug, Clone)]
pub struct Selection(Arc<dyn Query>);

impl Selection {
    pub(super) fn of(query: Box<dyn Query>) -> Self {
        Self(query.into())
    }

    /// The same, for use in many searches.
    pub fn remembered(self) -> Self {
        Self(Arc::new(Remembered { query: self.0, known: Arc::default() }))
    }

    pub(super) fn query(&self) -> Box<dyn Query> {
        self.0.as_ref().box_clone()
    }
}

#[derive(Debug, Clone)]
struct Remembered {
    query: Arc<dyn Query>,
    known: Arc<Mutex<BySegment>>,
}

/// A bit for each document.
#[derive(Debug, Clone, Default)]
struct BySegment(HashMap<SegmentId, Arc<[u64]>>);

impl Query for Remembered {
    fn weight(&self, scoring: EnableScoring<'_>) -> tantivy::Result<Box<dyn Weight>> {
        let Some(searcher) = scoring.searcher() else { return self.query.weight(scoring) };
        let (segments, mut known) = (searcher.segment_readers(), self.known.lock());
        let is_new = |segment: &&SegmentReader| !known.0.contains_key(&segment.segment_id());
        let new: Vec<_> = segments.iter().filter(is_new).collect();
        if !new.is_empty() {
            let weight = self.query.weight(scoring)?;
            for segment in new {
                let mut bits = vec![0; segment.max_doc().div_ceil(64) as usize];
                weight.for_each_no_score(segment, &mut |documents| {
                    documents.iter().for_each(|it| bits[*it as usize / 64] |= 1 << (it % 64));
                })?;
                known.0.insert(segment.segment_id(), bits.into());
            }
            known.0.retain(|id, _| segments.iter().any(|segment| segment.segment_id() == *id));
        }
        Ok(Box::new(known.clone()))
    }
}

impl Weight for BySegment {
    fn scorer(&self, segment: &SegmentReader, boost: Score) -> tantivy::Result<Box<dyn Scorer>> {
        let unknown = || TantivyError::InternalError("a segment of another searcher".into());
        let bits = self.0.get(&segment.segment_id()).ok_or_else(unknown)?.clone();
        let mut members = Members { bits, document: 0 };
        members.seek(0);
        Ok(Box::new(ConstScorer::new(members, boost)))
    }

    fn explain(&self, _: &SegmentReader, _: DocId) -> tantivy::Result<Explanation> {
        Ok(Explanation::new("a filter", 0.0))
    }
}

struct Members {
    bits: Arc<[u64]>,
    document: DocId,
}

impl DocSet for Members {
    fn advance(&mut self) -> DocId {
        self.seek(self.document + 1)
    }

    fn seek(&mut self, target: DocId) -> DocId {
        let target = target.max(self.document);
        let first = target as usize / 64;
        let found = self.bits.iter().enumerate().skip(first).find_map(|(place, bits)| {
            let bits = if place == first { bits & u64::MAX << (target % 64) } else { *bits };
            (bits != 0).then(|| 64 * place as DocId + bits.trailing_zeros())
        });
        self.document = found.unwrap_or(TERMINATED);
        self.document
    }

    fn doc(&self) -> DocId {
        self.document
    }

    fn size_hint(&self) -> u32 {
        self.bits.iter().map(|bits| bits.count_ones()).sum()
    }
}
