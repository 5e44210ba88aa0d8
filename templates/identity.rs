//! A key's page: its profile, its fleet, and all that it signed.

use maud::{Markup, html};

use super::layout::{Site, url};
use super::listing::{next_page, results};
use super::parts::{self, Text};
use crate::commons::{Card, Portrait, Results};

/// A static copy has no list of what the key `signed`.
pub fn page(site: &Site, portrait: &Portrait, signed: Option<&Results>) -> Markup {
    let Portrait { card, profile, .. } = portrait;
    let (name, key) = (card.name.as_deref().unwrap_or("Unnamed key"), card.key.to_string());
    let field = |name| profile.as_ref().and_then(|profile| profile.get(name));
    let main = html! {
        p.kind { "Identity" }
        h1 { bdi { (Text(name)) } " " code { (card.key.fingerprint()) } (parts::marks(card)) }
        (warnings(site, card))
        @if let Some(summary) = field("summary") { p.lead { (Text(summary)) } }
        dl.facts {
            dt { "Key" } dd { code { (key) } }
            @if let Some(address) = field("url") { dt { "Web page" } dd { (parts::web_link(address)) } }
            @if let Some((parent, vouches)) = &portrait.parent {
                dt { "Parent" }
                dd {
                    (parts::signer(site, parent)) " "
                    @if *vouches { span.badge.pass { "vouches for this key" } }
                    @else { span.badge.warn { "only a claim" } }
                }
            }
            (cards(site, "Vouched for by", &portrait.vouchers))
            (cards(site, "Vouches for", &portrait.members))
            @if let Some(profile) = profile {
                dt { "Profile" }
                dd { a href=(parts::record_url(site, profile.name())) { code { (profile.name()) } } }
            }
        }
        @if let Some(signed) = signed {
            (actions(site, portrait, &key))
            h2 { "Signed by this key" }
            @if signed.results.is_empty() { p { "Nothing yet." } }
            (results(site, &signed.results, 3))
            (next_page(&format!("/id/{key}"), std::iter::empty(), signed))
        }
    };
    site.page(&format!("{name} {}", card.key.fingerprint()), main)
}

fn warnings(site: &Site, card: &Card) -> Markup {
    html! {
        @if let Some(revocation) = card.revoked {
            p.notice.fail {
                "This key was " a href=(parts::record_url(site, revocation)) { "revoked" }
                " and can sign nothing new. What it signed before stays here."
            }
        }
        @if let Some(earlier) = card.resembles {
            p.notice.warn {
                "An earlier key, " a href={ (site.root) "/id/" (earlier) } { code { (earlier.fingerprint()) } }
                ", has gone by a name that looks like this one. Compare the fingerprints."
            }
        }
        @if card.hosted {
            p.notice { "A server has handled this key, so its operator could have signed with it." }
        }
    }
}

fn cards(site: &Site, label: &str, cards: &[Card]) -> Markup {
    html! {
        @if !cards.is_empty() {
            dt { (label) }
            dd { ul.plain { @for card in cards { li { (parts::signer(site, card)) } } } }
        }
    }
}

fn actions(site: &Site, portrait: &Portrait, key: &str) -> Markup {
    let about = |path| site.form_url(&url(path, [("subject", key)]));
    html! {
        p.actions {
            a.button href=(url("/records", [("fleet", key)])) { "Lessons from this fleet" } " "
            a.button href=(about("/publish/vouch")) { "Vouch" } " "
            @if let Some(profile) = &portrait.profile {
                a.button href={ (site.form_url("/publish/profile?revise=")) (profile.name()) } { "Update profile" } " "
            }
            a.button href=(about("/publish/revocation")) { "Revoke" }
        }
    }
}
