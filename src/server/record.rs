//! A record as a page, as its signed bytes and as Markdown; its history and its diffs.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Redirect, Response};

use super::caller::Segments;
use super::reply::{self, Format};
use super::{App, Base, Parameters};
use crate::commons::{Activity, Address, Cache, Commons, Held, List, Paging};
use crate::record::Name;
use crate::templates::copy::Freshness;
use crate::templates::{self, Site};
use crate::wire::{Code, Problem};

const CACHE_BYTES: usize = 32 * 1024 * 1024;
/// No longer, so that a takedown takes hold.
const FOR_A_DAY: HeaderValue = HeaderValue::from_static("public, max-age=86400");

/// A page names the server's address, and says how old a mirror is, so those are part of the key.
pub type PageCache = Cache<(Name, Base, Option<Freshness>), Rendered>;

#[derive(Clone)]
pub struct Rendered {
    html: Bytes,
    tag: HeaderValue,
}

impl IntoResponse for Rendered {
    fn into_response(self) -> Response {
        let mut response = reply::typed(reply::HTML, self.html);
        response.headers_mut().insert(header::ETAG, self.tag);
        response
    }
}

pub fn page_cache() -> PageCache {
    Cache::new(CACHE_BYTES, |page| page.html.len())
}

pub async fn show(
    State(app): State<App>,
    base: Base,
    Segments(file): Segments<String>,
    query: Parameters,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (digits, extension) = file.split_at(file.find('.').unwrap_or(file.len()));
    let format = match extension {
        "" => Format::accepted(headers.get(header::ACCEPT)),
        ".json" => Format::Json,
        ".md" => Format::Markdown,
        _ => return Err(reply::no_such_page()),
    };
    let Ok(name) = digits.parse::<Name>() else {
        let digits = digits.to_owned();
        let name = app.commons.blocking(move |commons| commons.complete(&digits)).await?;
        // Temporary, since a later record may share the prefix.
        return Ok(Redirect::temporary(&format!("/r/{name}{extension}")).into_response());
    };
    let mut response = match format {
        Format::Html => {
            page(&app, name, base, Paging::parse(query.get("list"), query.get("cursor"))?).await?
        }
        Format::Json | Format::Markdown => download(&app, name, format).await?,
    };
    if extension.is_empty() {
        response.headers_mut().insert(header::VARY, HeaderValue::from_static("accept"));
    }
    Ok(response)
}

/// A static copy's pages have such addresses, so people type them here too.
pub async fn without_slash(
    State(app): State<App>,
    Segments(digits): Segments<String>,
) -> Result<Redirect, Problem> {
    let name = app.commons.blocking(move |commons| commons.complete(&digits)).await?;
    Ok(Redirect::temporary(&format!("/r/{name}")))
}

async fn download(app: &App, name: Name, format: Format) -> Result<Response, Problem> {
    let record = app.commons.blocking(move |commons| commons.record(name)).await?;
    let response = if format == Format::Json {
        reply::typed(reply::JSON, record.as_str().to_owned())
    } else {
        reply::typed(HeaderValue::from_static("text/markdown; charset=utf-8"), record.to_markdown())
    };
    Ok(reply::cached(FOR_A_DAY, response))
}

async fn page(app: &App, name: Name, base: Base, paging: Paging) -> Result<Response, Problem> {
    let (key, is_first) = ((name, base, app.freshness()), paging == Paging::default());
    if let Some(page) = app.pages.get(&app.commons, &key).filter(|_| is_first) {
        return Ok(page.into_response());
    }
    let site = Site { freshness: key.2.clone(), ..app.site(Some(key.1.clone())) };
    let shared = app.clone();
    let respond = move |commons: &Commons| {
        let render = || render(commons, &site, name, paging);
        match if is_first { shared.pages.get_or_make(commons, key, render) } else { render() } {
            Ok(page) => Ok(page.into_response()),
            Err(problem) => explain_takedown(commons, &site, name, problem),
        }
    };
    app.commons.read(respond).await
}

fn render(commons: &Commons, site: &Site, name: Name, paging: Paging) -> Result<Rendered, Problem> {
    let page = templates::record::page(site, &commons.details(name, paging)?);
    let html = Bytes::from(page.into_string().into_boxed_str().into_boxed_bytes());
    Ok(Rendered { tag: reply::tag(&html), html })
}

/// A record that was taken down has a page that says so. Any other problem is passed on.
fn explain_takedown(
    commons: &Commons,
    site: &Site,
    name: Name,
    problem: Problem,
) -> Result<Response, Problem> {
    if problem.code() == Some(Code::TakenDown)
        && let Held::Erased(takedown) = commons.held(name)?
    {
        return Ok(reply::refusing(
            &problem,
            reply::page(templates::record::erased(site, &takedown)),
        ));
    }
    Err(problem)
}

pub async fn history(
    State(app): State<App>,
    site: Site,
    Segments(name): Segments<String>,
    query: Parameters,
) -> Result<Response, Problem> {
    let paging = Paging::parse(Some(List::Versions.as_str()), query.get("cursor"))?;
    let page = app.commons.read(move |commons| {
        let name = commons.complete(&name)?;
        Ok(templates::history::page(
            &site,
            &*commons.record(name)?,
            &commons.history(name, paging)?,
        ))
    });
    page.await.map(reply::page)
}

pub async fn diff(
    State(app): State<App>,
    site: Site,
    from: Address,
    Segments((newer, older)): Segments<(String, String)>,
) -> Result<Response, Problem> {
    // Any two records can be compared, so no cache would bound this work.
    app.commons.quota().spend(Activity::Search, from)?;
    let page = app.commons.blocking(move |commons| {
        let record = |digits: &str| commons.record(commons.complete(digits)?);
        Ok(templates::history::diff(&site, &*record(&older)?, &*record(&newer)?))
    });
    page.await.map(reply::page)
}
