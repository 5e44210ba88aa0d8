//! The one function that turns a draft into a record. Applying it twice changes nothing.
//!
//! Names depend on every rule here, so a rule may come to accept more but never to answer
//! differently.

use std::borrow::Cow;
use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::canonical::Fields;
use super::draft::{BLANKS, Given};
use super::field::{Field, MAX_ITEMS, MAX_LABEL, MAX_URL, Type, nearest};
use super::prose::embedded_bytes;
use super::reproduction::files;
use super::terminal::is_refused;
use super::{Draft, FORMAT, Kind, MAX_RECORD_BYTES, Name, Record, Span, Value, credentials, date};
use crate::identity::Key;

pub(super) const LINK_TO_IMAGES: &str =
    "replace each `data:image/…` address with a link to the image, or remove it";
/// More than any kind has fields, so this cuts only a flood of made-up ones.
const MAX_ERRORS: usize = 100;

/// A fault in one field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct FieldError {
    pub field: String,
    /// The cause and the fix.
    pub message: String,
}

/// Why a draft is not a record.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DraftError {
    #[error("{}", .0.iter().format("; "))]
    Invalid(Vec<FieldError>),
    #[error("the record has {0} bytes and the limit is {MAX_RECORD_BYTES}: shorten or split it")]
    TooLarge(usize),
    #[error(
        "the record has {size} bytes and the limit is {MAX_RECORD_BYTES}. Embedded images take \
         {images} of them: {LINK_TO_IMAGES}"
    )]
    EmbeddedImages { size: usize, images: usize },
}

impl FieldError {
    pub(crate) fn new(field: &str, message: impl ToString) -> Self {
        Self { field: excerpt(field), message: message.to_string() }
    }
}

impl std::fmt::Display for FieldError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

impl Draft {
    /// The record that this draft stands for, or every fault in it.
    pub fn normalise(&self) -> Result<Record, DraftError> {
        let kind = self.kind().map_err(|error| DraftError::Invalid(vec![error]))?;
        let mut fields = Fields::from([
            ("format".into(), Value::Text(FORMAT.into())),
            ("kind".into(), Value::Text(kind.as_str().into())),
        ]);
        let mut errors = Vec::new();
        let mut seen = BTreeSet::new();
        for (name, given) in &self.fields {
            let outcome = match (name.as_str(), kind.field(name)) {
                _ if errors.len() == MAX_ERRORS => break,
                _ if !seen.insert(name) => Err("given more than once: keep one".into()),
                ("kind", _) => Ok(None),
                ("format", _) => check_format(given).map(|()| None),
                (_, Some(field)) => value(field, given),
                (_, None) => Err(unknown_field(kind, name)),
            };
            match outcome {
                Ok(value) => fields.extend(value.map(|value| (name.clone(), value))),
                Err(message) => errors.push(FieldError::new(name, message)),
            }
        }
        for field in kind.fields().filter(|field| field.required) {
            if !fields.contains_key(field.name) && errors.iter().all(|e| e.field != field.name) {
                errors.push(FieldError::new(field.name, format!("required in every {kind}")));
            }
        }
        if !errors.is_empty() {
            return Err(DraftError::Invalid(errors));
        }
        let record = Record::from_fields(fields);
        let size = record.as_bytes().len();
        if size <= MAX_RECORD_BYTES {
            return Ok(record);
        }
        match embedded_bytes(record.as_str()) {
            images if size - images <= MAX_RECORD_BYTES || images > size / 2 => {
                Err(DraftError::EmbeddedImages { size, images })
            }
            _ => Err(DraftError::TooLarge(size)),
        }
    }

    pub(crate) fn kind(&self) -> Result<Kind, FieldError> {
        let words = || Kind::ALL.iter().map(|kind| kind.as_str());
        let word = match self.fields.iter().find(|(name, _)| name == "kind") {
            Some((_, Given::Text(text))) => clean(text).and_then(|text| choice(&text, words())),
            _ => Err(format!("required, as one of {}", words().format(", "))),
        };
        word.and_then(|word| Kind::from_word(word).ok_or_else(String::new))
            .map_err(|message| FieldError::new("kind", message))
    }
}

fn check_format(given: &Given) -> Result<(), String> {
    match given {
        Given::Nothing => Ok(()),
        Given::Text(text) if ["", FORMAT].contains(&text.trim()) => Ok(()),
        _ => Err(format!("this release writes only \"{FORMAT}\": say that, or leave it out")),
    }
}

fn unknown_field(kind: Kind, name: &str) -> String {
    let known = kind.fields().map(|field| field.name).chain(["kind", "format"]);
    match nearest(name, known) {
        Some(nearest) => format!("not a {kind} field: the nearest is \"{nearest}\""),
        None => format!("not a {kind} field: use {}", kind.fields().map(|it| it.name).format(", ")),
    }
}

