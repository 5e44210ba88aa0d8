//! Live trials of real handlers, on real drivers and services. `.ci/install.d/live` installs those.

use std::process::Command;

use serde_json::Value;

use crate::support::{Cli, Ran, binary, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a script with a PostgreSQL and a Redis of its own. In it, `$0` is the binary.
fn with_services(script: &str, cli: &Cli, variables: &[(&str, &str)]) -> Ran {
    let tables = r#"psql -q "$DATABASE_URL" -f "$HANDLERS/tables.sql""#;
    let mut command = Command::new(format!("{ROOT}/.ci/with-services"));
    let cairn = binary();
    for (name, _) in cairn.get_envs() {
        command.env_remove(name);
    }
    command.args(["sh", "-c", &format!("{tables} && {script}")]).arg(cairn.get_program());
    command.env("HANDLERS", format!("{ROOT}/tests/outside/live")).envs(variables.iter().copied());
    let ran = run(command.current_dir(cli.folder())).lacks("hunter2");
    // Shown if the test fails.
    eprintln!("{}", ran.stderr);
    ran
}

fn cases() -> toml::Table {
    include_str!("../outside/live/cases.toml").parse().unwrap()
}

/// Writes a case's plan, runs `script`, and returns the reports that it prints.
fn try_case(driver: &str, handler: &str, script: &str) -> Vec<Value> {
    let (all, cli) = (cases(), Cli::new());
    let parts = all["cases"][driver][handler]["parts"].as_str().unwrap().split(' ');
    let parts: String = parts.map(|part| all["parts"][part].as_str().unwrap()).collect();
    cli.write("plan.toml", all["common"].as_str().unwrap().replace("HANDLER", handler) + &parts);
    let ran = with_services(script, &cli, &[("RUN", all["run"][driver].as_str().unwrap())]);
    assert!(!ran.stdout.is_empty(), "{driver} {handler}: {}", ran.stderr);
    ran.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

fn scenarios(report: &Value) -> impl Iterator<Item = &Value> {
    report["scenarios"].as_array().unwrap().iter()
}

/// Tries those of a driver's handlers whose verdict is wanted.
fn assert_verdicts(driver: &str, is_wanted: fn(&str) -> bool) {
    let all = cases();
    let own = all["cases"][driver].as_table().unwrap().iter();
    let wanted: Vec<_> =
        own.filter(|(_, case)| is_wanted(case["verdict"].as_str().unwrap())).collect();
    assert!(!wanted.is_empty());
    for (handler, case) in wanted {
        let report = try_case(driver, handler, r#""$0" trial --json plan.toml"#).remove(0);
        let first = scenarios(&report).find(|scenario| scenario["failures"] != 0);
        let found = [
            report["verdict"].as_str(),
            first.and_then(|it| it["name"].as_str()),
            report["cause"]["word"].as_str(),
        ];
        let expected =
            ["verdict", "first", "cause"].map(|key| case.get(key).and_then(|it| it.as_str()));
        assert_eq!(found, expected, "{driver} {handler}: {report:#}");
    }
}

macro_rules! verdicts {
    ($($test:ident: $driver:literal, $is_wanted:expr;)+) => {$(
        #[test]
        #[ignore = "needs what .ci/install.d/live installs"]
        fn $test() {
            assert_verdicts($driver, $is_wanted);
        }
    )+};
}

verdicts! {
    sound_handlers_on_psycopg_and_redis_py: "psycopg", |it| matches!(it, "once" | "as-promised");
    duplicating_handlers_on_psycopg_and_redis_py: "psycopg", |it| it == "duplicated";
    losing_handlers_on_psycopg_and_redis_py: "psycopg", |it| it == "lost";
    handlers_on_asyncpg_beside_a_poller: "asyncpg", |_| true;
    handlers_on_django: "django", |_| true;
    handlers_on_node_postgres_and_ioredis: "node", |_| true;
    handlers_in_go: "go", |_| true;
}

#[test]
fn every_scenario_is_the_first_to_catch_some_handler() {
    let all = cases();
    let drivers = all["cases"].as_table().unwrap().values();
    let cases = drivers.flat_map(|driver| driver.as_table().unwrap().values());
    let firsts: std::collections::BTreeSet<_> =
        cases.filter_map(|case| case.get("first")?.as_str()).collect();
    assert_eq!(firsts.len(), 8, "{firsts:?}");
}

/// Four trials at a time keep two cores busy, and share one database.
#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn twenty_runs_agree() {
    let script = r#"seq 20 | xargs -P 4 -I N sh -c '"$0" trial --json plan.toml > N.json' "$0"; cat ./*.json"#;
    for (handler, verdict) in [("inbox", "once"), ("record_after", "duplicated")] {
        let reports = try_case("go", handler, script);
        assert_eq!((reports.len(), reports[0]["verdict"].as_str()), (20, Some(verdict)));
        reports.iter().for_each(|report| assert_eq!(report["scenarios"], reports[0]["scenarios"]));
    }
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn each_example_fails_until_it_is_mended() {
    for (example, cause) in [
        ("webhook", "record-before-effect"),
        ("consumer", "check-then-act"),
        ("rides", "record-before-effect"),
    ] {
        let folder = format!("{ROOT}/examples/live/{example}");
        let trial = |plan| {
            with_services(&format!(r#""$0" trial '{folder}/{plan}.toml'"#), &Cli::new(), &[])
        };
        trial("faulty").expect(1).says(&format!("The cause is {cause}")).lacks("whsec_trial");
        trial("mended").expect(0).says("Verdict on the running program: once");
    }
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn a_program_that_goes_round_the_proxy_gets_no_verdict() {
    let cli = Cli::new();
    let plan =
        std::fs::read_to_string(format!("{ROOT}/examples/live/consumer/mended.toml")).unwrap();
    let direct = plan.replace("{{db.url}}", "{{env.DATABASE_URL}}");
    cli.write(
        "plan.toml",
        direct.replace("consume.mjs", &format!("{ROOT}/examples/live/consumer/consume.mjs")),
    );
    let ran = with_services(r#""$0" trial plan.toml"#, &cli, &[]).expect(1).lacks("Verdict");
    ran.warns("no call to db came through its proxy, and credit happened once");
}
