//! The passage of a record that best shows why it matched.

use std::ops::Range;

use itertools::Itertools;
use memchr::memmem;

use super::document::searched_text;
use super::{Words, words};
use crate::record::Record;

/// About two lines of a result.
const BYTES: usize = 220;
/// How much comes before the first match.
const LEAD_BYTES: usize = 50;

/// Runs of plain text, each with whether it matched.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snippet(pub Vec<(String, bool)>);

/// Where a word is, and which of the query's terms it is.
type Match = (Range<usize>, usize);

impl Snippet {
    pub fn of(record: &Record, query: &Words) -> Self {
        let terms = query.terms();
        let opening = record.get("summary").or(record.get("body")).or(record.get("key"));
        let mut best = (0, opening.unwrap_or_default(), 0..0);
        for text in searched_text(record).filter(|text| *text != record.title()) {
            if best.0 == terms.len() {
                break;
            }
            let (distinct, found) = best_window(text, &terms);
            if distinct > best.0 {
                best = (distinct, text, found);
            }
        }
        Self::cut(best.1, best.2, &terms)
    }

    #[cfg(test)]
    pub fn plain(&self) -> String {
        self.0.iter().map(|(text, _)| text.as_str()).collect()
    }

    /// The passage around `found`, with every term in it marked.
    fn cut(text: &str, found: Range<usize>, terms: &[&str]) -> Self {
        let shown = around(text, found);
        let passage = without_markup(&text[shown.clone()]);
        let (passage, mut runs, mut done) = (passage.trim(), Vec::new(), 0);
        runs.extend((shown.start > 0).then(|| ("… ".to_owned(), false)));
        for (word, _) in matches(passage, terms) {
            runs.push((passage[done..word.start].to_owned(), false));
            done = word.end;
            runs.push((passage[word].to_owned(), true));
        }
        runs.push((passage[done..].to_owned(), false));
        runs.extend((shown.end < text.len()).then(|| (" …".to_owned(), false)));
        Self(runs)
    }
}

/// Whole words at both ends, where there are spaces to cut at.
fn around(text: &str, found: Range<usize>) -> Range<usize> {
    let mut start = text.floor_char_boundary(found.start.saturating_sub(LEAD_BYTES));
    let mut end = text.ceil_char_boundary(found.end.clamp(start + BYTES, start + 2 * BYTES));
    if start > 0 {
        start += text[start..found.start].find(' ').map_or(0, |space| space + 1);
    }
    if end < text.len() && found.end < end {
        end = text[found.end..end].rfind(' ').map_or(end, |space| found.end + space);
    }
    start..end
}

/// How many distinct terms one stretch can show at most, and the first stretch that does.
fn best_window(text: &str, terms: &[&str]) -> (usize, Range<usize>) {
    let (mut best, mut window) = ((0, 0..0), Vec::<Match>::new());
    for (range, term) in matches(text, terms) {
        let end = range.end;
        window.retain(|(earlier, _)| end - earlier.start <= BYTES - LEAD_BYTES);
        window.push((range, term));
        let distinct = window.iter().map(|(_, term)| term).unique().count();
        if distinct > best.0 {
            best = (distinct, window[0].0.start..end);
        }
        if distinct == terms.len() {
            break;
        }
    }
    best
}

/// The words of `text` that give one of the terms, in order.
fn matches<'a>(text: &'a str, terms: &'a [&str]) -> impl Iterator<Item = Match> {
    let candidates = suspect_runs(text, terms).flat_map(move |run| {
        words::words(&text[run.clone()])
            .map(move |word| run.start + word.start..run.start + word.end)
    });
    candidates.filter_map(|word| {
        let spelled = &text[word.clone()];
        let begins = |term: &&str| {
            let start = spelled.as_bytes().get(..sure_start(term).len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(sure_start(term)))
        };
        let term =
            (!spelled.is_ascii() || terms.iter().any(begins)).then(|| words::term(spelled))?;
        Some((word, terms.iter().position(|wanted| *wanted == term)?))
    })
}

/// Stretches between ASCII separators that hold the start of a term, or a character that may fold
/// into one. Searching for these is many times quicker than visiting every word.
fn suspect_runs<'a>(text: &'a str, terms: &[&str]) -> impl Iterator<Item = Range<usize>> + use<'a> {
    let (bytes, lower) = (text.as_bytes(), text.as_bytes().to_ascii_lowercase());
    let mut hints: Vec<usize> =
        terms.iter().flat_map(|term| memmem::find_iter(&lower, sure_start(term))).collect();
    if !terms.is_empty() && !text.is_ascii() {
        hints.extend(bytes.iter().positions(|byte| !byte.is_ascii()));
    }
    hints.sort();
    let separates = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    let (mut hints, mut end) = (hints.into_iter(), 0);
    std::iter::from_fn(move || {
        // Folding can leave a term empty, and then it is found everywhere.
        let at =
            hints.find(|at| *at >= end && bytes.get(*at).is_some_and(|byte| !separates(byte)))?;
        let start = bytes[..at].iter().rposition(separates).map_or(0, |before| before + 1);
        end = bytes[at..].iter().position(separates).map_or(bytes.len(), |after| at + after);
        Some(start..end)
    })
}

/// How every ASCII word with this term begins: stemming changes at most the last two letters that
/// it keeps.
fn sure_start(term: &str) -> &[u8] {
    &term.as_bytes()[..term.len().saturating_sub(2).max(1).min(term.len())]
}

/// One line, without the signs that Markdown uses for headings, emphasis, code and tables.
fn without_markup(text: &str) -> String {
    let kept = text.chars().filter(|character| !"#*`|".contains(*character));
    let spaced = kept.map(|character| if character.is_whitespace() { ' ' } else { character });
    spaced.dedup_by(|a, b| (*a, *b) == (' ', ' ')).collect()
}
