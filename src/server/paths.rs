//! The paths that the guard treats differently from the rest.

use axum::http::Method;

/// Refusals here are JSON, whatever the request accepts.
pub fn is_for_programs(path: &str) -> bool {
    ["/api/", "/log/", "/mcp", "/a2a"].iter().any(|start| path.starts_with(start))
        // Where an MCP client tries OAuth after a 401.
        || matches!(path, "/register" | "/token")
        || !path.starts_with("/id/") && [".json", ".md"].iter().any(|end| path.ends_with(end))
}

/// What a private commons shows to anyone: enough for a probe, and for its refusal to be legible.
pub fn needs_no_token(path: &str) -> bool {
    matches!(path, "/healthz" | "/static/style.css")
}

/// Other sites' scripts may not read these.
pub fn is_private(path: &str) -> bool {
    matches!(path, "/join" | "/metrics")
}

/// Whether the route must first see what other servers have acknowledged. The sequencer does that
/// by itself for a publish, and the rest must answer while the database is down.
pub fn needs_fresh_reads(method: &Method, path: &str) -> bool {
    let is_publish = method == Method::POST && matches!(path, "/api/records" | "/api/batch");
    !is_publish && !matches!(path, "/healthz" | "/metrics") && !path.starts_with("/static/")
}
