//! The table in `vocabulary.txt`.
//!
//! Questions are widened by it, and records are not: the catalog holds a record's own words. Only
//! the values of filters are catalogued under one key, so that they are found and counted together.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;

use super::words;

const TABLE: &str = include_str!("vocabulary.txt");
/// The most words in an entry.
pub const LONGEST_ENTRY: usize = 3;

/// The terms of a word, or of words that stand together.
pub type Phrase = Vec<String>;

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::read(TABLE));

/// How surely a word says what work a question is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Such as `email`, which may be about sending one or about validating an address.
    Hint,
    /// Such as `webhook`.
    Work,
}

#[derive(Default)]
pub struct Vocabulary {
    same: HashMap<Phrase, Vec<Phrase>>,
    near: HashMap<Phrase, Vec<Phrase>>,
    topics: HashMap<Phrase, Topic>,
    usual_names: HashMap<&'static str, &'static str>,
    /// The same, with every name as [`Self::in_singular`] gives it.
    usual_keys: HashMap<String, String>,
    /// The words that the rule for plurals would get wrong, each with its singular.
    singulars: HashMap<&'static str, &'static str>,
    /// As written, since stems would take `using` for `us`.
    filler: HashSet<&'static str>,
    trace: HashSet<&'static str>,
    verbs: HashSet<&'static str>,
}

impl Vocabulary {
    fn read(table: &'static str) -> Self {
        let (mut vocabulary, mut section) = (Self::default(), "");
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let entries: Vec<&str> = line.split(',').map(str::trim).collect();
            match section {
                _ if line.starts_with('[') => section = line,
                "[same]" => {
                    vocabulary.usual_names.extend(entries.iter().map(|entry| (*entry, entries[0])));
                    relate(&mut vocabulary.same, entries.iter().map(|it| phrase(it)).collect());
                }
                "[near]" => {
                    let names = vocabulary.all_names(line);
                    relate(&mut vocabulary.near, names);
                }
                "[topics]" => vocabulary.add_topic(line),
                "[work]" => {
                    let names = vocabulary.all_names(line);
                    vocabulary.topics.extend(names.into_iter().map(|name| (name, Topic::Work)));
                }
                "[plurals]" => {
                    vocabulary.singulars.extend(entries.iter().map(|entry| (*entry, entries[0])));
                }
                "[not plurals]" => vocabulary.singulars.extend(entries.iter().map(|it| (*it, *it))),
                "[verbs]" => vocabulary.verbs.extend(entries),
                "[filler]" => vocabulary.filler.extend(entries),
                "[trace]" => vocabulary.trace.extend(entries),
                _ => panic!("vocabulary.txt has a line under no known section: {line}"),
            }
        }
        let key = |name| vocabulary.in_singular(name);
        let keys = vocabulary.usual_names.iter().map(|(name, usual)| (key(name), key(usual)));
        Self { usual_keys: keys.collect(), ..vocabulary }
    }

    /// Every name of every entry in a list.
    fn all_names(&self, list: &str) -> Vec<Phrase> {
        list.split(',').flat_map(|entry| self.names_of(&phrase(entry))).collect()
    }

    fn add_topic(&mut self, line: &str) {
        let (broad, narrow) = line.split_once(':').expect("a line of [topics] has a colon");
        let (broad, narrow) = (self.all_names(broad), self.all_names(narrow));
        for name in &narrow {
            let near = self.near.entry(name.clone()).or_default();
            *near = near.iter().chain(&broad).unique().cloned().collect();
        }
        for name in broad.into_iter().chain(narrow) {
            self.topics.entry(name).or_insert(Topic::Hint);
        }
    }

    /// A catalog that was made with other names for filters is rebuilt.
    pub fn digest(&self) -> u32 {
        let pairs = self.usual_names.iter().chain(&self.singulars);
        let pairs = pairs.map(|(name, usual)| format!("{name}={usual}"));
        pairs.fold(0, |digest, pair| digest ^ crc32fast::hash(pair.as_bytes()))
    }

    pub fn knows(&self, phrase: &[String]) -> bool {
        self.same.contains_key(phrase)
            || self.near.contains_key(phrase)
            || self.topics.contains_key(phrase)
    }

    pub fn topic(&self, phrase: &[String]) -> Option<Topic> {
        self.topics.get(phrase).copied()
    }

    pub fn begins_a_task(&self, word: &str) -> bool {
        self.verbs.contains(&*word.to_lowercase())
    }

    /// The phrase itself, and then its other names.
    pub fn names_of(&self, phrase: &[String]) -> Vec<Phrase> {
        let others = self.same.get(phrase).into_iter().flatten().cloned();
        std::iter::once(phrase.to_vec()).chain(others).collect()
    }

    pub fn near(&self, phrase: &[String]) -> Vec<Phrase> {
        let names = self.names_of(phrase);
        let near = self.near.get(phrase).into_iter().flatten();
        near.filter(|it| !names.contains(it)).cloned().collect()
    }

    /// The name that a filter's value is listed under.
    pub fn usual_name<'a>(&self, value: &'a str) -> &'a str {
        self.usual_names.get(value).copied().unwrap_or(value)
    }

    /// What all the spellings of a filter's value share: `dead letters`, `dead-letter` and `dlq`
    /// have one key. It need not be a word, and is never shown.
    pub fn key_of(&self, value: &str) -> String {
        let key = self.in_singular(value);
        self.usual_keys.get(&key).cloned().unwrap_or(key)
    }

    fn in_singular(&self, value: &str) -> String {
        let words = value.split(|it: char| it.is_whitespace() || it == '-' || it == '_');
        let singular = |word| match self.singulars.get(word) {
            Some(singular) => (*singular).to_owned(),
            None => words::without_plural(word),
        };
        words.map(singular).join("-")
    }

    pub fn is_filler(&self, word: &str, in_trace: bool) -> bool {
        let word = word.to_lowercase();
        self.filler.contains(&*word) || in_trace && self.trace.contains(&*word)
    }
}

