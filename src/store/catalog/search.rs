//! A search: words, and the filters that narrow it.

use std::ops::Bound;
use std::sync::Arc;

use tantivy::Term;
use tantivy::query::Occur::{Must, MustNot, Should};
use tantivy::query::{
    AllQuery, BooleanQuery, ConstScoreQuery, Query, RangeQuery, TermQuery, TermSetQuery,
};
use tantivy::schema::IndexRecordOption;

use super::document::{FIELDS, Facet, Signed};
use super::{Cursor, Words};
use crate::identity::Key;

/// Added to a trusted lesson's score. It decides between matches that are about as good.
const TRUST_BONUS: f32 = 0.05;

#[derive(Debug, Clone, Default)]
pub struct Search {
    pub words: Words,
    /// Every one must hold.
    pub facets: Vec<(Facet, String)>,
    /// Each must have signed.
    pub signers: Vec<Signers>,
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

#[derive(Debug, Default)]
pub struct Trust {
    pub signers: Signers,
    /// The first indexes of the schemas that trusted authors have tried, each with whether it passed.
    pub tried: Vec<(u64, bool)>,
}

impl Search {
    pub(super) fn query(&self, partial: bool) -> Box<dyn Query> {
        let scored = |query, score| Box::new(ConstScoreQuery::new(query, score)) as Box<dyn Query>;
        let unless: &[_] = if self.include_withdrawn { &[] } else { &[Signed::Lapsed] };
        let trusted =
            || self.trust.iter().map(|it| it.signers.query(&[Signed::Lapsed, Signed::Compromised]));
        let filters = (self.facets.iter().map(|(facet, value)| self.facet_is(*facet, value)))
            .chain(self.signers.iter().map(|signers| signers.query(unless)))
            .chain(trusted().filter(|_| self.only_trusted));
        let mut clauses: Vec<_> = filters.map(|filter| (Must, scored(filter, 0.0))).collect();
        if !self.words.is_empty() {
            clauses.push((Must, if partial { self.words.any() } else { self.words.every() }));
            clauses.extend(trusted().map(|trusted| (Should, scored(trusted, TRUST_BONUS))));
        }
        if clauses.is_empty() {
            clauses.push((Must, Box::new(AllQuery)));
        }
        clauses.extend(
            self.without_authors.iter().map(|key| (MustNot, exactly(Signed::Author(*key).term()))),
        );
        if clauses.len() == 1 { clauses.remove(0).1 } else { Box::new(BooleanQuery::new(clauses)) }
    }

    fn facet_is(&self, facet: Facet, value: &str) -> Box<dyn Query> {
        let as_catalogued = exactly(Term::from_field_text(FIELDS.facet, &facet.term(value)));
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
    /// `unless` rules out first entries.
    fn query(&self, unless: &[Signed]) -> Box<dyn Query> {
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
        Box::new(BooleanQuery::union(
            published.chain([among(self.cosigned.iter().copied())]).collect(),
        ))
    }
}

/// The records with these first indexes.
fn among(firsts: impl Iterator<Item = u64>) -> Box<dyn Query> {
    Box::new(TermSetQuery::new(firsts.map(|first| Term::from_field_u64(FIELDS.first, first))))
}

pub(super) fn exactly(term: Term) -> Box<dyn Query> {
    Box::new(TermQuery::new(term, IndexRecordOption::Basic))
}
