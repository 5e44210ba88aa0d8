//! Finds where the journal ends after a crash or a failed write.
//!
//! A batch is synced before the next begins, so only the last can be torn. A bad line is therefore
//! damage, and is left alone, if it was acknowledged or if a later batch follows it.

use std::sync::Arc;

use super::disk::{Disk, STAGING};
use super::line;
use super::segment::{Segment, split_lines};
use crate::store::error::{AtPath, StoreError};

pub const TORN_PREFIX: &str = "torn-";

/// The segments as they are, with a torn tail ignored. Nothing is written.
pub fn inspect(disk: &dyn Disk) -> Result<Vec<Arc<Segment>>, StoreError> {
    open_with(disk, |last| {
        let bytes = last.file.read_all().at(&last.path)?;
        let whole = survey(&last, &bytes, 0)?.whole;
        // A running server may not have synced these lines yet, and they are about to be signed.
        last.file.sync().at(&last.path)?;
        Ok(last.holding(&bytes[..whole]))
    })
}

/// The segments, with a torn tail moved to a side file and all that is left durable.
pub fn repair(disk: &dyn Disk, acknowledged: u64) -> Result<Vec<Arc<Segment>>, StoreError> {
    // It may hold a copy of a segment, with text that is erased later.
    crate::durable::if_present(disk.remove(STAGING)).at(disk.path())?;
    let segments = open_with(disk, |last| {
        let bytes = last.file.read_all().at(&last.path)?;
        let Survey { whole, last_batch, next } = survey(&last, &bytes, acknowledged)?;
        if whole < bytes.len() {
            let torn = &bytes[whole..];
            let name = format!("{TORN_PREFIX}{next}-{:08x}.txt", crc32fast::hash(torn));
            disk.replace(&name, torn).at(disk.path().join(&name))?;
            tracing::warn!(file = name, "moved a torn, unacknowledged write out of the journal");
        }
        // After a failed sync the kernel may call pages clean that never reached the disk, so
        // syncing again is not enough: the last batch is written again.
        last.file.write_at(&bytes[last_batch..whole], last_batch as u64).at(&last.path)?;
        last.file.truncate(whole as u64).and_then(|()| last.file.sync()).at(&last.path)?;
        Ok(last.holding(&bytes[..whole]))
    })?;
    disk.sync().at(disk.path())?;
    Ok(segments)
}

fn open_with(
    disk: &dyn Disk,
    settle_last: impl FnOnce(Segment) -> Result<Segment, StoreError>,
) -> Result<Vec<Arc<Segment>>, StoreError> {
    let names = disk.list().at(disk.path())?;
    let mut firsts: Vec<u64> = names.iter().filter_map(|name| Segment::first_in(name)).collect();
    firsts.sort_unstable();
    if firsts.first().is_some_and(|first| *first != 0) {
        let place = disk.path().join(Segment::file_name(0)).display().to_string();
        return Err(StoreError::Damaged { place, why: "the file is missing".into() });
    }
    let open = |first: u64| {
        let name = Segment::file_name(first);
        Ok(Segment::new(disk, first, disk.open(&name).at(disk.path().join(&name))?))
    };
    let mut segments = firsts.into_iter().map(open).collect::<Result<Vec<_>, StoreError>>()?;
    let last = segments.pop().map(settle_last).transpose()?;
    Ok(segments.into_iter().chain(last).map(Arc::new).collect())
}

struct Survey {
    /// How many bytes are whole lines.
    whole: usize,
    /// Where the last batch among them begins.
    last_batch: usize,
    /// The index after theirs.
    next: u64,
}

fn survey(segment: &Segment, bytes: &[u8], acknowledged: u64) -> Result<Survey, StoreError> {
    let mut found = Survey { whole: 0, last_batch: 0, next: segment.first };
    for text in split_lines(bytes) {
        match line::decode_at(text, found.next) {
            Ok(decoded) if decoded.batch == found.next => found.last_batch = found.whole,
            Ok(_) => {}
            Err(why) => {
                // A crash loses bytes. It cannot make a whole line that is out of place.
                let damaged = found.next < acknowledged
                    || line::decode(text).is_ok()
                    || line::salvage(&bytes[found.whole..]).any(|later| later.batch > found.next);
                return if damaged { Err(segment.damaged(found.next, why)) } else { Ok(found) };
            }
        }
        found.whole += text.len();
        found.next += 1;
    }
    Ok(found)
}
