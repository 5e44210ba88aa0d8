//! One file of consecutive lines, named for the index of its first.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::disk::{Disk, DiskFile, Stamp};
use super::layout::{self, Span, bytes_at};
use super::line;
use crate::store::error::{AtPath, StoreError};
use crate::store::journal::{Line, READ_BYTES};

pub struct Segment {
    pub first: u64,
    pub path: PathBuf,
    pub file: Arc<dyn DiskFile>,
    extent: Mutex<Extent>,
    /// An old segment is scanned in the background, or when it is first read. So a start does not
    /// wait for the whole journal.
    layout: RwLock<Option<Layout>>,
}

/// What is durable.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub lines: u64,
    pub bytes: u64,
}

#[derive(Default)]
struct Layout {
    /// Fewer than the segment's lines, if the file has lost its end.
    spans: Vec<Span>,
    /// The state of the file in which its lines were last placed by index. That is slow, so it is
    /// not done again for each read of a damaged line.
    examined: Option<Stamp>,
}

impl Segment {
    pub fn file_name(first: u64) -> String {
        format!("{first:020}.jsonl")
    }

    pub fn first_in(file_name: &str) -> Option<u64> {
        let first = file_name.strip_suffix(".jsonl")?.parse().ok()?;
        (Self::file_name(first) == file_name).then_some(first)
    }

    pub fn new(disk: &dyn Disk, first: u64, file: Arc<dyn DiskFile>, extent: Extent) -> Self {
        let path = disk.path().join(Self::file_name(first));
        Self { first, path, file, extent: Mutex::new(extent), layout: RwLock::new(None) }
    }

    pub fn name(&self) -> String {
        Self::file_name(self.first)
    }

    pub fn extent(&self) -> Extent {
        *self.extent.lock()
    }

    pub fn indexes(&self) -> Range<u64> {
        self.first..self.first + self.extent().lines
    }

    /// Makes lines that have been synced at the end of the file readable.
    pub fn grow(&self, bytes: &[u8]) {
        let (mut layout, mut extent) = (self.layout.write(), self.extent.lock());
        let mut end = extent.bytes as u32;
        let added = line::split(bytes).map(|text| {
            end += text.len() as u32;
            end - text.len() as u32..end
        });
        let added: Vec<Span> = added.collect();
        if let Some(layout) = &mut *layout {
            let lost = extent.bytes as u32..extent.bytes as u32;
            layout.spans.resize(extent.lines as usize, lost);
            layout.spans.extend_from_slice(&added);
            layout.examined = layout.examined.and_then(|_| self.file.stamp().ok());
        }
        extent.lines += added.len() as u64;
        extent.bytes += bytes.len() as u64;
    }

    /// Lines from entry `from`, up to any damaged one. Only if that is the first is it an error.
    pub fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        match self.read_as_laid_out(from, most) {
            Err(StoreError::DamagedLine { .. }) => {
                self.examine()?;
                self.read_as_laid_out(from, most)
            }
            read => read,
        }
    }

    /// The bytes that stand where an entry's line belongs, whole or not.
    pub fn text(&self, index: u64) -> Result<Vec<u8>, StoreError> {
        self.examine()?;
        let span = self.spans(index, 1)?.pop().unwrap_or_default();
        self.file.read_at(span.start.into(), span.len()).at(&self.path)
    }

    /// The file's bytes, and each entry's span in them.
    pub fn contents(&self) -> Result<(Vec<u8>, Vec<Span>), StoreError> {
        let bytes = self.file.read_all().at(&self.path)?;
        let spans = layout::by_index(&bytes, self.first, self.extent().lines);
        Ok((bytes, spans))
    }

    /// The line's place, for an operator with an editor.
    pub fn place(&self, index: u64) -> String {
        format!("{}, line {} (entry {index}),", self.path.display(), index - self.first + 1)
    }

    fn read_as_laid_out(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        let damaged = |why| StoreError::DamagedLine { index: from, place: self.place(from), why };
        let spans = self.spans(from, most)?;
        let (Some(first), Some(last)) = (spans.first().filter(|it| !it.is_empty()), spans.last())
        else {
            return Err(damaged("the line is missing, or the next file is".into()));
        };
        let start = first.start;
        let bytes = match self.file.read_at(start.into(), last.end.saturating_sub(start) as usize) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Vec::new(),
            read => read.at(&self.path)?,
        };
        let mut lines = Vec::new();
        for (index, span) in (from..).zip(&spans) {
            let within = span.start.saturating_sub(start)..span.end.saturating_sub(start);
            match line::decode_at(bytes_at(&bytes, &within), index) {
                Ok(decoded) => lines.push(decoded.line),
                Err(why) if lines.is_empty() => return Err(damaged(why)),
                Err(_) => break,
            }
        }
        Ok(lines)
    }

    /// The spans of lines from entry `from`; none if the file ends before it.
    fn spans(&self, from: u64, most: usize) -> Result<Vec<Span>, StoreError> {
        if !self.is_scanned() {
            self.scan()?;
        }
        let layout = self.layout.read();
        let all = layout.as_ref().map_or(&[][..], |layout| &layout.spans);
        let rest = all.get((from - self.first) as usize..).unwrap_or_default();
        let is_near = |span: &&Span| span.start.saturating_sub(rest[0].start) < READ_BYTES as u32;
        Ok(rest.iter().take(most).take_while(is_near).cloned().collect())
    }

    pub fn is_scanned(&self) -> bool {
        self.layout.read().is_some()
    }

    pub fn scan(&self) -> Result<(), StoreError> {
        let mut layout = self.layout.write();
        if layout.is_some() {
            return Ok(());
        }
        let (size, mut spans) = (self.file.stamp().at(&self.path)?.size, Vec::new());
        for offset in (0..size).step_by(READ_BYTES) {
            let length = (size - offset).min(READ_BYTES as u64) as usize;
            let bytes = self.file.read_at(offset, length).at(&self.path)?;
            layout::add_by_line_feeds(&mut spans, &bytes, offset);
        }
        // What follows the durable lines is a write in flight, or was put there by someone else.
        spans.truncate(self.extent().lines as usize);
        *layout = Some(Layout { spans, examined: None });
        Ok(())
    }

    fn examine(&self) -> Result<(), StoreError> {
        let mut layout = self.layout.write();
        let examined = Some(self.file.stamp().at(&self.path)?);
        if layout.as_ref().is_none_or(|layout| layout.examined != examined) {
            *layout = Some(Layout { spans: self.contents()?.1, examined });
        }
        Ok(())
    }
}
