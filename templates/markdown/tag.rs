//! One of an author's tags, and what is written in its place.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};
use regex::Regex;

use super::events::ours;
use super::unshown::Unshown;
use super::{blocks, headings};

/// Attributes that say how a thing looks, and are passed over if their value is short.
const LAYOUT: [&str; 8] =
    ["align", "valign", "width", "height", "border", "open", "scope", "markdown"];

static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([^\s=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?"#).expect("a fixed pattern")
});

/// Something that looks like a tag that we allow.
pub struct Candidate {
    /// Its place among the events.
    pub at: usize,
    pub name: &'static str,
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

    pub fn anchor(&self) -> Option<&str> {
        let (name, value, _) = self.attributes().filter(|it| it.0 != "/").exactly_one().ok()?;
        (["name", "id"].contains(&&*name) && value.len() <= 120 && !value.contains(' '))
            .then_some(value)
    }

    /// An image with a handler or a style is more than an image, and is shown as it was written.
    pub fn image(&self) -> Option<&str> {
        let is_plain =
            |name: &str| ["src", "alt", "title", "/"].contains(&name) || LAYOUT.contains(&name);
        let source = self.attributes().find(|(name, ..)| name == "src")?.1;
        self.attributes().all(|(name, ..)| is_plain(&name)).then_some(source)
    }

    pub fn write<'a>(&self, unshown: &mut Unshown) -> Vec<Event<'a>> {
        let (mut spans, mut described) = (String::new(), None);
        let mut seen = HashSet::new();
        for (name, value, written) in self.attributes() {
            let is_first = !self.closes && seen.insert(name.clone());
            match (self.name, &*name) {
                ("td" | "th", "colspan" | "rowspan")
                    if is_first && let Ok(span) = value.parse::<u8>() =>
                {
                    spans += &format!(" {name}=\"{span}\"");
                }
                ("img", "alt") if is_first => described = Some(value),
                ("img", "src") | ("a", _) if is_first => {}
                (_, name) if is_first && LAYOUT.contains(&name) && value.len() <= 8 => {}
                _ => unshown.add(written),
            }
        }
        let html = match (self.name, self.closes) {
            ("img", _) => {
                return image(self.image().unwrap_or_default(), described.unwrap_or_default());
            }
            ("a", false) => return vec![headings::place(self.anchor().unwrap_or_default())],
            ("a", true) => return Vec::new(),
            ("br", _) => "<br>".into(),
            // Open, so that nothing is hidden until the reader chooses.
            ("details", false) => "<details open>".into(),
            ("table", false) => format!("{}<table>", blocks::SCROLLING),
            ("table", true) => "</table></div>".into(),
            (name, false) => format!("<{name}{spans}>"),
            (name, true) => format!("</{name}>"),
        };
        vec![ours(html)]
    }
}

/// As if it had been written in Markdown.
fn image<'a>(address: &str, described: &str) -> Vec<Event<'a>> {
    let image = Tag::Image {
        link_type: LinkType::Inline,
        dest_url: address.replace("&amp;", "&").into(),
        title: "".into(),
        id: "".into(),
    };
    vec![Event::Start(image), Event::Text(described.to_owned().into()), Event::End(TagEnd::Image)]
}
