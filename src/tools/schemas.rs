//! Schemas short enough for a model, which is sent them with every request. Each field of a record
//! is explained once, and `/openapi.json` has the limits and the nested results.

use itertools::Itertools;
use schemars::{Schema, json_schema};
use serde_json::{Map, Value as Json, json};

use crate::record::Kind;
use crate::record::field::{Field, Type};

/// The fields whose choices do not explain themselves.
const TERMS_OF_ART: [&str; 3] = ["causes", "key_origin", "atomicity"];

/// The JSON Schema of the fields that only a dedup schema has. A review judges those.
pub fn design() -> Schema {
    let own = Kind::DedupSchema.fields().filter(|field| !is_shared(field));
    let mut properties: Map<_, _> = own.map(|it| (it.name.into(), of_fields(&[it]))).collect();
    properties.insert("kind".into(), json!({"const": Kind::DedupSchema.as_str()}));
    properties.insert("title".into(), json!({"type": "string"}));
    json_schema!({"type": "object", "properties": properties, "required": ["kind", "title", "key"]})
}

/// The JSON Schema of a draft of any of these kinds, without the fields that [`design`] describes.
pub fn draft(kinds: &[Kind]) -> Schema {
    let fields = |kind: Kind| {
        kind.asked_fields().filter(move |it| kind != Kind::DedupSchema || is_shared(it))
    };
    let by_name = kinds.iter().flat_map(|kind| fields(*kind)).into_group_map_by(|it| it.name);
    let mut properties: Map<_, _> =
        by_name.into_iter().map(|(name, alike)| (name.into(), of_fields(&alike))).collect();
    let words = kinds.iter().map(|kind| kind.as_str()).collect_vec();
    properties.insert("kind".into(), json!({"enum": words}));
    let listed = |kind: &Kind| {
        let starred = |it: &Field| format!("{}{}", it.name, if it.required { "*" } else { "" });
        match kind {
            Kind::DedupSchema => format!("{kind}: as for review, and what both lessons have"),
            _ => format!("{kind}: {}", kind.asked_fields().map(starred).join(" ")),
        }
    };
    let description = format!(
        "Fields by kind (* required). {}. A record's name may be its first 12 digits.",
        kinds.iter().map(listed).join("; ")
    );
    json_schema!({"type": "object", "description": description, "properties": properties, "required": ["kind"]})
}

/// A result's own fields, without what is inside them.
pub fn outline(full: &Map<String, Json>) -> Map<String, Json> {
    let names = full.get("properties").and_then(Json::as_object).into_iter().flat_map(Map::keys);
    let properties: Map<_, _> = names.map(|name| (name.clone(), json!({}))).collect();
    Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())])
}

fn is_shared(field: &Field) -> bool {
    Kind::Postmortem.field(field.name).is_some()
}

/// One JSON Schema for the fields that several kinds have under the same name.
fn of_fields(alike: &[&Field]) -> Json {
    let choices = alike.iter().flat_map(|field| field.choices());
    let words = choices.map(|(word, _)| *word).unique().collect_vec();
    let mut schema =
        if words.is_empty() { json!({"type": "string"}) } else { json!({"enum": words}) };
    if alike[0].many {
        schema = json!({"type": "array", "items": schema});
    }
    let spelling = match alike[0].holds {
        Type::Duration => " As 90s, 3d or forever.".into(),
        Type::Date => " As YYYY-MM-DD.".into(),
        Type::Time => " As 2026-12-26T10:00:00Z.".into(),
        Type::Choice(choices) if TERMS_OF_ART.contains(&alike[0].name) => {
            choices.iter().map(|(word, sense)| format!(" {word}: {sense}.")).collect()
        }
        _ => String::new(),
    };
    if let Ok(hint) = alike.iter().map(|field| field.hint).all_equal_value() {
        schema["description"] = format!("{hint}{spelling}").into();
    }
    schema
}
