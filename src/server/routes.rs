//! Every route.

use axum::Router;
use axum::http::{HeaderValue, Method};
use axum::routing::{get, post};

use super::{
    App, a2a, api, forms, llms, log, mcp, openapi, operations, pages, record, reply, synced,
    syndication,
};
use crate::templates::ASSETS;
use crate::wire::{Code, Problem};

pub fn all() -> Router<App> {
    Router::new()
        .route("/", get(pages::home))
        .route("/records", get(pages::listing))
        .route("/id", get(forms::find_key::open).post(forms::find_key::submit))
        .route("/id/{key}", get(pages::identity))
        .route("/id/{key}/at/{*path}", get(synced::address))
        .route("/receipt/{index}", get(forms::receipt::page))
        .route("/problems/{code}", get(pages::problem))
        .route("/r/{name}", get(record::show))
        .route("/r/{name}/", get(record::without_slash))
        .route("/r/{name}/history", get(record::history))
        .route("/r/{name}/diff/{older}", get(record::diff))
        .route("/publish", get(forms::publish::kinds))
        .route("/publish/{kind}", get(forms::publish::open).post(forms::publish::submit))
        .route("/join", get(forms::join::open).post(forms::join::submit))
        .route("/verify", get(forms::verify::open).post(forms::verify::submit))
        .route("/api/preview", post(api::preview))
        .route("/api/records", get(api::list).post(api::publish))
        .route("/api/records/{name}", get(api::describe))
        .route("/api/receipts/{index}", get(forms::receipt::caveats))
        .route("/api/batch", post(api::batch))
        .route("/api/collections/{key}/{collection}", get(synced::collection))
        .route("/api/entries", get(log::entries))
        .route("/api/events", get(api::events))
        .route("/log", get(log::page))
        .route("/log/key", get(log::key))
        .route("/log/did", get(log::did))
        .route("/log/policy", get(log::policy))
        .route("/log/checkpoint", get(log::checkpoint))
        .route("/log/proof/{index}", get(log::proof))
        .route("/log/tile/{*path}", get(log::tile))
        .route("/feed.atom", get(syndication::atom))
        .route("/sitemap.xml", get(syndication::sitemap))
        .route("/robots.txt", get(syndication::robots))
        .route("/healthz", get(operations::health))
        .route("/metrics", get(operations::metrics))
        .merge(mcp::routes())
        .merge(a2a::routes())
        .merge(openapi::routes())
        .merge(llms::routes())
        .merge(assets())
        .fallback(async || reply::no_such_page())
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(Code::WrongMethod, format!("This address does not take {method}."))
        })
}

fn assets() -> Router<App> {
    ASSETS.into_iter().fold(Router::new(), |router, asset| {
        let media_type = HeaderValue::from_static(asset.media_type);
        let send =
            async move || reply::cached(reply::FOR_GOOD, reply::typed(media_type, asset.text));
        router.route(asset.path, get(send))
    })
}
