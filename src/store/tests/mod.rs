//! The store on a disk that fails, checked against a plain list of what it acknowledged.

mod authors;
mod damage;
mod documented;
mod faults;
mod listings;
mod meddling;
mod rebuild;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use self::authors::Authors;
use super::journal::Appended;
use super::journal::files::FileJournal;
use super::journal::files::faulty_disk::FaultyDisk;
use super::{Store, StoreError};
use crate::identity::Identity;
use crate::log::LogKey;
use crate::log::tree::Edge;
use crate::plumbing::durable::if_present;
use crate::record::{Kind, Name};
use crate::standing::Facts;
use crate::wire::{Content, FeedItem};

/// How many seeds to run: `CAIRN_TEST_SEEDS`, or else `quick`. `--nocapture` shows the figures.
fn seeds(quick: u64) -> u64 {
    std::env::var("CAIRN_TEST_SEEDS").map_or(quick, |count| count.parse().unwrap())
}

struct Rig {
    store: Option<Store>,
    disk: FaultyDisk,
    folder: TempDir,
    authors: Authors,
    /// Every item that the store has acknowledged or served, as it was submitted.
    log: Vec<FeedItem>,
    /// The batch whose commit failed. Recovery may keep any prefix of it.
    in_doubt: Vec<FeedItem>,
}

impl Rig {
    fn new(seed: u64) -> Self {
        Self::with_origin(seed, "cairn.example")
    }

    fn with_origin(seed: u64, origin: &str) -> Self {
        let log_key = LogKey::new(origin.into(), Identity::from_seed([0; 32]).key()).unwrap();
        let disk = FaultyDisk::default();
        FileJournal::create(&disk, &log_key).unwrap();
        let (folder, authors) = (TempDir::new().unwrap(), Authors::new(seed, log_key.key()));
        let mut rig =
            Self { store: None, disk, folder, authors, log: Vec::new(), in_doubt: Vec::new() };
        rig.restart().unwrap();
        rig
    }

    fn store(&self) -> &Store {
        self.store.as_ref().expect("the store is open")
    }

    fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    fn commit(&mut self, items: Vec<FeedItem>) -> Result<(), StoreError> {
        let mut batch = self.store().batch()?;
        items.iter().try_for_each(|item| batch.push(item.clone()))?;
        self.in_doubt = items;
        assert_eq!(self.store().commit(batch)?, Appended::Durably);
        self.log.append(&mut self.in_doubt);
        Ok(())
    }

    /// Commits one batch of entries of any kind.
    fn publish(&mut self, count: usize) -> Result<(), StoreError> {
        let items = self.authors.batch(&self.log, count);
        self.commit(items)
    }

    /// Commits one batch of new postmortems.
    fn publish_lessons(&mut self, count: usize) -> Result<(), StoreError> {
        let lesson = |index| {
            let record = self.authors.postmortem();
            self.authors.sign(record, index)
        };
        let items = (self.log.len()..).take(count).map(lesson).collect();
        self.commit(items)
    }

    fn take_down(&mut self, name: Name) -> Result<(), StoreError> {
        let takedown = self.authors.takedown(name);
        let item = self.authors.sign(takedown, self.log.len());
        self.commit(vec![item])
    }

    fn recover(&mut self) -> Result<(), StoreError> {
        self.store().recover().map(|()| self.settle())
    }

    fn stop(&mut self) {
        self.store = None;
    }

    fn restart(&mut self) -> Result<(), StoreError> {
        self.stop();
        let log_key = FileJournal::log_key_in(&self.disk)?.expect("the header is durable");
        let journal = FileJournal::new(Box::new(self.disk.clone()), log_key);
        self.store = Some(Store::open(Box::new(journal), self.index(), None)?);
        self.settle();
        Ok(())
    }

    /// Learns how much of the batch in doubt was kept.
    fn settle(&mut self) {
        let kept = (self.store().size() as usize).checked_sub(self.log.len());
        self.log.extend(self.in_doubt.drain(..kept.expect("acknowledged entries were lost")));
        let view = self.store().view().unwrap();
        for FeedItem { entry, .. } in self.in_doubt.drain(..) {
            assert_eq!(view.signature(entry.name, entry.signer).unwrap(), None);
        }
    }

    fn delete_index(&mut self) {
        self.stop();
        if_present(fs::remove_dir_all(self.index())).unwrap();
    }

    /// Keeps a copy of the index, to go back to as a power cut may.
    fn save_index(&mut self) {
        self.stop();
        copy_files(&self.index(), &self.folder.path().join("saved"));
    }

    fn revert_index(&mut self) {
        self.stop();
        copy_files(&self.folder.path().join("saved"), &self.index());
    }

    /// The journal, the gate and the tree hold exactly the log, and erased text is nowhere.
    fn audit(&self) {
        let (store, mut edge) = (self.store(), Edge::default());
        let view = store.view().unwrap();
        for (index, item) in (0..).zip(&self.log) {
            let (entry, mut expected) = (&item.entry, item.clone());
            let takedown = takedown_of(&self.log, entry.name);
            if let Some(takedown) = takedown {
                expected.content = Content::Erased { takedown };
                assert!(!self.disk.holds(authors::text_of(item)), "entry {index} was not erased");
            }
            assert_eq!(store.item(index).unwrap(), expected);
            assert_eq!(view.signature(entry.name, entry.signer).unwrap(), Some(index));
            assert_eq!(view.held(entry.name).unwrap().unwrap().takedown, takedown);
            edge.push(entry.leaf());
        }
        let size = edge.size();
        assert_eq!([store.size(), store.journal().size().unwrap(), store.tree().size()], [size; 3]);
        assert_eq!(store.tree().root(size), Some(edge.root()));
        assert!(store.damaged_lines().is_empty());
    }

    fn side_files(&self) -> Vec<Vec<u8>> {
        let files = self.disk.files().into_iter();
        files.filter(|(name, _)| name.starts_with("torn-")).map(|(_, bytes)| bytes).collect()
    }
}

/// The index of the first takedown of `name`.
fn takedown_of(log: &[FeedItem], name: Name) -> Option<u64> {
    let mut takedowns = log.iter().filter(|item| item.entry.kind == Kind::Takedown.as_str());
    let found = takedowns.find(|item| item.content.record().unwrap().subject() == Some(name));
    found.map(|item| item.entry.index)
}

/// Makes `to` hold the files directly in `from`, or nothing if there is no such folder.
fn copy_files(from: &Path, to: &Path) {
    if_present(fs::remove_dir_all(to)).unwrap();
    fs::create_dir(to).unwrap();
    for file in if_present(fs::read_dir(from)).unwrap().into_iter().flatten() {
        let file = file.unwrap();
        if file.path().is_file() {
            fs::copy(file.path(), to.join(file.file_name())).unwrap();
        }
    }
}
