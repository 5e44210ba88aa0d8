//! `cairn trial PLAN --publish`. The record is made first, and the trial runs on a fresh copy of
//! the record's files. So the signed verdict is about exactly the files that a reader gets.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use itertools::Itertools;
use tempfile::TempDir;

use super::{Args, local_paths, plan};
use crate::cli::{Failure, Options, advice, delivery, input, output, target};
use crate::client::{Client, Letter, Receipt};
use crate::identity::Identity;
use crate::record::reproduction::{self, MAX_FILES, PLAN_FILE, Reproduction};
use crate::record::{DraftError, Kind, MAX_RECORD_BYTES, Name, Record};
use crate::trial::live::Plan;
use crate::trial::{Report, TrialError};
use crate::wire::Envelope;

const PACKAGES: &str = "node_modules";
const NOTHING_PUBLISHED: &str = "Nothing was published";

/// A reproduction that is ready to be tried.
pub struct Candidate {
    record: Record,
    plan: Arc<Plan>,
    client: Client,
    /// The author's folder, which holds the plan.
    folder: PathBuf,
    /// Holds the copy.
    scratch: TempDir,
}

impl Candidate {
    pub fn prepare(path: &str, about: &str, args: &Args) -> Result<Self, Failure> {
        let (folder, client) = (real_folder(Path::new(path))?, args.options.client()?);
        let plan = text_of(Path::new(path), true, &folder)?;
        let files = read_files(&args.with, Path::new(path), &folder)?;
        if let Some(variable) = local_paths::variable_with_own_code() {
            return Err(Failure::refused(format_args!(
                "{variable} leads to code of your own, so the trial could run files that are not \
                 published. Unset it, and give those files to --with"
            )));
        }
        let record =
            reproduction::record(lesson(about, &client)?, &plan, files).map_err(|mut error| {
                if let DraftError::Invalid(faults) = &mut error {
                    faults
                        .iter_mut()
                        .filter(|it| it.field == PLAN_FILE)
                        .for_each(|it| it.field = path.into());
                }
                Failure::from(error)
            })?;
        let scratch = tempfile::Builder::new().prefix("cairn-reproduction-").tempdir()?;
        let copy = copy_in(&scratch);
        files_of(&record).write_into(&copy).map_err(Failure::refused)?;
        // Node looks for packages in folders above the program, so link the author's. Other
        // languages find theirs through the environment.
        if let Some(packages) =
            folder.ancestors().map(|it| it.join(PACKAGES)).find(|it| it.is_dir())
        {
            std::os::unix::fs::symlink(packages, copy.join(PACKAGES))?;
        }
        let plan = plan::read(&copy.join(PLAN_FILE), args.allow_remote).map_err(|error| {
            let why = error.to_string().replace(&*copy.join(PLAN_FILE).to_string_lossy(), path);
            Failure::refused(why).advise(what_was_copied(&record))
        })?;
        Ok(Self { record, plan, client, folder, scratch })
    }

    pub fn run(&self, options: &Options, cancel: &AtomicBool) -> Result<Report, Failure> {
        plan::run(&self.plan, None, options, cancel).map_err(|error| match error {
            TrialError::Invalid(_) => Failure::from(error).advise(what_was_copied(&self.record)),
            _ => Failure::from(error).advise(NOTHING_PUBLISHED),
        })
    }

    /// Signs the reproduction and its trial. Both reach the outbox before either is sent.
    pub fn publish(
        self,
        report: &Report,
        identity: &Identity,
        options: &Options,
    ) -> Result<(), Failure> {
        let mut receipts = [None, None];
        let sent = self.send(report, identity, &mut receipts);
        if options.json {
            let [reproduction, trial] = receipts.each_ref().map(Option::as_ref);
            super::print_with_receipts(
                report,
                &[("reproduction", reproduction), ("receipt", trial)],
            )?;
        }
        for (label, receipt) in ["reproduction", "trial"].into_iter().zip(&receipts) {
            let Some(receipt) = receipt else { continue };
            if !options.json {
                delivery::print(label, receipt, &self.client, options)?;
            }
            let withdrawn = advice::on_replay(receipt.entry.name, identity.key(), &self.client);
            withdrawn.iter().for_each(|why| output::notice(format_args!("{label}: {why}")));
        }
        sent
    }

