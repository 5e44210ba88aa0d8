//! A receipt, which says what came of an entry. It is green only if nothing needs a warning.

use maud::{Markup, html};

use super::layout::{Site, url};
use super::parts;
use crate::commons::{Caveat, EntryStatus, Linked, Subject};
use crate::record::Kind;

pub fn page(site: &Site, status: &EntryStatus, replayed: bool) -> Markup {
    let EntryStatus { entry, signer, record, caveats, .. } = status;
    let title = match record {
        Linked::Erased(_) => "Published, and since taken down",
        _ if replayed => "Already published: nothing changed",
        _ if !caveats.is_empty() => "Published, with a warning",
        _ => "Published",
    };
    let can_sign = signer.revoked.is_none() && signer.banned.is_none();
    let main = html! {
        p.kind { "Receipt for entry " (entry.index) }
        h1 { (title) }
        @if caveats.is_empty() { p.notice.pass { (effect(status)) } }
        @for caveat in caveats {
            @let is_grave = is_grave(caveat, status);
            p.notice.fail[is_grave].warn[!is_grave] { (caveat) " " (next_step(site, caveat, status)) }
        }
        dl.facts {
            (subjects(site, status))
            dt { "Record" } dd { (parts::linked(site, record)) }
            dt { "Name" } dd { code { (entry.name) } }
            dt { "Signer" } dd { (parts::signed_by(site, signer, None)) br; code { (entry.signer) } }
            dt { "Time" } dd { time { (entry.time) } }
        }
        p.actions {
            @if entry.known_kind() == Some(Kind::Profile) {
                @if can_sign { (site.form_link("/publish", "Publish a lesson", Some("button primary"))) " " }
                @else if site.hosted_keys { (site.form_link("/join", "Get a new key", Some("button primary"))) " " }
                a.button href=(parts::key_url(site, entry.signer)) { "This key's page" }
            } @else if matches!(record, Linked::Here(_)) {
                a.button.primary href=(parts::record_url(site, entry.name)) { "Read the record" }
            }
        }
        h2 { "The receipt" }
        @if matches!(record, Linked::Here(_)) {
            p {
                @if replayed { "This key had signed this record before, so here is the first receipt again." }
                @else { "The record is on disk and in the log. Sending it again gives this same receipt." }
            }
        }
        p {
            "These bytes are the entry in " a href="/log" { "the log" } ", and "
            a href={ "/log/proof/" (entry.index) } { "this proof" } " shows it."
        }
        (parts::preformatted(&entry.to_json()))
    };
    site.page(title, main)
}

/// What an entry that has no caveats does.
fn effect(EntryStatus { entry, signer, record, subjects, .. }: &EntryStatus) -> Markup {
    let author = signer.delegate_of.unwrap_or(signer.key);
    let is_cosigned = matches!(record, Linked::Here(it) if it.backing.author().key != author);
    let key = subjects.iter().find_map(|subject| match subject {
        Subject::Key(key) => Some(key),
        Subject::Record(_) => None,
    });
    let withdrawn = match subjects.first() {
        Some(Subject::Record(Linked::Here(brief))) => Kind::from_word(&brief.kind),
        _ => None,
    };
    html! {
        @match entry.known_kind() {
            Some(Kind::DedupSchema | Kind::Postmortem) if is_cosigned => "This adds a signature to a lesson that another author published first. It stays theirs to revise or retract.",
            Some(Kind::DedupSchema | Kind::Postmortem) => "The lesson is current, and searches find it.",
            Some(Kind::Profile) => "The key is declared, and this is its profile.",
            Some(Kind::Attestation | Kind::Trial) if signer.trusted => "The verdict is counted, as a trusted key's.",
            Some(Kind::Attestation | Kind::Trial) => "The verdict is shown, as the claim of a key that this commons does not know.",
            Some(Kind::Reproduction) => "The reproduction is listed on its lesson's page.",
            Some(Kind::Retraction) => @match withdrawn {
                Some(Kind::Ban) => "The ban is lifted.",
                Some(kind) if kind.is_lesson() => "The lesson is retracted, and no version of it is current.",
                _ => "The signature is withdrawn, and no longer counts.",
            },
            Some(Kind::Vouch) => "The key is in the signer's fleet.",
            Some(Kind::Delegation) if key.is_some_and(|key| key.first_seen.is_some()) => "The key can sign for the signer until the delegation ends.",
            Some(Kind::Delegation) => "The key can sign for the signer once its first profile has named the signer as its parent.",
            Some(Kind::Revocation) => {
                "The key is revoked, and can sign nothing new. "
                @if let Some(since) = key.and_then(|key| key.stolen_since) { "What it signed from " time { (since) } " on is void." }
                @else { "What it signed before stays here." }
                @if let Some(heir) = key.and_then(|key| key.successors.first()) {
                    " The key " code { (heir.fingerprint()) } " can revise and retract its lessons."
                }
            }
            Some(Kind::Takedown) => "The record's text is erased, and cannot be published here again.",
            Some(Kind::Ban) => "The key is banned. All that it and its delegates have signed is void.",
            None => {}
        }
    }
}

