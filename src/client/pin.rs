//! Remembering a log, so that it cannot later show another key or another history.

use std::fs::File;
use std::path::{Path, PathBuf};

use tlog_tiles::Hash;

use super::site::{Checkpoints, Prover, Site};
use super::{Client, Error, Home, home};
use crate::log::{Checkpoint, LogKey};
use crate::plumbing::durable;
use crate::record::Name;

const PIN_FILE: &str = "pin";

impl Client {
    /// The log's key and latest checkpoint, which must extend the last one seen here.
    pub fn checkpoint(&self) -> Result<(LogKey, Checkpoint), Error> {
        self.checkpoint_covering(0)
    }

    /// Like `checkpoint`, but waits a few seconds for one that covers `size` entries. If none
    /// comes, it returns the latest.
    pub(super) fn checkpoint_covering(&self, size: u64) -> Result<(LogKey, Checkpoint), Error> {
        let (folder, site) = (self.folder(), self.site());
        // Hold the lock until the end. Otherwise another process could save a newer checkpoint
        // meanwhile, and ours would look like a rollback.
        let _lock = lock(&folder)?;
        let path = folder.join(PIN_FILE);
        let wanted = |key: &LogKey| self.expected_key.as_ref().is_none_or(|wanted| wanted == key);
        let (pinned, seen) = read(&path)?.filter(|(key, _)| wanted(key)).unzip();
        let key = pinned.or(self.expected_key.clone()).map_or_else(|| site.log_key(), Ok)?;
        let size = seen.as_ref().map_or(0, Checkpoint::size).max(size);
        let Checkpoints { latest, stale } = site.checkpoints_until(&key, size)?;
        // The stale checkpoints that were served on the way must belong to the same history too.
        let shorter = stale.iter().filter(|earlier| earlier.size() <= latest.size());
        for earlier in seen.iter().chain(shorter) {
            if let Some(why) = contradiction(&site, &latest, earlier.size(), earlier.root())? {
                let evidence = save_evidence(&folder, &key, earlier, &latest)?;
                return Err(Error::Inconsistent { why, evidence, pin: path });
            }
        }
        if seen.as_ref() != Some(&latest) {
            let pin = format!("{key}\n{}", latest.as_str());
            durable::replace(&path, pin.as_bytes()).map_err(Error::at(&path))?;
        }
        if seen.is_none() {
            self.notice(&format!("pinned the log key of {}: {key}", self.server()));
        }
        Ok((key, latest))
    }
}

impl Home {
    /// The keys of every commons that was verified here.
    pub fn pinned_keys(&self) -> Result<Vec<LogKey>, Error> {
        let mut keys = Vec::new();
        for server in self.servers()? {
            keys.extend(read(&server.join(PIN_FILE))?.map(|(key, _)| key));
        }
        Ok(keys)
    }
}

/// Describes the rollback or fork, if `latest` does not extend the log that had `size` entries and
/// this `root`.
pub fn contradiction(
    site: &Site,
    latest: &Checkpoint,
    size: u64,
    root: Hash,
) -> Result<Option<String>, Error> {
    if latest.size() < size {
        return Ok(Some(format!(
            "rollback: the log had {size} entries, and now has {}, also when asked again. If a \
             cache stands before it, try later",
            latest.size()
        )));
    }
    let forked = Prover::new(site, latest).root_at(size)? != root;
    Ok(forked.then(|| format!("fork: the log's first {size} entries are not what they were")))
}

/// Saves both checkpoints and the key under `folder/evidence`. They prove the conflict even after
/// the server has gone.
pub fn save_evidence(
    folder: &Path,
    key: &LogKey,
    earlier: &Checkpoint,
    later: &Checkpoint,
) -> Result<PathBuf, Error> {
    let both = Name::of([earlier.as_str(), later.as_str()].concat().as_bytes()).short();
    let case = folder.join("evidence").join(format!("{}-{}-{both}", earlier.size(), later.size()));
    let key = format!("{key}\n");
    let files = [("key", key.as_str()), ("earlier", earlier.as_str()), ("later", later.as_str())];
    durable::replace_all(&case, &files).map_err(Error::at(&case))?;
    Ok(case)
}

/// The file holds the key on one line, and then the checkpoint.
fn read(path: &Path) -> Result<Option<(LogKey, Checkpoint)>, Error> {
    let Some(bytes) = home::read(path)? else { return Ok(None) };
    let parse = || {
        let (key, note) = str::from_utf8(&bytes).ok()?.split_once('\n')?;
        let key = key.parse().ok()?;
        Checkpoint::open(note, &key).ok().map(|checkpoint| (key, checkpoint))
    };
    let damaged = || Error::unverified(path.display(), "damaged: delete it to pin the log again");
    parse().map(Some).ok_or_else(damaged)
}

fn lock(folder: &Path) -> Result<File, Error> {
    let path = folder.join("lock");
    let file = durable::create_folder(folder).and_then(|()| File::create(&path));
    file.and_then(|file| file.lock().map(|()| file)).map_err(Error::at(&path))
}
