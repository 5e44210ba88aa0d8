use std::io;
use std::path::{Path, PathBuf};

/// The index and the checkpoint each remember how far the log had come, so an operator who deleted
/// one would only meet the other's refusal.
const WENT_BACK: &str = "Acknowledged entries are missing: get them from a mirror, an export or a \
     newer backup with `cairn repair --from SOURCE`. If there is none, and you went back on purpose, \
     delete index/ and checkpoint in the data folder";
const REPAIR: &str = "Nothing was cut. To mend it from a mirror, an export or a backup, stop the \
     server and run `cairn repair --from SOURCE`";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {source}{}", path.display(), remedy(source))]
    Io { path: PathBuf, source: io::Error },
    #[error("the disk is nearly full; publishing resumes once there is room")]
    NoRoom,
    /// See [`Effort`](super::Effort).
    #[error("the read was stopped")]
    Stopped,
    #[error("a write failed, and the journal has not been recovered yet")]
    NeedsRecovery,
    #[error("{place} is damaged: {why}. {REPAIR}")]
    Damaged { place: String, why: String },
    /// The lines around it can still be read.
    #[error("{place} is damaged: {why}. {REPAIR}")]
    DamagedLine { index: u64, place: String, why: String },
    #[error("{} was replaced, changed or removed while the server was using it", .0.display())]
    FileDisplaced(PathBuf),
    #[error(
        "{} was moved, replaced or deleted while the server was using it. Move it back. If it is \
         gone, a running server holds the only copy: before you stop it, run `cairn export --server`",
        .0.display()
    )]
    FolderDisplaced(PathBuf),
    #[error(
        "the index is ahead of the journal: it has seen {known} entries, and the journal lacks or \
         differs in the last of them. {WENT_BACK}"
    )]
    IndexAhead { known: u64 },
    #[error(
        "the saved checkpoint is ahead of the journal: the log has signed {signed} entries, and the \
         journal lacks or differs in some of them. {WENT_BACK}"
    )]
    CheckpointAhead { signed: u64 },
    #[error(
        "{0}. Check --data and --database; to use this folder all the same, delete index/ and \
         checkpoint in it"
    )]
    Foreign(String),
    #[error("the index failed: {0}")]
    Index(String),
    #[error("the index is being rebuilt")]
    Rebuilding,
    #[error("the catalog failed: {0}")]
    Catalog(Box<dyn std::error::Error + Send + Sync>),
    #[error("PostgreSQL: {0}")]
    Database(String),
    /// The same call may succeed later.
    #[error("could not reach PostgreSQL: {0}")]
    Unreachable(String),
    #[error("PostgreSQL takes no writes: {0}")]
    ReadOnly(String),
    #[error("PostgreSQL's synchronous standby is not confirming commits")]
    Unreplicated,
    #[error("{} is in use by another cairn: stop that one, or give another --data", .0.display())]
    InUse(PathBuf),
    #[error("{0}")]
    Unusable(String),
}

impl StoreError {
    /// The index of the line, if all that is wrong is that one line is damaged.
    pub fn damaged_line(&self) -> Option<u64> {
        match self {
            Self::DamagedLine { index, .. } => Some(*index),
            _ => None,
        }
    }

    pub(super) fn in_line(index: u64, why: &str) -> Self {
        Self::DamagedLine { index, place: format!("the journal at entry {index}"), why: why.into() }
    }
}

/// `None` where the result is that a line is damaged.
pub fn if_whole<T>(result: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match result {
        Err(StoreError::DamagedLine { .. }) => Ok(None),
        result => result.map(Some),
    }
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::PermissionDenied => {
            ". Check its owner: the data folder and all in it must belong to the user who runs \
             cairn, also after a restore or a copy as root"
        }
        _ => "",
    }
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, StoreError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io { path: path.as_ref().to_owned(), source })
    }
}
