//! `cairn trial`

mod local_paths;
pub mod plan;
mod reproduction;
mod schema;
mod signals;
mod targets;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use serde::Serialize;

use self::reproduction::Candidate;
pub use self::schema::{Database, SchemaRunner};
use self::signals::interruptibly;
use super::{Failure, Options, output};
use crate::client::Receipt;
use crate::identity::Identity;
use crate::log::Entry;
use crate::templates;
use crate::trial::live::Schedule;
use crate::trial::{self, NO_VERDICT, Report, TrialError};

#[derive(clap::Args)]
pub struct Args {
    /// A live trial's plan (.toml), or a dedup schema with SQL as a file, name or URL, or a folder
    /// of schemas. Several get one line each
    #[arg(value_name = "PLAN|SCHEMA|FOLDER", required_unless_present = "init")]
    targets: Vec<String>,
    /// Write a commented plan to start from [default name: plan.toml]
    #[arg(long)]
    init: bool,
    /// With --init: a plan for a queue worker, a relay or a scheduled job
    #[arg(long, requires = "init")]
    consumer: bool,
    /// Play one schedule of a plan, and show the workers' output. Without a value: the one that fails
    #[arg(long, value_name = "SCHEDULE", require_equals = true)]
    replay: Option<Option<Schedule>>,
    /// Let a plan name services on other machines. A trial writes rows there
    #[arg(long)]
    allow_remote: bool,
    /// Also write the report as a page that stands alone
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// After a failure, write the draft of a postmortem to this new file
    #[arg(long, value_name = "FILE")]
    postmortem: Option<PathBuf>,
    #[command(flatten)]
    database: Database,
    /// Sign the result, whatever it is, and publish it. A plan is published too, as a reproduction,
    /// and is tried on a copy of just the files that are published
    #[arg(long)]
    publish: bool,
    /// With a plan: the files that it needs, in or below its folder. No others are published
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "publish")]
    with: Vec<PathBuf>,
    /// With a plan: the schema or postmortem that it shows
    #[arg(long, value_name = "NAME", requires = "publish")]
    about: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.init {
        return plan::init(args.targets.first().map_or("plan.toml", String::as_str), args.consumer);
    }
    let targets = targets::expand(&args.targets)?;
    let is_several = targets != args.targets || targets.len() > 1;
    args.check(is_several)?;
    // Read the key now, so that a missing one is reported before the trial has taken its time.
    let identity = args.publish.then(|| args.options.identity()).transpose()?;
    interruptibly(|cancel| {
        let schemas = SchemaRunner::new(&args.database);
        let mut command =
            TrialCommand { args: &args, schemas, identity, cancel, results: Vec::new() };
        let tried =
            if is_several { command.try_each(&targets) } else { command.try_one(&targets[0]) };
        command.write_files().and(tried)
    })?
}

impl Args {
    /// Refuses wrong combinations of flags before any trial runs.
    fn check(&self, several: bool) -> Result<(), Failure> {
        let has_plan = self.targets.iter().any(|target| plan::is_plan(target));
        let wrong = if several
            && (self.html.is_some() || self.postmortem.is_some() || self.replay.is_some())
        {
            "--html, --postmortem and --replay are for one trial. A schedule is given as --replay=SCHEDULE"
        } else if self.replay.is_some() && !has_plan {
            "--replay is for a plan. A schema's report already shows all that happens"
        } else if !has_plan && (self.about.is_some() || !self.with.is_empty()) {
            "--with and --about are for a plan, which comes first: cairn trial PLAN --publish --with FILE… --about NAME"
        } else if self.publish && has_plan && several {
            "publish one plan at a time, and give its files to --with"
        } else if self.publish && self.replay.is_some() {
            "--replay is for finding a fault. To publish, run the whole trial without it"
        } else if self.publish && has_plan && self.about.is_none() {
            "say which schema or postmortem the plan shows, with --about NAME. `cairn search` finds one, and --postmortem drafts one"
        } else if self.postmortem.as_ref().is_some_and(|draft| draft.exists()) {
            "the file for --postmortem exists, and may hold your edits: give another name"
        } else {
            return Ok(());
        };
        Err(Failure::usage(wrong))
    }

    /// What follows a plan's report: the workers' output, or how to get it.
    fn replay_section(&self, path: &str, report: &Report) -> String {
        if self.replay.is_none() {
            let path = output::shell_word(path);
            let command = |schedule| {
                format!(
                    "\n\nTo play it again, with the workers' output:\n  cairn trial {path} --replay={schedule}"
                )
            };
            return report.replay.as_ref().map(command).unwrap_or_default();
        }
        let quoted = report.output.iter().map(|output| {
            let lines: String = output.text.lines().map(|line| format!("\n  | {line}")).collect();
            format!(
                "\n\nWorker {:?} printed{}",
                output.worker,
                if lines.is_empty() { " nothing.".into() } else { format!(":{lines}") }
            )
        });
        quoted.collect()
    }
}

/// One run of `cairn trial`, over one target or several.
struct TrialCommand<'a> {
    args: &'a Args,
    schemas: SchemaRunner,
    identity: Option<Identity>,
    cancel: &'a AtomicBool,
    /// Each target so far, with its report or why it has none.
    results: Vec<(String, Result<Report, String>)>,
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

