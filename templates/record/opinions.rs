//! What other signers say of a lesson: attestations and trials.

use maud::{Markup, html};

use super::paging::more;
use super::{reproduction, verdict};
use crate::commons::{List, RecordDetails};
use crate::record::Kind;
use crate::record::visible::shorten;
use crate::templates::parts::{self, Text};
use crate::templates::{Site, badges, markdown};
use crate::wire::{Attestation, Crowd, Page, Trial};

/// Failing schedules are shown for this many trials, and up to this many characters of each.
const REPORTS_SHOWN: usize = 4;
const REPORT_LENGTH: usize = 8_000;

pub fn at_a_glance(details: &RecordDetails) -> Markup {
    let backing = &details.backing;
    let review = details.review.as_ref().map(|review| badges::review(review.outcome, backing));
    let trials = &details.trials.items;
    // A stranger's trial of this version must not hide that the trusted ones are of another.
    let only_trusted = trials.iter().any(|it| it.trusted);
    let mut counted = trials.iter().filter(|it| it.trusted || !only_trusted);
    let is_carried = !trials.is_empty() && counted.all(|it| it.earlier_version.is_some());
    let parts = [
        ("#attestations", badges::disputes(backing.tally)),
        ("#trials", badges::verdicts(backing)),
        ("#trials", html! { @if is_carried { span.badge { "tried on an earlier version" } } }),
        (
            "#reproductions",
            badges::reproductions(
                details.reproductions.items.len(),
                details.reproductions.next.is_some(),
            ),
        ),
        ("#review", review.unwrap_or_default()),
        ("#attestations", badges::confirmations(backing.tally)),
    ];
    let links = html! {
        @for (place, badges) in parts.iter().filter(|(_, badges)| !badges.0.is_empty()) { a href=(place) { (badges) } " " }
    };
    html! { @if !links.0.is_empty() { p.glance { (links) } } }
}

pub fn attestations(site: &Site, details: &RecordDetails) -> Markup {
    let (own, earlier, tally) =
        (&details.attestations, &details.earlier_disputes, details.backing.tally);
    html! {
        @if !own.is_empty() || !earlier.is_empty() { h2 #attestations { "Attestations" } }
        @if !earlier.is_empty() {
            h3 #earlier_disputes { "Disputes of earlier versions" }
            p { "Its author has revised this since. That may or may not have answered them." }
            (said(site, details, List::EarlierDisputes, earlier))
            @if !own.is_empty() { h3 { "This version" } }
        }
        @if !own.is_empty() {
            p {
                (tally.disputed) " disputed and " (tally.confirmed) " confirmed, one for each author. "
                @if !tally.complete { "Besides the trusted, only the latest authors are counted. " }
                "Keys cost nothing, so weigh who signed rather than how many."
            }
            @for crowd in &details.unknown_keys { p.meta { (claim(site, details, crowd)) } }
            (said(site, details, List::Attestations, own))
        }
    }
}

fn claim(site: &Site, details: &RecordDetails, crowd: &Crowd) -> Markup {
    let [oldest, newest] = crowd.first_seen;
    let parent = crowd.shared_parent.and_then(|shared| {
        details
            .keys
            .iter()
            .find(|signer| signer.key == shared.key)
            .map(|signer| (shared.children, signer))
    });
    html! {
        "“" (crowd.verdict) "” is a claim by " (parts::count(crowd.keys, "unknown key", "unknown keys")) ", first seen "
        @if oldest.day().to_string() == newest.day().to_string() { "on " (parts::day(newest)) }
        @else { "between " (parts::day(oldest)) " and " (parts::day(newest)) }
        ". "
        @if crowd.new_keys > 0 { (parts::count(crowd.new_keys, "was", "were")) " less than a day old. " }
        @if let Some((children, parent)) = parent {
            (children) " name the same parent, " (parts::mentioned(site, parent)) ", which any key can do."
        }
    }
}

fn said(site: &Site, details: &RecordDetails, list: List, page: &Page<Attestation>) -> Markup {
    html! {
        ul.briefs {
            @for said in &page.items {
                li {
                    (badges::attested(&said.verdict, said.trusted))
                    " by " (parts::credit(site, &said.signer, said.author.as_ref()))
                    " on " a href=(parts::record_url(site, said.name)) { (parts::day(said.time)) }
                    @if let Some(version) = said.earlier_version {
                        ", of " a href=(parts::record_url(site, version)) { "version " (version.short()) }
                    }
                    @if let Some(note) = &said.note { blockquote { (Text(note)) } }
                }
            }
        }
        (more(site, details.name, list, page.next))
    }
}

pub fn trials(site: &Site, details: &RecordDetails) -> Markup {
    let (record, trials) = (&details.record, &details.trials);
    let is_runnable = record.get("sql_handler").is_some();
    let is_code = record.kind() == Some(Kind::Reproduction);
    html! {
        @if is_runnable || is_code || !trials.is_empty() {
            h2 #trials { "Trials" }
            @if is_code {
                (reproduction::how_to_run(site, record.name(), trials.is_empty()))
            } @else {
                p {
                    "A trial runs a design with racing duplicates and crashes. "
                    @if trials.is_empty() { "Nobody has published one yet. " }
                    @else { "Each verdict is its signers' claim, not this server's. The worst come first. " }
                    @if is_runnable { "To see for yourself:" } @else { "This schema has no SQL, so nobody can repeat them from it." }
                }
            }
            @if is_runnable {
                @let server = site.base.as_ref().map(|base| format!("--server {base} "));
                @let file = if site.is_live() { "" } else { ".json" };
                (parts::code_block(&format!("cairn trial {}{}{file}", server.unwrap_or_default(), record.name())))
            }
            @for (place, found) in trials.items.iter().enumerate() {
                (verdict::heading(found, !is_code))
                (trial(site, found, place < REPORTS_SHOWN && !badges::passes(&found.verdict)))
            }
            (more(site, record.name(), List::Trials, trials.next))
        }
    }
}

fn trial(site: &Site, trial: &Trial, with_report: bool) -> Markup {
    let report =
        trial.record.as_ref().and_then(|record| record.get("body")).filter(|_| with_report);
    html! {
        p.meta {
            "Claimed by "
            @for signer in &trial.signers { (parts::credit(site, signer, None)) ", " }
            "in " a href=(parts::record_url(site, trial.name)) { "this report" } "."
            @if let Some(version) = trial.earlier_version {
                " It tried " a href=(parts::record_url(site, version)) { "version " (version.short()) }
                ". Nothing that a trial reads has changed since."
            }
        }
        @if let Some(report) = report {
            div.written.report { (markdown::render(&shorten(report, REPORT_LENGTH), &markdown::Setting::excerpt(4).locating(&|link| site.locate(link)))) }
        }
    }
}
