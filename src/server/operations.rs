//! What an operator's monitoring reads.

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use super::{App, Readers, reply};
use crate::commons::Health;

pub async fn health(State(app): State<App>) -> Response {
    let health = match app.readers.as_ref().map(Readers::check) {
        Some(Err(problem)) => Health::Unwell(problem.detail().to_owned()),
        _ => app.commons.health().await,
    };
    let (status, text) = match health {
        Health::Well => (StatusCode::OK, "ok".into()),
        Health::Warning(what) => (StatusCode::OK, format!("warning: {what}")),
        Health::Unwell(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
    };
    reply::cached(reply::NO_STORE, (status, reply::typed(reply::TEXT, text + "\n")).into_response())
}

pub async fn metrics(State(app): State<App>) -> Response {
    let media_type =
        HeaderValue::from_static("application/openmetrics-text; version=1.0.0; charset=utf-8");
    reply::cached(reply::NO_STORE, reply::typed(media_type, app.commons.metrics_text()))
}
