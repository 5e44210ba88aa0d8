//! Finds where the journal ends after a crash or a failed write.
//!
//! A batch is synced before the next begins, so only the last can be torn. A bad line is therefore
//! damage, and is left in its place, if it was acknowledged or if a later batch follows it.

use std::sync::Arc;

use super::disk::{Disk, STAGING};
use super::layout::MAX_LINES;
use super::segment::{Extent, Segment};
use super::{line, side_files};
use crate::store::error::{AtPath, StoreError};

/// The segments as they are, with a torn tail ignored. Nothing is written.
pub fn inspect(disk: &dyn Disk) -> Result<Vec<Arc<Segment>>, StoreError> {
    open_with(disk, |last| {
        let bytes = last.file.read_all().at(&last.path)?;
        // A running server may not have synced these lines yet, and they are about to be signed.
        last.file.sync().at(&last.path)?;
        survey(last, &bytes, 0)
    })
}

/// The segments, with a torn tail moved to a side file and all that is left durable.
pub fn settle(disk: &dyn Disk, acknowledged: u64) -> Result<Vec<Arc<Segment>>, StoreError> {
    // It may hold a copy of a segment, with text that is erased later.
    crate::plumbing::durable::if_present(disk.remove(STAGING)).at(disk.path())?;
    let segments = open_with(disk, |last| {
        let bytes = last.file.read_all().at(&last.path)?;
        let found @ Survey { kept, last_batch, next } = survey(last, &bytes, acknowledged)?;
        if kept < bytes.len() {
            let file = side_files::set_aside(disk, next, &bytes[kept..])?;
            tracing::warn!(file, "moved a torn, unacknowledged write out of the journal");
        }
        // After a failed sync the kernel may call pages clean that never reached the disk, so
        // syncing again is not enough: the last batch is written again.
        last.file.write_at(&bytes[last_batch..kept], last_batch as u64).at(&last.path)?;
        last.file.truncate(kept as u64).and_then(|()| last.file.sync()).at(&last.path)?;
        Ok(found)
    })?;
    disk.sync().at(disk.path())?;
    Ok(segments)
}

/// The index at which each segment in the folder begins, in order.
pub fn firsts(disk: &dyn Disk) -> Result<Vec<u64>, StoreError> {
    let names = disk.list().at(disk.path())?;
    let mut firsts: Vec<u64> = names.iter().filter_map(|name| Segment::first_in(name)).collect();
    firsts.sort_unstable();
    Ok(firsts)
}

fn open_with(
    disk: &dyn Disk,
    survey_last: impl Fn(&Segment) -> Result<Survey, StoreError>,
) -> Result<Vec<Arc<Segment>>, StoreError> {
    let firsts = firsts(disk)?;
    if firsts.first().is_some_and(|first| *first != 0) {
        let place = disk.path().join(Segment::file_name(0)).display().to_string();
        return Err(StoreError::Damaged { place, why: "the file is missing".into() });
    }
    let mut segments = Vec::new();
    for (place, &first) in firsts.iter().enumerate() {
        let (name, next) = (Segment::file_name(first), firsts.get(place + 1));
        let file = disk.open(&name).at(disk.path().join(&name))?;
        let (next, bytes) = match next {
            Some(next) => (*next, file.stamp().at(disk.path().join(&name))?.size),
            None => {
                let found =
                    survey_last(&Segment::new(disk, first, file.clone(), Extent::default()))?;
                (found.next, found.kept as u64)
            }
        };
        let extent = Extent { lines: next - first, bytes };
        segments.push(Arc::new(Segment::new(disk, first, file, extent)));
    }
    Ok(segments)
}

#[derive(Clone, Copy)]
struct Survey {
    /// How many bytes are lines, whole or damaged. The rest are torn.
    kept: usize,
    /// Where the last batch among them begins.
    last_batch: usize,
    /// The index after theirs.
    next: u64,
}

fn survey(segment: &Segment, bytes: &[u8], acknowledged: u64) -> Result<Survey, StoreError> {
    let whole = line::whole_in(bytes).map(|(it, span)| (it.line.entry.index, it.batch, span));
    let whole: Vec<_> = whole.collect();
    let synced =
        whole.iter().map(|(index, batch, _)| *index.min(batch)).fold(acknowledged, u64::max);
    let mut found = Survey { kept: 0, last_batch: 0, next: segment.first };
    for (index, batch, span) in whole {
        if index < found.next || index - segment.first >= MAX_LINES {
            let why = format!("it holds entry {index} where entry {} belongs", found.next);
            return Err(StoreError::Damaged { place: segment.place(found.next), why });
        }
        // A crash leaves a hole where the lost lines were. It cannot close the gap.
        if index > found.next && span.start > found.kept && found.next >= synced {
            break;
        }
        let last_batch = if batch == index { span.start } else { found.last_batch };
        found = Survey { kept: span.end, last_batch, next: index + 1 };
    }
    for damaged in line::split(&bytes[found.kept..]) {
        if found.next >= synced {
            break;
        }
        found.kept += damaged.len();
        found.next += 1;
    }
    Ok(found)
}
