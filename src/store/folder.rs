//! The data folder.
//!
//! ```text
//! journal/     the truth, unless it is kept in PostgreSQL
//! log.key      with the journal, all that a backup needs
//! index/       derived; may be deleted
//! catalog/     derived; may be deleted
//! checkpoint   the latest one saved, which the journal must extend
//! policy       a copy of the latest one, which an older journal does not undo
//! private      says that this folder was last served with --readers
//! lock         held by the one process that writes here
//! ```

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::journal::Journal;
use super::journal::files::FileJournal;
use super::journal::files::disk::RealDisk;
use super::journal::postgres::{Pool, PostgresJournal};
use super::{AtPath, StoreError, UNKNOWN_POLICY};
use crate::identity::Identity;
use crate::log::{Checkpoint, LogKey, LogSigner};
use crate::plumbing::durable::{self, if_present};

const PRIVATE_MARK: &str = "While this file is here, `cairn serve` needs --readers or --public.\n";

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

    /// Whether it has what a server derives from a journal.
    pub fn has_been_served(&self) -> bool {
        self.checkpoint().exists() || self.index().exists()
    }

    /// A mirror may be private though its origin's policy is not, and earlier releases had no policy.
    pub fn is_marked_private(&self) -> bool {
        self.path.join("private").exists()
    }

    pub fn mark_private(&self, is_private: bool) -> Result<(), StoreError> {
        let mark = self.path.join("private");
        if !is_private {
            return if_present(fs::remove_file(&mark)).at(&mark).map(drop);
        }
        self.keep_from_other_users()?;
        if mark.exists() {
            Ok(())
        } else {
            durable::replace(&mark, PRIVATE_MARK.as_bytes()).at(&mark)
        }
    }

    /// The journal too, since a copy of it keeps its mode.
    pub fn keep_from_other_users(&self) -> Result<(), StoreError> {
        [self.path.clone(), self.journal()].iter().try_for_each(|path| close_to_others(path))
    }

    /// A new folder is its owner's alone.
    pub fn create(&self) -> Result<(), StoreError> {
        create_closed(&self.path)
    }

    /// Creates the folder if need be, and keeps other processes out until the file is dropped.
    pub fn lock(&self) -> Result<File, StoreError> {
        self.create()?;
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
        let embedded = self.files(true)?;
        let Some(url) = &self.database else {
            if let Some(journal) = embedded {
                self.check_not_moved()?;
                return Ok(Box::new(journal));
            }
            self.check_unused()?;
            return Ok(self.scaffold_files(found()?, None)?);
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
        let pool = Pool::new(url)?;
        if pool.log_key()?.is_some() {
            pool.upgrade()?;
        } else {
            self.check_unused()?;
            pool.create(&found()?)?;
        }
        Ok(self.in_database(pool)?)
    }

    /// Opens the journal of this log for writing, even if it has lost files that it cannot do
    /// without.
    pub fn journal_to_repair(&self, log_key: &LogKey) -> Result<Box<dyn Journal>, StoreError> {
        let found = match &self.database {
            Some(url) => return self.in_database(Pool::new(url)?),
            None => match self.files(true) {
                Err(StoreError::Damaged { .. }) => None,
                found => found?.map(|journal| journal.log_key().clone()),
            },
        };
        // Without the header, only the checkpoint says which log this was.
        if found.is_none() && self.saved_checkpoint(log_key)?.is_none() {
            let why = "holds no journal to repair. Check --data, or use `cairn restore`";
            return Err(StoreError::Unusable(format!("{} {why}", self.path.display())));
        }
        self.scaffold_files(found.unwrap_or_else(|| log_key.clone()), Some(UNKNOWN_POLICY))
    }

    /// The journal in this folder, if there is one. Its lines have not been looked for yet.
    pub(super) fn files(&self, writable: bool) -> Result<Option<FileJournal>, StoreError> {
        let disk = if_present(RealDisk::open(self.journal(), writable)).at(self.journal())?;
        let Some(disk) = disk else { return Ok(None) };
        Ok(FileJournal::log_key_in(&disk)?.map(|key| FileJournal::new(Box::new(disk), key)))
    }

    /// `policy` is for the header, if there is none.
    fn scaffold_files(
        &self,
        log_key: LogKey,
        policy: Option<&str>,
    ) -> Result<Box<dyn Journal>, StoreError> {
        let path = self.journal();
        create_closed(&path)?;
        let disk = RealDisk::open(path.clone(), true).at(path)?;
        FileJournal::scaffold(&disk, &log_key, policy)?;
        Ok(Box::new(FileJournal::new(Box::new(disk), log_key)))
    }

    /// A new journal where a log has been served would be a second history under the same key.
    fn check_unused(&self) -> Result<(), StoreError> {
        if !self.has_been_served() {
            return Ok(());
        }
        let place = if self.database.is_some() { "the database" } else { "it" };
        Err(StoreError::Unusable(format!(
            "{} has the checkpoint or index of a commons, but {place} holds no journal. Give the \
             --database that holds the journal, put journal/ back, or run `cairn repair`. For a \
             new commons, give another --data",
            self.path.display()
        )))
    }

    /// Opens the journal for reading only, whether or not a server is using it.
    pub fn inspect_journal(&self) -> Result<Box<dyn Journal>, StoreError> {
        if let Some(url) = &self.database {
            return self.in_database(Pool::new(url)?);
        }
        // A backup may be a copy of journal/ alone, under any name.
        let alone = || -> Result<FileJournal, StoreError> {
            let disk = RealDisk::open(self.path.clone(), false).at(&self.path)?;
            let empty =
                || StoreError::Unusable(format!("{} holds no journal", self.path.display()));
            let log_key = FileJournal::log_key_in(&disk)?.ok_or_else(empty)?;
            Ok(FileJournal::new(Box::new(disk), log_key))
        };
        let journal = self.files(false)?.map_or_else(alone, Ok)?;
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
        // If the folder has been moved, making another would get in the way of moving it back.
        fs::metadata(&self.path).at(&self.path)?;
        let path = self.checkpoint();
        durable::replace(&path, checkpoint.as_str().as_bytes()).at(&path)
    }
}

fn create_closed(path: &Path) -> Result<(), StoreError> {
    if path.is_dir() {
        return Ok(());
    }
    durable::create_folder(path).at(path)?;
    close_to_others(path)
}

fn close_to_others(path: &Path) -> Result<(), StoreError> {
    let Some(folder) = if_present(fs::metadata(path)).at(path)? else { return Ok(()) };
    let mode = folder.permissions().mode();
    match fs::set_permissions(path, fs::Permissions::from_mode(mode & !0o077)) {
        // A mounted volume often belongs to root, and is open only to the server's group.
        Err(error) if mode & 0o007 != 0 => Err(StoreError::Unusable(format!(
            "every user of this machine can open {0}, and cairn cannot change that ({error}). As \
             its owner, run `chmod o= {0}`, or give a --data inside it",
            path.display()
        ))),
        _ => Ok(()),
    }
}

fn read_key(path: &Path) -> Result<Option<Identity>, StoreError> {
    let pem = if_present(fs::read_to_string(path)).at(path)?;
    pem.map(|pem| Identity::from_pem(&pem))
        .transpose()
        .map_err(|error| StoreError::Unusable(format!("{}: {error}", path.display())))
}
