//! The records that make a commons agree with a folder. There is no I/O here.
//!
//! A link to a file becomes the name of that file's current version, so the linked file is planned
//! first. The link keeps that name until the linking file itself changes. Otherwise two files that
//! link to each other would be revised for ever.

use std::collections::{BTreeMap, BTreeSet};

use super::lesson::{Fault, Lesson};
use super::lineage::{self, Change, Lineage};
use super::takedowns::Takedowns;
use super::{Folder, Remote};
use crate::client::Letter;
use crate::record::field::MAX_ITEMS;
use crate::record::synced::SyncPath;
use crate::record::{Draft, Name, Record};

pub struct Plan<'a> {
    /// What becomes of each lesson in the folder.
    pub steps: BTreeMap<&'a SyncPath, Step>,
    /// The new versions, in the order in which to publish them.
    pub records: Vec<(&'a SyncPath, Record)>,
    /// The current lessons whose files are gone.
    pub orphans: Vec<&'a Record>,
}

pub enum Step {
    Keep(Name),
    Publish(Name, Change),
    Fail(Fault),
}

struct Planner<'a> {
    folder: &'a Folder,
    remote: &'a Remote,
    lineages: BTreeMap<&'a SyncPath, Lineage>,
    /// Each file's current version, as of the records planned so far.
    latest: BTreeMap<&'a SyncPath, Name>,
    unsettled: BTreeSet<&'a SyncPath>,
    plan: Plan<'a>,
}

impl<'a> Plan<'a> {
    pub fn new(folder: &'a Folder, remote: &'a Remote) -> Self {
        let lineages = lineage::trace(folder, remote);
        let latest = |path| Some((path, remote.current(path).last()?.record.name()));
        let mut planner = Planner {
            folder,
            remote,
            lineages: lineages.of,
            latest: remote.versions.keys().filter(|it| folder.has(it)).filter_map(latest).collect(),
            unsettled: BTreeSet::new(),
            plan: Self { steps: BTreeMap::new(), records: Vec::new(), orphans: lineages.orphans },
        };
        for (path, lesson) in &folder.lessons {
            match (planner.check_links(lesson), planner.unchanged(path, lesson)) {
                (Err(fault), _) => planner.settle(path, Step::Fail(fault)),
                (Ok(()), Some(name)) => planner.settle(path, Step::Keep(name)),
                (Ok(()), None) => _ = planner.unsettled.insert(path),
            }
        }
        while !planner.unsettled.is_empty() {
            planner.advance();
        }
        planner.plan
    }
}

impl<'a> Planner<'a> {
    fn check_links(&self, lesson: &Lesson) -> Result<(), Fault> {
        if let Some((field, target)) = lesson.links.iter().find(|(_, to)| !self.folder.has(to)) {
            return Err(Fault::NoSuchFile(field, target.file().to_owned()));
        }
        match lesson.replaces.iter().find(|from| self.folder.has(from)) {
            Some(from) => Err(Fault::StillThere(from.file().to_owned())),
            None => Ok(()),
        }
    }

    /// The name of the file's current version, if it has exactly one and the file has not changed
    /// since.
    fn unchanged(&self, path: &SyncPath, lesson: &Lesson) -> Option<Name> {
        if self.lineages[path].change != Change::Edited {
            return None;
        }
        let current = &self.remote.current(path).next()?.record;
        let naming = |field, target| {
            current.names(field).filter(move |name| self.remote.paths.get(name) == Some(target))
        };
        let mut draft =
            adding(Draft::from(&lesson.base), "supersedes", current.names("supersedes"));
        for (field, target) in &lesson.links {
            naming(field, target).next()?;
            draft = adding(draft, field, naming(field, target));
        }
        let draft = draft.with("synced_commit", current.get("synced_commit").unwrap_or_default());
        let same = adding(draft, "related", naming("related", path)).normalise().ok()?;
        (same.name() == current.name()).then(|| current.name())
    }

    /// Settles at least one file, or gives one its first version.
    fn advance(&mut self) {
        let targets = |path: &SyncPath| self.folder.lessons[path].links.iter().map(|(_, to)| to);
        let unsettled = || self.unsettled.iter().copied();
        let is_ready = |path: &&SyncPath| targets(path).all(|to| !self.unsettled.contains(to));
        let ready: Vec<_> = unsettled().filter(is_ready).collect();
        if !ready.is_empty() {
            return ready.into_iter().for_each(|path| self.finish(path));
        }
        // The links form a cycle. Finish a file whose targets all have some version already, and
        // link to those versions.
        let lacks_a_version = |to| self.unsettled.contains(to) && !self.latest.contains_key(to);
        if let Some(path) = unsettled().find(|path| !targets(path).any(lacks_a_version)) {
            return self.finish(path);
        }
        // No file in the cycle can be finished, because a record cannot hold its own hash. So
        // publish one file without those links, and revise it once its targets have versions.
        let awaited = unsettled().flat_map(targets).filter(|to| lacks_a_version(to)).min();
        let path = awaited.expect("each unsettled file links to one that lacks a version");
        if let Err(fault) = self.publish(path) {
            self.settle(path, Step::Fail(fault));
        }
    }

    fn finish(&mut self, path: &'a SyncPath) {
        let mut links = self.folder.lessons[path].links.iter();
        let published = match links.find(|(_, to)| !self.latest.contains_key(to)) {
            Some((field, to)) => Err(Fault::FaultyTarget(field, to.file().to_owned())),
            None => self.publish(path),
        };
        let change = self.lineages[path].change.clone();
        self.settle(path, published.map_or_else(Step::Fail, |name| Step::Publish(name, change)));
    }

    /// Plans a version with the links that can be made so far.
    fn publish(&mut self, path: &'a SyncPath) -> Result<Name, Fault> {
        let (lesson, lineage) = (&self.folder.lessons[path], &self.lineages[path]);
        let mut draft = Draft::from(&lesson.base);
        for (field, target) in &lesson.links {
            draft = adding(draft, field, self.latest.get(target).copied());
        }
        Takedowns { folder: self.folder, remote: self.remote }.check(path, &draft, lineage)?;
        let room = MAX_ITEMS - lesson.base.list("supersedes").len();
        let draft = adding(draft, "supersedes", lineage.earlier.iter().copied().take(room));
        let record = self.folder.stamp(adding(draft, "related", lineage.moved_on)).normalise()?;
        Letter::screen(&record)?;

        let name = record.name();
        let change = lineage.change.clone();
        self.lineages.insert(path, Lineage { change, earlier: vec![name], moved_on: None });
        self.latest.insert(path, name);
        self.plan.records.push((path, record));
        Ok(name)
    }

    fn settle(&mut self, path: &'a SyncPath, step: Step) {
        self.unsettled.remove(path);
        self.plan.steps.insert(path, step);
    }
}

pub(super) fn adding(draft: Draft, field: &str, names: impl IntoIterator<Item = Name>) -> Draft {
    names.into_iter().fold(draft, |draft, name| draft.adding(field, name.to_string()))
}
