//! The front page.

use maud::{Markup, html};

use super::layout::Site;
use super::listing::{other_pages, results, search_form};
use super::parts;
use crate::wire::{Found, Results};

pub fn page(site: &Site, recent: &[Found]) -> Markup {
    let main = html! {
        (introduction())
        (search_form("", Markup::default()))
        ul.doors {
            li {
                a href="/records?kind=postmortem" { "Postmortems" } " "
                span { "What happened when a message was repeated or lost, and why." }
            }
            li {
                a href="/records?kind=dedup-schema" { "Dedup schemas" } " "
                span { "Designs that make a retry harmless, with SQL to start from." }
            }
            li {
                a href="/records?trial=once" { "Passed a trial" } " "
                span { "Designs reported to survive races and crashes. Unless its mark is green, that is only a claim." }
            }
        }
        section.invitation {
            h2 { "Would your own code do it twice?" }
            p {
                "A trial runs your handler while it repeats messages, races them and kills the "
                "worker. If an effect happens twice, it shows the steps that led there."
            }
            (parts::code_block("cairn trial --init"))
        }
        h2 { "Recent lessons" }
        @if recent.is_empty() {
            p { "There are none yet. " (site.form_link("/publish", "Publish the first", None)) "." }
        } @else {
            (results(site, recent, 3))
            p.actions {
                a.button href="/records" { "All lessons" } " "
                (site.form_link("/publish", "Publish a lesson", Some("button")))
            }
        }
        (how_to_check(site))
    };
    site.page("Dedup schemas and postmortems", main)
}

/// One page of a static copy's lessons, which takes the place of listings.
pub fn contents(site: &Site, lessons: &Results) -> Markup {
    let main = html! {
        (introduction())
        h2 { "Lessons" }
        p.meta { "A static copy has no search, so every current lesson is listed." }
        (results(site, &lessons.results, 3))
        (other_pages(site, "", std::iter::empty(), lessons))
        (how_to_check(site))
    };
    site.page("Dedup schemas and postmortems", main)
}

fn introduction() -> Markup {
    html! {
        h1 { "Why did it happen twice?" }
        p.lead {
            "A customer was charged twice, an email went out again, or a job was lost. Read how it "
            "happened to others, and take a design that has held up in trials."
        }
    }
}

fn how_to_check(site: &Site) -> Markup {
    html! {
        p.meta {
            "Each lesson is named by its hash, signed by its author and kept in "
            a href={ (site.root) "/log" } { "a log" } ", so you can check it without trusting this site."
        }
    }
}
