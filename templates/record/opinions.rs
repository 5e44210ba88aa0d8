//! What other signers say of a lesson: attestations and trials.

use itertools::Itertools;
use maud::{Markup, html};

use super::{more, verdict};
use crate::commons::{Dossier, List, Tally, Trial};
use crate::record::visible::shorten;
use crate::templates::parts::{self, Text};
use crate::templates::{Site, markdown};

/// Failing schedules are shown for this many trials, and up to this many characters of each.
const REPORTS_SHOWN: usize = 4;
const REPORT_LENGTH: usize = 8_000;

pub fn at_a_glance(dossier: &Dossier) -> Markup {
    let Tally { confirmed, disputed, .. } = dossier.tally;
    let badges = html! {
        @if let Some(review) = &dossier.review {
            a href="#review" { (parts::outcome_badge("review: ", review.outcome)) } " "
        }
        @for (word, warned) in dossier.trials.items.iter().map(verdict::gist).unique() {
            a href="#trials" { (verdict::badge(word, warned)) } " "
        }
        @for (count, verdict) in [(confirmed, "confirmed"), (disputed, "disputed")] {
            @if count > 0 {
                a href="#attestations" { (parts::verdict_badge(&format!("{count} "), verdict)) } " "
            }
        }
    };
    html! { @if !badges.0.is_empty() { p.glance { (badges) } } }
}

pub fn attestations(site: &Site, dossier: &Dossier) -> Markup {
    let Dossier { attestations, tally, .. } = dossier;
    html! {
        @if !attestations.items.is_empty() || attestations.next.is_some() {
            h2 #attestations { "Attestations" }
            p {
                (tally.confirmed) " confirmed and " (tally.disputed) " disputed"
                @if !tally.complete { ", among the newest" }
                ". Keys cost nothing, so weigh who signed rather than how many."
            }
            ul.briefs {
                @for said in &attestations.items {
                    li {
                        (parts::verdict_badge("", &said.verdict)) " by " (parts::signer(site, &said.signer))
                        " on " a href=(parts::record_url(site, said.name)) { (parts::day(said.time)) }
                        @if let Some(note) = &said.note { blockquote { (Text(note)) } }
                    }
                }
            }
            (more(site, dossier.record.name(), List::Attestations, attestations.next))
        }
    }
}

pub fn trials(site: &Site, dossier: &Dossier) -> Markup {
    let Dossier { record, trials, .. } = dossier;
    let failures = trials.items.iter().filter(|trial| trial.verdict != "once");
    let reported: Vec<_> = failures.take(REPORTS_SHOWN).map(|trial| trial.name).collect();
    html! {
        @if record.get("sql_handler").is_some() || !trials.items.is_empty() {
            h2 #trials { "Trials" }
            p {
                "A trial runs this SQL with racing duplicates and crashes. "
                @if trials.items.is_empty() { "Nobody has published one yet. " }
                @else { "Each verdict is its signers' claim, not this server's. " }
                "To see for yourself:"
            }
            @let server = site.base.as_ref().map(|base| format!("--server {base} "));
            @let file = if site.is_live() { "" } else { ".json" };
            (parts::code_block(&format!("cairn trial {}{}{file}", server.unwrap_or_default(), record.name())))
            @for found in &trials.items { (trial(site, found, reported.contains(&found.name))) }
            (more(site, record.name(), List::Trials, trials.next))
        }
    }
}

fn trial(site: &Site, trial: &Trial, with_report: bool) -> Markup {
    html! {
        (verdict::heading(trial))
        p.meta {
            "Claimed by "
            @for card in &trial.signers { (parts::signer(site, card)) ", " }
            "in " a href=(parts::record_url(site, trial.name)) { "this report" } "."
        }
        @if let Some(report) = trial.record.get("body").filter(|_| with_report) {
            div.written.report { (markdown::render(&shorten(report, REPORT_LENGTH), 4)) }
        }
    }
}
