//! YAML and TOML front matter, with every scalar as it was written: `1.10` is not 1.1, and `no`
//! is not false.

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};
use toml::de::{DeTable, DeValue};

use super::{FileError, MAX_KEYS};
use crate::record::draft::Given;

#[derive(Default)]
pub struct Split<'a> {
    pub keys: Vec<(String, Given)>,
    /// Keys whose value a `#` cut short, as in `title: Incident #42`.
    pub cut_by_comment: Vec<String>,
    pub has_comment: bool,
    /// It has a YAML anchor or tag, whose name is no part of any value.
    pub has_label: bool,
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
    // Neither parser reports comments. But a `#` that starts none can be swapped for another sign
    // without changing what is read.
    if matter.contains('#') {
        let (swap, mut swapped) = (|text: &str| text.replace('#', "§"), Split::default());
        let as_text = |split: &Split| swap(&format!("{:?}", split.keys));
        split.has_comment =
            read(&swap(matter), &mut swapped).is_err() || as_text(&swapped) != as_text(&split);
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
    Ok(())
}

fn read_yaml(matter: &str, split: &mut Split<'_>) -> Result<(), Fault> {
    let mut yaml = Yaml { parser: Parser::new_from_str(matter), line: 1, has_label: false };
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
    split.has_label = yaml.has_label;
    Ok(())
}

struct Yaml<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the last event began.
    line: usize,
    has_label: bool,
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
            self.has_label |= *anchor != 0 || tag.is_some();
        }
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
