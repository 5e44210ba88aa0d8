//! Pages of results, and where each begins.
//!
//! A cursor carries the first page's word counts and the log's size, and every other page is ranked as
//! of then. So paging skips and repeats nothing while others publish.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use base64::prelude::*;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, WordCounts};
use super::snippet::Marks;

/// The greatest comes first: close matches, then the best, then the newest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub close: bool,
    /// In thousandths, so that the order in which floats were added does not matter.
    pub score: u32,
    /// The index of the record's first entry.
    pub first: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Edge {
    Start,
    After(Rank),
    Before(Rank),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Records first published at or after this index are left out.
    pub(super) size: u64,
    pub(super) edge: Edge,
    pub(super) word_counts: WordCounts,
    /// What the first page said of the whole search.
    pub(super) partial: bool,
    pub(super) nothing_close: bool,
}

pub struct Hits {
    pub ranks: Vec<Rank>,
    pub next: Option<Cursor>,
    pub previous: Option<Cursor>,
    /// None of the best has every word.
    pub partial: bool,
    pub nothing_close: bool,
    pub marks: Marks,
}

/// The ranks nearest to a cursor's edge: one more than the limit, to show whether a page follows.
pub(super) struct Page<'a> {
    cursor: &'a Cursor,
    limit: usize,
    /// Each with whether the record has every word.
    kept: BTreeMap<Rank, bool>,
    /// Only a rank above this can be kept.
    pub floor: Option<Rank>,
}

impl Cursor {
    pub(super) fn start(size: u64, word_counts: WordCounts) -> Self {
        Self { size, edge: Edge::Start, word_counts, partial: false, nothing_close: false }
    }
}

impl<'a> Page<'a> {
    pub fn at(cursor: &'a Cursor, limit: usize) -> Self {
        let floor = if let Edge::Before(rank) = cursor.edge { Some(rank) } else { None };
        Self { cursor, limit, kept: BTreeMap::new(), floor }
    }

    pub fn could_keep(&self, rank: Rank) -> bool {
        self.floor.is_none_or(|floor| rank > floor)
    }

    pub fn offer(&mut self, rank: Rank, has_every_word: bool) {
        let is_shown_already = matches!(self.cursor.edge, Edge::After(last) if rank >= last);
        if rank.first >= self.cursor.size || is_shown_already || !self.could_keep(rank) {
            return;
        }
        self.kept.insert(rank, has_every_word);
        if self.kept.len() > self.limit + 1 {
            self.drop_furthest();
        }
        if self.kept.len() > self.limit && !self.goes_back() {
            self.floor = self.kept.first_key_value().map(|(rank, _)| *rank);
        }
    }

    fn goes_back(&self) -> bool {
        matches!(self.cursor.edge, Edge::Before(_))
    }

    fn drop_furthest(&mut self) {
        if self.goes_back() {
            self.kept.pop_last()
        } else {
            self.kept.pop_first()
        };
    }

    pub fn into_hits(mut self, plan: &Plan, has_words: bool) -> Hits {
        let has_more = self.kept.len() > self.limit;
        if has_more {
            self.drop_furthest();
        }
        let ranks: Vec<Rank> = self.kept.keys().rev().copied().collect();
        let mut cursor = self.cursor.clone();
        let (has_previous, has_next) = match cursor.edge {
            Edge::Start => {
                cursor.partial = !ranks.is_empty() && !self.kept.values().any(|every| *every);
                cursor.nothing_close = has_words && !ranks.iter().any(|rank| rank.close);
                (false, has_more)
            }
            Edge::After(_) => (true, has_more),
            Edge::Before(_) => (has_more, true),
        };
        let at = |edge| Cursor { edge, ..cursor.clone() };
        Hits {
            next: ranks.last().filter(|_| has_next).map(|last| at(Edge::After(*last))),
            previous: ranks.first().filter(|_| has_previous).map(|first| at(Edge::Before(*first))),
            ranks,
            partial: cursor.partial,
            nothing_close: cursor.nothing_close,
            marks: Marks::of(plan),
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = postcard::to_allocvec(self).map_err(|_| fmt::Error)?;
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok();
        let cursor: Option<Self> = bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        cursor
            .filter(|cursor| cursor.to_string() == text)
            .ok_or("pass a page's next or previous value unchanged")
    }
}
