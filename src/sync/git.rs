//! What Git knows of a folder: which files it tracks.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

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

impl Checkout {
    /// The one whose top this folder is.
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

    fn git(&self, args: &[&str]) -> Command {
        let mut git = Command::new("git");
        // A hook is given these for its own repository, which may be another.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        git.current_dir(&self.top).args(args);
        git
    }

    fn run(&self, git: &mut Command) -> Result<Output, GitError> {
        git.output().map_err(|error| GitError::NotRun(self.top.clone(), error))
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
