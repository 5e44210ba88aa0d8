//! Trials run on real databases. What needs the whole command is tested with the binary.

mod caveats;
mod clocks;
mod declared;
mod gates;
mod library;
mod postgres;
mod reports;
mod sqlite;
mod verdicts;

use std::sync::atomic::AtomicBool;

use super::{Design, Engine, Report, TrialError, run};
use crate::record::{Draft, Kind};

const SEEN: &str = "CREATE TABLE seen (scope text NOT NULL, k text NOT NULL, result text, at bigint, PRIMARY KEY (scope, k))";
const CLAIM: &str =
    "gate INSERT INTO seen VALUES (:scope, :key, :attempt, :now) ON CONFLICT DO NOTHING";
const CHECK: &str =
    "gate SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM seen WHERE scope = :scope AND k = :key)";
const NOTE: &str = "INSERT INTO seen VALUES (:scope, :key, :attempt, :now)";
/// Nothing but the handler stops a second row.
const SEEN_WITHOUT_KEY: &str = "CREATE TABLE seen (scope text, k text, result text, at bigint)";

/// Makes two tests of each `fn name(engine: &Engine)`.
macro_rules! on_both_engines {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(&crate::trial::Engine::Sqlite);
            }

            #[test]
            #[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
            fn postgres() {
                super::$test(&crate::trial::tests::server());
            }
        }
    )+};
}
use on_both_engines;

fn server() -> Engine {
    Engine::Postgres(std::env::var("CAIRN_TEST_POSTGRES").expect("CAIRN_TEST_POSTGRES"))
}

fn schema(setup: &str, handler: &str) -> Draft {
    Draft::new(Kind::DedupSchema)
        .with("title", "T")
        .with("key", "id")
        .with("scope", "tenant")
        .with("sql_setup", setup)
        .with("sql_handler", handler)
}

/// A sound handler, for tests that vary something else.
fn inbox() -> String {
    format!("BEGIN; {CLAIM}; effect; COMMIT")
}

fn try_on(engine: &Engine, draft: Draft) -> Result<Report, TrialError> {
    run(&Design::from_record(&draft.normalise().unwrap())?, engine, &AtomicBool::new(false))
}

#[track_caller]
fn report(engine: &Engine, draft: Draft) -> Report {
    try_on(engine, draft).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn expect(engine: &Engine, draft: Draft, verdict: &str) -> Report {
    let report = report(engine, draft);
    assert_eq!(report.verdict.to_string(), verdict, "\n{report}");
    report
}

#[track_caller]
fn expect_invalid(engine: &Engine, draft: Draft, words: &str) -> String {
    match try_on(engine, draft) {
        Err(TrialError::Invalid(why)) if why.contains(words) => why,
        other => panic!("expected an invalid trial that says {words:?}: {other:#?}"),
    }
}

fn scenario<'a>(report: &'a Report, name: &str) -> &'a super::report::Scenario {
    report.scenarios.iter().find(|scenario| scenario.name == name).unwrap()
}

fn failed_scenarios(report: &Report) -> Vec<&str> {
    let failed = report.scenarios.iter().filter(|scenario| scenario.failures > 0);
    failed.map(|scenario| scenario.name).collect()
}
