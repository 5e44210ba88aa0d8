//! What a record's page says when the key that signed it has been revoked since.

use maud::{Markup, html};

use crate::commons::RecordDetails;
use crate::log::Time;
use crate::record::Kind;
use crate::templates::{Site, parts};
use crate::wire::Signer;

pub fn notice(site: &Site, details: &RecordDetails) -> Markup {
    let (publisher, author) = (&details.backing.publisher, details.backing.author());
    let revoked = publisher.revoked.or(author.revoked).filter(|_| details.backing.void.is_none());
    let Some(revocation) = revoked else { return html! {} };
    let link = |words: &str| html! { a href=(parts::record_url(site, revocation)) { (words) } };
    let stolen = stolen_later([publisher, author], details.first.time);
    let is_lesson = details.record.kind().is_some_and(Kind::is_lesson);
    html! {
        p.notice.fail[stolen.is_none() && !publisher.retired] {
            @if let Some(since) = stolen {
                "This was signed before the theft of its key, which its parent dates to "
                time { (since) } ". The key has been " (link("revoked")) "."
            } @else {
                @if publisher.compromised { "Someone else may have held the key that first signed this, which has been " }
                @else { "The key that first signed this has since been " }
                (link(if publisher.retired { "retired" } else { "revoked" })) "."
            }
            @if let Some(heir) = author.successors.last().filter(|_| is_lesson) {
                " Its lessons were handed to " (parts::key_link(site, *heir)) "."
            }
        }
    }
}

/// When these keys were stolen, if every theft has a time and each is after the signature.
fn stolen_later(keys: [&Signer; 2], signed: Time) -> Option<Time> {
    let was_safe = |key: &Signer| match key.stolen_since {
        Some(since) => signed < since,
        None => !key.compromised || key.revoked.is_none() || key.retired,
    };
    let earliest = keys.iter().filter_map(|key| key.stolen_since).min();
    earliest.filter(|_| keys.into_iter().all(was_safe))
}
