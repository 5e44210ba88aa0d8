//! Reading an export: a header with the checkpoint, and then exactly the entries that it covers.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::Source;
use crate::client::Error;
use crate::client::feed::parse_lines;
use crate::log::{Checkpoint, SignedPolicy};
use crate::record::{MAX_DRAFT_BYTES, without_mark};
use crate::wire::{ExportHeader, MAX_FEED_ITEMS};

const RUN_BYTES: usize = 2 * 1024 * 1024;

impl Source {
    /// `path` names the file in errors.
    pub fn export(file: impl Read + Send + 'static, path: &Path) -> Result<Self, Error> {
        let (mut file, path) = (BufReader::with_capacity(256 * 1024, file), path.to_owned());
        let first = next_line(&mut file).map_err(Error::at(&path))?.unwrap_or_default();
        let header = serde_json::from_slice::<ExportHeader>(without_mark(&first)).ok();
        let ExportHeader { log_key, checkpoint, policy, folder, .. } =
            header.filter(|header| header.format == ExportHeader::FORMAT).ok_or_else(|| {
                let why = format!("its first line is not a {} header", ExportHeader::FORMAT);
                Error::unverified(format_args!("{} is not an export", path.display()), why)
            })?;
        let checkpoint = Checkpoint::open(&checkpoint, &log_key)
            .map_err(|why| Error::unverified(path.display(), why))?;
        let policy = policy.map(|note| SignedPolicy::open(&note, &log_key)).transpose();
        let policy = policy.map_err(|why| Error::unverified(path.display(), why))?;
        let size = checkpoint.size();
        let mut next = 0;
        let mut run = move |from: u64| {
            for _unwanted in next..from {
                next_line(&mut file).map_err(Error::at(&path))?;
            }
            let lines = next_run(&mut file, size - from).map_err(Error::at(&path))?;
            next = from + lines.len() as u64;
            if lines.is_empty() && from < size {
                return Err(Error::entry(from, "missing, because the export is cut short"));
            }
            let mut items = parse_lines(from, &lines);
            if next == size && next_line(&mut file).map_err(Error::at(&path))?.is_some() {
                items.push(Err(Error::entry(size, "the export's checkpoint does not cover it")));
            }
            Ok(items)
        };
        // An audit of an empty log never calls the reader, so check here that nothing follows the
        // header.
        if size == 0 {
            run(0)?.into_iter().try_for_each(|item| item.map(drop))?;
        }
        let (checkpoint, reader) = (Some(checkpoint), Box::new(run));
        Ok(Self { log_key, size, checkpoint, policy, folder, reader, tiles: None })
    }
}

fn next_run(file: &mut impl BufRead, left: u64) -> io::Result<Vec<Vec<u8>>> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    while (lines.len() as u64) < left.min(MAX_FEED_ITEMS as u64) && bytes < RUN_BYTES {
        let Some(line) = next_line(file)?.filter(|line| !is_cut_short(line)) else { break };
        bytes += line.len();
        lines.push(line);
    }
    Ok(lines)
}

/// Whether the file ends in the middle of this line.
fn is_cut_short(line: &[u8]) -> bool {
    !line.ends_with(b"\n")
        && line.len() < MAX_DRAFT_BYTES
        && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err()
}

/// The next line that is not blank. One that is far too long is cut, and so fails to parse.
fn next_line(file: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if file.take(MAX_DRAFT_BYTES as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(line))
}
