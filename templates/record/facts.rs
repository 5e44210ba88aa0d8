//! A record's short fields as a table, laid out from its kind's definitions.

use itertools::Itertools;
use maud::{Markup, html};

use super::sql;
use crate::commons::{Facet, Linked, RecordDetails};
use crate::record::field::{Field, Type};
use crate::record::{Kind, Record, Span};
use crate::standing::Link;
use crate::templates::Site;
use crate::templates::parts::{self, Text};

/// These have places of their own on the page.
const PLACED: [&str; 6] = ["format", "kind", "title", "summary", "body", "sources"];

/// A lesson's are folded, unless they are all that it says. A preview folds nothing that is about
/// to be signed.
pub fn section(site: &Site, record: &Record, details: Option<&RecordDetails>) -> Markup {
    let is_fact = |field: &&Field| {
        let is_link = Link::ALL.map(Link::field).contains(&field.name) && details.is_some();
        let is_placed = PLACED.contains(&field.name)
            || matches!(field.holds, Type::Sql | Type::Plan | Type::Files)
            || is_link;
        !is_placed && !record.list(field.name).is_empty()
    };
    let defined = record.kind().into_iter().flat_map(|kind| kind.fields()).filter(is_fact);
    // A later release may have added fields, and a mirror holds them as given.
    let unknown = record.fields().filter(|(name, _)| {
        !PLACED.contains(name) && record.kind().and_then(|kind| kind.field(name)).is_none()
    });
    let rows = html! {
        @for field in defined {
            dt { (field.label) }
            dd {
                @let is_short = field.holds == Type::Label;
                @for (position, value) in record.list(field.name).iter().enumerate() {
                    @if position > 0 { @if is_short { ", " } @else { br; } }
                    (fact(site, field, value, details, record.kind() == Some(Kind::Reproduction)))
                }
            }
        }
        @for (name, value) in unknown { dt { (Text(name)) } dd { (Text(&value.items().join(", "))) } }
    };
    let says_more = record.get("body").is_some() || sql::is_in(record);
    let is_folded = details.is_some() && record.kind().is_some_and(Kind::is_lesson) && says_more;
    html! {
        @if rows.0.is_empty() {
        } @else if is_folded {
            details.fold { summary { "Facts " span.meta { (Text(&gist(record))) } } dl.facts { (rows) } }
        } @else {
            dl.facts { (rows) }
        }
    }
}

/// The few facts that stay in view when the rest are folded.
fn gist(record: &Record) -> String {
    let listed = ["gate", "causes"].into_iter().filter(|field| !record.list(field).is_empty());
    let listed = listed.map(|field| format!("{field}: {}", record.list(field).join(", ")));
    let kept = record.span("retention").map(|span| format!("keys kept: {}", span.in_words()));
    listed.chain(kept).join(" · ")
}

fn fact(
    site: &Site,
    field: &Field,
    value: &str,
    details: Option<&RecordDetails>,
    is_reproduction: bool,
) -> Markup {
    let facet = Facet::ALL.into_iter().find(|facet| facet.source().1 == field.name);
    let facet = facet.filter(|facet| *facet != Facet::Trial);
    let card =
        details.iter().flat_map(|details| &details.keys).find(|card| card.key.to_string() == value);
    let subject = details.and_then(|details| details.subject.as_ref());
    let file = details.and_then(|details| details.synced.as_ref());
    if let Some(file) = file.filter(|file| field.name == "synced_from" && file.has_address) {
        let address = file.whereabouts.path.address(file.author);
        return html! {
            a href={ (site.root) (address) } { (Text(value)) }
            span.meaning { ": this address always leads to the current version" }
        };
    }
    html! {
        @match (field.holds, card, subject) {
            (Type::Key, Some(card), _) => { (parts::mentioned(site, card)) br; code { (card.key) } }
            // The lesson's green marks would be taken for the reproduction's own.
            (Type::Name, _, Some(Linked::Here(lesson))) if is_reproduction => { (parts::title_link(site, lesson)) " " (parts::standing(site, lesson.backing.standing, lesson.backing.void)) }
            (Type::Name, _, Some(subject)) if field.name == "subject" => (parts::linked(site, subject)),
            (Type::Key | Type::Name, ..) => code { (Text(value)) },
            (Type::Url, ..) => (parts::web_link(value)),
            (Type::Duration, ..) => (Text(&Span::read(value).map_or(value.into(), Span::in_words))),
            _ => {
                @if let Some(facet) = facet { (site.filter(facet.parameter(), value, value)) }
                @else { (Text(value)) }
                @if let Some(meaning) = field.meaning(value) { span.meaning { ": " (meaning) } }
            }
        }
    }
}
