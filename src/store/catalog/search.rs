//! A search: words, and the filters that narrow it.

use tantivy::Term;
use tantivy::query::Occur::{Must, MustNot};
use tantivy::query::{AllQuery, BooleanQuery, ConstScoreQuery, Query, TermQuery, TermSetQuery};
use tantivy::schema::IndexRecordOption;

use super::document::{FIELDS, Facet, LESSON, WITHDRAWN};
use super::{Cursor, Words};
use crate::identity::Key;

#[derive(Debug, Clone, Default)]
pub struct Search {
    pub words: Words,
    /// Every one must hold.
    pub facets: Vec<(Facet, String)>,
    /// For each, one of its keys must have signed.
    pub signers: Vec<Signers>,
    pub lessons_only: bool,
    pub include_withdrawn: bool,
    pub limit: usize,
    pub cursor: Option<Cursor>,
}

#[derive(Debug, Clone, Default)]
pub struct Signers {
    pub keys: Vec<Key>,
    /// Records that others published and one of the keys signed too. The catalog knows only
    /// publishers, so that a record's thousandth signer does not cost a thousand terms.
    pub cosigned: Vec<u64>,
}

impl Search {
    pub(super) fn query(&self, partial: bool) -> Box<dyn Query> {
        let facets = self.facets.iter().map(|(facet, value)| facet_is(&facet.term(value)));
        let signers = self.signers.iter().map(|signers| signed_by(signers, self.include_withdrawn));
        let unscored = |filter| Box::new(ConstScoreQuery::new(filter, 0.0)) as Box<dyn Query>;
        let mut clauses: Vec<_> = facets.chain(signers).map(unscored).collect();
        if !self.words.is_empty() {
            clauses.push(if partial { self.words.any() } else { self.words.every() });
        }
        match clauses.len() {
            0 => Box::new(AllQuery),
            1 => clauses.remove(0),
            _ => Box::new(BooleanQuery::intersection(clauses)),
        }
    }
}

fn signed_by(signers: &Signers, include_withdrawn: bool) -> Box<dyn Query> {
    let keys =
        signers.keys.iter().map(|key| Term::from_field_bytes(FIELDS.publisher, key.as_bytes()));
    let mut published = vec![(Must, Box::new(TermSetQuery::new(keys)) as Box<dyn Query>)];
    if !include_withdrawn {
        published.push((MustNot, exactly(Term::from_field_u64(FIELDS.state, WITHDRAWN))));
        published.push((MustNot, exactly(Term::from_field_u64(FIELDS.state, WITHDRAWN | LESSON))));
    }
    let cosigned = signers.cosigned.iter().map(|first| Term::from_field_u64(FIELDS.first, *first));
    let either: Vec<Box<dyn Query>> =
        vec![Box::new(BooleanQuery::new(published)), Box::new(TermSetQuery::new(cosigned))];
    Box::new(BooleanQuery::union(either))
}

fn facet_is(term: &str) -> Box<dyn Query> {
    exactly(Term::from_field_text(FIELDS.facet, term))
}

pub(super) fn exactly(term: Term) -> Box<dyn Query> {
    Box::new(TermQuery::new(term, IndexRecordOption::Basic))
}
