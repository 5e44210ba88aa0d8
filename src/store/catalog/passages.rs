//! A record's text as a reader sees it, on one line, for cutting snippets from.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

use crate::record::Record;
use crate::record::elements::{Role, written_as};
use crate::record::field::Type;
use crate::record::prose::{table_cells, without_anchor};

/// A page of results parses many records, so each may cost little.
const MAX_CELLS: usize = 4_000;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<(/?)([a-zA-Z][a-zA-Z0-9]*)(?:[\s/][^<>]*)?>").expect("a fixed pattern")
});

/// The summary, the body and the SQL. A label, such as a tag or a cause, is no passage.
pub fn passages(record: &Record) -> impl Iterator<Item = String> {
    let fields = record.kind().into_iter().flat_map(|kind| kind.fields());
    let passages = fields.filter_map(|field| match (field.holds, record.get(field.name)?) {
        (_, summary) if field.name == "summary" => Some(of_summary(summary)),
        (Type::Markdown, body) => Some(of_markdown(body, &record.shown_title())),
        (Type::Sql, sql) => Some(sql.split_whitespace().join(" ")),
        _ => None,
    });
    passages.filter(|passage| !passage.is_empty())
}

/// Only its code and links are markup.
fn of_summary(line: &str) -> String {
    if !line.contains(['`', '[']) {
        return line.to_owned();
    }
    let (mut plain, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(line).into_offset_iter() {
        let is_link = matches!(event, Event::Start(Tag::Link { link_type: LinkType::Inline, .. }));
        if range.start >= done && (is_link || matches!(event, Event::Code(_))) {
            plain.extend([&line[done..range.start], &of_markdown(&line[range.clone()], "")]);
            done = range.end;
        }
    }
    plain + &line[done..]
}

fn of_markdown(markdown: &str, title: &str) -> String {
    let mut options = Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_GFM;
    options
        .set(Options::ENABLE_TABLES, markdown.contains('|') && table_cells(markdown) <= MAX_CELLS);
    let events: Vec<Event> = Parser::new_ext(markdown, options).collect();
    let (mut plain, mut block) = (String::with_capacity(markdown.len()), String::new());
    let closed = LazyCell::new(|| closed_elements(&events));
    for event in without_footer(&events) {
        match event {
            Event::Text(text) | Event::Code(text) => block.push_str(text),
            // Without these marks, a snippet could say the opposite of its lesson.
            Event::Start(Tag::Strikethrough) => block.push_str("[struck out: "),
            Event::End(TagEnd::Strikethrough) => block.push(']'),
            Event::TaskListMarker(is_done) => {
                block.push_str(if *is_done { "☑ " } else { "☐ " })
            }
            Event::Html(html) | Event::InlineHtml(html) => block += &without_tags(html, &closed),
            Event::SoftBreak | Event::HardBreak => block.push(' '),
            Event::End(TagEnd::Heading(_)) => {
                let heading = std::mem::take(&mut block);
                let heading = without_anchor(heading.trim());
                if heading != title {
                    append(&mut plain, &heading, ": ");
                }
            }
            Event::Start(Tag::List(_))
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Item
                | TagEnd::TableCell
                | TagEnd::CodeBlock
                | TagEnd::HtmlBlock,
            ) => {
                append(&mut plain, &block, " · ");
                block.clear();
            }
            _ => {}
        }
    }
    plain.trim_end_matches([' ', '·']).to_owned()
}

/// The names that have a closing tag.
fn closed_elements(events: &[Event]) -> HashSet<String> {
    let html = events.iter().filter_map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Some(html),
        _ => None,
    });
    let closings = html.flat_map(|html| TAG.captures_iter(html)).filter(|tag| !tag[1].is_empty());
    closings.map(|tag| tag[2].to_ascii_lowercase()).collect()
}

/// Leaves what a page shows as text, such as `List<Order>` or the `<table>` of a sentence.
fn without_tags<'a>(html: &'a str, closed: &HashSet<String>) -> Cow<'a, str> {
    TAG.replace_all(html, |tag: &Captures| {
        let (name, closes) = (tag[2].to_ascii_lowercase(), !tag[1].is_empty());
        let shown = match (Role::of(&name), written_as(&name)) {
            (Role::Unknown, _) => &tag[0],
            (Role::Inline | Role::Heading | Role::Block, _) if !closed.contains(&name) => &tag[0],
            (_, Some("del")) if closes => "]",
            (_, Some("del")) => "[struck out: ",
            (_, Some("sup")) if !closes => "^",
            (Role::Inline, _) => "",
            _ => " ",
        };
        shown.to_owned()
    })
}

/// Adds a block, and `separator` unless its own punctuation parts it from the next.
fn append(plain: &mut String, block: &str, separator: &str) {
    let block = block.trim();
    if block.is_empty() {
        return;
    }
    if block.contains(['\n', '\t']) || block.contains("  ") {
        plain.push_str(&block.split_whitespace().join(" "));
    } else {
        plain.push_str(block);
    }
    plain.push_str(if block.ends_with(['.', ':', '?', '!', ';', '。']) { " " } else { separator });
}

/// A last paragraph that is all in italics is a note about the text, such as who wrote it.
fn without_footer<'a>(events: &'a [Event<'a>]) -> &'a [Event<'a>] {
    let [.., Event::End(TagEnd::Emphasis), Event::End(TagEnd::Paragraph)] = events else {
        return events;
    };
    let start =
        events.iter().rposition(|event| *event == Event::Start(Tag::Paragraph)).unwrap_or(0);
    let emphases = events[start..].iter().positions(|event| *event == Event::Start(Tag::Emphasis));
    if start > 0 && emphases.eq([1]) { &events[..start] } else { events }
}
