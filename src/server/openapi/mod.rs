//! `/openapi.json`. The schemas come from the types that the handlers read and write, and the
//! refusals from their codes.

mod operation;

use std::sync::LazyLock;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value as Json, json};

use self::operation::Operation;
use super::log::MAX_WAIT_SECONDS;
use super::readers::SCHEMES;
use super::{App, reply};
use crate::commons::{List, Listing};
use crate::identity::Key;
use crate::log::Entry;
use crate::record::{Draft, Name, Record};
use crate::wire::{
    BatchReply, Caveats, Code, Collection, Description, Envelope, Events, FeedItem,
    MAX_BATCH_ITEMS, MAX_FEED_ITEMS, Occasion, Preview, Problem, Results,
};

const JSON: &str = "application/json";
const ABOUT: &str = "Search, publish and verify dedup schemas and postmortems. Every request is \
                     safe to repeat. /llms.txt shows how to sign.";

static PUBLIC: LazyLock<String> = LazyLock::new(|| document(&[]).to_string());
static PRIVATE: LazyLock<String> = LazyLock::new(|| private_document().to_string());

pub fn routes() -> Router<App> {
    let send = async |State(app): State<App>| {
        let document = if app.readers.is_some() { &PRIVATE } else { &PUBLIC };
        reply::typed(reply::JSON, document.as_str())
    };
    Router::new().route("/openapi.json", get(send))
}

/// A field that a request may leave out is always there in a reply, so each has a generator.
struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Schemas {
    fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self { requests: settings.clone().into(), replies: settings.for_serialize().into() }
    }

    fn request<T: JsonSchema>(&mut self) -> Json {
        self.requests.subschema_for::<T>().into()
    }

    fn reply<T: JsonSchema>(&mut self) -> Json {
        self.replies.subschema_for::<T>().into()
    }
}

fn private_document() -> Json {
    let mut document = document(&[Code::Unauthorized, Code::RateLimited]);
    for (name, about) in SCHEMES {
        document["components"]["securitySchemes"][name] =
            json!({"type": "http", "scheme": name, "description": about});
    }
    document["security"] = SCHEMES.map(|(name, _)| json!({name: []})).into();
    document
}

/// Every operation may meet the refusals of the `gate`.
fn document(gate: &[Code]) -> Json {
    let mut schemas = Schemas::new();
    let problem = schemas.reply::<Problem>();
    let mut paths = json!({});
    for group in [reading, watching, publishing, auditing] {
        for operation in group(&mut schemas) {
            operation.refusals(gate).add_to(&mut paths, &problem);
        }
    }
    let mut definitions = schemas.requests.take_definitions(true);
    definitions.extend(schemas.replies.take_definitions(true));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Cairn", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT},
        "paths": paths,
        "components": {"schemas": definitions},
    })
}

fn reading(schemas: &mut Schemas) -> Vec<Operation> {
    let name = schemas.request::<Name>();
    let of_record = |path, id, summary| {
        let operation = Operation::get(path, id, summary).parameter("path", "name", name.clone());
        operation.refusals(&[Code::NotFound, Code::TakenDown])
    };
    let search = Operation::get("/api/records", "search", "Search, or list the newest records")
        .gives(JSON, "A page of results.", schemas.reply::<Results>())
        .refusals(&[Code::RateLimited]);
    let lists: Vec<_> = List::all().map(List::as_str).collect();
    let list = json!({"type": "string", "enum": lists, "description": "What `cursor` continues."});
    let cursor = json!({"type": "string", "description": "The `next` of that list."});
    vec![
        Listing::described()
            .into_iter()
            .fold(search, |search, (name, schema)| search.parameter("query", name, schema)),
        of_record("/api/records/{name}", "describe", "Get a record with its entries and standing")
            .parameter("query", "list", list)
            .parameter("query", "cursor", cursor)
            .gives(JSON, "The record and what is known of it.", schemas.reply::<Description>()),
        of_record("/r/{name}.json", "download", "Get the bytes that were hashed and signed").gives(
            JSON,
            "The record, serialised by RFC 8785.",
            schemas.reply::<Record>(),
        ),
        of_record("/r/{name}.md", "read", "Get a record as Markdown")
            .gives_text("text/markdown", "Front matter, then the body."),
        Operation::get("/api/receipts/{index}", "caveats", "Learn what came of an entry")
            .parameter("path", "index", json!({"type": "integer", "minimum": 0}))
            .gives(JSON, "None, if it does what it says.", schemas.reply::<Caveats>())
            .refusals(&[Code::NotFound]),
        Operation::get("/api/collections/{key}/{collection}", "collection", "List synced lessons")
            .parameter("path", "key", schemas.request::<Key>())
            .parameter("path", "collection", json!({"type": "string", "minLength": 1}))
            .parameter("query", "cursor", json!({"type": "integer", "minimum": 0}))
            .gives(JSON, "A page of versions.", schemas.reply::<Collection>())
            .refusals(&[Code::NotFound]),
    ]
}

