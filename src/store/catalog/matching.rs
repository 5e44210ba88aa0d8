//! Finds the records of a segment that have any of a plan's leads, and weighs each.
//!
//! A record's score is BM25, scaled by how much of the question the record answers. The postings
//! are read a window of records at a time, so memory does not grow with the catalog.

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::query::{EnableScoring, Query, Scorer};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, Searcher, SegmentReader, TERMINATED};

use super::document::FIELDS;
use super::plan::{Lead, Plan, phrase_query, text_term};
use super::query::Role;
use super::vocabulary::{Phrase, Topic};

const WINDOW: usize = 2_048;
/// BM25's `k1`: how soon a word's repeats stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a long record's mentions are discounted.
const LENGTH_DISCOUNT: f32 = 0.75;
/// The part of its score that a record keeps however little it answers.
const LEAST_SHARE: f32 = 0.5;
/// The force of the mentions that answer a plain word in full: two, in a record of the usual length.
const MEANT: f32 = 1.3;
/// The force with which a record dwells on a word: four mentions, or its title and one more.
const DWELT_ON: f32 = 1.6;

#[derive(Debug, Clone, Copy, Default)]
pub struct Match {
    pub document: DocId,
    /// A bit for each lead that it has by name.
    pub named: u32,
    /// A bit for each lead that it dwells on.
    dwelt_on: u32,
    strength: f32,
    /// The worth of the leads that it has, less for a passing mention.
    answered: f32,
}

impl Match {
    /// `bonus` is for words that stand together.
    pub fn score(&self, plan: &Plan, bonus: f32) -> f32 {
        let share = self.answered / plan.worth;
        (self.strength + bonus) * (LEAST_SHARE + (1.0 - LEAST_SHARE) * share)
    }

    pub fn has_every_word(&self, plan: &Plan) -> bool {
        plan.is_answerable && self.named.count_ones() as usize == plan.leads.len()
    }

    pub fn is_close(&self, plan: &Plan) -> bool {
        self.answered >= plan.needed
            || self.has_every_word(plan)
            || self.answered >= plan.needed_on_topic && self.is_on_topic(plan)
    }

    /// It dwells on a kind of work that the question names, or on a hint at one and a second word.
    fn is_on_topic(&self, plan: &Plan) -> bool {
        let leads = plan.leads.iter().enumerate();
        let mut dwelt_on = leads.filter(|(place, _)| self.dwelt_on >> place & 1 == 1);
        dwelt_on.any(|(_, lead)| match lead.clue.topic {
            Some(Topic::Work) => true,
            Some(Topic::Hint) => self.dwelt_on.count_ones() > 1,
            None => false,
        })
    }
}

/// Where one word or phrase is used.
#[expect(clippy::large_enum_variant, reason = "nearly all are words, which a box would slow")]
enum Uses {
    Word(SegmentPostings),
    /// With the postings of its words.
    Phrase(Box<dyn Scorer>, Vec<SegmentPostings>),
}

impl Uses {
    fn open(
        name: &Phrase,
        segment: &SegmentReader,
        searcher: &Searcher,
    ) -> tantivy::Result<Option<Self>> {
        let index = segment.inverted_index(FIELDS.text)?;
        let postings = |word| index.read_postings(&text_term(word), IndexRecordOption::WithFreqs);
        if let [word] = &name[..] {
            return Ok(postings(word)?.map(Self::Word));
        }
        let words: Option<Vec<_>> =
            name.iter().map(|word| postings(word)).collect::<Result<_, _>>()?;
        let Some(words) = words else { return Ok(None) };
        let weight = phrase_query(name).weight(EnableScoring::disabled_from_searcher(searcher))?;
        Ok(Some(Self::Phrase(weight.scorer(segment, 1.0)?, words)))
    }

    fn document(&self) -> DocId {
        match self {
            Self::Word(postings) => postings.doc(),
            Self::Phrase(found, _) => found.doc(),
        }
    }

    /// How often the current document has it. A phrase's rarest word stands for it.
    fn count(&mut self) -> u32 {
        match self {
            Self::Word(postings) => postings.term_freq(),
            Self::Phrase(found, words) => {
                let count = |word: &mut SegmentPostings| {
                    if reaches(word, found.doc()) { word.term_freq() } else { 1 }
                };
                words.iter_mut().map(count).min().unwrap_or(1)
            }
        }
    }

    fn advance(&mut self) {
        match self {
            Self::Word(postings) => postings.advance(),
            Self::Phrase(found, _) => found.advance(),
        };
    }

    fn reaches(&mut self, document: DocId) -> bool {
        match self {
            Self::Word(postings) => reaches(postings, document),
            Self::Phrase(found, _) => reaches(found, document),
        }
    }
}

/// Moves on to `document` or past it, and says whether it is in the set.
pub fn reaches(set: &mut impl DocSet, document: DocId) -> bool {
    if set.doc() < document {
        set.seek(document);
    }
    set.doc() == document
}

/// How often a record has a lead by name, and how often a word near it.
type Counts = [u32; 2];

