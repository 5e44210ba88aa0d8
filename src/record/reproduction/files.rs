//! Several text files in one field. Each follows a line with its path, as `head` prints them:
//!
//! ```text
//! ==> shop.py <==
//! import sys
//!
//! ==> sql/tables.sql <==
//! CREATE TABLE paid (id text PRIMARY KEY);
//! ```
//!
//! Records' names depend on these rules. They may accept more input later, but must never give
//! another result for input that they accept today.

use itertools::Itertools;

use super::PLAN_FILE;
use crate::record::draft::BLANKS;
use crate::record::visible::{shorten, visible};

pub const MAX_FILES: usize = 32;
const MAX_PATH: usize = 200;
/// `node_modules` is where a trial links the installed packages. A file called `HEAD` could make
/// the folder a Git repository, whose settings can run commands as soon as a shell's prompt looks
/// at it.
const RESERVED: [&str; 2] = ["node_modules", "HEAD"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct File<'a> {
    pub path: &'a str,
    /// Without the blanks at its end.
    pub text: &'a str,
}

/// The path in a line that begins a file.
pub fn heading(line: &str) -> Option<&str> {
    line.trim_end_matches(BLANKS).strip_prefix("==> ")?.strip_suffix(" <==")
}

/// Splits the field into files. Nothing is checked, so a record from elsewhere may give any paths.
pub fn split(field: &str) -> Vec<File<'_>> {
    let (mut headings, mut end) = (Vec::new(), 0);
    for line in field.split_inclusive('\n') {
        end += line.len();
        headings.extend(heading(line).map(|path| (end - line.len(), path, end)));
    }
    let ends = headings.iter().skip(1).map(|(next, ..)| *next).chain([field.len()]);
    let file =
        |(&(_, path, start), end)| File { path, text: field[start..end].trim_end_matches(BLANKS) };
    headings.iter().zip(ends).map(file).collect()
}

pub fn join<'a>(files: impl IntoIterator<Item = File<'a>>) -> String {
    let part = |File { path, text }| format!("==> {path} <==\n{text}");
    files.into_iter().map(part).map(|it| it.trim_end_matches(BLANKS).to_owned()).join("\n\n")
}

/// The field with its files in the order of their paths.
pub fn normalise(field: &str) -> Result<String, String> {
    let field = field.trim_start_matches(BLANKS);
    if field.lines().next().and_then(heading).is_none() {
        return Err(
            "begin each file with a line that gives its path, such as ==> shop.py <==".into()
        );
    }
    check_shown(field)?;
    let mut files = split(field);
    if files.len() > MAX_FILES {
        return Err(format!("more than {MAX_FILES} files: keep those that show the lesson"));
    }
    files.sort_by_key(|file| file.path);
    for file in &files {
        check_path(file.path).map_err(|why| format!("{}: {why}", shorten(file.path, 70)))?;
    }
    // Some file systems ignore letter case.
    let folded = |path: &str| format!("{}/", path.to_ascii_lowercase());
    for (a, b) in files.iter().map(|file| file.path).chain([PLAN_FILE]).tuple_combinations() {
        if folded(a).starts_with(&folded(b)) || folded(b).starts_with(&folded(a)) {
            return Err(format!("{a} and {b} cannot both be in one folder: rename {a}"));
        }
    }
    Ok(join(files))
}

/// Accepts only a path that stays inside its folder, means the same on every file system, and needs
/// no quotes in a shell.
pub fn check_path(path: &str) -> Result<(), String> {
    for part in path.split('/') {
        let is_plain = part.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
        if part.is_empty() || part == ".." {
            return Err("a path must lead from the plan's folder to a file inside it".into());
        } else if part.starts_with('.') {
            return Err(
                "hidden files hold secrets and settings that tools obey: rename it or leave it out"
                    .into(),
            );
        } else if !is_plain || part.starts_with('-') {
            return Err(
                "rename it with ASCII letters, digits, `.`, `_` and `-`, and no `-` first".into()
            );
        } else if RESERVED.iter().any(|name| part.eq_ignore_ascii_case(name)) {
            return Err(format!("a path may not have {part} in it: rename it or leave it out"));
        }
    }
    match path.len() {
        ..=MAX_PATH => Ok(()),
        _ => Err(format!("shorten the path to {MAX_PATH} characters")),
    }
}

/// Refuses invisible characters, since readers check the code by eye before they run it.
pub fn check_shown(code: &str) -> Result<(), String> {
    match code.lines().enumerate().find(|(_, line)| visible(line) != *line) {
        None => Ok(()),
        Some((before, _)) => Err(format!(
            "line {} has a character that readers cannot see: remove it, or write it as an escape",
            before + 1
        )),
    }
}
