//! Finds a folder's lessons. Only what a fresh checkout has is consulted, so that every machine finds
//! the same: no global ignore file, no symbolic link and nothing hidden.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use itertools::Itertools;
use url::Url;

use super::lesson::{Fault, Lesson, Read as Reading};
use super::skipping::{self, Skip};
use crate::client::Client;
use crate::plumbing::durable::if_present;
use crate::record::synced::SyncPath;
use crate::record::{Kind, MAX_DRAFT_BYTES};

/// What to sync, and how to read it.
pub struct Source {
    pub folder: PathBuf,
    pub collection: String,
    /// Patterns, as in `.gitignore`.
    pub exclude: Vec<String>,
    pub kind: Option<Kind>,
    /// Where the folder is on the web.
    pub link_base: Option<Url>,
}

/// Each of these stops the sync, since files that go unseen would pass for deleted.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("{}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error(transparent)]
    Commons(#[from] crate::client::Error),
}

#[derive(Default)]
pub struct Folder {
    pub lessons: BTreeMap<SyncPath, Lesson>,
    /// The files that should be lessons and cannot be, by their paths in the folder.
    pub faults: Vec<(String, Fault)>,
    /// Those of them that have an address. Their lessons are left as they are.
    pub faulty: BTreeSet<SyncPath>,
    pub skipped: Vec<(String, Skip)>,
}

impl Folder {
    /// The commons is asked only to complete the names that link fields shorten.
    pub fn read(source: &Source, client: &Client) -> Result<Self, FolderError> {
        let mut folder = Self::default();
        for file in folder.walk(source)? {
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

    pub fn has(&self, path: &SyncPath) -> bool {
        self.lessons.contains_key(path) || self.faulty.contains(path)
    }

    /// The paths, within the folder, of the files to read.
    fn walk(&mut self, source: &Source) -> Result<Vec<String>, FolderError> {
        let unreadable = |error| FolderError::Unreadable(source.folder.clone(), error);
        let root = source.folder.canonicalize().map_err(unreadable)?;
        let excluded = source.exclude.iter().map(|pattern| pattern.trim_start_matches("./"));
        let mut walk = Walk {
            repository: root.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&root),
            excluded: Search::from_overrides(excluded, Default::default()),
            ignored: Search::default(),
            files: Vec::new(),
        };
        let above = root.ancestors().skip(1).take_while(|it| it.starts_with(walk.repository));
        above.collect_vec().into_iter().rev().try_for_each(|it| walk.read_gitignore(it))?;
        walk.visit(&root, "", self)?;
        Ok(walk.files)
    }
}

struct Walk<'a> {
    /// The folder itself, if it is in none.
    repository: &'a Path,
    excluded: Search,
    /// The `.gitignore` files read so far. Each speaks only for its own folder.
    ignored: Search,
    files: Vec<String>,
}

impl Walk<'_> {
    fn visit(&mut self, here: &Path, prefix: &str, folder: &mut Folder) -> Result<(), FolderError> {
        let unreadable = |error| FolderError::Unreadable(here.to_owned(), error);
        let mut entries: Vec<_> =
            fs::read_dir(here).and_then(Iterator::collect).map_err(unreadable)?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        self.read_gitignore(here)?;
        for entry in entries {
            let (name, kind) = (entry.file_name(), entry.file_type().map_err(unreadable)?);
            let slash = if kind.is_dir() { "/" } else { "" };
            let file = format!("{prefix}{}{slash}", name.to_string_lossy());
            let skip = self.ruled_out(&entry.path(), &file, kind.is_dir()).or_else(|| {
                match kind.is_file() {
                    true => skipping::by_path(&file),
                    false => (!kind.is_dir()).then_some(Skip::Other),
                }
            });
            match skip {
                Some(why) => folder.skipped.push((file, why)),
                None if name.to_str().is_none() => folder.faults.push((file, Fault::NameNotText)),
                None if kind.is_dir() => self.visit(&entry.path(), &file, folder)?,
                None => self.files.push(file),
            }
        }
        Ok(())
    }

    /// `file` is the path within the folder.
    fn ruled_out(&self, path: &Path, file: &str, is_folder: bool) -> Option<Skip> {
        let names = |rules: &Search, path: &[u8]| {
            let rule =
                rules.pattern_matching_relative_path(path.into(), Some(is_folder), Case::Sensitive);
            rule.is_some_and(|rule| !rule.pattern.is_negative())
        };
        if names(&self.excluded, file.trim_end_matches('/').as_bytes()) {
            return Some(Skip::Excluded);
        }
        let in_repository = path.strip_prefix(self.repository).ok()?;
        names(&self.ignored, in_repository.as_os_str().as_encoded_bytes()).then_some(Skip::Ignored)
    }

    /// One that cannot be read is an error, since it may be what keeps a report private.
    fn read_gitignore(&mut self, folder: &Path) -> Result<(), FolderError> {
        let file = folder.join(".gitignore");
        let added = if_present(fs::read(&file)).and_then(|rules| {
            let Some(rules) = rules else { return Ok(()) };
            self.ignored.add_patterns_buffer(
                &rules,
                &file,
                Some(self.repository),
                Default::default(),
            )
        });
        added.map_err(|error| FolderError::Unreadable(file, error))
    }
}

/// One byte past the limit at most, which is enough to refuse it.
fn bytes_of(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(file)?.take(MAX_DRAFT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
