//! What the record itself says, laid out from its kind's field definitions.

use maud::{Markup, html};

use super::{links, reproduction, review, sql};
use crate::commons::{Facet, Linked, RecordDetails, SyncedFile};
use crate::record::field::{Field, Type};
use crate::record::synced::is_relative;
use crate::record::{Kind, Record, Span};
use crate::review::Review;
use crate::standing::Link;
use crate::templates::parts::{self, Text};
use crate::templates::{Site, markdown};

/// These have places of their own on the page.
const PLACED: [&str; 6] = ["format", "kind", "title", "summary", "body", "sources"];

/// A preview has no `details`, and so shows its links as bare names.
pub fn content(
    site: &Site,
    record: &Record,
    details: Option<&RecordDetails>,
    file: Option<&SyncedFile>,
    review: Option<&Review>,
) -> Markup {
    let is_trial = record.kind() == Some(Kind::Trial);
    let locate = |link: &str| match file {
        Some(file) if is_relative(link) => from_file(site, file, link),
        _ => site.locate(link),
    };
    let setting = markdown::Setting::body_under(record.title()).locating(&locate);
    html! {
        @if let Some(summary) = record.get("summary").filter(|_| !record.repeats_its_summary()) {
            p.lead { (markdown::summary(summary, &setting)) }
        }
        @if let Some(details) = details { (links::remedies(site, details)) }
        (facts(site, record, details))
        @if let Some(body) = record.get("body") {
            article.written.report[is_trial] aria-label="The author's text" { (markdown::render(body, &setting)) }
        }
        (sql::section(record))
        // On its own page, the trials come before these.
        @if details.is_none() { (reproduction::files(record)) }
        @if !record.list("sources").is_empty() {
            h2 { "Sources" }
            ul { @for source in record.list("sources") { li { (parts::web_link(source)) } } }
        }
        @if let Some(found) = review { (review::section(site, record, found)) }
    }
}

/// Where a synced file's relative link leads: to another file's lesson, or else into the repository.
fn from_file(site: &Site, file: &SyncedFile, link: &str) -> Option<String> {
    let Some((path, current)) = file.linked.get(link) else {
        return file.whereabouts.on_the_web(link).map(String::from);
    };
    let heading = link.split_once('#').map(|(_, it)| format!("#{}", markdown::id_for(it)));
    // A static copy's redirect would lose the heading, and its current versions are known.
    let page = if site.is_live() { path.address(file.author) } else { format!("/r/{current}") };
    Some(format!("{}{page}{}", site.root, heading.unwrap_or_default()))
}

fn facts(site: &Site, record: &Record, details: Option<&RecordDetails>) -> Markup {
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
    html! { @if !rows.0.is_empty() { dl.facts { (rows) } } }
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
            (Type::Key, Some(card), _) => { (parts::signer(site, card)) br; code { (card.key) } }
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
