//! What became of each file, for people and as JSON.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::cli::notices::some_of;
use crate::cli::{Failure, output};
use crate::identity::Key;
use crate::record::synced::{SyncPath, Whereabouts};
use crate::record::{Name, Record, credentials};
use crate::sync::{Change, Folder, Plan, Remote, Skip, Source, Step};
use crate::wire::Problem;

pub struct Report<'a> {
    collection: &'a str,
    author: Key,
    server: &'a str,
    dry_run: bool,
    /// Sorted by `path`.
    files: Vec<File>,
    skipped: &'a [(String, Skip)],
}

#[derive(Default, Serialize)]
struct File {
    #[serde(skip)]
    path: Option<SyncPath>,
    file: String,
    outcome: Outcome,
    #[serde(flatten)]
    change: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    occurred: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    New,
    Revised,
    Retracted,
    Unchanged,
    /// Its file is gone, but its lesson stays because `--prune` was not given.
    Deleted,
    #[default]
    Failed,
}

impl<'a> Report<'a> {
    /// The report as it will be if the commons accepts every record.
    pub fn new(
        source: &'a Source,
        folder: &'a Folder,
        remote: &Remote,
        plan: &Plan,
        server: &'a str,
        prune: bool,
        dry_run: bool,
    ) -> Self {
        let (author, mut files) = (remote.author, Vec::new());
        let about = |path: &SyncPath, file: &str, record: &Record| File {
            path: Some(path.clone()),
            file: file.to_owned(),
            url: Some(format!("{server}{}", path.address(author))),
            title: Some(record.title().to_owned()),
            occurred: record.get("occurred").map(str::to_owned),
            ..File::default()
        };
        for (&path, step) in &plan.steps {
            let lesson = &folder.lessons[path];
            let mut file = about(path, &lesson.file, &lesson.base);
            file.warnings.clone_from(&lesson.warnings);
            file.warnings.extend(dead_links(&lesson.base, folder));
            (file.outcome, file.name, file.change) = match step {
                Step::Keep(name) => (Outcome::Unchanged, Some(*name), None),
                Step::Publish(name, Change::Added) => (Outcome::New, Some(*name), None),
                Step::Publish(name, why) => (Outcome::Revised, Some(*name), Some(why.clone())),
                Step::Fail(fault) => {
                    files.push(File::failed(&lesson.file, fault));
                    continue;
                }
            };
            files.push(file);
        }
        let outcome = if prune { Outcome::Retracted } else { Outcome::Deleted };
        for (path, lesson) in plan.orphans.iter().filter_map(|it| Some((it.synced_from()?, it))) {
            files.push(File {
                outcome,
                name: Some(lesson.name()),
                ..about(&path, path.file(), lesson)
            });
        }
        files.extend(folder.faults.iter().map(|(file, fault)| File::failed(file, fault)));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            collection: &source.collection,
            author,
            server,
            dry_run,
            files,
            skipped: &folder.skipped,
        }
    }

    pub fn published(&mut self, path: &SyncPath, name: Name) {
        self.update(path, |file| file.name = Some(name));
    }

    pub fn refused(&mut self, path: &SyncPath, problem: Problem) {
        self.update(path, |file| {
            *file = File { path: Some(path.clone()), ..File::failed(&file.file, &problem) };
        });
    }

    fn update(&mut self, path: &SyncPath, change: impl FnOnce(&mut File)) {
        if let Ok(place) = self.files.binary_search_by(|file| file.path.as_ref().cmp(&Some(path))) {
            change(&mut self.files[place]);
        }
    }

    pub fn conclude(mut self, as_json: bool) -> Result<(), Failure> {
        self.files.sort_by(|a, b| a.file.cmp(&b.file));
        let with = |outcome| self.files.iter().filter(move |file| file.outcome == outcome);
        let [new, revised, retracted, unchanged, failed] = [
            Outcome::New,
            Outcome::Revised,
            Outcome::Retracted,
            Outcome::Unchanged,
            Outcome::Failed,
        ]
        .map(|outcome| with(outcome).count());
        let mut summary =
            format!("{new} new, {revised} revised, {retracted} retracted, {unchanged} unchanged");
        if failed > 0 {
            summary += &format!(", {failed} failed");
        }
        for file in self.files.iter().filter(|file| file.outcome != Outcome::Unchanged) {
            if let Some(line) = file.line().filter(|_| !as_json) {
                output::line(output::inline(&line))?;
            }
            for notice in file.warnings.iter().chain(&file.error) {
                output::notice(output::inline(&format!("{}: {notice}", file.file)));
            }
        }
        let deleted = with(Outcome::Deleted).map(|file| file.file.as_str()).collect_vec();
        if !deleted.is_empty() {
            let these = some_of(&deleted);
            output::notice(format_args!(
                "gone from the folder, and current until you give --prune: {these}"
            ));
        }
        let Self { collection, author, server, dry_run, files, .. } = &self;
        if *dry_run {
            output::notice("this was a dry run: nothing was written");
        } else if new > 0 {
            output::notice(format_args!(
                "each file is at {server}/id/{author}/at/{collection}/PATH"
            ));
        }
        if as_json {
            let skipped =
                self.skipped.iter().map(|(file, why)| json!({"file": file, "reason": why}));
            output::json(&json!({
                "collection": collection, "author": author, "dry_run": dry_run, "summary": summary,
                "new": new, "revised": revised, "retracted": retracted, "unchanged": unchanged,
                "failed": failed, "files": files, "skipped": skipped.collect_vec(),
            }))?;
        } else {
            output::line(summary)?;
        }
        match failed {
            0 => Ok(()),
            _ => Err(Failure::refused(output::count(
                failed,
                "file was not synced",
                "files were not synced",
            ))),
        }
    }
}

impl File {
    /// The title is left out, since the file may have failed for a credential in it.
    fn failed(file: &str, why: &dyn std::fmt::Display) -> Self {
        let error = Some(credentials::redact(&why.to_string()).into_owned());
        Self { file: file.to_owned(), error, ..Self::default() }
    }

    fn line(&self) -> Option<String> {
        let what = match self.outcome {
            Outcome::New => "new",
            Outcome::Revised => "revised",
            Outcome::Retracted => "retracted",
            Outcome::Unchanged | Outcome::Deleted | Outcome::Failed => return None,
        };
        let why = match &self.change {
            None | Some(Change::Added | Change::Edited) => String::new(),
            Some(Change::Renamed { from }) => format!(", renamed from {from}"),
            Some(Change::Restored) => ", which had been withdrawn".into(),
            Some(Change::Adopted) => ", in place of what was published by hand".into(),
            Some(Change::Merged) => ", which had forked".into(),
            Some(Change::Reclaimed) => ", which another key had signed first".into(),
        };
        let date = self.occurred.as_ref().map(|date| format!(" ({date})")).unwrap_or_default();
        Some(format!("{what:9} {}{why}: {}{date}", self.file, self.title.as_ref()?))
    }
}

fn dead_links(lesson: &Record, folder: &Folder) -> Option<String> {
    let from = Whereabouts::of(lesson).filter(|_| lesson.get("link_base").is_none())?;
    let links = lesson.relative_links();
    let is_dead = |link: &&str| !from.targets(link).any(|target| folder.has(&target));
    let dead = links.iter().map(String::as_str).filter(is_dead).collect_vec();
    let these = some_of(&dead);
    (!dead.is_empty()).then(|| format!("give --link-base, or these links lead nowhere: {these}"))
}
