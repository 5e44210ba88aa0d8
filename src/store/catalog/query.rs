//! A question as the clues that it gives. There is no syntax to get wrong: a pair of quotes makes a
//! phrase, and all other punctuation only parts words.
//!
//! This depends on the text alone. Which clues are worth following depends on the catalog, and is
//! for a [`Plan`](super::plan::Plan) to say.

use std::collections::HashMap;
use std::sync::Arc;

use super::typed::{Run, Typed, is_number};
use super::vocabulary::{LONGEST_ENTRY, Phrase, Topic, VOCABULARY};
use super::words;

/// What a word of `get_or_create` counts for, beside the whole.
const PART_WEIGHT: f32 = 0.5;
/// A number is as often an id as an error's code.
const NUMBER_WEIGHT: f32 = 0.5;
/// In a question as short as `ON CONFLICT`, even filler is meant.
const MOST_WORDS_WITH_FILLER: usize = 3;

#[derive(Debug, Clone, Default)]
pub struct Words {
    pub(super) clues: Arc<[Clue]>,
    /// Something was asked, even if it gives no clue, as `???` does not.
    is_given: bool,
}

/// One thing that a lesson may mention.
#[derive(Debug, Clone)]
pub(super) struct Clue {
    /// As it was typed, and then its other names.
    pub names: Vec<Phrase>,
    pub near: Vec<Phrase>,
    pub role: Role,
    pub topic: Option<Topic>,
    pub weight: f32,
    /// It counts against every lesson if no record has it. In a trace, ids and paths do not.
    pub is_expected: bool,
    /// How many words came before it.
    pub position: usize,
    /// The `Exact` clue that it is only a part of.
    pub part_of: Option<usize>,
}

impl Clue {
    /// It is several of the asker's words, which must stand together.
    pub fn is_phrase(&self) -> bool {
        matches!(self.role, Role::Compound | Role::Exact)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Word,
    /// It orders what other clues find.
    Filler,
    /// An identifier, whose parts are clues too.
    Compound,
    /// A phrase that was asked for as such. Its parts are clues only if no record has it.
    Exact,
}

/// A word, or a part of one in camel case.
struct Token<'a> {
    spelled: &'a str,
    term: String,
    run: &'a Run<'a>,
    weight: f32,
    part_of: Option<usize>,
}

impl Words {
    pub fn parse(text: &str) -> Self {
        let typed = Typed::read(text);
        let mut reader = Reader { is_trace: typed.is_trace, ..Reader::default() };
        for run in &typed.runs {
            reader.read_run(run, typed.runs.len() == 1);
        }
        reader.read_words();
        Self { clues: reader.clues.into(), is_given: !text.trim().is_empty() }
    }

    pub fn is_empty(&self) -> bool {
        !self.is_given
    }
}

#[derive(Default)]
struct Reader<'a> {
    is_trace: bool,
    tokens: Vec<Token<'a>>,
    clues: Vec<Clue>,
    /// Each clue's place, by the first of its names in order.
    places: HashMap<Phrase, usize>,
}

impl<'a> Reader<'a> {
    fn read_run(&mut self, run: &'a Run<'a>, is_alone: bool) {
        let is_prose = run.text.chars().all(|it| it.is_lowercase() || "-'’?.!".contains(it));
        if run.is_quoted || is_alone && !is_prose || run.text.contains(words::stands_alone) {
            return self.read_name(run.text, run, Some(Role::Exact));
        }
        for name in run.text.split(|it: char| it.is_ascii_punctuation() && !"_-".contains(it)) {
            let is_identifier = name.contains('_') || name.chars().skip(1).any(char::is_uppercase);
            let role = (is_identifier && !run.is_place()).then_some(Role::Compound);
            self.read_name(name, run, role);
        }
    }

