//! Headings: their levels, their anchors, and the contents of a long page.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd};

use super::events::ours;
use super::setting::Setting;
use crate::record::prose::{split_id, without_anchor};
use crate::record::visible::shorten;

/// Begins every id that an author chooses. No id of the page's own begins with it.
const PREFIX: &str = "at-";
/// About two screens.
const LONG_BYTES: usize = 3_000;
const FEWEST_CONTENTS: usize = 4;
/// With more than this, the contents leave out the lower headings.
const MOST_CONTENTS: usize = 24;

#[derive(Default)]
pub struct Outline {
    sections: Vec<Section>,
    /// The id that each slug leads to.
    ids: HashMap<String, String>,
    taken: HashSet<String>,
    /// How often each slug has been asked for again.
    repeats: HashMap<String, usize>,
}

struct Section {
    depth: usize,
    id: String,
    words: String,
}

/// Marks a place that links can lead to, as `<a name="…">` does. It borrows an event that the parser
/// is never asked for.
pub fn place<'a>(name: &str) -> Event<'a> {
    Event::InlineMath(name.to_owned().into())
}

pub fn anchor<'a>(events: Vec<Event<'a>>, setting: &Setting) -> (Vec<Event<'a>>, Outline) {
    let (mut anchored, mut outline) = (Vec::with_capacity(events.len()), Outline::default());
    // The levels of the headings above this point, so that none is skipped in the page.
    let mut above: Vec<HeadingLevel> = Vec::new();
    let mut title = setting.title.map(|title| letters(&without_anchor(title)));
    let mut events = events.into_iter();
    while let Some(event) = events.next() {
        let Event::Start(Tag::Heading { level, .. }) = event else {
            anchored.push(outline.mark(event, setting));
            continue;
        };
        let is_inside = |event: &Event| !matches!(event, Event::End(TagEnd::Heading(_)));
        let mut inside: Vec<_> = events.by_ref().take_while(is_inside).collect();
        let chosen = take_id(&mut inside);
        let words = plain_words(&inside);
        let id = outline.claim(chosen.as_deref().unwrap_or(&words));
        outline.ids.entry(slug(&words)).or_insert_with(|| id.clone());

        let could_be_title = anchored.is_empty() || level == HeadingLevel::H1;
        if could_be_title
            && inside.iter().all(is_only_words)
            && title.take_if(|title| *title == letters(&words)).is_some()
        {
            anchored.push(ours(format!("<span id=\"{id}\"></span>")));
            continue;
        }
        above.retain(|higher| *higher < level);
        above.push(level);
        let level = (setting.top + above.len() - 1).min(6);
        let (attribute, link) = if setting.has_ids() { own_link(&id) } else { Default::default() };
        anchored.push(ours(format!("<h{level}{attribute}>")));
        anchored.extend(inside.into_iter().map(|event| outline.mark(event, setting)));
        anchored.push(ours(format!("{link}</h{level}>\n")));
        outline.sections.push(Section { depth: above.len(), id, words });
    }
    (anchored, if setting.has_ids() { outline } else { Outline::default() })
}

/// The id that the heading which a `#fragment` names has on its own page.
pub fn id_for(fragment: &str) -> String {
    format!("{PREFIX}{}", slug(&percent_decode_str(fragment).decode_utf8_lossy()))
}

/// The style sheet draws the link's sign, so that it is no part of the heading's text.
fn own_link(id: &str) -> (String, String) {
    let link = format!("<a class=\"own\" href=\"#{id}\" aria-hidden=\"true\" tabindex=\"-1\"></a>");
    (format!(" id=\"{id}\""), link)
}

impl Outline {
    /// The id of the place that a link's `#fragment` names.
    pub fn id_of(&self, fragment: &str) -> Option<&str> {
        self.ids.get(&slug(&percent_decode_str(fragment).decode_utf8_lossy())).map(String::as_str)
    }

    pub fn contents(&self, source_bytes: usize) -> Markup {
        let down_to = |depth| -> Vec<&Section> {
            self.sections.iter().filter(|it| it.depth <= depth && !it.words.is_empty()).collect()
        };
        let fits = |listed: &Vec<_>| (FEWEST_CONTENTS..=MOST_CONTENTS).contains(&listed.len());
        let listed = [down_to(2), down_to(1)].into_iter().find(fits);
        let listed = listed.unwrap_or_else(|| down_to(2));
        html! {
            @if source_bytes >= LONG_BYTES && listed.len() >= FEWEST_CONTENTS {
                nav.contents aria-label="Contents" {
                    p.label { "Contents" }
                    ul {
                        @for section in listed {
                            li class=[(section.depth > 1).then_some("lower")] { a href={ "#" (section.id) } { (shorten(&section.words, 80)) } }
                        }
                    }
                }
            }
        }
    }

    /// A new id. As on GitHub, the second `Cause` is `cause-1`.
    fn claim(&mut self, name: &str) -> String {
        let wanted = slug(name);
        let mut free = wanted.clone();
        while !self.taken.insert(free.clone()) {
            let repeats = self.repeats.entry(wanted.clone()).or_default();
            *repeats += 1;
            free = format!("{wanted}-{repeats}");
        }
        let id = format!("{PREFIX}{free}");
        self.ids.insert(free, id.clone());
        id
    }

    /// Writes a [`place`], and leaves any other event as it is.
    fn mark<'a>(&mut self, event: Event<'a>, setting: &Setting) -> Event<'a> {
        match event {
            Event::InlineMath(name) if setting.has_ids() => {
                ours(format!("<span id=\"{}\"></span>", self.claim(&name)))
            }
            Event::InlineMath(_) => ours(""),
            other => other,
        }
    }
}

/// Removes the `{#id}` that ends a heading.
fn take_id(inside: &mut [Event]) -> Option<String> {
    let Some(Event::Text(last)) = inside.last_mut() else { return None };
    let (words, id) = split_id(last).map(|(words, id)| (words.to_owned(), id.to_owned()))?;
    *last = words.into();
    Some(id)
}

fn plain_words(inside: &[Event]) -> String {
    let words = inside.iter().map(|event| match event {
        Event::Text(text) | Event::Code(text) => &**text,
        Event::SoftBreak | Event::HardBreak => " ",
        _ => "",
    });
    words.collect::<String>().trim().to_owned()
}

/// A heading with a link or a footnote in it says more than the title does.
fn is_only_words(event: &Event) -> bool {
    !matches!(event, Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::InlineHtml(_))
}

/// As GitHub makes it, so that links written there work here. It is safe in an attribute.
fn slug(words: &str) -> String {
    let kept = words.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.flat_map(char::to_lowercase).map(|it| if it == ' ' { '-' } else { it }).collect()
}

fn letters(words: &str) -> String {
    words.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
