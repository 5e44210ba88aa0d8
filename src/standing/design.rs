//! What a trial depends on in a schema. A trial of one version counts for a later one with the same.

use serde_json::json;

use crate::record::{Kind, Record};

/// What `cairn trial` reads, besides the facts in [`digest`].
const READ_BY_A_TRIAL: [&str; 10] = [
    "sql_dialect",
    "sql_setup",
    "sql_handler",
    "sql_replay",
    "sql_purge",
    "key_origin",
    "on_mismatch",
    "lease",
    "retention",
    "retry_horizon",
];
/// Whether a trial runs at all, and what it warns of, depends on which of these `store` and
/// `systems` name.
const DATABASES: [&str; 9] = [
    "sqlite",
    "postgres",
    "mysql",
    "mariadb",
    "redis",
    "dynamodb",
    "mongo",
    "cassandra",
    "sql server",
];
/// These say nothing of how a design works.
const PRESENTATION: [&str; 13] = [
    "title",
    "summary",
    "tags",
    "sources",
    "basis",
    "license",
    "supersedes",
    "fixes",
    "caused_by",
    "related",
    "synced_from",
    "synced_commit",
    "link_base",
];

/// `None` unless the record is a schema.
pub(super) fn digest(schema: &Record) -> Option<[u8; 32]> {
    let kind = schema.kind().filter(|kind| *kind == Kind::DedupSchema)?;
    // Without SQL, a trial was of the design as it is described, so any fact may have mattered. So
    // may any that this release does not know.
    let is_understood =
        schema.get("sql_handler").is_some() && schema.unknown_fields().next().is_none();
    let facts = if is_understood {
        let stores =
            [schema.list("store"), schema.list("systems")].concat().join(" ").to_lowercase();
        json!([
            READ_BY_A_TRIAL.map(|field| schema.get(field)),
            DATABASES.map(|database| stores.contains(database)),
            schema.get("scope").is_some(),
            schema.get("gate") == Some("downstream"),
        ])
    } else {
        let described = schema.fields().filter(|(field, _)| !PRESENTATION.contains(field));
        json!([
            kind.as_str(),
            described.map(|(field, value)| (field, value.items())).collect::<Vec<_>>()
        ])
    };
    Some(*blake3::hash(facts.to_string().as_bytes()).as_bytes())
}
