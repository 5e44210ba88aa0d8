//! A stranger's Markdown as safe HTML, at a bounded cost.

use std::fmt;

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

use super::bare_links::with_bare_links;
use super::parts::Text;
use crate::record::visible::visible;

const MAX_HTML_BYTES: usize = 600 * 1024;
const MAX_CELLS: usize = 40_000;
const MAX_DEPTH: usize = 32;

/// Its headings start at level `top`. What would cost too much to show is shown as plain text.
pub fn render(markdown: &str, top: usize) -> Markup {
    html! {
        @match to_html(markdown, top) {
            Ok(html) => div.prose { (PreEscaped(html)) },
            Err(fmt::Error) => {
                p.meta { "This text is too intricate to format, so it is shown as it was written." }
                pre.prose { code { (Text(markdown)) } }
            }
        }
    }
}

fn to_html(markdown: &str, top: usize) -> Result<String, fmt::Error> {
    if table_cells(markdown) > MAX_CELLS {
        return Err(fmt::Error);
    }
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut filter = Filter { top, ..Filter::default() };
    let limit = MAX_HTML_BYTES.min(16 * markdown.len() + 4096);
    let mut out = Bounded { text: String::with_capacity(markdown.len() * 5 / 4), limit };
    let events = with_bare_links(Parser::new_ext(markdown, options));
    let events = events.map_while(|event| filter.pass(event)).flatten();
    pulldown_cmark::html::write_html_fmt(&mut out, events.flatten())?;
    if filter.depth > MAX_DEPTH { Err(fmt::Error) } else { Ok(out.text) }
}

/// An upper bound. The parser pads short rows before it yields anything, so a few kilobytes of
/// sparse tables could otherwise cost it gigabytes.
fn table_cells(markdown: &str) -> usize {
    let (mut cells, mut columns) = (0, 0);
    for line in markdown.lines() {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else if line.contains('|') && line.contains('-') {
            columns = columns.max(line.matches('|').count() + 1);
        }
        cells += columns;
    }
    cells
}

/// Turns the parser's events into ones that are safe to write.
#[derive(Default)]
struct Filter {
    top: usize,
    depth: usize,
    /// The levels of the headings above this point, so that none is skipped in the page.
    outline: Vec<HeadingLevel>,
    /// For each open link or image, whether it became an anchor.
    anchors: Vec<bool>,
    /// Nothing has been written since an anchor opened.
    unlabelled: bool,
}

impl Filter {
    /// `None` once the text is nested too deeply.
    fn pass<'a>(&mut self, event: Event<'a>) -> Option<[Option<Event<'a>>; 2]> {
        match event {
            Event::Start(_) => self.depth += 1,
            Event::End(_) => self.depth -= 1,
            _ => self.unlabelled = false,
        }
        let ours = |html: &'static str| Some(Event::Html(html.into()));
        let events = match event {
            // Focusable, so that a wide table can be scrolled from the keyboard. Alignment would
            // need inline styles, which the content security policy forbids.
            Event::Start(Tag::Table(_)) => [
                ours("<div class=\"scroll\" tabindex=\"0\">"),
                Some(Event::Start(Tag::Table(Vec::new()))),
            ],
            Event::End(TagEnd::Table) => [Some(event), ours("</div>")],
            event => [Some(self.replace(event)), None],
        };
        (self.depth <= MAX_DEPTH).then_some(events)
    }

    fn replace<'a>(&mut self, event: Event<'a>) -> Event<'a> {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Event::Text(shown(text))
            }
            Event::Code(code) => Event::Code(shown(code)),
            Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
            // Focusable, as tables are.
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
                Event::Html("<pre tabindex=\"0\"><code>".into())
            }
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::Start(Tag::Heading { level, .. }) => {
                self.outline.retain(|above| *above < level);
                self.outline.push(level);
                Event::Html(format!("<h{}>", self.heading_level()).into())
            }
            Event::End(TagEnd::Heading(_)) => {
                Event::Html(format!("</h{}>\n", self.heading_level()).into())
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let is_email = link_type == LinkType::Email;
                self.open(&format!("{}{dest_url}", if is_email { "mailto:" } else { "" }), "")
            }
            Event::Start(Tag::Image { dest_url, .. }) => self.open(&dest_url, "Image: "),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let label = if std::mem::take(&mut self.unlabelled) { "link" } else { "" };
                let close = if self.anchors.pop() == Some(true) { "</a>" } else { "" };
                Event::InlineHtml(format!("{label}{close}").into())
            }
            other => other,
        }
    }

    fn heading_level(&self) -> usize {
        (self.top + self.outline.len() - 1).min(6)
    }

    fn open(&mut self, address: &str, label: &str) -> Event<'static> {
        let is_anchor = !self.anchors.contains(&true) && is_safe(address);
        self.anchors.push(is_anchor);
        self.unlabelled = is_anchor;
        let href = html! { (Text(address)) }.into_string();
        let anchor = format!("<a href=\"{href}\" rel=\"nofollow ugc\">");
        Event::InlineHtml(format!("{}{label}", if is_anchor { &anchor } else { "" }).into())
    }
}

