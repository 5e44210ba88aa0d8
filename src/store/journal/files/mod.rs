//! The embedded journal: a header and segment files of checksummed JSON lines.

pub mod disk;
#[cfg(any(test, fuzzing))]
pub mod faulty_disk;
mod header;
mod layout;
pub mod line;
mod recovery;
mod rewrite;
mod segment;
mod side_files;

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use self::disk::Disk;
use self::header::{HEADER_FILE, Header};
use self::rewrite::Changes;
use self::segment::{Extent, Segment};
use super::{Appended, Erasure, Journal, Line};
use crate::log::{Entry, LogKey};
use crate::plumbing::durable::if_present;
use crate::store::error::{AtPath, StoreError};

/// Erasing a record rewrites its segment, and starting reads the last one.
const SEGMENT_BYTES: u64 = if cfg!(test) { 4 * 1024 } else { 32 * 1024 * 1024 };

/// Any thread may read. One at a time may write, and not after an error until it has recovered.
pub struct FileJournal {
    disk: Box<dyn Disk>,
    log_key: LogKey,
    /// As the header last had it, so that a header which is replaced can be put back whole.
    policy: Mutex<Option<String>>,
    segments: RwLock<Vec<Arc<Segment>>>,
    /// Held while files change, so that a check-up does not take that for someone else's doing.
    writing: Mutex<()>,
}

impl FileJournal {
    /// The key in the header, or `None` if no journal was ever created here.
    pub fn log_key_in(disk: &dyn Disk) -> Result<Option<LogKey>, StoreError> {
        Ok(Header::read(disk)?.map(|header| header.log_key))
    }

    #[cfg(any(test, fuzzing))]
    pub fn create(disk: &dyn Disk, log_key: &LogKey) -> Result<(), StoreError> {
        Header::new(log_key, None).write(disk)
    }

    /// Makes the files without which a journal does not open, so that its lines can be mended.
    pub fn scaffold(
        disk: &dyn Disk,
        log_key: &LogKey,
        policy: Option<&str>,
    ) -> Result<(), StoreError> {
        if recovery::firsts(disk)?.first().is_some_and(|first| *first != 0) {
            disk.replace(&Segment::file_name(0), b"").at(disk.path())?;
        }
        match Self::log_key_in(disk) {
            Ok(None) | Err(StoreError::Damaged { .. }) => Header::new(log_key, policy).write(disk),
            found => found.map(drop),
        }
    }

