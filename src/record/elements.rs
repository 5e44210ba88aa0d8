//! The HTML elements that an author may use in Markdown, and what a page writes for each.

/// Where an element counts as markup.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It must be closed within its run of text. A browser copies an unclosed one, with its
    /// attributes, into each paragraph that follows.
    Inline,
    /// It must be closed within its run of text, and is a block itself.
    Heading,
    /// It must be closed.
    Block,
    /// It must be closed, unless it stands directly in one of these lists.
    Item(&'static [&'static str]),
    /// It must be closed, unless it stands in a block of HTML.
    Paragraph,
    /// It must stand in a table, and need not be closed.
    TablePart,
    /// It has no content, and stands within a run of text.
    Void,
    /// `<hr>`
    Rule,
    /// Any other name, as in pasted XML. It is text, and so is every tag inside it.
    Unknown,
}

impl Role {
    pub fn of(name: &str) -> Self {
        match name {
            "a" | "abbr" | "b" | "big" | "cite" | "code" | "del" | "dfn" | "em" | "font" | "i"
            | "ins" | "kbd" | "mark" | "picture" | "q" | "s" | "samp" | "small" | "span"
            | "strike" | "strong" | "sub" | "sup" | "time" | "tt" | "u" | "var" => Self::Inline,
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => Self::Heading,
            "aside" | "blockquote" | "center" | "details" | "div" | "dl" | "figcaption"
            | "figure" | "ol" | "pre" | "section" | "summary" | "table" | "ul" => Self::Block,
            "li" => Self::Item(&["ul", "ol"]),
            "dt" | "dd" => Self::Item(&["dl"]),
            "p" => Self::Paragraph,
            "caption" | "col" | "colgroup" | "tbody" | "td" | "tfoot" | "th" | "thead" | "tr" => {
                Self::TablePart
            }
            "br" | "img" | "source" | "wbr" => Self::Void,
            "hr" => Self::Rule,
            _ => Self::Unknown,
        }
    }

    /// Whether it ends a run of text.
    pub fn is_block(self) -> bool {
        !matches!(self, Self::Inline | Self::Void | Self::Unknown)
    }
}

/// The element that is written for an author's. `None` if only its content is kept, as for those
/// that could make text too small or too faint to read.
pub fn written_as(name: &str) -> Option<&str> {
    match name {
        "b" => Some("strong"),
        "i" | "cite" | "dfn" | "var" => Some("em"),
        "s" | "strike" => Some("del"),
        "u" => Some("ins"),
        "samp" | "tt" => Some("code"),
        "center" | "figcaption" | "figure" | "section" => Some("div"),
        "abbr" | "big" | "col" | "colgroup" | "font" | "picture" | "small" | "source" | "span"
        | "time" | "wbr" => None,
        same => Some(same),
    }
}
