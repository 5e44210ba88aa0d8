//! Reads a data folder or a database as a [`Source`] to audit. Nothing is written, so a server may
//! be running on it.

use std::collections::HashMap;

use crate::client::Error;
use crate::client::audit::Source;
use crate::log::Checkpoint;
use crate::log::tree::Edge;
use crate::record::Name;
use crate::store::StoreError;
use crate::store::folder::Folder;
use crate::store::journal::{Journal, MAX_BATCH_LINES};
use crate::wire::{Content, FeedItem};

/// Every line exactly as it is stored, with the saved checkpoint, which may cover only the first
/// entries.
pub fn as_stored(folder: &Folder) -> Result<Source, Error> {
    let (journal, saved) = open(folder)?;
    let size = journal.size()?;
    source(folder, journal, size, saved, HashMap::new())
}

/// The entries that a checkpoint covers. If the log's private key is here, a new checkpoint is
/// signed for all of them. Otherwise the saved one is used. Also returns how many entries are left
/// out.
///
/// Records that were taken down are withheld, even if a crash or an old file left them in the
/// journal.
pub fn as_signed(folder: &Folder) -> Result<(Source, u64), Error> {
    // If the commons has moved to a database, a backup job that still names this folder must fail.
    // Otherwise it would keep succeeding, with nothing new in it.
    folder.check_not_moved()?;
    let (journal, saved) = open(folder)?;
    let (size, signer) = (journal.size()?, folder.signer(journal.log_key())?);
    let covered = if signer.is_some() { size } else { saved.as_ref().map_or(0, Checkpoint::size) };
    let Survey { edge, takedowns } = survey(&*journal, covered, saved.as_ref())?;
    let checkpoint = match signer {
        Some(signer) => {
            if let Some(last) = size.checked_sub(1) {
                journal.confirm(&journal.line(last)?.entry)?;
            }
            signer.sign(size, edge.root())
        }
        None => saved.ok_or_else(|| {
            Error::Unverified(format!(
                "{} is missing or holds another key, and no checkpoint is saved in {}: name the \
                 log's key with --log-key-file",
                folder.key_file().display(),
                folder.path.display()
            ))
        })?,
    };
    Ok((
        source(folder, journal, covered, Some(checkpoint), takedowns)?,
        size.saturating_sub(covered),
    ))
}

fn open(folder: &Folder) -> Result<(Box<dyn Journal>, Option<Checkpoint>), StoreError> {
    let journal = folder.inspect_journal()?;
    let saved = folder.saved_checkpoint(journal.log_key())?;
    // A running mirror may have saved a newer checkpoint since the journal was opened.
    if saved.as_ref().map_or(0, Checkpoint::size) > journal.size()? {
        return Ok((folder.inspect_journal()?, saved));
    }
    Ok((journal, saved))
}

#[derive(Default)]
struct Survey {
    edge: Edge,
    /// The index of each record's first takedown.
    takedowns: HashMap<Name, u64>,
}

/// Reads the first `size` entries. Fails unless they extend `saved`, since signing them would then
/// sign a fork.
fn survey(journal: &dyn Journal, size: u64, saved: Option<&Checkpoint>) -> Result<Survey, Error> {
    let (mut found, mut extends) = (Survey::default(), saved.is_none_or(|saved| saved.size() == 0));
    let Survey { edge, takedowns } = &mut found;
    while edge.size() < size {
        let lines = journal.read(edge.size(), most(edge.size(), size))?;
        if lines.is_empty() {
            return Err(Error::entry(edge.size(), "missing from the journal"));
        }
        for line in lines {
            edge.push(line.entry.leaf());
            extends |= saved.is_some_and(|s| s.size() == edge.size() && s.root() == edge.root());
            if let Some(subject) = line.takes_down() {
                takedowns.entry(subject).or_insert(line.entry.index);
            }
        }
    }
    let why = "the journal does not extend the folder's saved checkpoint, so it is not signed";
    if extends { Ok(found) } else { Err(Error::Unverified(why.into())) }
}

fn source(
    folder: &Folder,
    journal: Box<dyn Journal>,
    size: u64,
    checkpoint: Option<Checkpoint>,
    takedowns: HashMap<Name, u64>,
) -> Result<Source, Error> {
    let policy = folder.policy(&*journal)?.1.signed().cloned();
    let path = folder.path.canonicalize().ok().filter(|_| !journal.is_shared());
    let folder = path.and_then(|path| path.into_os_string().into_string().ok());
    let log_key = journal.log_key().clone();
    let withhold = move |item: FeedItem| match (&item.content, takedowns.get(&item.entry.name)) {
        (Content::Record(_), Some(&takedown)) if item.entry.can_be_erased() => {
            FeedItem { content: Content::Erased { takedown }, ..item }
        }
        _ => item,
    };
    let reader = move |from| {
        Ok(journal.items(from, most(from, size))?.into_iter().map(&withhold).map(Ok).collect())
    };
    Ok(Source { log_key, size, checkpoint, policy, folder, reader: Box::new(reader), tiles: None })
}

fn most(from: u64, size: u64) -> usize {
    (size - from).min(MAX_BATCH_LINES as u64) as usize
}
