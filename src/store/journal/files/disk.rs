//! The file operations that the journal needs. Tests put a disk that fails behind them.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Left free for the index and the catalog, which cope badly with a disk that is quite full.
const RESERVE: u64 = 64 * 1024 * 1024;

/// One folder. A change to its names is durable only after [`Disk::sync`].
pub trait Disk: Send + Sync {
    fn path(&self) -> &Path;
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Creates an empty file, in place of any other with that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    fn has_room(&self) -> io::Result<bool>;

    /// Replaces a file so that a crash leaves the old one or the new one.
    fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<Arc<dyn DiskFile>> {
        let file = self.create(STAGING)?;
        file.write_at(bytes, 0)?;
        file.sync()?;
        self.rename(STAGING, name)?;
        self.sync()?;
        Ok(file)
    }
}

/// Where [`Disk::replace`] writes first.
pub const STAGING: &str = "staging.tmp";

/// One file. A change to its bytes is durable only after [`DiskFile::sync`].
pub trait DiskFile: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;

    fn read_all(&self) -> io::Result<Vec<u8>> {
        self.read_at(0, usize::try_from(self.size()?).map_err(io::Error::other)?)
    }
}

pub struct RealDisk {
    pub folder: PathBuf,
    pub writable: bool,
}

impl Disk for RealDisk {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let path = self.folder.join(name);
        Ok(Arc::new(OpenOptions::new().read(true).write(self.writable).open(path)?))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let path = self.folder.join(name);
        Ok(Arc::new(File::options().read(true).write(true).create(true).truncate(true).open(path)?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.folder.join(from), self.folder.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.folder.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        crate::durable::sync_folder(&self.folder)
    }

    fn has_room(&self) -> io::Result<bool> {
        let disk = fs4::statvfs(&self.folder)?;
        Ok(disk.available_space() >= RESERVE.min(disk.total_space() / 8))
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
