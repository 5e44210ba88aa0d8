//! One of an author's tags, and what is written in its place.

use std::collections::HashSet;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, LinkType, Tag, TagEnd};
use regex::Regex;

use super::events::ours;
use super::unshown::Unshown;
use super::{blocks, headings};
use crate::record::elements::{self, Role};

/// Attributes that say how a thing looks, and are passed over if their value is short.
const LAYOUT: [&str; 18] = [
    "align",
    "border",
    "cellpadding",
    "cellspacing",
    "clear",
    "color",
    "dir",
    "height",
    "lang",
    "loading",
    "markdown",
    "nowrap",
    "open",
    "scope",
    "size",
    "target",
    "valign",
    "width",
];
const LONGEST_LAYOUT_VALUE: usize = 10;
/// What a link's `rel` usually holds.
const RELATIONS: [&str; 3] = ["nofollow", "noopener", "noreferrer"];

static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([^\s=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?"#).expect("a fixed pattern")
});

/// Something that looks like a tag.
pub struct Candidate {
    /// Its place among the events.
    pub at: usize,
    /// Tags in one paragraph, cell or block of HTML have the same number.
    pub run: usize,
    /// It is inside a link, an emphasis or a heading that is written in Markdown.
    pub is_in_span: bool,
    pub is_in_html_block: bool,
    /// In lower case.
    pub name: String,
    pub role: Role,
    pub closes: bool,
    pub attributes: String,
    pub counts: bool,
}

impl Candidate {
    /// Each attribute's name and value, and the two as they were written.
    fn attributes(&self) -> impl Iterator<Item = (String, &str, &str)> {
        ATTRIBUTE.captures_iter(&self.attributes).map(|found| {
            let value = (2..=4).find_map(|group| found.get(group)).map_or("", |it| it.as_str());
            (found[1].to_ascii_lowercase(), value, found.get_match().as_str())
        })
    }

    pub fn attribute(&self, wanted: &str) -> Option<&str> {
        self.attributes().find(|(name, ..)| name == wanted).map(|(_, value, _)| value)
    }

    /// The name under which links can lead to an `a`.
    pub fn anchor(&self) -> Option<&str> {
        let name = self.attribute("name").or(self.attribute("id"));
        name.filter(|name| name.len() <= 120 && !name.contains(char::is_whitespace))
    }

    /// An image with a handler is more than an image, and is shown as it was written.
    pub fn image(&self) -> Option<&str> {
        let is_plain = |name: &str| {
            ["src", "alt", "title", "class", "style", "/"].contains(&name) || LAYOUT.contains(&name)
        };
        self.attribute("src").filter(|_| self.attributes().all(|(name, ..)| is_plain(&name)))
    }

    /// Links, images and headings become the events that Markdown's would, so that the same rules
    /// apply to them. `anchors` says of each open `a` whether it is a link.
    pub fn write<'a>(&self, anchors: &mut Vec<bool>, unshown: &mut Unshown) -> Vec<Event<'a>> {
        let numbers = self.sort_attributes(unshown);
        let html = match (&*self.name, self.closes) {
            ("img", _) => return self.write_image(),
            ("a", false) => {
                anchors.push(self.attribute("href").is_some());
                return self.open_anchor();
            }
            ("a", true) => {
                let is_link = anchors.pop().unwrap_or_default();
                return Vec::from_iter(is_link.then_some(Event::End(TagEnd::Link)));
            }
            _ if self.role == Role::Heading => return vec![self.heading()],
            ("br", _) => "<br>".into(),
            // Open, so that nothing is hidden until the reader chooses.
            ("details", false) => "<details open>".into(),
            ("pre", false) => "<pre tabindex=\"0\">".into(),
            ("table", false) => format!("{}<table>", blocks::SCROLLING),
            ("table", true) => "</table></div>".into(),
            (name, closes) => match elements::written_as(name) {
                Some(name) if closes => format!("</{name}>"),
                Some(name) => format!("<{name}{numbers}>"),
                None => return Vec::new(),
            },
        };
        vec![ours(html)]
    }

    /// Returns the attributes that are kept, which are all numbers. Those that the page makes no
    /// use of are added to `unshown`.
    fn sort_attributes(&self, unshown: &mut Unshown) -> String {
        let (mut numbers, mut seen) = (String::new(), HashSet::new());
        let anchor = self.anchor();
        for (name, value, written) in self.attributes() {
            let is_first = !self.closes && seen.insert(name.clone());
            match (&*self.name, &*name) {
                _ if !is_first => unshown.add(written),
                ("td" | "th", "colspan" | "rowspan") | ("ol", "start")
                    if let Ok(number) = value.parse::<u8>() =>
                {
                    numbers += &format!(" {name}=\"{number}\"");
                }
                ("img", "src" | "alt") | ("a", "href") => {}
                ("a", "name" | "id") if anchor == Some(value) => {}
                ("a", "rel") if value.split(' ').all(|word| RELATIONS.contains(&word)) => {}
                (_, name) if LAYOUT.contains(&name) && value.len() <= LONGEST_LAYOUT_VALUE => {}
                _ => unshown.add(written),
            }
        }
        numbers
    }

    fn open_anchor<'a>(&self) -> Vec<Event<'a>> {
        let link = self.attribute("href").map(|address| Tag::Link {
            link_type: LinkType::Inline,
            dest_url: address.replace("&amp;", "&").into(),
            title: "".into(),
            id: "".into(),
        });
        self.anchor().map(headings::place).into_iter().chain(link.map(Event::Start)).collect()
    }

    fn write_image<'a>(&self) -> Vec<Event<'a>> {
        let image = Tag::Image {
            link_type: LinkType::Inline,
            dest_url: self.attribute("src").unwrap_or_default().replace("&amp;", "&").into(),
            title: "".into(),
            id: "".into(),
        };
        let described = self.attribute("alt").unwrap_or_default().to_owned();
        vec![Event::Start(image), Event::Text(described.into()), Event::End(TagEnd::Image)]
    }

    fn heading<'a>(&self) -> Event<'a> {
        let digit = self.name[1..].parse::<usize>().ok();
        let level = digit.and_then(|it| it.try_into().ok()).unwrap_or(HeadingLevel::H6);
        let heading = Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() };
        if self.closes { Event::End(heading.to_end()) } else { Event::Start(heading) }
    }
}
