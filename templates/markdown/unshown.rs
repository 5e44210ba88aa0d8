//! The parts of a source that Markdown would show to nobody: a definition that no link uses, cells
//! beyond a table's width, a tag's attributes. They are listed after the text.

use std::ops::Range;

use itertools::Itertools;
use maud::{Markup, html};
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::events::{MAX_DEPTH, OPTIONS, TooIntricate};

/// The label of a link or a footnote is a handle, until it is long enough to be a message.
const LONGEST_HANDLE: usize = 40;
/// A definition can be used again and again, and each use has its own copy.
const MAX_LINK_BYTES: usize = 1024 * 1024;

#[derive(Default)]
pub struct Unshown(Vec<String>);

impl Unshown {
    /// The source's events, and whatever none of them accounts for.
    pub fn parse(source: &str) -> Result<(Vec<Event<'_>>, Self), TooIntricate> {
        let mut parser = Parser::new_ext(source, OPTIONS).into_offset_iter();
        let (mut events, mut shown) = (Vec::new(), Vec::new());
        let (mut depth, mut link_bytes) = (0, 0);
        while let Some((event, range)) = parser.next() {
            match &event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
            if let Event::Start(
                Tag::Link { link_type, id, dest_url, title }
                | Tag::Image { link_type, id, dest_url, title },
            ) = &event
            {
                link_bytes += dest_url.len() + title.len();
                let is_plain = *link_type != LinkType::Reference || id.len() <= LONGEST_HANDLE;
                let definition = parser.reference_definitions().get(id).filter(|_| is_plain);
                shown.extend(definition.map(|definition| definition.span.clone()));
            }
            if depth > MAX_DEPTH || link_bytes > MAX_LINK_BYTES {
                return Err(TooIntricate);
            }
            shown.extend(accounted_for(&event, range, source));
            events.push(event);
        }
        let mut unshown = Self::default();
        gaps(shown, source.len()).into_iter().for_each(|gap| unshown.add(&source[gap]));
        Ok((events, unshown))
    }

    /// What has no letter is a list's numbers or other markup.
    pub fn add(&mut self, text: &str) {
        if text.contains(char::is_alphabetic) {
            self.0.push(text.trim().to_owned());
        }
    }

    pub fn section(&self) -> Markup {
        html! {
            @if !self.0.is_empty() {
                div.unshown {
                    p.label { "Also in the source" }
                    pre { code { (self.0.iter().unique().join("\n")) } }
                }
            }
        }
    }
}

/// A container stands only for its own marker. What is in it has events of its own.
fn accounted_for(event: &Event, range: Range<usize>, source: &str) -> Option<Range<usize>> {
    let marker = || Some(range.start..range.start + source[range.clone()].find(']')? + 1);
    match event {
        Event::Start(Tag::BlockQuote(Some(_))) => marker(),
        Event::Start(Tag::FootnoteDefinition(label)) if label.len() <= LONGEST_HANDLE => marker(),
        Event::Start(
            Tag::BlockQuote(None)
            | Tag::FootnoteDefinition(_)
            | Tag::List(_)
            | Tag::Item
            | Tag::Table(_)
            | Tag::TableHead
            | Tag::TableRow,
        )
        | Event::End(_) => None,
        _ => Some(range),
    }
}

fn gaps(mut covered: Vec<Range<usize>>, length: usize) -> Vec<Range<usize>> {
    covered.sort_by_key(|range| range.start);
    let (mut gaps, mut reached) = (Vec::new(), 0);
    for range in covered.into_iter().chain(std::iter::once(length..length)) {
        if range.start > reached {
            gaps.push(reached..range.start);
        }
        reached = reached.max(range.end);
    }
    gaps
}
