//! Links between lessons, in both directions.

use maud::{Markup, html};

use super::paging::more;
use crate::commons::{Linked, List, RecordDetails};
use crate::standing::Link;
use crate::templates::{Site, parts};

/// What someone in the middle of an incident wants first.
pub fn remedies(site: &Site, details: &RecordDetails) -> Markup {
    let remedies = &details.remedies;
    html! {
        @if !remedies.is_empty() {
            section.remedies #remedies {
                h2 #fixes { "What would have prevented it" }
                ul.briefs { @for remedy in &remedies.items { li { (parts::brief(site, remedy)) } } }
                (more(site, details.name, List::Remedies, remedies.next))
            }
        }
    }
}

pub fn others(site: &Site, details: &RecordDetails) -> Markup {
    html! {
        (outward(site, details, Link::Fixes, "Would have prevented"))
        (outward(site, details, Link::CausedBy, "Caused by"))
        (inward(site, details, Link::CausedBy, "Incidents it caused"))
        (outward(site, details, Link::Supersedes, "Revises"))
        (inward(site, details, Link::Supersedes, "Revisions"))
        (outward(site, details, Link::Related, "Related"))
        (inward(site, details, Link::Related, "Mentioned by"))
    }
}

fn outward(site: &Site, details: &RecordDetails, link: Link, heading: &str) -> Markup {
    // A lesson often comes to a commons without its past, and then nothing is missing.
    let is_left_behind = |it: &&Linked| link == Link::Supersedes && matches!(it, Linked::Absent(_));
    let targets: Vec<&Linked> =
        details.links[link as usize].iter().filter(|it| !is_left_behind(it)).collect();
    html! {
        @if !targets.is_empty() {
            h2 { (heading) }
            ul.briefs { @for target in targets { li { (parts::linked(site, target)) } } }
        }
    }
}

fn inward(site: &Site, details: &RecordDetails, link: Link, heading: &str) -> Markup {
    let (name, author) = (details.name, details.backing.author().key);
    html! {
        @if let Some(sources) = details.links_here.get(link.field()).filter(|it| !it.is_empty()) {
            h2 id=(link.field()) { (heading) }
            ul.briefs {
                @for source in &sources.items {
                    li {
                        @let is_its_authors = source.backing.author().key == author || details.versions.items.contains(&source.name);
                        @if link == Link::Supersedes && !is_its_authors {
                            span.badge { "proposed revision" } " "
                        }
                        (parts::brief(site, source))
                        @if link == Link::Supersedes {
                            " " a href=(parts::diff_url(site, source.name, name)) { "What changed" }
                        }
                    }
                }
            }
            (more(site, name, List::LinksHere(link), sources.next))
        }
    }
}
