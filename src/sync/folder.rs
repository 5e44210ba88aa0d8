//! A folder's lessons.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use url::Url;

use super::git::{Checkout, Commit, GitError};
use super::lesson::{Fault, Lesson, Read as Reading};
use super::{Skip, Walk, WalkError};
use crate::client::Client;
use crate::record::synced::SyncPath;
use crate::record::{Draft, Kind, MAX_DRAFT_BYTES};

/// What to sync, and how to read it.
pub struct Source {
    pub folder: PathBuf,
    pub collection: String,
    /// Patterns, as in `.gitignore`.
    pub exclude: Vec<String>,
    pub kind: Option<Kind>,
    /// Where the folder is on the web.
    pub link_base: Option<Url>,
    /// Files that may be synced again although their lessons were taken down.
    pub release: Vec<PathBuf>,
}

impl Source {
    /// Whether a path that the user typed refers to this file. It may be relative to the synced
    /// folder or to the current folder.
    pub fn refers_to(&self, typed: &Path, file: &str) -> bool {
        let whole = |path: &Path| path.canonicalize().ok();
        let meant = whole(&self.folder.join(typed)).or_else(|| whole(typed));
        meant.is_some() && meant == whole(&self.folder.join(file))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error(transparent)]
    Walk(#[from] WalkError),
    #[error(transparent)]
    Commons(#[from] crate::client::Error),
}

#[derive(Default)]
pub struct Folder {
    pub lessons: BTreeMap<SyncPath, Lesson>,
    /// The files that should be lessons and cannot be, by their paths in the folder.
    pub faults: Vec<(String, Fault)>,
    /// The files in `faults` that have a valid path. Their existing lessons are left unchanged.
    pub faulty: BTreeSet<SyncPath>,
    pub skipped: Vec<(String, Skip)>,
    /// The files in `skipped` that are not checked out. Their existing lessons are left unchanged
    /// too.
    absent: BTreeSet<PathBuf>,
    checkout: Option<Checkout>,
    pub commit: Option<Commit>,
}

impl Folder {
    /// Reads every file. `client` is used only to complete short names in link fields.
    pub fn read(source: &Source, client: &Client) -> Result<Self, FolderError> {
        let Walk { files, skipped, checkout, .. } = Walk::of(&source.folder, &source.exclude)?;
        let commit = checkout.as_ref().map(Checkout::head).transpose().map_err(WalkError::Git)?;
        let mut folder = Self { checkout, commit: commit.flatten(), ..Self::default() };
        for (file, why) in skipped {
            let file = file.to_string_lossy().into_owned();
            if why == Skip::NotCheckedOut {
                // Normalise it like a lesson's path. An empty path means the whole folder.
                let path = format!("{}/{file}", source.collection).parse::<SyncPath>();
                folder.absent.insert(path.as_ref().map_or(&*file, SyncPath::file).into());
            }
            folder.skipped.push((file, why));
        }
        for file in files {
            let Some(file) = file.to_str().map(str::to_owned) else {
                folder.faults.push((file.to_string_lossy().into_owned(), Fault::NameNotText));
                continue;
            };
            let path = match format!("{}/{file}", source.collection).parse::<SyncPath>() {
                Ok(path) => path,
                Err(why) => {
                    folder.faults.push((file, why.into()));
                    continue;
                }
            };
            if folder.has(&path) {
                folder.faults.push((file, Fault::SameAddress));
                continue;
            }
            let read = bytes_of(&source.folder.join(&file))
                .map_err(Fault::from)
                .and_then(|bytes| Lesson::read(&bytes, &file, &path, source, client));
            match read {
                Ok(Reading::Lesson(lesson)) => _ = folder.lessons.insert(path, *lesson),
                Ok(Reading::Skipped(why)) => folder.skipped.push((file, why)),
                Err(Fault::Commons(error @ crate::client::Error::Unreachable { .. })) => {
                    return Err(error.into());
                }
                Err(fault) => {
                    folder.faults.push((file, fault));
                    folder.faulty.insert(path);
                }
            }
        }
        Ok(folder)
    }

    /// Whether the folder has this file, or may have it where it is not checked out.
    pub fn has(&self, path: &SyncPath) -> bool {
        self.lessons.contains_key(path)
            || self.faulty.contains(path)
            || Path::new(path.file()).ancestors().any(|it| self.absent.contains(it))
    }

    /// Whether what is checked out comes before this commit.
    pub fn is_older_than(&self, other: &Commit) -> Result<bool, GitError> {
        let checked_out = self.checkout.as_ref().zip(self.commit.as_ref());
        checked_out.map_or(Ok(false), |(checkout, head)| checkout.is_before(head, other))
    }

    /// Notes in a record which commit it was made from.
    pub fn stamp(&self, draft: Draft) -> Draft {
        self.commit.iter().fold(draft, |draft, it| draft.with("synced_commit", it.to_string()))
    }
}

/// One byte past the limit at most, which is enough to refuse it.
fn bytes_of(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(file)?.take(MAX_DRAFT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
