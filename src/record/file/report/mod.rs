//! Reads a file as teams really write one, for `cairn sync`.
//!
//! [`read_file`](super::read_file) can never read better than it first did, since a file's name
//! depends on it. A synced lesson is found by its path, so these rules may improve.

mod dates;
mod headline;
mod outline;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

use self::outline::Outline;
use super::markdown::{self, fold};
use super::{FileDraft, FileError, front_matter};
use crate::record::draft::Given;
use crate::record::field::MAX_SUMMARY;
use crate::record::visible::shorten;
use crate::record::{Draft, DraftError, Kind, Record};

/// Front-matter keys that say when the incident began, besides `occurred`.
const START_KEYS: [&str; 5] =
    ["incident_date", "date_of_incident", "incident_start", "start_time", "start_date"];

/// `path` is the file's, within the folder. Unlike `read_file`'s, the notices are only warnings.
pub fn read_report(bytes: &[u8], kind: Option<Kind>, path: &str) -> Result<FileDraft, FileError> {
    let text = super::decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let kind = Some(kind.unwrap_or(Kind::Postmortem));
    let is_mdx = path.to_ascii_lowercase().ends_with(".mdx");
    if !is_mdx && (super::looks_like_json(&text) || super::is_fenced_json(&text)) {
        return super::read_file(bytes, kind);
    }
    let mut split = front_matter::split(&text)?;
    let written = if is_mdx { without_imports(split.body) } else { split.body };
    let mut dated = dates::Keys::default();
    let mut notices = Vec::new();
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
        (key, _) => misfit(key, given).map(|why| notices.push(why)).is_none(),
    });
    split.body = "";
    let mut file = markdown::from_split(split, kind);
    // Of what `publish` would say, only these tell of something that the author may have meant.
    file.notices.retain(|notice| notice.contains("(is it ") || notice.contains("starts a comment"));
    file.notices.append(&mut notices);
    let Ok(kind) = file.draft.kind() else { return Ok(file) };

    let outline = Outline::of(written);
    let stated = file.draft.given("title").first().filter(|_| !file.draft.is_blank("title"));
    let (title, body) = headline::split(written, &outline, stated.map(String::as_str), path);
    if kind == Kind::Postmortem
        && let Some(date) = dates::occurred(&dated, &outline, &title, path, &mut file.notices)
    {
        file.draft = file.draft.with("occurred", date);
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

impl Record {
    /// Whether sync took its summary from its body, so that a page would say it twice.
    pub(crate) fn repeats_its_summary(&self) -> bool {
        let found = || summary_in(&Outline::of(self.get("body")?));
        self.synced_from().is_some() && found().as_deref() == self.get("summary")
    }
}

fn summary_in(outline: &Outline) -> Option<String> {
    Some(shorten(&outline.summary()?, MAX_SUMMARY).into_owned())
}

/// Why another tool's key cannot stand for its field. The file was not written for Cairn, so that
/// costs only the key.
fn misfit(key: &str, given: &Given) -> Option<String> {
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
