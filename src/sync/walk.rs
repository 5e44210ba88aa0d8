//! Finds the files in a folder that may be lessons, for both `publish` and `sync`. Publishing
//! cannot be undone, so hidden and ignored files are skipped, and symbolic links are not followed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use itertools::Itertools;

use super::git::{Checkout, GitError, Listing};
use super::skipping::{self, Skip};
use crate::plumbing::durable::if_present;

/// Each of these stops the walk. Otherwise a sync would treat the files that it could not see as
/// deleted.
#[derive(Debug, thiserror::Error)]
pub enum WalkError {
    #[error("{}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error(transparent)]
    Git(#[from] GitError),
}

/// What a folder holds, by paths within it.
#[derive(Default)]
pub struct Walk {
    pub files: Vec<PathBuf>,
    /// A folder's path ends with `/`.
    pub skipped: Vec<(PathBuf, Skip)>,
    /// The checkout that the folder is in.
    pub checkout: Option<Checkout>,
    root: PathBuf,
    excluded: Search,
}

/// What one repository ignores. Its rules do not reach into a submodule.
struct Repository {
    top: PathBuf,
    /// The `.gitignore` files read so far, which count in an unpacked archive too.
    rules: Search,
    listing: Listing,
}

impl Walk {
    /// `exclude` has patterns, as in `.gitignore`.
    pub fn of(folder: &Path, exclude: &[String]) -> Result<Self, WalkError> {
        let root =
            folder.canonicalize().map_err(|error| WalkError::Unreadable(folder.into(), error))?;
        let top = root.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&root);
        let excluded = exclude.iter().map(|pattern| pattern.trim_start_matches("./"));
        let mut walk = Self {
            checkout: Checkout::at(top),
            root: root.clone(),
            excluded: Search::from_overrides(excluded, Default::default()),
            ..Self::default()
        };
        let mut repository = walk.enter(top, &root)?;
        let above = root.ancestors().skip(1).take_while(|it| it.starts_with(top)).collect_vec();
        above.into_iter().rev().try_for_each(|it| repository.read_gitignore(it))?;
        walk.visit(&root, &mut repository, false)?;
        Ok(walk)
    }

    /// `folder` is the part of the repository that will be walked.
    fn enter(&mut self, top: &Path, folder: &Path) -> Result<Repository, WalkError> {
        let listing = Checkout::at(top).map(|it| it.list(folder)).transpose()?.unwrap_or_default();
        for path in listing.absent.iter().filter_map(|it| it.strip_prefix(&self.root).ok()) {
            self.skipped.push((path.to_owned(), Skip::NotCheckedOut));
        }
        Ok(Repository { top: top.to_owned(), rules: Search::default(), listing })
    }

    /// An ignored folder is visited only if Git tracks some file in it.
    fn visit(
        &mut self,
        here: &Path,
        repository: &mut Repository,
        is_ignored: bool,
    ) -> Result<(), WalkError> {
        let unreadable = |error| WalkError::Unreadable(here.to_owned(), error);
        let mut entries: Vec<_> =
            fs::read_dir(here).and_then(Iterator::collect).map_err(unreadable)?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        repository.read_gitignore(here)?;
        for entry in entries {
            let (path, kind) = (entry.path(), entry.file_type().map_err(unreadable)?);
            let file = path.strip_prefix(&self.root).unwrap_or(&path);
            let is_ignored = is_ignored || repository.ignores(&path, kind.is_dir());
            let skip = if matches_rules(&self.excluded, file, kind.is_dir()) {
                Some(Skip::Excluded)
            } else if is_ignored && !repository.listing.tracks(&path) {
                Some(Skip::Ignored)
            } else if kind.is_file() {
                skipping::by_path(&file.to_string_lossy())
            } else {
                (!kind.is_dir()).then_some(Skip::Other)
            };
            match skip {
                Some(why) if kind.is_dir() => self.skipped.push((file.join(""), why)),
                Some(why) => self.skipped.push((file.to_owned(), why)),
                None if !kind.is_dir() => self.files.push(file.to_owned()),
                None if Checkout::at(&path).is_some() => {
                    let mut submodule = self.enter(&path, &path)?;
                    self.visit(&path, &mut submodule, false)?;
                }
                None => self.visit(&path, repository, is_ignored)?,
            }
        }
        Ok(())
    }
}

impl Repository {
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.listing.ignored.contains(path)
            || path
                .strip_prefix(&self.top)
                .is_ok_and(|path| matches_rules(&self.rules, path, is_folder))
    }

    /// A `.gitignore` that cannot be read is an error, since it may be what keeps a report private.
    fn read_gitignore(&mut self, folder: &Path) -> Result<(), WalkError> {
        let file = folder.join(".gitignore");
        let added = if_present(fs::read(&file)).and_then(|rules| {
            let Some(rules) = rules else { return Ok(()) };
            self.rules.add_patterns_buffer(&rules, &file, Some(&self.top), Default::default())
        });
        added.map_err(|error| WalkError::Unreadable(file, error))
    }
}

fn matches_rules(rules: &Search, path: &Path, is_folder: bool) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    let rule = rules.pattern_matching_relative_path(path.into(), Some(is_folder), Case::Sensitive);
    rule.is_some_and(|rule| !rule.pattern.is_negative())
}
