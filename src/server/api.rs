//! The JSON API.

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::caller::Segments;
use super::reply;
use super::{App, Body, Parameters};
use crate::commons::{Address, Commons, Interest, Listing, Paging, Receipt};
use crate::identity::{Key, Signature};
use crate::record::{Draft, without_mark};
use crate::wire::{
    BatchReply, BatchResult, Code, Envelope, IdempotencyKey, MAX_BATCH_BYTES, MAX_BATCH_ITEMS,
    Problem,
};

pub async fn list(
    State(app): State<App>,
    from: Address,
    Parameters(query): Parameters,
) -> Result<Response, Problem> {
    Ok(reply::json(&app.commons.list(&Listing::parse(query)?, false, from).await?.page))
}

pub async fn events(
    State(app): State<App>,
    address: Address,
    query: Parameters,
) -> Result<Response, Problem> {
    let index = |name| query.parse::<u64>(name, "an entry's index, from 0");
    let entries = index("from")?.unwrap_or(0)..index("to")?.unwrap_or(u64::MAX);
    let only_trusted = query.parse("trusted", "true or false")?.unwrap_or(false);
    let on = query.0.iter().filter(|(name, _)| name == "on").map(|(_, words)| words.as_str());
    let interest = Interest::new(on, only_trusted, Listing::parse(query.0.iter().cloned())?)?;
    Ok(reply::json(&app.commons.events(entries, interest, address).await?))
}

pub async fn describe(
    State(app): State<App>,
    Segments(name): Segments<String>,
    query: Parameters,
) -> Result<Response, Problem> {
    let paging = Paging::parse(query.get("list"), query.get("cursor"))?;
    let described =
        app.commons.read(move |commons| commons.describe(commons.complete(&name)?, paging));
    Ok(reply::json(&described.await?))
}

pub async fn preview(
    State(app): State<App>,
    mut from: Address,
    query: Parameters,
    Body(json): Body,
) -> Result<Response, Problem> {
    let draft: Draft = serde_json::from_slice(without_mark(&json)).map_err(|error| {
        Problem::new(Code::Malformed, format!("The body is not a draft: {error}."))
    })?;
    let record = draft.normalise()?;
    let signer = query.parse::<Key>("signer", "a did:key, or 64 hex digits")?;
    let signature = query.parse::<Signature>("signature", "64 bytes in padded standard base64")?;
    // Undoing a flood takes a preview for each of its records.
    if let Some((signer, signature)) = signer.zip(signature) {
        let takedown = record.clone();
        let check = move |it: &Commons| it.is_moderators_request(&takedown, signer, &signature);
        if app.commons.blocking(check).await? {
            from = Address::OWN;
        }
    }
    Ok(reply::json(&app.commons.preview(record, signer, from).await?))
}

pub async fn publish(
    State(app): State<App>,
    from: Address,
    headers: HeaderMap,
    Body(json): Body,
) -> Result<Response, Problem> {
    let envelope = Envelope::parse(&json, idempotency_key(&headers)?)?;
    let Receipt { entry, replayed } = app.commons.publish(envelope, from).await?;
    let location = [(header::LOCATION, format!("/r/{}", entry.name))];
    let mut response = reply::typed(reply::JSON, entry.to_json());
    if replayed {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    Ok((StatusCode::CREATED, location, response).into_response())
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<IdempotencyKey>, Problem> {
    let mut given = headers.get_all("idempotency-key").into_iter();
    let key = given.next().map(|key| IdempotencyKey::from_header(key.as_bytes())).transpose()?;
    if given.any(|other| IdempotencyKey::from_header(other.as_bytes()).ok() != key) {
        return Err(Problem::new(Code::Malformed, "Send one Idempotency-Key header, not several."));
    }
    Ok(key)
}

pub async fn batch(
    State(app): State<App>,
    from: Address,
    headers: HeaderMap,
    Body(json): Body<MAX_BATCH_BYTES>,
) -> Result<Response, Problem> {
    if idempotency_key(&headers)?.is_some() {
        let detail = "A batch takes no Idempotency-Key header: give each item an idempotency_key.";
        return Err(Problem::new(Code::Malformed, detail));
    }
    let envelopes = app.commons.blocking(move |_| read_batch(&json)).await?;
    let outcomes = app.commons.publish_all(envelopes, from).await.into_iter();
    let results = outcomes.map(|outcome| match outcome {
        Ok(Receipt { entry, replayed }) => BatchResult::Published {
            status: StatusCode::CREATED.as_u16(),
            replayed,
            receipt: entry,
        },
        Err(problem) => BatchResult::Refused {
            status: problem.status(),
            problem: app.commons.metrics().counted(problem),
        },
    });
    Ok(reply::json(&BatchReply { results: results.collect() }))
}

fn read_batch(json: &[u8]) -> Result<Vec<Result<Envelope, Problem>>, Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with items")]
    struct Batch<'a> {
        #[serde(borrow, deserialize_with = "one_more_than_allowed")]
        items: Vec<&'a RawValue>,
    }

    let Batch { items } = serde_json::from_slice(without_mark(json)).map_err(|error| {
        Problem::new(Code::Malformed, format!("The body is not a batch: {error}."))
    })?;
    if items.len() > MAX_BATCH_ITEMS {
        let detail = format!("A batch has at most {MAX_BATCH_ITEMS} items: split this one.");
        return Err(Problem::new(Code::TooLarge, detail));
    }
    Ok(items.iter().map(|item| Envelope::parse(item.get().as_bytes(), None)).collect())
}

/// Keeps no more than it takes to refuse, since 16 MiB can hold eight million items.
fn one_more_than_allowed<'de, D: Deserializer<'de>>(
    list: D,
) -> Result<Vec<&'de RawValue>, D::Error> {
    struct Opening;

    impl<'de> Visitor<'de> for Opening {
        type Value = Vec<&'de RawValue>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list of envelopes")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let items = std::iter::from_fn(|| list.next_element().transpose());
            let items = items.take(MAX_BATCH_ITEMS + 1).collect::<Result<Vec<_>, _>>()?;
            while items.len() > MAX_BATCH_ITEMS && list.next_element::<IgnoredAny>()?.is_some() {}
            Ok(items)
        }
    }

    list.deserialize_seq(Opening)
}
