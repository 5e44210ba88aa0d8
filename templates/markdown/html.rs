//! Decides which of an author's HTML is markup. The rest stays text.
//!
//! A sanitiser alone would delete `List<Order>`, and obey the tag in `DROP TABLE <table>`.
//! So a tag counts only if it is a known one, is closed, and stands where it has a meaning. It is
//! then written afresh: none of the author's bytes reach the page as markup.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::events::{OPTIONS, TooIntricate, ours};
use super::pairing;
use super::tag::Candidate;
use super::unshown::Unshown;
use crate::record::elements::Role;

/// A comment, in which nothing is a tag, or a tag.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r#"<(?<slash>/?)(?<name>[a-zA-Z][a-zA-Z0-9:_-]*)(?<rest>/|\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*)?>"#;
    Regex::new(&format!("(?s)<!--.*?(?:-->|$)|{tag}")).expect("a fixed pattern")
});

/// Notion puts a callout's Markdown right under `<aside>`, where CommonMark would not format it.
pub fn with_asides_opened(markdown: &str) -> Cow<'_, str> {
    const OPENING: &str = "<aside>\n";
    if !markdown.contains(OPENING) {
        return markdown.into();
    }
    let (mut opened, mut done) = (String::new(), 0);
    for (event, block) in Parser::new_ext(markdown, OPTIONS).into_offset_iter() {
        let begins_line = block.start == 0 || markdown[..block.start].ends_with('\n');
        if event == Event::Start(Tag::HtmlBlock)
            && begins_line
            && markdown[block.start..].starts_with(OPENING)
        {
            opened.extend([&markdown[done..block.start], OPENING, "\n"]);
            done = block.start + OPENING.len();
        }
    }
    (opened + &markdown[done..]).into()
}

/// Also says whether any tag counted.
pub fn judge<'a>(
    events: Vec<Event<'a>>,
    unshown: &mut Unshown,
) -> Result<(Vec<Event<'a>>, bool), TooIntricate> {
    let (pieces, mut candidates) = split(events);
    pairing::choose(&mut candidates)?;
    candidates.retain(|tag| tag.counts);
    let has_tags = !candidates.is_empty();

    let block_ends = pieces.iter().positions(|piece| *piece == Event::End(TagEnd::HtmlBlock));
    let mut block_ends = block_ends.collect_vec().into_iter();
    let mut anchors = Vec::new();
    let (mut tags, mut judged) = (candidates.iter(), Vec::with_capacity(pieces.len()));
    let (mut among_tags, mut wrapper) = (false, None);
    for (at, piece) in pieces.into_iter().enumerate() {
        if let Some(tag) = tags.take_while_ref(|tag| tag.at == at).next() {
            judged.extend(tag.write(&mut anchors, unshown));
            continue;
        }
        match piece {
            Event::Start(Tag::HtmlBlock) => {
                let end = block_ends.next().unwrap_or(at);
                let inside = tags.as_slice().iter().take_while(|tag| tag.at < end);
                among_tags = inside.clone().next().is_some();
                wrapper = wrapper_of(inside);
                judged.extend(wrapper.clone().map(Event::Start));
            }
            Event::End(TagEnd::HtmlBlock) => {
                among_tags = false;
                judged.extend(wrapper.take().map(|wrapper| Event::End(wrapper.to_end())));
            }
            // Among tags an `&` begins an entity, which the sanitiser reads.
            Event::Html(text) if among_tags && text.contains('&') => {
                judged.push(ours(text.replace('<', "&lt;").replace('>', "&gt;")));
            }
            Event::Html(text) | Event::InlineHtml(text) => judged.push(Event::Text(text)),
            other => judged.push(other),
        }
    }
    Ok((judged, has_tags))
}

/// A block in which no tag counts is shown as code, and one with no block tag as a paragraph.
fn wrapper_of<'a>(mut tags: impl Iterator<Item = &'a Candidate> + Clone) -> Option<Tag<'static>> {
    if tags.clone().next().is_none() {
        return Some(Tag::CodeBlock(CodeBlockKind::Indented));
    }
    tags.all(|tag| !tag.role.is_block()).then_some(Tag::Paragraph)
}

/// Gives each possible tag an event of its own.
fn split(events: Vec<Event<'_>>) -> (Vec<Event<'_>>, Vec<Candidate>) {
    let (mut pieces, mut candidates) = (Vec::new(), Vec::new());
    let mut events = events.into_iter().peekable();
    let mut position = Position::default();
    while let Some(event) = events.next() {
        position.pass(&event);
        let is_in_html_block = matches!(event, Event::Html(_));
        let (Event::Html(html) | Event::InlineHtml(html)) = event else {
            pieces.push(event);
            continue;
        };
        // The parser yields a block line by line, and a tag may span lines.
        let mut html = html.into_string();
        while let Some(Event::Html(line)) = events.next_if(|next| matches!(next, Event::Html(_))) {
            html.push_str(&line);
        }
        let piece = |text: &str| Event::Html(text.to_owned().into());
        let mut done = 0;
        for found in MARKUP.captures_iter(&html) {
            let Some(name) = found.name("name") else { continue };
            let name = name.as_str().to_ascii_lowercase();
            let whole = found.get_match();
            if whole.start() > done {
                pieces.push(piece(&html[done..whole.start()]));
            }
            let attributes = found.name("rest").map_or("", |rest| rest.as_str()).to_owned();
            let closes = !found["slash"].is_empty();
            candidates.push(Candidate {
                at: pieces.len(),
                run: position.run,
                is_in_span: position.spans > 0,
                is_in_html_block,
                role: Role::of(&name),
                name,
                closes,
                attributes,
                counts: false,
            });
            pieces.push(piece(whole.as_str()));
            done = whole.end();
        }
        if done < html.len() {
            pieces.push(piece(&html[done..]));
        }
    }
    (pieces, candidates)
}

/// Where an event stands in the Markdown.
#[derive(Default)]
struct Position {
    /// How many starts and ends of blocks came before it.
    run: usize,
    /// How many links, emphases and headings it is in.
    spans: usize,
}

impl Position {
    fn pass(&mut self, event: &Event) {
        let (tag, starts) = match event {
            Event::Start(tag) => (tag.to_end(), true),
            Event::End(tag) => (*tag, false),
            _ => return,
        };
        let is_inline = matches!(
            tag,
            TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image
        );
        self.run += usize::from(!is_inline);
        if is_inline || matches!(tag, TagEnd::Heading(_)) {
            self.spans = if starts { self.spans + 1 } else { self.spans - 1 };
        }
    }
}
