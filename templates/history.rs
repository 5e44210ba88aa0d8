//! A record's revisions, and what changed between two of them.

use std::time::{Duration, Instant};

use itertools::Itertools;
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::layout::Site;
use super::parts::{self, Text};
use crate::commons::{History, Linked, Version};
use crate::record::Record;

/// Past this, a diff is still correct, though no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(100);
const CONTEXT_LINES: usize = 3;

pub fn page(site: &Site, record: &Record, History { current, versions }: &History) -> Markup {
    let main = html! {
        p.kind { "History" }
        h1 { (Text(&record.shown_title())) }
        h2 { "Current" }
        @match current.len() {
            0 => p { "No version is." },
            1 => {},
            _ => p.notice.warn { "Its versions have forked. One that supersedes all of these would join them." },
        }
        ul.briefs { @for version in current { li { (parts::brief(site, version)) } } }
        h2 { "Every version" }
        p { "The versions that its author signed, newest first. Each keeps its own name and page." }
        ul.briefs {
            @for Version { linked, revises } in &versions.items {
                li {
                    (parts::linked(site, linked))
                    @if let Linked::Here(version) = linked {
                        @for older in revises {
                            " " a href=(parts::diff_url(site, version.name, *older)) { "What changed since " (older.short()) }
                        }
                    }
                }
            }
        }
        @if let Some(cursor) = versions.next {
            @if site.is_live() {
                p { a rel="next" href={ "/r/" (record.name()) "/history?cursor=" (cursor) } { "Older versions" } }
            } @else {
                p.meta { "There are older ones. Each version's page leads to the one before it." }
            }
        }
    };
    site.page(&format!("History of {}", record.shown_title()), main)
}

pub fn diff(site: &Site, older: &Record, newer: &Record) -> Markup {
    let deadline = Instant::now() + DIFF_TIME;
    let fields = older.fields().chain(newer.fields()).map(|(field, _)| field).sorted().dedup();
    let changed: Vec<_> = fields.filter(|field| older.list(field) != newer.list(field)).collect();
    let text =
        |record: &Record, field| record.list(field).iter().flat_map(|item| [item, "\n"]).join("");
    let link = |record: &Record| html! { a href=(parts::record_url(site, record.name())) { code { (record.name()) } } };
    let main = html! {
        p.kind { "What changed" }
        h1 { (Text(&newer.shown_title())) }
        dl.facts { dt { "From" } dd { (link(older)) } dt { "To" } dd { (link(newer)) } }
        @if changed.is_empty() { p { "Nothing: these are the same record." } }
        @for field in changed {
            h2 { (Text(newer.kind().and_then(|kind| kind.field(field)).map_or(field, |known| known.label))) }
            (lines(&text(older, field), &text(newer, field), deadline))
        }
    };
    site.page(&format!("Changes to {}", newer.shown_title()), main)
}

fn lines(older: &str, newer: &str, deadline: Instant) -> Markup {
    let diff = TextDiff::configure().deadline(deadline).diff_lines(older, newer);
    html! {
        pre.diff {
            @for (position, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
                @if position > 0 { "⋯\n" }
                @let runs = hunk.iter().flat_map(|op| diff.iter_changes(op)).chunk_by(|line| line.tag());
                @for (tag, run) in &runs {
                    @let run = html! { @for line in run { (tag) " " (Text(line.value())) } };
                    @match tag {
                        ChangeTag::Delete => del { (run) },
                        ChangeTag::Insert => ins { (run) },
                        ChangeTag::Equal => (run),
                    }
                }
            }
        }
    }
}
