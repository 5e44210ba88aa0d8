//! A search: words, and the filters that narrow it.

use std::ops::Bound;
use std::sync::Arc;

use tantivy::Term;
use tantivy::query::Occur::{Must, MustNot, Should};
use tantivy::query::{AllQuery, BooleanQuery, Query, RangeQuery, TermQuery, TermSetQuery};
use tantivy::schema::IndexRecordOption;

use super::document::{FIELDS, Facet, Signed};
use super::{Cursor, Selection, Words};
use crate::identity::Key;

#[derive(Debug, Clone, Default)]
pub struct Search {
    pub words: Words,
    /// Every one must hold, with any of its values.
    pub facets: Vec<(Facet, Vec<String>)>,
    /// Only the record with this first index.
    pub only: Option<u64>,
    /// As a feed has them: only close matches, and the newest first.
    pub newest_close: bool,
    /// Each must have signed.
    pub signers: Vec<Selection>,
    /// What these published is left out.
    pub without_authors: Vec<Key>,
    /// The catalog does not know who is trusted, so each search is told.
    pub trust: Option<Arc<Trust>>,
    pub only_trusted: bool,
    pub lessons_only: bool,
    pub include_withdrawn: bool,
    pub limit: usize,
    pub cursor: Option<Cursor>,
}

/// A key or a fleet, as the records that it signed.
#[derive(Debug, Clone, Default)]
pub struct Signers {
    /// Those whose first entry has one of these terms and, if an index is given, is before that.
    pub published: Vec<(Vec<Signed>, Option<u64>)>,
    /// The first indexes of those that others published.
    pub cosigned: Vec<u64>,
}

#[derive(Debug)]
pub struct Trust {
    pub signers: Selection,
    /// The first indexes of the schemas that trusted authors have tried, each with whether it passed.
    pub tried: Arc<[(u64, bool)]>,
}

impl Search {
    /// Everything but the words, if there is anything.
    pub(super) fn filter(&self) -> Option<Box<dyn Query>> {
        let facets = self.facets.iter().map(|(facet, values)| {
            let either = values.iter().map(|value| self.facet_is(*facet, value));
            Box::new(BooleanQuery::union(either.collect())) as Box<dyn Query>
        });
        let filters = facets
            .chain(self.signers.iter().map(Selection::query))
            .chain(self.trusted().filter(|_| self.only_trusted))
            .chain(self.only.map(|first| among([first].into_iter())));
        let mut clauses: Vec<_> = filters.map(|filter| (Must, filter)).collect();
        if clauses.is_empty() && !self.without_authors.is_empty() {
            clauses.push((Must, Box::new(AllQuery)));
        }
        clauses.extend(
            self.without_authors.iter().map(|key| (MustNot, exactly(Signed::Author(*key).term()))),
        );
        (!clauses.is_empty()).then(|| Box::new(BooleanQuery::new(clauses)) as Box<dyn Query>)
    }

    pub(super) fn trusted(&self) -> Option<Box<dyn Query>> {
        Some(self.trust.as_ref()?.signers.query())
    }

    fn facet_is(&self, facet: Facet, value: &str) -> Box<dyn Query> {
        let as_catalogued = exactly(Term::from_field_text(FIELDS.filter, &facet.term(value)));
        let Some(trust) = self.trust.as_ref().filter(|_| (facet, value) == (Facet::Trial, "once"))
        else {
            return as_catalogued;
        };
        let tried =
            |passed| among(trust.tried.iter().filter(move |it| it.1 == passed).map(|it| it.0));
        Box::new(BooleanQuery::new(vec![
            (Should, as_catalogued),
            (Should, tried(true)),
            (MustNot, tried(false)),
        ]))
    }
}

impl Signers {
    pub fn listed(&self, include_withdrawn: bool) -> Selection {
        self.select(if include_withdrawn { &[] } else { &[Signed::Lapsed] })
    }

    pub fn trusted(&self) -> Selection {
        self.select(&[Signed::Lapsed, Signed::Compromised])
    }

    /// `unless` rules out first entries.
    fn select(&self, unless: &[Signed]) -> Selection {
        let published = self.published.iter().map(|(terms, before)| {
            let terms: Box<dyn Query> =
                Box::new(TermSetQuery::new(terms.iter().map(|it| it.term())));
            let mut clauses = vec![(Must, terms)];
            if let Some(before) = before {
                let end = Bound::Excluded(Term::from_field_u64(FIELDS.first, *before));
                clauses.push((Must, Box::new(RangeQuery::new(Bound::Unbounded, end))));
            }
            clauses.extend(unless.iter().map(|term| (MustNot, exactly(term.term()))));
            Box::new(BooleanQuery::new(clauses)) as Box<dyn Query>
        });
        let either = published.chain([among(self.cosigned.iter().copied())]);
        Selection::of(Box::new(BooleanQuery::union(either.collect())))
    }
}

/// The records with these first indexes.
fn among(firsts: impl Iterator<Item = u64>) -> Box<dyn Query> {
    Box::new(TermSetQuery::new(firsts.map(|first| Term::from_field_u64(FIELDS.first, first))))
}

pub(super) fn exactly(term: Term) -> Box<dyn Query> {
    Box::new(TermQuery::new(term, IndexRecordOption::Basic))
}
