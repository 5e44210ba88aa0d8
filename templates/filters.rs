//! The filters beside a listing, and those in use.

use maud::{Markup, html};

use super::layout::url;
use super::parts::Text;
use crate::commons::{Counts, Facet, Listing};
use crate::identity::Key;

/// A facet's other values are folded away.
const SHOWN_VALUES: usize = 8;
/// Each link repeats the query. A longer one is written once, in a form that each filter submits.
const LONGEST_LINKED_QUERY: usize = 200;

/// They follow the results in the page, so that a keyboard or a screen reader comes to those first.
pub(super) fn offered(listing: &Listing, counts: Option<&Counts>) -> Markup {
    html! {
        nav.facets #filters aria-label="Filters" {
            @if has_long_query(listing) {
                form #narrow action="/records" { (hidden(listing.parameters())) }
            }
            @for (facet, values) in counts.iter().flat_map(|counts| &counts.facets) {
                @let (shown, rest) = values.split_at(values.len().min(SHOWN_VALUES));
                div {
                    h2 { (heading(*facet)) }
                    (choices(listing, *facet, shown))
                    @if !rest.is_empty() {
                        details {
                            summary { (rest.len()) " more" }
                            (choices(listing, *facet, rest))
                            @if values.len() == Counts::MAX_VALUES {
                                p.meta { "Search for a rarer one by name." }
                            }
                        }
                    }
                }
            }
            @if listing.get("all").is_none() {
                p { (narrowing(listing, ("all", "yes"), "Include superseded, retracted and void")) }
            }
        }
    }
}

pub(super) fn in_use(listing: &Listing) -> Markup {
    html! {
        @if listing.filters().next().is_some() {
            ul.chips aria-label="Filters in use" {
                @for filter in listing.filters() { li { (removal(listing, filter)) } }
            }
        }
    }
}

pub(super) fn hidden<'a>(parameters: impl Iterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { @for (name, value) in parameters { input type="hidden" name=(name) value=(value); } }
}

fn heading(facet: Facet) -> &'static str {
    match facet {
        Facet::Kind => "Kind",
        Facet::Cause => "Cause",
        Facet::Outcome => "Outcome",
        Facet::Gate => "Gate",
        Facet::Trial => "Trial verdict",
        Facet::System => "System",
        Facet::Tag => "Tag",
    }
}

fn choices(listing: &Listing, facet: Facet, values: &[(String, u64)]) -> Markup {
    html! {
        ul {
            @for (value, count) in values {
                li {
                    @if listing.requires(facet, value) {
                        strong { (Text(value)) }
                    } @else {
                        (narrowing(listing, (facet.parameter(), value), value))
                    }
                    " " span.count { (count) }
                }
            }
        }
    }
}

fn has_long_query(listing: &Listing) -> bool {
    listing.parameters().map(|(_, value)| value.len()).sum::<usize>() > LONGEST_LINKED_QUERY
}

fn narrowing(listing: &Listing, filter @ (name, value): (&str, &str), label: &str) -> Markup {
    html! {
        @if has_long_query(listing) {
            button form="narrow" name=(name) value=(value) { (Text(label)) }
        } @else {
            a href=(url("/records", listing.parameters().chain([filter]))) { (Text(label)) }
        }
    }
}

fn removal(listing: &Listing, filter @ (name, value): (&str, &str)) -> Markup {
    let shown = value.parse::<Key>().map_or(value.replace(',', " or "), |key| key.fingerprint());
    html! {
        (name) ": " (Text(&shown)) " "
        a href=(url("/records", listing.parameters().filter(|kept| *kept != filter))) { "remove" }
    }
}