impl TrialCommand<'_> {
    fn try_one(&mut self, target: &str) -> Result<(), Failure> {
        let args = self.args;
        let text = |report: &Report| match args.replay {
            Some(_) => format!("{report:#}{}", args.replay_section(target, report)),
            None => format!("{report}{}", args.replay_section(target, report)),
        };
        let report = self.run_target(target, text)?;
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
            let result = self
                .run_target(target, |it| format!("{:<11} {name}: {}", it.verdict, it.in_brief()));
            if self.cancel.load(Ordering::Relaxed) {
                return Err(TrialError::Cancelled.into());
            }
            failed += usize::from(!result.as_ref().is_ok_and(|report| report.verdict.passes()));
            match result.as_ref().err().map(Failure::to_string) {
                // Signing has printed the report already.
                None if !json || self.identity.is_some() => {}
                Some(why) if !json => {
                    // The line already starts with both of these.
                    let why = why.trim_start_matches(&format!("{target}: "));
                    let why = why.trim_start_matches(NO_VERDICT).lines().map(str::trim).join("; ");
                    output::line(format_args!("no verdict  {name}: {why}"))?;
                }
                error => output::json(&Line { target, report: result.as_ref().ok(), error })?,
            }
        }
        match failed {
            0 => Ok(()),
            _ => Err(Failure::refused(format_args!("{failed} of {} did not pass", targets.len()))
                .advise("Give one of them alone to see its whole report")),
        }
    }

    /// Runs one trial, prints `text` unless JSON is wanted, and publishes the report if asked to.
    fn run_target(
        &mut self,
        target: &str,
        text: impl Fn(&Report) -> String,
    ) -> Result<Report, Failure> {
        let options = &self.args.options;
        let (mut schema, mut reproduction) = (None, None);
        let result = if let Some(about) = &self.args.about {
            Candidate::prepare(target, about, self.args)
                .and_then(|candidate| reproduction.insert(candidate).run(options, self.cancel))
        } else if plan::is_plan(target) {
            self.run_plan(target).map_err(Failure::from)
        } else {
            schema::fetch(target, options).and_then(|fetched| {
                let (_, record) = schema.insert(fetched);
                Ok(self.schemas.run(record, self.cancel)?)
            })
        };
        self.results.push((target.into(), result.as_ref().cloned().map_err(Failure::to_string)));
        let report = result?;
        if !options.json {
            output::line(text(&report))?;
        }
        if let (Some(identity), Some((client, record))) = (&self.identity, schema) {
            let client = client.map_or_else(|| options.client(), Ok)?;
            schema::sign(&report, record.name(), identity, &client, options)?;
        }
        if let (Some(identity), Some(candidate)) = (&self.identity, reproduction) {
            candidate.publish(&report, identity, options)?;
        }
        Ok(report)
    }

    fn run_plan(&self, path: &str) -> Result<Report, TrialError> {
        let Args { allow_remote, replay, options, .. } = self.args;
        let only = replay.as_ref().and_then(Option::as_ref);
        plan::run(&plan::read(Path::new(path), *allow_remote)?, only, options, self.cancel)
    }

    fn write_files(&self) -> Result<(), Failure> {
        let Args { html, junit, postmortem, .. } = self.args;
        let write = |path: &PathBuf, text: String| {
            std::fs::write(path, text)
                .map_err(|error| Failure::refused(error).about(path.display()))
        };
        junit.iter().try_for_each(|path| write(path, trial::junit(&self.results)))?;
        let Some((name, Ok(report))) = self.results.first() else { return Ok(()) };
        html.iter()
            .try_for_each(|path| write(path, templates::trial::page(name, report).into_string()))?;
        match postmortem.as_ref().map(|path| (path, trial::postmortem(report))) {
            Some((path, Some(draft))) => {
                write(path, draft)?;
                output::notice(format_args!(
                    "wrote {}: finish it, then `cairn publish` it",
                    path.display()
                ));
            }
            Some((_, None)) => output::notice("nothing failed, so there is no postmortem to draft"),
            None => {}
        }
        Ok(())
    }
}

/// Prints a report as JSON, with a field for each receipt. One that was not published is null.
fn print_with_receipts(
    report: &Report,
    receipts: &[(&str, Option<&Receipt>)],
) -> Result<(), Failure> {
    #[derive(Serialize)]
    struct Signed<'a> {
        #[serde(flatten)]
        report: &'a Report,
        #[serde(flatten)]
        receipts: BTreeMap<&'a str, Option<&'a Entry>>,
    }

    let receipts = receipts.iter().map(|(field, it)| (*field, it.map(|it| &it.entry))).collect();
    output::json(&Signed { report, receipts })
}

impl From<TrialError> for Failure {
    fn from(error: TrialError) -> Self {
        match error {
            TrialError::BadUrl(_) => Self::usage(error),
            TrialError::Unreachable(_) | TrialError::NoService { .. } => Self::unreachable(error),
            _ => Self::refused(error),
        }
    }
}