fn phrase(entry: &str) -> Phrase {
    words::terms(entry).collect()
}

fn relate(relation: &mut HashMap<Phrase, Vec<Phrase>>, line: Vec<Phrase>) {
    for one in &line {
        let others = relation.entry(one.clone()).or_default();
        for other in &line {
            if other != one && !others.contains(other) {
                others.push(other.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filters_value_has_one_key_in_the_singular_and_the_plural() {
        let alike = "webhook webhooks, retry retries, batch batches, cache caches, lease leases, \
                     queue queues, status statuses, process processes, index indexes indices, \
                     cookie cookies, api apis, id ids, key keys, alias aliases, sku skus, \
                     outbox outboxes, analysis analyses, dlq dlqs dead-letters, email emails mails, \
                     idempotency-key idempotency_keys, postgres postgresql, schema schemas";
        for spellings in alike.split(", ") {
            assert!(
                spellings.split(' ').map(|it| VOCABULARY.key_of(it)).all_equal(),
                "{spellings}"
            );
        }
        let apart = "http https nat nats io ios window windows order ordering lock locking us use \
                     new news c c++ c# plan plane rat rate";
        assert!(apart.split(' ').map(|it| VOCABULARY.key_of(it)).all_unique());
    }

    #[test]
    fn every_entry_of_the_table_can_be_matched() {
        for entry in
            VOCABULARY.same.keys().chain(VOCABULARY.near.keys()).chain(VOCABULARY.topics.keys())
        {
            assert!((1..=LONGEST_ENTRY).contains(&entry.len()), "{entry:?}");
        }
        for word in VOCABULARY.filler.iter().chain(&VOCABULARY.trace).chain(&VOCABULARY.verbs) {
            assert!(words::words(word).count() == 1 && word.to_lowercase() == *word, "{word}");
        }
        let same = TABLE.split("[near]").next().unwrap().lines().filter(|it| !it.starts_with('#'));
        let entries = same.filter(|line| !line.is_empty()).flat_map(|line| line.split(", "));
        assert_eq!(entries.duplicates().collect_vec(), [""; 0], "a name has one line");
    }
}
