//! Live trials: how long one takes, and what it catches beside bursts of duplicates.

use std::process::Command;

use crate::report::Target::AtMost;
use crate::report::{self, repeat};
use crate::{Outcome, output};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const CAIRN: &str = env!("CARGO_BIN_EXE_cairn");

fn with_services(command: &[&str]) -> Outcome<String> {
    output(Command::new(format!("{ROOT}/.ci/with-services")).args(command).current_dir(ROOT))
}

/// The shell does the timing, which leaves out the start of the services.
pub fn time() -> Outcome<()> {
    let timed = r#"TIMEFORMAT=%R; { time "$0" trial examples/live/webhook/mended.toml; } 2>&1"#;
    let [seconds] = repeat(|| {
        let printed = with_services(&["bash", "-c", timed, CAIRN])?;
        Ok([printed.lines().last().unwrap_or_default().parse()?])
    })?;
    report::heading("A live trial", "Time", "Allowed");
    report::ratio(
        "six steps on FastAPI, PostgreSQL and Redis",
        [seconds, 20.0.into()],
        " s",
        AtMost(1.0),
    );
    Ok(())
}

pub fn beside_bursts() -> Outcome<()> {
    print!("\n{}", with_services(&["python3", "benches/bursts.py", CAIRN])?);
    Ok(())
}