    /// Reads text that may be one thing in several words.
    fn read_name(&mut self, name: &'a str, run: &'a Run<'a>, role: Option<Role>) {
        let wholes: Vec<&str> = words::words(name).map(|word| &name[word]).collect();
        let parts: Vec<&str> = wholes.iter().flat_map(|word| parts_of(word)).collect();
        let terms: Phrase = parts.iter().map(|part| words::term(part)).collect();
        let role = role.filter(|_| parts.len() > 1);
        let role = role.filter(|role| *role == Role::Exact || !VOCABULARY.knows(&terms));
        let (mut weight, mut part_of) = (run.weight, None);
        if let Some(role) = role {
            let mut names = VOCABULARY.names_of(&terms);
            // `GitHub` is also written `github`.
            names.extend((wholes.len() == 1).then(|| vec![words::term(wholes[0])]));
            let position = self.tokens.len();
            let (near, topic, is_expected) = (Vec::new(), VOCABULARY.topic(&terms), false);
            let clue = Clue { names, near, role, topic, weight, is_expected, position, part_of };
            let place = self.add(clue);
            match role {
                Role::Exact => part_of = Some(place),
                _ => weight *= PART_WEIGHT,
            }
        }
        for (spelled, term) in parts.into_iter().zip(terms) {
            self.tokens.push(Token { spelled, term, run, weight, part_of });
        }
    }

    fn read_words(&mut self) {
        let tokens = std::mem::take(&mut self.tokens);
        let terms: Phrase = tokens.iter().map(|token| token.term.clone()).collect();
        let first_telling = tokens.iter().position(|token| !self.is_filler(token));
        let verb = first_telling.filter(|first| {
            tokens.len() > MOST_WORDS_WITH_FILLER
                && tokens[first + 1..].iter().any(|token| !self.is_filler(token))
                && VOCABULARY.begins_a_task(tokens[*first].spelled)
        });
        let mut position = 0;
        while let Some(token) = tokens.get(position) {
            let mut entries =
                (2..=LONGEST_ENTRY).rev().filter_map(|it| terms.get(position..position + it));
            let entry = entries.find(|entry| VOCABULARY.knows(entry));
            let is_filler = first_telling.is_some()
                && entry.is_none()
                && (verb == Some(position) || self.is_filler(token));
            let phrase = entry.unwrap_or(&terms[position..=position]);
            if !is_filler || tokens.len() <= MOST_WORDS_WITH_FILLER {
                let is_meant = !is_filler && !token.run.is_place();
                let is_id = || !token.spelled.chars().all(char::is_alphabetic);
                self.add(Clue {
                    names: VOCABULARY.names_of(phrase),
                    // A message is quoted as it stands, or not at all.
                    near: if self.is_trace { Vec::new() } else { VOCABULARY.near(phrase) },
                    role: if is_filler { Role::Filler } else { Role::Word },
                    weight: token.weight
                        * if is_number(token.spelled) { NUMBER_WEIGHT } else { 1.0 },
                    topic: VOCABULARY.topic(phrase).filter(|_| is_meant),
                    is_expected: if self.is_trace { is_meant && !is_id() } else { !is_filler },
                    position,
                    part_of: token.part_of,
                });
            }
            position += phrase.len();
        }
    }

    /// A number in a time, an address or a frame is filler too.
    fn is_filler(&self, Token { spelled, run, .. }: &Token) -> bool {
        let is_in_digits = || is_number(run.text) && words::words(run.text).nth(1).is_some();
        VOCABULARY.is_filler(spelled, self.is_trace)
            || self.is_trace
                && is_number(spelled)
                && (spelled.len() < 3 || run.is_place() || is_in_digits())
    }

    /// A clue that is given again counts once, where it weighs most. Returns its place.
    fn add(&mut self, clue: Clue) -> usize {
        let key = clue.names.iter().min().cloned().unwrap_or_default();
        let place = *self.places.entry(key).or_insert(self.clues.len());
        match self.clues.get_mut(place) {
            None => self.clues.push(clue),
            Some(known) if known.role != Role::Word => {}
            Some(known) if clue.weight > known.weight && clue.part_of.is_none() => *known = clue,
            Some(known) => known.part_of = known.part_of.filter(|_| clue.part_of.is_some()),
        }
        place
    }
}

/// `PostgreSQL` is one word, and `UniqueViolation` two.
fn parts_of(word: &str) -> Vec<&str> {
    match words::camel_parts(word) {
        Some(parts) if !VOCABULARY.knows(&[words::term(word)]) => parts,
        _ => vec![word],
    }
}