    /// It has no lines until [`Journal::recover`] or [`FileJournal::inspect`] has found them.
    pub fn new(disk: Box<dyn Disk>, log_key: LogKey) -> Self {
        let (policy, segments, writing) = Default::default();
        Self { disk, log_key, policy, segments, writing }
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

    /// The segment for a batch that starts at `first`. A batch is never split.
    fn segment_for_batch(&self, first: u64) -> Result<Arc<Segment>, StoreError> {
        if let Some(last) = self.segment_of(first) {
            self.check_in_place(&last)?;
            if last.extent().bytes < SEGMENT_BYTES {
                return Ok(last);
            }
        }
        self.check_folder()?;
        let file = self.disk.create(&Segment::file_name(first)).at(self.disk.path())?;
        self.disk.sync().at(self.disk.path())?;
        let segment = Arc::new(Segment::new(&*self.disk, first, file, Extent::default()));
        self.segments.write().push(segment.clone());
        Ok(segment)
    }

    fn check_folder(&self) -> Result<(), StoreError> {
        let (path, is_in_place) = (self.disk.path(), self.disk.is_in_place());
        is_in_place.at(path)?.then_some(()).ok_or_else(|| StoreError::FolderDisplaced(path.into()))
    }

    /// The size of the file under the segment's name, if that is the file that is open here.
    fn size_in_place(&self, segment: &Segment) -> Result<Option<u64>, StoreError> {
        let there = if_present(self.disk.stamp(&segment.name())).at(&segment.path)?;
        let open = segment.file.stamp().at(&segment.path)?;
        Ok(there.filter(|there| there.identity == open.identity).map(|there| there.size))
    }

    fn check_in_place(&self, segment: &Segment) -> Result<(), StoreError> {
        self.check_size(segment, segment.extent().bytes)
    }

    fn check_size(&self, segment: &Segment, expected: u64) -> Result<(), StoreError> {
        if self.size_in_place(segment)? == Some(expected) {
            return Ok(());
        }
        self.check_folder()?;
        Err(StoreError::FileDisplaced(segment.path.clone()))
    }

    fn has_header(&self) -> bool {
        let policy = self.policy.lock().clone();
        Header::read(&*self.disk).ok().flatten().is_some_and(|found| {
            found.log_key == self.log_key && (policy.is_none() || found.policy == policy)
        })
    }

    /// Rewrites each segment that `change` finds something to change in, once.
    fn rewrite<T>(
        &self,
        items: &[T],
        index_of: impl Fn(&T) -> u64,
        change: impl Fn(&Segment, &T, &mut Changes) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let segments = self.segments.read().clone();
        for (place, segment) in segments.iter().enumerate() {
            let (indexes, mut changes) = (segment.indexes(), Changes::new());
            for item in items.iter().filter(|item| indexes.contains(&index_of(item))) {
                change(segment, item, &mut changes)?;
            }
            if !changes.is_empty() {
                self.check_in_place(segment)?;
                let rewritten = rewrite::apply(&*self.disk, segment, &changes)?;
                self.segments.write()[place] = rewritten.into();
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

    fn policy(&self) -> Result<Option<String>, StoreError> {
        let mut policy = self.policy.lock();
        if policy.is_none() {
            *policy = Header::read(&*self.disk)?.and_then(|header| header.policy);
        }
        Ok(policy.clone())
    }

    /// No other process writes here, so the policy is still `old`.
    fn replace_policy(&self, _old: Option<&str>, new: Option<&str>) -> Result<bool, StoreError> {
        let _writing = self.writing.lock();
        self.check_folder()?;
        Header::new(&self.log_key, new).write(&*self.disk)?;
        *self.policy.lock() = new.map(str::to_owned);
        Ok(true)
    }

    fn size(&self) -> Result<u64, StoreError> {
        Ok(self.segment_of(u64::MAX).map_or(0, |last| last.indexes().end))
    }

    fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        let exists = from < self.size()? && most > 0;
        let segment = self.segment_of(from).filter(|_| exists);
        segment.map_or(Ok(Vec::new()), |segment| segment.read(from, most))
    }

    fn append(&self, _previous: Option<&Entry>, lines: &[Line]) -> Result<Appended, StoreError> {
        let (_writing, first) = (self.writing.lock(), self.size()?);
        if lines.first().is_some_and(|line| line.entry.index != first) {
            return Ok(Appended::Behind);
        }
        let mut bytes = Vec::new();
        lines.iter().for_each(|line| line::encode(line, first, &mut bytes));
        let segment = self.segment_for_batch(first)?;
        let offset = segment.extent().bytes;
        segment.file.write_at(&bytes, offset).at(&segment.path)?;
        // The commit point. A crash before it leaves any part of the batch; after it, all.
        segment.file.sync().at(&segment.path)?;
        // A file that has lost its name syncs as well as any, and is gone with this process.
        self.check_size(&segment, offset + bytes.len() as u64)?;
        segment.grow(&bytes);
        Ok(Appended::Durably)
    }

    /// Only lines that have been synced can be read.
    fn confirm(&self, _last: &Entry) -> Result<(), StoreError> {
        Ok(())
    }

    fn erase(&self, erasures: &[Erasure]) -> Result<(), StoreError> {
        let _writing = self.writing.lock();
        self.check_folder()?;
        side_files::erase(&*self.disk, erasures).at(self.disk.path())?;
        self.rewrite(erasures, |erasure| erasure.first, rewrite::erase)
    }

    fn salvage(&self, index: u64) -> Result<Option<Entry>, StoreError> {
        let text = self.segment_of(index).map(|segment| segment.text(index)).transpose()?;
        Ok(text.and_then(|text| line::entry_in(&text)).filter(|entry| entry.index == index))
    }

    fn mend(&self, lines: &[Line]) -> Result<(), StoreError> {
        let _writing = self.writing.lock();
        let replace = |_: &Segment, line: &Line, changes: &mut Changes| {
            changes.insert(line.entry.index, rewrite::encoded(line));
            Ok(())
        };
        self.rewrite(lines, |line| line.entry.index, replace)
    }

    fn recover(&self, acknowledged: u64) -> Result<(), StoreError> {
        let (_writing, held) = (self.writing.lock(), self.segments.read().clone());
        // Another folder at this path may be another server's by now, so it is left alone.
        self.check_folder()?;
        if !self.has_header() {
            Header::new(&self.log_key, self.policy.lock().as_deref()).write(&*self.disk)?;
            tracing::warn!(
                file = HEADER_FILE,
                "put back a journal file that was replaced or removed"
            );
        }
        for (number, segment) in (1..).zip(&held) {
            if self.size_in_place(segment)?.is_none() {
                rewrite::put_back(&*self.disk, segment, number == held.len())?;
            }
        }
        *self.segments.write() = recovery::settle(&*self.disk, acknowledged)?;
        Ok(())
    }

    fn warm_up(&self) -> Result<bool, StoreError> {
        let segments = self.segments.read().clone();
        let newest_unscanned = segments.iter().rfind(|segment| !segment.is_scanned());
        newest_unscanned.map_or(Ok(false), |segment| segment.scan().map(|()| true))
    }

    fn check_writable(&self) -> Result<(), StoreError> {
        self.check_folder()?;
        self.disk.has_room().at(self.disk.path())?.then_some(()).ok_or(StoreError::NoRoom)
    }

    fn check_up(&self) -> Result<(), StoreError> {
        let (_writing, held) = (self.writing.lock(), self.segments.read().clone());
        self.check_folder()?;
        held.iter().try_for_each(|segment| self.check_in_place(segment))?;
        if !self.has_header() {
            return Err(StoreError::FileDisplaced(self.disk.path().join(HEADER_FILE)));
        }
        let is_new = |first: &u64| held.iter().all(|segment| segment.first != *first);
        match recovery::firsts(&*self.disk)?.into_iter().find(is_new) {
            Some(new) => {
                Err(StoreError::FileDisplaced(self.disk.path().join(Segment::file_name(new))))
            }
            None => self.check_writable(),
        }
    }
}
