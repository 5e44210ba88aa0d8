//! A live trial from the command line: its progress, and the lessons that its failure leads to.

use std::cell::Cell;
use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use indicatif::HumanDuration;

use crate::cli::{Failure, Options, demo, output};
use crate::client;
use crate::record::Record;
use crate::trial::live::{self, CONSUMER_STARTER, Plan, Progress, STARTER, Schedule};
use crate::trial::{Lesson, Report, TrialError};

const LESSONS: usize = 3;

pub fn is_plan(target: &str) -> bool {
    !crate::cli::target::is_url(target) && target.to_lowercase().ends_with(".toml")
}

pub fn init(path: &str, for_consumer: bool) -> Result<(), Failure> {
    if !is_plan(path) {
        return Err(Failure::usage(
            "a plan's name ends in .toml, as in `cairn trial --init plan.toml`",
        ));
    }
    let (starter, other) = match for_consumer {
        true => (CONSUMER_STARTER, ""),
        false => {
            (STARTER, "\nFor a queue worker or a scheduled job, use --init --consumer instead.")
        }
    };
    let created = OpenOptions::new().write(true).create_new(true).open(path);
    created.and_then(|mut file| file.write_all(starter.as_bytes())).map_err(|error| {
        match error.kind() {
            io::ErrorKind::AlreadyExists => {
                Failure::refused("it exists, and was left as it is: give another name")
            }
            _ => Failure::refused(error),
        }
        .about(path)
    })?;
    let word = output::shell_word(path);
    output::line(format_args!(
        "wrote {path}: fit it to your program, then run `cairn trial {word}`{other}"
    ))
}

pub fn read(path: &Path, allow_remote: bool) -> Result<Arc<Plan>, TrialError> {
    Plan::read(path, allow_remote).map(Arc::new)
}

/// A terminal gets a bar, and a log gets a line for each scenario.
pub fn run(
    plan: &Arc<Plan>,
    only: Option<&Schedule>,
    options: &Options,
    cancel: &AtomicBool,
) -> Result<Report, TrialError> {
    let bar = output::progress("starting the workers", 1);
    let (current, began) = (Cell::new(""), Cell::new(Instant::now()));
    let progress = |Progress { scenario, played, expected }| {
        if played == 1 {
            began.set(Instant::now());
        }
        let left = began.get().elapsed().mul_f64((expected - played) as f64 / played as f64);
        // The first few schedules are too few to estimate from.
        let left = if played < 5 || left.as_secs() == 0 {
            String::new()
        } else {
            format!(", about {} left", HumanDuration(left))
        };
        if current.replace(scenario) != scenario && !io::stderr().is_terminal() {
            output::notice(format_args!(
                "playing {scenario}: schedule {played} of about {expected}{left}"
            ));
        }
        bar.set_length(expected as u64);
        bar.set_position(played as u64);
        bar.set_message(format!("{scenario}{left}"));
    };
    let mut report = live::run(plan, only, cancel, &progress)?;
    if let Some(cause) = &report.cause {
        // No request goes to the default address, since the user did not ask for a commons.
        let published =
            options.names_a_server().then(|| from_commons(cause.word, options).ok()).flatten();
        report.lessons = published
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| from_library(cause.word, cause.mended_by));
    }
    Ok(report)
}

fn from_commons(cause: &str, options: &Options) -> Result<Vec<Lesson>, Failure> {
    let client = options.client()?.with_retries(0);
    let found = client.search([("cause", cause), ("limit", &LESSONS.to_string())])?.results;
    let lesson = |found: client::Found| Lesson {
        address: format!("{}/r/{}", client.server().trim_end_matches('/'), found.name),
        title: output::inline(&found.title),
        name: found.name,
    };
    Ok(found.into_iter().map(lesson).collect())
}

/// Lessons from the starter library: postmortems with this cause, and then runnable schemas. The
/// schemas are those with `tag` or, without a tag, those that fix the postmortems.
fn from_library(cause: &str, tag: Option<&str>) -> Vec<Lesson> {
    let library = demo::lessons().unwrap_or_default();
    let has_cause = |lesson: &&Record| lesson.list("causes").iter().any(|word| word == cause);
    let incidents: Vec<&Record> = library.iter().filter(has_cause).take(LESSONS - 1).collect();
    let mends = |schema: &&Record| match tag {
        Some(tag) => schema.list("tags").iter().any(|own| own == tag),
        None => incidents.iter().any(|it| schema.list("fixes").contains(&it.name().to_string())),
    };
    let schemas = library.iter().filter(|lesson| lesson.get("sql_handler").is_some()).filter(mends);
    let lesson = |record: &Record| Lesson {
        title: record.title().into(),
        name: record.name(),
        address: format!("with `cairn serve --demo` running: cairn get {}", record.name().short()),
    };
    incidents.iter().copied().chain(schemas).take(LESSONS).map(lesson).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Kind;

    #[test]
    fn a_lost_job_leads_to_a_design_that_runs_it_again() {
        for (cause, tag, title) in
            [("record-before-effect", "leases", "Fenced lease"), ("other", "outbox", "outbox")]
        {
            assert!(
                from_library(cause, Some(tag)).iter().any(|it| it.title.contains(title)),
                "{tag}"
            );
        }
    }

    #[test]
    fn every_cause_leads_to_a_postmortem_and_a_fix_that_can_be_run() {
        let library = demo::lessons().unwrap();
        let record = |it: &Lesson| library.iter().find(|record| record.name() == it.name).unwrap();
        for (cause, _) in Kind::Postmortem.field("causes").unwrap().choices() {
            let named: Vec<&Record> = from_library(cause, None).iter().map(record).collect();
            let [first, .., last] = named[..] else { panic!("{cause} has {named:?}") };
            assert!(first.list("causes").iter().any(|word| word == cause), "{cause}");
            assert!(last.get("sql_handler").is_some(), "{cause}");
        }
    }
}
