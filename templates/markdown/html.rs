//! Decides which of an author's HTML is markup. The rest stays text.
//!
//! A sanitiser alone would delete `List<Order>`, and obey the tag in `DROP TABLE <table>`.
//! So a tag counts only if it is one of a few, is closed, and stands where it has a meaning. It is
//! then written afresh: none of the author's bytes reach the page as markup.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::events::{MAX_DEPTH, OPTIONS, TooIntricate, ours};
use super::tag::Candidate;
use super::unshown::Unshown;

/// These count only in pairs.
const PAIRED: [&str; 8] = ["details", "summary", "aside", "kbd", "sub", "sup", "table", "a"];
/// These count in a table, where HTML lets them go unclosed.
const TABLE_PARTS: [&str; 7] = ["caption", "thead", "tbody", "tfoot", "tr", "th", "td"];
const MAX_PAIRS: usize = 1_000;

/// A comment, in which nothing is a tag, or a tag.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r#"<(?<slash>/?)(?<name>[a-zA-Z]+)(?<rest>/|\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*)?>"#;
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
    pair(&mut candidates);
    check_places(&mut candidates)?;
    candidates.retain(|tag| tag.counts);
    let has_tags = !candidates.is_empty();

    let block_ends = pieces.iter().positions(|piece| *piece == Event::End(TagEnd::HtmlBlock));
    let mut block_ends = block_ends.collect_vec().into_iter();
    let (mut tags, mut judged) = (candidates.iter(), Vec::with_capacity(pieces.len()));
    let (mut among_tags, mut wrapper) = (false, None);
    for (at, piece) in pieces.into_iter().enumerate() {
        if let Some(tag) = tags.take_while_ref(|tag| tag.at == at).next() {
            judged.extend(tag.write(unshown));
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

/// A block in which no tag counts is shown as code, and one of images or anchors as a paragraph.
fn wrapper_of<'a>(mut tags: impl Iterator<Item = &'a Candidate> + Clone) -> Option<Tag<'static>> {
    if tags.clone().next().is_none() {
        return Some(Tag::CodeBlock(CodeBlockKind::Indented));
    }
    tags.all(|tag| ["img", "a"].contains(&tag.name)).then_some(Tag::Paragraph)
}

/// Gives each possible tag an event of its own.
fn split(events: Vec<Event<'_>>) -> (Vec<Event<'_>>, Vec<Candidate>) {
    let (mut pieces, mut candidates) = (Vec::new(), Vec::new());
    let mut events = events.into_iter().peekable();
    while let Some(event) = events.next() {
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
            let written = found.name("name").map_or("", |name| name.as_str());
            let mut known = PAIRED.into_iter().chain(TABLE_PARTS).chain(["br", "img"]);
            let Some(name) = known.find(|name| name.eq_ignore_ascii_case(written)) else {
                continue;
            };
            let whole = found.get_match();
            if whole.start() > done {
                pieces.push(piece(&html[done..whole.start()]));
            }
            let attributes = found.name("rest").map_or("", |rest| rest.as_str()).to_owned();
            let closes = !found["slash"].is_empty();
            candidates.push(Candidate {
                at: pieces.len(),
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

/// Lets each closing tag count, with the nearest opening tag of its name.
fn pair(tags: &mut [Candidate]) {
    let mut open = HashMap::<_, Vec<usize>>::new();
    for place in 0..tags.len() {
        let tag = &tags[place];
        if !PAIRED.contains(&tag.name) {
            continue;
        }
        let open = open.entry(tag.name).or_default();
        if !tag.closes {
            open.push(place);
        } else if let Some(opening) = open.pop() {
            // An `a` is taken only as a place to link to.
            let counts = tag.name != "a" || tags[opening].anchor().is_some();
            (tags[opening].counts, tags[place].counts) = (counts, counts);
        }
    }
}

/// Judges the tags that need no partner, and bounds the sanitiser's work on the rest.
fn check_places(tags: &mut [Candidate]) -> Result<(), TooIntricate> {
    let (mut depth, mut tables, mut pairs) = (0, 0, 0);
    for tag in tags {
        match (tag.name, tag.closes) {
            ("br", _) => tag.counts = true,
            ("img", closes) => tag.counts = !closes && tag.image().is_some(),
            (name, _) if TABLE_PARTS.contains(&name) => tag.counts = tables > 0,
            _ if !tag.counts => {}
            (name, false) => {
                (depth, pairs) = (depth + 1, pairs + 1);
                tables += usize::from(name == "table");
            }
            (name, true) => {
                depth -= 1;
                tables -= usize::from(name == "table");
            }
        }
        if depth > MAX_DEPTH || pairs > MAX_PAIRS {
            return Err(TooIntricate);
        }
    }
    Ok(())
}
