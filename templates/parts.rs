//! Small pieces that many pages use.

use maud::{Markup, html};

use super::badges;
use super::layout::Site;
pub use super::text::{Text, count};
use crate::commons::Linked;
use crate::identity::Key;
use crate::log::Time;
use crate::record::visible::shorten;
use crate::record::{Kind, Name, is_web_address};
use crate::standing::COSIGNERS_COUNTED;
use crate::wire::{Brief, Signer, Standing, Void};

/// Strangers can put hundreds of names and titles on one page, so lists cut them short.
const NAME_SHOWN: usize = 48;
const TITLE_SHOWN: usize = 140;

pub const HOSTED: &str =
    "A server has handled this key, so its operator could have signed with it.";

/// A key with its name, its fingerprint and all its marks.
pub fn signer(site: &Site, signer: &Signer) -> Markup {
    html! { span.signer { (name_and_fingerprint(site, signer)) (marks(signer)) } }
}

/// A key that someone else has named, as a parent or a subject. Anyone can name any key, so this
/// never says "trusted".
pub fn mentioned(site: &Site, signer: &Signer) -> Markup {
    html! { span.signer { (name_and_fingerprint(site, signer)) (cautions(signer)) } }
}

/// A key that is not declared may have no page.
fn name_and_fingerprint(site: &Site, signer: &Signer) -> Markup {
    html! {
        @if signer.first_seen.is_some() {
            a href=(key_url(site, signer.key)) {
                @if let Some(name) = &signer.name { bdi { (Text(&shorten(name, NAME_SHOWN))) } " " }
                code { (signer.key.fingerprint()) }
            }
        } @else {
            code { (signer.key.fingerprint()) } " " span.badge { "undeclared key" }
        }
    }
}

/// Whose word it is, and through which delegate if through one. `author` may be the signer itself.
pub fn signed_by(site: &Site, by: &Signer, author: Option<&Signer>) -> Markup {
    html! {
        @match (author.filter(|author| author.key != by.key), by.delegate_of) {
            (Some(author), parent) if parent != Some(author.key) => { (signer(site, by)) ", then " (signer(site, author)) }
            (Some(author), _) => {
                @if by.trusted { (signer(site, author)) } @else { (mentioned(site, author)) }
                " through " span.signer { (key_link(site, by.key)) (marks(by)) }
            }
            (None, Some(author)) => { (signer(site, by)) " for " (key_link(site, author)) }
            (None, None) => (signer(site, by)),
        }
    }
}

/// Whether the author's name can be taken at its word. A delegate that may be in other hands does
/// not share its parent's trust.
pub fn is_known(by: &Signer, author: &Signer) -> bool {
    author.trusted && (by.trusted || by.delegate_of != Some(author.key))
}

/// The same in few words, for a row. Anyone can take any name, so only a trusted author's appears
/// without its fingerprint. A delegate is named only if something is wrong with it.
pub fn credit(site: &Site, by: &Signer, author: Option<&Signer>) -> Markup {
    let author = author.unwrap_or(by);
    let is_known = is_known(by, author);
    let is_delegate = by.delegate_of == Some(author.key);
    html! {
        @if by.key != author.key && !is_delegate { (mentioned(site, by)) ", then " }
        @if let Some(name) = author.name.as_ref().filter(|_| is_known) {
            a href=(key_url(site, author.key)) { bdi { (Text(&shorten(name, NAME_SHOWN))) } } (cautions(author))
        } @else {
            (mentioned(site, author))
            @if site.trusts_anyone && !author.trusted { " " span.badge { "unknown key" } }
        }
        @if let Some(parent) = author.delegate_of { " for " (key_link(site, parent)) }
        @if is_delegate && !by.retired && !cautions(by).0.is_empty() {
            " through " span.signer { (key_link(site, by.key)) (cautions(by)) }
        }
    }
}

pub fn key_link(site: &Site, key: Key) -> Markup {
    html! { a href=(key_url(site, key)) { code { (key.fingerprint()) } } }
}

pub fn key_url(site: &Site, key: Key) -> String {
    format!("{}/id/{key}", site.root)
}

/// What a reader should know before trusting a key.
pub fn marks(signer: &Signer) -> Markup {
    html! {
        @if signer.trusted && signer.delegate_of.is_none() { " " span.badge.pass { "trusted" } }
        @if signer.hosted { " " span.badge title=(HOSTED) { "hosted key" } }
        (cautions(signer))
    }
}

