//! The file operations that the journal needs. Tests put a disk that fails behind them.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Left free for the index and the catalog, which cope badly with a disk that is quite full.
const RESERVE: u64 = 64 * 1024 * 1024;

/// Tells one file from another of the same name, and one state of it from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// The device and the inode.
    pub identity: (u64, u64),
    pub size: u64,
    pub changed: (i64, i64),
}

impl From<fs::Metadata> for Stamp {
    fn from(file: fs::Metadata) -> Self {
        let (identity, changed) = ((file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()));
        Self { identity, size: file.len(), changed }
    }
}

/// One folder. A change to its names is durable only after [`Disk::sync`].
pub trait Disk: Send + Sync {
    fn path(&self) -> &Path;
    /// Whether the path still leads to the folder that was opened.
    fn is_in_place(&self) -> io::Result<bool>;
    fn list(&self) -> io::Result<Vec<String>>;
    fn stamp(&self, name: &str) -> io::Result<Stamp>;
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
    fn stamp(&self) -> io::Result<Stamp>;
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;

    fn read_all(&self) -> io::Result<Vec<u8>> {
        self.read_at(0, usize::try_from(self.stamp()?.size).map_err(io::Error::other)?)
    }
}

pub struct RealDisk {
    folder: PathBuf,
    /// Held open, so that no other folder can be given its inode.
    opened: File,
    writable: bool,
}

impl RealDisk {
    pub fn open(folder: PathBuf, writable: bool) -> io::Result<Self> {
        Ok(Self { opened: File::open(&folder)?, folder, writable })
    }
}

impl Disk for RealDisk {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn is_in_place(&self) -> io::Result<bool> {
        let (there, opened) =
            (crate::plumbing::durable::if_present(self.stamp("."))?, self.opened.stamp()?);
        Ok(there.is_some_and(|there| there.identity == opened.identity))
    }

    fn stamp(&self, name: &str) -> io::Result<Stamp> {
        fs::metadata(self.folder.join(name)).map(Stamp::from)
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
        self.opened.sync_all()
    }

    fn has_room(&self) -> io::Result<bool> {
        let disk = rustix::fs::statvfs(&self.folder)?;
        let (available, total) = (disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize);
        Ok(available >= RESERVE.min(total / 8))
    }
}

impl DiskFile for File {
    fn stamp(&self) -> io::Result<Stamp> {
        self.metadata().map(Stamp::from)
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
