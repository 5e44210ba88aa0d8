//! A synced file's address, and the state of its collection.

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};

use super::caller::Segments;
use super::{App, Parameters, reply};
use crate::identity::Key;
use crate::wire::{Code, Problem};

pub async fn address(
    State(app): State<App>,
    Segments((key, path)): Segments<(String, String)>,
) -> Result<Response, Problem> {
    let key = parse_key(&key)?;
    // A static copy's addresses are folders, and get a final slash.
    let path = path.trim_end_matches('/').parse().map_err(|_| reply::no_such_page())?;
    let name = app.commons.blocking(move |commons| commons.lesson_at(key, &path)).await?;
    Ok(Redirect::temporary(&format!("/r/{name}")).into_response())
}

pub async fn collection(
    State(app): State<App>,
    Segments((key, name)): Segments<(String, String)>,
    query: Parameters,
) -> Result<Response, Problem> {
    let key = parse_key(&key)?;
    let from = query.parse("cursor", "the `next` of the page before")?.unwrap_or(0);
    let page = app.commons.blocking(move |commons| commons.collection(key, &name, from));
    Ok(reply::json(&page.await?))
}

fn parse_key(spelled: &str) -> Result<Key, Problem> {
    spelled.parse().map_err(|error| Problem::new(Code::NotFound, format!("That is {error}.")))
}
