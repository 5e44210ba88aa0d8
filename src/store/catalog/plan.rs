//! Which of a question's clues are followed, and what each is worth.
//!
//! A clue is worth more the fewer records have it. That shifts as others publish, so the counts are
//! taken once, for the first page, and travel in the cursor.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tantivy::query::{Bm25StatisticsProvider, PhraseQuery, Query};
use tantivy::{Searcher, Term};

use super::document::FIELDS;
use super::query::{Clue, Role, Words};
use super::vocabulary::{Phrase, Topic, VOCABULARY};

/// Bounds the work that a pasted page can cause. A match notes its clues in the bits of a `u32`.
const MAX_CLUES: usize = 32;
/// Finding a phrase costs far more than finding a word, so a question's may have this many in all.
const MAX_PHRASE_TERMS: usize = 48;
/// What a related word counts for, beside the one that was asked for.
const NEAR_CREDIT: f32 = 0.75;
/// A word in the vocabulary says what went wrong. Another, however rare, is often about the asker's
/// own business.
const FIELD_CREDIT: f32 = 1.6;
const FILLER_CREDIT: f32 = 0.1;
/// A close match answers all of one word, 3/4 of two, 1/2 of five and 1/5 of 32: the more a
/// question says, the more of it is about the asker's own case.
const LENIENCE: f32 = 0.45;
/// Most of a task's words are about the asker's own business. So a lesson on the task's kind of work
/// needs only this part of what another does.
const ON_TOPIC_SHARE: f32 = 0.4;
/// A word such as `webhook` tells much even in a commons where half of the lessons have it. This is
/// the rarity of a word that one record in seven has.
const LEAST_WORK_RARITY: f32 = 2.0;

/// What the catalog held when a question was first asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WordCounts {
    documents: u64,
    tokens: u64,
    chosen: Vec<Counted>,
    /// The weight of the expected words that no record has, in hundredths.
    unknown: u32,
    /// Some word, expected or not, is in no record.
    has_unknown: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Counted {
    /// Its place among the question's clues.
    clue: usize,
    /// How many records have the commonest of its names, and of the words near it.
    named: u64,
    near: u64,
}

pub struct Plan<'a> {
    /// The worthiest first.
    pub leads: Vec<Lead<'a>>,
    /// How many terms a record has on average.
    pub usual_length: f32,
    /// The worth of all the leads.
    pub worth: f32,
    /// How much of that a close match has.
    pub needed: f32,
    /// The same, for a record that dwells on the question's topics.
    pub needed_on_topic: f32,
    /// A record could have every word.
    pub is_answerable: bool,
}

/// A clue that is followed.
pub struct Lead<'a> {
    pub clue: &'a Clue,
    pub worth: f32,
    pub near_worth: f32,
    /// It is a word that the vocabulary does not know, which a record may have by chance.
    pub is_plain: bool,
}

impl WordCounts {
    /// Chooses the most telling clues.
    pub fn take(words: &Words, searcher: &Searcher) -> tantivy::Result<Self> {
        let (documents, tokens) =
            (searcher.total_num_docs()?, searcher.total_num_tokens(FIELDS.text)?);
        let mut word_counts = Self { documents, tokens, ..Self::default() };
        let (mut known, phrases) = (Vec::<Counted>::new(), affordable_phrases(words, searcher)?);
        for (place, clue) in words.clues.iter().enumerate() {
            let is_known = |whole| known.binary_search_by_key(&whole, |it| it.clue).is_ok();
            if clue.part_of.is_some_and(is_known) || clue.is_phrase() && !phrases.contains(&place) {
                continue;
            }
            let (named, near) =
                (commonest(&clue.names, searcher)?, commonest(&clue.near, searcher)?);
            if named + near > 0 {
                known.push(Counted { clue: place, named, near });
            } else if clue.role == Role::Word {
                word_counts.has_unknown = true;
                word_counts.unknown +=
                    if clue.is_expected { (clue.weight * 100.0) as u32 } else { 0 };
            }
        }
        let worth = |counted: &Counted| word_counts.lead(&words.clues[counted.clue], counted).worth;
        known.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        known.truncate(MAX_CLUES);
        Ok(Self { chosen: known, ..word_counts })
    }

