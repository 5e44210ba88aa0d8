//! The catalog is derived too: one that followed each batch lists what a rebuilt one does.

use std::sync::Arc;

use fastrand::Rng;
use itertools::iproduct;
use tempfile::TempDir;

use super::authors::Authors;
use crate::commons::{Address, Commons, Config, Listing, Settings};
use crate::identity::{Identity, Key};
use crate::log::LogKey;
use crate::record::Name;
use crate::store::folder::Folder;

fn open(folder: &Folder, log_key: &LogKey) -> Arc<Commons> {
    let config =
        Config { folder: folder.clone(), settings: Settings::default(), rate: None, follows: None };
    Commons::open(config, |_| Ok::<_, Box<dyn std::error::Error>>(log_key.clone())).unwrap()
}

/// What a listing holds, and how many its counts say that it does.
async fn list(commons: &Arc<Commons>, parameters: &[(&str, &str)]) -> (Vec<Name>, u64) {
    let listing = Listing::parse([parameters, &[("limit", "100")]].concat()).unwrap();
    let page = commons.list(&listing, true, Address::OWN).await.unwrap();
    (page.results.iter().map(|found| found.brief.name).collect(), page.counts.unwrap().total)
}

async fn listings(commons: &Arc<Commons>, keys: &[Key]) -> Vec<(String, (Vec<Name>, u64))> {
    let keys: Vec<_> = keys.iter().map(Key::to_string).collect();
    let by_key = iproduct!(["signer", "fleet"], keys.iter().map(String::as_str));
    let mut listings = Vec::new();
    for (filter, all) in iproduct!(by_key.chain([("trial", "once"), ("q", "")]), ["false", "true"])
    {
        let parameters = [filter, ("all", all), ("kind", "any")];
        listings.push((format!("{parameters:?}"), list(commons, &parameters).await));
    }
    listings
}

#[test]
fn a_rebuilt_catalog_lists_what_a_grown_one_does() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let log_key = LogKey::new("cairn.example".into(), Identity::from_seed([0; 32]).key()).unwrap();
    for seed in 0..super::seeds(2) {
        println!("seed {seed}");
        let (mut authors, mut rng) = (Authors::new(seed, log_key.key()), Rng::with_seed(seed));
        let (data, mut log) = (TempDir::new().unwrap(), Vec::new());
        let folder = Folder::at(data.path());
        let commons = open(&folder, &log_key);
        while log.len() < 80 {
            let batch = authors.batch(&log, rng.usize(1..12));
            commons.copy(batch.clone()).unwrap();
            log.extend(batch);
            // A listing waits for the catalog, so the next batch finds these documents made.
            runtime.block_on(list(&commons, &[("q", "absent")]));
        }
        let grown = runtime.block_on(listings(&commons, &authors.keys()));
        assert!(grown.iter().all(|(_, (names, total))| names.len() as u64 == *total));
        assert_ne!(grown[grown.len() - 2].1, grown[grown.len() - 1].1, "some were withdrawn");
        commons.close().unwrap();
        drop(commons);

        std::fs::remove_dir_all(folder.catalog()).unwrap();
        let commons = open(&folder, &log_key);
        assert_eq!(runtime.block_on(listings(&commons, &authors.keys())), grown);
        commons.close().unwrap();
    }
}
