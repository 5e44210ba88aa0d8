//! Random histories, and every answer about them compared with a naive reading of the whole log.

mod floods;
mod history;
mod naive;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use self::history::History;
use self::naive::{Fate, Naive};
use super::{Address, Cache, Commons, Config, Listing, Paging, RecordDetails, Settings};
use crate::identity::{Identity, Key};
use crate::log::LogKey;
use crate::record::Name;
use crate::standing::Topic;
use crate::store::folder::Folder;
use crate::store::topic_id;
use crate::wire::{FeedItem, Standing};

/// A commons that is given its entries, as a mirror is, so that a test decides their times.
struct Reader {
    commons: Arc<Commons>,
    runtime: Runtime,
}

impl Reader {
    fn open(data: &TempDir, settings: &Settings) -> Self {
        let log_key = LogKey::new("cairn.example".into(), Identity::from_seed([0; 32]).key());
        let (folder, settings) = (Folder::at(data.path()), settings.clone());
        let config = Config { folder, settings, rate: None, follows: None };
        let commons =
            Commons::open(config, |_| Ok::<_, Box<dyn std::error::Error>>(log_key.unwrap()))
                .unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        Self { commons, runtime }
    }

    fn log(&self) -> Vec<FeedItem> {
        (0..self.commons.size()).map(|index| self.commons.store.item(index).unwrap()).collect()
    }

    fn list(&self, filter: (&str, &str)) -> BTreeSet<Name> {
        let listing = Listing::parse([filter, ("limit", "100")]).unwrap();
        let page = self.runtime.block_on(self.commons.list(&listing, true, Address::OWN)).unwrap();
        assert_eq!(page.counts.as_ref().unwrap().total, page.results.len() as u64, "{filter:?}");
        page.results.iter().map(|found| found.brief.name).collect()
    }

    fn fate(&self, name: Name) -> Fate {
        let said = self.commons.describe(name, Paging::default()).unwrap();
        let (backing, tally) = (&said.backing, said.backing.tally);
        Fate {
            author: backing.author().key,
            is_void: backing.void.is_some(),
            state: state(backing.standing),
            is_trusted: backing.trusted,
            authors: backing.authors as usize,
            confirmed: [tally.confirmed, tally.trusted.confirmed],
            disputed: [tally.disputed, tally.trusted.disputed],
            disputed_earlier: tally.disputed_earlier,
            verdicts: backing.verdicts.iter().map(|it| (it.verdict.clone(), it.trusted)).collect(),
            current: said.current.iter().copied().collect(),
        }
    }

    /// `seen` counts the outcomes that came up, so that a history in which nothing happens fails.
    fn agrees(&self, keys: &[Key], seen: &mut BTreeMap<&'static str, usize>) {
        let (log, trust) = (self.log(), &self.commons.trusted());
        let naive = Naive::new(&log, trust);
        let mut note = |what, happened: bool| *seen.entry(what).or_default() += happened as usize;
        for name in naive.readable() {
            let expected = naive.fate(name);
            assert_eq!(self.fate(name), expected, "{name} in\n{naive}");
            note("void", expected.is_void);
            note("superseded", expected.state == "superseded");
            note("retracted", expected.state == "retracted");
            note("trusted dispute", expected.disputed[1] > 0);
            note("inherited dispute", expected.disputed_earlier > 0);
            note("fork", expected.current.len() > 1);
            note("carried trial", naive.has_carried_trial(name));
            note("withdrawn by an heir", naive.is_withdrawn_by_an_heir(name));
            note("mixed verdicts", expected.verdicts.len() > 1);
        }
        for &key in keys {
            let signer = self.commons.signer(key).unwrap();
            let given = (signer.delegate_of.unwrap_or(key), signer.stolen_since, signer.trusted);
            let expected = (naive.author(key), naive.stolen_since(key), naive.trusts_key(key));
            assert_eq!(given, expected, "{key} in\n{naive}");
            assert_eq!(signer.banned.is_some(), naive.is_barred(key), "{key} in\n{naive}");
            let did = key.to_string();
            assert_eq!(self.list(("signer", &did)), naive.signed_by(key), "{key} in\n{naive}");
            assert_eq!(self.list(("fleet", &did)), naive.in_fleet(key), "{key} in\n{naive}");
            note("delegate", expected.0 != key);
            note("theft", expected.1.is_some());
            note("ban", naive.is_barred(key));
        }
        assert_eq!(self.list(("q", "")), naive.listed(), "in\n{naive}");
        assert_eq!(self.list(("trial", "once")), naive.passing(), "in\n{naive}");
        assert_eq!(self.list(("trial", "lost")), naive.with_verdict("lost"), "in\n{naive}");
        note("once", !naive.passing().is_empty());
        note("takedown", log.iter().any(|item| item.content.record().is_none()));
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.commons.close().unwrap();
    }
}

