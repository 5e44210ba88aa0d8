//! What someone typed into the search box. There is no syntax to get wrong: a pair of quotes makes
//! a phrase, and all other punctuation only parts words.

use itertools::Itertools;
use tantivy::Term;
use tantivy::query::{BooleanQuery, Occur, PhraseQuery, Query, TermQuery};
use tantivy::schema::IndexRecordOption;

use super::document::FIELDS;
use super::words;

/// Later words are ignored, which bounds the work that a pasted page of text can cause.
const MAX_TERMS: usize = 48;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Words {
    /// Runs of terms that must stand together. Most have just one.
    phrases: Vec<Vec<String>>,
}

impl Words {
    pub fn parse(typed: &str) -> Self {
        let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
        let is_quoted = |position: usize| position % 2 == 1 && position + 1 < parts.len();
        let runs = parts.iter().enumerate().flat_map(|(position, part)| {
            part.split(move |character: char| character.is_whitespace() && !is_quoted(position))
        });
        let mut room = MAX_TERMS;
        let phrases = runs.filter_map(|run| {
            let phrase: Vec<String> = words::terms(run).take(room).collect();
            room -= phrase.len();
            (!phrase.is_empty()).then_some(phrase)
        });
        Self { phrases: phrases.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    /// Each term once, in the order typed.
    pub(super) fn terms(&self) -> Vec<&str> {
        self.phrases.iter().flatten().map(String::as_str).unique().collect()
    }

    /// Matches records that have every word, and prefers those with the words in a row.
    pub(super) fn every(&self) -> Box<dyn Query> {
        let mut clauses: Vec<_> =
            self.phrases.iter().unique().map(|p| (Occur::Must, phrase(p))).collect();
        if let [_] = clauses[..] {
            // Alone, a term can skip the blocks that score too low.
            return clauses.remove(0).1;
        }
        clauses.push((Occur::Should, phrase(&self.phrases.concat())));
        Box::new(BooleanQuery::new(clauses))
    }

    /// Matches records that have any word.
    pub(super) fn any(&self) -> Box<dyn Query> {
        let phrases =
            self.phrases.iter().filter(|terms| terms.len() > 1).map(|terms| phrase(terms));
        Box::new(BooleanQuery::union(self.terms().into_iter().map(word).chain(phrases).collect()))
    }
}

pub(super) fn text_term(term: &str) -> Term {
    Term::from_field_text(FIELDS.text, term)
}

pub(super) fn word(term: &str) -> Box<dyn Query> {
    Box::new(TermQuery::new(text_term(term), IndexRecordOption::WithFreqs))
}

fn phrase(terms: &[String]) -> Box<dyn Query> {
    match terms {
        [only] => word(only),
        _ => Box::new(PhraseQuery::new(terms.iter().map(|term| text_term(term)).collect())),
    }
}
