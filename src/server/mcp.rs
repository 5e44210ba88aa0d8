//! MCP over streamable HTTP. It keeps no sessions, so any server can answer any request.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::Request;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::post;
use http_body_util::Full;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::tools::Door;
use super::{App, Base, Call};
use crate::commons::Address;
use crate::tools::Toolbox;

static TOOLS: LazyLock<Arc<Toolbox<Door>>> = LazyLock::new(|| {
    let tools = Toolbox::new()
        .with(Door::search)
        .with(Door::get)
        .with(Door::review)
        .with(Door::preview)
        .with(Door::publish);
    Arc::new(tools)
});

pub fn routes() -> Router<App> {
    Router::new().route("/mcp", post(answer))
}

async fn answer(
    State(app): State<App>,
    from: Address,
    base: Base,
    head: Parts,
    Call(body): Call,
) -> impl IntoResponse {
    let door = Door::new(&app, from, &base);
    // Host and Origin were checked on the way in, as for every route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let server = move || Ok(TOOLS.server(door.clone()));
    StreamableHttpService::new(server, Arc::new(NeverSessionManager::default()), config)
        .handle(Request::from_parts(head, Full::new(body)))
        .await
}
