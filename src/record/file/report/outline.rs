//! A report's headings and paragraphs as plain text, and the values that it labels.

use std::ops::Range;

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use unicode_normalization::UnicodeNormalization;

const SUMMARY_LABELS: [&str; 7] = [
    "summary",
    "incident summary",
    "executive summary",
    "issue summary",
    "short summary",
    "tl dr",
    "tldr",
];
/// No label is longer than this. It keeps a sentence with a colon from being taken for a label.
const MAX_LABEL_BYTES: usize = 40;

/// Code blocks and comments are left out. Tables are not parsed: each row is a line.
pub struct Outline(Vec<Block>);

pub struct Block {
    /// 1 to 6 for a heading that is in no list or quotation.
    pub level: Option<usize>,
    pub lines: Vec<String>,
    pub source: Range<usize>,
}

impl Block {
    pub fn text(&self) -> String {
        self.lines.join(" ")
    }
}

impl Outline {
    pub fn of(markdown: &str) -> Self {
        let (mut blocks, mut text, mut depth) = (Vec::new(), String::new(), 0);
        let mut close = |text: &mut String, level, source| {
            let tidy = |line: &str| line.split_whitespace().join(" ").nfc().collect::<String>();
            let lines = text.lines().map(tidy).filter(|line| !line.is_empty()).collect_vec();
            text.clear();
            if !lines.is_empty() {
                blocks.push(Block { level, lines, source });
            }
        };
        let mut is_hidden = false;
        for (event, source) in Parser::new(markdown).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(_) | Tag::Image { .. }) => is_hidden = true,
                Event::End(TagEnd::CodeBlock | TagEnd::Image) => is_hidden = false,
                Event::Start(Tag::Item | Tag::BlockQuote(_)) => {
                    depth += 1;
                    close(&mut text, None, source);
                }
                Event::End(TagEnd::Item | TagEnd::BlockQuote(_)) => {
                    depth -= 1;
                    close(&mut text, None, source);
                }
                Event::End(TagEnd::Heading(level)) => {
                    close(&mut text, (depth == 0).then_some(level as usize), source);
                }
                Event::End(TagEnd::Paragraph) => close(&mut text, None, source),
                _ if is_hidden => {}
                Event::InlineHtml(tag) if is_markup(&tag) => {}
                Event::Text(part) | Event::Code(part) | Event::InlineHtml(part) => text += &part,
                Event::SoftBreak | Event::HardBreak => text.push('\n'),
                _ => {}
            }
        }
        Self(blocks)
    }

    pub fn blocks(&self) -> &[Block] {
        &self.0
    }

    /// Each label in [plain words](words) with its value, from `Label: value`, a table's row, or a
    /// heading or a lone label with what follows it.
    pub fn labelled(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().enumerate().flat_map(move |(place, block)| {
            let following = move || {
                let next = self.0.get(place + 1).filter(|next| next.level.is_none())?;
                Some(value_from(&next.lines[0], &next.lines[1..]))
            };
            block.lines.iter().enumerate().filter_map(move |(number, line)| {
                let rest = &block.lines[number + 1..];
                let alone = || (line.len() <= MAX_LABEL_BYTES).then_some((line.as_str(), ""));
                let (label, value) =
                    split_label(line).or_else(|| alone().filter(|_| number == 0))?;
                let value = match (value, rest) {
                    (_, _) if line.starts_with('|') => value.to_owned(),
                    ("", []) => following()?,
                    _ => value_from(value, rest),
                };
                Some((words(label), value))
            })
        })
    }

    pub fn summary(&self) -> Option<String> {
        let is_prose = |value: &str| !value.is_empty() && !value.starts_with('|');
        let mut labelled = self.labelled();
        // Only the first counts. A later one sums up a section, or heads a table's column.
        let (_, value) = labelled.find(|(label, _)| SUMMARY_LABELS.contains(&label.as_str()))?;
        is_prose(&value).then_some(value)
    }

    /// The blocks under the first heading that begins with these words, subsections included.
    pub fn section(&self, name: &str) -> &[Block] {
        let is_it = |block: &Block| block.level.is_some() && words(&block.text()).starts_with(name);
        let Some(start) = self.0.iter().position(is_it) else { return &[] };
        let (level, rest) = (self.0[start].level, &self.0[start + 1..]);
        let end = rest.iter().position(|block| block.level.is_some() && block.level <= level);
        &rest[..end.unwrap_or(rest.len())]
    }

    /// The paragraphs, less their lines that read like `Last modified: 2024-06-01`.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        let is_metadata = |line: &&String| {
            let is_label = |it: &str| it.split(' ').count() <= 3 && !it.contains(char::is_numeric);
            split_label(line).is_some_and(|(label, value)| {
                is_label(label.trim()) && value.len() <= MAX_LABEL_BYTES
            })
        };
        let paragraphs = self.0.iter().filter(|block| block.level.is_none());
        paragraphs.map(move |block| block.lines.iter().filter(|line| !is_metadata(line)).join(" "))
    }

    pub fn is_mostly_headings(&self) -> bool {
        2 * self.0.iter().filter(|block| block.level.is_some()).count() > self.0.len() + 1
    }
}

/// The text in lower case, up to its first `(` or `{`, with one space for each run of non-letters.
pub fn words(text: &str) -> String {
    let text = text.split(['(', '{']).next().unwrap_or_default().to_lowercase();
    text.split(|it: char| !it.is_alphabetic()).filter(|word| !word.is_empty()).join(" ")
}

fn split_label(line: &str) -> Option<(&str, &str)> {
    let (label, value) = match line.strip_prefix('|') {
        Some(row) => row.split('|').next_tuple()?,
        None => line.split_once([':', '|'])?,
    };
    (label.trim().len() <= MAX_LABEL_BYTES).then_some((label, value.trim()))
}

/// A value, with the wrapped lines that continue it, up to the next label.
fn value_from(first: &str, rest: &[String]) -> String {
    let is_label = |line: &str| {
        split_label(line).is_some_and(|(label, _)| {
            label.starts_with(char::is_uppercase)
                && label.split(' ').count() <= 3
                && !label.ends_with(char::is_numeric)
        })
    };
    let wrapped = rest.iter().map(String::as_str).take_while(|line| !is_label(line));
    std::iter::once(first).chain(wrapped).filter(|line| !line.is_empty()).join(" ")
}

/// Whether this is a real HTML tag or comment, and not text like the `<Order>` in `List<Order>`.
fn is_markup(tag: &str) -> bool {
    const TAGS: [&str; 14] = [
        "a", "b", "br", "code", "em", "i", "img", "kbd", "small", "span", "strong", "sub", "sup",
        "u",
    ];
    let name = tag.trim_start_matches(['<', '/']).split(|it: char| !it.is_alphanumeric()).next();
    tag.starts_with("<!--") || name.is_some_and(|name| TAGS.contains(&name))
}
