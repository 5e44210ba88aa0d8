//! Writing an export: a header with the checkpoint, and then the lines of the feed.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::client::Error;
use crate::client::audit::{AuditError, Report, Source};
use crate::log::Checkpoint;
use crate::log::tree::Edge;
use crate::wire::ExportHeader;

/// Why an export must not take the place of an earlier one.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("it is an export of another log, with {0} entries")]
    OtherLog(u64),
    #[error("it has {earlier} entries, and this commons has only {now}")]
    Shorter { earlier: u64, now: u64 },
    #[error("its {0} entries are not the first {0} of this commons")]
    OtherHistory(u64),
    #[error("it has a newer policy than this commons shows")]
    OlderPolicy,
}

/// Audits `source` and writes it to a new temporary file in `folder`. The source's checkpoint must
/// cover all of its entries. The file is synced, and is deleted when dropped, so a failed export
/// leaves no partial file.
///
/// The inner error says that the export lacks something that `earlier` has, and must not replace
/// it.
pub fn export(
    source: Source,
    earlier: Option<&Source>,
    folder: &Path,
    progress: impl Fn(u64),
) -> Result<Result<(NamedTempFile, Report), ExportError>, AuditError> {
    // An empty export holds nothing to lose.
    let earlier = earlier.filter(|earlier| earlier.size > 0);
    if let Some(earlier) = earlier {
        if earlier.log_key != source.log_key {
            return Ok(Err(ExportError::OtherLog(earlier.size)));
        }
        if earlier.size > source.size {
            return Ok(Err(ExportError::Shorter { earlier: earlier.size, now: source.size }));
        }
    }
    let earlier_policy = earlier.and_then(|earlier| earlier.policy.as_ref());
    let has_gone_back = earlier_policy.is_some_and(|it| it.is_newer_than(source.policy.as_ref()));
    let earlier = earlier.and_then(|earlier| earlier.checkpoint.as_ref());
    let (mut shared, shared_size) = (Edge::default(), earlier.map_or(0, Checkpoint::size));
    let mut file = NamedTempFile::new_in(folder).map_err(Error::at(folder))?;
    let header = ExportHeader {
        format: ExportHeader::FORMAT.into(),
        log_key: source.log_key.clone(),
        checkpoint: source.checkpoint.iter().map(|signed| signed.as_str()).collect(),
        policy: source.policy.as_ref().map(|signed| signed.as_str().to_owned()),
        folder: source.folder.clone(),
    };
    let header = serde_json::to_string(&header).expect("a header has only strings") + "\n";
    file.write_all(header.as_bytes()).map_err(Error::at(folder))?;
    let mut lines = Vec::new();
    let report = source.audit(&[], |items| {
        lines.clear();
        items.iter().for_each(|item| item.write_line(&mut lines));
        let old = items.iter().filter(|item| item.entry.index < shared_size);
        old.for_each(|item| shared.push(item.entry.leaf()));
        progress(items.len() as u64);
        file.write_all(&lines).map_err(Error::at(folder))
    })?;
    if earlier.is_some_and(|earlier| earlier.root() != shared.root()) {
        return Ok(Err(ExportError::OtherHistory(shared_size)));
    }
    if has_gone_back {
        return Ok(Err(ExportError::OlderPolicy));
    }
    file.as_file().sync_all().map_err(Error::at(folder))?;
    Ok(Ok((file, report)))
}
