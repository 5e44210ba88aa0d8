//! What every page shares, and where its links lead.

use std::sync::{Arc, LazyLock};

use maud::{DOCTYPE, Markup, html};

use super::copy::{self, Contents, Freshness};
use super::text::Text;
use crate::record::Name;
use crate::record::synced::is_relative;

pub struct Asset {
    pub path: &'static str,
    pub media_type: &'static str,
    pub text: &'static str,
}

pub const ASSETS: [Asset; 2] = [
    Asset {
        path: "/static/style.css",
        media_type: "text/css; charset=utf-8",
        text: include_str!("../static/style.css"),
    },
    Asset {
        path: "/static/icon.svg",
        media_type: "image/svg+xml",
        text: include_str!("../static/icon.svg"),
    },
];

/// Part of each asset's address, so that browsers may keep it for good.
static ASSETS_VERSION: LazyLock<String> =
    LazyLock::new(|| Name::of(ASSETS.map(|asset| asset.text).concat().as_bytes()).short());

/// Where a page is served from.
#[derive(Clone, Default)]
pub struct Site {
    /// The server's address. A static copy has none, and so no search and no forms.
    pub base: Option<Arc<str>>,
    /// What comes before each path: nothing on a server, the way up in a static copy.
    pub root: String,
    /// The commons that this one mirrors, which is where forms are.
    pub origin: Option<Arc<str>>,
    /// How old a mirror or a static copy is.
    pub freshness: Option<Freshness>,
    /// What a static copy holds.
    pub contents: Option<Arc<Contents>>,
    pub hosted_keys: bool,
    /// The commons trusts some keys, so the others are worth pointing out.
    pub trusts_anyone: bool,
    /// Reading needs a token.
    pub is_private: bool,
}

impl Site {
    pub(super) fn is_live(&self) -> bool {
        self.base.is_some()
    }

    /// Where an address that an author wrote for a server leads here.
    pub(super) fn locate(&self, written: &str) -> Option<String> {
        match &self.contents {
            Some(contents) => contents.relocate(written, &self.root),
            // A file that lay beside the author's is not here. A record's name may be.
            None if is_relative(written) && !written.starts_with('/') => {
                let stem = written.split(['.', '#', '/']).next()?;
                (stem.len() >= 8 && stem.bytes().all(|it| it.is_ascii_hexdigit()))
                    .then(|| written.into())
            }
            None => Some(written.to_owned()),
        }
    }

    /// A link to a form. A mirror has none, so there it leads to the origin, and says so.
    pub(super) fn form_link(&self, path: &str, label: &str, class: Option<&str>) -> Markup {
        html! {
            a class=[class] href={ (self.origin.as_deref().unwrap_or_default()) (path) } {
                (label) @if self.origin.is_some() { " (at the origin)" }
            }
        }
    }

    /// A link to a listing, or just its label where there are no listings.
    pub(super) fn filter(&self, parameter: &str, value: &str, label: &str) -> Markup {
        html! {
            @if self.is_live() {
                a href=(url("/records", [(parameter, value)])) { (Text(label)) }
            } @else {
                (Text(label))
            }
        }
    }

    pub(super) fn page(&self, title: &str, main: Markup) -> Markup {
        self.page_with_head(title, Markup::default(), main)
    }

    pub(super) fn page_with_head(&self, title: &str, head: Markup, main: Markup) -> Markup {
        self.document(title, "/feed.atom", head, main)
    }

    /// `feed` is what a feed reader follows when it is given this page.
    pub(super) fn page_with_feed(&self, title: &str, feed: &str, main: Markup) -> Markup {
        self.document(title, feed, Markup::default(), main)
    }

    fn document(&self, title: &str, feed: &str, head: Markup, main: Markup) -> Markup {
        let (root, [style, icon]) = (&self.root, &ASSETS);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (Text(title)) " · Cairn" }
                    link rel="stylesheet" href={ (root) (style.path) "?v=" (*ASSETS_VERSION) };
                    link rel="icon" href={ (root) (icon.path) "?v=" (*ASSETS_VERSION) };
                    @if self.is_live() {
                        link rel="describedby" href="/llms.txt";
                    }
                    link rel="alternate" type="application/atom+xml" href={ (root) (feed) };
                    (head)
                }
                body {
                    (self.header())
                    @if let Some(freshness) = &self.freshness { (copy::banner(freshness, self.origin.as_deref())) }
                    main { (main) }
                    (self.footer())
                }
            }
        }
    }

    fn header(&self) -> Markup {
        html! {
            header.site {
                a.brand href={ (self.root) "/" } { "Cairn" } " "
                nav aria-label="Site" {
                    @if self.is_live() {
                        a href="/records" { "Lessons" } " "
                        (self.form_link("/publish", "Publish", None)) " "
                        a href="/verify" { "Verify" } " "
                        a href="/id" { "Keys" } " "
                    }
                    a href={ (self.root) "/log" } { "Log" }
                }
            }
        }
    }

    fn footer(&self) -> Markup {
        html! {
            footer.site {
                p {
                    "Each record is its signers' word, not this site's. "
                    @if self.is_live() {
                        a href="/llms.txt" { "For agents" } " · "
                        a href="/openapi.json" { "OpenAPI" } " · "
                    }
                    a href={ (self.root) "/feed.atom" } { "Atom feed" }
                }
            }
        }
    }
}

pub(super) fn url<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    match url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}
