//! A trial's report as a page that stands alone: its style is inside it, and it loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::parts::{self, Text};
use crate::trial::{Report, Scenario, Step, Worker};

const STYLE: &str = include_str!("../static/style.css");

pub fn page(name: &str, report: &Report) -> Markup {
    let class =
        match (report.verdict.passes(), report.warnings.is_empty() && report.waived.is_empty()) {
            (false, _) => "notice fail",
            (true, false) => "notice warn",
            (true, true) => "notice pass",
        };
    let shown = report.shown_scenario().map(|scenario| scenario.name);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (report.verdict) ": " (Text(name)) }
                style { (PreEscaped(STYLE)) }
            }
            body { main.report {
                p.kind { "Cairn trial" }
                h1 { (Text(name)) }
                p class=(class) { (Text(&report.headline())) }
                @if let Some(scenario) = report.shown_scenario() {
                    h2 { "The schedule" }
                    p { (scenario.caption()) }
                    (lanes(scenario))
                }
                @for remark in report.remarks() { p { (Text(&remark)) } }
                @if !report.lessons.is_empty() {
                    h2 { "Lessons on this cause" }
                    ul { @for lesson in &report.lessons {
                        li { (Text(&lesson.title)) br; span.meta { (parts::web_link(&lesson.address)) } }
                    } }
                }
                h2 { "Scenarios" }
                table {
                    tr { th { "Scenario" } th { "Verdict" } th { "Schedules" } }
                    @for scenario in &report.scenarios {
                        tr { td { (scenario.name) } td { (scenario.outcome()) } td { (scenario.tally()) } }
                    }
                }
                @for scenario in report.scenarios.iter().filter(|it| it.failures > 0 && Some(it.name) != shown) {
                    details { summary { (scenario.caption()) } (lanes(scenario)) }
                }
                @for output in report.output.iter().filter(|output| !output.text.is_empty()) {
                    details {
                        summary { "What worker " (format!("{:?}", output.worker)) " printed" }
                        (parts::code_block(&output.text))
                    }
                }
            } }
        }
    }
}

fn lanes(scenario: &Scenario) -> Markup {
    html! {
        div.scroll tabindex="0" { table {
            tr { th { "Worker A" } th { "Worker B" } }
            @for step in &scenario.schedule {
                tr { @for worker in Worker::BOTH { td { @if step.worker == worker { (cell(step)) } } } }
            }
        } }
    }
}

fn cell(step: &Step) -> Markup {
    html! {
        @if let Some(call) = &step.sql { code { (Text(call)) } " " }
        @if let Some(note) = &step.note { "(" (Text(note)) ")" }
        @if let Some(harm) = &step.harm { strong { "Here " (Text(harm)) "." } }
    }
}
