//! YAML and TOML front matter, with every scalar as it was written: `1.10` is not 1.1, and `no`
//! is not false.

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};
use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::{FileError, MAX_KEYS};
use crate::record::draft::Given;

#[derive(Default)]
pub struct Split<'a> {
    pub keys: Vec<(String, Given)>,
    /// Keys whose value a `#` cut short, as in `title: Incident #42`.
    pub cut_by_comment: Vec<String>,
    pub has_comment: bool,
    /// It has a YAML anchor or tag. The names of those end up in no field.
    pub has_anchor_or_tag: bool,
    pub body: &'a str,
}

/// A fault, on a line counted from the start of the front matter.
type Fault = (usize, String);

pub fn split(text: &str) -> Result<Split<'_>, FileError> {
    let opened = text.trim_start();
    let (first_line, rest) = opened.split_once('\n').unwrap_or((opened, ""));
    let (language, closers): (_, &[&str]) = match first_line.trim_end() {
        "---" => ("YAML", &["---", "..."]),
        "+++" => ("TOML", &["+++"]),
        _ => return Ok(Split { body: text, ..Split::default() }),
    };
    let lines = rest.split_inclusive('\n');
    let length = lines.take_while(|line| !closers.contains(&line.trim_end())).map(str::len).sum();
    let (matter, closed) = rest.split_at(length);
    if closed.is_empty() {
        return Err(FileError::Unclosed(closers[0]));
    }
    let body = closed.split_once('\n').map_or("", |(_, body)| body);
    let mut split = Split { body, ..Split::default() };
    let read = if language == "YAML" { read_yaml } else { read_toml };
    read(matter, &mut split).map_err(|(line, message)| {
        let lines_before = text[..text.len() - rest.len()].matches('\n').count();
        FileError::FrontMatter { language, line: lines_before + line, message }
    })?;
    if split.keys.len() > MAX_KEYS {
        return Err(FileError::TooManyKeys);
    }
    Ok(split)
}

fn read_toml(matter: &str, split: &mut Split<'_>) -> Result<(), Fault> {
    fn given(value: &toml::Spanned<DeValue<'_>>, matter: &str) -> Given {
        match value.get_ref() {
            DeValue::String(text) => Given::Text(text.to_string()),
            DeValue::Array(items) => Given::list(items.iter().map(|item| given(item, matter))),
            DeValue::Table(_) => Given::Other("a table"),
            _ => Given::Text(matter.get(value.span()).unwrap_or_default().to_owned()),
        }
    }

    let table = DeTable::parse(matter).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start.min(matter.len()));
        let line = memchr::memchr_iter(b'\n', &matter.as_bytes()[..offset]).count() + 1;
        (line, error.message().to_owned())
    })?;
    let keys = table.get_ref().iter();
    split.keys.extend(keys.map(|(key, value)| (key.get_ref().to_string(), given(value, matter))));
    split.has_comment = Source::new(matter).lex().any(|token| token.kind() == TokenKind::Comment);
    Ok(())
}

fn read_yaml(matter: &str, split: &mut Split<'_>) -> Result<(), Fault> {
    let mut yaml = Yaml {
        parser: Parser::new_from_str(matter),
        source: matter.chars().collect(),
        line: 1,
        has_anchor_or_tag: false,
        hashes_in_scalars: 0,
    };
    read_yaml_keys(&mut yaml, matter, split)?;
    split.has_anchor_or_tag = yaml.has_anchor_or_tag;
    // The parser does not report comments, so look for a `#` that is in no key or value.
    split.has_comment = matter.matches('#').count() > yaml.hashes_in_scalars;
    Ok(())
}

fn read_yaml_keys(yaml: &mut Yaml<'_>, matter: &str, split: &mut Split<'_>) -> Result<(), Fault> {
    loop {
        match yaml.next()? {
            Event::StreamStart | Event::DocumentStart(_) => {}
            Event::StreamEnd => return Ok(()),
            Event::MappingStart(..) => break,
            _ => return Err((yaml.line, "expected lines like `title: Charged twice`".into())),
        }
    }
    let lines: Vec<&str> = matter.lines().collect();
    loop {
        if split.keys.len() > MAX_KEYS {
            return Ok(());
        }
        let key = match yaml.next()? {
            Event::MappingEnd => break,
            Event::Scalar(key, ..) => key.into_owned(),
            _ => return Err((yaml.line, "expected a plain key".into())),
        };
        let first = yaml.next()?;
        if let Event::Scalar(text, ScalarStyle::Plain, ..) = &first
            && let Some((_, after)) = lines.get(yaml.line - 1).and_then(|l| l.split_once(&**text))
            && after.strip_prefix(" #").is_some_and(|comment| !comment.starts_with(' '))
        {
            split.cut_by_comment.push(key.clone());
        }
        split.keys.push((key, yaml.value(first)?));
    }
    // What follows the mapping can still be a syntax error, such as a line with too little indent.
    while yaml.next()? != Event::StreamEnd {}
    Ok(())
}

