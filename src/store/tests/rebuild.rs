//! The index is derived: however it came to be, it gives the same answers.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use itertools::Itertools;

use super::authors::{KEY_DIGESTS, NAMES};
use super::{Rig, copy_files};
use crate::standing::{Cosigned, Judge, Link};
use crate::store::StoreError;

/// Every question that can be asked of the index, about every name and key, with its answer.
fn answers(rig: &Rig) -> Vec<String> {
    let (view, keys, mut answers) = (rig.store().view().unwrap(), rig.authors.keys(), Vec::new());
    let judge = Judge::new(&view, &keys[..1]);
    macro_rules! ask {
        ($whom:ident: $($question:ident($($about:expr),*)),* $(,)?) => {{$(
            let answer: &dyn Debug = &$whom.$question($($about),*);
            answers.push(format!("{}{:?}: {answer:?}", stringify!($question), ($($about,)*)));
        )*}};
    }
    KEY_DIGESTS.into_iter().for_each(|digest| ask!(view: binding(digest)));
    for &key in &keys {
        ask!(judge: key(key), profile(key), is_hosted(key), trusts_key(key));
        ask!(judge: fleet(key), cosigned_by(key, Cosigned::Standing));
        let related = judge.vouchers(key).chain(judge.delegates(key)).collect_vec();
        answers.push(format!("vouchers and delegates of {key}: {related:?}"));
        NAMES
            .into_iter()
            .for_each(|name| ask!(judge: resembles(key, name), look_alikes(key, name)));
    }
    for name in rig.log.iter().map(|item| item.entry.name).unique() {
        let held = judge.held(name).unwrap().unwrap();
        answers.push(format!("{:?}, takedown: {:?}", held.first, held.takedown));
        ask!(view: names_starting(&name.to_string()[..2]));
        keys.iter().for_each(|&key| ask!(view: signature(name, key)));
        ask!(judge: standing(&held.first), authors(name), is_trusted(name));
        for link in Link::ALL {
            let (sources, _) = judge.links_to(name, link, u64::MAX, 100).unwrap();
            let firsts = sources.iter().map(|source| source.first).collect_vec();
            answers.push(format!("{link:?} to {name}: {firsts:?}"));
        }
        if held.takedown.is_none() {
            let (opinions, trials) = (judge.opinions(&held), judge.trials(&held));
            answers.push(format!("of {name}: {opinions:?}, {trials:?}"));
            ask!(judge: versions(&held.first, u64::MAX, 100));
        }
    }
    answers
}

fn assert_answers(rig: &Rig, expected: &[String]) {
    rig.audit();
    answers(rig).iter().zip_eq(expected).for_each(|(given, expected)| assert_eq!(given, expected));
}

#[test]
fn a_rebuilt_caught_up_or_copied_index_answers_as_a_grown_one() {
    // The last fills a tile, whose leaves the index then holds.
    for (seed, size) in (0..).zip([20, 30, 40, 50, 60, 270]) {
        println!("seed {seed}");
        let (mut rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed));
        rig.publish(size / 3).unwrap();
        rig.save_index();
        rig.restart().unwrap();
        while rig.log.len() < size {
            rig.publish(rng.usize(1..8)).unwrap();
        }
        rig.publish_lessons(1).unwrap();
        rig.take_down(rig.log.last().unwrap().entry.name).unwrap();
        let grown = answers(&rig);
        assert!(grown.iter().any(|answer| answer.contains("takedown: Some")));

        for lose in [Rig::stop, Rig::revert_index, Rig::delete_index] {
            lose(&mut rig);
            rig.restart().unwrap();
            assert_answers(&rig, &grown);
        }

        // A mirror never sees the text that was erased before it came.
        let mut mirror = Rig::new(seed);
        let feed = (0..rig.store().size()).map(|index| rig.store().item(index).unwrap());
        mirror.commit(feed.collect()).unwrap();
        mirror.log = rig.log;
        assert_answers(&mirror, &grown);
    }
}

#[test]
fn a_damaged_index_is_rebuilt() {
    fn edit(file: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(file).unwrap();
        edit(&mut bytes);
        fs::write(file, bytes).unwrap();
    }
    let damages: [fn(&Path); 7] = [
        |index| fs::remove_file(index.join("db")).unwrap(),
        |index| fs::write(index.join("conf"), "not what sled wrote").unwrap(),
        |index| edit(&index.join("db"), |bytes| bytes.truncate(3_000)),
        |index| edit(&index.join("db"), |bytes| bytes[1_024..2_048].fill(0)),
        |index| edit(&index.join("db"), |bytes| Rng::with_seed(0).fill(&mut bytes[64..])),
        // A process died while it opened the index.
        |index| fs::write(index.join("opening"), "").unwrap(),
        // sled lost one row, and is otherwise sound.
        |index| {
            let db = sled::open(index).unwrap();
            db.pop_max().unwrap().unwrap();
            db.flush().unwrap();
        },
    ];
    let mut rig = Rig::new(7);
    (0..8).for_each(|_| rig.publish(4).unwrap());
    let grown = answers(&rig);
    rig.save_index();
    for (number, damage) in damages.into_iter().enumerate() {
        println!("damage {number}");
        rig.revert_index();
        damage(&rig.index());
        rig.restart().unwrap();
        assert_answers(&rig, &grown);
    }
}

#[test]
fn an_index_of_other_entries_or_another_log_is_refused() {
    let restart_with_index_of = |mut other: Rig| {
        let mut rig = Rig::new(0);
        for rig in [&mut rig, &mut other] {
            rig.publish_lessons(3).unwrap();
            rig.stop();
        }
        copy_files(&other.index(), &rig.index());
        rig.restart().unwrap_err()
    };
    let error = restart_with_index_of(Rig::new(1));
    assert!(matches!(error, StoreError::IndexAhead { known: 3 }), "{error}");
    let error = restart_with_index_of(Rig::with_origin(0, "other.example"));
    assert!(matches!(error, StoreError::Foreign(_)), "{error}");
}
