//! A new edition of a segment: with records erased, lines mended, or put back under its name.

use std::collections::BTreeMap;

use super::disk::Disk;
use super::layout::bytes_at;
use super::segment::{Extent, Segment};
use super::{line, side_files};
use crate::plumbing::durable::if_present;
use crate::store::error::{AtPath, StoreError, if_whole};
use crate::store::journal::{Body, Erasure, Line};

/// Stands for a line that was taken down after its entry had been damaged.
const BLOT: &[u8] = b"{\"damaged\":true}\n";

/// The bytes that are to stand for these entries.
pub type Changes = BTreeMap<u64, Vec<u8>>;

/// Each line is given a batch of its own, since the whole file is synced.
pub fn encoded(line: &Line) -> Vec<u8> {
    let mut bytes = Vec::new();
    line::encode(line, line.entry.index, &mut bytes);
    bytes
}

/// Adds what it takes to remove a record from its segment, which is nothing if it is gone.
pub fn erase(
    segment: &Segment,
    erasure: &Erasure,
    changes: &mut Changes,
) -> Result<(), StoreError> {
    let (first, body) = (erasure.first, Body::Erased(erasure.takedown));
    let read =
        |index| Ok::<_, StoreError>(if_whole(segment.read(index, 1))?.and_then(|mut it| it.pop()));
    if let Some(line) = read(first)? {
        if matches!(line.body, Body::Record(_)) {
            changes.insert(first, encoded(&Line { body, ..line }));
        }
        return Ok(());
    }
    // Damage may have run the text into the damaged lines on either side.
    let (before, after) = (segment.first..first, first..segment.indexes().end);
    let sides: [&mut dyn Iterator<Item = u64>; 2] = [&mut before.rev(), &mut after.into_iter()];
    for side in sides {
        for index in side {
            let text = segment.text(index)?;
            if read(index)?.is_some() || text.is_empty() && index > first {
                break;
            }
            let is_harmless =
                index != first && line::is_of_another_record(&text, &erasure.name.to_string());
            if !is_harmless && !text.is_empty() && text != BLOT {
                changes.entry(index).or_insert_with(|| BLOT.to_vec());
            }
        }
    }
    // The entry is all that an erased line needs, so if that is sound the line is whole again.
    if let Some(entry) =
        line::entry_in(&segment.text(first)?).filter(|it| it.leaf() == erasure.leaf)
    {
        changes.insert(first, encoded(&Line { entry, body, key_digest: None }));
    }
    Ok(())
}

/// Replaces the segment's file with one that has these changes.
pub fn apply(disk: &dyn Disk, segment: &Segment, changes: &Changes) -> Result<Segment, StoreError> {
    let (old, spans) = segment.contents()?;
    let mut new = Vec::with_capacity(old.len());
    for (place, index) in segment.indexes().enumerate() {
        let text = match changes.get(&index) {
            Some(changed) => changed,
            None => spans.get(place).map_or(&[][..], |span| bytes_at(&old, span)),
        };
        new.extend_from_slice(text);
        if new.last().is_some_and(|last| *last != b'\n') {
            new.push(b'\n');
        }
    }
    // Whole lines past the segment's end, which only `put_back` gives.
    changes.range(segment.indexes().end..).for_each(|(_, text)| new.extend_from_slice(text));
    let file = disk.replace(&segment.name(), &new).at(&segment.path)?;
    let extent = Extent { bytes: new.len() as u64, ..segment.extent() };
    Ok(Segment::new(disk, segment.first, file, extent))
}

/// Writes a segment again after its name was removed or given to another file, for the open file
/// may by now be the only copy of some lines. Of the other file's lines, those that mend or continue
/// ours are taken, and those of another history are set aside.
pub fn put_back(disk: &dyn Disk, segment: &Segment, is_last: bool) -> Result<(), StoreError> {
    let other = if_present(disk.open(&segment.name()).and_then(|file| file.read_all()));
    let other = other.at(&segment.path)?.unwrap_or_default();
    let (ours, mut changes, mut strays) = (segment.indexes(), Changes::new(), Vec::new());
    for (theirs, span) in line::whole_in(&other) {
        let (index, text) = (theirs.line.entry.index, &other[span]);
        let held = if ours.contains(&index) { if_whole(segment.read(index, 1))? } else { None };
        let continues = is_last && index >= ours.end && strays.is_empty();
        match held {
            Some(held) if held[0].entry == theirs.line.entry => {}
            None if ours.contains(&index) || continues => drop(changes.insert(index, text.into())),
            _ => strays.extend_from_slice(text),
        }
    }
    if !strays.is_empty() {
        let file = side_files::set_aside(disk, segment.first, &strays)?;
        tracing::warn!(file, "moved lines of another history out of the journal");
    }
    apply(disk, segment, &changes)?;
    tracing::warn!(file = segment.name(), "put back a journal file that was replaced or removed");
    Ok(())
}