pub struct Matcher<'a> {
    plan: &'a Plan<'a>,
    /// For each lead, the uses of its names and of the words near it, each with its place in `Counts`.
    uses: Vec<Vec<(usize, Uses)>>,
    lengths: FieldNormReader,
    /// BM25's term for each of the 256 lengths that the catalog tells apart.
    damping: [f32; 256],
    counts: Vec<Counts>,
    matches: Vec<Match>,
}

impl<'a> Matcher<'a> {
    pub fn new(
        plan: &'a Plan,
        segment: &SegmentReader,
        searcher: &Searcher,
    ) -> tantivy::Result<Self> {
        let mut uses = Vec::new();
        for Lead { clue, .. } in &plan.leads {
            let mut of_lead = Vec::new();
            for (tier, names) in [&clue.names, &clue.near].into_iter().enumerate() {
                for name in names {
                    of_lead.extend(Uses::open(name, segment, searcher)?.map(|it| (tier, it)));
                }
            }
            uses.push(of_lead);
        }
        let damping = std::array::from_fn(|id| {
            let length = FieldNormReader::id_to_fieldnorm(id as u8) as f32 / plan.usual_length;
            SATURATION * (1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * length)
        });
        let window = WINDOW.min(segment.max_doc() as usize);
        Ok(Self {
            plan,
            uses,
            lengths: segment.get_fieldnorms_reader(FIELDS.text)?,
            damping,
            counts: vec![Counts::default(); window],
            matches: vec![Match::default(); window],
        })
    }

    /// Replaces `found` with the next matches, in order, and says whether there were any. With
    /// `only_close` it may pass over those that cannot be close, which is much quicker.
    pub fn next_window(&mut self, only_close: bool, found: &mut Vec<Match>) -> bool {
        let finders = self.finders(only_close);
        let heads = finders.iter().flat_map(|lead| &self.uses[*lead]).map(|it| it.1.document());
        let Some(start) = heads.min().filter(|start| *start != TERMINATED) else { return false };
        let end = (start + WINDOW as DocId).min(self.lengths.num_docs());

        let (mut seen, mut counted) = ([0_u64; WINDOW / 64], Vec::new());
        for &lead in &finders {
            for (tier, uses) in &mut self.uses[lead] {
                while uses.document() < end {
                    let slot = (uses.document() - start) as usize;
                    if self.counts[slot] == [0, 0] {
                        counted.push(slot);
                    }
                    self.counts[slot][*tier] += uses.count();
                    uses.advance();
                }
            }
            for slot in counted.drain(..) {
                let mut matched = Match { document: start + slot as DocId, ..self.matches[slot] };
                let counts = std::mem::take(&mut self.counts[slot]);
                self.weigh(&mut matched, lead, counts);
                self.matches[slot] = matched;
                seen[slot / 64] |= 1 << (slot % 64);
            }
        }
        found.clear();
        for (word, mut bits) in seen.into_iter().enumerate() {
            while bits != 0 {
                let slot = 64 * word + bits.trailing_zeros() as usize;
                found.push(std::mem::take(&mut self.matches[slot]));
                bits &= bits - 1;
            }
        }

        for lead in (0..self.uses.len()).filter(|lead| !finders.contains(lead)) {
            for matched in found.iter_mut() {
                let mut counts = Counts::default();
                for (tier, uses) in &mut self.uses[lead] {
                    if uses.reaches(matched.document) {
                        counts[*tier] += uses.count();
                    }
                }
                self.weigh(matched, lead, counts);
            }
        }
        true
    }

    /// The leads that every wanted match has one of. The others are only looked up.
    fn finders(&self, only_close: bool) -> Vec<usize> {
        let (mut finders, mut rest) = (Vec::new(), self.plan.worth);
        for (place, lead) in self.plan.leads.iter().enumerate() {
            // The margin is for rounding.
            if only_close && !finders.is_empty() && rest < self.plan.needed_on_topic * 0.99 {
                break;
            }
            if lead.clue.role != Role::Filler {
                finders.push(place);
                rest -= lead.worth;
            }
        }
        finders
    }

    fn weigh(&self, matched: &mut Match, lead: usize, [named, near]: Counts) {
        let damping = self.damping[usize::from(self.lengths.fieldnorm_id(matched.document))];
        // One mention in a record of the usual length gives 1.
        let force = |count: u32| count as f32 * (SATURATION + 1.0) / (count as f32 + damping);
        let Lead { worth, near_worth, is_plain, .. } = self.plan.leads[lead];
        let (by_name, by_near) = (force(named), if near > 0 { force(near) } else { 0.0 });
        matched.strength += (worth * by_name).max(near_worth * by_near);
        let answer = if is_plain { by_name * const { 1.0 / MEANT } } else { by_name };
        matched.answered += (worth * answer.min(1.0)).max(near_worth * by_near.min(1.0));
        matched.dwelt_on |= u32::from(by_name.max(by_near) >= DWELT_ON) << lead;
        matched.named |= u32::from(named > 0) << lead;
    }
}
