//! A summary is one line of plain text, but authors put code and links in it.

use maud::{Markup, html};
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::headings::Outline;
use super::links;
use super::setting::Setting;
use crate::record::visible::visible;

/// All else is shown as it was written, so `2*3*4` and `__init__` stay whole.
pub fn summary(line: &str, setting: &Setting) -> Markup {
    let (mut shown, mut done) = (String::new(), 0);
    let mut events = Parser::new(line).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let formatted = match event {
            _ if range.start < done => continue,
            Event::Code(code) => html! { code { (visible(&code)) } },
            Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, title, .. }) => {
                let href = links::destination(&dest_url, setting, &Outline::default());
                let Some(href) = href.filter(|_| title.is_empty()) else { continue };
                let inside = events.by_ref().take_while(|(_, inner)| *inner != range);
                let Some(end) = inside.map(|(_, inner)| inner.end).max() else { continue };
                let label = summary(&line[range.start + 1..end], setting);
                html! { a href=(visible(&href)) rel="nofollow ugc" { (label) } }
            }
            _ => continue,
        };
        shown += &html! { (visible(&line[done..range.start])) (formatted) }.0;
        done = range.end;
    }
    html! { (maud::PreEscaped(shown)) (visible(&line[done..])) }
}
