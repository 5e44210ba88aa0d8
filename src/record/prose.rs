//! What pages, listings and snippets all need to know about an author's Markdown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::Record;
use super::reproduction::Reproduction;

/// Word processors end each heading with `{#its-id}`.
static TRAILING_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s*\{#([^\s{}]{1,120})\}\s*$").expect("a fixed pattern"));

static ANCHOR_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\s*<a (?:name|id)="[^"\s]{1,120}"></a>\s*"#).expect("a fixed pattern")
});

/// A heading's words, and the id that ends it.
pub fn split_id(heading: &str) -> Option<(&str, &str)> {
    let found = TRAILING_ID.captures(heading)?;
    Some((&heading[..found.get(0)?.start()], found.get(1)?.as_str()))
}

/// A title for display, without the anchor of the heading that it was taken from. The anchor must
/// stay in the record, since the name depends on it.
pub fn without_anchor(title: &str) -> Cow<'_, str> {
    if !title.contains(['{', '<']) {
        return title.into();
    }
    let words = split_id(title).map_or(title, |(words, _)| words);
    match ANCHOR_TAG.replace_all(words, " ").trim() {
        "" => title.into(),
        words => words.to_owned().into(),
    }
}

impl Record {
    pub(crate) fn shown_title(&self) -> Cow<'_, str> {
        Reproduction::of(self).map_or_else(|| without_anchor(self.title()), |it| it.title().into())
    }
}

/// An upper bound on the number of table cells. The Markdown parser pads short rows before it
/// returns anything, so a few kilobytes of sparse tables could cost it gigabytes.
pub fn table_cells(markdown: &str) -> usize {
    let (mut cells, mut columns) = (0, 0);
    for line in markdown.lines() {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else if line.contains('|') && line.contains('-') {
            columns = columns.max(line.matches('|').count() + 1);
        }
        cells += columns;
    }
    cells
}

/// Each stretch of base64 that follows `;base64,`, as in the address of an embedded image.
pub fn embedded_data(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    const MARK: &str = ";base64,";
    memchr::memmem::find_iter(text.as_bytes(), MARK).map(|at| {
        let start = at + MARK.len();
        let is_data = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        start..start + text[start..].bytes().take_while(is_data).count()
    })
}

pub fn embedded_bytes(text: &str) -> usize {
    embedded_data(text).map(|data| data.len()).sum()
}
