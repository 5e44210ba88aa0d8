//! What an operator's monitoring reads.

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use super::{App, MAX_LONG_POLLS, Readers, reply};
use crate::commons::Health;

pub async fn health(State(app): State<App>) -> Response {
    let gate = app.readers.as_ref().map_or_else(|| app.commons.check_public(), Readers::check);
    let alarm = gate.err().map(|problem| problem.detail().to_owned());
    let health = match alarm.or_else(|| app.following.as_ref()?.alarm()) {
        Some(alarm) => Health::Unwell(alarm),
        None => app.commons.health().await,
    };
    let (status, text) = match health {
        Health::Well if app.following.as_ref().is_some_and(|it| it.is_behind()) => {
            (StatusCode::OK, "warning: this mirror is not in step with its origin".into())
        }
        Health::Well => (StatusCode::OK, "ok".into()),
        Health::Warning(what) => (StatusCode::OK, format!("warning: {what}")),
        Health::Unwell(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
    };
    reply::cached(reply::NO_STORE, (status, reply::typed(reply::TEXT, text + "\n")).into_response())
}

pub async fn metrics(State(app): State<App>) -> Response {
    let waiting = MAX_LONG_POLLS - app.long_polls.available_permits();
    app.commons.metrics().long_polls.set(waiting as i64);
    let media_type =
        HeaderValue::from_static("application/openmetrics-text; version=1.0.0; charset=utf-8");
    reply::cached(reply::NO_STORE, reply::typed(media_type, app.commons.metrics_text()))
}
