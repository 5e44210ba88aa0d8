//! The embedded journal: a header and segment files of checksummed JSON lines.

pub mod disk;
#[cfg(any(test, fuzzing))]
pub mod faulty_disk;
pub mod line;
mod recovery;
mod segment;

use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use self::disk::Disk;
use self::segment::{Segment, split_lines};
use super::{Appended, Body, Journal, Line};
use crate::durable::if_present;
use crate::log::{Entry, LogKey};
use crate::record::Name;
use crate::store::error::{AtPath, StoreError};

const HEADER_FILE: &str = "header.json";
const FORMAT: &str = "cairn-journal/1";
/// Erasing a record rewrites its segment, and starting reads the last one.
const SEGMENT_BYTES: u64 = if cfg!(test) { 4 * 1024 } else { 32 * 1024 * 1024 };

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    log_key: LogKey,
}

/// Any thread may read. One at a time may write, and not after an error until it has recovered.
pub struct FileJournal {
    disk: Box<dyn Disk>,
    log_key: LogKey,
    segments: RwLock<Vec<Arc<Segment>>>,
}

impl FileJournal {
    /// The key in the header, or `None` if no journal was ever created here.
    pub fn log_key_in(disk: &dyn Disk) -> Result<Option<LogKey>, StoreError> {
        let path = disk.path().join(HEADER_FILE);
        let damaged = |why: String| StoreError::Damaged { place: path.display().to_string(), why };
        let Some(file) = if_present(disk.open(HEADER_FILE)).at(&path)? else {
            let names = if_present(disk.list()).at(disk.path())?.unwrap_or_default();
            let has_lines = names.iter().any(|name| Segment::first_in(name).is_some());
            return if has_lines { Err(damaged("the file is missing".into())) } else { Ok(None) };
        };
        let header: Header = serde_json::from_slice(&file.read_all().at(&path)?)
            .map_err(|error| damaged(error.to_string()))?;
        if header.format != FORMAT {
            let (path, format) = (path.display(), header.format);
            return Err(StoreError::Unusable(format!("{path} is {format}: use a newer cairn")));
        }
        Ok(Some(header.log_key))
    }

    pub fn create(disk: &dyn Disk, log_key: &LogKey) -> Result<(), StoreError> {
        let header = Header { format: FORMAT.into(), log_key: log_key.clone() };
        let text = serde_json::to_string(&header).expect("a header has only strings") + "\n";
        disk.replace(HEADER_FILE, text.as_bytes()).at(disk.path()).map(drop)
    }

    /// It has no lines until [`Journal::recover`] or [`FileJournal::inspect`] has found them.
    pub fn new(disk: Box<dyn Disk>, log_key: LogKey) -> Self {
        Self { disk, log_key, segments: RwLock::default() }
    }

    /// Finds the lines without changing anything, so a server may be running on the same folder.
    pub fn inspect(&self) -> Result<(), StoreError> {
        *self.segments.write() = recovery::inspect(&*self.disk)?;
        Ok(())
    }

    fn segment_of(&self, index: u64) -> Option<Arc<Segment>> {
        let segments = self.segments.read();
        segments[..segments.partition_point(|segment| segment.first <= index)].last().cloned()
    }

    /// The segment for a batch that starts at `first`, and where in it. A batch is never split.
    fn segment_for_batch(&self, first: u64) -> Result<(Arc<Segment>, u64), StoreError> {
        if let Some(last) = self.segment_of(first)
            && let (_, offset @ ..SEGMENT_BYTES) = last.extent()?
        {
            return Ok((last, offset));
        }
        let file = self.disk.create(&Segment::file_name(first)).at(self.disk.path())?;
        self.disk.sync().at(self.disk.path())?;
        let segment = Arc::new(Segment::new(&*self.disk, first, file).holding(b""));
        self.segments.write().push(segment.clone());
        Ok((segment, 0))
    }

    /// Side files hold torn lines, which may be earlier attempts at the record being erased.
    fn erase_from_side_files(&self, name: Name) -> std::io::Result<()> {
        let name = name.to_string();
        for file in self.disk.list()?.iter().filter(|f| f.starts_with(recovery::TORN_PREFIX)) {
            let torn = self.disk.open(file)?.read_all()?;
            let kept = split_lines(&torn).filter(|line| line::is_of_another_record(line, &name));
            let kept = kept.collect::<Vec<_>>().concat();
            if kept.len() < torn.len() {
                self.disk.replace(file, &kept)?;
            }
        }
        Ok(())
    }
}

impl Journal for FileJournal {
    fn log_key(&self) -> &LogKey {
        &self.log_key
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn size(&self) -> Result<u64, StoreError> {
        self.segment_of(u64::MAX).map_or(Ok(0), |last| Ok(last.first + last.extent()?.0))
    }

    fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        let exists = from < self.size()? && most > 0;
        let Some(segment) = self.segment_of(from).filter(|_| exists) else { return Ok(Vec::new()) };
        match segment.read(from, most)? {
            lines if lines.is_empty() => {
                Err(segment.damaged(from, "the line is missing, or the next file is"))
            }
            lines => Ok(lines),
        }
    }

    fn append(&self, _previous: Option<&Entry>, lines: &[Line]) -> Result<Appended, StoreError> {
        let first = self.size()?;
        if lines.first().is_some_and(|line| line.entry.index != first) {
            return Ok(Appended::Behind);
        }
        let mut bytes = Vec::new();
        lines.iter().for_each(|line| line::encode(line, first, &mut bytes));
        let (segment, offset) = self.segment_for_batch(first)?;
        segment.file.write_at(&bytes, offset).at(&segment.path)?;
        // The commit point. A crash before it leaves any part of the batch; after it, all.
        segment.file.sync().at(&segment.path)?;
        segment.grow(&bytes, offset);
        Ok(Appended::Durably)
    }

    fn erase(&self, first: u64, takedown: u64) -> Result<(), StoreError> {
        let line = self.line(first)?;
        self.erase_from_side_files(line.entry.name).at(self.disk.path())?;
        let (Body::Record(_), Some(segment)) = (&line.body, self.segment_of(first)) else {
            return Ok(());
        };
        let span = segment.span(first, 1)?;
        let mut bytes = segment.file.read_all().at(&segment.path)?;
        let stored =
            line::decode(&bytes[span.clone()]).map_err(|why| segment.damaged(first, why))?;
        let mut erased = Vec::new();
        line::encode(&Line { body: Body::Erased(takedown), ..line }, stored.batch, &mut erased);
        bytes.splice(span, erased);
        let file =
            self.disk.replace(&Segment::file_name(segment.first), &bytes).at(&segment.path)?;
        let replaced = Arc::new(Segment::new(&*self.disk, segment.first, file).holding(&bytes));
        let mut segments = self.segments.write();
        segments
            .iter_mut()
            .filter(|s| s.first == segment.first)
            .for_each(|s| *s = replaced.clone());
        Ok(())
    }

    fn recover(&self, acknowledged: u64) -> Result<(), StoreError> {
        let segments = recovery::repair(&*self.disk, acknowledged)?;
        *self.segments.write() = segments;
        Ok(())
    }

    fn check_room(&self) -> Result<(), StoreError> {
        self.disk.has_room().at(self.disk.path())?.then_some(()).ok_or(StoreError::NoRoom)
    }
}
