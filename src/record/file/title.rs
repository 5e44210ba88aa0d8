//! Finds a title in Markdown that was not given one.

use itertools::Itertools;
use pulldown_cmark::HeadingLevel::H1;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use unicode_normalization::UnicodeNormalization;

use super::report::{is_placeholder, is_section};
use crate::record::field::MAX_LINE;
use crate::record::prose::without_anchor;
use crate::record::visible::shorten;

pub struct Found<'a> {
    pub title: String,
    /// Where it came from, in words.
    pub source: &'static str,
    /// The text, less the heading if that opened it.
    pub body: &'a str,
    /// The heading that was taken out held a link, an image or a comment, which is in no field.
    pub has_dropped: bool,
    /// Why its position in the file suggests that it is not the title.
    misplaced: Option<&'static str>,
}

impl Found<'_> {
    /// Why this may not be the title that its author had in mind.
    pub fn doubt(&self) -> Option<&'static str> {
        let title = without_anchor(&self.title);
        if is_section(&title) {
            Some("which names only a section")
        } else if is_placeholder(&title) {
            Some("which does not say what happened")
        } else {
            self.misplaced
        }
    }
}

pub fn find(markdown: &str) -> Option<Found<'_>> {
    // A no-break space after the `#`, as a pasted text may have, makes no heading.
    let is_mistyped = markdown.lines().any(|line| line.starts_with("#\u{a0}"));
    let mistyped =
        is_mistyped.then_some("since a # has a no-break space after it, and is no heading");
    let mut first_paragraph = None;
    let mut events = Parser::new(markdown).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let mut text = || plain_text(events.by_ref().map(|(event, _)| event));
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                let Some(title) = text() else { continue };
                let opens = markdown[..range.start].trim().is_empty();
                let body = if opens { &markdown[range.end..] } else { markdown };
                let later = events.filter_map(|(event, _)| match event {
                    Event::Start(Tag::Heading { level, .. }) => Some(level),
                    _ => None,
                });
                let misplaced = match later.min().filter(|_| level != H1) {
                    Some(H1) => Some("though a # heading comes later"),
                    Some(top) if top <= level && !opens => Some("which heads only one section"),
                    _ => mistyped.filter(|_| level != H1),
                };
                let has_dropped = opens && holds_more_than_words(markdown, range.end);
                return Some(Found {
                    title,
                    source: "first heading",
                    body,
                    has_dropped,
                    misplaced,
                });
            }
            Event::Start(Tag::Paragraph) if first_paragraph.is_none() => first_paragraph = text(),
            _ => {}
        }
    }
    let title = shorten(first_sentence(&first_paragraph?), MAX_LINE).into_owned();
    Some(Found {
        title,
        source: "first sentence",
        body: markdown,
        has_dropped: false,
        misplaced: mistyped,
    })
}

fn holds_more_than_words(markdown: &str, end: usize) -> bool {
    let events = Parser::new(markdown).into_offset_iter();
    events.take_while(|(_, range)| range.start < end).any(|(event, _)| match event {
        Event::InlineHtml(html) => html.starts_with("<!--"),
        event => matches!(event, Event::Start(Tag::Link { .. } | Tag::Image { .. })),
    })
}

/// The words of the heading or paragraph that has just begun, without their markup.
fn plain_text<'a>(events: impl Iterator<Item = Event<'a>>) -> Option<String> {
    let mut text = String::new();
    for event in events {
        match event {
            Event::End(TagEnd::Heading(_) | TagEnd::Paragraph) => break,
            Event::InlineHtml(part) if part.starts_with("<!--") => {}
            Event::Text(part) | Event::Code(part) | Event::InlineHtml(part) => text.push_str(&part),
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    // Normalise to NFC now, because a long sentence is later cut at a count of characters.
    let text: String = text.split_ascii_whitespace().join(" ").nfc().collect();
    (!text.is_empty()).then_some(text)
}

/// Up to the first stop that is followed by a space and no lower-case letter, so that `v1.2` and
/// `e.g. this` do not end it.
fn first_sentence(paragraph: &str) -> &str {
    let ends = |(offset, stop): &(usize, char)| {
        let rest = &paragraph[offset + stop.len_utf8()..];
        let new_sentence =
            rest.strip_prefix(' ').is_some_and(|s| !s.starts_with(char::is_lowercase));
        "。！？".contains(*stop) || ".!?".contains(*stop) && new_sentence
    };
    let end = paragraph.char_indices().find(ends).map(|(offset, stop)| offset + stop.len_utf8());
    &paragraph[..end.unwrap_or(paragraph.len())]
}
