//! Finds a title or date that `cairn sync` would read from a file and `cairn publish` would miss,
//! and suggests the front matter to add.

use super::headline::is_no_title;
use super::read_report;
use crate::record::file::{FileDraft, decode, looks_like_json, not_lessons, with_line_feeds};
use crate::record::visible::shorten;
use crate::record::{Kind, date};

pub enum Missed {
    /// The record would have a wrong title for good. This may mention a date as well.
    Title(String),
    Date(String),
}

/// `read` is what [`read_file`](crate::record::read_file) made of these bytes.
pub fn missed(bytes: &[u8], read: &FileDraft, path: &str) -> Option<Missed> {
    let text = decode(bytes).ok().filter(|text| !looks_like_json(text))?;
    let text = with_line_feeds(text);
    let kind = read.draft.kind().ok().filter(|kind| Kind::is_lesson(*kind))?;
    if not_lessons::late_front_matter(&text).is_some() {
        let why = "its front matter would be read as text, since a comment comes first: move the \
                   comment below the front matter";
        return Some(Missed::Title(why.into()));
    }
    let better = read_report(bytes, Some(kind), path).ok();
    let found = |field| better.as_ref()?.draft.given(field).first();
    let taken = read.draft.given("occurred").first().and_then(|it| date::normalise(it.trim()).ok());
    let date = found("occurred").filter(|date| taken.as_ref() != Some(date));
    let date_line = date.map(|date| ("occurred", date.as_str()));
    let Some(doubt) = read.title_doubt else {
        let lines = to_add(&text, [date_line?]);
        let loss = taken.map_or("has no date".into(), |taken| format!("is dated {taken}"));
        return Some(Missed::Date(format!("its record {loss}. To give it {}, {lines}", date?)));
    };
    let wrong = read.draft.given("title").first()?;
    let title = found("title").filter(|title| *title != wrong && !is_no_title(title));
    let title_line = ("title", title.map_or("What happened, in a line", String::as_str));
    let lines = to_add(&text, [title_line].into_iter().chain(date_line));
    let wrong = shorten(wrong, 60);
    Some(Missed::Title(format!("the title is \"{wrong}\", {doubt}. To give it another, {lines}")))
}

/// Advice to add these fields, in the language of the file's front matter. If it has none, the
/// `---` lines are included.
fn to_add<'a>(text: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let opening = text.trim_start().lines().next().unwrap_or_default().trim_end();
    let sign = if opening == "+++" { " =" } else { ":" };
    // JSON's strings are YAML's and TOML's too.
    let line = |(key, value)| format!("\n{key}{sign} {}", serde_json::Value::from(value));
    let lines: String = fields.into_iter().map(line).collect();
    match opening {
        "---" | "+++" => format!("put this in its front matter:{lines}"),
        _ => format!("start the file with:\n---{lines}\n---"),
    }
}
