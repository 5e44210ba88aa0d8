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
use crate::log::Time;
use crate::record::Kind;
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
    let source = Source { base: &base, trusts_anyone: app.commons.trusts_anyone() };
    let entries = source.entries(&lessons, &retracted, listing.limit());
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
    commons: &Commons,
    lessons: &[(Brief, String)],
    retracted: &[Retracted],
    limit: usize,
) -> String {
    let source = Source { base: &".", trusts_anyone: commons.trusts_anyone() };
    let entries = source.entries(lessons, retracted, limit);
    let feed = atom::Feed {
        id: commons.log_key().key().to_string(),
        title: "Cairn lessons, from a static copy".into(),
        updated: entries.first().map(|newest| newest.updated).unwrap_or_default(),
        links: vec![link("self", "./feed.atom".into()), link("alternate", "./".into())],
        entries,
        ..atom::Feed::default()
    };
    feed.to_string()
}

/// The commons that a feed's entries come from.
struct Source<'a> {
    base: &'a (dyn Display + Sync),
    trusts_anyone: bool,
}

impl Source<'_> {
    /// The newest first. Each lesson comes with its opening words.
    fn entries(
        &self,
        lessons: &[(Brief, String)],
        retracted: &[Retracted],
        limit: usize,
    ) -> Vec<atom::Entry> {
        let lessons = lessons.iter().map(|(brief, opening)| self.lesson(brief, opening));
        let all = retracted.iter().map(|it| self.retraction(it)).chain(lessons);
        let all = all.unique_by(|entry| entry.id.clone());
        all.sorted_by_key(|entry| Reverse(entry.updated)).take(limit).collect()
    }

    /// It has an id of its own, since a feed reader would not show the lesson's entry a second time.
    fn retraction(
        &self,
        Retracted { lesson, by, author, time, reason, .. }: &Retracted,
    ) -> atom::Entry {
        let said = match author.key == lesson.backing.author().key {
            true => "Its author has retracted this lesson.",
            false => "The key that took over this lesson has retracted it.",
        };
        let reason = reason.as_ref().map(|reason| format!(" Reason: {}.", shorten(reason, 30)));
        atom::Entry {
            id: format!("urn:blake3:{by}"),
            title: format!("Retracted: {}", visible(&lesson.title)).into(),
            updated: date(*time),
            authors: vec![self.person(author)],
            summary: Some(
                visible(&format!("{said}{}", reason.unwrap_or_default())).as_ref().into(),
            ),
            ..self.lesson(lesson, "")
        }
    }

    /// Cairn's own words come before the author's, so that a lesson cannot pass for a retraction.
    fn lesson(&self, brief: &Brief, opening: &str) -> atom::Entry {
        let backing = &brief.backing;
        let signers =
            [backing.author(), &backing.publisher].into_iter().unique_by(|signer| signer.key);
        let cautions =
            backing.cautions().into_iter().map(|caution| format!("[{caution}] ")).join("");
        let kind = Kind::from_word(&brief.kind).map_or("Record", |kind| kind.label());
        // A reader sorts by `updated`, so that must stay the day of publishing.
        let occurred = brief.occurred.iter().map(|day| format!("Occurred {day}. ")).join("");
        let summary = format!("{cautions}{kind}. {occurred}{opening}");
        let title = match begins_like_a_retraction(&brief.title) {
            true => &format!("{kind}: {}", brief.title),
            false => &brief.title,
        };
        atom::Entry {
            // The same in every commons and mirror, so that a reader sees each lesson once.
            id: format!("urn:blake3:{}", brief.name),
            title: visible(title).as_ref().into(),
            updated: date(brief.time),
            authors: signers.map(|signer| self.person(signer)).collect(),
            links: vec![link("alternate", format!("{}/r/{}", self.base, brief.name))],
            summary: Some(visible(summary.trim()).as_ref().into()),
            ..atom::Entry::default()
        }
    }

    /// A feed reader shows only the name, so that carries the marks. They come first, where a long
    /// name cannot push them out of sight.
    fn person(&self, signer: &Signer) -> atom::Person {
        let is_unknown = self.trusts_anyone
            && !signer.trusted
            && signer.revoked.is_none()
            && signer.delegate_of.is_none();
        let marks = is_unknown.then_some("unknown key").into_iter().chain(signer.cautions());
        let name = signer.name.iter().map(|name| visible(name).into_owned());
        atom::Person {
            name: marks
                .map(|mark| format!("[{mark}]"))
                .chain(name)
                .chain([signer.key.fingerprint()])
                .join(" "),
            uri: Some(format!("{}/id/{}", self.base, signer.key)),
            ..atom::Person::default()
        }
    }
}

/// In any case, and in look-alike letters too.
fn begins_like_a_retraction(title: &str) -> bool {
    let letters = unicode_security::skeleton(title).filter(|it| it.is_alphanumeric());
    letters.flat_map(char::to_lowercase).take(9).eq("retracted".chars())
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
