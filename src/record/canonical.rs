//! A finished record: its bytes, its name, and typed access to its fields.

use std::collections::BTreeMap;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{FORMAT, Kind, MAX_RECORD_BYTES, Name, Span};
use crate::identity::Key;

pub(super) type Fields = BTreeMap<String, Value>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub(crate) enum Value {
    Text(String),
    List(Vec<String>),
}

impl Value {
    pub fn items(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::List(items) => items,
        }
    }
}

/// Canonical bytes with their name. Kinds and fields that this release does not know are kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    text: String,
    name: Name,
    fields: Fields,
}

/// Why some bytes are not a record.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    #[error("it has {0} bytes, and a record has at most {MAX_RECORD_BYTES}")]
    TooLarge(usize),
    #[error("it is not one JSON object of strings and lists of strings: {0}")]
    Shape(#[from] serde_json::Error),
    #[error("it lacks a \"kind\", or \"format\":\"{FORMAT}\"")]
    Format,
    #[error("it is not in canonical form (RFC 8785): its spacing, order or escapes differ")]
    NotCanonical,
}

impl Record {
    /// Reads bytes exactly as given: nothing is normalised, and a second spelling is refused.
    pub fn parse(bytes: &[u8]) -> Result<Self, RecordError> {
        if bytes.len() > MAX_RECORD_BYTES {
            return Err(RecordError::TooLarge(bytes.len()));
        }
        let record = Self::from_fields(serde_json::from_slice(bytes)?).well_formed()?;
        if record.as_bytes() != bytes {
            return Err(RecordError::NotCanonical);
        }
        Ok(record)
    }

    fn well_formed(self) -> Result<Self, RecordError> {
        if self.text.len() > MAX_RECORD_BYTES {
            return Err(RecordError::TooLarge(self.text.len()));
        }
        if self.get("format") != Some(FORMAT) || self.get("kind").is_none() {
            return Err(RecordError::Format);
        }
        Ok(self)
    }

    /// Reads text that was canonical when it was stored; the caller compares the name.
    pub(crate) fn from_stored(text: &str) -> Result<Self, serde_json::Error> {
        let fields = serde_json::from_str(text)?;
        Ok(Self { text: text.to_owned(), name: Name::of(text.as_bytes()), fields })
    }

    /// serde_json escapes strings just as RFC 8785 does, so only the order of keys is left to do.
    pub(super) fn from_fields(fields: Fields) -> Self {
        let mut sorted: Vec<_> = fields.iter().collect();
        sorted.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
        let text =
            fields.values().flat_map(Value::items).map(|item| item.len() + 32).sum::<usize>();
        let mut bytes = Vec::with_capacity(text + text / 16);
        serde_json::Serializer::new(&mut bytes).collect_map(sorted).expect("strings serialise");
        let name = Name::of(&bytes);
        Self { text: String::from_utf8(bytes).expect("JSON is UTF-8"), name, fields }
    }

    pub fn name(&self) -> Name {
        self.name
    }

    /// The text that is hashed and signed.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// The kind, if this release knows it.
    pub fn kind(&self) -> Option<Kind> {
        Kind::from_word(self.kind_word())
    }

    /// The kind as it is spelled in the record.
    pub fn kind_word(&self) -> &str {
        self.get("kind").unwrap_or_default()
    }

    /// A field that holds one string.
    pub fn get(&self, field: &str) -> Option<&str> {
        match self.fields.get(field)? {
            Value::Text(text) => Some(text),
            Value::List(_) => None,
        }
    }

    /// The strings in a field; none if it is absent.
    pub fn list(&self, field: &str) -> &[String] {
        self.fields.get(field).map_or(&[], Value::items)
    }

    /// A field that holds a duration.
    pub fn span(&self, field: &str) -> Option<Span> {
        Span::read(self.get(field)?).ok()
    }

    /// What to call the record in a list: its title, a profile's name, or else its kind.
    pub fn title(&self) -> &str {
        let kind = || self.kind().map_or(self.kind_word(), |kind| kind.label());
        self.get("title").or_else(|| self.get("name")).unwrap_or_else(kind)
    }

