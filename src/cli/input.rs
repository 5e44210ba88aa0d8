//! Files named on the command line. `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};

use super::Failure;
use super::notices::Notices;
use crate::record::{Kind, MAX_DRAFT_BYTES, Record, check_format, credentials, read_file};

/// The parser of a `--kind` option.
pub fn kind() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.as_str()))
        .try_map(|word| Kind::from_word(&word.to_ascii_lowercase()).ok_or("not a kind"))
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn label(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// Reads one byte past `limit` at most, so that the caller can tell a file that is over it.
pub fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::refused(error).about(label(path)))?;
    Ok(bytes)
}

/// The record in a file. What had to be inferred is said on standard error.
pub fn record(path: &Path, kind: Option<Kind>) -> Result<Record, Failure> {
    let mut notices = Notices::for_files(1, false);
    let bytes = bytes(path, MAX_DRAFT_BYTES)?;
    let record = read_file(&bytes, kind).map_err(Failure::refused).and_then(|file| {
        notices.add(&label(path), &file);
        Ok(file.draft.normalise()?)
    });
    record.map_err(|failure| with_real_cause(failure, &bytes).about(label(path)))
}

/// If the file is in another format, such as HTML, returns that error in place of `failure`, which
/// would only complain of a missing title or body.
pub fn with_real_cause(failure: Failure, bytes: &[u8]) -> Failure {
    check_format(bytes).map_or_else(Failure::refused, |()| failure)
}

/// The parser of an option that names a key's file. It refuses the key itself, which would
/// otherwise be printed in messages and used as a file's name.
pub fn key_file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        let text = path.to_string_lossy();
        let is_key = credentials::redact(&text) != text;
        if is_key { Err("this is a key: give the name of its file") } else { Ok(path) }
    })
}
