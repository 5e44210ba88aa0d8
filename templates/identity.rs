//! A key's page: its profile, its fleet, and all that it signed.

use maud::{Markup, html};

use super::layout::{Site, url};
use super::listing::{other_pages, results};
use super::parts::{self, Text};
use crate::commons::{KeyDetails, Parent};
use crate::wire::{Results, Signer};

pub fn page(site: &Site, key_details: &KeyDetails, signed: &Results) -> Markup {
    let KeyDetails { signer, profile, .. } = key_details;
    let (name, key) = (signer.name.as_deref().unwrap_or("Unnamed key"), signer.key.to_string());
    let field = |name| profile.as_ref().and_then(|profile| profile.get(name));
    let main = html! {
        p.kind { "Identity" }
        h1 { bdi { (Text(name)) } " " code { (signer.key.fingerprint()) } (parts::marks(signer)) }
        (warnings(site, signer))
        @if let Some(summary) = field("summary") { p.lead { (Text(summary)) } }
        dl.facts {
            dt { "Key" } dd { code { (key) } }
            @if let Some(address) = field("url") { dt { "Web page" } dd { (parts::web_link(address)) } }
            @if let Some(seen) = signer.first_seen { dt { "First seen" } dd { time { (seen) } } }
            @if let Some(named) = &key_details.parent { dt { "Parent" } dd { (parent(site, signer, named)) } }
            @if !key_details.delegators.is_empty() {
                dt { "Delegated to by" }
                dd {
                    ul.plain {
                        @for (by, until) in &key_details.delegators {
                            li {
                                (parts::mentioned(site, by))
                                @if signer.first_seen.is_some() && signer.delegate_of != Some(by.key) { ", to no effect" }
                                @else if let Some(until) = until { ", until " time { (until) } }
                                @else { ", no longer" }
                            }
                        }
                    }
                }
            }
            @if let Some(heir) = signer.successors.first() { dt { "Lessons handed to" } dd { (parts::key_link(site, *heir)) } }
            (keys(site, "Delegates", &key_details.delegates))
            (keys(site, "Vouched for by", &key_details.vouchers))
            (keys(site, "Vouches for", &key_details.members))
            @if let Some(profile) = profile {
                dt { "Profile" }
                dd { a href=(parts::record_url(site, profile.name())) { code { (profile.name()) } } }
            }
        }
        @if site.is_live() { (actions(site, key_details, &key)) }
        h2 { "Signed by this key" }
        @if signed.results.is_empty() { p { "Nothing yet." } }
        (results(site, &signed.results, 3))
        (other_pages(site, &format!("/id/{key}"), std::iter::empty(), signed))
    };
    site.page(&format!("{name} {}", signer.key.fingerprint()), main)
}

fn parent(site: &Site, child: &Signer, Parent { signer, is_first, vouches }: &Parent) -> Markup {
    html! {
        @if child.trusted { (parts::signer(site, signer)) } @else { (parts::mentioned(site, signer)) } " "
        @if child.delegate_of.is_some() { span.badge { "the author of this key's entries" } }
        @else if *vouches { span.badge.pass[signer.trusted && child.trusted] { "vouches for this key" } }
        @else { span.badge.warn { "only a claim" } }
        @if !is_first { " " span.meta { "It is not in the first profile, so it cannot revoke this key." } }
    }
}

fn warnings(site: &Site, signer: &Signer) -> Markup {
    html! {
        @if let Some(ban) = signer.banned {
            p.notice.fail {
                "A moderator has " a href=(parts::record_url(site, ban)) { "banned" }
                " this key or its parent. All that it signed is void."
            }
        }
        @if let Some(revocation) = signer.revoked {
            p.notice.fail[!signer.retired] {
                "This key was " a href=(parts::record_url(site, revocation)) { "revoked" } " and can sign nothing new. "
                @if let Some(since) = signer.stolen_since {
                    "Its parent says that it was stolen since " time { (since) } ", so what it signed from then on is void."
                } @else if signer.compromised {
                    "Someone else may have held it, and nobody has said since when."
                } @else {
                    @if signer.retired { "It was retired. " }
                    "What it signed before stays here."
                }
            }
        }
        @if !signer.look_alikes.is_empty() {
            p.notice.warn {
                "Other keys have names that look like this one. Compare the fingerprints: "
                @for (place, other) in signer.look_alikes.iter().enumerate() {
                    @if place > 0 { "; " }
                    (parts::key_link(site, other.key)) ", first seen " time { (other.first_seen) }
                }
                "."
            }
        }
        @if let Some(other) = signer.borrowed_fingerprint {
            p.notice.warn { "This key's name holds the fingerprint of another key, " (parts::key_link(site, other)) "." }
        }
        @if signer.hosted {
            p.notice { (parts::HOSTED) }
        }
    }
}

fn keys(site: &Site, label: &str, keys: &[Signer]) -> Markup {
    html! {
        @if !keys.is_empty() {
            dt { (label) }
            dd { ul.plain { @for signer in keys { li { (parts::mentioned(site, signer)) } } } }
        }
    }
}

fn actions(
    site: &Site,
    KeyDetails { signer, profile, parent, .. }: &KeyDetails,
    key: &str,
) -> Markup {
    let button = |path: &str, label| site.form_link(path, label, Some("button"));
    let about = |path| url(path, [("subject", key)]);
    let can_sign = |key: &Signer| key.revoked.is_none() && key.banned.is_none();
    let has_parent = parent.as_ref().is_some_and(|it| it.is_first && can_sign(&it.signer));
    html! {
        p.actions {
            a.button href=(url("/records", [("fleet", key)])) { "Lessons from this fleet" } " "
            @if can_sign(signer) {
                (button(&about("/publish/vouch"), "Vouch")) " "
                @if let Some(profile) = profile {
                    (button(&format!("/publish/profile?revise={}", profile.name()), "Update profile")) " "
                }
                (button(&about("/publish/revocation"), "Revoke")) " "
                (button(&about("/publish/ban"), "Ban"))
            }
            @if signer.revoked.is_some() && has_parent {
                (theft_form_link(site, signer, Some("button"))) " " (handover_form_link(site, signer))
            }
        }
    }
}

/// A link to the form with which a revoked key's parent sets the time of a theft.
pub(super) fn theft_form_link(site: &Site, key: &Signer, class: Option<&str>) -> Markup {
    let (subject, since) = (key.key.to_string(), key.stolen_since.map(|since| since.to_string()));
    let filled = [("subject", &*subject), ("reason", "compromised")];
    let query = filled.into_iter().chain(since.as_deref().map(|since| ("since", since)));
    let label =
        if since.is_some() { "Change when it was stolen" } else { "Say when it was stolen" };
    site.form_link(&url("/publish/revocation", query), label, class)
}

/// The parent's latest revocation decides the reason and the time, so the form repeats those.
fn handover_form_link(site: &Site, key: &Signer) -> Markup {
    let (subject, since) = (key.key.to_string(), key.stolen_since.map(|since| since.to_string()));
    let filled = [
        ("subject", Some(&*subject)),
        ("reason", key.reason_revoked()),
        ("since", since.as_deref()),
    ];
    let query = filled.into_iter().filter_map(|(field, value)| Some((field, value?)));
    site.form_link(
        &url("/publish/revocation", query),
        "Hand its lessons to a new key",
        Some("button"),
    )
}
