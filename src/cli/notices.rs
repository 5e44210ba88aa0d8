//! Tells the user which files were skipped, and what was inferred while reading the others. A few
//! files get each notice in full, and many get a summary.

use std::cmp::Reverse;

use itertools::Itertools;

use super::output;
use crate::record::{FileDraft, NoticeKind};
use crate::sync::Skip;

/// With more files than this, the notices are summed up, so that the warnings stand out.
const FILES_IN_FULL: usize = 3;
const KEYS_NAMED: usize = 12;
/// A notice names this many files, and counts the rest.
const NAMED: usize = 3;

pub struct Notices {
    in_full: bool,
    inferred: Vec<String>,
    left_out: Vec<String>,
    warnings: Vec<String>,
}

impl Notices {
    pub fn for_files(files: usize, verbose: bool) -> Self {
        let in_full = verbose || files <= FILES_IN_FULL;
        Self { in_full, inferred: Vec::new(), left_out: Vec::new(), warnings: Vec::new() }
    }

    pub fn add(&mut self, label: &str, file: &FileDraft) {
        if self.in_full {
            return file
                .notices
                .iter()
                .for_each(|it| output::notice(format_args!("{label}: {it}")));
        }
        for (notice, kind) in file.notices_with_kinds() {
            match kind {
                NoticeKind::Inferred(what) => self.inferred.push(what.clone()),
                NoticeKind::LeftOut { keys, .. } => {
                    self.left_out.extend(keys.iter().unique().cloned())
                }
                NoticeKind::CutByComment | NoticeKind::Warning => {
                    self.warnings.push(format!("{label}: {notice}"))
                }
            }
        }
    }

    /// Prints one line for each kind of inference. Warnings are printed in full, since each one's
    /// file needs a look.
    pub fn sum_up(self) {
        for (what, files) in commonest_first(&self.inferred) {
            output::notice(format_args!("{}: {what}", output::count(files, "file", "files")));
        }
        let keys = commonest_first(&self.left_out);
        if !keys.is_empty() {
            let named =
                keys.iter().take(KEYS_NAMED).map(|(key, files)| format!("{key} in {files}"));
            let more =
                keys.get(KEYS_NAMED).map(|_| format!("and {} more", keys.len() - KEYS_NAMED));
            output::notice(format_args!(
                "left out: {}",
                output::inline(&named.chain(more).join(", "))
            ));
        }
        if !self.inferred.is_empty() || !keys.is_empty() {
            output::notice("to see these file by file, give --verbose");
        }
        self.warnings.iter().for_each(output::notice);
    }
}

fn commonest_first(all: &[String]) -> Vec<(&String, usize)> {
    let counted = all.iter().counts().into_iter();
    counted.sorted_by_key(|(text, count)| (Reverse(*count), *text)).collect()
}

pub fn mention_skipped(skipped: &[(String, Skip)]) {
    let by_reason = skipped.iter().map(|(file, why)| (*why, file.as_str())).into_group_map();
    let mut groups = by_reason.into_iter().sorted().map(|(why, files)| {
        let (one, many) = match why {
            Skip::Draft => ("draft", "drafts"),
            Skip::Template => ("template", "templates"),
            Skip::Readme => ("page about the folder", "pages about the folder"),
            Skip::Ignored => ("ignored by Git", "ignored by Git"),
            Skip::Excluded => ("excluded", "excluded"),
            Skip::NotCheckedOut => ("not checked out", "not checked out"),
            Skip::Other => ("other file", "other files"),
        };
        format!("{} ({})", output::count(files.len(), one, many), some_of(&files))
    });
    if !skipped.is_empty() {
        output::notice(output::inline(&format!("skipped {}", groups.join(", "))));
    }
}

pub fn some_of(items: &[&str]) -> String {
    let named = output::inline(&items.iter().take(NAMED).join(", "));
    match items.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
