//! The log as readers audit it: checkpoints, proofs, tiles and the feed.

use crate::commons::Commons;
use crate::log::tile::{self, Level, Tile};
use crate::log::tree::Edge;
use crate::log::{Checkpoint, Entry, InclusionProof};
use crate::store::StoreError;
use crate::wire::{Code, FeedItem, Problem};

impl Commons {
    /// Covers every receipt given so far. Without the log's key, it is the last one received.
    pub fn checkpoint(&self) -> Result<Checkpoint, Problem> {
        let mut latest = self.checkpoint.lock();
        let tree = self.store.tree();
        if let Some(signer) = &self.log_signer
            && latest.as_ref().is_none_or(|latest| latest.size() < tree.size())
        {
            *latest = tree.root(tree.size()).map(|root| signer.sign(tree.size(), root));
        }
        latest.clone().ok_or_else(|| Problem::new(Code::Unavailable, "There is no checkpoint yet."))
    }

    /// Leaves a checkpoint in the data folder, for the next start and for audits to hold it to.
    pub(in crate::commons) fn save_checkpoint(&self) {
        let signed = self.checkpoint().ok().filter(|_| self.log_signer.is_some());
        if let Some(Err(error)) = signed.map(|checkpoint| self.folder.save_checkpoint(&checkpoint))
        {
            tracing::warn!(%error, "could not save the checkpoint");
        }
    }

    pub fn extends(&self, earlier: &Checkpoint) -> bool {
        self.store.extends(earlier)
    }

    pub fn proof(&self, index: u64) -> Result<InclusionProof, Problem> {
        let checkpoint = self.checkpoint()?;
        match self.store.tree().prove(index, checkpoint.size()) {
            Some(path) => Ok(InclusionProof::new(index, path, checkpoint)),
            None if index < self.size() => {
                Err(Problem::new(Code::Unavailable, "No checkpoint here covers that entry yet."))
            }
            None => Err(no_entry(index)),
        }
    }

    pub fn tile(&self, tile: Tile) -> Result<Vec<u8>, Problem> {
        let missing = || Problem::new(Code::NotFound, "The log has no such tile yet.");
        if tile.level != Level::Entries {
            return self.store.tree().tile(tile).map(tile::encode_hashes).ok_or_else(missing);
        }
        let (mut bundle, mut wanted) = (Vec::new(), tile.range());
        if wanted.end > self.store.tree().size() {
            return Err(missing());
        }
        while !wanted.is_empty() {
            let entries = self.store.entries(wanted.start, (wanted.end - wanted.start) as usize)?;
            wanted.start += entries.len() as u64;
            entries.iter().for_each(|it| tile::push_entry(&mut bundle, it.to_json().as_bytes()));
        }
        Ok(bundle)
    }

    pub fn entry(&self, index: u64) -> Result<Entry, Problem> {
        if index >= self.size() {
            return Err(no_entry(index));
        }
        Ok(self.store.entry(index)?)
    }

    /// Acknowledged entries from index `from`: up to `most`, fewer if their records are large.
    pub fn feed(&self, from: u64, most: usize) -> Result<Vec<FeedItem>, Problem> {
        let there = usize::try_from(self.size().saturating_sub(from)).unwrap_or(usize::MAX);
        let items = self.store.items(from, most.min(there))?.into_iter();
        Ok(items.map(|item| FeedItem { key_digest: None, ..item }).collect())
    }

    pub fn edge(&self) -> Edge {
        self.store.tree().edge()
    }

    /// Stores entries that a mirror has verified, without judging them.
    pub fn copy(&self, items: Vec<FeedItem>) -> Result<(), StoreError> {
        let records = items.iter().filter_map(|item| item.content.record());
        let room = self.backlog.take_room_blocking(records.map(|it| it.as_bytes().len()).sum());
        self.sequencer.copy(items)?;
        self.backlog.hold(room, self.size());
        Ok(())
    }

    /// Serves the origin's checkpoint from now on. Every entry that it covers must be here.
    pub fn adopt(&self, checkpoint: Checkpoint) -> Result<(), StoreError> {
        if self.checkpoint.lock().as_ref() != Some(&checkpoint) {
            self.folder.save_checkpoint(&checkpoint)?;
            *self.checkpoint.lock() = Some(checkpoint);
        }
        Ok(())
    }
}

fn no_entry(index: u64) -> Problem {
    Problem::new(Code::NotFound, format!("The log has no entry {index} yet."))
}
