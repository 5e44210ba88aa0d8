//! The gate against every route that the router has, so that a new route is tested unasked.

use std::net::Ipv4Addr;

use axum::body::Body;
use axum::http::{Request, StatusCode, header};
use axum::response::Response;
use regex::Regex;

use super::Readers;
use crate::commons::{Commons, Config, Settings};
use crate::server::guard::Guard;
use crate::server::{App, Hosts, routes};
use crate::store::folder::Folder;

const TOKEN: &str = "a-token-of-twenty-or-more";
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// axum lists a router's paths only in its `Debug` text. Each variable part is filled in.
fn every_path() -> Vec<String> {
    let listed = format!("{:?}", routes::all());
    let route = Regex::new(r#"RouteId\(\d+\): "(/[^"]*)""#).unwrap();
    let variable = Regex::new(r"\{[^}]*\}").unwrap();
    let paths = route.captures_iter(&listed).map(|it| variable.replace_all(&it[1], "0").into());
    paths.collect()
}

async fn ask(guard: &Guard, method: &str, path: &str, token: Option<&str>) -> Response {
    let request = Request::builder().method(method).uri(path).header(header::HOST, "localhost");
    let request = token.into_iter().fold(request, |request, token| {
        request.header(header::AUTHORIZATION, format!("Bearer {token}"))
    });
    let response =
        guard.answer(request.body(Body::empty()).unwrap(), Ipv4Addr::LOCALHOST.into()).await;
    let headers = response.headers();
    let caching = headers[header::CACHE_CONTROL].to_str().unwrap();
    assert!(caching.starts_with("private, ") && !caching.contains("public"), "{path}: {caching}");
    assert!(!headers.contains_key(header::ACCESS_CONTROL_ALLOW_ORIGIN), "{method} {path}");
    response
}

#[test]
fn every_route_but_health_and_the_style_sheet_is_closed_without_a_token() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("readers");
    crate::plumbing::durable::create(&file, TOKEN.as_bytes()).unwrap();
    let folder = Folder::at(scratch.path().join("data"));
    let config = Config { folder, settings: Settings::default(), rate: None, follows: None };
    let commons = Commons::open(config, |folder| {
        Ok::<_, Box<dyn std::error::Error>>(folder.found_log(None)?)
    })
    .unwrap();
    let hosts = Hosts { public_url: None, other_names: Vec::new(), trusted_proxies: Vec::new() };
    let readers = Readers::open(&file).unwrap();
    let guard = Guard::new(App::new(commons.clone(), hosts, true, Some(readers), None));

    let mut paths = every_path();
    for known in ["/", "/r/0/diff/0", "/log/tile/0", "/mcp", "/a2a", "/static/icon.svg"] {
        assert!(paths.iter().any(|path| path == known), "{known} is not among {paths:?}");
    }
    paths.extend(["/nowhere", "/healthz/", "//healthz", "/healthz/../metrics"].map(String::from));

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        for path in &paths {
            if ["/healthz", "/static/style.css"].contains(&path.as_str()) {
                assert_eq!(ask(&guard, "GET", path, None).await.status(), StatusCode::OK);
                continue;
            }
            for method in METHODS {
                let closed = ask(&guard, method, path, None).await;
                assert_eq!(closed.status(), StatusCode::UNAUTHORIZED, "{method} {path}");
                assert_eq!(closed.headers().get_all(header::WWW_AUTHENTICATE).iter().count(), 2);
                let wrong = ask(&guard, method, path, Some(&TOKEN[1..])).await.status();
                assert!(matches!(wrong.as_u16(), 401 | 429), "{method} {path}: {wrong}");
                let open = ask(&guard, method, path, Some(TOKEN)).await.status();
                assert!(!matches!(open.as_u16(), 401 | 429), "{method} {path}: {open}");
            }
        }
    });
    commons.close().unwrap();
}