fn subjects(site: &Site, EntryStatus { entry, subjects, .. }: &EntryStatus) -> Markup {
    let first = match entry.known_kind() {
        Some(Kind::Retraction) => "Withdrawn",
        Some(Kind::Revocation) => "Revoked",
        Some(Kind::Takedown) => "Erased",
        _ => "About",
    };
    html! {
        @for (label, subject) in [first, "Which was about"].into_iter().zip(subjects) {
            dt { (label) }
            dd {
                @match subject {
                    Subject::Record(linked) => (parts::linked(site, linked)),
                    Subject::Key(key) => { (parts::mentioned(site, key)) br; code { (key.key) } }
                }
            }
        }
    }
}

/// Whether the entry is of no use at all.
fn is_grave(caveat: &Caveat, status: &EntryStatus) -> bool {
    match caveat {
        Caveat::Erased | Caveat::Damaged | Caveat::Void(_) => true,
        Caveat::SignerRevoked => status.entry.known_kind() == Some(Kind::Profile),
        _ => false,
    }
}

fn next_step(site: &Site, caveat: &Caveat, status: &EntryStatus) -> Markup {
    let read = |name, label| html! { a href=(parts::record_url(site, name)) { (label) } };
    let own = status.entry.name;
    match (*caveat, status.subjects.first()) {
        (Caveat::Erased, _) => read(own, "See why"),
        (Caveat::Void(void), _) => read(void.by, "See why"),
        (Caveat::Retracted { by }, _) => read(by, "Read the retraction"),
        (Caveat::Replaced, _) if status.signer.revoked.is_none() => {
            site.form_link(&going_back(status), "Go back to this one", None)
        }
        (Caveat::Forked { .. }, _) => {
            html! { a href={ (parts::record_url(site, own)) "/history" } { "See its versions" } }
        }
        (
            Caveat::SubjectSuperseded { by: name }
            | Caveat::OtherVersionCurrent(name)
            | Caveat::OtherVersionReadable(name),
            _,
        ) => read(name, "Read that version"),
        (Caveat::OtherStatementStands(name), _) => read(name, "Read that statement"),
        (Caveat::NothingVoid { has_parent: true }, Some(Subject::Key(key))) => {
            super::identity::theft_form_link(site, key, None)
        }
        _ => Markup::default(),
    }
}

/// The form that says the same again, in place of whatever is current.
fn going_back(EntryStatus { entry, current, .. }: &EntryStatus) -> String {
    let name = entry.name.to_string();
    let current = current.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    let query = [("revise", name.as_str()), ("supersedes", &current)];
    url(&format!("/publish/{}", entry.kind), query.into_iter().filter(|(_, it)| !it.is_empty()))
}
