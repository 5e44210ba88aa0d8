//! Search results and listings.

use maud::{Markup, html};

use super::badges;
use super::layout::{Site, url};
use super::parts::{self, Text};
use crate::commons::{Counts, Facet, Listed, Listing};
use crate::identity::Key;
use crate::record::visible::shorten;
use crate::wire::{About, Found, Results};

pub fn page(site: &Site, listing: &Listing, found: &Listed) -> Markup {
    let query = listing.get("q");
    let title = query.map_or("Lessons".into(), |query| format!("Search for {query}"));
    let filters = || listing.parameters().filter(|(name, _)| *name != "q");
    let hidden = html! { @for (name, value) in filters() { input type="hidden" name=(name) value=(value); } };
    let main = html! {
        h1 { @if query.is_some() { "Search" } @else { "Lessons" } }
        (search_form(query.unwrap_or_default(), hidden))
        @if filters().next().is_some() {
            ul.chips aria-label="Filters in use" {
                @for filter in filters() { li { (removal(listing, filter)) } }
            }
        }
        div.listing {
            section aria-label="Results" {
                (tally(found))
                (results(site, &found.results, 2))
                (next_page("/records", listing.parameters(), found))
            }
            nav.facets aria-label="Filters" {
                @if let Some(counts) = &found.counts { (facets(listing, counts)) }
                h2 { "More" }
                ul {
                    @if listing.get("all").is_none() {
                        li { a href=(narrowed(listing, "all", "yes")) { "Include superseded, retracted and void" } }
                    }
                    li { a href=(url("/feed.atom", listing.parameters())) { "Follow as an Atom feed" } }
                }
            }
        }
    };
    site.page(&title, main)
}

pub(super) fn search_form(query: &str, hidden: Markup) -> Markup {
    html! {
        form.search role="search" action="/records" {
            label for="q" { "Describe what went wrong, or paste the error" }
            div { input #q type="search" name="q" value=(query); " " button { "Search" } }
            (hidden)
        }
    }
}

/// Each title is a heading of this level.
pub(super) fn results(site: &Site, results: &[Found], level: u8) -> Markup {
    html! {
        @for found in results {
            article.result {
                @let title = parts::title_link(site, &found.brief);
                @if level == 2 { h2 { (title) } } @else { h3 { (title) } }
                @if let Some(about) = &found.about { p { (subject(site, about)) } }
                p {
                    @for (text, matched) in &found.snippet.0 {
                        @if *matched { mark { (Text(text)) } } @else { (Text(text)) }
                    }
                }
                p {
                    (badges::of(&found.brief))
                    @if let Some(own) = found.signed {
                        span.meta {
                            (Text(parts::kind_label(&found.brief.kind))) " · signed by this key at " time { (own.time) }
                            (parts::standing(site, own.standing, own.void))
                            @if found.brief.signers > 1 { " · first signed by " (parts::signer(site, &found.brief.backing.publisher)) }
                        }
                    } @else {
                        (parts::byline(site, &found.brief))
                    }
                }
            }
        }
    }
}

fn subject(site: &Site, About { name, key, title, says }: &About) -> Markup {
    let title = html! { @if let Some(title) = title { bdi { (Text(&shorten(title, 140))) } " " } };
    html! {
        "About "
        @if let Some(name) = name { a href=(parts::record_url(site, *name)) { (title) code { (name.short()) } } }
        @if let Some(key) = key { a href=(parts::key_url(site, *key)) { (title) code { (key.fingerprint()) } } }
        @if let Some(says) = says { ": " (Text(&shorten(says, 30))) }
    }
}

pub(super) fn next_page<'a>(
    path: &str,
    parameters: impl Iterator<Item = (&'a str, &'a str)>,
    found: &'a Results,
) -> Markup {
    html! {
        @if let Some(next) = &found.next {
            p { a.button rel="next" href=(url(path, parameters.chain([("cursor", &**next)]))) { "Next page" } }
        }
    }
}

fn tally(found: &Listed) -> Markup {
    html! {
        @if found.results.is_empty() {
            p.notice { "Nothing matches. Try fewer words, or remove a filter." }
        } @else if let Some(counts) = &found.counts {
            p.meta {
                @if found.partial { "No record has every word, so these are the closest: " }
                (parts::count(counts.total, "record", "records")) "."
            }
        }
    }
}

fn facets(listing: &Listing, counts: &Counts) -> Markup {
    let heading = |facet| match facet {
        Facet::Kind => "Kind",
        Facet::Cause => "Cause",
        Facet::Outcome => "Outcome",
        Facet::Gate => "Gate",
        Facet::Trial => "Trial verdict",
        Facet::System => "System",
        Facet::Tag => "Tag",
    };
    html! {
        @for (facet, values) in &counts.facets {
            h2 { (heading(*facet)) }
            ul {
                @for (value, count) in values {
                    li {
                        @if listing.parameters().any(|used| used == (facet.parameter(), value)) {
                            strong { (Text(value)) }
                        } @else {
                            a href=(narrowed(listing, facet.parameter(), value)) { (Text(value)) }
                        }
                        " " span.count { (count) }
                    }
                }
            }
        }
    }
}

fn narrowed(listing: &Listing, name: &str, value: &str) -> String {
    url("/records", listing.parameters().chain([(name, value)]))
}

fn removal(listing: &Listing, filter @ (name, value): (&str, &str)) -> Markup {
    let fingerprint = value.parse::<Key>().ok().map(|key| key.fingerprint());
    html! {
        (name) ": " (Text(fingerprint.as_deref().unwrap_or(value))) " "
        a href=(url("/records", listing.parameters().filter(|kept| *kept != filter))) { "remove" }
    }
}
