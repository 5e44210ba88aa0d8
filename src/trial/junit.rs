//! Reports as JUnit XML, which CI services display: a suite for each trial, a case for each scenario.

use maud::{Markup, html};

use super::render::Lanes;
use super::report::{Report, Scenario};
use crate::record::visible::visible;

/// Each trial's name, and its report or why it has none.
pub fn junit(trials: &[(String, Result<Report, String>)]) -> String {
    let suites =
        html! { testsuites { @for (name, result) in trials { (suite(&visible(name), result)) } } };
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", suites.into_string())
}

fn suite(name: &str, result: &Result<Report, String>) -> Markup {
    let report = match result {
        Ok(report) => report,
        Err(why) => {
            return html! {
                testsuite name=(name) tests="1" failures="0" errors="1" skipped="0" {
                    testcase classname=(name) name="trial" { error message="no verdict" { (visible(why)) } }
                }
            };
        }
    };
    let count = |is: fn(&&Scenario) -> bool| report.scenarios.iter().filter(is).count();
    html! {
        testsuite name=(name) tests=(report.scenarios.len()) failures=(count(|it| it.failures > 0))
            errors="0" skipped=(count(|it| it.skipped.is_some())) {
            @for scenario in &report.scenarios {
                testcase classname=(name) name=(scenario.name) {
                    @if let Some(why) = scenario.skipped { skipped message=(why) {} }
                    @if scenario.failures > 0 {
                        failure type=(scenario.outcome()) message={ (scenario.outcome()) ": " (scenario.tally()) } {
                            (visible(&Lanes(&scenario.schedule).to_string()))
                        }
                    }
                }
            }
            system-out { (visible(&report.to_string())) }
        }
    }
}
