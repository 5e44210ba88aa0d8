//! Web addresses that were typed without Markdown's brackets.

use itertools::Either;
use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{Event, LinkType, Tag, TagEnd, TextMergeStream};

/// Makes links of them, except in code and in other links.
pub fn with_bare_links(events: Vec<Event<'_>>) -> impl Iterator<Item = Event<'_>> {
    let mut enclosures = 0;
    // The parser splits text wherever markup might have begun, as at the `_` in an address.
    TextMergeStream::new(events.into_iter()).flat_map(move |event| {
        match &event {
            Event::Start(tag) if encloses(tag.to_end()) => enclosures += 1,
            Event::End(tag) if encloses(*tag) => enclosures -= 1,
            Event::Text(text) if enclosures == 0 && text.contains("://") => {
                return Either::Left(linked(text).into_iter());
            }
            _ => {}
        }
        Either::Right(std::iter::once(event))
    })
}

fn encloses(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock)
}

/// A later pass decides which schemes become anchors, as it does for any link.
fn linked<'a>(text: &str) -> Vec<Event<'a>> {
    let mut events = Vec::new();
    for span in LinkFinder::new().kinds(&[LinkKind::Url]).spans(text) {
        let words = || span.as_str().to_owned().into();
        let link = span.kind().map(|_| Tag::Link {
            link_type: LinkType::Autolink,
            dest_url: words(),
            title: "".into(),
            id: "".into(),
        });
        let end = link.as_ref().map(|link| Event::End(link.to_end()));
        events.extend(link.map(Event::Start).into_iter().chain([Event::Text(words())]).chain(end));
    }
    events
}
