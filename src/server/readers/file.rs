//! The readers' tokens, as their file has them now.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use itertools::Itertools;
use parking_lot::Mutex;

use crate::wire::{BadLine, Code, Problem, Token};

/// Two edits within one tick of the file system's clock can leave the same stamp.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub struct Readers {
    file: PathBuf,
    latest: Mutex<Reading>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadersError {
    #[error("the file cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("every user of this machine can read or change the file: run `chmod 600 {}`", .0.display())]
    Exposed(PathBuf),
    #[error(transparent)]
    BadLine(#[from] BadLine),
    #[error("the file holds no token: add one a line, such as from `openssl rand -hex 32`")]
    Empty,
}

struct Reading {
    stamp: Option<Stamp>,
    time: Instant,
    /// Hashes have one length, and BLAKE3's are compared in constant time.
    hashes: Vec<blake3::Hash>,
    faults: Vec<ReadersError>,
}

/// A file's inode, length and time of change.
type Stamp = (u64, u64, i64, i64);

impl Readers {
    /// At the start any fault is refused, since someone is there to mend it.
    pub fn open(file: &Path) -> Result<Self, ReadersError> {
        let mut reading = Reading::of(file);
        if !reading.faults.is_empty() {
            return Err(reading.faults.remove(0));
        }
        Ok(Self { file: file.to_owned(), latest: Mutex::new(reading) })
    }

    pub(super) fn has(&self, offered: &str) -> Result<bool, Problem> {
        let offered = blake3::hash(offered.as_bytes());
        // Every one is compared, so the time does not tell which matched.
        self.with_hashes(|all| all.iter().fold(false, |found, hash| found | (*hash == offered)))
    }

    /// Fails while the file cannot be read.
    pub fn check(&self) -> Result<(), Problem> {
        self.with_hashes(|_| ())
    }

    /// A faulty edit never leaves the earlier tokens in force, for it may have removed one.
    fn with_hashes<T>(&self, look: impl FnOnce(&[blake3::Hash]) -> T) -> Result<T, Problem> {
        let stamp = stamp(&self.file);
        let mut latest = self.latest.lock();
        if stamp != latest.stamp || latest.time.elapsed() > READ_AGAIN_AFTER {
            let reading = tokio::task::block_in_place(|| Reading::of(&self.file));
            reading.log_if_unlike(&latest);
            *latest = reading;
        }
        let fault = match latest.faults[..] {
            [ReadersError::Unreadable(_)] => "cannot be read",
            [ReadersError::Exposed(_)] => "is open to other users",
            _ => return Ok(look(&latest.hashes)),
        };
        let detail = format!("The file of readers' tokens {fault}, so nobody is let in.");
        Err(Problem::new(Code::Unavailable, detail))
    }
}

impl Reading {
    fn of(file: &Path) -> Self {
        // Taken first, so that an edit during the read is noticed by the next request.
        let (stamp, time) = (stamp(file), Instant::now());
        let (mut hashes, mut faults) = (Vec::new(), Vec::new());
        match Token::read_all(file) {
            Err(error) => faults.push(error.into()),
            Ok(_) if fs::metadata(file).is_ok_and(|it| it.mode() & 0o006 != 0) => {
                faults.push(ReadersError::Exposed(file.to_owned()));
            }
            Ok(lines) if lines.is_empty() => faults.push(ReadersError::Empty),
            Ok(lines) => {
                for line in lines {
                    match line {
                        Ok(token) => hashes.push(blake3::hash(token.secret().as_bytes())),
                        Err(bad) => faults.push(bad.into()),
                    }
                }
            }
        }
        Self { stamp, time, hashes, faults }
    }

    fn log_if_unlike(&self, earlier: &Self) {
        let (tokens, faults) = (self.hashes.len(), self.faults.iter().join("; "));
        if self.hashes == earlier.hashes && faults == earlier.faults.iter().join("; ") {
            return;
        }
        if faults.is_empty() {
            tracing::info!(tokens, "read --readers again");
        } else {
            tracing::warn!(tokens, faults, "read --readers again, and only sound lines count");
        }
    }
}

fn stamp(file: &Path) -> Option<Stamp> {
    fs::metadata(file).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
