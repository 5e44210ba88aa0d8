//! The folder where the client keeps its state.
//!
//! ```text
//! profiles/<fingerprint>.json   what to declare to a commons that does not know the key
//! servers/<address>/
//!     pin                       the log's key, and the last checkpoint seen
//!     evidence/                 checkpoints that contradict each other
//!     outbox/ dead/ receipts/
//!     watches/                  how far each watch has come
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use super::Error;
use crate::identity::Key;
use crate::plumbing::durable::{self, if_present};
use crate::record::{Name, Record};

#[derive(Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The folder for one commons. Its name is a readable form of the address, plus a hash that
    /// makes it unique.
    pub fn server(&self, address: &str) -> PathBuf {
        let place = address.split_once("://").map_or(address, |(_, place)| place);
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
        let readable: String = place.chars().map(plain).take(64).collect();
        self.0.join("servers").join(format!("{readable}-{}", Name::of(address.as_bytes()).short()))
    }

    pub fn servers(&self) -> Result<Vec<PathBuf>, Error> {
        list(&self.0.join("servers"))
    }

    pub fn profile(&self, key: Key) -> Result<Option<Record>, Error> {
        let path = self.profile_file(key);
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes);
        read(&path)?.map(parse).transpose().map_err(|why| Error::unverified(path.display(), why))
    }

    pub fn save_profile(&self, key: Key, profile: &Record) -> Result<(), Error> {
        let path = self.profile_file(key);
        durable::replace(&path, profile.as_bytes()).map_err(Error::at(&path))
    }

    fn profile_file(&self, key: Key) -> PathBuf {
        self.0.join("profiles").join(format!("{}.json", key.fingerprint()))
    }
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    if_present(fs::read(path)).map_err(Error::at(path))
}

/// The files in a folder. Hidden files are unfinished writes, and are left out.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = Vec::new();
    for file in if_present(fs::read_dir(folder)).map_err(Error::at(folder))?.into_iter().flatten() {
        let file = file.map_err(Error::at(folder))?;
        if !file.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(file.path());
        }
    }
    Ok(paths)
}
