//! A record's page: a schema as a fact sheet, a postmortem as an article, a statement as a note.

mod content;
mod facts;
mod links;
mod opinions;
mod paging;
mod provenance;
mod reproduction;
mod review;
mod revoked;
mod sql;
mod verdict;

use maud::{Markup, html};

pub(super) use self::content::content;
pub(super) use self::provenance::signers;
use super::layout::Site;
use super::parts::{self, Text};
use crate::commons::{RecordDetails, Takedown};
use crate::record::{Kind, Name};
use crate::standing::COSIGNERS_COUNTED;
use crate::wire::{Standing, VoidReason};

pub fn page(site: &Site, details: &RecordDetails) -> Markup {
    let (record, backing) = (&details.record, &details.backing);
    let address = parts::record_url(site, record.name());
    let head = html! {
        link rel="alternate" type="application/json" href={ (address) ".json" };
        link rel="alternate" type="text/markdown" href={ (address) ".md" };
        @if let Some(summary) = record.get("summary") { meta name="description" content=(Text(summary)); }
        @if backing.void.is_some() { meta name="robots" content="noindex"; }
    };
    let main = html! {
        @let kind = parts::kind_label(record.kind_word());
        p.kind { (Text(if kind == record.shown_title() { "Statement" } else { kind })) }
        h1 { (Text(&record.shown_title())) }
        p.meta {
            @if let Some(date) = record.get("occurred") { "Occurred " time { (Text(date)) } " · " }
            "First signed by " (parts::credit(site, &backing.publisher, backing.author.as_ref()))
            @if parts::is_known(&backing.publisher, backing.author()) && backing.void.is_none() {
                " " span.badge.pass { "trusted" }
            }
            " on " (parts::day(details.first.time))
            @if backing.authors > 1 {
                ", with " @if details.signer_count > 1 + COSIGNERS_COUNTED as u64 { "at least " }
                a href="#entries" { (parts::count(backing.authors - 1, "co-signer", "co-signers")) }
            }
        }
        (warnings(site, details))
        (links::proposal(site, details))
        (opinions::at_a_glance(details))
        (content(site, record, Some(details), details.synced.as_ref(), details.review.as_ref()))
        (opinions::trials(site, details))
        (reproduction::list(site, details))
        (reproduction::files(record))
        (links::others(site, details))
        (opinions::attestations(site, details))
        (actions(site, details))
        (signers(site, details))
        (provenance::check(site, details))
    };
    site.page_with_head(&record.shown_title(), head, main)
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

pub(super) fn warnings(site: &Site, details: &RecordDetails) -> Markup {
    let (name, backing) = (details.name, &details.backing);
    let link = |to: Name, words: &str| html! { a href=(parts::record_url(site, to)) { (words) } };
    html! {
        @if let Some(void) = backing.void {
            p.notice.fail {
                "This is void: it was signed with a key that " (void.reason.in_words()) ". It stays in the log, "
                "and counts for nothing. "
                (link(void.by, if void.reason == VoidReason::Banned { "Read the ban" } else { "Read the revocation" })) "."
            }
        }
        @match (backing.standing, details.successor()) {
            (Standing::Superseded { .. }, Some(current)) => p.notice.warn {
                "Its author has superseded this. " (link(current, "Read the current version"))
                ", or see " a href=(parts::diff_url(site, current, name)) { "what changed" } "."
            },
            (Standing::Superseded { by }, None) => p.notice.warn {
                "Its author has superseded this, and no version is current. " (link(by, "See the one that replaced it")) "."
            },
            (Standing::Retracted { by }, _) => p.notice.fail {
                @if details.record.kind() == Some(Kind::Ban) { "This ban was lifted. " }
                @else if !backing.author().successors.is_empty() { "Its author, or the key that took over its lessons, has retracted this. " }
                @else { "Its author has retracted this. " }
                (link(by, "Read the retraction")) "."
            },
            (Standing::Current | Standing::Unknown, _) => {},
        }
        @if details.current.len() > 1 {
            p.notice.warn {
                "Its versions have forked, and more than one is current: "
                @for (place, current) in details.current.iter().enumerate() {
                    @if place > 0 { ", " }
                    @if *current == name { "this one" } @else { (link(*current, &current.short())) }
                }
                "."
            }
        }
        (revoked::notice(site, details))
    }
}

fn actions(site: &Site, details: &RecordDetails) -> Markup {
    let name = details.record.name();
    let form = |kind: Kind, field, label| {
        site.form_link(&format!("/publish/{kind}?{field}={name}"), label, Some("button"))
    };
    let is_retracted = matches!(details.backing.standing, Standing::Retracted { .. });
    let buttons = html! {
        @if let Some(kind) = details.record.kind().filter(|_| site.is_live()) {
            @if kind.is_work() { (form(Kind::Attestation, "subject", "Attest")) " " }
            @if kind.is_lesson() { (form(kind, "revise", "Revise")) " " }
            @if kind == Kind::Postmortem { (form(Kind::DedupSchema, "fixes", "Publish a fix")) " " }
            @if Kind::Retraction.subjects().contains(&kind) && !is_retracted {
                (form(Kind::Retraction, "subject", "Retract")) " "
            }
        }
        @if details.has_history() { a.button href={ (parts::record_url(site, name)) "/history" } { "History" } }
    };
    html! { @if !buttons.0.is_empty() { p.actions { (buttons) } } }
}
