//! A bonus for words that stand together in a record as they did in the question. It is what tells
//! a lesson that quotes an error from one that merely has its words.

use itertools::Itertools;
use tantivy::SegmentReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;

use super::document::FIELDS;
use super::matching::{Match, reaches};
use super::plan::{Plan, text_term};
use super::query::Role;

/// Words this far apart are together, in either order.
const REACH: u32 = 3;
/// The parts of the lesser word's worth that a pair earns: as it was typed, and otherwise.
const AS_TYPED: f32 = 0.8;
const TOGETHER: f32 = 0.4;

/// Two leads, by their places in the plan, that were neighbours in the question.
struct Pair {
    leads: [usize; 2],
    distance: u32,
    worth: f32,
}

pub struct Nearness<'a> {
    plan: &'a Plan<'a>,
    segment: &'a SegmentReader,
    pairs: Vec<Pair>,
    /// For each lead, its names of one word. They are opened when first needed.
    postings: Vec<Option<Vec<SegmentPostings>>>,
}

impl<'a> Nearness<'a> {
    pub fn new(plan: &'a Plan, segment: &'a SegmentReader) -> Self {
        let words = plan.leads.iter().enumerate();
        let words = words.filter(|(_, lead)| matches!(lead.clue.role, Role::Word | Role::Filler));
        let neighbours = words.sorted_by_key(|(_, lead)| lead.clue.position).tuple_windows();
        let pairs = neighbours.map(|((first, a), (second, b))| Pair {
            leads: [first, second],
            distance: (b.clue.position - a.clue.position) as u32,
            worth: if a.clue.role == b.clue.role {
                a.worth.min(b.worth)
            } else {
                a.worth.max(b.worth)
            },
        });
        let pairs = pairs.filter(|pair| pair.distance <= REACH).collect();
        Self { plan, segment, pairs, postings: plan.leads.iter().map(|_| None).collect() }
    }

    /// The most that [`Self::bonus`] could give, at no cost.
    pub fn most(&self, matched: &Match) -> f32 {
        self.pairs.iter().filter(|pair| pair.is_in(matched)).map(|it| it.worth * AS_TYPED).sum()
    }

    /// Matches must come in order.
    pub fn bonus(&mut self, matched: &Match) -> tantivy::Result<f32> {
        let mut bonus = 0.0;
        for place in 0..self.pairs.len() {
            let pair @ &Pair { leads: [first, second], distance, worth } = &self.pairs[place];
            if !pair.is_in(matched) {
                continue;
            }
            let (firsts, seconds) =
                (self.positions(first, matched)?, self.positions(second, matched)?);
            let is_near = |at: &u32| {
                let from = seconds.partition_point(|other| other + REACH < *at);
                seconds.get(from).is_some_and(|other| *other <= at + REACH)
            };
            if firsts.iter().any(|at| seconds.binary_search(&(at + distance)).is_ok()) {
                bonus += worth * AS_TYPED;
            } else if firsts.iter().any(is_near) {
                bonus += worth * TOGETHER;
            }
        }
        Ok(bonus)
    }

    fn positions(&mut self, lead: usize, matched: &Match) -> tantivy::Result<Vec<u32>> {
        if self.postings[lead].is_none() {
            self.postings[lead] = Some(self.open(lead)?);
        }
        let mut positions = Vec::new();
        for postings in self.postings[lead].iter_mut().flatten() {
            if reaches(postings, matched.document) {
                postings.append_positions_with_offset(0, &mut positions);
            }
        }
        positions.sort_unstable();
        Ok(positions)
    }

    fn open(&self, lead: usize) -> tantivy::Result<Vec<SegmentPostings>> {
        let (index, mut opened) = (self.segment.inverted_index(FIELDS.text)?, Vec::new());
        for name in &self.plan.leads[lead].clue.names {
            if let [word] = &name[..] {
                let with_positions = IndexRecordOption::WithFreqsAndPositions;
                opened.extend(index.read_postings(&text_term(word), with_positions)?);
            }
        }
        Ok(opened)
    }
}

impl Pair {
    fn is_in(&self, matched: &Match) -> bool {
        self.leads.iter().all(|lead| matched.named >> lead & 1 == 1)
    }
}