fn cautions(signer: &Signer) -> Markup {
    html! {
        @if signer.banned.is_some() { " " span.badge.fail { "banned key" } }
        @if signer.stolen_since.is_some() { " " span.badge.fail { "stolen key" } }
        @else if signer.compromised { " " span.badge.fail { "compromised key" } }
        @else if signer.retired { " " span.badge { "retired key" } }
        @else if signer.revoked.is_some() { " " span.badge.fail { "revoked key" } }
        @if let Some(seen) = signer.first_seen.filter(|_| !signer.look_alikes.is_empty()) {
            " " span.badge.warn { "look-alike name" } " " span.meta { "(first seen " (day(seen)) ")" }
        }
        @if signer.borrowed_fingerprint.is_some() { " " span.badge.warn { "another key's fingerprint" } }
    }
}

pub fn day(time: Time) -> Markup {
    html! { time datetime=(time) { (time.day()) } }
}

pub fn kind_label(word: &str) -> &str {
    Kind::from_word(word).map_or(word, |kind| kind.label())
}

pub fn record_url(site: &Site, name: Name) -> String {
    format!("{}/r/{name}", site.root)
}

pub fn diff_url(site: &Site, newer: Name, older: Name) -> String {
    format!("{}/diff/{older}", record_url(site, newer))
}

pub fn title_link(site: &Site, brief: &Brief) -> Markup {
    html! {
        a href=(record_url(site, brief.name)) { bdi { (Text(&shorten(&brief.title, TITLE_SHOWN))) } }
    }
}

/// A record's title, and under it how it has fared and who stands behind it.
pub fn brief(site: &Site, brief: &Brief) -> Markup {
    html! { (title_link(site, brief)) " " (badges::of(brief)) (byline(site, brief)) }
}

pub fn byline(site: &Site, brief: &Brief) -> Markup {
    let backing = &brief.backing;
    html! {
        span.meta {
            (Text(kind_label(&brief.kind))) " · "
            @if brief.occurred.is_some() { (occurred(brief)) } @else { "published " (day(brief.time)) }
            " · by " (credit(site, &backing.publisher, backing.author.as_ref()))
            @if backing.authors > 1 {
                " and " @if brief.signers > 1 + COSIGNERS_COUNTED as u64 { "at least " }
                (count(backing.authors - 1, "co-signer", "co-signers")) }
            (standing(site, backing.standing, backing.void))
        }
    }
}

/// When an incident began, which may be years before its postmortem came here.
pub fn occurred(brief: &Brief) -> Markup {
    html! { @if let Some(date) = &brief.occurred { "occurred " time { (Text(&shorten(date, 12))) } } }
}

pub fn standing(site: &Site, standing: Standing, void: Option<Void>) -> Markup {
    html! {
        @if let Some(void) = void { " " a.badge.fail href=(record_url(site, void.by)) { "void" } }
        @match standing {
            Standing::Superseded { by } => { " " a.badge.warn href=(record_url(site, by)) { "superseded" } }
            Standing::Retracted { by } => { " " a.badge.warn href=(record_url(site, by)) { "retracted" } }
            Standing::Current | Standing::Unknown => {}
        }
    }
}

pub fn linked(site: &Site, linked: &Linked) -> Markup {
    html! {
        @match linked {
            Linked::Here(here) => (brief(site, here)),
            Linked::Absent(name) => { code { (name) } " " span.meta { "Not in this commons." } }
            Linked::Damaged(name) => { code { (name) } " " span.meta { "Damaged on this server." } }
            Linked::Erased(name) => {
                a href=(record_url(site, *name)) { code { (name) } } " " span.meta { "Taken down." }
            }
        }
    }
}

/// Records are stored as given by mirrors and restores, so an address is checked where it is shown.
pub fn web_link(address: &str) -> Markup {
    html! {
        @if is_web_address(address) {
            a href=(address) rel="nofollow ugc" { (Text(address)) }
        } @else {
            (Text(address))
        }
    }
}

/// Text that keeps its line breaks. A parser drops a first one, unless `code` comes between.
pub fn preformatted(text: &str) -> Markup {
    html! { pre { code { (Text(text)) } } }
}

/// Commands or SQL, which scroll rather than wrap, so that each line stays one line.
pub fn code_block(lines: &str) -> Markup {
    html! { pre tabindex="0" { code { (Text(lines)) } } }
}
