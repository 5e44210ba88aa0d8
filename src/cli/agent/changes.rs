//! Edits to several files, all of which are worked out and checked before any is written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::config::ConfigError;
use crate::cli::Failure;
use crate::plumbing::durable::if_present;

const BOM: &str = "\u{feff}";
/// Far more than any settings file has.
const MAX_BYTES: u64 = 4 << 20;

pub enum Edit {
    Keep,
    /// Keep a file that differs from ours, and tell the user this.
    KeepAndWarn(&'static str),
    Replace(String),
}

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("a symbolic link on its path leads out of the repository")]
    Outside,
    #[error("a symbolic link on its path leads nowhere")]
    Dangling,
    #[error("it is not a regular file of at most 4 MiB")]
    NotAFile,
    #[error("it is not UTF-8 text")]
    NotText,
    #[error("it is read-only")]
    ReadOnly,
}

pub struct Changes<'a> {
    root: &'a Path,
    /// One for each file, however many links lead to it.
    files: Vec<Change>,
    report: Vec<String>,
}

struct Change {
    path: PathBuf,
    before: Option<String>,
    after: String,
}

impl<'a> Changes<'a> {
    /// `root` has no symbolic link in it.
    pub fn within(root: &'a Path) -> Self {
        Self { root, files: Vec::new(), report: Vec::new() }
    }

    /// Plans one edit. `edit` gets the file's text without any byte-order mark, or an empty string
    /// if the file is missing.
    pub fn plan(
        &mut self,
        file: &str,
        edit: impl FnOnce(&str) -> Result<Edit, ConfigError>,
    ) -> Result<(), Failure> {
        let line = self.try_plan(file, edit).map_err(|error| {
            let advice = "Nothing was changed. Mend that file, or choose other hosts with --host";
            Failure::refused(error).about(file).advise(advice)
        })?;
        self.report.push(line);
        Ok(())
    }

    fn try_plan(
        &mut self,
        file: &str,
        edit: impl FnOnce(&str) -> Result<Edit, ConfigError>,
    ) -> Result<String, FileError> {
        let (existing, path) = self.resolve(file)?;
        let before = if existing == path { Some(read(&path)?) } else { None };
        let planned = self.files.iter().find(|it| it.path == path).map(|it| &it.after);
        let whole = planned.or(before.as_ref()).map_or("", String::as_str);
        let (bom, text) = whole.strip_prefix(BOM).map_or(("", whole), |text| (BOM, text));
        let after = match edit(text)? {
            Edit::Keep => return Ok(format!("unchanged {file}")),
            Edit::KeepAndWarn(why) => return Ok(format!("unchanged {file}: {why}")),
            Edit::Replace(edited) => format!("{bom}{edited}"),
        };
        check_writable(&existing)?;
        let done = if before.is_some() { "added to " } else { "created  " };
        self.files.retain(|it| it.path != path);
        self.files.push(Change { path, before, after });
        Ok(format!("{done} {file}"))
    }

    /// Follows symbolic links. Returns the longest part of the file's path that exists, and the
    /// whole path.
    fn resolve(&self, file: &str) -> Result<(PathBuf, PathBuf), FileError> {
        let mut existing = self.root.to_owned();
        let mut parts = Path::new(file).iter().peekable();
        while let Some(next) = parts.peek().map(|part| existing.join(part))
            && if_present(next.symlink_metadata())?.is_some()
        {
            existing = if_present(next.canonicalize())?.ok_or(FileError::Dangling)?;
            parts.next();
        }
        // Without this check, a link in a cloned repository could make us write anywhere.
        if !existing.starts_with(self.root) || existing.starts_with(self.root.join(".git")) {
            return Err(FileError::Outside);
        }
        let whole = parts.fold(existing.clone(), |path, part| path.join(part));
        Ok((existing, whole))
    }

    /// If one write fails, those that were made are undone.
    pub fn write(&self) -> Result<(), Failure> {
        for (position, change) in self.files.iter().enumerate() {
            if let Err(error) = overwrite(&change.path, &change.after) {
                for Change { path, before, .. } in &self.files[..=position] {
                    // The first error is the one to report.
                    let _ = match before {
                        Some(text) => overwrite(path, text),
                        None => fs::remove_file(path),
                    };
                }
                return Err(Failure::refused(error).about(change.path.display()));
            }
        }
        Ok(())
    }

    pub fn report(&self) -> impl Iterator<Item = &String> {
        self.report.iter()
    }

    pub fn has_changes(&self) -> bool {
        !self.files.is_empty()
    }
}

fn read(path: &Path) -> Result<String, FileError> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(FileError::NotAFile);
    }
    // UTF-16 with no byte-order mark can pass as UTF-8, but it has zero bytes.
    String::from_utf8(fs::read(path)?)
        .ok()
        .filter(|it| !it.contains('\0'))
        .ok_or(FileError::NotText)
}

fn check_writable(existing: &Path) -> Result<(), FileError> {
    if existing.is_dir() {
        tempfile::tempfile_in(existing)?;
    } else if existing.metadata()?.permissions().readonly() {
        return Err(FileError::ReadOnly);
    } else {
        File::options().write(true).open(existing)?;
    }
    Ok(())
}

/// Writes over the file, which keeps its mode, owner and hard links. It is truncated only after the
/// write, so it is never empty.
fn overwrite(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)
}

pub fn line_break(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// The text, a blank line, and then `lines` with the text's own line breaks.
pub fn append(text: &str, lines: &str) -> String {
    let end = line_break(text);
    let breaks = text.bytes().rev().take_while(|byte| b"\r\n".contains(byte));
    let breaks = if text.is_empty() { 2 } else { breaks.filter(|byte| *byte == b'\n').count() };
    [text, &end.repeat(2_usize.saturating_sub(breaks)), &lines.replace('\n', end)].concat()
}
