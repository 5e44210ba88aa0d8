//! Where a form leads once its record is durable.

use maud::{Markup, html};

use super::layout::{Site, url};
use super::parts;
use crate::commons::{EntryStatus, Linked};
use crate::record::Kind;
use crate::wire::Standing;

pub fn page(site: &Site, entry_status: &EntryStatus, replayed: bool) -> Markup {
    let EntryStatus { entry, signer, record, .. } = entry_status;
    let title = match record {
        Linked::Erased(_) => "Published, and since taken down",
        _ if replayed => "Already published: nothing changed",
        _ => "Published",
    };
    let caveats = caveats(site, entry_status);
    let main = html! {
        p.kind { "Receipt for entry " (entry.index) }
        h1 { (title) }
        @if matches!(record, Linked::Here(_)) {
            p.notice.pass[caveats.0.is_empty()] {
                @if replayed { "This key had signed this record before, so here is the first receipt again." }
                @else { "The record is on disk and in the log. Sending it again gives this same receipt." }
            }
        }
        (caveats)
        dl.facts {
            dt { "Record" } dd { (parts::linked(site, record)) }
            dt { "Name" } dd { code { (entry.name) } }
            dt { "Signer" } dd { (parts::signed_by(site, signer, None)) br; code { (entry.signer) } }
            dt { "Time" } dd { time { (entry.time) } }
        }
        p.actions {
            @if entry.known_kind() == Some(Kind::Profile) {
                (site.form_link("/publish", "Publish a lesson", Some("button primary"))) " "
                a.button href=(parts::key_url(site, entry.signer)) { "This key's page" }
            } @else if matches!(record, Linked::Here(_)) {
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

/// Why the entry does less than its signer may think.
fn caveats(site: &Site, entry_status: &EntryStatus) -> Markup {
    let EntryStatus { entry, current, .. } = entry_status;
    let address = parts::record_url(site, entry.name);
    html! {
        @match &entry_status.record {
            Linked::Erased(_) => p.notice.fail {
                "A moderator has " a href=(address) { "erased this record" } ". Only its entry is left in the log."
            },
            Linked::Damaged(_) | Linked::Absent(_) => p.notice.fail {
                "The entry is in the log, but this server cannot read the record. Tell its operator."
            },
            Linked::Here(brief) => {
                @if brief.backing.void.is_some() {
                    p.notice.fail { "This signature is void, and counts for nothing." }
                } @else if matches!(brief.backing.standing, Standing::Retracted { .. }) {
                    p.notice.warn { "This signature has been retracted, and sending the record again does not undo that." }
                } @else if entry_status.is_replaced {
                    p.notice.warn {
                        "Its signer has since replaced this, and " strong { "the later one still stands" } ". "
                        (site.form_link(&going_back(entry_status), "Go back to this one", None))
                        " by publishing it as a new version."
                    }
                } @else if current.len() > 1 {
                    p.notice.warn {
                        "This lesson has forked: " a href={ (address) "/history" } { (current.len()) " versions are current" }
                        ". One that supersedes them all would join them."
                    }
                }
                @if entry_status.is_proposal {
                    p.notice.warn { "This revises another author's lesson, so it is only a proposal. Their version stays as it was." }
                }
            }
        }
    }
}

/// The form that says the same again, in place of whatever is current.
fn going_back(EntryStatus { entry, current, .. }: &EntryStatus) -> String {
    let name = entry.name.to_string();
    let current = current.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    let query = [("revise", name.as_str()), ("supersedes", &current)];
    url(&format!("/publish/{}", entry.kind), query.into_iter().filter(|(_, it)| !it.is_empty()))
}
