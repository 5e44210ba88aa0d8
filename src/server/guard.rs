//! What every request goes through before its route, and every reply after.

use std::convert::Infallible;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use tower::{Layer, ServiceExt};
use tower_http::csrf::{Csrf, CsrfLayer, ProtectionError};

use super::{App, Base, Parameters, compression, paths, readers, reply, routes};
use crate::templates;
use crate::wire::{Code, Problem};

/// Room for the longest query with every byte escaped.
const MAX_URL_BYTES: usize = 52 * 1024;
const POLICY: &str = "default-src 'none'; script-src 'none'; style-src 'self'; img-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
pub struct Guard(Arc<(App, Csrf<axum::Router>)>);

/// What a request says about the form of its reply.
struct Wishes {
    is_read: bool,
    /// The entity tags of what the client has already.
    known: Option<HeaderValue>,
    takes_gzip: bool,
}

impl Guard {
    pub fn new(app: App) -> Self {
        let routes = CsrfLayer::new().layer(routes::all().with_state(app.clone()));
        Self(Arc::new((app, routes)))
    }

    pub fn app(&self) -> &App {
        &self.0.0
    }

    pub async fn answer(&self, request: Request, peer: IpAddr) -> Response {
        let (started, method, uri) =
            (Instant::now(), request.method().clone(), request.uri().clone());
        let is_read = matches!(method, Method::GET | Method::HEAD);
        let wishes = Wishes {
            is_read,
            known: request.headers().get(header::IF_NONE_MATCH).cloned(),
            takes_gzip: compression::is_accepted(request.headers()),
        };
        let accept = request.headers().get(header::ACCEPT).cloned();

        let routed = AssertUnwindSafe(self.route(request, peer)).catch_unwind().await;
        let failed = |_| Err(Problem::new(Code::Internal, "The request could not be finished."));
        let mut response = match routed.unwrap_or_else(failed) {
            Ok(response) => self.settle(response, wishes).await.into_response(),
            Err(problem) => problem.into_response(),
        };
        if let Some(&code) = response.extensions().get::<Code>() {
            self.app().commons.metrics().count_refusal(code);
        }
        if let Some(problem) = response.extensions_mut().remove::<Problem>() {
            let for_people = is_for_people(uri.path(), accept.as_ref());
            response = self.refusal(problem, response, &uri, for_people);
        }
        let is_shared = (is_read || method == Method::OPTIONS) && !paths::is_private(uri.path());
        let is_public = self.app().readers.is_none();
        add_headers(response.headers_mut(), is_shared && is_public);
        if !is_public {
            readers::keep_private(&mut response);
        }
        // Never the query or the body: either may hold something private.
        tracing::debug!(
            %method,
            path = uri.path(),
            status = response.status().as_u16(),
            micros = started.elapsed().as_micros(),
            "answered"
        );
        response
    }

    /// A refusal as a page for people, and as a problem for programs, whichever it began as.
    fn refusal(
        &self,
        problem: Problem,
        mut response: Response,
        uri: &Uri,
        for_people: bool,
    ) -> Response {
        let is_page = response.headers().get(header::CONTENT_TYPE) == Some(&reply::HTML);
        if is_page && !for_people {
            return problem.into_response();
        }
        if for_people && !is_page {
            let site = self.app().site(None);
            let page = match uri.path() {
                "/records" if response.status() != StatusCode::UNAUTHORIZED => {
                    let asked = Parameters::of(uri);
                    templates::listing::refusal(&site, asked.get("q").unwrap_or_default(), &problem)
                }
                _ => templates::problem::page(&site, &problem),
            };
            *response.body_mut() = page.into_string().into();
            response.headers_mut().insert(header::CONTENT_TYPE, reply::HTML);
            response.headers_mut().remove(header::CONTENT_LENGTH);
        }
        response
    }

