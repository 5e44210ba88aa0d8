//! A schema's review, and its retention drawn against its retry horizon.

use maud::{Markup, html};

use crate::record::{Record, Span};
use crate::review::{Outcome, Review};
use crate::templates::badges;
use crate::templates::layout::{Site, url};

/// The drawing's width, in its own units.
const WIDTH: u64 = 320;

pub fn section(site: &Site, schema: &Record, review: &Review) -> Markup {
    html! {
        h2 #review { "Review" }
        p { "Fixed rules, applied to what the schema declares: " (review.tally()) "." }
        ul.review {
            @for finding in &review.findings {
                li {
                    (badges::outcome("", finding.outcome)) " "
                    div {
                        strong { (finding.question) } " " (finding.why) " "
                        @if site.is_live() {
                            a.quiet[finding.outcome < Outcome::Warn] href=(url("/records", [("cause", finding.cause)])) {
                                "Postmortems: " (finding.cause)
                            }
                        }
                    }
                }
            }
        }
        @if let Some((kept, retried)) = schema.span("retention").zip(schema.span("retry_horizon")) {
            (retention(kept, retried))
        }
    }
}

fn retention(kept: Span, retried: Span) -> Markup {
    let seconds = |span| if let Span::Seconds(seconds) = span { Some(seconds) } else { None };
    // Beside "forever", a finite span takes a quarter of the width.
    let scale = match (seconds(kept), seconds(retried)) {
        (Some(kept), Some(retried)) => kept.max(retried),
        (kept, retried) => 4 * kept.or(retried).unwrap_or(1),
    };
    let width = |span| seconds(span).map_or(WIDTH, |seconds| (WIDTH * seconds / scale).max(2));
    let keys = format!("Keys are kept: {}", kept.in_words());
    let retries = format!("Retries can come: {}", retried.in_words());
    html! {
        svg.retention role="img" viewBox={ "0 0 " (WIDTH) " 76" } aria-label={ (keys) ". " (retries) "." } {
            text y="13" { (keys) ". " }
            rect.kept y="19" height="12" width=(width(kept)) {}
            text y="53" { (retries) "." }
            rect.retried y="59" height="12" width=(width(retried)) {}
            @if kept < retried {
                rect.exposed x=(width(kept)) y="59" height="12" width=(width(retried).saturating_sub(width(kept))) {}
            }
        }
        @if kept < retried { p.meta { "A retry in the red stretch finds no key, and runs again." } }
    }
}
