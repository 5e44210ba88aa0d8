//! Writing an export: a header with the checkpoint, and then the lines of the feed.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::client::Error;
use crate::client::audit::{AuditError, Report, Source};
use crate::wire::ExportHeader;

/// Audits `source`, whose checkpoint must cover it all, into a new file in `folder`. The file is
/// synced, and deleted when dropped, so a failed export leaves nothing that could pass for one.
pub fn export(
    source: Source,
    folder: &Path,
    progress: impl Fn(u64),
) -> Result<(NamedTempFile, Report), AuditError> {
    let mut file = NamedTempFile::new_in(folder).map_err(Error::at(folder))?;
    let header = ExportHeader {
        format: ExportHeader::FORMAT.into(),
        log_key: source.log_key.clone(),
        checkpoint: source.checkpoint.iter().map(|signed| signed.as_str()).collect(),
    };
    let header = serde_json::to_string(&header).expect("a header has only strings") + "\n";
    file.write_all(header.as_bytes()).map_err(Error::at(folder))?;
    let mut lines = Vec::new();
    let report = source.audit(&[], |items| {
        lines.clear();
        items.iter().for_each(|item| item.write_line(&mut lines));
        progress(items.len() as u64);
        file.write_all(&lines).map_err(Error::at(folder))
    })?;
    file.as_file().sync_all().map_err(Error::at(folder))?;
    Ok((file, report))
}
