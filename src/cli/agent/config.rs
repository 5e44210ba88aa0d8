//! Adds the `cairn` server to a host's settings. A parser finds the place, and text is inserted
//! there, so every byte that was in the file is still in it.

use std::collections::BTreeMap;

use itertools::Itertools;
use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::json;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::changes::{Edit, append, line_break};
use super::hosts::{CODEX_VARIABLES, Host, Options};

const NAME: &str = "cairn";

/// JSON with comments and trailing commas, which is the most that any host reads.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not valid JSON: {0}")]
    Json(#[from] jsonc_parser::errors::ParseError),
    #[error("line {0} is not valid TOML: {1}")]
    Toml(usize, String),
    #[error("{0} is not an object")]
    NotAnObject(&'static str),
    #[error("it has {0} twice")]
    Repeated(&'static str),
    #[error("mcp_servers cannot be added to: write its servers as [mcp_servers.NAME] tables")]
    CannotExtend,
    #[error(
        "its cairn server lacks `{0}`: add that to its args, or delete the entry, here and in the other hosts' files"
    )]
    OtherOptions(String),
}

pub fn add_entry(text: &str, host: Host, options: &Options) -> Result<Edit, ConfigError> {
    match host {
        Host::Codex => add_to_toml(text, host, options),
        _ => add_to_json(text, host, options),
    }
}

/// Keeps an existing entry, since the user may have edited it. Fails if the entry lacks an option
/// that was asked for now, so that the option is not silently ignored.
fn keep(present: &[&str], wanted: &[String]) -> Result<Edit, ConfigError> {
    match wanted[1..].chunks(2).find(|option| !present.windows(2).any(|it| it == *option)) {
        Some(option) => Err(ConfigError::OtherOptions(option.join(" "))),
        None => Ok(Edit::Keep),
    }
}

fn add_to_toml(text: &str, host: Host, options: &Options) -> Result<Edit, ConfigError> {
    // The parser's own message quotes the line, which may hold another server's token.
    let settings: toml::Table = toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        ConfigError::Toml(1 + before.filter(|byte| *byte == b'\n').count(), error.message().into())
    })?;
    let (key, args) = (host.servers_key(), host.args(options));
    let servers =
        settings.get(key).map(|it| it.as_table().ok_or(ConfigError::CannotExtend)).transpose()?;
    if let Some(entry) = servers.and_then(|servers| servers.get(NAME)) {
        let present = entry.get("args").and_then(toml::Value::as_array).into_iter().flatten();
        return keep(&present.filter_map(toml::Value::as_str).collect_vec(), &args);
    }
    let args = args.iter().map(|arg| json!(arg)).join(", ");
    let variables = CODEX_VARIABLES.iter().map(|name| json!(name)).join(", ");
    let table =
        format!("[{key}.{NAME}]\ncommand = \"cairn\"\nargs = [{args}]\nenv_vars = [{variables}]\n");
    let edited = append(text, &table);
    toml::from_str::<toml::Table>(&edited).map_err(|_| ConfigError::CannotExtend)?;
    Ok(Edit::Replace(edited))
}

fn add_to_json(text: &str, host: Host, options: &Options) -> Result<Edit, ConfigError> {
    let collect = CollectOptions { comments: CommentCollectionStrategy::Off, tokens: true };
    let parsed = parse_to_ast(text, &collect, &JSONC)?;
    let Some(top) = &parsed.value else {
        return add_to_json(&append(text, "{}\n"), host, options);
    };
    let top = top.as_object().ok_or(ConfigError::NotAnObject("the file's value"))?;
    let file = JsonFile { text, top, tokens: parsed.tokens.as_deref().unwrap_or_default() };
    let (key, entry) = (host.servers_key(), host.entry(options));
    let Some(servers) = member(top, key)? else {
        return Ok(Edit::Replace(file.adding(top, key, &BTreeMap::from([(NAME, entry)]))));
    };
    let Some(present) = member(servers, NAME)? else {
        return Ok(Edit::Replace(file.adding(servers, NAME, &entry)));
    };
    let args = present.get_array("args").into_iter().flat_map(|args| &args.elements);
    let args = args.filter_map(Value::as_string_lit).map(|arg| &*arg.value);
    keep(&args.collect_vec(), &host.args(options))
}

fn member<'a>(
    object: &'a Object,
    key: &'static str,
) -> Result<Option<&'a Object<'a>>, ConfigError> {
    let named = object.properties.iter().filter(|it| it.name.as_str() == key);
    let member = named.at_most_one().map_err(|_| ConfigError::Repeated(key))?;
    member.map(|it| it.value.as_object().ok_or(ConfigError::NotAnObject(key))).transpose()
}

struct JsonFile<'a> {
    text: &'a str,
    top: &'a Object<'a>,
    tokens: &'a [TokenAndRange<'a>],
}

impl JsonFile<'_> {
    /// The text with one more member at the end of `object`, laid out as its neighbours are.
    fn adding(&self, object: &Object, key: &str, value: &impl Serialize) -> String {
        let (text, last) = (self.text, object.properties.last());
        let (inside, close) = (object.range.start + 1, object.range.end - 1);
        // Insert after any trailing comment, since that comment is about the member before it.
        let at = text[..close].trim_end().len();
        let last_end = last.map_or(inside, |last| last.end());
        let mut after_last = self.tokens.iter().filter(|it| it.range.start >= last_end);
        let has_comma = after_last.next().is_some_and(|it| it.token == Token::Comma);
        let comma = if last.is_some() && !has_comma { "," } else { "" };

        let member = if last.is_some() && !text[inside..close].contains('\n') {
            format!(" \"{key}\": {}", serde_json::to_string(value).expect("plain data"))
        } else {
            let first = self.top.properties.first().map(|it| self.indent_at(it.start()));
            let step = first.filter(|indent| !indent.is_empty()).unwrap_or("  ");
            let outer = self.indent_at(object.range.start);
            let inner =
                last.map_or(format!("{outer}{step}"), |it| self.indent_at(it.start()).into());
            let lines = format!("\n\"{key}\": {}", pretty(value, step))
                .replace('\n', &format!("\n{inner}"));
            let before_close =
                if text[at..close].contains('\n') { String::new() } else { format!("\n{outer}") };
            (lines + &before_close).replace('\n', line_break(text))
        };
        [&text[..last_end], comma, &text[last_end..at], &member, &text[at..]].concat()
    }

    /// The indentation of the line that holds this offset.
    fn indent_at(&self, offset: usize) -> &str {
        let line = &self.text[self.text[..offset].rfind('\n').map_or(0, |end| end + 1)..offset];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }
}

fn pretty(value: &impl Serialize, indent: &str) -> String {
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    let mut serializer = Serializer::with_formatter(Vec::new(), formatter);
    value.serialize(&mut serializer).expect("plain data");
    String::from_utf8(serializer.into_inner()).expect("JSON is UTF-8")
}
