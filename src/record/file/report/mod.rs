//! Reads a file as teams really write one, for `cairn sync`.
//!
//! The rules of [`read_file`](super::read_file) can never change, since they decide a record's
//! name. A synced lesson is found by its path instead, so the rules here may improve.

mod dates;
mod headline;
mod missed;
mod outline;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

pub(super) use self::headline::{is_placeholder, is_section};
pub use self::missed::{Missed, missed};
use self::outline::Outline;
use super::markdown::{self, fold};
use super::{FileDraft, FileError, NoticeKind, front_matter, not_lessons};
use crate::record::draft::Given;
use crate::record::field::MAX_SUMMARY;
use crate::record::visible::shorten;
use crate::record::{Draft, DraftError, Kind, Record};

/// Front-matter keys that say when the incident began, besides `occurred`.
const START_KEYS: [&str; 5] =
    ["incident_date", "date_of_incident", "incident_start", "start_time", "start_date"];

/// `path` is the file's path within the synced folder. The notices are only warnings, where
/// `read_file` also reports what it inferred.
pub fn read_report(bytes: &[u8], kind: Option<Kind>, path: &str) -> Result<FileDraft, FileError> {
    not_lessons::check_format(bytes)?;
    let text = super::with_line_feeds(super::decode(bytes)?);
    let kind = Some(kind.unwrap_or(Kind::Postmortem));
    let is_mdx = path.to_ascii_lowercase().ends_with(".mdx");
    if !is_mdx && (super::looks_like_json(&text) || super::is_fenced_json(&text)) {
        return super::read_file(bytes, kind);
    }
    let (comments, mut split) = match not_lessons::late_front_matter(&text) {
        Some(late) => late,
        None => ("", front_matter::split(&text)?),
    };
    let written = if is_mdx { without_imports(split.body) } else { split.body };
    let mut dated = dates::Keys::default();
    let mut notices = Vec::new();
    let keys = split.keys.clone();
    split.keys.retain(|(key, given)| match (fold(key).as_str(), given) {
        ("occurred", Given::Text(text)) if !text.trim().is_empty() && dated.stated.is_none() => {
            dated.stated = Some(text.clone());
            false
        }
        (key, _) if key == "date" || START_KEYS.contains(&key) => {
            let dates = if key == "date" { &mut dated.posted } else { &mut dated.started };
            dates.extend(if let Given::Text(text) = given { Some(text.clone()) } else { None });
            false
        }
        (key, _) => why_alias_is_unusable(key, given).map(|why| notices.push(why)).is_none(),
    });
    let taken_out: Vec<_> = keys.into_iter().filter(|key| !split.keys.contains(key)).collect();
    let has_imports = written.len() < std::mem::take(&mut split.body).len();
    let mut file = markdown::from_split(split, kind);
    file.draft_mark = file.draft_mark.or_else(|| not_lessons::draft_mark(written));
    file.uncovered.extend(has_imports.then(|| "its import lines".into()));
    file.uncovered.extend((!comments.is_empty()).then(|| "the comment that opens it".into()));
    // Keep only the notices that point to a mistake by the author.
    file.keep_notices(|kind| {
        matches!(
            kind,
            NoticeKind::LeftOut { has_misspelt_field: true, .. } | NoticeKind::CutByComment
        )
    });
    notices.drain(..).for_each(|notice| file.warn(notice));
    let Ok(kind) = file.draft.kind() else { return Ok(file) };

    let outline = Outline::of(written);
    let stated = file.draft.given("title").first().filter(|_| !file.draft.is_blank("title"));
    let (title, body) = headline::split(written, &outline, stated.map(String::as_str), path);
    let count_brackets = |text: &str| text.matches(['<', '[', '{']).count();
    if count_brackets(&title) + count_brackets(&body) < count_brackets(written) {
        file.uncovered.push("a link, an anchor or a comment in the title's heading".into());
    }
    if kind == Kind::Postmortem
        && let Some(date) = dates::occurred(&dated, &outline, &title, path, &mut notices)
    {
        file.draft = file.draft.with("occurred", date);
    }
    notices.into_iter().for_each(|notice| file.warn(notice));
    for (key, given) in taken_out {
        let occurred = file.draft.given("occurred");
        if !matches!(given, Given::Text(text) if occurred.contains(&text)) {
            file.uncovered.push(format!("the front-matter key {}", shorten(&key, 40)));
        }
    }
    if file.draft.is_blank("summary")
        && let Some(summary) = summary_in(&outline)
    {
        file.draft = file.draft.with("summary", summary);
    }
    if file.draft.is_blank("title") {
        file.draft = file.draft.with("title", title);
    }
    if !body.trim().is_empty() {
        file.draft.fields.push(("body".into(), Given::Text(body)));
    }
    Ok(file)
}

/// Whether most of a file's sections are empty, as a template's are.
pub fn is_mostly_headings(markdown: &str) -> bool {
    Outline::of(markdown).is_mostly_headings()
}

/// Whether any of a text is outside HTML and code.
pub(super) fn has_prose(markdown: &str) -> bool {
    !Outline::of(markdown).blocks().is_empty()
}

impl Record {
    /// Whether `cairn sync` took the summary from the body, in which case a page should not show it
    /// twice.
    pub(crate) fn repeats_its_summary(&self) -> bool {
        let found = || summary_in(&Outline::of(self.get("body")?));
        self.synced_from().is_some() && found().as_deref() == self.get("summary")
    }
}

fn summary_in(outline: &Outline) -> Option<String> {
    Some(shorten(&outline.summary()?, MAX_SUMMARY).into_owned())
}

/// Why another tool's key, such as `keywords`, is not valid as the field that it stands for. The
/// file was not written for Cairn, so only that key is dropped.
fn why_alias_is_unusable(key: &str, given: &Given) -> Option<String> {
    let field = markdown::alias_of(key)?;
    if key == "url" && markdown::is_path(given) {
        return None;
    }
    let mut draft = Draft::new(Kind::Postmortem).with("title", "-").with("body", "-");
    draft.fields.push((field.to_owned(), given.clone()));
    match draft.normalise() {
        Err(DraftError::Invalid(faults)) => {
            Some(format!("left out {key}: {}", faults.first()?.message))
        }
        _ => None,
    }
}

/// The `import` lines that open an MDX file are for its site's build.
fn without_imports(body: &str) -> &str {
    static IMPORTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:\s*import\s(?:[^'"]*\sfrom\s*)?['"][^'"\n]+['"];?[ \t]*\n)+"#)
            .expect("a fixed pattern")
    });
    &body[IMPORTS.find(body).map_or(0, |imports| imports.end())..]
}
