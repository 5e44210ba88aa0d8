//! What came of an entry: as a page, where every form ends, and as JSON.

use axum::extract::State;
use axum::response::Response;

use crate::server::caller::Segments;
use crate::server::{App, Parameters, reply};
use crate::templates::{self, Site};
use crate::wire::{Caveats, Problem};

pub async fn page(
    State(app): State<App>,
    site: Site,
    Segments(index): Segments<u64>,
    query: Parameters,
) -> Result<Response, Problem> {
    let replayed = query.get("replayed").is_some();
    let page = app.commons.read(move |commons| {
        Ok(templates::receipt::page(&site, &commons.entry_status(index)?, replayed))
    });
    page.await.map(reply::page)
}

pub async fn caveats(
    State(app): State<App>,
    Segments(index): Segments<u64>,
) -> Result<Response, Problem> {
    let status = app.commons.read(move |commons| commons.entry_status(index)).await?;
    Ok(reply::json(&Caveats { caveats: status.caveats.iter().map(ToString::to_string).collect() }))
}