struct Yaml<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The front matter as characters, since the parser's positions count those.
    source: Vec<char>,
    /// Where the last event began.
    line: usize,
    has_anchor_or_tag: bool,
    /// How many of the source's `#` signs were inside the keys and values read so far.
    hashes_in_scalars: usize,
}

impl<'a> Yaml<'a> {
    fn next(&mut self) -> Result<Event<'a>, Fault> {
        let fault = |error: ScanError| {
            (error.marker().line(), format!("{}; quote a value that has a colon", error.info()))
        };
        let ended = || (self.line, "it ends too early".to_owned());
        let (event, span) = self.parser.next().ok_or_else(ended)?.map_err(fault)?;
        self.line = span.start.line().max(1);
        if let Event::Scalar(_, _, anchor, tag)
        | Event::SequenceStart(anchor, tag)
        | Event::MappingStart(anchor, tag) = &event
        {
            self.has_anchor_or_tag |= *anchor != 0 || tag.is_some();
        }
        self.hashes_in_scalars += match &event {
            // Here the value may have a `#` that the source lacks, from an escape such as `\x23`.
            Event::Scalar(_, ScalarStyle::DoubleQuoted, ..) => {
                hashes_within_quotes(self.source.get(span.start.index()..).unwrap_or_default())
            }
            Event::Scalar(text, ..) => text.matches('#').count(),
            _ => 0,
        };
        Ok(event)
    }

    fn value(&mut self, first: Event<'a>) -> Result<Given, Fault> {
        if !matches!(first, Event::SequenceStart(..)) {
            return self.item(first);
        }
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Given::list(items)),
                event => items.push(self.item(event)?),
            }
        }
    }

    /// A scalar. Anything nested is skipped without recursion, and aliases are not expanded.
    fn item(&mut self, first: Event<'a>) -> Result<Given, Fault> {
        match first {
            Event::Scalar(text, ScalarStyle::Plain, ..) if ["", "~", "null"].contains(&&*text) => {
                Ok(Given::Nothing)
            }
            Event::Scalar(text, ..) => Ok(Given::Text(text.into_owned())),
            Event::Alias(_) => Ok(Given::Other("a YAML alias")),
            _ => {
                let mut depth = 1;
                while depth > 0 {
                    match self.next()? {
                        Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
                        Event::SequenceEnd | Event::MappingEnd => depth -= 1,
                        _ => {}
                    }
                }
                Ok(Given::Other("nested keys"))
            }
        }
    }
}

/// Counts each `#` in the double-quoted string that starts `source`. The parser's span does not
/// give the string's end, because it includes a comment that follows the closing quote.
fn hashes_within_quotes(source: &[char]) -> usize {
    let ['"', inside @ ..] = source else { return 0 };
    let (mut characters, mut hashes) = (inside.iter(), 0);
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => _ = characters.next(),
            '#' => hashes += 1,
            _ => {}
        }
    }
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_told_from_a_hash_in_a_value() {
        for (fence, lines) in [
            ("---", "title: C#"),
            ("---", "title: 'Incident #42'"),
            ("---", "é😀: né\ntitle: \"a \\\" #1\""),
            ("---", "title: \"\\x23 \\u0023 \\\\\""),
            ("---", "\"#\": [\"#a\", '#b', c#]"),
            ("---", "sql: |\n  # é '\\x23'\ntitle: \"#\""),
            ("---", "author:\n  chat: \"#ops\""),
            ("---", ""),
            ("+++", "title = \"Incident #42 \\u0023\""),
            ("+++", "sql = '''\n# one\n'''"),
        ] {
            let has_comment =
                |lines: &str| split(&format!("{fence}\n{lines}\n{fence}\n")).unwrap().has_comment;
            assert!(!has_comment(lines), "{lines}");
            for commented in [format!("# é\n{lines}"), format!("{lines} # \"approved\"")] {
                assert!(has_comment(&commented), "{commented}");
            }
        }
    }
}
