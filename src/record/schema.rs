//! JSON Schema for drafts, derived from the field definitions.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value as Json, json};

use super::field::{Field, MAX_ITEMS, MAX_LABEL, MAX_URL, Type};
use super::{Draft, FORMAT, Kind, Record};

/// Each kind becomes a definition of its own, under its word.
impl JsonSchema for Draft {
    fn schema_name() -> Cow<'static, str> {
        "Draft".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let folder = generator.settings().definitions_path.clone();
        let define = |&kind: &Kind| {
            generator.definitions_mut().insert(kind.to_string(), of_kind(kind));
            json!({"$ref": format!("#{folder}/{kind}")})
        };
        json_schema!({"oneOf": Kind::ALL.iter().map(define).collect::<Vec<_>>()})
    }
}

/// Looser than a draft's, since a record may have kinds and fields from a later release.
impl JsonSchema for Record {
    fn schema_name() -> Cow<'static, str> {
        "Record".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {"format": {"const": FORMAT}, "kind": {"type": "string"}},
            "required": ["format", "kind"],
            "additionalProperties": {"type": ["string", "array"], "items": {"type": "string"}},
        })
    }
}

/// A draft of one kind in its plainest spelling. Normalising accepts more than this.
pub fn of_kind(kind: Kind) -> Json {
    let mut properties = Map::new();
    properties.insert("format".into(), json!({"type": "string", "const": FORMAT}));
    properties.insert("kind".into(), json!({"type": "string", "const": kind.as_str()}));
    properties.extend(kind.fields().map(|field| (field.name.into(), of_field(field))));
    let required = kind.fields().filter(|field| field.required).map(|field| field.name);
    json!({
        "title": kind.label(),
        "description": kind.purpose(),
        "type": "object",
        "properties": properties,
        "required": std::iter::once("kind").chain(required).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

pub fn of_field(field: &Field) -> Json {
    let mut description = field.hint.to_owned();
    let mut schema = match field.holds {
        Type::Line(most) => json!({"maxLength": most}),
        Type::Markdown | Type::Sql | Type::Plan => json!({}),
        Type::Files => json!({"pattern": "^==> [A-Za-z0-9._/-]+ <=="}),
        Type::Label => json!({"maxLength": MAX_LABEL}),
        Type::Choice(choices) => {
            description.extend(choices.iter().map(|(word, sense)| format!(" {word}: {sense}.")));
            json!({"enum": choices.iter().map(|(word, _)| word).collect::<Vec<_>>()})
        }
        Type::Duration => json!({"pattern": "^(forever|[1-9][0-9]*[dhms])$"}),
        Type::Date => json!({"pattern": "^[0-9]{4}(-[0-9]{2}){0,2}$"}),
        Type::Time => json!({"pattern": "^[0-9-]{10}T[0-9:]{8}Z$", "format": "date-time"}),
        Type::Url => json!({"pattern": "^https?://", "maxLength": MAX_URL}),
        Type::Name => json!({"pattern": "^[0-9a-f]{64}$"}),
        Type::Key => json!({"pattern": "^did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}$"}),
    };
    schema["type"] = "string".into();
    if field.many {
        schema = json!({"type": "array", "items": schema, "maxItems": MAX_ITEMS});
    }
    schema["title"] = field.label.into();
    if !description.is_empty() {
        schema["description"] = description.trim().into();
    }
    schema
}
