//! Publishing by form: choose a kind, write, then preview and sign.

use maud::{Markup, html};

use super::{Faults, fields};
use crate::commons::Linked;
use crate::record::{Draft, Kind, Record};
use crate::templates::parts::{self, Text};
use crate::templates::{Site, record};
use crate::wire::Preview;

pub fn kinds(site: &Site) -> Markup {
    let list = |lessons: bool| {
        html! {
            ul.doors {
                @for kind in Kind::ALL.iter().filter(|kind| kind.is_lesson() == lessons) {
                    li { a href={ "/publish/" (kind) } { (kind.label()) } " " span { (kind.purpose()) } }
                }
            }
        }
    };
    let main = html! {
        h1 { "Publish" }
        p.lead { "Write a record, preview it, and sign it. Sending it twice changes nothing." }
        (key_advice(site))
        h2 { "Lessons" }
        (list(true))
        h2 { "Statements" }
        (list(false))
    };
    site.page("Publish", main)
}

/// `subject` is what a statement will be about.
pub fn editor(
    site: &Site,
    kind: Kind,
    draft: &Draft,
    subject: Option<&Linked>,
    faults: &Faults,
) -> Markup {
    let title = format!("Publish: {}", kind.label().to_lowercase());
    let main = html! {
        h1 { (title) }
        (faults.summary())
        p.lead { (kind.purpose()) }
        @if let Some(subject) = subject { p.notice { "About " (parts::linked(site, subject)) } }
        (key_advice(site))
        form method="post" action={ "/publish/" (kind) } novalidate {
            @for section in kind.sections() {
                @if kind.sections().len() > 1 { h2 { (section.title) } }
                @for field in section.fields { (fields::control(field, draft, faults)) }
            }
            @if kind == Kind::Takedown {
                div.field {
                    label.choice {
                        input type="checkbox" name="bring_back" value="yes";
                        " " span { "Bring back the version that it replaced" }
                    }
                }
            }
            p { button.primary name="action" value="preview" { "Preview" } }
        }
    };
    site.page(&faults.title(&title), main)
}

/// What was typed to sign with one's own key. A secret is never put back.
#[derive(Default)]
pub struct Signing {
    pub signer: String,
    pub signature: String,
    /// A takedown is to leave `superseded` empty.
    pub bring_back: bool,
}

/// After a refusal there is no `preview`.
pub fn preview(
    site: &Site,
    record: &Record,
    preview: Option<&Preview>,
    signing: &Signing,
    faults: &Faults,
) -> Markup {
    let similar = preview.map_or(&[][..], |preview| &preview.similar);
    let review = preview.and_then(|preview| preview.review.as_ref());
    let main = html! {
        p.kind { "Preview: not published yet" }
        h1 { (Text(&record.shown_title())) }
        (faults.summary())
        p { "Its name will be " code { (record.name()) } ". " a href="#sign" { "Sign and publish" } }
        @if preview.is_some_and(|preview| preview.published) {
            p.notice {
                a href=(parts::record_url(site, record.name())) { "This very record is already here" }
                ". Signing it adds your signature, and makes no copy."
            }
        }
        @if !similar.is_empty() {
            section.remedies {
                h2 { "Similar lessons already here" }
                p { "If one says the same, attest or revise it instead." }
                ul.briefs { @for lesson in similar { li { (parts::brief(site, lesson)) } } }
            }
        }
        (record::content(site, record, None, review))
        h2 #sign { "Sign and publish" }
        p { "A published record is public and permanent. It can be revised or retracted, but not edited." }
        (sign(site, record, signing, faults))
    };
    site.page(&faults.title(&format!("Preview of {}", record.shown_title())), main)
}

fn sign(site: &Site, record: &Record, signing: &Signing, faults: &Faults) -> Markup {
    let carried = record.fields().filter(|(name, _)| !["format", "kind"].contains(name));
    let publish = |label| html! { p { button.primary name="action" value="publish" { (label) } } };
    html! {
        form method="post" action={ "/publish/" (record.kind_word()) } novalidate {
            @for (name, value) in carried {
                @for item in value.items() { input type="hidden" name=(name) value=(item); }
            }
            @if signing.bring_back { input type="hidden" name="bring_back" value="yes"; }
            @if site.hosted_keys {
                h3 { "With a hosted key" }
                (faults.field("secret", "Secret", "It starts with cairn-secret-.", html! {
                    input #secret name="secret" type="password" autocomplete="current-password"
                        aria-describedby=(faults.described_by("secret")) aria-invalid=[faults.invalid("secret")];
                }))
                p { "No key yet? " a href="/join" target="_blank" { "Join in a new tab" } ", then come back." }
                (publish("Publish"))
            }
            h3 { "With your own key" }
            (faults.field("signer", "Signer", "Your did:key, or your public key in 64 hex digits.", fields::input("signer", &signing.signer, false, faults)))
            p { button name="action" value="download" { "Download record.json" } " and sign it:" }
            (parts::preformatted("openssl pkeyutl -sign -rawin -inkey key.pem -in record.json | openssl base64 -A"))
            (faults.field("signature", "Signature", "What that command prints.", fields::input("signature", &signing.signature, false, faults)))
            (publish("Publish with this signature"))
            h3 { "Not ready?" }
            p { button name="action" value="edit" { "Back to editing" } }
        }
    }
}

fn key_advice(site: &Site) -> Markup {
    html! {
        p {
            "You will need a declared key: "
            @if site.hosted_keys { a href="/join" { "get a hosted one" } ", or " }
            a href="/publish/profile" { "publish a profile" } " with your own."
        }
    }
}