    fn send(
        &self,
        report: &Report,
        identity: &Identity,
        receipts: &mut [Option<Receipt>; 2],
    ) -> Result<(), Failure> {
        let trial = report.record_of_plan(&self.plan, self.record.name())?;
        self.check(&trial).map_err(|failure| failure.advise(NOTHING_PUBLISHED))?;
        let letters =
            [self.record.clone(), trial].map(|it| Letter::new(Envelope::sign(it, identity)));
        let mut refusal = None;
        let sent = self.client.send(
            letters.into_iter().try_collect()?,
            Some(identity),
            |place, outcome| {
                receipts[place] =
                    outcome.map_err(|problem| _ = refusal.get_or_insert(problem)).ok();
            },
        );
        sent.map_err(|error| delivery::stopped(error, &self.client))?;
        refusal.map_or(Ok(()), |problem| Err(problem.into()))
    }

    /// The checks that must wait until the trial has run: no file was changed, and the report shows
    /// no local path.
    fn check(&self, trial: &Record) -> Result<(), Failure> {
        let copy = copy_in(&self.scratch);
        for file in files_of(&self.record).all() {
            if fs::read_to_string(copy.join(file.path)).ok() != Some(file.content()) {
                return Err(Failure::refused(format_args!(
                    "the program changed {} while it ran, so the verdict is not on the files as \
                     given. Let it write to another file",
                    file.path
                )));
            }
        }
        match local_paths::first_in(trial.get("body").unwrap_or_default(), false, &self.folder) {
            None => Ok(()),
            Some((_, path)) => Err(Failure::refused(format_args!(
                "the schedule shows {path}, a path of this machine. Keep it out of the program's calls"
            ))),
        }
    }
}

fn copy_in(scratch: &TempDir) -> PathBuf {
    scratch.path().join("copy")
}

fn files_of(record: &Record) -> Reproduction<'_> {
    Reproduction::of(record).expect("it was made as one")
}

fn what_was_copied(record: &Record) -> String {
    format!(
        "{NOTHING_PUBLISHED}. With --publish, the trial runs in a new folder that holds only {}. If \
         the plan needs another file, add it to --with. If it needs a virtualenv, activate that first",
        files_of(record).all().map(|file| file.path).join(", ")
    )
}

/// The lesson that `--about` means, which must be in the commons.
fn lesson(about: &str, client: &Client) -> Result<Name, Failure> {
    let found = target::name(about, client).and_then(|name| Ok(client.get(name)?));
    let signed = found.map_err(|failure| failure.about("--about"))?;
    let record = signed.record();
    match (record.kind(), record.subject()) {
        (Some(kind), _) if kind.is_lesson() => Ok(record.name()),
        (Some(Kind::Reproduction), Some(lesson)) => Err(Failure::usage(format_args!(
            "--about names a reproduction: give the lesson that it is about, {lesson}"
        ))),
        _ => Err(Failure::usage("--about must name a dedup schema or a postmortem")),
    }
}

/// Each file's text, by its path from the plan's folder.
fn read_files(
    given: &[PathBuf],
    plan: &Path,
    folder: &Path,
) -> Result<BTreeMap<String, String>, Failure> {
    let mut files = BTreeMap::new();
    for path in given {
        let refuse = |why: &str| Failure::refused(why).about(path.display());
        let real = real_folder(path)?.join(path.file_name().unwrap_or_default());
        let inside = real.strip_prefix(folder).map_err(|_| {
            refuse(
                "it is outside the plan's folder: move the plan to a folder that holds every file",
            )
        })?;
        // A pattern such as `*` takes in the plan too.
        if Some(inside.as_os_str()) != plan.file_name() {
            files.insert(inside.to_string_lossy().into_owned(), text_of(path, false, folder)?);
        }
        if files.len() > MAX_FILES {
            return Err(refuse(&format!("a reproduction has at most {MAX_FILES} files")));
        }
    }
    Ok(files)
}

/// The folder that a file is in, with its links followed.
fn real_folder(file: &Path) -> Result<PathBuf, Failure> {
    let folder = std::path::absolute(file).and_then(|it| it.parent().unwrap_or(&it).canonicalize());
    folder.map_err(|error| Failure::refused(error).about(file.display()))
}

fn text_of(path: &Path, is_plan: bool, folder: &Path) -> Result<String, Failure> {
    let refuse = |why: String| Failure::refused(why).about(path.display());
    if !fs::metadata(path).map_err(|error| refuse(error.to_string()))?.is_file() {
        return Err(refuse("only the files that you name are published: name each one".into()));
    }
    let bytes = input::bytes(path, MAX_RECORD_BYTES)?;
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(refuse(format!(
            "all the files must fit in {MAX_RECORD_BYTES} bytes: leave it out or shorten it"
        )));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| refuse("it is not UTF-8 text: save it as that, or leave it out".into()))?;
    match local_paths::first_in(&text, is_plan, folder) {
        None => Ok(text),
        Some((line, local)) => Err(refuse(format!(
            "line {line} names {local}, a path of this machine. Give a file by its path from the \
             plan's folder, and a program by its name alone"
        ))),
    }
}
