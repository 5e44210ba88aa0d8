//! Decides which files in a folder are not lessons, such as templates and READMEs.

use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;

use crate::record::report::is_mostly_headings;
use crate::record::{Kind, check_format};

pub const EXTENSIONS: [&str; 5] = ["md", "markdown", "mdx", "qmd", "json"];
/// At the top of a folder, these are about the folder. Further down, a README is often the report.
const ABOUT_THE_FOLDER: [&str; 12] = [
    "index",
    "_index",
    "license",
    "licence",
    "contributing",
    "changelog",
    "code_of_conduct",
    "security",
    "agents",
    "claude",
    "issue_template",
    "pull_request_template",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    Draft,
    Template,
    Readme,
    Ignored,
    Excluded,
    /// In a submodule that is not checked out, or left out of a sparse checkout.
    NotCheckedOut,
    /// Another type of file, a symbolic link, or a record that is no lesson.
    Other,
}

pub fn has_a_lessons_extension(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it))
}

/// `path` is within the folder.
pub fn by_path(path: &str) -> Option<Skip> {
    let path = path.to_lowercase();
    let is_in = |names: [&str; 2]| path.rsplit('/').skip(1).any(|part| names.contains(&part));
    if !has_a_lessons_extension(&path) {
        Some(Skip::Other)
    } else if is_in(["_templates", "templates"]) || path.split('/').any(names_only_a_template) {
        Some(Skip::Template)
    } else if is_in(["_drafts", "drafts"]) {
        Some(Skip::Draft)
    } else if !path.contains('/') && is_about_the_folder(&path) {
        Some(Skip::Readme)
    } else {
        None
    }
}

fn is_about_the_folder(name: &str) -> bool {
    name.starts_with("readme.")
        || name.rsplit_once('.').is_some_and(|(stem, _)| ABOUT_THE_FOLDER.contains(&stem))
}

/// `kind` is for files that state none.
pub fn by_content(path: &str, bytes: &[u8], kind: Option<Kind>) -> Option<Skip> {
    let (path, text) = (path.to_lowercase(), String::from_utf8_lossy(bytes));
    if path.ends_with(".json") {
        // Search the text, and do not parse it, so that a record with a syntax error is reported
        // instead of being skipped.
        let text = text.to_lowercase().replace(['_', ' '], "-");
        let has = |word: &str| text.contains(&format!("\"{}\"", word.replace('_', "-")));
        let states_a_kind =
            Kind::ALL.iter().any(|it| has(it.as_str()) && (it.is_lesson() || has("kind")));
        let fits = |kind: Kind| kind.fields().filter(|it| it.required).all(|it| has(it.name));
        let is_a_record = states_a_kind || has("body") || kind.is_some_and(fits);
        return (!is_a_record && check_format(bytes).is_ok()).then_some(Skip::Other);
    }
    // An incident may well be about a template, so the word alone is not enough.
    let is_template = path.rsplit('/').next()?.contains("template") && is_mostly_headings(&text);
    is_template.then_some(Skip::Template)
}

/// Such as `0000-template.md`, `Incident report template.md` or `yyyy-mm-dd-title.md`.
fn names_only_a_template(name: &str) -> bool {
    static FILLER: LazyLock<Regex> = LazyLock::new(|| {
        let words = "post|mortems?|postmortems?|incidents?|reports?|reviews?|rca|pir|pm|retro\
                     |blameless|lesson|dedup|schema|blank|new|[a-z]{0,3}yyyy|mm|dd|n+|x+|0+|v[0-9]";
        Regex::new(&format!("^({words})$")).expect("a fixed pattern")
    });
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let words = stem.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let meaningful = words.filter(|word| !FILLER.is_match(word)).collect_vec();
    meaningful == ["template"] || stem.starts_with("yyyy-mm")
}
