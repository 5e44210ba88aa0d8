//! Small files that must be whole or absent after a crash.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Replaces the file, or creates it. It is readable by its owner alone.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    staged(path, bytes)?.persist(path)?;
    sync_folder(parent(path))
}

/// Like [`replace`] for each named file, with one sync of the folder.
pub fn replace_all(
    folder: &Path,
    files: &[(impl AsRef<Path> + Sync, impl AsRef<[u8]> + Sync)],
) -> io::Result<()> {
    /// Files are written in parallel, because the file system can then commit their syncs together.
    const WRITERS: usize = 16;

    if files.is_empty() {
        return Ok(());
    }
    std::thread::scope(|threads| {
        let writers = files.chunks(files.len().div_ceil(WRITERS)).map(|share| {
            threads.spawn(move || {
                share.iter().try_for_each(|(name, bytes)| {
                    let path = folder.join(name);
                    staged(&path, bytes.as_ref())?.persist(path).map(drop).map_err(io::Error::from)
                })
            })
        });
        let writers: Vec<_> = writers.collect();
        writers.into_iter().try_for_each(|writer| writer.join().expect("writing does not panic"))
    })?;
    sync_folder(folder)
}

/// Like [`replace`], but fails with `AlreadyExists` rather than overwrite.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    staged(path, bytes)?.persist_noclobber(path)?;
    sync_folder(parent(path))
}

/// Creates a folder and those above it, and syncs the name of each one that is new.
pub fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_folder(parent(path))?;
    std::fs::create_dir_all(path)?;
    sync_folder(parent(path))
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    std::fs::File::open(path)?.sync_all()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Turns a "not found" error into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn staged(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    create_folder(parent(path))?;
    let mut file = NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}
