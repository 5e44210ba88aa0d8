//! Restores a commons. The entries go into a staging folder that no server reads, and are moved
//! into place only after the last one is verified. A restore that fails or is killed can be run
//! again.

use std::fs;
use std::path::Path;

use crate::client::Error;
use crate::client::audit::{AuditError, Report, Source};
use crate::identity::Key;
use crate::log::{LogKey, SignedPolicy};
use crate::plumbing::durable::{self, if_present};
use crate::record::Name;
use crate::store::folder::Folder;
use crate::store::journal::postgres::{Pool, PostgresJournal};
use crate::store::journal::{Appended, Journal};
use crate::store::{AtPath, Store, StoreError, UNKNOWN_POLICY, repair};
use crate::wire::FeedItem;

/// The staging folder. It is inside the data folder, because that may be a mount point or the only
/// writable place.
const STAGING: &str = "restoring";

pub fn restore(
    source: Source,
    folder: &Folder,
    moderators: &[Key],
    progress: impl Fn(u64),
) -> Result<Report, AuditError> {
    let _lock = folder.lock().map_err(Error::from)?;
    if folder.journal().exists() {
        let why = "already holds a commons: restore into another folder, or move journal/ away";
        return Err(Error::Unverified(format!("{} {why}", folder.path.display())).into());
    }
    if source.policy.as_ref().is_none_or(|policy| policy.private) {
        folder.keep_from_other_users().map_err(Error::from)?;
    }
    let staging = Folder::at(folder.path.join(STAGING));
    remove(&staging.path).map_err(Error::from)?;
    let restored = fill(source, &staging, folder.database.as_deref(), moderators, progress)
        .and_then(|report| Ok(install(&staging, folder).map(|()| report).map_err(Error::from)?));
    let cleared = remove(&staging.path).map_err(Error::from);
    restored.and_then(|report| Ok(cleared.map(|()| report)?))
}

/// What would be lost by restoring an export into a folder that has served a longer log.
pub struct Loss {
    /// How many entries the folder has seen.
    pub served: u64,
    /// Records in the export that were taken down since.
    pub taken_down: Vec<Name>,
}

/// `None` if nothing is known to be lost. This is only for a warning, so read errors are ignored.
pub fn lost_by_restoring(source: &Source, folder: &Folder) -> Option<Loss> {
    let _lock = folder.index().exists().then(|| folder.lock().ok())??;
    let saved = folder.saved_checkpoint(&source.log_key).ok()??.size();
    let indexed = repair::remembered(&folder.index()).ok().flatten().map_or(0, |it| it.size);
    let taken_down = repair::taken_down_since(&folder.index(), source.size).unwrap_or_default();
    Some(Loss { served: saved.max(indexed), taken_down }).filter(|it| it.served > source.size)
}

fn fill(
    source: Source,
    staging: &Folder,
    database: Option<&str>,
    moderators: &[Key],
    progress: impl Fn(u64),
) -> Result<Report, AuditError> {
    let store = begin(staging, database, &source.log_key).map_err(Error::from)?;
    let policy = source.policy.as_ref().map_or(UNKNOWN_POLICY, SignedPolicy::as_str);
    store.journal().replace_policy(None, Some(policy)).map_err(Error::from)?;
    let checkpoint = source.checkpoint.clone();
    let report = source.audit(moderators, |items| {
        progress(items.len() as u64);
        Ok(append(&store, items)?)
    })?;
    let saved = checkpoint.iter().try_for_each(|checkpoint| staging.save_checkpoint(checkpoint));
    saved.and_then(|()| store.flush()).map_err(Error::from)?;
    Ok(report)
}

fn begin(staging: &Folder, database: Option<&str>, log_key: &LogKey) -> Result<Store, StoreError> {
    let journal: Box<dyn Journal> = match database {
        None => staging.open_journal(|| Ok::<_, StoreError>(log_key.clone()))?,
        Some(url) => {
            let pool = Pool::new(url)?;
            pool.begin_restore(log_key)?;
            Box::new(PostgresJournal::new(pool, log_key.clone()))
        }
    };
    Store::open(journal, staging.index(), None)
}

fn append(store: &Store, items: Vec<FeedItem>) -> Result<(), StoreError> {
    let raced = || StoreError::Unusable("another restore is writing to this database".into());
    let mut batch = store.batch()?;
    if items.first().is_some_and(|first| first.entry.index != batch.next_index()) {
        return Err(raced());
    }
    items.into_iter().try_for_each(|item| batch.push(item))?;
    if store.commit(batch)? == Appended::Durably { Ok(()) } else { Err(raced()) }
}

fn install(staging: &Folder, folder: &Folder) -> Result<(), StoreError> {
    let take = |name| fs::rename(staging.path.join(name), folder.path.join(name)).at(&folder.path);
    // The index and the catalog of an earlier journal may hold text that has since been taken down.
    remove(&folder.index())?;
    remove(&folder.catalog())?;
    take("checkpoint")?;
    durable::sync_folder(&folder.path).at(&folder.path)?;
    // The commit point. A crash after it leaves a commons whose index is rebuilt.
    match &folder.database {
        None => take("journal")?,
        Some(url) => Pool::new(url)?.finish_restore()?,
    }
    take("index")?;
    durable::sync_folder(&folder.path).at(&folder.path)
}

fn remove(folder: &Path) -> Result<(), StoreError> {
    if_present(fs::remove_dir_all(folder)).at(folder).map(drop)
}
