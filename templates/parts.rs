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

/// A name never appears without its key's fingerprint. A key that is not declared may have no page.
pub fn signer(site: &Site, signer: &Signer) -> Markup {
    html! {
        span.signer {
            @if signer.first_seen.is_some() {
                a href=(key_url(site, signer.key)) {
                    @if let Some(name) = &signer.name { bdi { (Text(&shorten(name, NAME_SHOWN))) } " " }
                    code { (signer.key.fingerprint()) }
                }
            } @else {
                code { (signer.key.fingerprint()) } " " span.badge { "undeclared key" }
            }
            (marks(signer))
        }
    }
}

/// Whose word it is, and through which delegate if through one. `author` may be the signer itself.
pub fn signed_by(site: &Site, by: &Signer, author: Option<&Signer>) -> Markup {
    html! {
        @match (author.filter(|author| author.key != by.key), by.delegate_of) {
            (Some(author), parent) if parent != Some(author.key) => { (signer(site, by)) ", then " (signer(site, author)) }
            (Some(author), _) => { (signer(site, author)) " through " span.signer { (key_link(site, by.key)) (marks(by)) } }
            (None, Some(author)) => { (signer(site, by)) " for " (key_link(site, author)) }
            (None, None) => (signer(site, by)),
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
        @if signer.hosted { " " span.badge { "hosted key" } }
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
            (Text(kind_label(&brief.kind))) " · " (day(brief.time))
            " · first signed by " (signed_by(site, &backing.publisher, backing.author.as_ref()))
            @if backing.authors > 1 {
                " and " @if brief.signers > 1 + COSIGNERS_COUNTED as u64 { "at least " }
                (count(backing.authors - 1, "co-signer", "co-signers")) }
            (standing(site, backing.standing, backing.void))
        }
    }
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