/// A field's value, or `None` if nothing is left of it.
pub(super) fn value(field: &Field, given: &Given) -> Result<Option<Value>, String> {
    let texts = match given {
        Given::Nothing => return Ok(None),
        Given::List(items) if items.is_empty() => return Ok(None),
        Given::Text(text) if !field.many => {
            return Ok(scalar(field.holds, &clean(text)?)?.map(Value::Text));
        }
        Given::Text(text) => std::slice::from_ref(text),
        Given::List(items) if field.many => items,
        Given::List(_) => return Err("holds one string, not a list".into()),
        Given::Other(other) => return Err(format!("holds text in quotes, not {other}")),
    };
    // A URL may contain commas.
    let separators: &[char] = if field.holds == Type::Url { &['\n'] } else { &['\n', ','] };
    let mut set = BTreeSet::new();
    for text in texts {
        for item in clean(text)?.split(separators) {
            set.extend(scalar(field.holds, item)?);
            if set.len() > MAX_ITEMS {
                return Err(format!("more than {MAX_ITEMS} items: keep the most useful"));
            }
        }
    }
    Ok((!set.is_empty()).then(|| Value::List(set.into_iter().collect())))
}

/// What every string goes through: one kind of line break, NFC, and no control characters.
pub(super) fn clean(text: &str) -> Result<Cow<'_, str>, String> {
    let mut text = Cow::Borrowed(text);
    // Nearly all text is this plain, and a test with no branch in it is many times faster.
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Ok(text);
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if let Some((offset, character)) = text.char_indices().find(|(_, c)| is_refused(*c)) {
        let line = text[..offset].matches('\n').count() + 1;
        let code = u32::from(character);
        return Err(format!("line {line} has the control character U+{code:04X}: remove it"));
    }
    Ok(if is_nfc(&text) { text } else { text.nfc().collect() })
}

fn scalar(holds: Type, text: &str) -> Result<Option<String>, String> {
    if text.trim_start_matches(BLANKS).is_empty() {
        return Ok(None);
    }
    let fault = |error: &dyn std::fmt::Display| format!("\"{}\": {error}", excerpt(&line(text)));
    let value = match holds {
        Type::Line(most) => at_most(most, line(text))?,
        Type::Markdown | Type::Sql => block(text).to_owned(),
        Type::Plan => files::check_shown(text).map(|()| block(text).to_owned())?,
        Type::Files => files::normalise(text)?,
        Type::Label => at_most(MAX_LABEL, line(text).to_lowercase().nfc().collect())?,
        Type::Choice(choices) => choice(text, choices.iter().map(|(word, _)| *word))?.to_owned(),
        Type::Duration => Span::read(&line(text)).map_err(|e| fault(&e))?.to_string(),
        Type::Date => date::normalise(&line(text)).map_err(|e| fault(&e))?,
        Type::Time => date::normalise_time(&line(text)).map_err(|e| fault(&e))?,
        Type::Url if is_web_address(text.trim_matches(BLANKS)) => {
            at_most(MAX_URL, text.trim_matches(BLANKS).to_owned())?
        }
        Type::Url => {
            return Err(fault(&"give a whole http:// or https:// address, with no spaces"));
        }
        Type::Name => Name::from_reference(&line(text)).map_err(|e| fault(&e))?.to_string(),
        Type::Key => text.parse::<Key>().map_err(|e| fault(&e))?.to_string(),
    };
    Ok(Some(value))
}

pub(super) fn line(text: &str) -> String {
    text.split(BLANKS).filter(|word| !word.is_empty()).join(" ")
}

/// Drops blank lines at the start and blanks at the end. The first line keeps its indent.
fn block(text: &str) -> &str {
    let blanks = text.len() - text.trim_start_matches(BLANKS).len();
    let start = text[..blanks].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].trim_end_matches(BLANKS)
}

fn choice<'a>(text: &str, words: impl Iterator<Item = &'a str> + Clone) -> Result<&'a str, String> {
    let given = line(text).to_ascii_lowercase().replace([' ', '_'], "-");
    words.clone().find(|word| *word == given).ok_or_else(|| {
        let nearest = nearest(&given, words.clone());
        let (given, all) = (excerpt(&line(text)), words.format(", "));
        match nearest {
            Some(near) => {
                format!("\"{given}\" is not a choice: the nearest is \"{near}\" (of {all})")
            }
            None => format!("\"{given}\" is not a choice: give one of {all}"),
        }
    })
}

fn at_most(most: usize, text: String) -> Result<String, String> {
    match text.chars().count() {
        count if count > most => Err(format!("{count} characters: shorten it to {most}")),
        _ => Ok(text),
    }
}

/// Enough of a faulty value to recognise it by, and never a credential.
fn excerpt(text: &str) -> String {
    super::visible::shorten(&credentials::redact(text), 70).into_owned()
}

/// The URL parser mends a great deal, so the plain parts are checked on the text as typed.
pub(crate) fn is_web_address(text: &str) -> bool {
    let plain_scheme = text.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
            && !rest.starts_with(['/', '\\'])
    });
    plain_scheme && !text.contains(BLANKS) && url::Url::parse(text).is_ok()
}
