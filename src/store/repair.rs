//! Mending a journal's damaged and missing lines from another copy of the same log.
//!
//! The copy is not trusted. A line is written only if, with it, the journal gives a root that is
//! known to be the log's: that of a signed checkpoint, or the one that the index remembers.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tlog_tiles::Hash;

use super::index::Index;
use super::journal::{Appended, Body, Erasure, Journal, Line, MAX_BATCH_LINES};
use super::{StoreError, View, if_whole};
use crate::log::tree::{Edge, Tree};
use crate::log::{Checkpoint, Entry};
use crate::record::Name;
use crate::standing::Facts;
use crate::wire::{Content, FeedItem};

/// The root of the log's first `size` entries.
#[derive(Debug, Clone, Copy)]
pub struct Witness {
    pub size: u64,
    root: Hash,
}

impl From<&Checkpoint> for Witness {
    fn from(checkpoint: &Checkpoint) -> Self {
        Self { size: checkpoint.size(), root: checkpoint.root() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error("entry {0} needs mending, and that copy ends before it. Try a newer one")]
    Lacking(u64),
    #[error(
        "with that copy's lines, the first {0} entries do not give the log's root: one of the two \
         is of another history. Try another copy, or use `cairn restore`"
    )]
    Disagrees(u64),
    #[error(
        "no checkpoint or index covers entry {0}, so nothing can show that the copy's line is the \
         right one. Try an export or a mirror, which bring their own checkpoint"
    )]
    Unwitnessed(u64),
    #[error("that copy withholds the record of entry {0}, which no takedown here has erased")]
    Withheld(u64),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Another copy of the log.
pub trait Donor {
    type Error: From<RepairError>;

    fn checkpoint(&self) -> Option<&Checkpoint>;

    /// The item at an index, with its hash and signature checked. Indexes only ever rise.
    fn item(&mut self, index: u64) -> Result<Option<FeedItem>, Self::Error>;
}

/// What the index in this folder remembers, if there is one.
pub fn remembered(index_folder: &Path) -> Result<Option<Witness>, StoreError> {
    if !index_folder.exists() {
        return Ok(None);
    }
    let (index, mut tree) = (Arc::new(Index::open(index_folder)?), Tree::default());
    let size = index.mark()?.size();
    View::new(index).load_leaves(&mut tree, size)?;
    Ok(tree.root(size).map(|root| Witness { size, root }))
}

/// The records among the first `from` entries that this index knows were taken down after them.
pub fn taken_down_since(index_folder: &Path, from: u64) -> Result<Vec<Name>, StoreError> {
    let view = View::new(Arc::new(Index::open(index_folder)?));
    let mut names = Vec::new();
    for name in view.erased()? {
        let held =
            view.held(name)?.filter(|held| held.first.index < from && held.takedown >= Some(from));
        names.extend(held.map(|_| name));
    }
    Ok(names)
}

/// Returns the indexes of the lines that were mended. If it fails before writing, none were.
pub fn repair<D: Donor>(
    journal: &dyn Journal,
    witnesses: &[Witness],
    donor: &mut D,
) -> Result<Vec<u64>, D::Error> {
    let known = witnesses.iter().map(|witness| witness.size).max().unwrap_or(0);
    journal.recover(known).map_err(RepairError::from)?;
    let size = journal.size().map_err(RepairError::from)?;
    let signed = donor.checkpoint().map(Witness::from);
    let mut merged = Merged::new(witnesses.iter().copied().chain(signed).collect());
    let mut gifts = Vec::new();
    while merged.edge.size() < size.max(known) {
        let index = merged.edge.size();
        let held = if_whole(journal.read(index, MAX_BATCH_LINES)).map_err(RepairError::from)?;
        let held = held.unwrap_or_default();
        held.iter().try_for_each(|line| merged.push(line))?;
        if held.is_empty() {
            let line = merged.line_for(donor.item(index)?.ok_or(RepairError::Lacking(index))?);
            merged.push(&line)?;
            gifts.push(line);
        }
    }
    let Some(last) = gifts.last().map(|line| line.entry.index) else { return Ok(Vec::new()) };
    // Only the donor's checkpoint is left to vouch for them, and it is further on.
    while merged.witnessed <= last {
        let is_signed = signed.is_some_and(|signed| merged.edge.size() < signed.size);
        let item = if is_signed { donor.item(merged.edge.size())? } else { None };
        merged.grow(&item.ok_or(RepairError::Unwitnessed(last))?.entry)?;
    }
    gifts.iter_mut().try_for_each(|line| merged.apply_takedown(line))?;
    write(journal, size, &gifts)
        .and_then(|()| merged.finish_takedowns(journal, &gifts))
        .map_err(RepairError::from)?;
    Ok(gifts.iter().map(|line| line.entry.index).collect())
}

