//! A record's page: a schema as a fact sheet, a postmortem as an article, a statement as a note.

mod content;
mod links;
mod opinions;
mod provenance;
mod review;
mod sql;
pub(super) mod verdict;

use maud::{Markup, html};

pub(super) use self::content::content;
pub(super) use self::provenance::signers;
use super::layout::Site;
use super::parts::{self, Text};
use crate::commons::{Dossier, List, Standing, Takedown};
use crate::record::{Kind, Name};

pub fn page(site: &Site, dossier: &Dossier) -> Markup {
    let Dossier { record, publisher, .. } = dossier;
    let address = parts::record_url(site, record.name());
    let head = html! {
        link rel="alternate" type="application/json" href={ (address) ".json" };
        link rel="alternate" type="text/markdown" href={ (address) ".md" };
        @if let Some(summary) = record.get("summary") { meta name="description" content=(Text(summary)); }
    };
    let main = html! {
        @let kind = parts::kind_label(record.kind_word());
        p.kind { (Text(if kind == record.title() { "Statement" } else { kind })) }
        h1 { (Text(record.title())) }
        p.meta {
            "First signed by " (parts::signer(site, &publisher.card)) " on " (parts::day(publisher.entry.time))
            @if dossier.signer_count > 1 {
                ", with " a href="#entries" { (parts::count(dossier.signer_count - 1, "co-signer", "co-signers")) }
            }
        }
        (warnings(site, dossier))
        (opinions::at_a_glance(dossier))
        (content(site, record, Some(dossier), dossier.review.as_ref()))
        (opinions::trials(site, dossier))
        (links::others(site, dossier))
        (opinions::attestations(site, dossier))
        (actions(site, dossier))
        (signers(site, dossier))
        (provenance::check(site, dossier))
    };
    site.page_with_head(record.title(), head, main)
}

pub fn erased(site: &Site, takedown: &Takedown) -> Markup {
    let Takedown { subject, entry, moderator, reason } = takedown;
    let meaning = Kind::Takedown.field("reason").and_then(|field| field.meaning(reason));
    let main = html! {
        h1 { "This record was taken down" }
        p.lead { "Its text is erased and cannot return. Its entries stay in the log, so every proof still holds." }
        dl.facts {
            dt { "Name" } dd { code { (subject) } }
            dt { "Reason" } dd { (Text(reason)) @if let Some(meaning) = meaning { ": " (meaning) } }
            dt { "Moderator" } dd { (parts::signer(site, moderator)) }
            dt { "Takedown" }
            dd { a href=(parts::record_url(site, entry.name)) { "Entry " (entry.index) } " at " (entry.time) }
        }
    };
    site.page("Taken down", main)
}

fn warnings(site: &Site, dossier: &Dossier) -> Markup {
    let name = dossier.record.name();
    html! {
        @match dossier.publisher.standing {
            Standing::Current => {},
            Standing::Superseded { by } => p.notice.warn {
                "Its publisher has superseded this. "
                a href=(parts::record_url(site, by)) { "Read the newer version" }
                @if site.is_live() { ", or see " a href={ "/r/" (by) "/diff/" (name) } { "what changed" } }
                "."
            },
            Standing::Retracted { by } => p.notice.fail {
                "Its publisher has retracted this. " a href=(parts::record_url(site, by)) { "Read the retraction" } "."
            },
        }
        @if let Some(revocation) = dossier.publisher.card.revoked {
            p.notice.fail {
                "The key that first signed this has since been "
                a href=(parts::record_url(site, revocation)) { "revoked" } "."
            }
        }
    }
}

fn actions(site: &Site, dossier: &Dossier) -> Markup {
    let (Some(kind), true) = (dossier.record.kind(), site.is_live()) else {
        return Markup::default();
    };
    let name = dossier.record.name();
    let form = |kind: Kind, field| site.form_url(&format!("/publish/{kind}?{field}={name}"));
    let is_revised = !dossier.record.list("supersedes").is_empty()
        || matches!(dossier.publisher.standing, Standing::Superseded { .. });
    html! {
        p.actions {
            @if kind.is_lesson() {
                a.button href=(form(Kind::Attestation, "subject")) { "Attest" } " "
                a.button href=(form(kind, "revise")) { "Revise" } " "
            }
            @if kind == Kind::Postmortem { a.button href=(form(Kind::DedupSchema, "fixes")) { "Publish a fix" } " " }
            @if is_revised { a.button href={ "/r/" (name) "/history" } { "History" } " " }
            @if Kind::Retraction.subjects().contains(&kind) {
                a.button href=(form(Kind::Retraction, "subject")) { "Retract" }
            }
        }
    }
}

/// Continues one of the record's lists.
fn more(site: &Site, name: Name, list: List, next: Option<u64>) -> Markup {
    let list = list.as_str();
    html! {
        @if let Some(cursor) = next {
            @if site.is_live() {
                p { a rel="next" href={ "/r/" (name) "?list=" (list) "&cursor=" (cursor) "#" (list) } { "Show more" } }
            } @else {
                p.meta { "There are more in the log." }
            }
        }
    }
}
