//! The folder that a static copy is written in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use maud::Markup;
use walkdir::WalkDir;

use super::SiteError;
use crate::commons::Commons;
use crate::log::{Checkpoint, SignedPolicy};
use crate::plumbing::durable::{if_present, parent};
use crate::store::AtPath;
use crate::templates::Site;

pub struct Files<'a>(&'a Path);

impl<'a> Files<'a> {
    /// Files are replaced and removed here, so the folder must be empty or this commons' own.
    pub fn claim(folder: &'a Path, commons: &Commons) -> Result<Self, SiteError> {
        let log_key = commons.log_key();
        let read = |path| if_present(fs::read_to_string(folder.join(path))).at(folder.join(path));
        let is_visible =
            |file: fs::DirEntry| !file.file_name().as_encoded_bytes().starts_with(b".");
        let files = if_present(fs::read_dir(folder)).at(folder)?;
        let key = format!("{log_key}\n");
        if files.into_iter().flatten().flatten().any(is_visible)
            && read("log/key")? != Some(key.clone())
        {
            return Err(SiteError::Occupied);
        }
        let earlier = read("log/checkpoint")?.map(|note| Checkpoint::open(&note, log_key));
        if earlier.is_some_and(|earlier| !earlier.is_ok_and(|earlier| commons.extends(&earlier))) {
            return Err(SiteError::Diverged);
        }
        let earlier = read("log/policy")?.and_then(|note| SignedPolicy::open(&note, log_key).ok());
        if earlier.is_some_and(|earlier| earlier.is_newer_than(commons.policy().as_ref())) {
            return Err(SiteError::OlderPolicy);
        }
        let files = Self(folder);
        files.put("log/key", key.as_bytes()).map(|()| files)
    }

    /// A web server may be reading, so a file is replaced whole.
    pub fn put(&self, path: &str, bytes: &[u8]) -> Result<(), SiteError> {
        let (path, staged) = (self.0.join(path), self.0.join(".staged"));
        if fs::read(&path).is_ok_and(|held| held == bytes) {
            return Ok(());
        }
        fs::create_dir_all(parent(&path)).at(parent(&path))?;
        Ok(fs::write(&staged, bytes).and_then(|()| fs::rename(&staged, &path)).at(&path)?)
    }

    /// Whether it was there.
    pub fn remove(&self, path: &str) -> Result<bool, SiteError> {
        let path = self.0.join(path);
        Ok(if_present(fs::remove_file(&path)).at(&path)?.is_some())
    }

    /// Removes all under `path` but these pages and the folders that lead to them.
    pub fn keep_only(&self, path: &str, pages: &BTreeSet<PathBuf>) -> Result<(), SiteError> {
        let path = self.0.join(path);
        if !path.exists() {
            return Ok(());
        }
        for found in WalkDir::new(&path).contents_first(true) {
            let found = found.map_err(io::Error::from).at(&path)?.into_path();
            let page = parent(&found).strip_prefix(self.0);
            if !found.is_dir() && !page.is_ok_and(|page| pages.contains(page)) {
                fs::remove_file(&found).at(&found)?;
            } else if found.is_dir() && found.read_dir().at(&found)?.next().is_none() {
                fs::remove_dir(&found).at(&found)?;
            }
        }
        Ok(())
    }

    /// Removes the folders in `path` that `is_wanted` does not know by name.
    pub fn prune(&self, path: &str, is_wanted: impl Fn(&str) -> bool) -> Result<(), SiteError> {
        let path = self.0.join(path);
        for inside in if_present(fs::read_dir(&path)).at(&path)?.into_iter().flatten() {
            let inside = inside.at(&path)?;
            if inside.path().is_dir() && !inside.file_name().to_str().is_some_and(&is_wanted) {
                fs::remove_dir_all(inside.path()).at(inside.path())?;
            }
        }
        Ok(())
    }
}

pub struct Pages<'a> {
    pub files: Files<'a>,
    pub site: Site,
}

impl Pages<'_> {
    /// Links are relative, so that the copy can be hosted under any path.
    pub fn put(&self, place: &str, render: impl FnOnce(&Site) -> Markup) -> Result<(), SiteError> {
        let root = match Path::new(place).iter().count() {
            0 => ".".into(),
            depth => vec![".."; depth].join("/"),
        };
        let page = render(&Site { root, ..self.site.clone() }).into_string();
        self.files.put(&format!("./{place}/index.html"), page.as_bytes())
    }
}
