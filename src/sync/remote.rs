//! What the commons holds for a synced folder. Each name is computed here from its record, but
//! which versions are current is taken on trust.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::Folder;
use super::git::Commit;
use crate::client::http::if_served;
use crate::client::{Client, Error};
use crate::identity::Key;
use crate::record::synced::SyncPath;
use crate::record::{Fingerprints, Name, Record};
use crate::wire::{ErasedLesson, SyncedState, SyncedVersion};

pub struct Remote {
    pub author: Key,
    /// Each path's current versions and its last one, oldest first.
    pub(super) versions: BTreeMap<SyncPath, Vec<SyncedVersion>>,
    pub(super) erased: Vec<ErasedLesson>,
    /// The fingerprints of the lessons in `erased`, where their takedowns have any.
    pub(super) fingerprints: HashMap<Name, Fingerprints>,
    /// The newest version that was synced from a Git checkout.
    last_from_git: Option<Name>,
    /// Where the lessons that current versions link to were synced from.
    pub(super) paths: HashMap<Name, SyncPath>,
    /// The author's current lessons that were never synced, and have the title of some file.
    pub(super) published: Vec<Record>,
    /// For each file that was published by hand exactly as it is now: the current versions of that
    /// lesson.
    pub(super) published_as: BTreeMap<SyncPath, Vec<Name>>,
}

impl Remote {
    pub fn read(client: &Client, key: Key, name: &str, folder: &Folder) -> Result<Self, Error> {
        let mut remote = Self::collection(client, key, name)?;
        if folder.lessons.keys().any(|path| !remote.versions.contains_key(path))
            && remote.find_published(client, folder)?
        {
            // A racing job may have superseded one of them since the collection was read.
            let Self { published, published_as, .. } = remote;
            remote = Self { published, published_as, ..Self::collection(client, key, name)? };
        }
        remote.find_paths(client, folder)?;
        remote.fingerprints =
            client.fingerprints(&remote.erased.iter().map(|it| it.name).collect_vec())?;
        Ok(remote)
    }

    /// Only what was synced under this name.
    pub fn collection(client: &Client, key: Key, name: &str) -> Result<Self, Error> {
        let (mut remote, mut cursor) = (Self::empty(key), 0);
        let mut versions = Vec::new();
        loop {
            let page = client.collection(key, name, cursor)?;
            remote.author = page.author;
            remote.erased.extend(page.erased);
            versions.extend(page.versions);
            match page.next.filter(|next| *next > cursor) {
                Some(next) => cursor = next,
                None => break,
            }
        }
        // A later page may tell of a revision that was made while the earlier ones were read.
        let superseded: HashSet<Name> =
            versions.iter().flat_map(|it| it.record.names("supersedes")).collect();
        for mut version in versions {
            let path = version.record.synced_from().filter(|path| path.collection() == name);
            let path = path.ok_or_else(|| {
                Error::unverified(version.record.name(), "not in this collection")
            })?;
            if superseded.contains(&version.record.name()) {
                version.state = SyncedState::Continued;
            }
            if Commit::of(&version.record).is_some() {
                remote.last_from_git = Some(version.record.name());
            }
            remote.paths.insert(version.record.name(), path.clone());
            remote.versions.entry(path).or_default().push(version);
        }
        Ok(remote)
    }

    fn empty(author: Key) -> Self {
        let (versions, erased, paths, published, published_as) = Default::default();
        let (fingerprints, last_from_git) = Default::default();
        Self {
            author,
            versions,
            erased,
            fingerprints,
            last_from_git,
            paths,
            published,
            published_as,
        }
    }

    /// The commit that last changed the collection, by a new version or by a retraction.
    pub fn last_commit(&self, client: &Client) -> Result<Option<Commit>, Error> {
        let mut last = Vec::from_iter(self.last_from_git.map(|name| client.get(name)).transpose()?);
        if self.versions.values().flatten().any(|it| it.state == SyncedState::Withdrawn) {
            let fleet = self.author.to_string();
            for found in client.list_all(&[("kind", "retraction"), ("fleet", &fleet)])? {
                let subject = found.about.and_then(|about| about.name);
                if found.brief.backing.author().key == self.author
                    && subject.is_some_and(|name| self.paths.contains_key(&name))
                    && let retraction = client.get(found.brief.name)?
                    && Commit::of(retraction.record()).is_some()
                {
                    last.push(retraction);
                    break;
                }
            }
        }
        let last = last.iter().max_by_key(|signed| signed.entries()[0].index);
        Ok(last.and_then(|signed| Commit::of(signed.record())))
    }

    /// The path's current versions. More than one means that its history has forked.
    pub(super) fn current(&self, path: &SyncPath) -> impl Iterator<Item = &SyncedVersion> {
        let versions = self.versions.get(path).into_iter().flatten();
        versions.filter(|version| version.state == SyncedState::Current)
    }

    pub fn count_current(&self) -> usize {
        self.versions.keys().flat_map(|path| self.current(path)).count()
    }

    /// Whether another author signed this current version first.
    pub fn is_held_by_another(&self, name: Name) -> bool {
        let mut current = self.paths.get(&name).into_iter().flat_map(|path| self.current(path));
        current.any(|version| version.record.name() == name && version.held_by_another)
    }

    /// Fills in `published` and `published_as`. Returns whether the author has any current lesson
    /// outside the collection.
    fn find_published(&mut self, client: &Client, folder: &Folder) -> Result<bool, Error> {
        let listed = client.list_all(&[("fleet", &self.author.to_string())])?;
        let others = listed.into_iter().map(|found| found.brief).filter(|brief| {
            brief.backing.author().key == self.author && !self.paths.contains_key(&brief.name)
        });
        let others: HashMap<Name, String> = others.map(|brief| (brief.name, brief.title)).collect();
        if others.is_empty() {
            return Ok(false);
        }
        let readings =
            folder.lessons.values().flat_map(|it| it.as_published.iter().chain([&it.base]));
        let titles: HashSet<&str> = readings.map(Record::title).collect();
        for (name, _) in others.iter().filter(|(_, title)| titles.contains(title.as_str())) {
            self.published.extend(unsynced(client, *name)?);
        }
        for (path, lesson) in &folder.lessons {
            let Some(record) = &lesson.as_published else { continue };
            if self.versions.contains_key(path) {
                continue;
            }
            let described = if_served(client.describe(record.name()))?;
            let own = described.filter(|it| it.backing.author().key == self.author);
            for current in own.into_iter().flat_map(|it| it.current) {
                if unsynced(client, current)?.is_some() {
                    self.published_as.entry(path.clone()).or_default().push(current);
                }
            }
        }
        Ok(true)
    }

    fn find_paths(&mut self, client: &Client, folder: &Folder) -> Result<(), Error> {
        let mut wanted = Vec::new();
        for (path, lesson) in &folder.lessons {
            for version in self.current(path) {
                let links = version.record.links().filter(|(field, _)| *field != "supersedes");
                let unstated = links.filter(|link| !lesson.base.links().contains(link));
                wanted.extend(unstated.map(|(_, name)| name));
            }
        }
        for name in wanted {
            if !self.paths.contains_key(&name) {
                let path = client.record(name)?.and_then(|record| record.synced_from());
                self.paths.extend(path.map(|path| (name, path)));
            }
        }
        Ok(())
    }
}

fn unsynced(client: &Client, name: Name) -> Result<Option<Record>, Error> {
    Ok(client.record(name)?.filter(|record| record.synced_from().is_none()))
}
