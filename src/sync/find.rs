//! Finds the lesson that a file was synced as. The lesson's name depends on a path and a history
//! that are not in the file, so it is searched for by title and then compared field by field.

use std::path::Path;

use itertools::Itertools;

use super::lesson::take_file_links;
use crate::client::{Client, Error};
use crate::record::field::Type;
use crate::record::report::read_report;
use crate::record::{Kind, Name, Record};
use crate::wire::Standing;

/// The lesson's name, and what the file holds that the lesson does not.
pub fn find_lesson(
    bytes: &[u8],
    file: &Path,
    kind: Option<Kind>,
    client: &Client,
) -> Result<Option<(Name, Vec<String>)>, Error> {
    let file = file.canonicalize().unwrap_or_default();
    let read = read_report(bytes, kind, &file.to_string_lossy()).ok();
    let Some(title) = read.as_ref().and_then(|read| read.draft.given("title").first()) else {
        return Ok(None);
    };
    let words = |title: &str| {
        title.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).join(" ")
    };
    let (query, mut found) = (words(title), Vec::new());
    // Search the current lessons first and on their own, so that old versions cannot fill the page.
    for all in ["false", "true"] {
        let page = client.list([("q", &*query), ("all", all), ("limit", "100")])?;
        found.extend(
            page.results.into_iter().map(|it| it.brief).filter(|it| words(&it.title) == query),
        );
    }
    let mut same = Vec::new();
    for brief in found.into_iter().unique_by(|brief| brief.name) {
        let Some(lesson) = client.record(brief.name)? else { continue };
        if let Some(uncovered) = compare(bytes, &lesson, client)? {
            // Anyone can sync a copy of a text, so prefer a trusted, current lesson from the same
            // path.
            let is_elsewhere = lesson.synced_from().is_none_or(|path| !file.ends_with(path.file()));
            let is_past = brief.backing.standing != Standing::Current;
            same.push((
                (!brief.backing.trusted, is_elsewhere, is_past, brief.time),
                brief.name,
                uncovered,
            ));
        }
    }
    Ok(same
        .into_iter()
        .min_by_key(|(rank, ..)| *rank)
        .map(|(_, name, uncovered)| (name, uncovered)))
}

/// If syncing these bytes at the lesson's path would give this lesson, returns what the file holds
/// that the lesson does not.
fn compare(bytes: &[u8], lesson: &Record, client: &Client) -> Result<Option<Vec<String>>, Error> {
    let read = lesson.synced_from().and_then(|path| {
        let file = read_report(bytes, lesson.kind(), path.file()).ok()?;
        let uncovered = file.uncovered().ok()?;
        Some((take_file_links(file.draft, &path).ok()?, uncovered, path))
    });
    let Some(((draft, mut files), mut uncovered, path)) = read else { return Ok(None) };
    let Ok(stated) = draft.complete_names(|digits| client.resolve(digits))?.normalise() else {
        return Ok(None);
    };
    let agrees = stated.kind() == lesson.kind()
        && stated.kind().into_iter().flat_map(Kind::fields).all(|field| {
            let (stated, signed) = (stated.list(field.name), lesson.list(field.name));
            match field.holds {
                _ if field.automatic => stated.is_empty() || stated == signed,
                Type::Name => stated.iter().all(|name| signed.contains(name)),
                _ => stated == signed,
            }
        });
    if !agrees {
        return Ok(None);
    }
    // Sync chooses what a version supersedes. Its other links must lead to the files that are named.
    let replaced = files.extract_if(.., |(field, _)| *field == "supersedes");
    uncovered.extend(replaced.map(|(_, old)| format!("that it supersedes {}", old.file())));
    let mut linked = Vec::new();
    for (field, name) in
        lesson.links().filter(|it| it.0 != "supersedes" && !stated.links().contains(it))
    {
        let Some(target) = client.record(name)?.and_then(|it| it.synced_from()) else {
            return Ok(None);
        };
        linked.extend((target != path).then_some((field, target)));
    }
    Ok(linked
        .into_iter()
        .sorted()
        .dedup()
        .eq(files.into_iter().sorted().dedup())
        .then_some(uncovered))
}
