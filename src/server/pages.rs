//! The pages that are neither a record nor a form.

use axum::extract::State;
use axum::response::Response;

use super::caller::{Segments, parse_key};
use super::{App, Parameters, reply};
use crate::commons::{Address, Listing};
use crate::templates::{self, Site};
use crate::wire::{Code, Problem};

pub async fn home(State(app): State<App>, site: Site, from: Address) -> Result<Response, Problem> {
    Ok(reply::page(templates::home::page(&site, &app.commons.front_page(from).await?)))
}

pub async fn listing(
    State(app): State<App>,
    site: Site,
    from: Address,
    Parameters(query): Parameters,
) -> Result<Response, Problem> {
    let listing = Listing::parse(query)?;
    let found = app.commons.list(&listing, true, from).await?;
    Ok(reply::page(templates::listing::page(&site, &listing, &found)))
}

pub async fn identity(
    State(app): State<App>,
    site: Site,
    from: Address,
    Segments(spelled): Segments<String>,
    query: Parameters,
) -> Result<Response, Problem> {
    let key = parse_key(&spelled)?;
    let key_details = app.commons.read(move |commons| commons.key_details(key)).await?;
    let cursor = query.get("cursor").unwrap_or_default();
    let everything = [("signer", &*spelled), ("kind", "any"), ("all", "yes"), ("cursor", cursor)];
    let signed = app.commons.list(&Listing::parse(everything)?, false, from).await?;
    Ok(reply::page(templates::identity::page(&site, &key_details, &signed.page)))
}

pub async fn problem(site: Site, Segments(word): Segments<String>) -> Result<Response, Problem> {
    let code = Code::from_word(&word).ok_or_else(reply::no_such_page)?;
    Ok(reply::page(templates::problem::explanation(&site, code)))
}