fn write(journal: &dyn Journal, size: u64, lines: &[Line]) -> Result<(), StoreError> {
    let (damaged, lost) = lines.split_at(lines.partition_point(|line| line.entry.index < size));
    journal.mend(damaged)?;
    for batch in lost.chunks(MAX_BATCH_LINES) {
        let previous = batch[0].entry.index.checked_sub(1).map(|index| journal.line(index));
        let previous = previous.transpose()?.map(|line| line.entry);
        if journal.append(previous.as_ref(), batch)? == Appended::Behind {
            return Err(StoreError::Unusable(
                "a server is writing to this journal: stop it".into(),
            ));
        }
    }
    Ok(())
}

/// The journal's whole lines and the donor's, as one log.
struct Merged {
    edge: Edge,
    witnesses: Vec<Witness>,
    /// How many entries a witness has vouched for.
    witnessed: u64,
    firsts: HashMap<Name, u64>,
    takedowns: HashMap<Name, u64>,
}

impl Merged {
    fn new(witnesses: Vec<Witness>) -> Self {
        let (edge, firsts, takedowns) = Default::default();
        Self { edge, witnesses, witnessed: 0, firsts, takedowns }
    }

    fn push(&mut self, line: &Line) -> Result<(), RepairError> {
        self.firsts.entry(line.entry.name).or_insert(line.entry.index);
        if let Some(subject) = line.takes_down() {
            self.takedowns.entry(subject).or_insert(line.entry.index);
        }
        self.grow(&line.entry)
    }

    fn grow(&mut self, entry: &Entry) -> Result<(), RepairError> {
        self.edge.push(entry.leaf());
        for witness in self.witnesses.iter().filter(|witness| witness.size == self.edge.size()) {
            if witness.root != self.edge.root() {
                return Err(RepairError::Disagrees(witness.size));
            }
            self.witnessed = witness.size;
        }
        Ok(())
    }

    fn line_for(&self, FeedItem { entry, content, key_digest }: FeedItem) -> Line {
        let body = match (self.firsts.get(&entry.name), content) {
            (Some(first), _) => Body::First(*first),
            (None, Content::Record(record)) => Body::Record(record),
            (None, Content::Erased { takedown }) => Body::Erased(takedown),
        };
        Line { entry, body, key_digest }
    }

    /// A takedown that has just come back may find its subject's text in an old line.
    fn finish_takedowns(&self, journal: &dyn Journal, gifts: &[Line]) -> Result<(), StoreError> {
        let mut erasures = Vec::new();
        for name in gifts.iter().filter_map(Line::takes_down) {
            let (Some(&first), Some(&takedown)) =
                (self.firsts.get(&name), self.takedowns.get(&name))
            else {
                continue;
            };
            let entry = journal.line(first)?.entry;
            erasures.extend(entry.can_be_erased().then(|| Erasure {
                name,
                first,
                leaf: entry.leaf(),
                takedown,
            }));
        }
        if erasures.is_empty() { Ok(()) } else { journal.erase(&erasures) }
    }

    /// The donor may be older or newer than a takedown. This journal's takedowns decide.
    fn apply_takedown(&self, line: &mut Line) -> Result<(), RepairError> {
        let can_be_erased = line.entry.can_be_erased();
        match (&line.body, self.takedowns.get(&line.entry.name).filter(|_| can_be_erased)) {
            (Body::Record(_) | Body::Erased(_), Some(takedown)) => {
                line.body = Body::Erased(*takedown)
            }
            (Body::Erased(_), None) => return Err(RepairError::Withheld(line.entry.index)),
            _ => {}
        }
        Ok(())
    }
}
