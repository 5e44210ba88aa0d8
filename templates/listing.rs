//! Search results and listings.

use maud::{Markup, html};

use super::layout::{Site, url};
use super::parts::{self, Text};
use super::{badges, filters};
use crate::commons::{Listed, Listing};
use crate::record::visible::shorten;
use crate::wire::{About, Code, Found, Problem, Results};

/// A browser cuts a longer paste to this. That is still too long, so it is refused with a reason and
/// not searched in part, but it is short enough for the server to read.
const LONGEST_PASTE: usize = Listing::MAX_QUERY + 1024;

pub fn page(site: &Site, listing: &Listing, found: &Listed) -> Markup {
    let query = listing.get("q");
    let title = query.map_or("Lessons".into(), |it| format!("Search for {}", shorten(it, 80)));
    let close = found.results.iter().take_while(|it| it.close != Some(false)).count();
    let (close, loose) = found.results.split_at(close);
    let feed = url("/feed.atom", listing.parameters());
    let main = html! {
        h1 { @if query.is_some() { "Search" } @else { "Lessons" } }
        (search_form(query.unwrap_or_default(), filters::hidden(listing.filters())))
        (filters::in_use(listing))
        div.listing {
            section aria-label="Results" {
                (shortfall(listing, found))
                p.toolbar {
                    span.meta { (tally(found)) } " "
                    a href="#filters" { "Filters" } " "
                    a href=(feed) { "Follow as a feed" }
                }
                (results(site, close, 2))
                @if !loose.is_empty() && !found.nothing_close {
                    p.notice { "The records below only share a few words with the search." }
                }
                (results(site, loose, 2))
                (other_pages(site, "/records", listing.parameters(), found))
            }
            (filters::offered(listing, found.counts.as_ref()))
        }
    };
    site.page_with_feed(&title, &feed, main)
}

/// A search that was not run, with its words still in the box.
pub fn refusal(site: &Site, query: &str, problem: &Problem) -> Markup {
    // Those codes' remedies are for publishers, and here the detail has the fix.
    let code = problem.code().filter(|code| !matches!(code, Code::Malformed | Code::TooLarge));
    let main = html! {
        h1 { "The search was not run" }
        p.lead { (Text(problem.detail())) }
        @if let Some(code) = code { p { (code.remedy()) } }
        (search_form(query, Markup::default()))
    };
    site.page("Error: the search was not run", main)
}

pub(super) fn search_form(query: &str, hidden: Markup) -> Markup {
    // The box would drop a line break, and join the words on either side.
    let query = query.replace(['\r', '\n'], " ");
    html! {
        form.search role="search" action="/records" {
            label for="q" { "Describe what went wrong, or paste the error" }
            div {
                input #q type="search" name="q" maxlength=(LONGEST_PASTE) value=(query);
                " " button { "Search" }
            }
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
                @if found.snippet.0.iter().any(|(text, _)| !text.is_empty()) {
                    p {
                        @for (text, matched) in &found.snippet.0 {
                            @if *matched { mark { (Text(text)) } } @else { (Text(text)) }
                        }
                    }
                }
                p {
                    (badges::of(&found.brief))
                    @if let Some(own) = found.signed {
                        span.meta {
                            (Text(parts::kind_label(&found.brief.kind)))
                            @if found.brief.occurred.is_some() { " · " (parts::occurred(&found.brief)) }
                            " · signed by this key at " time { (own.time) }
                            (parts::standing(site, own.standing, own.void))
                            @if found.brief.signers > 1 { " · first signed by " (parts::mentioned(site, &found.brief.backing.publisher)) }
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

/// On a static copy, each cursor is the path of its page.
pub(super) fn other_pages<'a>(
    site: &Site,
    path: &str,
    parameters: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    found: &'a Results,
) -> Markup {
    let link = |relation: &str, label: &str, cursor: &'a Option<String>| {
        let address = |cursor: &'a str| match site.is_live() {
            true => url(path, parameters.clone().chain([("cursor", cursor)])),
            false => format!("{}/{cursor}", site.root),
        };
        html! { @if let Some(cursor) = cursor { a.button rel=(relation) href=(address(cursor)) { (label) } } }
    };
    html! {
        @if found.previous.is_some() || found.next.is_some() {
            p.actions {
                (link("prev", "Previous page", &found.previous)) " "
                (link("next", "Next page", &found.next))
            }
        }
    }
}

/// Says so if nothing answers the search.
fn shortfall(listing: &Listing, found: &Listed) -> Markup {
    let is_filtered = listing.filters().next().is_some();
    let advice = html! { "Try other words" @if is_filtered { ", or remove a filter" } "." };
    html! {
        @if found.results.is_empty() {
            p.notice { "Nothing matches. " (advice) }
        } @else if found.nothing_close {
            p.notice { "Nothing is close: these records only share a few words with the search. " (advice) }
        }
    }
}

fn tally(found: &Listed) -> Markup {
    html! {
        @if let Some(counts) = found.counts.as_ref().filter(|counts| counts.close > 0) {
            @if counts.close == counts.total {
                (parts::count(counts.total, "record", "records")) "."
            } @else {
                (parts::count(counts.close, "close match", "close matches"))
                ", and " (counts.total - counts.close) " more with some of the words."
            }
        }
    }
}
