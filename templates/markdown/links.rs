//! Links, and images, which become links so that a page loads nothing from elsewhere.

use maud::html;
use pulldown_cmark::{CowStr, Event, LinkType, Tag, TagEnd};
use url::Url;

use super::events::ours;
use super::headings::Outline;
use super::setting::Setting;
use crate::record::prose::embedded_data;

pub const SCHEMES: [&str; 3] = ["http", "https", "mailto"];
/// An address with more may be a sentence in hiding, and is shown.
const MOST_WORDS_IN_AN_ADDRESS: usize = 2;

/// Where a link or an image leads, given its address as written. `None` if it may lead nowhere.
///
/// Every address that an author wrote is decided here, and nowhere else.
pub fn destination(written: &str, setting: &Setting, outline: &Outline) -> Option<String> {
    if let Some(id) = written.strip_prefix('#').and_then(|fragment| outline.id_of(fragment)) {
        return Some(format!("#{id}"));
    }
    // Parsed as a browser would parse it. An address without a scheme is local.
    match Url::parse(written) {
        Ok(url) if SCHEMES.contains(&url.scheme()) => Some(written.to_owned()),
        Err(url::ParseError::RelativeUrlWithoutBase) => {
            setting.locate.map_or_else(|| Some(written.to_owned()), |locate| locate(written))
        }
        _ => None,
    }
}

/// A link or an image whose label is being read.
struct Open<'a> {
    address: CowStr<'a>,
    title: CowStr<'a>,
    is_anchor: bool,
    /// Where its label begins among the events.
    label_at: usize,
}

pub fn write<'a>(events: Vec<Event<'a>>, setting: &Setting, outline: &Outline) -> Vec<Event<'a>> {
    let (mut written, mut open) = (Vec::with_capacity(events.len()), Vec::<Open>::new());
    for event in events {
        let is_image = matches!(event, Event::Start(Tag::Image { .. }));
        match event {
            Event::Start(
                Tag::Link { link_type, dest_url, title, .. }
                | Tag::Image { link_type, dest_url, title, .. },
            ) => {
                let address = match link_type {
                    LinkType::Email => format!("mailto:{dest_url}").into(),
                    _ => dest_url,
                };
                let is_inside_anchor = open.iter().any(|outer| outer.is_anchor);
                let href = destination(&address, setting, outline).filter(|_| !is_inside_anchor);
                written.extend(href.as_deref().map(opening));
                written.extend(is_image.then(|| Event::Text("Image: ".into())));
                let (is_anchor, label_at) = (href.is_some(), written.len());
                open.push(Open { address, title, is_anchor, label_at });
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let Some(link) = open.pop() else { continue };
                let ending = link.ending(&written[link.label_at..]);
                written.extend(ending);
            }
            other => written.push(other),
        }
    }
    written
}

fn opening<'a>(href: &str) -> Event<'a> {
    ours(format!("<a href=\"{}\" rel=\"nofollow ugc\">", html! { (href) }.0))
}

impl<'a> Open<'a> {
    /// What follows the label. An address that cannot be followed is shown, and so is a title,
    /// which a browser would show only under a mouse.
    fn ending(&self, label: &[Event]) -> Vec<Event<'a>> {
        let is_blank = |event: &Event| matches!(event, Event::Text(text) if text.trim().is_empty());
        let is_unlabelled = label.iter().all(is_blank);
        let address = if is_embedded_image(&self.address) { EMBEDDED } else { &*self.address };
        let (mut ending, mut asides) = (Vec::new(), Vec::new());
        if is_unlabelled {
            let name = if self.is_anchor { file_name(address) } else { address };
            ending.push(Event::Text(name.to_owned().into()));
        } else if !self.is_anchor && !matches!(label, [Event::Text(text)] if **text == *address) {
            asides.push(address);
        }
        if self.is_anchor && address.split_whitespace().count() > MOST_WORDS_IN_AN_ADDRESS {
            asides.push(address);
        }
        ending.extend(self.is_anchor.then(|| ours("</a>")));
        asides.push(&self.title);
        for aside in asides.into_iter().filter(|aside| !aside.is_empty()) {
            ending.push(ours(html! { " " span.quiet { "(" (aside) ")" } }.0));
        }
        ending
    }
}

const EMBEDDED: &str = "embedded in the source, and not shown";

fn is_embedded_image(address: &str) -> bool {
    let data = embedded_data(address).next();
    address.starts_with("data:image/")
        && data.is_some_and(|it| it.start < 40 && it.end == address.len())
}

fn file_name(address: &str) -> &str {
    let path = address.split(['?', '#']).next().unwrap_or_default();
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or("link")
}
