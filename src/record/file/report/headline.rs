//! A report's title: its first top-level heading, or else its file's name.

use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::outline::{Block, Outline, words};
use crate::record::field::MAX_LINE;
use crate::record::visible::shorten;

/// Headings that any report may have, such as "Summary". They are no use as a title.
static SECTION: LazyLock<Regex> = LazyLock::new(|| {
    let sections = "summary|overview|abstract|introduction|background|context|description|details\
                    |tl dr|tldr|timeline|impact|root causes?|causes?|what happened|resolution\
                    |status|date|authors?|metadata|(table of )?contents|title|notes\
                    |action items|lessons learned|appendix( [a-z])?|references|conclusions?|follow up|post ?mortem|report|review";
    Regex::new(&format!("^((incident|executive|issue|post incident) )?({sections})$"))
        .expect("a fixed pattern")
});

/// The title, and the body without the heading that says it. `stated` is the front matter's title.
pub fn split(body: &str, outline: &Outline, stated: Option<&str>, path: &str) -> (String, String) {
    let heading = top_heading(outline).map(|block| (text_of(block), block));
    let heading =
        heading.filter(|(text, _)| stated.map_or(!is_no_title(text), |it| it.trim() == text));
    let Some((title, block)) = heading else {
        return (stated.map_or_else(|| from_name(path), str::to_owned), body.to_owned());
    };
    let short = shorten(&title, MAX_LINE).into_owned();
    let rest = [&body[..block.source.start], &body[block.source.end..]].concat();
    // Keep the heading in the body if the title lost part of it, or if the body would be empty.
    let stays =
        short != title || rest.trim().is_empty() || body[block.source.clone()].contains("](");
    (short, if stays { body.to_owned() } else { rest })
}

/// The first level 1 heading that is not a placeholder. Failing that, a level 2 heading that opens
/// the file, if all other headings are deeper.
fn top_heading(outline: &Outline) -> Option<&Block> {
    let blocks = outline.blocks();
    let is_top = |block: &&Block| block.level == Some(1) && !is_placeholder(&text_of(block));
    blocks.iter().find(is_top).or_else(|| {
        let (first, rest) = blocks.split_first()?;
        let is_below = |block: &Block| block.level.is_none() || block.level > first.level;
        (first.level == Some(2) && rest.iter().all(is_below)).then_some(first)
    })
}

/// Whether a title says nothing: an editor's default such as "Untitled", a bare address, or text
/// with no letter or digit.
pub fn is_placeholder(title: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let names = "tab|sheet|page|slide|untitled( document| page| tab)?|(new )?document|new page|todo|tbd";
        Regex::new(&format!(r"(?i)^(({names}) ?[0-9]*|([^:]{{0,20}}:)?\W*(https?://|www\.)\S+)$"))
            .expect("a fixed pattern")
    });
    PLACEHOLDER.is_match(title) || !title.contains(char::is_alphanumeric)
}

pub fn is_no_title(heading: &str) -> bool {
    is_section(heading) || is_placeholder(heading)
}

pub fn is_section(heading: &str) -> bool {
    // "2. Summary" is a section, but "Postmortem 42" and "Postmortem (billing)" are titles.
    let unnumbered = heading.trim_start_matches(|it: char| !it.is_alphabetic());
    let is_dated =
        heading[..heading.len() - unnumbered.len()].matches(char::is_numeric).count() > 3;
    !is_dated
        && !unnumbered.contains(|it: char| it.is_numeric() || it == '(')
        && SECTION.is_match(&words(unnumbered))
}

/// Without the `{#anchor}` that word processors and Quarto add.
fn text_of(heading: &Block) -> String {
    let text = heading.text();
    match text.rsplit_once(" {") {
        Some((title, marks)) if marks.starts_with(['#', '.']) && marks.ends_with('}') => {
            title.into()
        }
        _ => text,
    }
}

/// `2024-03-02-cards-charged-twice.md` is "Cards charged twice".
fn from_name(path: &str) -> String {
    // A date in front, or the id that Notion's exports add.
    static AROUND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^[0-9]{4}[-_.]?[0-9]{2}[-_.]?[0-9]{2}[-_. ]+| [0-9a-f]{32}$")
            .expect("a fixed pattern")
    });
    let path = Path::new(path);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = path.parent().and_then(Path::file_name).map(|name| name.to_string_lossy());
    let says_nothing = ["readme", "index"].contains(&&*words(&stem)) || is_section(&stem);
    let name = folder.filter(|_| says_nothing).unwrap_or(stem);
    let bare = AROUND.replace_all(&name, "");
    if !bare.contains(char::is_alphabetic) || is_section(&bare) {
        return name.into_owned();
    }
    let separators: &[char] = if bare.contains(' ') { &[' '] } else { &['-', '_'] };
    let spaced = bare.split(separators).filter(|word| !word.is_empty()).join(" ");
    let mut letters = spaced.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