fn shown(text: CowStr<'_>) -> CowStr<'_> {
    match visible(&text) {
        std::borrow::Cow::Owned(spelled_out) => spelled_out.into(),
        std::borrow::Cow::Borrowed(_) => text,
    }
}

/// Parsed as a browser would parse it. An address without a scheme is local.
fn is_safe(address: &str) -> bool {
    match Url::parse(address) {
        Ok(url) => matches!(url.scheme(), "http" | "https" | "mailto"),
        Err(error) => error == url::ParseError::RelativeUrlWithoutBase,
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn html(markdown: &str) -> String {
        to_html(markdown, 2).unwrap()
    }

    #[test]
    fn raw_html_stays_visible_text() {
        assert_eq!(html("a <b>c</b>"), "<p>a &lt;b&gt;c&lt;/b&gt;</p>\n");
        assert_eq!(
            html("<script>x</script>"),
            "<pre tabindex=\"0\"><code>&lt;script&gt;x&lt;/script&gt;</code></pre>\n"
        );
    }

    #[test]
    fn only_web_mail_and_local_addresses_become_links() {
        for address in
            ["https://a.example/", "HTTP://a.example", "mailto:a@b.example", "/r/x", "#x"]
        {
            assert!(html(&format!("[x]({address})")).contains("<a href="), "{address}");
        }
        for address in ["javascript:x", "JaVa&#9;script:x", "<  javascript:x>", "data:text/html,x"]
        {
            assert_eq!(html(&format!("[x]({address})")), "<p>x</p>\n", "{address}");
        }
        assert!(html("[x](/a\"onclick=b)").contains("href=\"/a&quot;onclick=b\""));
    }

    #[test]
    fn a_bare_web_address_becomes_a_link_except_in_code_and_links() {
        let address = "https://a.example/_b?c=1&amp;d";
        assert_eq!(
            html("(See https://a.example/_b?c=1&d.)"),
            format!("<p>(See <a href=\"{address}\" rel=\"nofollow ugc\">{address}</a>.)</p>\n")
        );
        for markdown in ["`http://a.example`", "    http://a.example", "javascript://a.example/x"] {
            assert!(!html(markdown).contains("<a "), "{markdown}");
        }
        assert_eq!(html("[http://a.example](/b)").matches("<a ").count(), 1);
    }

    #[test]
    fn an_image_becomes_a_link_but_never_one_inside_another() {
        let link =
            |href, text| format!("<p><a href=\"{href}\" rel=\"nofollow ugc\">{text}</a></p>\n");
        assert_eq!(html("![graph](/g.png)"), link("/g.png", "Image: graph"));
        assert_eq!(html("![](/g.png)"), link("/g.png", "Image: link"));
        assert_eq!(html("[![graph](/g.png)](/big)"), link("/big", "Image: graph"));
    }

    #[test]
    fn headings_start_below_the_title_and_skip_no_level() {
        assert_eq!(html("### a\n###### b\n# c"), "<h2>a</h2>\n<h3>b</h3>\n<h2>c</h2>\n");
    }

    #[test]
    fn unseen_characters_are_spelled_out_even_when_written_as_entities() {
        assert_eq!(
            html("a\u{202e}b&#x202e;`\u{e0041}`"),
            "<p>a[U+202E]b[U+202E]<code>[U+E0041]</code></p>\n"
        );
    }

    #[test]
    fn what_would_cost_too_much_is_refused() {
        let sparse = format!("{}\n{}\n{}", "|a".repeat(500), "|-".repeat(500), "|\n".repeat(500));
        // Without an item's text, the dashes would be one horizontal rule.
        let lists = "- ".repeat(30_000) + "x";
        for markdown in [sparse, ">".repeat(60_000), lists, "#\n".repeat(64_000)] {
            assert!(to_html(&markdown, 2).is_err());
        }
    }
}
