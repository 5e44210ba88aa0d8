//! Live trials: how long one takes, and what it catches beside bursts of duplicates.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::report::Target::AtMost;
use crate::report::{self, repeat};
use crate::{Outcome, output};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const CAIRN: &str = env!("CARGO_BIN_EXE_cairn");
const RELEASE: &str = "52eeef6";

fn with_services(command: &[&str]) -> Outcome<String> {
    output(Command::new(format!("{ROOT}/.ci/with-services")).args(command).current_dir(ROOT))
}

/// Runs `setup` and then a trial, on new services. Returns the trial's seconds and its report. The
/// shell does the timing, which leaves out the start of the services.
fn timed(setup: &str, cairn: &str, plan: &str) -> Outcome<(f64, Value)> {
    let script = format!(
        r#"{setup} >&2 || exit; TIMEFORMAT=%R; {{ time "$0" trial --json "$1" 2>/dev/null || true; }} 2>&1"#
    );
    let printed = with_services(&["bash", "-c", &script, cairn, plan])?;
    let (report, seconds) =
        printed.trim().rsplit_once('\n').ok_or(format!("{plan} got no verdict"))?;
    Ok((seconds.parse()?, report.parse()?))
}

/// The seconds of a trial, which must reach this verdict.
fn seconds(setup: &str, cairn: &str, plan: &str, verdict: &str) -> Outcome<f64> {
    match timed(setup, cairn, plan)? {
        (seconds, report) if report["verdict"] == verdict => Ok(seconds),
        (_, report) => Err(format!("{plan} should be {verdict}: {report:#}").into()),
    }
}

pub fn time() -> Outcome<()> {
    let [seconds] =
        repeat(|| Ok([seconds("true", CAIRN, "examples/live/webhook/mended.toml", "once")?]))?;
    report::heading("A live trial", "Time", "Allowed");
    report::ratio(
        "six steps on FastAPI, PostgreSQL and Redis",
        [seconds, 20.0.into()],
        " s",
        AtMost(1.0),
    );
    Ok(())
}

/// Release 0.2 is built from this repository's history.
pub fn djstripe() -> Outcome<()> {
    let folder = format!("{ROOT}/target/outside/release-0.2");
    let earlier = format!("{folder}/bin/cairn");
    if !Path::new(&earlier).exists() {
        let mut install = Command::new(env!("CARGO"));
        install.args(["install", "--locked", "--git", &format!("file://{ROOT}"), "--rev", RELEASE]);
        output(install.args(["--root", &folder, "cairn-commons"]))?;
    }
    report::heading("A trial of dj-stripe", "Now", "Release 0.2");
    for (plan, verdict, most) in [("faulty", "duplicated", 0.33), ("mended", "once", 0.5)] {
        let path = format!("benches/djstripe/{plan}.toml");
        let time = |cairn| seconds("benches/djstripe/setup", cairn, &path, verdict);
        report::ratio(
            &format!("{plan}: `{verdict}`"),
            repeat(|| Ok([time(CAIRN)?, time(&earlier)?]))?,
            " s",
            AtMost(most),
        );
    }
    Ok(())
}

/// A faulty and a sound design on each queue, once each.
pub fn queues() -> Outcome<()> {
    let cases: toml::Table = include_str!("../../tests/outside/queues/cases.toml").parse()?;
    let mut times = Vec::new();
    println!("\n| Queue | Faulty design | Sound design |\n|---|--:|--:|");
    for (queue, case) in &cases {
        let text = |key| case.get(key).and_then(toml::Value::as_str);
        let cell = |variant| -> Outcome<String> {
            let setup = format!(
                "cd tests/outside/queues && export VARIANT={variant} && {}",
                text("setup").unwrap_or("true")
            );
            let verdict = text(variant).unwrap_or_default();
            let took = seconds(&setup, CAIRN, &format!("{queue}.toml"), verdict)?;
            times.push(took);
            Ok(format!("`{verdict}` in {took:.0} s"))
        };
        let [faulty, sound] = ["faulty", "sound"].map(cell);
        println!("| {queue} | {} | {} |", faulty?, sound?);
    }
    times.sort_by(f64::total_cmp);
    report::heading("Trials of consumers", "Time", "Allowed");
    report::ratio("the median", [times[times.len() / 2], 60.0], " s", AtMost(1.0));
    Ok(())
}

pub fn beside_bursts() -> Outcome<()> {
    print!("\n{}", with_services(&["python3", "benches/bursts.py", CAIRN])?);
    Ok(())
}
