//! The front page.

use maud::{Markup, html};

use super::layout::Site;
use super::listing::{results, search_form};
use super::parts;
use crate::wire::{Brief, Found};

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
                span { "Keys, gates and SQL that make a retry harmless, each one reviewed." }
            }
            li {
                (site.form_link("/publish", "Publish a lesson", None)) " "
                span { "By form, command line, HTTP, MCP or A2A. Sending it twice changes nothing." }
            }
        }
        h2 { "Recent lessons" }
        @if recent.is_empty() {
            p { "There are none yet. " (site.form_link("/publish", "Publish the first", None)) "." }
        } @else {
            (results(site, recent, 3))
            p { a href="/records" { "All lessons" } }
        }
    };
    site.page("Dedup schemas and postmortems", main)
}

/// One page of a static copy's lessons, which takes the place of listings.
pub fn contents(site: &Site, lessons: &[Brief], older: Option<&str>) -> Markup {
    let main = html! {
        (introduction())
        h2 { "Lessons" }
        ul.briefs { @for lesson in lessons { li { (parts::brief(site, lesson)) } } }
        @if let Some(older) = older { p { a rel="next" href=(older) { "Older lessons" } } }
    };
    site.page("Dedup schemas and postmortems", main)
}

fn introduction() -> Markup {
    html! {
        h1 { "Why did it happen twice?" }
        p.lead {
            "Cairn is a commons of dedup schemas and postmortems. Each record is named by its hash "
            "and signed by a declared key, so you can check it without trusting this site."
        }
    }
}
