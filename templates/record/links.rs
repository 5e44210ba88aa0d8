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

/// Says whose lessons this one claims to supersede, and does not. Their badges are left out, since
/// they would be taken for its own.
pub fn proposal(site: &Site, details: &RecordDetails) -> Markup {
    let earlier = details.links[Link::Supersedes as usize].iter();
    html! {
        @if !details.proposes_to_revise.is_empty() {
            div.notice.warn {
                p { "This is only a proposed revision. It replaces nothing unless the original's author signs it too." }
                ul.briefs {
                    @for original in earlier.filter(|it| is_proposed(details, it)) {
                        li {
                            "Original: "
                            @if let Linked::Here(original) = original {
                                (parts::title_link(site, original)) ", by " (parts::mentioned(site, original.backing.author()))
                            } @else {
                                (parts::linked(site, original))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn is_proposed(details: &RecordDetails, earlier: &Linked) -> bool {
    details.proposes_to_revise.contains(match earlier {
        Linked::Here(lesson) => &lesson.name,
        Linked::Absent(name) | Linked::Erased(name) | Linked::Damaged(name) => name,
    })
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
    let is_proposed = |it: &&Linked| link == Link::Supersedes && is_proposed(details, it);
    let targets = details.links[link as usize].iter();
    let targets: Vec<&Linked> =
        targets.filter(|it| !is_left_behind(it) && !is_proposed(it)).collect();
    html! {
        @if !targets.is_empty() {
            h2 { (heading) }
            ul.briefs { @for target in targets { li { (parts::linked(site, target)) } } }
        }
    }
}

fn inward(site: &Site, details: &RecordDetails, link: Link, heading: &str) -> Markup {
    let name = details.name;
    html! {
        @if let Some(sources) = details.links_here.get(link.field()).filter(|it| !it.is_empty()) {
            h2 id=(link.field()) { (heading) }
            ul.briefs {
                @for source in &sources.items {
                    li {
                        @if link == Link::Supersedes && details.is_proposal(source) {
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
