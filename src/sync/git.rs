//! What Git knows of a folder: which files it tracks, and which commit is checked out.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fmt, io};

use crate::record::Record;

const SUBMODULE_MODE: &[u8] = b"160000";

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error(
        "{} is a Git checkout, and git could not be run ({}): install git, or copy the folder out \
         of the checkout", .0.display(), .1
    )]
    NotRun(PathBuf, io::Error),
    #[error("git could not read {}: {}", .0.display(), .1)]
    Failed(PathBuf, String),
}

/// A repository's working tree.
pub struct Checkout {
    top: PathBuf,
}

/// What Git says of the files under one folder, by their whole paths.
#[derive(Default)]
pub struct Listing {
    pub tracked: BTreeSet<PathBuf>,
    /// Untracked files and folders that any rule ignores, this machine's own included.
    pub ignored: BTreeSet<PathBuf>,
    /// Submodules that are not checked out, and files that a sparse checkout leaves out.
    pub absent: Vec<PathBuf>,
}

/// The value of `synced_commit`: a commit's id, and its committer's time.
#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    id: String,
    time: jiff::Timestamp,
}

impl Checkout {
    /// The checkout, if this folder is the top of one.
    pub fn at(folder: &Path) -> Option<Self> {
        let git = folder.join(".git");
        (git.is_file() || git.join("objects").is_dir()).then(|| Self { top: folder.to_owned() })
    }

    /// `folder` is canonical, and within the checkout.
    pub fn list(&self, folder: &Path) -> Result<Listing, GitError> {
        let files = |flags: &[&str]| {
            self.read(
                self.git(&["--literal-pathspecs", "ls-files", "-z"])
                    .args(flags)
                    .arg("--")
                    .arg(folder),
            )
        };
        let whole = |path| self.top.join(OsStr::from_bytes(path));
        let mut listing = Listing::default();
        // Each is like `H 100644 ID 0\tPATH`, with `S` for a file that is left out.
        let staged = files(&["--stage", "-t"])?;
        for line in staged.split(|byte| *byte == 0) {
            let Some(tab) = memchr::memchr(b'\t', line) else { continue };
            let path = whole(&line[tab + 1..]);
            let is_absent = match line[2..].starts_with(SUBMODULE_MODE) {
                true => Self::at(&path).is_none(),
                false => line.starts_with(b"S") && !path.exists(),
            };
            listing.absent.extend(is_absent.then(|| path.clone()));
            listing.tracked.insert(path);
        }
        let ignored = files(&["--others", "--ignored", "--exclude-standard", "--directory"])?;
        listing
            .ignored
            .extend(ignored.split(|byte| *byte == 0).filter(|it| !it.is_empty()).map(whole));
        Ok(listing)
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<Commit>, GitError> {
        if !self.succeeds(&["rev-parse", "--quiet", "--verify", "HEAD"])? {
            return Ok(None);
        }
        let output =
            self.read(&mut self.git(&["rev-list", "--timestamp", "--max-count=1", "HEAD", "--"]))?;
        let output = String::from_utf8_lossy(&output);
        let commit = output.trim().split_once(' ').and_then(|(seconds, id)| {
            let time = jiff::Timestamp::from_second(seconds.parse().ok()?).ok()?;
            Some(Commit { id: id.to_owned(), time })
        });
        commit
            .map(Some)
            .ok_or_else(|| GitError::Failed(self.top.clone(), "HEAD has no time".into()))
    }

    /// Whether `head` comes before `other`. A CI job's clone is often too shallow to have both
    /// commits, and history may have been rewritten. Then their times decide, and a tie counts as
    /// before.
    pub fn is_before(&self, head: &Commit, other: &Commit) -> Result<bool, GitError> {
        let leads_to =
            |a: &Commit, b: &Commit| self.succeeds(&["merge-base", "--is-ancestor", &a.id, &b.id]);
        // Even the shallowest clone knows the ids of its commit's parents.
        let object = self.read(&mut self.git(&["cat-file", "commit", &head.id]))?;
        let object = String::from_utf8_lossy(&object);
        let mut headers = object.lines().take_while(|line| !line.is_empty());
        if headers.any(|line| line.strip_prefix("parent ") == Some(&other.id))
            || leads_to(other, head)?
        {
            return Ok(false);
        }
        Ok(head.time <= other.time || leads_to(head, other)?)
    }

    fn git(&self, args: &[&str]) -> Command {
        let mut git = Command::new("git");
        // Git sets these for a hook, and they may point to another repository.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        git.current_dir(&self.top).args(args);
        git
    }

    fn run(&self, git: &mut Command) -> Result<Output, GitError> {
        git.output().map_err(|error| GitError::NotRun(self.top.clone(), error))
    }

    fn succeeds(&self, args: &[&str]) -> Result<bool, GitError> {
        Ok(self.run(&mut self.git(args))?.status.success())
    }

    fn read(&self, git: &mut Command) -> Result<Vec<u8>, GitError> {
        let Output { status, stdout, stderr } = self.run(git)?;
        let why = || String::from_utf8_lossy(&stderr).trim().to_owned();
        if status.success() { Ok(stdout) } else { Err(GitError::Failed(self.top.clone(), why())) }
    }
}

impl Listing {
    /// Whether this is a tracked file, or a folder that holds one.
    pub fn tracks(&self, path: &Path) -> bool {
        self.tracked.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path))
    }
}

impl Commit {
    /// The commit from which a lesson or a retraction was synced. The id is later passed to git, so
    /// only hex digits are accepted.
    pub fn of(record: &Record) -> Option<Self> {
        let (id, time) = record.get("synced_commit")?.split_once(' ')?;
        let is_id = [40, 64].contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit());
        is_id.then_some(Self { id: id.to_owned(), time: time.parse().ok()? })
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id, self.time)
    }
}
