//! A reproduction's own page, and the list of them on a lesson's.

use itertools::Itertools;
use maud::{Markup, html};

use super::paging::more;
use crate::commons::{List, RecordDetails};
use crate::record::reproduction::{MAX_FILES, PLAN_FILE, Reproduction};
use crate::record::{Name, Record};
use crate::templates::parts::{self, Text};
use crate::templates::{Site, badges};

/// Long lines wrap, so that nothing which a reader is about to run can hide beyond the edge.
pub fn files(record: &Record) -> Markup {
    let Some(reproduction) = Reproduction::of(record) else { return html! {} };
    html! {
        h2 #files { "Files" }
        @for file in reproduction.all().take(1 + MAX_FILES) {
            h3 { code { (Text(file.path)) } }
            @if file.text.is_empty() { p.meta { "This file is empty." } } @else { (parts::preformatted(file.text)) }
        }
        @if reproduction.files.len() > MAX_FILES { p.notice.warn { "It has more files than a reproduction may." } }
    }
}

/// What opens its trials.
pub fn how_to_run(site: &Site, name: Name, is_untried: bool) -> Markup {
    let (server, folder) =
        (site.base.as_ref().map(|base| format!(" --server {base}")), name.short());
    html! {
        p {
            @if is_untried { "Nobody has published a trial of these files. " }
            @else { "Each verdict is its signers' claim about these files, not this server's, and says nothing of the lesson's own design. " }
            "To see for yourself, fetch them:"
        }
        (parts::preformatted(&format!(
            "cairn get {name} --into {folder}{}",
            server.unwrap_or_default()
        )))
        p { "They would run with your rights, so read them first. Then:" }
        (parts::code_block(&format!("cairn trial {folder}/{PLAN_FILE}")))
    }
}

pub fn list(site: &Site, details: &RecordDetails) -> Markup {
    let page = &details.reproductions;
    let by_language =
        page.items.iter().sorted_by_key(|it| (!it.brief.backing.trusted, &it.language));
    html! {
        @if !page.is_empty() {
            h2 #reproductions { "Reproductions" }
            p { "Code that you can fetch and put on trial. Each verdict is about that code alone." }
            ul.briefs {
                @for found in by_language {
                    li {
                        (parts::title_link(site, &found.brief)) " " (badges::of(&found.brief))
                        @if found.brief.backing.verdicts.is_empty() { span.badge { "not tried" } " " }
                        @if let Some(version) = found.earlier_version {
                            a.badge href=(parts::record_url(site, version)) { "about an earlier version" }
                        }
                        (parts::byline(site, &found.brief))
                    }
                }
            }
            (more(site, details.name, List::Reproductions, page.next))
        }
    }
}