    /// The counts may come from outside, in a cursor, so none of them is relied on.
    pub fn plan<'a>(&self, words: &'a Words) -> Plan<'a> {
        let chosen = self.chosen.iter().unique_by(|counted| counted.clue).take(MAX_CLUES);
        let mut affordable = affordable();
        let leads = chosen.filter_map(|it| Some(self.lead(words.clues.get(it.clue)?, it)));
        let leads: Vec<_> = leads.filter(|lead| affordable(lead.clue)).collect();
        let unknown = self.unknown as f32 / 100.0;
        let telling = leads.iter().filter(|lead| lead.clue.role != Role::Filler);
        let length = unknown + telling.map(|lead| lead.clue.weight).sum::<f32>();
        let worth: f32 = leads.iter().map(|lead| lead.worth).sum();
        let asked = worth + unknown * self.rarity(1);
        let needed = asked * length.max(1.0).powf(-LENIENCE);
        let has_topic = leads.iter().any(|lead| lead.clue.topic.is_some());
        Plan {
            leads,
            usual_length: self.tokens.max(1) as f32 / self.documents.max(1) as f32,
            worth,
            needed,
            needed_on_topic: if has_topic { needed * ON_TOPIC_SHARE } else { needed },
            is_answerable: !self.has_unknown,
        }
    }

    fn lead<'a>(&self, clue: &'a Clue, counted: &Counted) -> Lead<'a> {
        let is_known = VOCABULARY.knows(&clue.names[0]);
        let credit = match clue.role {
            Role::Filler => FILLER_CREDIT,
            _ if is_known => FIELD_CREDIT,
            _ => 1.0,
        };
        let weight = clue.weight * credit;
        let least = match clue.topic {
            Some(Topic::Work) => LEAST_WORK_RARITY.min(self.rarity(1)),
            _ => 0.0,
        };
        let rarity = |having| self.rarity(having).max(least);
        // If no record names Sidekiq, the question is one about jobs.
        let named = match counted.named {
            0 if clue.topic.is_some() => counted.near,
            named => named,
        };
        Lead {
            clue,
            worth: weight * rarity(named.max(1)),
            near_worth: weight * NEAR_CREDIT * rarity(named.max(counted.near)),
            is_plain: clue.role == Role::Word && !is_known,
        }
    }

    /// BM25's inverse document frequency.
    fn rarity(&self, having: u64) -> f32 {
        let (having, all) = (having.min(self.documents) as f32, self.documents as f32);
        ((all - having + 0.5) / (having + 0.5)).ln_1p()
    }
}

/// The places of the phrases to look for: those that were asked for as such, and then the ones with
/// the rarest words.
fn affordable_phrases(words: &Words, searcher: &Searcher) -> tantivy::Result<Vec<usize>> {
    let mut candidates = Vec::new();
    for (place, clue) in words.clues.iter().enumerate().filter(|(_, clue)| clue.is_phrase()) {
        let mut most = 0;
        for name in &clue.names {
            let counts = name.iter().map(|term| searcher.doc_freq(&text_term(term)));
            most = most.max(counts.process_results(|counts| counts.min())?.unwrap_or(0));
        }
        candidates.extend((most > 0).then_some((clue.role != Role::Exact, most, place)));
    }
    let (places, mut affordable) = (candidates.into_iter().sorted().map(|it| it.2), affordable());
    Ok(places.filter(|place| affordable(&words.clues[*place])).collect())
}

/// Says of each clue in turn whether there is still room for it.
fn affordable() -> impl FnMut(&Clue) -> bool {
    let mut room = MAX_PHRASE_TERMS;
    move |clue| {
        let cost = if clue.is_phrase() { clue.names[0].len() } else { 0 };
        room.checked_sub(cost).map(|left| room = left).is_some()
    }
}

/// Phrases are counted only when they must be, since that means finding each one.
fn commonest(names: &[Phrase], searcher: &Searcher) -> tantivy::Result<u64> {
    let mut most = 0;
    for (place, name) in names.iter().enumerate() {
        most = most.max(match &name[..] {
            [word] => searcher.doc_freq(&text_term(word))?,
            _ if place == 0 || most == 0 => phrase_query(name).count(searcher)? as u64,
            _ => 0,
        });
    }
    Ok(most)
}

pub fn text_term(term: &str) -> Term {
    Term::from_field_text(FIELDS.text, term)
}

/// Of two terms or more.
pub fn phrase_query(terms: &[String]) -> PhraseQuery {
    PhraseQuery::new(terms.iter().map(|term| text_term(term)).collect())
}
