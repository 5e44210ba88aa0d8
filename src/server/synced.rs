//! A synced file's address, and the state of its collection.

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};

use super::caller::{Segments, parse_key};
use super::{App, Parameters, reply};
use crate::wire::Problem;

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
    let page = app.commons.read(move |commons| commons.collection(key, &name, from));
    Ok(reply::json(&page.await?))
}
