//! The transparency log, in the C2SP formats, and the same entries as a change feed.

use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderValue;
use axum::response::Response;

use super::caller::Segments;
use super::{App, Parameters, reply};
use crate::log::tile::Tile;
use crate::templates::{self, Site};
use crate::wire::{Code, MAX_FEED_ITEMS, Problem};

pub const MAX_WAIT_SECONDS: u64 = 60;
/// A reply from the feed ends early once it is this large.
const FEED_BYTES: usize = 2 * 1024 * 1024;
/// Entries are read this many at a time, so that large records overshoot that size but little.
const FEED_STEP: usize = 250;

pub async fn page(State(app): State<App>, site: Site) -> Response {
    let checkpoint = app.commons.checkpoint().ok();
    let has_policy = app.commons.policy().is_some();
    reply::page(templates::log::page(&site, app.commons.log_key(), checkpoint.as_ref(), has_policy))
}

pub async fn key(State(app): State<App>) -> Response {
    reply::typed(reply::TEXT, format!("{}\n", app.commons.log_key()))
}

/// The same key, as a vouch or a takedown spells its `commons`.
pub async fn did(State(app): State<App>) -> Response {
    reply::typed(reply::TEXT, format!("{}\n", app.commons.log_key().key()))
}

pub async fn policy(State(app): State<App>) -> Result<Response, Problem> {
    let none = || Problem::new(Code::NotFound, "This is a copy of a commons that had no policy.");
    Ok(reply::typed(reply::TEXT, app.commons.policy().ok_or_else(none)?.as_str().to_owned()))
}

pub async fn checkpoint(State(app): State<App>) -> Result<Response, Problem> {
    Ok(reply::typed(reply::TEXT, app.commons.checkpoint()?.as_str().to_owned()))
}

pub async fn proof(
    State(app): State<App>,
    Segments(index): Segments<u64>,
) -> Result<Response, Problem> {
    Ok(reply::typed(reply::TEXT, app.commons.proof(index)?.to_string()))
}

pub async fn tile(
    State(app): State<App>,
    Segments(path): Segments<String>,
) -> Result<Response, Problem> {
    let tile = Tile::parse(&path).ok_or_else(reply::no_such_page)?;
    let bytes = app.commons.blocking(move |commons| commons.tile(tile)).await?;
    let media_type = HeaderValue::from_static("application/octet-stream");
    Ok(reply::cached(reply::FOR_GOOD, reply::typed(media_type, bytes)))
}

pub async fn entries(State(app): State<App>, query: Parameters) -> Result<Response, Problem> {
    let from: u64 = query.parse("from", "an entry's index, from 0")?.unwrap_or(0);
    let limit = query.parse::<std::num::NonZeroUsize>("limit", "a number from 1")?;
    let limit = limit.map_or(MAX_FEED_ITEMS, |limit| limit.get().min(MAX_FEED_ITEMS));
    let wait: u64 = query.parse("wait", "a whole number of seconds")?.unwrap_or(0);
    if wait > 0 && from >= app.commons.size() {
        let busy = |_| Problem::new(Code::Unavailable, "Too many long polls are open.");
        let _place = app.long_polls.try_acquire().map_err(busy)?;
        tokio::select! {
            () = app.commons.grown_past(from) => {}
            () = tokio::time::sleep(Duration::from_secs(wait.min(MAX_WAIT_SECONDS))) => {}
            () = app.stopping() => {}
        }
    }
    let commons = app.commons.clone();
    let lines = commons.blocking(move |_| feed_lines(&app, from, limit)).await?;
    let media_type = HeaderValue::from_static("application/x-ndjson");
    Ok(reply::typed(media_type, lines))
}

/// This is by far the largest reply, so it counts against the budget while it is being made too.
fn feed_lines(app: &App, from: u64, limit: usize) -> Result<Vec<u8>, Problem> {
    let (mut pieces, mut loan) = (Vec::new(), app.downloads.loan());
    let (mut count, mut size) = (0, 0);
    while count < limit && size < FEED_BYTES {
        let items = match app.commons.feed(from + count as u64, (limit - count).min(FEED_STEP)) {
            // The lines before a damaged one are still given. The next request gets the problem.
            Err(_) if count > 0 => break,
            read => read?,
        };
        if items.is_empty() {
            break;
        }
        count += items.len();
        let mut piece = Vec::new();
        items.iter().for_each(|item| item.write_line(&mut piece));
        size += piece.len();
        loan.cover(size)?;
        pieces.push(piece.into_boxed_slice());
    }
    Ok(pieces.concat())
}
