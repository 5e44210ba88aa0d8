//! `--drafts`: a lesson becomes a file for people to review, and nothing is signed or sent.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::cli::input;
use crate::record::{MAX_DRAFT_BYTES, Record, read_file};
use crate::sync;

/// Limits on how much of a title goes into a file's name.
const MOST_WORDS: usize = 8;
const LONGEST_WORD: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum DraftsError {
    #[error("Nothing was written: {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    #[error(
        "Nothing was written: {} is there already, and is not this lesson. If it is your draft \
         and someone has edited it, you are done.", .0.display()
    )]
    Taken(PathBuf),
    #[error(
        "Nothing was written: as a file, this lesson would be passed over as unfinished or read as \
         another. Fill in what is left to do, and use plain Markdown."
    )]
    NotReadBack,
}

/// Writes the lesson. Returns its path, and whether the file was there already.
pub fn write(folder: &Path, lesson: &Record) -> Result<(PathBuf, bool), DraftsError> {
    let markdown = lesson.to_markdown();
    if !reads_as(markdown.as_bytes(), lesson) {
        return Err(DraftsError::NotReadBack);
    }
    let path = folder.join(file_name(lesson, &markdown));
    match create(folder, &path, &markdown) {
        Ok(()) => Ok((path, false)),
        Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {
            // Git may have changed its line breaks since, which leaves it the same lesson.
            let is_same = path.symlink_metadata().is_ok_and(|it| it.is_file())
                && input::bytes(&path, MAX_DRAFT_BYTES).is_ok_and(|bytes| reads_as(&bytes, lesson));
            if is_same { Ok((path, true)) } else { Err(DraftsError::Taken(path)) }
        }
        Err(error) => Err(DraftsError::Io(path, error)),
    }
}

fn reads_as(file: &[u8], lesson: &Record) -> bool {
    let read = read_file(file, None).ok().filter(|read| read.draft_mark.is_none());
    read.and_then(|read| read.draft.normalise().ok()).is_some_and(|it| it.name() == lesson.name())
}

/// Only letters and digits are taken from the title, so the model cannot choose a path. The title
/// is left out if it would make `cairn sync` skip the file, for example as a template.
fn file_name(lesson: &Record, markdown: &str) -> String {
    let (title, digits) = (lesson.title().to_ascii_lowercase(), lesson.name().short());
    let words = title.split(|it: char| !it.is_ascii_alphanumeric());
    let words = words.filter(|word| (1..=LONGEST_WORD).contains(&word.len())).take(MOST_WORDS);
    let name = format!("{}.md", words.chain([&*digits.to_string()]).join("-"));
    match sync::by_path(&name).or(sync::by_content(&name, markdown.as_bytes(), None)) {
        Some(_) => format!("{digits}.md"),
        None => name,
    }
}

/// The file is whole or absent, and has the mode that any new file would.
fn create(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut staged =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    staged.write_all(text.as_bytes())?;
    staged.as_file().sync_all()?;
    staged.persist_noclobber(path)?;
    Ok(())
}
