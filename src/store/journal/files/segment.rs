//! One file of consecutive lines, named for the index of its first.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};

use super::disk::{Disk, DiskFile};
use super::line;
use crate::store::error::{AtPath, StoreError};
use crate::store::journal::{Line, READ_BYTES};

pub struct Segment {
    pub first: u64,
    pub path: PathBuf,
    pub file: Arc<dyn DiskFile>,
    /// Where each durable line ends. An old segment is scanned when it is first read, so starting
    /// does not take longer as the journal grows.
    ends: RwLock<Option<Vec<u32>>>,
}

impl Segment {
    pub fn file_name(first: u64) -> String {
        format!("{first:020}.jsonl")
    }

    pub fn first_in(file_name: &str) -> Option<u64> {
        let first = file_name.strip_suffix(".jsonl")?.parse().ok()?;
        (Self::file_name(first) == file_name).then_some(first)
    }

    pub fn new(disk: &dyn Disk, first: u64, file: Arc<dyn DiskFile>) -> Self {
        Self {
            first,
            path: disk.path().join(Self::file_name(first)),
            file,
            ends: RwLock::new(None),
        }
    }

    /// Declares that exactly these bytes are the segment's durable lines.
    pub fn holding(self, bytes: &[u8]) -> Self {
        Self { ends: RwLock::new(Some(line_ends(bytes, 0).collect())), ..self }
    }

    /// Makes lines that have been synced at the end of the file readable.
    pub fn grow(&self, bytes: &[u8], offset: u64) {
        self.ends.write().get_or_insert_default().extend(line_ends(bytes, offset));
    }

    /// How many lines and bytes are durable.
    pub fn extent(&self) -> Result<(u64, u64), StoreError> {
        let ends = self.ends()?;
        Ok((ends.len() as u64, ends.last().copied().unwrap_or(0).into()))
    }

    /// The bytes of lines from entry `from`; none if the segment ends before it.
    pub fn span(&self, from: u64, most: usize) -> Result<std::ops::Range<usize>, StoreError> {
        let ends = self.ends()?;
        let skipped = usize::try_from(from - self.first).unwrap_or(usize::MAX).min(ends.len());
        let start = skipped.checked_sub(1).map_or(0, |before| ends[before] as usize);
        let wanted = &ends[skipped..ends.len().min(skipped.saturating_add(most))];
        let over = wanted.partition_point(|end| *end as usize - start < READ_BYTES);
        Ok(start..wanted.get(over).or(wanted.last()).map_or(start, |end| *end as usize))
    }

    /// Lines from entry `from`, up to any damaged one. Only if that is the first is it an error.
    pub fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        let span = self.span(from, most)?;
        let bytes = self.file.read_at(span.start as u64, span.len()).at(&self.path)?;
        let mut lines = Vec::new();
        for (index, text) in (from..).zip(split_lines(&bytes)) {
            match line::decode_at(text, index) {
                Ok(decoded) => lines.push(decoded.line),
                Err(why) if lines.is_empty() => return Err(self.damaged(index, why)),
                Err(_) => break,
            }
        }
        Ok(lines)
    }

    pub fn damaged(&self, index: u64, why: impl Into<String>) -> StoreError {
        let line = index - self.first + 1;
        let place = format!("{}, line {line} (entry {index}),", self.path.display());
        StoreError::Damaged { place, why: why.into() }
    }

    fn ends(&self) -> Result<impl std::ops::Deref<Target = Vec<u32>>, StoreError> {
        loop {
            if let Ok(ends) = RwLockReadGuard::try_map(self.ends.read(), Option::as_ref) {
                return Ok(ends);
            }
            let mut ends = self.ends.write();
            if ends.is_none() {
                *ends = Some(self.scan().at(&self.path)?);
            }
        }
    }

    fn scan(&self) -> std::io::Result<Vec<u32>> {
        let (size, mut ends) = (self.file.size()?, Vec::new());
        for offset in (0..size).step_by(READ_BYTES) {
            let length = (size - offset).min(READ_BYTES as u64) as usize;
            ends.extend(line_ends(&self.file.read_at(offset, length)?, offset));
        }
        Ok(ends)
    }
}

/// A segment is closed at a few tens of megabytes, so its offsets fit in 32 bits.
fn line_ends(bytes: &[u8], offset: u64) -> impl Iterator<Item = u32> {
    memchr::memchr_iter(b'\n', bytes).map_while(move |at| (offset + at as u64 + 1).try_into().ok())
}

/// Each line with its line feed, and then whatever follows the last.
pub fn split_lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
        bytes.split_off(..length).filter(|line| !line.is_empty())
    })
}
