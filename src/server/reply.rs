//! Replies: pages, JSON and problems, and the choice between them.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::Markup;
use serde::Serialize;

use crate::wire::{Code, Problem};

pub const HTML: HeaderValue = HeaderValue::from_static("text/html; charset=utf-8");
pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");

pub const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");
pub const FOR_GOOD: HeaderValue = HeaderValue::from_static("public, max-age=31536000, immutable");

pub fn typed(media_type: HeaderValue, body: impl Into<axum::body::Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, media_type);
    response
}

pub fn page(markup: Markup) -> Response {
    typed(HTML, markup.into_string())
}

pub fn json(value: &impl Serialize) -> Response {
    typed(JSON, serde_json::to_vec(value).expect("replies have only string keys"))
}

pub fn cached(how: HeaderValue, mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, how);
    response
}

/// Gives any reply a problem's status and `Retry-After`, and its code for the guard to count.
pub fn refusing(problem: &Problem, mut response: Response) -> Response {
    let status = StatusCode::from_u16(problem.status());
    *response.status_mut() = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if let Some(seconds) = problem.retry_after() {
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    if let Some(code) = problem.code() {
        response.extensions_mut().insert(code);
    }
    cached(NO_STORE, response)
}

pub fn tag(body: &[u8]) -> HeaderValue {
    let tag = format!("\"{}\"", blake3::hash(body).to_hex());
    HeaderValue::try_from(tag).expect("hex digits fit in a header")
}

pub fn no_such_page() -> Problem {
    Problem::new(Code::NotFound, "There is no such page.")
}

/// The problem travels with its reply, so that the guard can show it to people as a page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = refusing(&self, json(&self));
        let media_type = HeaderValue::from_static("application/problem+json");
        response.headers_mut().insert(header::CONTENT_TYPE, media_type);
        response.extensions_mut().insert(self);
        response
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Html,
    Json,
    Markdown,
}

impl Format {
    /// The first of the most wanted formats that `Accept` names; HTML if it names none.
    pub fn accepted(accept: Option<&HeaderValue>) -> Self {
        let ranges = accept.and_then(|accept| accept.to_str().ok()).unwrap_or_default().split(',');
        let wanted = ranges.filter_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let format = match parts.next()?.to_ascii_lowercase().as_str() {
                "text/html" => Self::Html,
                "application/json" | "application/problem+json" => Self::Json,
                "text/markdown" => Self::Markdown,
                _ => return None,
            };
            let quality = parts.find_map(|part| part.strip_prefix("q=")?.parse::<f32>().ok());
            Some((format, quality.unwrap_or(1.0))).filter(|(_, quality)| *quality > 0.0)
        });
        wanted.min_by(|a, b| b.1.total_cmp(&a.1)).map_or(Self::Html, |(format, _)| format)
    }
}
