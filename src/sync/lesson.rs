//! Reads one file as a lesson, before anything is known of its earlier versions.

use std::io;

use itertools::Itertools;

use super::Source;
use super::skipping::{self, Skip, has_a_lessons_extension};
use crate::client::{self, Client};
use crate::record::field::Type;
use crate::record::report::read_report;
use crate::record::synced::{SyncPath, SyncPathError, escape};
use crate::record::{
    Draft, DraftError, FileError, Kind, Record, fields_lost_without_kind, read_file,
};
use crate::wire::Problem;

pub struct Lesson {
    /// Its path in the folder, as it is spelled there.
    pub file: String,
    /// The record, without its links to other files and without the versions that it will
    /// supersede.
    pub base: Record,
    /// Link fields that name files, with those files. `supersedes` is not among them.
    pub links: Vec<(&'static str, SyncPath)>,
    /// The files that its `supersedes` names.
    pub replaces: Vec<SyncPath>,
    /// What `cairn publish` makes of the same bytes.
    pub as_published: Option<Record>,
    pub warnings: Vec<String>,
    /// It was given to `--release`: the user says that it no longer holds what a moderator took
    /// down.
    pub is_released: bool,
}

pub enum Read {
    Lesson(Box<Lesson>),
    Skipped(Skip),
}

/// Why a file is not synced.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Draft(#[from] DraftError),
    #[error(transparent)]
    Commons(#[from] client::Error),
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("{0}: rename it")]
    Path(#[from] SyncPathError),
    #[error("its name is not UTF-8: rename it")]
    NameNotText,
    #[error("its path differs from another only in spaces or in how accents are stored: rename it")]
    SameAddress,
    #[error(
        "no kind is given, and only a dedup schema has {0}: add `kind: dedup-schema`, or give --kind"
    )]
    NoKind(String),
    #[error("{0} names {1}, which is no other lesson in this folder: give its path from this file")]
    NoSuchFile(&'static str, String),
    #[error("{0} names {1}, which could not be synced: mend that first")]
    FaultyTarget(&'static str, String),
    #[error("supersedes names {0}, which is still in the folder: delete it, or use `related`")]
    StillThere(String),
    #[error(
        "a moderator took this text down: delete the file, or remove what had to go from its text \
         and sync once with --release and the file's path"
    )]
    TakenDown,
    #[error(
        "a moderator took down {0}, and it may still hold what had to go: delete the file, or \
         check it and sync once with --release and the file's path"
    )]
    Held(&'static str),
}

impl Lesson {
    pub fn read(
        bytes: &[u8],
        file: &str,
        path: &SyncPath,
        source: &Source,
        client: &Client,
    ) -> Result<Read, Fault> {
        if let Some(why) = skipping::by_content(file, bytes, source.kind) {
            return Ok(Read::Skipped(why));
        }
        let read = read_report(bytes, source.kind, file)?;
        if read.draft_mark.is_some() {
            return Ok(Read::Skipped(Skip::Draft));
        }
        if read.draft.kind().is_ok_and(|kind| !kind.is_lesson()) {
            return Ok(Read::Skipped(Skip::Other));
        }
        if source.kind.is_none()
            && let Some(fields) = fields_lost_without_kind(bytes)
        {
            return Err(Fault::NoKind(fields));
        }
        let (draft, links) = take_file_links(read.draft, path)?;
        let draft = draft.complete_names(|digits| client.resolve(digits))?;
        let draft =
            draft.with("synced_from", path.as_str()).without("link_base").without("synced_commit");
        let mut base = draft.normalise()?;
        // Set `link_base` only on lessons that have relative links, so that moving the repository
        // revises few lessons.
        if let Some(folder) =
            source.link_base.as_ref().filter(|_| !base.relative_links().is_empty())
        {
            let folder = folder.as_str().trim_end_matches('/');
            base = draft.with("link_base", format!("{folder}/{}", escape(file))).normalise()?;
        }
        let (replaces, links): (Vec<_>, _) = links.into_iter().partition(|it| it.0 == "supersedes");
        let as_published = read_file(bytes, source.kind).ok().and_then(|read| {
            read.draft.complete_names(|digits| client.resolve(digits)).ok()?.normalise().ok()
        });
        Ok(Read::Lesson(Box::new(Self {
            file: file.to_owned(),
            base,
            links,
            replaces: replaces.into_iter().map(|(_, path)| path).collect(),
            as_published,
            warnings: read.notices,
            is_released: source.release.iter().any(|typed| source.refers_to(typed, file)),
        })))
    }
}

type FileLinks = Vec<(&'static str, SyncPath)>;

/// Removes the items that name files from the draft's link fields, and returns them separately.
pub fn take_file_links(mut draft: Draft, path: &SyncPath) -> Result<(Draft, FileLinks), Fault> {
    let is_file = |item: &str| has_a_lessons_extension(item) && !item.contains("://");
    let mut links = Vec::new();
    let fields = draft.kind().into_iter().flat_map(Kind::fields);
    for field in fields.filter(|field| field.holds == Type::Name) {
        let items = draft.given(field.name).iter().flat_map(|text| items_in(text));
        let (files, names): (Vec<_>, Vec<_>) = items.partition(|item| is_file(item));
        if files.is_empty() {
            continue;
        }
        draft = draft.without(field.name);
        draft = names.into_iter().fold(draft, |draft, name| draft.adding(field.name, name));
        for file in files {
            let target = path.join(&file).filter(|target| target != path);
            links.push((field.name, target.ok_or(Fault::NoSuchFile(field.name, file))?));
        }
    }
    Ok((draft, links))
}

/// Splits a list at its commas, except for a comma within a file's name.
fn items_in(text: &str) -> Vec<String> {
    let is_whole = |item: &str| {
        let is_name = item.len() >= 8 && item.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_name || item.is_empty() || item.contains("://") || has_a_lessons_extension(item)
    };
    let joined = |line: &str| {
        let parts = line.split(',').map(str::to_owned);
        let join =
            |a: String, b| if is_whole(a.trim()) { Err((a, b)) } else { Ok(format!("{a},{b}")) };
        parts.coalesce(join).map(|item| item.trim().to_owned()).collect_vec()
    };
    text.lines().flat_map(joined).collect()
}
