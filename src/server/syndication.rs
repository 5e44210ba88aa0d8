//! For feed readers and crawlers.

use std::cmp::Reverse;
use std::fmt::Display;

use atom_syndication as atom;
use axum::extract::State;
use axum::http::HeaderValue;
use axum::response::Response;
use itertools::Itertools;
use maud::{Markup, PreEscaped, html};

use super::{App, Base, Parameters, reply};
use crate::commons::{Activity, Address, Commons, Listing, Retracted};
use crate::log::{LogKey, Time};
use crate::record::visible::{shorten, visible};
use crate::wire::{Brief, Problem, Signer};

/// One sitemap covers this many entries of the log.
const SITEMAP_ENTRIES: u64 = 5_000;
const SITEMAP_NAMESPACE: &str = "http://www.sitemaps.org/schemas/sitemap/0.9";

pub async fn atom(
    State(app): State<App>,
    base: Base,
    from: Address,
    Parameters(query): Parameters,
) -> Result<Response, Problem> {
    let listing = Listing::parse(query)?.for_feed();
    let found = app.commons.list(&listing, false, from).await?.page.results;
    let retracted = app.commons.retracted_in(listing.clone()).await?;
    let lessons = found.into_iter().map(|it| (it.brief, it.snippet.into())).collect_vec();
    let entries = entries(&base, &lessons, &retracted, listing.limit());
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(listing.parameters())
        .finish();
    let address = |path| format!("{base}{path}{}{query}", if query.is_empty() { "" } else { "?" });
    let filters = listing
        .parameters()
        .map(|(name, value)| format!(", {name}: {}", shorten(value, 100)))
        .join("");
    let feed = atom::Feed {
        id: address("/feed.atom"),
        title: visible(&format!("Cairn lessons{filters}")).as_ref().into(),
        updated: entries.first().map(|newest| newest.updated).unwrap_or_default(),
        links: vec![link("self", address("/feed.atom")), link("alternate", address("/records"))],
        entries,
        ..atom::Feed::default()
    };
    let media_type = HeaderValue::from_static("application/atom+xml; charset=utf-8");
    Ok(reply::typed(media_type, feed.to_string()))
}

/// Each lesson comes with its summary. A static copy does not know its address, so links are relative.
pub(super) fn of_static_copy(
    log_key: &LogKey,
    lessons: &[(Brief, String)],
    retracted: &[Retracted],
    limit: usize,
) -> String {
    let entries = entries(&".", lessons, retracted, limit);
    let feed = atom::Feed {
        id: log_key.key().to_string(),
        title: "Cairn lessons, from a static copy".into(),
        updated: entries.first().map(|newest| newest.updated).unwrap_or_default(),
        links: vec![link("self", "./feed.atom".into()), link("alternate", "./".into())],
        entries,
        ..atom::Feed::default()
    };
    feed.to_string()
}

/// The newest first. Each lesson comes with its opening words.
fn entries(
    base: &dyn Display,
    lessons: &[(Brief, String)],
    retracted: &[Retracted],
    limit: usize,
) -> Vec<atom::Entry> {
    let lessons = lessons.iter().map(|(brief, opening)| entry(base, brief, opening.clone()));
    let all = retracted.iter().map(|it| retraction(base, it)).chain(lessons);
    let all = all.unique_by(|entry| entry.id.clone());
    all.sorted_by_key(|entry| Reverse(entry.updated)).take(limit).collect()
}

/// It has an id of its own, since a feed reader would not show the lesson's entry a second time.
fn retraction(base: &dyn Display, retracted: &Retracted) -> atom::Entry {
    let Retracted { lesson, by, time, reason, .. } = retracted;
    let reason = reason.as_ref().map(|reason| format!("Reason: {}.", shorten(reason, 30)));
    let summary = format!("Its author has retracted this lesson. {}", reason.unwrap_or_default());
    atom::Entry {
        id: format!("urn:blake3:{by}"),
        title: format!("Retracted: {}", visible(&lesson.title)).into(),
        updated: date(*time),
        summary: Some(visible(summary.trim()).as_ref().into()),
        ..entry(base, lesson, String::new())
    }
}