fn state(standing: Standing) -> &'static str {
    match standing {
        Standing::Current => "current",
        Standing::Superseded { .. } => "superseded",
        Standing::Retracted { .. } => "retracted",
        Standing::Unknown => "unknown",
    }
}

#[test]
fn every_answer_is_that_of_a_naive_reading_of_the_log() {
    let seeds = std::env::var("CAIRN_TEST_SEEDS").map_or(4, |count| count.parse().unwrap());
    let mut seen = BTreeMap::new();
    // It goes on for a few more seeds if some outcome has not come up yet.
    for seed in 0..seeds + 12 {
        if seed >= seeds && seen.values().all(|count| *count > 0) {
            break;
        }
        println!("seed {seed}");
        let (mut history, data) = (History::new(seed), TempDir::new().unwrap());
        let (settings, keys) = (history.settings(), history.keys());
        let grown = Reader::open(&data, &settings);
        for size in [40, 65, 90] {
            history.grow(&grown.commons, size);
            grown.agrees(&keys, &mut seen);
        }

        // A mirror never sees what was erased, and builds its index and catalog in one go.
        let elsewhere = TempDir::new().unwrap();
        let mirror = Reader::open(&elsewhere, &settings);
        mirror.commons.copy(grown.log()).unwrap();
        mirror.agrees(&keys, &mut seen);
    }
    assert_eq!(seen.iter().filter(|(_, count)| **count == 0).collect_vec(), []);
}

/// The index only files the new entry, so all the work is in the documents that are made again.
#[test]
fn a_ban_or_a_revocation_touches_only_the_records_that_the_key_has_a_part_in() {
    let (mut history, data) = (History::new(0), TempDir::new().unwrap());
    let reader = Reader::open(&data, &history.settings());
    history.grow(&reader.commons, 40);
    let touched = |key: Key| {
        let (catalog, _) = reader.runtime.block_on(reader.commons.catalog()).unwrap();
        [Topic::Bans(key), Topic::Revocations(key)]
            .map(|topic| catalog.dependents(topic_id(topic)).unwrap().len())
    };
    let (quiet, busy) = (history.keys()[3], history.keys()[4]);
    let before = [quiet, busy].map(touched);
    history.publish_lessons(&reader.commons, 4, 200);
    assert!(before[0][0] > 0);
    assert_eq!([quiet, busy].map(touched), [before[0], before[1].map(|count| count + 200)]);
}

/// After every entry, what a cache still gives must be what a commons with no memory would say.
#[test]
fn a_cache_forgets_what_an_entry_changes_and_keeps_the_rest() {
    let (mut kept, mut forgotten) = (0, 0);
    for seed in 0..std::env::var("CAIRN_TEST_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let (mut history, data) = (History::new(seed), TempDir::new().unwrap());
        let reader = Reader::open(&data, &history.settings());
        let commons = &*reader.commons;
        let pages: Cache<Name, Option<RecordDetails>> = Cache::new(1 << 20, |_| 1);
        let page = |name| commons.details(name, Paging::default()).ok();
        for size in 30..70 {
            history.grow(&reader.commons, size);
            let names = reader.log().iter().map(|item| item.entry.name).unique().collect_vec();
            // From the inner caches as they are, so that a stale one shows too.
            let given = names.iter().map(|&name| {
                *if pages.get(commons, &name).is_some() { &mut kept } else { &mut forgotten } += 1;
                pages.get_or_make(commons, name, || Ok::<_, ()>(page(name))).unwrap()
            });
            let given = given.collect_vec();
            commons.signers.clear();
            commons.briefs.clear();
            for (name, given) in names.into_iter().zip(given) {
                assert_eq!(given, page(name), "seed {seed}, {name} at {size} entries");
            }
        }
    }
    assert!(kept > forgotten, "{kept} kept and {forgotten} forgotten");
}
