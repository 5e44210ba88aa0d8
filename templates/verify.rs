//! Paste or upload a record, and learn its name and who signed it.

use maud::{Markup, html};

use super::badges;
use super::copy::Freshness;
use super::form::{Faults, textarea};
use super::layout::Site;
use super::parts::{self, Text};
use super::record::{signers, warnings};
use crate::commons::RecordDetails;
use crate::record::Name;
use crate::wire::{Backing, Standing};

pub struct Identified {
    pub name: Name,
    pub given: Given,
    pub whereabouts: Whereabouts,
}

pub enum Given {
    /// The very bytes that have the name.
    Exact,
    /// A file that normalises to them, and what it holds that is no part of them.
    Draft { uncovered: Vec<String> },
}

pub enum Whereabouts {
    Here(Box<RecordDetails>),
    Erased,
    Absent,
}

pub fn form(site: &Site, pasted: &str, faults: &Faults) -> Markup {
    let main = html! {
        h1 { "Verify a record" }
        (faults.summary(site))
        p.lead { "Learn a record's name, and who has signed it here. Nothing is stored." }
        form method="post" action="/verify" enctype="multipart/form-data" novalidate {
            (faults.field("record", "Paste it", "JSON or Markdown, up to 1 MiB.", textarea("record", pasted, 10, faults)))
            (faults.field("file", "Or upload it", "A file is used in place of pasted text.", html! {
                input #file type="file" name="file" aria-describedby="file-hint";
            }))
            p { button.primary { "Verify" } }
        }
    };
    site.page(&faults.title("Verify a record"), main)
}

pub fn result(site: &Site, Identified { name, given, whereabouts }: &Identified) -> Markup {
    let uncovered = if let Given::Draft { uncovered } = given { &uncovered[..] } else { &[] };
    let (tone, title) = match whereabouts {
        Whereabouts::Here(details) => verdict(site, &details.backing, uncovered),
        Whereabouts::Erased => ("fail", "Not verified: this record was taken down"),
        Whereabouts::Absent => ("fail", "Not verified: nobody has signed this record here"),
    };
    let main = html! {
        div class={ "notice verdict " (tone) } { h1 { (title) } }
        @if let Whereabouts::Here(details) = whereabouts { (warnings(site, details)) }
        @if !uncovered.is_empty() {
            div.notice.warn {
                h2 { "Not covered by any signature" }
                p { "Anyone could have added or changed these parts of your file:" }
                ul { @for part in uncovered { li { (Text(part)) } } }
            }
        }
        dl.facts { dt { "Name" } dd { code { (name) } } }
        @if matches!(given, Given::Draft { .. }) {
            p.notice {
                "A name is the hash of a record's JSON. What you gave is not the exact bytes of that, as "
                "no Markdown file is, so this is the name that it would be published under."
            }
        }
        @match whereabouts {
            Whereabouts::Here(details) => {
                p.lead { a href=(parts::record_url(site, *name)) { (Text(&details.record.shown_title())) } }
                p { (badges::disputes(details.backing.tally)) (badges::verdicts(&details.backing)) }
                (signers(site, details))
                p {
                    "A signature shows who said it, not that it is true. All this is the server's word, "
                    "and the record's page shows how to "
                    a href={ (parts::record_url(site, *name)) "#check" } { "check it yourself" } "."
                }
            }
            Whereabouts::Erased => p { a href=(parts::record_url(site, *name)) { "Its page gives the reason" } "." },
            Whereabouts::Absent => p { "If you expected to find it, your copy differs: one changed character gives another name." },
        }
        p { a href="/verify" { "Verify another" } }
    };
    site.page(title, main)
}

/// For a file that states Cairn's format, and holds these things that no signature covers.
pub fn altered(site: &Site, uncovered: &[String]) -> Markup {
    let title = "Not verified: this file holds what no signature covers";
    let main = html! {
        div.notice.verdict.fail { h1 { (title) } }
        p { "It states Cairn's format, as a download does, but no download has these parts:" }
        ul { @for part in uncovered { li { (Text(part)) } } }
        p { "Anyone could have added them. Download the record again, or " a href="/verify" { "verify another" } "." }
    };
    site.page(title, main)
}

/// The gravest thing that is known, and its colour. Only a record with nothing against it passes.
fn verdict(site: &Site, backing: &Backing, uncovered: &[String]) -> (&'static str, &'static str) {
    let keys = [&backing.publisher, backing.author()];
    match backing.standing {
        _ if backing.void.is_some() => ("fail", "Signed, but void"),
        Standing::Retracted { .. } => ("fail", "Signed, but retracted"),
        _ if keys.iter().any(|key| key.compromised || key.revoked.is_some() && !key.retired) => {
            ("fail", "Signed, but by a key that is revoked")
        }
        Standing::Superseded { .. } => ("warn", "Signed, but superseded"),
        _ if !backing.cautions().is_empty() => ("warn", "Signed, but contested"),
        _ if keys.iter().any(|key| key.revoked.is_some() || key.banned.is_some()) => {
            ("warn", "Signed, but by a key that is no longer in use")
        }
        _ if keys
            .iter()
            .any(|key| !key.look_alikes.is_empty() || key.borrowed_fingerprint.is_some()) =>
        {
            ("warn", "Signed, but by a key whose name may mislead")
        }
        _ if !uncovered.is_empty() => {
            ("warn", "Verified, but your file holds more than was signed")
        }
        _ if matches!(site.freshness, Some(Freshness::Behind { .. })) => {
            ("warn", "Signed, but this mirror cannot tell whether it is current")
        }
        _ => ("pass", "Verified: signed, and current"),
    }
}