    pub(crate) fn key(&self, field: &str) -> Option<Key> {
        Key::from_did(self.get(field)?).ok()
    }

    /// A field that holds a time, in seconds since 1970.
    pub(crate) fn unix_time(&self, field: &str) -> Option<i64> {
        self.get(field)?.parse().ok().map(jiff::Timestamp::as_second)
    }

    /// The names of the fields that this release does not know, or that hold a choice which it does
    /// not know. A later release wrote them, so no conclusion may be drawn from them.
    pub(crate) fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        let is_known = |name: &str, value: &Value| match self.kind().and_then(|it| it.field(name)) {
            Some(field) if field.choices().is_empty() => true,
            Some(field) => value.items().iter().all(|word| field.meaning(word).is_some()),
            None => ["format", "kind"].contains(&name),
        };
        self.fields().filter(move |(name, value)| !is_known(name, value)).map(|(name, _)| name)
    }

    /// A field that holds one of a choice's words, if this release knows that word.
    pub(crate) fn choice(&self, field: &str) -> Option<&str> {
        let known = self.kind()?.field(field)?;
        self.get(field).filter(|word| known.meaning(word).is_some())
    }

    /// Every record that this one links to, with the field that holds the link.
    pub(crate) fn links(&self) -> impl Iterator<Item = (&'static str, Name)> {
        let fields = self.kind().into_iter().flat_map(Kind::fields);
        let of_names = fields.filter(|field| field.holds == super::field::Type::Name);
        of_names.flat_map(|field| self.names(field.name).map(|name| (field.name, name)))
    }

    /// The fields of its kind that hold an author's text: not links, nor what a command fills in.
    pub(super) fn text_fields(&self) -> impl Iterator<Item = &'static str> {
        let fields = self.kind().into_iter().flat_map(Kind::asked_fields);
        fields.filter(|field| field.holds != super::field::Type::Name).map(|field| field.name)
    }

    pub(crate) fn names(&self, field: &str) -> impl Iterator<Item = Name> {
        self.list(field).iter().filter_map(|name| name.parse().ok())
    }

    /// The record that a statement is about, if it is about a record.
    pub(crate) fn subject(&self) -> Option<Name> {
        self.get("subject")?.parse().ok()
    }

    /// Whether the two differ at most in the fields that a commons fills in for a signer.
    pub(crate) fn says_the_same(&self, other: &Self) -> bool {
        let is_takedown = self.kind() == Some(Kind::Takedown);
        let filled: &[&str] =
            if is_takedown { &["superseded", "parent", "fingerprints"] } else { &["supersedes"] };
        let said = |(field, _): &(&str, &Value)| !filled.contains(field);
        self.fields().filter(said).eq(other.fields().filter(said))
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.fields.iter().map(|(field, value)| (field.as_str(), value))
    }
}

/// A record inside other JSON is its canonical bytes, verbatim.
impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.text).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

/// Inside other JSON, any spacing and key order are accepted, since tools like `jq` change them.
/// Values are not normalised.
impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let record = Self::from_fields(deserializer.deserialize_map(EachFieldOnce)?);
        record.well_formed().map_err(serde::de::Error::custom)
    }
}

/// A map would keep the last of two repeated fields, and a forged first one would pass as signed.
struct EachFieldOnce;

impl<'de> Visitor<'de> for EachFieldOnce {
    type Value = Fields;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a record: one JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Fields::new();
        while let Some((name, value)) = map.next_entry()? {
            if fields.insert(name, value).is_some() {
                return Err(serde::de::Error::custom("the record has a field twice"));
            }
        }
        Ok(fields)
    }
}

// Written by hand, because `#[serde(untagged)]` would copy every string twice.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrList;

        impl<'de> Visitor<'de> for TextOrList {
            type Value = Value;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E>(self, text: &str) -> Result<Value, E> {
                Ok(Value::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(items))
                    .map(Value::List)
            }
        }

        deserializer.deserialize_any(TextOrList)
    }
}
