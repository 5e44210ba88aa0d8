//! Tables, code, alerts and tasks.

use maud::html;
use pulldown_cmark::{BlockQuoteKind, CodeBlockKind, Event, Tag, TagEnd};

use super::events::ours;

/// Focusable, so that what is too wide can be scrolled from the keyboard.
pub const SCROLLING: &str = "<div class=\"scroll\" tabindex=\"0\">";

/// A fence's language, and whose diagram it draws.
const DIAGRAMS: [(&str, &str); 6] = [
    ("mermaid", "Mermaid"),
    ("plantuml", "PlantUML"),
    ("puml", "PlantUML"),
    ("dot", "Graphviz"),
    ("graphviz", "Graphviz"),
    ("d2", "D2"),
];

pub fn write(mut events: Vec<Event<'_>>) -> impl Iterator<Item = Event<'_>> {
    for paragraph in events.split_mut(|event| *event == Event::Start(Tag::Paragraph)).skip(1) {
        let end = paragraph.iter().position(|event| *event == Event::End(TagEnd::Paragraph));
        keep_lines_of_facts(&mut paragraph[..end.unwrap_or(0)]);
    }
    events.into_iter().flat_map(replace).flatten()
}

fn replace(event: Event<'_>) -> [Option<Event<'_>>; 2] {
    let replaced = match event {
        // Alignment would need inline styles, which the content security policy forbids.
        Event::Start(Tag::Table(_)) => {
            return [Some(ours(SCROLLING)), Some(Event::Start(Tag::Table(Vec::new())))];
        }
        Event::End(TagEnd::Table) => return [Some(event), Some(ours("</div>"))],
        Event::Start(Tag::CodeBlock(kind)) => {
            let label = html! { @if let Some(label) = code_label(&kind) { p.label { (label) } } };
            ours(label.0 + "<pre tabindex=\"0\"><code>")
        }
        Event::Start(Tag::BlockQuote(Some(kind))) => ours(alert(kind)),
        Event::End(TagEnd::BlockQuote(Some(_))) => ours("</div>\n"),
        Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
        other => other,
    };
    [Some(replaced), None]
}

/// A diagram is not drawn, since that takes a script. Beyond a language, a fence's words are shown.
fn code_label(kind: &CodeBlockKind) -> Option<String> {
    let CodeBlockKind::Fenced(info) = kind else { return None };
    let language = info.trim_matches(['{', '}']);
    match DIAGRAMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(language)) {
        Some((_, drawer)) => Some(format!("Source of a {drawer} diagram")),
        None if info.len() <= 16 && !info.contains(char::is_whitespace) => None,
        None => Some(info.to_string()),
    }
}

fn alert(kind: BlockQuoteKind) -> String {
    let word = match kind {
        BlockQuoteKind::Note => "Note",
        BlockQuoteKind::Tip => "Tip",
        BlockQuoteKind::Important => "Important",
        BlockQuoteKind::Warning => "Warning",
        BlockQuoteKind::Caution => "Caution",
    };
    format!("<div class=\"alert {}\"><p class=\"label\">{word}</p>\n", word.to_lowercase())
}

/// Notion writes a page's properties as lines of `Name: value`, which Markdown would run together.
fn keep_lines_of_facts(paragraph: &mut [Event]) {
    let is_a_fact = |line: &[Event]| {
        let texts = line.iter().filter_map(|event| match event {
            Event::Text(text) => Some(text.chars()),
            _ => None,
        });
        let opening: String = texts.flatten().take(32).collect();
        opening.starts_with(char::is_uppercase) && opening.contains(": ")
    };
    let is_break = |event: &Event| *event == Event::SoftBreak;
    if paragraph.iter().any(is_break) && paragraph.split(is_break).all(is_a_fact) {
        paragraph.iter_mut().filter(|event| is_break(event)).for_each(|it| *it = Event::HardBreak);
    }
}
