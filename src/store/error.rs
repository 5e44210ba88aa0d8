use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {source}", path.display())]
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
         differs in the last of them. Acknowledged entries may be lost, so look for a newer copy of \
         the journal. If you went back to a backup on purpose, delete index/ in the data folder"
    )]
    IndexAhead { known: u64 },
    #[error(
        "the index belongs to another log ({0}). Check --data and --database; to use this folder \
         all the same, delete index/ in it"
    )]
    ForeignIndex(String),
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

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, StoreError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io { path: path.as_ref().to_owned(), source })
    }
}
