//! Links between lessons, in both directions.

use maud::{Markup, html};

use super::more;
use crate::commons::{Dossier, Link, List, Standing};
use crate::templates::{Site, parts};

/// What someone in the middle of an incident wants first.
pub fn remedies(site: &Site, dossier: &Dossier) -> Markup {
    let fixes = inward(site, dossier, Link::Fixes, "What would have prevented it");
    html! { @if !fixes.0.is_empty() { section.remedies { (fixes) } } }
}

pub fn others(site: &Site, dossier: &Dossier) -> Markup {
    html! {
        (outward(site, dossier, Link::Fixes, "Would have prevented"))
        (outward(site, dossier, Link::CausedBy, "Caused by"))
        (inward(site, dossier, Link::CausedBy, "Incidents it caused"))
        (outward(site, dossier, Link::Supersedes, "Revises"))
        (inward(site, dossier, Link::Supersedes, "Revisions"))
        (outward(site, dossier, Link::Related, "Related"))
        (inward(site, dossier, Link::Related, "Mentioned by"))
    }
}

fn outward(site: &Site, dossier: &Dossier, link: Link, heading: &str) -> Markup {
    let targets = &dossier.links[link as usize];
    html! {
        @if !targets.is_empty() {
            h2 { (heading) }
            ul.briefs { @for target in targets { li { (parts::linked(site, target)) } } }
        }
    }
}

fn inward(site: &Site, dossier: &Dossier, link: Link, heading: &str) -> Markup {
    let (name, sources) = (dossier.record.name(), &dossier.links_here[link as usize]);
    let publisher = &dossier.publisher;
    html! {
        @if !sources.items.is_empty() || sources.next.is_some() {
            h2 id=(link.field()) { (heading) }
            ul.briefs {
                @for source in &sources.items {
                    li {
                        @let is_publishers = source.publisher.key == publisher.card.key
                            || publisher.standing == Standing::Superseded { by: source.name };
                        @if link == Link::Supersedes && !is_publishers {
                            span.badge { "proposed revision" } " "
                        }
                        (parts::brief(site, source))
                        @if link == Link::Supersedes && site.is_live() {
                            " " a href={ "/r/" (source.name) "/diff/" (name) } { "What changed" }
                        }
                    }
                }
            }
            (more(site, name, List::LinksHere(link), sources.next))
        }
    }
}
