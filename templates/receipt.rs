//! Where a form leads once its record is durable.

use maud::{Markup, html};

use super::layout::Site;
use super::parts;
use crate::commons::Linked;
use crate::log::Entry;
use crate::record::Kind;
use crate::wire::Signer;

pub fn page(
    site: &Site,
    entry: &Entry,
    signer: &Signer,
    record: &Linked,
    replayed: bool,
) -> Markup {
    let title = if replayed { "Already published: nothing changed" } else { "Published" };
    let main = html! {
        p.kind { "Receipt for entry " (entry.index) }
        h1 { (title) }
        p.notice.pass {
            @if replayed { "This key had signed this record before, so here is the first receipt again." }
            @else { "The record is on disk and in the log. Sending it again gives this same receipt." }
        }
        dl.facts {
            dt { "Record" } dd { (parts::linked(site, record)) }
            dt { "Name" } dd { code { (entry.name) } }
            dt { "Signer" } dd { (parts::signed_by(site, signer, None)) br; code { (entry.signer) } }
            dt { "Time" } dd { time { (entry.time) } }
        }
        p.actions {
            @if entry.known_kind() == Some(Kind::Profile) {
                a.button.primary href=(site.form_url("/publish")) { "Publish a lesson" }
            } @else {
                a.button.primary href=(parts::record_url(site, entry.name)) { "Read the record" }
            }
        }
        h2 { "The receipt" }
        p {
            "These bytes are the entry in " a href="/log" { "the log" } ", and "
            a href={ "/log/proof/" (entry.index) } { "this proof" } " shows it."
        }
        (parts::preformatted(&entry.to_json()))
    };
    site.page(title, main)
}