    async fn route(&self, mut request: Request, peer: IpAddr) -> Result<Response, Problem> {
        let (app, routes) = &*self.0;
        let base: Base = app.hosts.base(request.headers())?;
        let address = app.hosts.caller(peer, request.headers());
        let mut token = None;
        if let Some(readers) = &app.readers {
            let uri = request.uri().clone();
            token =
                readers.admit(uri.path(), request.headers_mut(), address, app.commons.quota())?;
        }
        if request.uri().path_and_query().is_some_and(|url| url.as_str().len() > MAX_URL_BYTES) {
            return Err(Problem::too_large("The address", MAX_URL_BYTES));
        }
        request.extensions_mut().insert(base);
        request.extensions_mut().insert(address);
        match *request.method() {
            Method::OPTIONS => return Ok(preflight()),
            // hyper leaves the body out, and the headers are then exactly a GET's.
            Method::HEAD => *request.method_mut() = Method::GET,
            _ => {}
        }
        if paths::needs_fresh_reads(request.method(), request.uri().path()) {
            app.commons.refresh().await?;
        }
        let is_open = app.readers.is_some() || paths::needs_no_token(request.uri().path());
        let check_public = || if is_open { Ok(()) } else { app.commons.check_public() };
        check_public()?;
        let Ok::<_, Infallible>(response) = routes.clone().oneshot(request).await;
        // Again, since a long poll may have outlasted the policy or its reader's token.
        check_public()?;
        if let Some((readers, token)) = app.readers.as_ref().zip(token) {
            readers.confirm(&token)?;
        }
        if response.extensions().get::<ProtectionError>().is_some() {
            return Err(Problem::new(Code::CrossSite, "Another site's page sent this request."));
        }
        Ok(response)
    }

    /// Tags and compresses a read's reply, and counts a large one against the budget until it is sent.
    async fn settle(&self, response: Response, wishes: Wishes) -> Result<Response, Problem> {
        let (mut head, body) = response.into_parts();
        let Some(length) = body.size_hint().exact() else {
            return Ok(Response::from_parts(head, body));
        };
        let bytes = axum::body::to_bytes(body, usize::MAX).await;
        let mut bytes = bytes.map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
        let mut loan = self.app().downloads.loan();
        loan.cover(bytes.len())?;

        // A page that holds a secret is `no-store`, so its compressed size never gives that away.
        let is_cacheable = wishes.is_read
            && head.status == StatusCode::OK
            && head.headers.get(header::CACHE_CONTROL) != Some(&reply::NO_STORE);
        if !is_cacheable {
            return Ok(Response::from_parts(head, loan.attach(bytes).into()));
        }
        let tag = head.headers.entry(header::ETAG).or_insert_with(|| reply::tag(&bytes)).clone();
        let may_vary = compression::suits(&head.headers, length);
        let is_gzipped = may_vary && wishes.takes_gzip;
        if may_vary {
            head.headers.append(header::VARY, HeaderValue::from_static("accept-encoding"));
        }
        if is_gzipped {
            head.headers.insert(header::ETAG, compression::weaken(&tag));
        }
        if wishes.known.is_some_and(|known| is_among(&tag, &known)) {
            head.status = StatusCode::NOT_MODIFIED;
            head.headers.remove(header::CONTENT_LENGTH);
            return Ok(Response::from_parts(head, Body::empty()));
        }
        if is_gzipped {
            bytes = self.app().compressor.gzip(tag, bytes).await?;
            head.headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            head.headers.insert(header::CONTENT_LENGTH, bytes.len().into());
        }
        Ok(Response::from_parts(head, loan.attach(bytes).into()))
    }
}

/// `If-None-Match` compares weakly.
fn is_among(tag: &HeaderValue, known: &HeaderValue) -> bool {
    let mut known = known.to_str().unwrap_or_default().split(',').map(str::trim);
    known.any(|known| known == "*" || tag == known.trim_start_matches("W/"))
}

fn is_for_people(path: &str, accept: Option<&HeaderValue>) -> bool {
    !paths::is_for_programs(path) && reply::Format::accepted(accept) == reply::Format::Html
}

fn preflight() -> Response {
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
        (header::ACCESS_CONTROL_MAX_AGE, "86400"),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}

fn add_headers(headers: &mut HeaderMap, is_shared: bool) {
    let mut set = |name: HeaderName, value| {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    };
    set(header::CONTENT_SECURITY_POLICY, POLICY);
    set(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    // With `no-referrer`, our own forms would send `Origin: null`.
    set(header::REFERRER_POLICY, "same-origin");
    set(header::CACHE_CONTROL, "no-cache");
    if is_shared {
        set(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*");
        set(header::ACCESS_CONTROL_EXPOSE_HEADERS, "*");
    }
}
