use std::io;
use std::path::{Path, PathBuf};

/// Both remember how far the log had come, so deleting one would only bring the other's refusal.
const WENT_BACK: &str = "Acknowledged entries may be lost, so look for a newer copy of the journal. \
     If you went back to a backup on purpose, delete index/ and checkpoint in the data folder";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {source}{}", path.display(), remedy(source))]
    Io { path: PathBuf, source: io::Error },
    #[error("the disk is nearly full; publishing resumes once there is room")]
    NoRoom,
    #[error("a write failed, and the journal has not been recovered yet")]
    NeedsRecovery,
    #[error(
        "{place} is damaged: {why}. Nothing was cut. To recover, put that file back from a backup \
         or a mirror, or run `cairn restore` on an export"
    )]
    Damaged { place: String, why: String },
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
    #[error("{} is in use by another cairn: stop that one, or give another --data", .0.display())]
    InUse(PathBuf),
    #[error("{0}")]
    Unusable(String),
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