fn entry(base: &dyn Display, brief: &Brief, opening: String) -> atom::Entry {
    let backing = &brief.backing;
    let signers = [backing.author(), &backing.publisher].into_iter().unique_by(|signer| signer.key);
    let cautions = backing.cautions().into_iter().map(|caution| format!("[{caution}] "));
    // A reader sorts by `updated`, so that must stay the day of publishing.
    let occurred = brief.occurred.iter().map(|day| format!("Occurred {day}. "));
    let summary: String = cautions.chain(occurred).chain([opening]).collect();
    atom::Entry {
        // The same in every commons and mirror, so that a reader sees each lesson once.
        id: format!("urn:blake3:{}", brief.name),
        title: visible(&brief.title).as_ref().into(),
        updated: date(brief.time),
        authors: signers.map(|signer| person(base, signer)).collect(),
        links: vec![link("alternate", format!("{base}/r/{}", brief.name))],
        summary: Some(visible(summary.trim()).as_ref().into()),
        ..atom::Entry::default()
    }
}

/// A feed reader shows only the name, so that carries the marks. They come first, where a long name
/// cannot push them out of sight.
fn person(base: &dyn Display, signer: &Signer) -> atom::Person {
    let marks = signer.cautions().map(|caution| format!("[{caution}]"));
    let name = signer.name.iter().map(|name| visible(name).into_owned());
    atom::Person {
        name: marks.chain(name).chain([signer.key.fingerprint()]).join(" "),
        uri: Some(format!("{base}/id/{}", signer.key)),
        ..atom::Person::default()
    }
}

fn link(rel: &str, href: String) -> atom::Link {
    atom::Link { rel: rel.into(), href, ..atom::Link::default() }
}

fn date(time: Time) -> atom::FixedDateTime {
    time.to_string().parse().unwrap_or_default()
}

pub async fn sitemap(
    State(app): State<App>,
    base: Base,
    from: Address,
    query: Parameters,
) -> Result<Response, Problem> {
    app.commons.quota().spend(Activity::Search, from)?;
    let parts = app.commons.size().div_ceil(SITEMAP_ENTRIES);
    let xml = match query.parse::<u64>("part", "a number from 0")? {
        None if parts > 1 => html! {
            sitemapindex xmlns=(SITEMAP_NAMESPACE) {
                @for part in 0..parts { sitemap { loc { (base) "/sitemap.xml?part=" (part) } } }
            }
        },
        Some(part) if part >= parts => return Err(reply::no_such_page()),
        part => app.commons.read(move |commons| urls(commons, &base, part.unwrap_or(0))).await?,
    };
    let document = html! { (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n")) (xml) };
    Ok(reply::typed(HeaderValue::from_static("application/xml"), document.into_string()))
}

fn urls(commons: &Commons, base: &Base, part: u64) -> Result<Markup, Problem> {
    let lessons = commons.lessons_in(part * SITEMAP_ENTRIES..(part + 1) * SITEMAP_ENTRIES)?;
    Ok(html! {
        urlset xmlns=(SITEMAP_NAMESPACE) {
            url { loc { (base) "/" } }
            @for entry in &lessons {
                url { loc { (base) "/r/" (entry.name) } lastmod { (entry.time) } }
            }
        }
    })
}

/// Listings and forms have endless variations, and hold nothing that the records' pages lack.
pub async fn robots(base: Base) -> Response {
    let rules = "User-agent: *\nDisallow: /records?\nDisallow: /publish/\nDisallow: /join\nDisallow: /r/*/diff/";
    reply::typed(reply::TEXT, format!("{rules}\n\nSitemap: {base}/sitemap.xml\n"))
}
