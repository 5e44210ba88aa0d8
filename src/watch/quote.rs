//! Quotes other people's text so that a chat or a terminal shows it as plain text, with no
//! mentions, links or markup.

use itertools::Itertools;

use crate::record::visible::{shorten, visible};

/// A sentence has up to four quotes, and Discord refuses a message of over 2,000 characters.
const LONGEST_QUOTE: usize = 400;

pub fn for_terminal(words: &str) -> String {
    format!("\"{}\"", one_line(words).replace('"', "'"))
}

/// Slack acts on what is in angle brackets, even within a code span, and decodes entities there.
pub fn for_slack(words: &str) -> String {
    escaped(&code_span(&without_triggers(words)))
}

/// Mattermost and Google Chat act on `<!channel>`, `<users/all>` and `<address|label>`, but show an
/// entity as it is written. So the brackets become their full-width forms.
pub fn for_markdown(words: &str) -> String {
    code_span(&without_triggers(words).replace('<', "＜").replace('>', "＞"))
}

/// A card's `TextRun` reads no Markdown, but it does expand `{{DATE(…)}}`.
pub fn for_card(words: &str) -> String {
    format!("\"{}\"", without_triggers(words).replace('"', "'").replace('{', "{\u{2060}"))
}

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn one_line(text: &str) -> String {
    visible(text).split_whitespace().join(" ")
}

/// Inserts an invisible word joiner after `@` and within `://`, so that the chat makes no mention
/// or link.
fn without_triggers(words: &str) -> String {
    one_line(words).replace('@', "@\u{2060}").replace("://", ":\u{2060}//")
}

/// Markdown is not interpreted in a code span. Only a backtick could end it, so those are replaced.
fn code_span(words: &str) -> String {
    format!("`{}`", shorten(words, LONGEST_QUOTE).replace('`', "'"))
}
