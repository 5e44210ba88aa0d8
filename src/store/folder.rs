//! The data folder.
//!
//! ```text
//! journal/     the truth, unless it is kept in PostgreSQL
//! log.key      with the journal, all that a backup needs
//! index/       derived; may be deleted
//! catalog/     derived; may be deleted
//! checkpoint   the latest one saved, which the journal must extend
//! lock         held by the one process that writes here
//! ```

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::journal::Journal;
use super::journal::files::FileJournal;
use super::journal::files::disk::RealDisk;
use super::journal::postgres::{Pool, PostgresJournal};
use super::{AtPath, StoreError};
use crate::durable::{self, if_present};
use crate::identity::Identity;
use crate::log::{Checkpoint, LogKey, LogSigner};

/// Where a commons is kept.
#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    /// The URL of a PostgreSQL database that holds the journal. It may contain a password.
    pub database: Option<String>,
    pub key_file: Option<PathBuf>,
}

impl Folder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), database: None, key_file: None }
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub fn index(&self) -> PathBuf {
        self.path.join("index")
    }

    pub fn catalog(&self) -> PathBuf {
        self.path.join("catalog")
    }

    fn checkpoint(&self) -> PathBuf {
        self.path.join("checkpoint")
    }

    pub fn key_file(&self) -> PathBuf {
        self.key_file.clone().unwrap_or_else(|| self.path.join("log.key"))
    }

    /// Creates the folder if need be, and keeps other processes out until the file is dropped.
    pub fn lock(&self) -> Result<File, StoreError> {
        durable::create_folder(&self.path).at(&self.path)?;
        let path = self.path.join("lock");
        let file = File::create(&path).at(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(self.path.clone())),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }

    /// Opens the journal for writing. If there is none, one is created with the key from `found`.
    pub fn open_journal<E: From<StoreError>>(
        &self,
        found: impl FnOnce() -> Result<LogKey, E>,
    ) -> Result<Box<dyn Journal>, E> {
        let disk = RealDisk { folder: self.journal(), writable: true };
        let embedded = FileJournal::log_key_in(&disk)?;
        let Some(url) = &self.database else {
            let log_key = embedded.map_or_else(
                || {
                    self.check_unused()?;
                    let log_key = found()?;
                    durable::create_folder(&disk.folder).at(&disk.folder)?;
                    FileJournal::create(&disk, &log_key)?;
                    Ok::<_, E>(log_key)
                },
                Ok,
            )?;
            return Ok(Box::new(FileJournal::new(Box::new(disk), log_key)));
        };
        if embedded.is_some() {
            let message = format!(
                "{} holds a journal, and --database names another place for it. To serve this \
                 one, leave out --database. To move it, use `cairn export` and `cairn restore`. \
                 Once it is moved, delete journal/ here: takedowns would not reach it, and serving \
                 it would fork the log",
                self.path.display()
            );
            return Err(StoreError::Unusable(message).into());
        }
        let pool = Pool::connect(url)?;
        if pool.log_key()?.is_none() {
            self.check_unused()?;
            pool.create(&found()?)?;
        }
        Ok(self.in_database(pool)?)
    }

    /// A new journal where a log has been served would be a second history under the same key.
    fn check_unused(&self) -> Result<(), StoreError> {
        if !self.checkpoint().exists() && !self.index().exists() {
            return Ok(());
        }
        let place = if self.database.is_some() { "the database" } else { "it" };
        Err(StoreError::Unusable(format!(
            "{} has the checkpoint or index of a commons, but {place} holds no journal. Give the \
             --database that holds the journal, put journal/ back, or run `cairn restore`. For a \
             new commons, give another --data",
            self.path.display()
        )))
    }

    /// Opens the journal for reading only, whether or not a server is using it.
    pub fn inspect_journal(&self) -> Result<Box<dyn Journal>, StoreError> {
        if let Some(url) = &self.database {
            return self.in_database(Pool::connect(url)?);
        }
        let disk = RealDisk { folder: self.journal(), writable: false };
        let log_key = FileJournal::log_key_in(&disk)?.ok_or_else(|| {
            StoreError::Unusable(format!("{} holds no journal", self.path.display()))
        })?;
        let journal = FileJournal::new(Box::new(disk), log_key);
        journal.inspect()?;
        Ok(Box::new(journal))
    }

    fn in_database(&self, pool: Pool) -> Result<Box<dyn Journal>, StoreError> {
        let empty = || StoreError::Unusable("the database holds no journal".into());
        let log_key = pool.log_key()?.ok_or_else(empty)?;
        Ok(Box::new(PostgresJournal::new(pool, log_key)))
    }

    /// The key for a new log: the one in the key file, which is made if it does not exist.
    pub fn found_log(&self, origin: Option<&str>) -> Result<LogKey, StoreError> {
        let path = self.key_file();
        if !path.exists() {
            match durable::create(&path, Identity::generate().at(&path)?.to_pem().as_bytes()) {
                // Another server that shares the file was quicker.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => result.at(&path)?,
            }
        }
        let key = read_key(&path)?.ok_or(ErrorKind::NotFound.into()).at(&path)?.key();
        let origin = origin.map_or_else(|| format!("cairn/{}", key.fingerprint()), str::to_owned);
        LogKey::new(origin, key)
            .map_err(|_| StoreError::Unusable("the public URL may not contain + or spaces".into()))
    }

    /// `None` if the key file is missing or holds another key. A new key is never made here.
    pub fn signer(&self, log_key: &LogKey) -> Result<Option<LogSigner>, StoreError> {
        Ok(read_key(&self.key_file())?.and_then(|key| LogSigner::new(log_key.clone(), key)))
    }

    pub fn saved_checkpoint(&self, log_key: &LogKey) -> Result<Option<Checkpoint>, StoreError> {
        let path = self.checkpoint();
        let note = if_present(fs::read_to_string(&path)).at(&path)?;
        note.map(|note| Checkpoint::open(&note, log_key)).transpose().map_err(|error| {
            let path = path.display();
            StoreError::Foreign(format!("{path} is damaged or belongs to another log ({error})"))
        })
    }

    pub fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(), StoreError> {
        let path = self.checkpoint();
        durable::replace(&path, checkpoint.as_str().as_bytes()).at(&path)
    }
}

fn read_key(path: &Path) -> Result<Option<Identity>, StoreError> {
    let pem = if_present(fs::read_to_string(path)).at(path)?;
    pem.map(|pem| Identity::from_pem(&pem))
        .transpose()
        .map_err(|error| StoreError::Unusable(format!("{}: {error}", path.display())))
}
