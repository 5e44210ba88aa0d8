//! Decides which earlier lesson each file's new version supersedes: the file's own, that of a
//! deleted file, or one that was published by hand.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use super::renames::pair_up;
use super::{Folder, Remote};
use crate::record::report::read_report;
use crate::record::similarity::VersionFinder;
use crate::record::synced::SyncPath;
use crate::record::{Name, Record};
use crate::wire::SyncedState;

/// Why a file gets a new version.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(tag = "change", rename_all = "kebab-case")]
pub enum Change {
    #[default]
    Added,
    Edited,
    Renamed {
        from: String,
    },
    /// Its lesson had been retracted or taken down.
    Restored,
    /// It had been published, or revised, without syncing.
    Adopted,
    /// It had several current versions.
    Merged,
    /// Another author had signed its version first.
    Reclaimed,
}

#[derive(Default)]
pub struct Lineage {
    pub change: Change,
    /// What a new version supersedes.
    pub earlier: Vec<Name>,
    /// A lesson that was at this path before its file was renamed. The new lesson must not
    /// supersede it, since that would merge two files' histories. But with no link at all, the new
    /// record could equal one of the old ones, and publishing it would be a replay. So the new
    /// lesson names it as `related`.
    pub moved_on: Option<Name>,
}

pub struct Lineages<'a> {
    pub of: BTreeMap<&'a SyncPath, Lineage>,
    /// The current lessons whose files are gone, and whose history no file continues.
    pub orphans: Vec<&'a Record>,
}

pub fn trace<'a>(folder: &'a Folder, remote: &'a Remote) -> Lineages<'a> {
    let gone = remote.versions.keys().filter(|path| !folder.has(path));
    let mut gone: BTreeMap<&SyncPath, Vec<&Record>> = gone
        .map(|path| (path, remote.current(path).map(|it| &*it.record).collect_vec()))
        .filter(|(_, current)| !current.is_empty())
        .collect();
    let mut of: BTreeMap<_, _> = folder.lessons.keys().map(|it| (it, own(it, remote))).collect();
    let renamed = |from: &SyncPath| Change::Renamed { from: from.file().to_owned() };

    for (path, lineage) in &mut of {
        for from in &folder.lessons[*path].replaces {
            let Some(current) = gone.remove(from) else { continue };
            lineage.earlier.extend(current.into_iter().map(Record::name));
            lineage.change = renamed(from);
        }
    }

    let has_no_lesson = |it: &Lineage| matches!(it.change, Change::Added | Change::Restored);
    let without_lesson =
        of.iter().filter(|(_, it)| has_no_lesson(it)).map(|(path, _)| *path).collect_vec();
    let sources = gone.keys().copied().collect_vec();
    let new = without_lesson.iter().map(|path| &folder.lessons[*path].base).collect_vec();
    let newest = gone.values().map(|current| current[current.len() - 1]).collect_vec();
    for (at, from) in pair_up(&new, &newest) {
        let earlier = gone.remove(sources[from]).into_iter().flatten().map(Record::name).collect();
        of.insert(
            without_lesson[at],
            Lineage { change: renamed(sources[from]), earlier, moved_on: None },
        );
    }

    for (path, earlier) in published(folder, remote) {
        if !remote.versions.contains_key(path)
            && let Some(lineage) = of.get_mut(path).filter(|it| it.change == Change::Added)
        {
            *lineage = Lineage { change: Change::Adopted, earlier, moved_on: None };
        }
    }

    // A lesson that some file supersedes by name has been replaced, so it is not an orphan.
    let named: HashSet<Name> =
        folder.lessons.values().flat_map(|lesson| lesson.base.names("supersedes")).collect();
    let orphans = gone.into_values().flatten().filter(|it| !named.contains(&it.name())).collect();
    Lineages { of, orphans }
}

/// The lineage that follows from the earlier versions at this same path.
fn own(path: &SyncPath, remote: &Remote) -> Lineage {
    let continuing = |change, earlier| Lineage { change, earlier, moved_on: None };
    let current = remote.current(path).collect_vec();
    let names = current.iter().map(|version| version.record.name()).collect();
    match (&current[..], remote.versions.get(path).and_then(|all| all.last())) {
        (_, None) => Lineage::default(),
        ([only], _) if only.held_by_another => continuing(Change::Reclaimed, names),
        ([_], _) => continuing(Change::Edited, names),
        ([_, ..], _) => continuing(Change::Merged, names),
        ([], Some(last)) if last.state == SyncedState::Withdrawn => {
            continuing(Change::Restored, vec![last.record.name()])
        }
        ([], Some(last)) if !last.revised_as.is_empty() => {
            continuing(Change::Adopted, last.revised_as.clone())
        }
        ([], Some(last)) => Lineage { moved_on: Some(last.record.name()), ..Lineage::default() },
    }
}

/// Matches each lesson that was published by hand with the one file that is most like it. Files
/// that are synced already are compared too, so that the result is the same before and after a
/// sync.
fn published<'a>(folder: &'a Folder, remote: &Remote) -> BTreeMap<&'a SyncPath, Vec<Name>> {
    let mut owners = BTreeMap::new();
    for path in folder.lessons.keys() {
        for name in remote.published_as.get(path).into_iter().flatten() {
            owners.entry(*name).or_insert(path);
        }
    }
    let (finder, mut candidates) = (VersionFinder::among(remote.published.iter()), Vec::new());
    for (path, lesson) in folder.lessons.iter().filter(|_| !remote.published.is_empty()) {
        let reading = lesson.as_published.as_ref().unwrap_or(&lesson.base);
        for (place, score) in finder.versions_of(reading) {
            let earlier = &remote.published[place];
            let days = || day_in_body(earlier).zip(day_in_body(reading));
            if [reading.title(), lesson.base.title()].contains(&earlier.title())
                && days().is_none_or(|(earlier, now)| earlier == now)
            {
                candidates.push((Reverse(score), path, earlier.name()));
            }
        }
    }
    for (_, path, name) in candidates.into_iter().sorted() {
        owners.entry(name).or_insert(path);
    }
    owners.into_iter().map(|(name, path)| (path, name)).into_group_map().into_iter().collect()
}

/// The date that the body gives. `cairn publish` does not store it, and it may be all that tells
/// apart two reports of a recurring incident.
fn day_in_body(lesson: &Record) -> Option<String> {
    let read = read_report(lesson.get("body")?.as_bytes(), None, "").ok()?;
    read.draft.given("occurred").first().cloned()
}
