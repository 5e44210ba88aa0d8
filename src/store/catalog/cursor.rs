//! Where a page of results ended.
//!
//! Scores depend on how rare each word is, and that shifts as others publish. So a cursor carries
//! the first page's statistics and the log's size, and every later page is ranked as of then.

use std::fmt;
use std::str::FromStr;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use tantivy::query::Bm25StatisticsProvider;
use tantivy::schema::Field;
use tantivy::{Searcher, Term};

use super::document::FIELDS;

/// Best first, then newest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    /// In thousandths, so that the order in which floats were added does not matter.
    pub score: u32,
    pub first: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Records first published at or after this index are left out.
    pub(super) size: u64,
    pub(super) partial: bool,
    pub(super) after: Option<Rank>,
    documents: u64,
    tokens: u64,
    /// How many documents had each of the query's terms.
    frequencies: Vec<u64>,
}

impl Cursor {
    pub(super) fn after(self, after: Option<Rank>) -> Self {
        Self { after, ..self }
    }

    pub(super) fn start(searcher: &Searcher, size: u64, terms: &[Term]) -> tantivy::Result<Self> {
        Ok(Self {
            size,
            partial: false,
            after: None,
            documents: searcher.total_num_docs()?,
            tokens: searcher.total_num_tokens(FIELDS.text)?,
            frequencies: terms
                .iter()
                .map(|term| searcher.doc_freq(term))
                .collect::<Result<_, _>>()?,
        })
    }
}

pub(super) struct Statistics<'a> {
    pub cursor: &'a Cursor,
    pub terms: &'a [Term],
}

// A cursor comes from outside, so its numbers are kept where the scoring formula is defined.
impl Bm25StatisticsProvider for Statistics<'_> {
    fn total_num_tokens(&self, _: Field) -> tantivy::Result<u64> {
        Ok(self.cursor.tokens.max(1))
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.cursor.documents.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        let known =
            self.terms.iter().zip(&self.cursor.frequencies).find(|(known, _)| *known == term);
        Ok(known.map_or(0, |(_, frequency)| self.cursor.documents.min(*frequency)))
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
            .ok_or("pass a page's next value unchanged")
    }
}
