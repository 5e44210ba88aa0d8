//! The passage of a record that best shows why it matched.

use std::ops::Range;

use itertools::Itertools;
use memchr::memmem;

use super::passages::passages;
use super::plan::Plan;
use super::query::Role;
use super::words;
use crate::record::Record;

/// About two lines of a result.
const BYTES: usize = 220;
/// The most that comes before the first match, to begin at its sentence.
const LEAD_BYTES: usize = 90;
/// How much more a later passage must show to be preferred. The first is the summary, if any.
const MARGIN: f32 = 1.25;

/// Runs of plain text, each with whether it matched.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snippet(pub Vec<(String, bool)>);

/// The terms that a search looked for.
#[derive(Debug, Default)]
pub struct Marks {
    terms: Vec<String>,
    /// For each term, which lead it stands for and what it is worth.
    leads: Vec<(usize, f32)>,
}

/// Where a word is, and which of the marked terms it is.
type Match = (Range<usize>, usize);

impl Marks {
    pub(super) fn of(plan: &Plan) -> Self {
        let mut marks = Self::default();
        for (place, lead) in plan.leads.iter().enumerate() {
            let clue = lead.clue;
            // One word of another name, such as the `times` of `two times`, is no match.
            let others = clue.names.iter().skip(1).filter(|name| name.len() == 1);
            let names = clue.names.first().into_iter().chain(others).flatten();
            let is_marked = |term: &&String| clue.role != Role::Compound || term.len() > 2;
            let near = clue.near.iter().filter(|name| name.len() == 1).flatten();
            let names = names.filter(is_marked).map(|term| (term, lead.worth));
            for (term, worth) in names.chain(near.map(|term| (term, lead.near_worth))) {
                marks.terms.push(term.clone());
                marks.leads.push((place, worth));
            }
        }
        marks
    }

    /// Each lead counts once, by its best term.
    fn worth(&self, terms: impl Iterator<Item = usize>) -> f32 {
        let mut best = [0.0_f32; u32::BITS as usize];
        for (lead, worth) in terms.map(|term| self.leads[term]) {
            best[lead] = best[lead].max(worth);
        }
        best.iter().sum()
    }
}

impl Snippet {
    pub fn of(record: &Record, marks: &Marks) -> Self {
        let most = marks.worth(0..marks.terms.len());
        let mut best: Option<(f32, String, Range<usize>)> = None;
        for text in passages(record) {
            let (worth, found) = best_window(&text, marks, most);
            if best.as_ref().is_none_or(|(best, ..)| worth > best * MARGIN) {
                best = Some((worth, text, found));
            }
            if worth * MARGIN >= most {
                break;
            }
        }
        match best {
            Some((_, text, found)) => Self::cut(&text, found, marks),
            None => Self::cut(record.get("key").unwrap_or_default(), 0..0, marks),
        }
    }

    /// The passage around `found`, with every term in it marked.
    fn cut(text: &str, found: Range<usize>, marks: &Marks) -> Self {
        let shown = around(text, found);
        let (passage, mut runs, mut done) = (text[shown.clone()].trim(), Vec::new(), 0);
        runs.extend((shown.start > 0).then(|| ("… ".to_owned(), false)));
        for (word, _) in matches(passage, &marks.terms) {
            runs.push((passage[done..word.start].to_owned(), false));
            done = word.end;
            runs.push((passage[word].to_owned(), true));
        }
        runs.push((passage[done..].to_owned(), false));
        runs.extend((shown.end < text.len()).then(|| (" …".to_owned(), false)));
        Self(runs)
    }
}

/// From the start of a sentence if one is near, and else whole words at both ends, where there are
/// spaces to cut at. A match near the end of the text is given more of what comes before it.
fn around(text: &str, found: Range<usize>) -> Range<usize> {
    let latest = text.floor_char_boundary(found.start.min(text.len().saturating_sub(BYTES / 2)));
    let mut start = text.floor_char_boundary(latest.saturating_sub(LEAD_BYTES));
    if start > 0 {
        let lead = &text[start..latest];
        start += lead.rfind(". ").map(|stop| stop + 2).or(lead.find(' ')).unwrap_or(0);
    }
    let mut end = text.ceil_char_boundary(found.end.clamp(start + BYTES, start + 2 * BYTES));
    if text.len() - end < BYTES / 5 {
        end = text.len();
    } else if found.end < end {
        end = text[found.end..end].rfind(' ').map_or(end, |space| found.end + space);
    }
    start..end
}

/// The most worth that one stretch shows, and the first stretch that does.
fn best_window(text: &str, marks: &Marks, most: f32) -> (f32, Range<usize>) {
    let (mut best, mut window) = ((0.0, 0..0), Vec::<Match>::new());
    for (range, term) in matches(text, &marks.terms) {
        let end = range.end;
        window.retain(|(earlier, _)| end - earlier.start <= BYTES - LEAD_BYTES / 2);
        window.push((range, term));
        let worth = marks.worth(window.iter().map(|(_, term)| *term));
        if worth > best.0 {
            best = (worth, window[0].0.start..end);
        }
        if worth >= most {
            break;
        }
    }
    best
}

/// The words of `text` that give one of the terms, whole or by a part, in order.
fn matches<'a>(text: &'a str, terms: &'a [String]) -> impl Iterator<Item = Match> {
    let candidates = suspect_runs(text, terms).flat_map(move |run| {
        words::words(&text[run.clone()])
            .map(move |word| run.start + word.start..run.start + word.end)
    });
    let place = move |spelled: &str| {
        let begins = |term: &String| {
            let start = spelled.as_bytes().get(..sure_start(term).len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(sure_start(term)))
        };
        let term =
            (!spelled.is_ascii() || terms.iter().any(begins)).then(|| words::term(spelled))?;
        terms.iter().position(|wanted| *wanted == term)
    };
    candidates.filter_map(move |word| {
        let spelled = &text[word.clone()];
        let by_a_part = || words::camel_parts(spelled)?.into_iter().find_map(place);
        Some((word, place(spelled).or_else(by_a_part)?))
    })
}

/// Stretches between ASCII separators that hold the start of a term, or a character that may fold
/// into one. Searching for these is many times quicker than visiting every word.
fn suspect_runs<'a>(
    text: &'a str,
    terms: &[String],
) -> impl Iterator<Item = Range<usize>> + use<'a> {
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
