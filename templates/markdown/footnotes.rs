//! Footnotes: numbered as they are cited, and gathered at the end with those that nothing cites.

use std::collections::HashMap;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::events::ours;
use super::setting::Setting;

pub fn gather<'a>(events: impl Iterator<Item = Event<'a>>, setting: &Setting) -> Vec<Event<'a>> {
    let mut numbers = HashMap::new();
    let (mut text, mut notes) = (Vec::new(), Vec::new());
    // For each note that is being read, its label and the text that it interrupts.
    let mut interrupted = Vec::new();
    for event in events {
        match event {
            Event::Start(Tag::FootnoteDefinition(label)) => {
                interrupted.push((fold(&label), std::mem::take(&mut text)));
            }
            Event::End(TagEnd::FootnoteDefinition) => {
                if let Some((label, outer)) = interrupted.pop() {
                    notes.push((label, std::mem::replace(&mut text, outer)));
                }
            }
            Event::FootnoteReference(label) => {
                let next = numbers.len() + 1;
                let number = *numbers.entry(fold(&label)).or_insert(next);
                text.push(ours(citation(number, number == next, setting)));
            }
            other => text.push(other),
        }
    }
    if notes.is_empty() {
        return text;
    }

    // A label that is defined twice is cited as the first.
    let mut notes: Vec<_> =
        notes.into_iter().map(|(label, note)| (numbers.remove(&label), note)).collect();
    notes.sort_by_key(|(number, _)| number.unwrap_or(usize::MAX));
    text.push(ours("<ol class=\"notes\">\n"));
    for (number, mut note) in notes {
        let Some(number) = number.filter(|_| setting.has_ids()) else {
            text.extend([ours("<li>")].into_iter().chain(note).chain([ours("</li>\n")]));
            continue;
        };
        let back = format!(" <a href=\"#cite-{number}\" aria-label=\"Back to the text\">↩</a>");
        let ends_in_paragraph = note.last() == Some(&Event::End(TagEnd::Paragraph));
        note.insert(note.len() - usize::from(ends_in_paragraph), ours(back));
        text.push(ours(format!("<li id=\"note-{number}\">")));
        text.extend(note.into_iter().chain([ours("</li>\n")]));
    }
    text.push(ours("</ol>\n"));
    text
}

fn citation(number: usize, is_first: bool, setting: &Setting) -> String {
    if !setting.has_ids() {
        return format!("<sup>[{number}]</sup>");
    }
    let id = if is_first { format!(" id=\"cite-{number}\"") } else { String::new() };
    format!("<sup{id}><a href=\"#note-{number}\">[{number}]</a></sup>")
}

/// The parser matches labels whatever their case, even `ß` with `SS`.
fn fold(label: &str) -> String {
    label.to_lowercase().to_uppercase()
}
