//! Small pieces that many pages use.

use maud::{Markup, Render, html};

use super::Site;
use crate::commons::{Brief, Card, Linked, Standing};
use crate::log::Time;
use crate::record::visible::{shorten, visible};
use crate::record::{Kind, Name, is_web_address};
use crate::review::Outcome;

/// Strangers can put hundreds of names and titles on one page, so lists cut them short.
const NAME_SHOWN: usize = 48;
const TITLE_SHOWN: usize = 140;

/// Someone else's text: escaped, with its unseen characters spelled out.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        visible(self.0).render_to(buffer);
    }
}

/// A name never appears without its key's fingerprint.
pub fn signer(site: &Site, card: &Card) -> Markup {
    html! {
        span.signer {
            a href={ (site.root) "/id/" (card.key) } {
                @if let Some(name) = &card.name { bdi { (Text(&shorten(name, NAME_SHOWN))) } " " }
                code { (card.key.fingerprint()) }
            }
            (marks(card))
        }
    }
}

/// What a reader should know before trusting a key.
pub fn marks(card: &Card) -> Markup {
    html! {
        @if card.hosted { " " span.badge { "hosted key" } }
        @if card.revoked.is_some() { " " span.badge.fail { "revoked key" } }
        @if card.resembles.is_some() { " " span.badge.warn { "look-alike name" } }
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

pub fn title_link(site: &Site, brief: &Brief) -> Markup {
    html! {
        a href=(record_url(site, brief.name)) { bdi { (Text(&shorten(&brief.title, TITLE_SHOWN))) } }
    }
}

/// A record's title, and under it who stands behind it.
pub fn brief(site: &Site, brief: &Brief) -> Markup {
    html! { (title_link(site, brief)) " " (byline(site, brief)) }
}

pub fn byline(site: &Site, brief: &Brief) -> Markup {
    html! {
        span.meta {
            (Text(kind_label(&brief.kind))) " · " (day(brief.time))
            " · first signed by " (signer(site, &brief.publisher))
            @if brief.signers > 1 { " and " (count(brief.signers - 1, "co-signer", "co-signers")) }
            (standing(site, brief.standing))
        }
    }
}

pub fn standing(site: &Site, standing: Standing) -> Markup {
    let (word, by) = match standing {
        Standing::Current => return Markup::default(),
        Standing::Superseded { by } => ("superseded", by),
        Standing::Retracted { by } => ("retracted", by),
    };
    html! { " " a.badge.warn href=(record_url(site, by)) { (word) } }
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

pub fn outcome_badge(prefix: &str, outcome: Outcome) -> Markup {
    let class = match outcome {
        Outcome::Pass => "badge pass",
        Outcome::CannotTell => "badge",
        Outcome::Warn => "badge warn",
        Outcome::Fail => "badge fail",
    };
    html! { span class=(class) { (prefix) (outcome.in_words()) } }
}

/// The verdict of a trial or an attestation.
pub fn verdict_badge(prefix: &str, verdict: &str) -> Markup {
    let held = matches!(verdict, "once" | "confirmed");
    html! { span.badge.pass[held].fail[!held] { (prefix) (Text(verdict)) } }
}

/// Text that keeps its line breaks. A parser drops a first one, unless `code` comes between.
pub fn preformatted(text: &str) -> Markup {
    html! { pre { code { (Text(text)) } } }
}

/// Commands or SQL, which scroll rather than wrap, so that each line stays one line.
pub fn code_block(lines: &str) -> Markup {
    html! { pre tabindex="0" { code { (Text(lines)) } } }
}

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
