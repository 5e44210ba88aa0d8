//! A data folder or a database as something to audit. Nothing is written, so a server may be
//! running on it.

use std::collections::HashMap;

use crate::client::Error;
use crate::client::audit::Source;
use crate::log::Checkpoint;
use crate::log::tree::Edge;
use crate::record::{Kind, Name};
use crate::store::StoreError;
use crate::store::folder::Folder;
use crate::store::journal::{Journal, MAX_BATCH_LINES};
use crate::wire::{Content, FeedItem};

/// Every entry, with the saved checkpoint for as many as it covers.
pub fn as_stored(folder: &Folder) -> Result<Source, Error> {
    let (journal, saved) = open(folder)?;
    let size = journal.size()?;
    source(journal, size, saved)
}

/// The entries under one checkpoint: all of them if the log's key is at hand to sign it, and
/// otherwise those that the saved one covers. Also says how many that leaves out.
pub fn as_signed(folder: &Folder) -> Result<(Source, u64), Error> {
    let (journal, saved) = open(folder)?;
    let size = journal.size()?;
    let checkpoint = match folder.signer(journal.log_key())? {
        Some(signer) => signer.sign(size, edge(&*journal, size, saved.as_ref())?.root()),
        None => saved.ok_or_else(|| {
            Error::Unverified(format!(
                "{} is missing or holds another key, and no checkpoint is saved in {}: name the \
                 log's key with --log-key-file",
                folder.key_file().display(),
                folder.path.display()
            ))
        })?,
    };
    let signed = checkpoint.size();
    Ok((source(journal, signed, Some(checkpoint))?, size.saturating_sub(signed)))
}

fn open(folder: &Folder) -> Result<(Box<dyn Journal>, Option<Checkpoint>), StoreError> {
    let journal = folder.inspect_journal()?;
    let saved = folder.saved_checkpoint(journal.log_key())?;
    // A running mirror may have moved on between the two.
    if saved.as_ref().map_or(0, Checkpoint::size) > journal.size()? {
        return Ok((folder.inspect_journal()?, saved));
    }
    Ok((journal, saved))
}

/// The tree over `size` entries. It must extend `saved`, or signing it would sign a fork.
fn edge(journal: &dyn Journal, size: u64, saved: Option<&Checkpoint>) -> Result<Edge, Error> {
    let (mut edge, mut extends) = (Edge::default(), saved.is_none_or(|saved| saved.size() == 0));
    while edge.size() < size {
        let lines = journal.read(edge.size(), most(edge.size(), size))?;
        if lines.is_empty() {
            return Err(Error::entry(edge.size(), "missing from the journal"));
        }
        for line in lines {
            edge.push(line.entry.leaf());
            extends |= saved.is_some_and(|s| s.size() == edge.size() && s.root() == edge.root());
        }
    }
    let why = "the journal does not extend the folder's saved checkpoint, so it is not signed";
    if extends { Ok(edge) } else { Err(Error::Unverified(why.into())) }
}

fn source(
    journal: Box<dyn Journal>,
    size: u64,
    checkpoint: Option<Checkpoint>,
) -> Result<Source, Error> {
    let (log_key, unfinished) = (journal.log_key().clone(), latest_takedowns(&*journal)?);
    let mask = move |item: FeedItem| match (&item.content, unfinished.get(&item.entry.name)) {
        (Content::Record(_), Some(&takedown)) => {
            FeedItem { content: Content::Erased { takedown }, ..item }
        }
        _ => item,
    };
    let reader = move |from| {
        Ok(journal.items(from, most(from, size))?.into_iter().map(&mask).map(Ok).collect())
    };
    Ok(Source { log_key, size, checkpoint, reader: Box::new(reader), tiles: None })
}

/// A crash may have come between one of these and its erasure, so their subjects are masked.
fn latest_takedowns(journal: &dyn Journal) -> Result<HashMap<Name, u64>, StoreError> {
    let (size, mut takedowns) = (journal.size()?, HashMap::new());
    let mut next = size.saturating_sub(MAX_BATCH_LINES as u64);
    while next < size {
        let items = journal.items(next, most(next, size))?;
        next = items.last().map_or(size, |last| last.entry.index + 1);
        for item in items.iter().filter(|item| item.entry.known_kind() == Some(Kind::Takedown)) {
            if let Some(subject) = item.content.record().and_then(|record| record.subject()) {
                takedowns.entry(subject).or_insert(item.entry.index);
            }
        }
    }
    Ok(takedowns)
}

fn most(from: u64, size: u64) -> usize {
    (size - from).min(MAX_BATCH_LINES as u64) as usize
}
