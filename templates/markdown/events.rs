//! What all the passes over the parser's events share.

use pulldown_cmark::{CowStr, Event, Options};

pub const MAX_DEPTH: usize = 32;

pub const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_GFM);

/// Formatting the text would cost too much.
#[derive(Debug)]
pub struct TooIntricate;

/// Markup of our own, which later passes leave as it is.
pub fn ours<'a>(html: impl Into<CowStr<'a>>) -> Event<'a> {
    Event::InlineHtml(html.into())
}