fn watching(schemas: &mut Schemas) -> Vec<Operation> {
    let index = |about| json!({"type": "integer", "minimum": 0, "description": about});
    let on = json!({"type": "array", "items": schemas.request::<Occasion>()});
    let trusted = json!({"type": "boolean", "description": "Only what a trusted key has done."});
    let events = Operation::get("/api/events", "events", "List what has happened to lessons")
        .parameter("query", "from", index("The first entry to look at."))
        .parameter("query", "to", index("The entry to stop before."))
        .parameter("query", "on", on)
        .parameter("query", "trusted", trusted)
        .gives(JSON, "The events among some of those entries.", schemas.reply::<Events>())
        .refusals(&[Code::RateLimited]);
    let filters = Listing::described().into_iter();
    let filters = filters.filter(|(name, _)| !["all", "limit", "cursor"].contains(name));
    vec![filters.fold(events, |events, (name, schema)| events.parameter("query", name, schema))]
}

fn publishing(schemas: &mut Schemas) -> Vec<Operation> {
    let envelope = schemas.request::<Envelope>();
    let items = json!({"type": "array", "items": envelope, "maxItems": MAX_BATCH_ITEMS});
    let batch = json!({
        "type": "object",
        "properties": {"items": items},
        "required": ["items"],
        "additionalProperties": false,
    });
    let mut signer = schemas.request::<Key>();
    signer["description"] =
        "Fills in `supersedes`, to make this that key's latest statement.".into();
    let mut signature = schemas.request::<crate::identity::Signature>();
    signature["description"] = "A moderator's, over `cairn/1 preview NAME`, where NAME is this \
        draft's. It lifts the rate limit for a takedown."
        .into();
    let key = json!({
        "type": "string",
        "minLength": 1,
        "description": "The same as the envelope's idempotency_key, bare or in quotes.",
    });
    vec![
        Operation::post("/api/preview", "preview", "Get a draft's name and the text to sign")
            .takes(schemas.request::<Draft>())
            .parameter("query", "signer", signer)
            .parameter("query", "signature", signature)
            .gives(JSON, "Nothing was stored.", schemas.reply::<Preview>())
            .refusals(&[Code::InvalidRecord, Code::RateLimited]),
        Operation::post("/api/records", "publish", "Publish a signed record")
            .takes(envelope)
            .parameter("header", "Idempotency-Key", key)
            .creates(schemas.reply::<Entry>())
            .refusals(&[Code::BadSignature, Code::Undeclared, Code::Revoked, Code::NotAdmitted])
            .refusals(&[Code::NotAllowed, Code::ReadOnly, Code::UnknownSubject, Code::TakenDown])
            .refusals(&[
                Code::InvalidRecord,
                Code::KeyReused,
                Code::SecretFound,
                Code::RateLimited,
            ]),
        Operation::post("/api/batch", "publishBatch", "Publish several signed records, in order")
            .takes(batch)
            .gives(JSON, "Each item succeeds or fails alone.", schemas.reply::<BatchReply>()),
    ]
}

fn auditing(schemas: &mut Schemas) -> Vec<Operation> {
    let index = json!({"type": "integer", "minimum": 0});
    let from = json!({"type": "integer", "minimum": 0, "default": 0});
    let most = MAX_FEED_ITEMS;
    let limit = json!({"type": "integer", "minimum": 1, "maximum": most, "default": most});
    let wait = json!({
        "type": "integer",
        "minimum": 0,
        "maximum": MAX_WAIT_SECONDS,
        "description": "Seconds to wait for an entry, if there is none yet.",
    });
    vec![
        Operation::get("/api/entries", "entries", "Read the log from an index on")
            .parameter("query", "from", from)
            .parameter("query", "limit", limit)
            .parameter("query", "wait", wait)
            .gives("application/x-ndjson", "One item a line.", schemas.reply::<Vec<FeedItem>>()),
        Operation::get("/log/key", "logKey", "Get the key that signs checkpoints")
            .gives_text("text/plain", "A C2SP verifier key."),
        Operation::get("/log/did", "logDid", "Get the `commons` of a vouch or a takedown")
            .gives_text("text/plain", "The log's key, as a did:key."),
        Operation::get("/log/policy", "policy", "Get who may read, write and moderate")
            .gives_text("text/plain", "A note that the log's key has signed.")
            .refusals(&[Code::NotFound]),
        Operation::get("/log/checkpoint", "checkpoint", "Get the log's signed size and root")
            .gives_text("text/plain", "A C2SP checkpoint that covers every receipt given so far."),
        Operation::get("/log/proof/{index}", "proof", "Prove that an entry is in the log")
            .parameter("path", "index", index)
            .gives_text("text/plain", "A C2SP tlog-proof, whose leaf is the receipt.")
            .refusals(&[Code::NotFound]),
    ]
}
