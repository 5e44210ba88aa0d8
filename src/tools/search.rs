use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Effect, Hits, Tool};
use crate::commons::Listing;

const DEFAULT_LIMIT: u32 = 5;
const MAX_LIMIT: u32 = 20;

/// A listing's parameters, with `query` for `q` and shorter pages.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, Json>")]
pub struct Search(Vec<(String, String)>);

impl Tool for Search {
    const NAME: &str = "search";
    const TITLE: &str = "Search lessons";
    const DESCRIPTION: &str = "Finds dedup schemas (designs that recognise a repeated message) and \
        postmortems (incidents in which one was repeated or lost). Give your task, a symptom or \
        an error. The best come first, or the newest if there is no query. A result whose close is \
        false only shares a few words; if nothing_close, try other words once. Read one with get.";
    const EFFECT: Effect = Effect::Reads;

    type Output = Hits;
}

impl Search {
    pub fn for_words(words: &str) -> Self {
        let words = words[..words.floor_char_boundary(Listing::MAX_QUERY)].to_owned();
        Self(vec![("q".into(), words), ("limit".into(), DEFAULT_LIMIT.to_string())])
    }

    pub fn cursor(&self) -> Option<&str> {
        let given = self.parameters().find(|(name, value)| *name == "cursor" && !value.is_empty());
        given.map(|(_, cursor)| cursor)
    }

    /// The same search from another cursor, or from the start if that is empty.
    pub fn at(&self, cursor: &str) -> Self {
        let others = self.0.iter().filter(|(name, _)| name != "cursor").cloned();
        Self(others.chain([("cursor".into(), cursor.into())]).collect())
    }

    /// As `/api/records` takes them.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// Each argument's name and schema.
fn arguments() -> impl Iterator<Item = (&'static str, Json)> {
    Listing::described().into_iter().map(|(name, schema)| match name {
        "q" => ("query", schema),
        "limit" => (
            name,
            json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT}),
        ),
        // The record's own field explains a filter that has choices.
        _ => (name, schema.get("enum").map_or(schema.clone(), |words| json!({"enum": words}))),
    })
}

impl TryFrom<BTreeMap<String, Json>> for Search {
    type Error = String;

    fn try_from(given: BTreeMap<String, Json>) -> Result<Self, String> {
        let known: Vec<&str> = arguments().map(|(name, _)| name).collect();
        let mut parameters = BTreeMap::from([("limit".to_owned(), DEFAULT_LIMIT.to_string())]);
        for (name, value) in given {
            let (name, value) = match (name.as_str(), value) {
                (name, _) if name != "q" && !known.contains(&name) => {
                    return Err(format!("{name:?} is not one of {}", known.iter().format(", ")));
                }
                (_, Json::Null) => continue,
                // Protobuf clients send every number as a float, so 5 comes as 5.0.
                ("limit", Json::Number(limit)) => {
                    ("limit", limit.as_f64().unwrap_or_default().min(MAX_LIMIT.into()).to_string())
                }
                ("limit", _) => return Err("limit must be a number".into()),
                ("all", Json::Bool(all)) => ("all", all.to_string()),
                ("query", Json::String(words)) => ("q", words),
                (name, Json::String(value)) => (name, value),
                (name, _) => return Err(format!("{name} must be one string")),
            };
            parameters.insert(name.to_owned(), value);
        }
        Ok(Self(parameters.into_iter().collect()))
    }
}

impl JsonSchema for Search {
    fn schema_name() -> Cow<'static, str> {
        "Search".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let properties: BTreeMap<_, _> = arguments().collect();
        json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}
