//! What a person should know before signing: what the record bears on, and what cannot be undone.

use maud::{Markup, html};

use crate::commons::{DraftContext, Linked, Revised};
use crate::record::{Kind, Record};
use crate::templates::{Site, parts};
use crate::wire::{Reach, Standing};

/// The records and keys that a draft is about. It is on the form, and again on its preview.
pub fn context(site: &Site, kind: Kind, draft_context: &DraftContext, is_preview: bool) -> Markup {
    html! {
        @if let Some(subject) = &draft_context.subject { p.notice { "About " (parts::linked(site, subject)) } }
        @if let Some(Linked::Here(subject)) = &draft_context.subject {
            @if let Standing::Superseded { by } = subject.backing.standing {
                p.notice.warn {
                    "That is an old version, and " a href=(parts::record_url(site, by)) { "a later one" } " has replaced it."
                }
            }
        }
        @if let Some(key) = &draft_context.key {
            p.notice {
                @if kind == Kind::Profile {
                    "This updates the profile of " (parts::signer(site, key)) ", and only that key can sign it. "
                    "If it is not yours, " a href="/id" { "find your own page" } "."
                } @else {
                    "About the key of " (parts::signer(site, key))
                    @if kind == Kind::Revocation && key.revoked.is_some() {
                        ". It is revoked already. Its parent can sign this to say since when it was stolen, or to hand its lessons to a new key."
                    }
                }
            }
        }
        @for revised in &draft_context.revises { (revision(site, kind, revised, is_preview)) }
    }
}

fn revision(site: &Site, kind: Kind, revised: &Revised, is_preview: bool) -> Markup {
    html! {
        p.notice {
            "This is a revision of " (parts::linked(site, &revised.linked))
            @if let Linked::Here(earlier) = &revised.linked {
                " Signed by " (parts::signer(site, earlier.backing.author()))
                @for heir in &earlier.backing.author().successors { " or its successor " (parts::key_link(site, *heir)) }
                ", it replaces that version. "
                "Signed by anyone else, it only proposes a revision, and that version stays as it is."
            }
        }
        @if let Some(file) = &revised.synced_from {
            p.notice {
                "That lesson is synced from " code { (parts::Text(file)) } ". If it is yours, edit "
                "that file: the next sync supersedes a revision that is made here."
            }
        }
        @if let Some(current) = revised.rivals.first() {
            p.notice.warn {
                "Its author has " a href=(parts::record_url(site, *current)) { "another current version" }
                ", which this does not supersede, so publishing it would fork the lesson. "
                a href={ "/publish/" (kind) "?revise=" (current) } { "Revise the current version" }
                " instead, or add its name to Supersedes."
            }
        }
        // A form that was just filled from it has had no chance to differ.
        @if revised.is_unchanged && is_preview {
            p.notice.warn { "This revision changes nothing: it says just what that version says." }
        }
    }
}

/// If the commons holds this very record already.
pub fn already_here(site: &Site, held: &Linked) -> Markup {
    let link = |name| html! { a href=(parts::record_url(site, name)) { "This very record" } };
    html! {
        @match held {
            Linked::Absent(_) => {}
            Linked::Erased(name) => p.notice.fail { (link(*name)) " was taken down, and cannot be published again." },
            Linked::Damaged(_) => p.notice.warn { "This very record was published, and is damaged on this server. Tell its operator." },
            Linked::Here(brief) => @match (brief.backing.void, brief.backing.standing) {
                (None, Standing::Current | Standing::Unknown) => p.notice {
                    (link(brief.name)) " is already here. If you have not signed it, signing adds your "
                    "signature, and makes no copy."
                },
                (None, withdrawn) => p.notice.warn {
                    (link(brief.name)) " is already here, and its author has "
                    @if matches!(withdrawn, Standing::Retracted { .. }) { "retracted" } @else { "superseded" }
                    " it. "
                    @if Kind::from_word(&brief.kind).is_some_and(Kind::is_lesson) {
                        "Signing it does not bring it back, whoever signs: publish a changed version instead."
                    } @else {
                        "If that was you, signing it again changes nothing."
                    }
                },
                (Some(_), _) => p.notice.warn { (link(brief.name)) " is already here, but its signatures are void." },
            },
        }
    }
}

/// Beside the buttons that sign.
pub fn permanence(site: &Site, kind: Kind, draft_context: &DraftContext) -> Markup {
    let subject = html! {
        @match &draft_context.subject {
            Some(Linked::Here(brief)) => { "“" (parts::title_link(site, brief)) "”" }
            _ => "that record",
        }
    };
    let owner = html! { @if let Some(key) = &draft_context.key { (parts::signer(site, key)) } };
    html! {
        @match kind {
            Kind::Retraction => p.notice.warn {
                strong { "This is for good." } " You withdraw " (subject) ", and a retraction cannot be taken back."
            },
            Kind::Revocation => p.notice.warn {
                strong { "This is for good." } " The key of " (owner) " will never sign anything here again, "
                "and a revocation cannot be taken back."
            },
            Kind::Takedown => p.notice.warn {
                strong { "This is for good." } " The text of " (subject) " is erased here and on every "
                "mirror, and can never be published here again."
            },
            _ => p {
                "A published record is "
                @if site.is_private { "permanent, and all who can read this commons see it" } @else { "public and permanent" }
                ". It cannot be edited, but it can be "
                @match (kind.field("supersedes").is_some(), Kind::Retraction.subjects().contains(&kind)) {
                    (true, true) => "revised or retracted.",
                    (true, false) => "revised.",
                    (false, _) => "retracted.",
                }
            },
        }
    }
}

/// A form signs one record, so it cannot erase a schema's trials as the command does.
pub fn trials_left(takedown: &Record, reach: &Reach) -> Markup {
    let field = |name| takedown.get(name).unwrap_or_default();
    html! {
        @if !reach.trials.is_empty() {
            p {
                "It has " (parts::count(reach.trials.len() as u64, "trial", "trials")) " that may quote it. "
                "Such a trial is no longer shown or found, but stays in the log and its exports until it is taken down too. "
                "This command erases them all:"
            }
            (parts::preformatted(&format!("cairn takedown {} --reason {}", field("subject"), field("reason"))))
        }
    }
}
