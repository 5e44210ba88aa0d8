//! A stranger's Markdown as safe HTML, at a bounded cost.
//!
//! The parser's events go through one pass after another. `Html` and `InlineHtml` events are the
//! author's until `html.rs` has judged them, and from then on only ours.
//!
//! Models read the source and people read the page, so the page shows all that the source says.

mod bare_links;
mod blocks;
mod events;
mod footnotes;
mod headings;
mod html;
#[cfg(test)]
mod html_tests;
mod links;
mod pairing;
#[cfg(test)]
#[path = "../../fuzz/src/safe_html.rs"]
mod safe_html;
mod sanitiser;
mod setting;
mod summary;
mod tag;
#[cfg(test)]
mod tests;
mod unshown;

use std::fmt;

use maud::{Markup, PreEscaped, html};

use self::events::TooIntricate;
pub use self::headings::id_for;
pub use self::setting::Setting;
pub use self::summary::summary;
use self::unshown::Unshown;
use crate::record::prose::table_cells;
use crate::record::visible::visible;

const MAX_HTML_BYTES: usize = 600 * 1024;
const MAX_CELLS: usize = 40_000;

/// What would cost too much to format is shown as plain text.
pub fn render(markdown: &str, setting: &Setting) -> Markup {
    html! {
        @match to_html(markdown, setting) {
            Ok(html) => div.prose { (PreEscaped(html)) },
            Err(TooIntricate) => {
                p.meta { "This text is too intricate to format, so it is shown as it was written." }
                pre.prose { code { (visible(markdown)) } }
            }
        }
    }
}

fn to_html(markdown: &str, setting: &Setting) -> Result<String, TooIntricate> {
    if table_cells(markdown) > MAX_CELLS {
        return Err(TooIntricate);
    }
    let source = html::with_asides_opened(markdown);
    let (events, mut unshown) = Unshown::parse(&source)?;
    let (events, has_tags) = html::judge(events, &mut unshown)?;
    let events = bare_links::with_bare_links(events);
    let events = footnotes::gather(events, setting);
    let (events, outline) = headings::anchor(events, setting);
    let events = links::write(events, setting, &outline);
    let events = blocks::write(events);

    let limit = MAX_HTML_BYTES.min(16 * markdown.len() + 4096);
    let mut out = Bounded { text: String::with_capacity(markdown.len() * 5 / 4), limit };
    pulldown_cmark::html::write_html_fmt(&mut out, events).map_err(|_| TooIntricate)?;
    // Without the author's tags, every element is ours and is closed in its place.
    let text = if has_tags { sanitiser::clean(&out.text) } else { out.text };
    let page = html! { (outline.contents(markdown.len())) (PreEscaped(text)) (unshown.section()) };
    // Last, since an entity can spell an unseen character.
    let page = visible(&page.0).into_owned();
    if page.len() > limit { Err(TooIntricate) } else { Ok(page) }
}

struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > self.limit {
            return Err(fmt::Error);
        }
        self.text.write_str(more)
    }
}
