//! Replaces each folder among the arguments with the runnable schemas in it.

use std::path::Path;

use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

use crate::cli::{Failure, input};
use crate::record::MAX_DRAFT_BYTES;

pub fn expand(given: &[String]) -> Result<Vec<String>, Failure> {
    let mut targets = Vec::new();
    for target in given {
        if !Path::new(target).is_dir() {
            targets.push(target.clone());
            continue;
        }
        let found = runnable_files(target)?;
        if found.is_empty() {
            let why = "no .md or .json file in this folder has a sql_handler, so nothing was tried. A plan runs commands, so name it yourself";
            return Err(Failure::refused(why).about(target));
        }
        targets.extend(found);
    }
    Ok(targets)
}

fn runnable_files(folder: &str) -> Result<Vec<String>, Failure> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let path = entry.map_err(Failure::refused)?.into_path();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !path.is_file() || !["md", "markdown", "json"].contains(&extension.as_str()) {
            continue;
        }
        // Search the bytes, and do not parse them, so that a schema with a syntax error fails its
        // trial instead of being skipped.
        let mut bytes = input::bytes(&path, MAX_DRAFT_BYTES)?.to_ascii_lowercase();
        bytes.retain(|byte| !b"\0 -_\"".contains(byte));
        if [b"sqlhandler:", b"sqlhandler="].iter().any(|key| memmem::find(&bytes, *key).is_some()) {
            files.push(path.to_string_lossy().into_owned());
        }
    }
    Ok(files)
}
