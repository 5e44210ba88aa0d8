//! Recognises files that were never meant as lessons, such as HTML pages and unfinished drafts.
//! [`read_file`](super::read_file) has always accepted some of them, and its rules cannot change,
//! so the commands check here first.

use std::sync::LazyLock;

use regex::Regex;

use super::report::has_prose;
use super::{FileError, front_matter, markdown};

/// The lines that `cairn trial --postmortem` leaves for the author to replace. A file that still
/// has one is a draft.
pub const COST_PROMPT: &str = "Say whether this reached production, and who was affected.";
pub const FIX_PROMPT: &str = "Say what you changed, and whether the trial passes now.";

/// Refuses a file that is text, but neither Markdown nor JSON.
pub fn check_format(bytes: &[u8]) -> Result<(), FileError> {
    static PAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^<(!doctype|\?xml|html|head|body)[\s>]").expect("a fixed pattern")
    });
    let Ok(text) = super::decode(bytes) else { return Ok(()) };
    let start = split_comments(text).1;
    if start.starts_with("version https://git-lfs.github.com/spec/") {
        Err(FileError::LfsPointer)
    } else if PAGE.is_match(start) || start.starts_with('<') && !has_prose(start) {
        Err(FileError::Html)
    } else if start.starts_with("{\\rtf") {
        Err(FileError::Rtf)
    } else if text.contains('=')
        && toml::de::DeTable::parse(text).is_ok_and(|it| !it.get_ref().is_empty())
    {
        Err(FileError::Toml)
    } else {
        Ok(())
    }
}

/// The HTML comments that open a text, as a licence does, and the rest.
pub(super) fn split_comments(text: &str) -> (&str, &str) {
    let mut rest = text.trim_start();
    while let Some((_, after)) = rest.strip_prefix("<!--").and_then(|it| it.split_once("-->")) {
        rest = after.trim_start();
    }
    (text[..text.len() - rest.len()].trim(), rest)
}

/// The comments that stand before a file's front matter, and that front matter.
pub(super) fn late_front_matter(text: &str) -> Option<(&str, front_matter::Split<'_>)> {
    let (comments, rest) = Some(split_comments(text)).filter(|(it, _)| !it.is_empty())?;
    let split = front_matter::split(rest).ok().filter(|split| !split.keys.is_empty())?;
    Some((comments, split))
}

/// A draft mark outside normal front matter: in front matter that follows a comment, or a prompt
/// that was never replaced.
pub(super) fn draft_mark(text: &str) -> Option<String> {
    let late = late_front_matter(text).map(|(_, split)| split.keys).unwrap_or_default();
    let prompt =
        || text.lines().map(str::trim).find(|line| [COST_PROMPT, FIX_PROMPT].contains(line));
    (late.iter().find_map(|(key, given)| markdown::draft_mark(key, given)))
        .or_else(|| Some(format!("it still has the line \"{}\"", prompt()?)))
}
