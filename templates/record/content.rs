//! What the record itself says, with what to do before the reasons for it.

use maud::{Markup, html};

use super::{facts, links, reproduction, review, sql};
use crate::commons::{RecordDetails, SyncedFile};
use crate::record::synced::is_relative;
use crate::record::{Kind, Record};
use crate::review::Review;
use crate::templates::parts;
use crate::templates::{Site, markdown};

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
        (facts::section(site, record, details))
        (sql::section(record, details.map(|details| &details.backing)))
        @if let Some(body) = record.get("body") {
            @if sql::is_in(record) { h2 { "The author's notes" } }
            article.written.report[is_trial] aria-label="The author's text" { (markdown::render(body, &setting)) }
        }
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
