//! How a lesson has fared, in a few words each. Bad news comes first, and only trust earns a colour.

use maud::{Markup, html};

use super::text::{self, Text};
use crate::record::visible::shorten;
use crate::review::Outcome;
use crate::wire::{Backing, Brief, Tally};

/// For a list.
pub fn of(brief: &Brief) -> Markup {
    html! {
        (disputes(brief.backing.tally)) (verdicts(&brief.backing)) (reproductions(brief.reproductions, false))
        @if let Some(outcome) = brief.review { (review(outcome, &brief.backing)) " " }
        (confirmations(brief.backing.tally))
    }
}

pub fn disputes(Tally { disputed, trusted, disputed_earlier, complete, .. }: Tally) -> Markup {
    html! {
        @if trusted.disputed > 0 { span.badge.fail { (trusted.disputed) " disputed" } " " }
        (claims(disputed - trusted.disputed, "disputed", complete))
        @if disputed_earlier > 0 { span.badge { (disputed_earlier) " disputed an earlier version" } " " }
    }
}

pub fn confirmations(Tally { confirmed, trusted, complete, .. }: Tally) -> Markup {
    html! {
        @if trusted.confirmed > 0 { span.badge.pass { (trusted.confirmed) " confirmed" } " " }
        (claims(confirmed - trusted.confirmed, "confirmed", complete))
    }
}

/// Every verdict among a schema's trials.
pub fn verdicts(backing: &Backing) -> Markup {
    let is_refuted = backing.verdicts.iter().any(|said| said.trusted && said.verdict != "once");
    html! {
        @for said in &backing.verdicts {
            @let held = passes(&said.verdict);
            @let is_qualified = said.warning || said.older_suite || is_refuted || said.verdict != "once";
            span.badge.pass[said.trusted && held && !is_qualified].warn[said.trusted && held && is_qualified].fail[said.trusted && !held] {
                @if !said.trusted { "claimed: " }
                (Text(&in_brief(&said.verdict)))
                @if held && said.older_suite { ", in an older suite" }
                @if said.verdict == "once" && said.warning { ", with a warning" }
            }
            " "
        }
    }
}

/// It has no colour, since anyone can publish one, and their verdicts are not the lesson's.
pub fn reproductions(count: usize, has_more: bool) -> Markup {
    html! {
        @if count > 0 {
            span.badge { @if has_more { "over " } (text::count(count as u64, "reproduction", "reproductions")) } " "
        }
    }
}

/// One attestation's verdict.
pub fn attested(verdict: &str, is_trusted: bool) -> Markup {
    html! {
        span.badge.pass[is_trusted && verdict == "confirmed"].fail[is_trusted && verdict == "disputed"] {
            (Text(&shorten(verdict, 30)))
        }
    }
}

/// A review reads only what a schema declares, and a stranger can declare anything.
pub fn review(result: Outcome, backing: &Backing) -> Markup {
    match result {
        Outcome::Pass if !backing.trusted => {
            html! { span.badge { "review: " (result.in_words()) } }
        }
        _ => outcome("review: ", result),
    }
}

pub fn outcome(prefix: &str, outcome: Outcome) -> Markup {
    let class = match outcome {
        Outcome::Pass => "badge pass",
        Outcome::CannotTell => "badge",
        Outcome::Warn => "badge warn",
        Outcome::Fail => "badge fail",
    };
    html! { span class=(class) { (prefix) (outcome.in_words()) } }
}

pub fn passes(verdict: &str) -> bool {
    matches!(verdict, "once" | "as-promised")
}

fn in_brief(verdict: &str) -> String {
    match verdict {
        "once" => "effect happened once".into(),
        "as-promised" => "as promised, with conditions".into(),
        "duplicated" => "effect duplicated".into(),
        "lost" => "message lost".into(),
        "stuck" => "message stuck".into(),
        unknown => format!("verdict: {}", shorten(unknown, 30)),
    }
}

fn claims(count: u64, verdict: &str, are_all: bool) -> Markup {
    html! {
        @if count > 0 {
            span.badge { @if !are_all { "at least " } (count) " " (verdict) " by " (if count == 1 { "an unknown key" } else { "unknown keys" }) } " "
        }
    }
}
