//! An argument that names a whole copy of a commons: a URL, a folder, a database or an export.

use std::path::{Path, PathBuf};

use super::{Failure, Options, input, target};
use crate::backup;
use crate::client::audit::Source;
use crate::client::site::Site;
use crate::client::{Client, Error};
use crate::store::folder::Folder;

pub enum CommonsCopy {
    /// A commons, a mirror or a static site.
    Served(Box<Client>),
    SiteFolder(PathBuf),
    /// A data folder, or a copy of its `journal/`.
    DataFolder(PathBuf),
    Database(String),
    /// A file, or standard input.
    Export(PathBuf),
}

impl CommonsCopy {
    pub fn named(text: &str, options: &Options) -> Result<Self, Failure> {
        let path = Path::new(text);
        let is_missing = !input::is_stdin(path) && path.try_exists().is_ok_and(|exists| !exists);
        let is_pairs = ["host=", "dbname=", "service="].iter().any(|name| text.contains(name));
        Ok(if target::is_url(text) {
            Self::Served(options.client_of(text)?.into())
        } else if ["postgres://", "postgresql://"].iter().any(|it| text.starts_with(it))
            || is_missing && is_pairs
        {
            Self::Database(text.to_owned())
        } else if is_missing {
            let why =
                "no such file or folder. If it is an address, put http:// or https:// before it";
            return Err(Failure::refused(why).about(text));
        } else if path.join("log/key").is_file() {
            Self::SiteFolder(path.to_owned())
        } else if path.is_dir() {
            Self::DataFolder(path.to_owned())
        } else {
            Self::Export(path.to_owned())
        })
    }

    /// Opens the copy at its present size.
    pub fn open(&self) -> Result<Source, Error> {
        match self {
            Self::Served(client) => served(client),
            Self::SiteFolder(path) => {
                let site = Site::Folder(path.clone());
                let log_key = site.log_key()?;
                let checkpoint = site.checkpoint(&log_key)?;
                Source::site(site, log_key, checkpoint)
            }
            Self::DataFolder(path) => backup::as_stored(&Folder::at(path)),
            Self::Database(url) => {
                // A database has no folder, and so no saved checkpoint.
                let empty = tempfile::tempdir().map_err(Error::at(&std::env::temp_dir()))?;
                backup::as_stored(&Folder {
                    database: Some(url.clone()),
                    ..Folder::at(empty.path())
                })
            }
            Self::Export(path) => export_file(path),
        }
    }
}

/// The commons at its latest checkpoint, which must extend the pinned one.
pub fn served(client: &Client) -> Result<Source, Error> {
    let (log_key, checkpoint) = client.checkpoint()?;
    Source::site(client.site(), log_key, checkpoint)
}

pub fn export_file(path: &Path) -> Result<Source, Error> {
    let label = input::label(path);
    Source::export(input::open(path).map_err(Error::at(path))?, Path::new(&label))
}
