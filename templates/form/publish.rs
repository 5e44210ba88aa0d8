//! Publishing by form: choose a kind, write, then preview and sign.

use maud::{Markup, html};

use super::signing::{self, Signing};
use super::{Faults, consequences, fields};
use crate::commons::{DraftContext, Linked, SyncedFile};
use crate::record::{Draft, Kind, Record};
use crate::templates::parts::{self, Text};
use crate::templates::{Site, record};
use crate::wire::Preview;

pub fn kinds(site: &Site) -> Markup {
    let list = |lessons: bool| {
        html! {
            ul.doors {
                @for kind in Kind::ALL.iter().filter(|kind| kind.is_work() == lessons) {
                    li { a href={ "/publish/" (kind) } { (kind.label()) } " " span { (kind.purpose()) } }
                }
            }
        }
    };
    let main = html! {
        h1 { "Publish" }
        p.lead { "Write a record, preview it, and sign it. Sending it twice changes nothing." }
        (key_advice(site, false))
        h2 { "Lessons" }
        (list(true))
        h2 { "Statements" }
        (list(false))
    };
    site.page("Publish", main)
}

pub fn editor(
    site: &Site,
    kind: Kind,
    draft: &Draft,
    draft_context: &DraftContext,
    signing: &Signing,
    faults: &Faults,
) -> Markup {
    let is_revision = !draft_context.revises.is_empty() || signing.revise.is_some();
    let verb = if is_revision { "Revise" } else { "Publish" };
    let title = format!("{verb}: {}", kind.label().to_lowercase());
    let main = html! {
        h1 { (title) }
        (faults.summary(site))
        p.lead { (kind.purpose()) }
        (consequences::context(site, kind, draft_context, false))
        (key_advice(site, true))
        form method="post" action={ "/publish/" (kind) } novalidate {
            @if let Some(profile) = signing.revise { input type="hidden" name="revise" value=(profile); }
            @let sections = || kind.sections().iter().filter(|it| it.fields.iter().any(|field| !field.automatic));
            @for section in sections() {
                @if sections().count() > 1 { h2 { (section.title) } }
                @for field in section.fields { (fields::control(field, draft, faults)) }
            }
            @if kind == Kind::Takedown {
                div.field {
                    label.choice {
                        input type="checkbox" name="bring_back" value="yes" checked[signing.bring_back];
                        " " span { "Bring back the version that it replaced" }
                    }
                    label.choice {
                        input type="checkbox" name="all_signers" value="yes" checked[signing.all_signers];
                        " " span { "Erase it though several keys have signed it" }
                    }
                }
            }
            p { button.primary name="action" value="preview" { "Preview" } }
        }
    };
    site.page(&faults.title(&title), main)
}

/// A record that is ready to sign.
pub struct Unsigned {
    pub kind: Kind,
    pub record: Record,
    /// What the commons holds under its name.
    pub held: Linked,
    /// The synced file that it revises, from which its relative links start.
    pub file: Option<SyncedFile>,
    /// After a refusal there is none.
    pub preview: Option<Preview>,
}

pub fn preview(
    site: &Site,
    Unsigned { kind, record, held, file, preview }: &Unsigned,
    draft_context: &DraftContext,
    signing: &Signing,
    faults: &Faults,
) -> Markup {
    let similar = preview.as_ref().map_or(&[][..], |preview| &preview.similar);
    let review = preview.as_ref().and_then(|preview| preview.review.as_ref());
    // A hosted key's profile gains `custody`, whatever it supersedes.
    let is_named =
        !kind.is_restated() || *kind != Kind::Profile && !record.list("supersedes").is_empty();
    let can_be_signed = !(is_named && matches!(held, Linked::Erased(_)));
    let main = html! {
        p.kind { "Preview: not published yet" }
        h1 { (Text(&record.shown_title())) }
        (faults.summary(site))
        p {
            @if is_named { "Its name will be " code { (record.name()) } ". " }
            @else { "It replaces what its signer last said, so its name depends on who signs. The receipt gives it. " }
            @if can_be_signed { a href="#sign" { "Sign and publish" } }
        }
        @if is_named { (consequences::already_here(site, held)) }
        (consequences::context(site, *kind, draft_context, true))
        @if !similar.is_empty() {
            section.remedies {
                h2 { "Similar lessons already here" }
                p { "If one says the same, attest or revise it instead." }
                ul.briefs { @for lesson in similar { li { (parts::brief(site, lesson)) } } }
            }
        }
        (record::content(site, record, None, file.as_ref(), review))
        @if can_be_signed {
            h2 #sign { "Sign and publish" }
            (consequences::permanence(site, *kind, draft_context))
            @if let Some(reach) = preview.as_ref().and_then(|it| it.reach.as_ref()) {
                (consequences::trials_left(record, reach))
            }
            (signing::form(site, record, signing, faults))
        }
    };
    site.page(&faults.title(&format!("Preview of {}", record.shown_title())), main)
}

/// Above a form, its links open in a new tab, so that what was typed stays.
fn key_advice(site: &Site, is_above_a_form: bool) -> Markup {
    let target = is_above_a_form.then_some("_blank");
    html! {
        p {
            "You will need a declared key: "
            @if site.hosted_keys { a href="/join" target=[target] { "get a hosted one" } ", or " }
            a href="/publish/profile" target=[target] { "publish a profile" } " with your own"
            @if is_above_a_form { " (in a new tab)" } "."
        }
    }
}
