//! `cairn trial`

mod schema;
mod signals;
mod targets;

use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use serde::Serialize;

pub use self::schema::{Bench, Database};
use self::signals::interruptibly;
use super::{Failure, Options, output};
use crate::identity::Identity;
use crate::trial::{Report, TrialError};

#[derive(clap::Args)]
pub struct Args {
    /// Dedup schemas with SQL, as files, folders, names or URLs. Several get one line each
    #[arg(value_name = "FILE|FOLDER|NAME", required = true)]
    targets: Vec<String>,
    #[command(flatten)]
    database: Database,
    /// Sign the result, whatever it is, and publish it as a trial of the schema
    #[arg(long)]
    publish: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let targets = targets::expand(&args.targets)?;
    // Better to hear of a missing key before the trial than after it.
    let identity = args.publish.then(|| args.options.identity()).transpose()?;
    let in_brief = targets != args.targets || targets.len() > 1;
    interruptibly(|cancel| {
        let mut court = Court { args: &args, bench: Bench::new(&args.database), identity, cancel };
        if in_brief { court.try_each(&targets) } else { court.try_one(&targets[0]) }
    })?
}

struct Court<'a> {
    args: &'a Args,
    bench: Bench,
    identity: Option<Identity>,
    cancel: &'a AtomicBool,
}

/// One of several results, as JSON.
#[derive(Serialize)]
struct Line<'a> {
    target: &'a str,
    #[serde(flatten)]
    report: Option<&'a Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Court<'_> {
    fn try_one(&mut self, target: &str) -> Result<(), Failure> {
        let report = self.hear(target, Report::to_string)?;
        if self.args.options.json && self.identity.is_none() {
            output::json(&report)?;
        }
        match report.verdict {
            verdict if verdict.passes() => Ok(()),
            verdict => Err(Failure::refused(format_args!("the verdict is {verdict}"))),
        }
    }

    fn try_each(&mut self, targets: &[String]) -> Result<(), Failure> {
        let json = self.args.options.json;
        let mut failed = 0;
        for target in targets {
            let name = output::inline(target);
            let heard =
                self.hear(target, |it| format!("{:<11} {name}: {}", it.verdict, it.in_brief()));
            if self.cancel.load(Ordering::Relaxed) {
                return Err(TrialError::Cancelled.into());
            }
            failed += usize::from(!heard.as_ref().is_ok_and(|report| report.verdict.passes()));
            match heard.as_ref().err().map(Failure::to_string) {
                // Signing has printed the report already.
                None if !json || self.identity.is_some() => {}
                Some(why) if !json => {
                    let why = why.trim_start_matches(&format!("{target}: "));
                    let why =
                        why.trim_start_matches("no verdict: ").lines().map(str::trim).join("; ");
                    output::line(format_args!("no verdict  {name}: {why}"))?;
                }
                error => output::json(&Line { target, report: heard.as_ref().ok(), error })?,
            }
        }
        match failed {
            0 => Ok(()),
            _ => Err(Failure::refused(format_args!("{failed} of {} did not pass", targets.len()))
                .advise("Give one of them alone to see its whole report")),
        }
    }

    /// Runs one trial, prints `text` unless JSON is wanted, and publishes the report if asked to.
    fn hear(&mut self, target: &str, text: impl Fn(&Report) -> String) -> Result<Report, Failure> {
        let options = &self.args.options;
        let (client, record) = schema::fetch(target, options)?;
        let report = self.bench.run(&record, self.cancel)?;
        if !options.json {
            output::line(text(&report))?;
        }
        if let Some(identity) = &self.identity {
            let client = client.map_or_else(|| options.client(), Ok)?;
            schema::sign(&report, record.name(), identity, &client, options)?;
        }
        Ok(report)
    }
}

impl From<TrialError> for Failure {
    fn from(error: TrialError) -> Self {
        match error {
            TrialError::BadUrl(_) => Self::usage(error),
            TrialError::Unreachable(_) => Self::unreachable(error),
            _ => Self::refused(error),
        }
    }
}
