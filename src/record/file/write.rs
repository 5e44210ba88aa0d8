//! A record as Markdown with YAML front matter.

use itertools::Itertools;

use crate::record::visible::is_unseen;
use crate::record::{Record, Value};

impl Record {
    /// Markdown with front matter. Reading it back gives a record with the same name.
    pub fn to_markdown(&self) -> String {
        let order: Vec<&str> = ["format", "kind"]
            .into_iter()
            .chain(self.kind().into_iter().flat_map(|kind| kind.fields().map(|field| field.name)))
            .collect();
        let place = |name: &str| order.iter().position(|known| *known == name);
        let body = self.get("body");
        let fields = self
            .fields()
            .filter(|(name, _)| *name != "body" || body.is_none())
            .sorted_by_key(|(name, _)| place(name).unwrap_or(usize::MAX));
        let mut markdown = String::from("---\n");
        for (name, value) in fields {
            let name = match self.kind().and_then(|kind| kind.field(name)) {
                Some(field) => field.front_matter_key(),
                None if place(name).is_some() => name.to_owned(),
                None => quoted(name),
            };
            let value = match value {
                Value::Text(text) if fits_a_block(text) => {
                    format!("|-\n  {}", text.replace('\n', "\n  "))
                }
                Value::Text(text) => quoted(text),
                Value::List(items) => format!("[{}]", items.iter().map(|i| quoted(i)).format(", ")),
            };
            markdown.push_str(&format!("{name}: {value}\n"));
        }
        markdown.push_str("---\n");
        markdown.extend(body.map(|body| format!("\n{body}\n")));
        markdown
    }
}

/// Several lines read best as a block, but YAML takes a block's indent from its first line.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n') && !text.starts_with([' ', '\t']) && !text.contains(needs_escape)
}

fn needs_escape(character: char) -> bool {
    is_unseen(character) || matches!(character, '\u{2028}' | '\u{2029}')
}

fn quoted(text: &str) -> String {
    let mut yaml = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\t' => yaml.extend(character.escape_default()),
            _ if needs_escape(character) => yaml += &format!("\\U{:08X}", u32::from(character)),
            _ => yaml.push(character),
        }
    }
    yaml + "\""
}
