//! Give a record, its name or its address, and learn who signed it and whether they are known here.

use maud::{Markup, html};

use super::badges;
use super::copy::Freshness;
use super::form::{Faults, textarea};
use super::layout::Site;
use super::parts::{self, Text};
use super::record::{signers, warnings};
use crate::commons::RecordDetails;
use crate::record::Name;
use crate::wire::{Backing, Signer, Standing};

pub struct Identified {
    pub name: Name,
    pub given: Given,
    pub presence: Presence,
}

pub enum Given {
    /// The very bytes that have the name.
    Exact,
    /// A file that normalises to them, and what it holds that is no part of them.
    Draft { uncovered: Vec<String> },
    /// Only a name, or an address on this site.
    Name,
    /// An address on another site, which may show anything under that name.
    ForeignAddress,
}

pub enum Presence {
    Here(Box<RecordDetails>),
    Erased,
    Absent,
}

pub fn form(site: &Site, pasted: &str, faults: &Faults) -> Markup {
    let main = html! {
        @if faults.is_empty() { h1 { "Verify a record" } }
        @else { div.notice.verdict.fail { h1 { "Not verified: this could not be matched to a record" } } }
        (faults.summary(site))
        p.lead { "Learn a record's name, and who has signed it here. Nothing is stored." }
        form method="post" action="/verify" enctype="multipart/form-data" novalidate {
            (faults.field("record", "Paste it", "JSON or Markdown, up to 1 MiB. Or just its name, or the address of its page.", textarea("record", pasted, 10, faults)))
            (faults.field("file", "Or upload it", "A file is used in place of pasted text.", html! {
                input #file type="file" name="file" aria-describedby="file-hint";
            }))
            p { button.primary { "Verify" } }
        }
    };
    site.page(&faults.title("Verify a record"), main)
}

pub fn result(site: &Site, Identified { name, given, presence }: &Identified) -> Markup {
    let uncovered = if let Given::Draft { uncovered } = given { &uncovered[..] } else { &[] };
    let (tone, title) = match presence {
        Presence::Here(details) => verdict(site, details, given),
        Presence::Erased => ("fail", "Not verified: this record was taken down"),
        Presence::Absent => ("fail", "Not verified: nobody has signed this record here"),
    };
    let main = html! {
        div class={ "notice verdict " (tone) } {
            h1 { (title) }
            @if let Presence::Here(details) = presence { (signer_in_words(site, &details.backing)) }
        }
        @if let Presence::Here(details) = presence { (warnings(site, details)) }
        @if !uncovered.is_empty() {
            div.notice.warn {
                h2 { "Not covered by any signature" }
                p { "Anyone could have added or changed these parts of your file:" }
                ul { @for part in uncovered { li { (Text(part)) } } }
            }
        }
        dl.facts { dt { "Name" } dd { code { (name) } } }
        @match given {
            Given::Exact => {}
            Given::Draft { .. } => p.notice {
                "A name is the hash of a record's JSON. What you gave is not the exact bytes of that, as "
                "no Markdown file is, so this is the name that it would be published under."
            },
            Given::Name | Given::ForeignAddress => p.notice {
                "Only the name was looked up, so this is about the record that this commons holds. "
                "To check a copy that you have from elsewhere, paste its text."
            },
        }
        @match presence {
            Presence::Here(details) => {
                p.lead { a href=(parts::record_url(site, *name)) { (Text(&details.record.shown_title())) } }
                p { (badges::disputes(details.backing.tally)) (badges::verdicts(&details.backing)) }
                (signers(site, details))
                p {
                    "A signature shows who said it, not that it is true. All this is the server's word, "
                    "and the record's page shows how to "
                    a href={ (parts::record_url(site, *name)) "#check" } { "check it yourself" } "."
                }
            }
            Presence::Erased => p { a href=(parts::record_url(site, *name)) { "Its page gives the reason" } "." },
            Presence::Absent if matches!(given, Given::Name | Given::ForeignAddress) => {}
            Presence::Absent => p {
                "If you expected to find it, your copy differs: one changed character gives another name. "
                "A file that was synced has another name too, and " code { "cairn verify FILE" } " finds that."
            },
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

/// Who signed, and whether this commons knows them. A name alone says nothing.
fn signer_in_words(site: &Site, backing: &Backing) -> Markup {
    html! {
        p {
            "First signed by " (parts::signed_by(site, &backing.publisher, backing.author.as_ref())) ". "
            @if parts::is_known(&backing.publisher, backing.author()) { "This commons trusts that key." }
            @else if backing.trusted { "A signature that this commons trusts stands behind it." }
            @else if backing.publisher.revoked.or(backing.author().revoked).is_some() { "That key is revoked, and this commons does not trust it." }
            @else if backing.author().trusted { "This commons trusts its author, but not the key that signed." }
            @else { "This commons does not know that key. Anyone can make one and give it any name, so compare its fingerprint with one that you know." }
        }
    }
}

/// The gravest thing that is known, and its colour. Only a trusted record with nothing against it passes.
fn verdict(site: &Site, details: &RecordDetails, given: &Given) -> (&'static str, &'static str) {
    let backing = &details.backing;
    let keys = [&backing.publisher, backing.author()];
    let is_before_theft =
        |key: &Signer| key.stolen_since.is_some_and(|since| details.first.time < since);
    // A delegate is compromised with its author, whose theft then decides.
    let is_doubtful =
        |key: &&Signer| key.revoked.is_some() && !key.retired && !is_before_theft(key);
    match backing.standing {
        _ if backing.void.is_some() => ("fail", "Signed, but void"),
        Standing::Retracted { .. } => ("fail", "Signed, but retracted"),
        _ if keys.iter().any(is_doubtful) => ("fail", "Signed, but by a key that is revoked"),
        Standing::Superseded { .. } => ("warn", "Signed, but superseded"),
        _ if !backing.cautions().is_empty() => ("warn", "Signed, but contested"),
        _ if keys.into_iter().any(is_before_theft) => ("warn", "Signed before its key was stolen"),
        _ if keys.iter().any(|key| key.revoked.is_some() || key.banned.is_some()) => {
            ("warn", "Signed, but by a key that is no longer in use")
        }
        _ if keys
            .iter()
            .any(|key| !key.look_alikes.is_empty() || key.borrowed_fingerprint.is_some()) =>
        {
            ("warn", "Signed, but by a key whose name may mislead")
        }
        _ if !backing.trusted => ("warn", "Signed, but by a key that this commons does not know"),
        _ if matches!(given, Given::Draft { uncovered } if !uncovered.is_empty()) => {
            ("warn", "Verified, but your file holds more than was signed")
        }
        _ if matches!(given, Given::ForeignAddress) => {
            ("warn", "Signed here, but that address is another site's")
        }
        _ if matches!(site.freshness, Some(Freshness::Behind { .. })) => {
            ("warn", "Signed, but this mirror cannot tell whether it is current")
        }
        _ => ("pass", "Verified: signed by a trusted key, and current"),
    }
}
