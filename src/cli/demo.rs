//! `--demo`: publishes the built-in starter library through the normal gate.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use include_dir::{Dir, File, include_dir};
use itertools::Itertools;

use super::Failure;
use super::options::read_identity;
use crate::commons::{Address, Commons, Paging};
use crate::identity::{Identity, Key};
use crate::plumbing::durable;
use crate::record::{Draft, Kind, Name, Record, read_file, reproduction};
use crate::trial::{self, Design, Engine};
use crate::wire::{Code, Envelope};

static LIBRARY: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples/library");

/// A design's handler in one language. Its files are listed one by one, because including the whole
/// folder would also take in any packages that were installed there.
struct Handler {
    design: &'static str,
    plan: &'static str,
    files: [(&'static str, &'static str); 2],
}

macro_rules! handlers {
    ($($design:literal: $python:literal, $node:literal;)+) => {
        &[$(handlers!($design, "python.toml", $python), handlers!($design, "node.toml", $node)),+]
    };
    ($design:literal, $plan:literal, $program:literal) => {
        Handler {
            design: concat!("runnable-", $design, ".md"),
            plan: include_str!(concat!("../../examples/reproductions/", $design, "/", $plan)),
            files: [handlers!($design, $program), handlers!($design, "schema.sql")],
        }
    };
    ($design:literal, $file:literal) => {
        ($file, include_str!(concat!("../../examples/reproductions/", $design, "/", $file)))
    };
}

const HANDLERS: &[Handler] = handlers! {
    "forwarded-key": "forwarded_key.py", "forwarded-key.mjs";
    "idempotency-keys": "idempotency_keys.py", "idempotency-keys.mjs";
    "inbox": "inbox.py", "inbox.mjs";
    "mail": "mail.py", "mail.mjs";
    "outbox": "outbox.py", "outbox.mjs";
    "stripe-webhook": "stripe_webhook.py", "stripe-webhook.mjs";
};

/// The key that signs the library. It is made once, and kept in the data folder.
pub fn library_identity(data: &Path) -> Result<Identity, Failure> {
    let key_file = data.join("demo.key");
    match durable::create(&key_file, Identity::generate()?.to_pem().as_bytes()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created?,
    }
    read_identity(&key_file)
}

/// Publishes the library, with a trial of each runnable schema. These are the only schemas that a
/// server ever runs. It runs no reproduction, and so signs no trial of one.
pub async fn publish(commons: &Arc<Commons>, data: &Path) -> Result<(), Failure> {
    let identity = library_identity(data)?;
    let profile = Draft::new(Kind::Profile)
        .with("name", "Starter library")
        .with("summary", "Signs the model-written lessons that come with Cairn, and their trials.")
        .with("custody", "server")
        .normalise()?;
    let lessons = lessons()?;
    let mut trials = Vec::new();
    for schema in lessons.iter().filter(|lesson| lesson.get("sql_handler").is_some()) {
        let (name, key) = (schema.name(), identity.key());
        let is_due = commons.blocking(move |commons| Ok(needs_trial(commons, name, key))).await;
        if is_due.map_err(Failure::refused)? {
            trials.push(run_trial(schema)?);
        }
    }
    let tried = trials.len();

    let reproductions: Vec<Record> = HANDLERS.iter().map(reproduction_of).try_collect()?;
    let records = std::iter::once(profile).chain(lessons).chain(trials).chain(reproductions);
    let envelopes = records.map(|record| Ok(Envelope::sign(record, &identity))).collect();
    let outcomes = commons.publish_all(envelopes, Address::OWN).await;
    let (receipts, refusals): (Vec<_>, Vec<_>) = outcomes.into_iter().partition_result();
    // A few refusals must not stop the start, since a moderator may have taken those records down.
    if let Some(problem) = refusals.first().filter(|_| receipts.is_empty()) {
        return Err(Failure::refused(problem).about("the starter library was refused"));
    }
    let new = receipts.iter().filter(|receipt| !receipt.replayed).count();
    let (replayed, refused) = (receipts.len() - new, refusals.len());
    tracing::info!(new, replayed, refused, tried, "published the starter library");
    Ok(())
}

/// The library's lessons, in the order to publish them. The two kinds alternate, so that the front
/// page shows both.
pub fn lessons() -> Result<Vec<Record>, Failure> {
    let files = LIBRARY.files().sorted_by_key(|file| file.path());
    let read = files.map(read_lesson);
    let (postmortems, schemas): (Vec<_>, Vec<_>) = read
        .process_results(|all| all.partition(|lesson| lesson.kind() == Some(Kind::Postmortem)))?;
    Ok(postmortems.into_iter().interleave(schemas).collect_vec().into_iter().rev().collect())
}

fn read_lesson(file: &File) -> Result<Record, Failure> {
    Ok(read_file(file.contents(), None).map_err(Failure::refused)?.draft.normalise()?)
}

fn reproduction_of(&Handler { design, plan, files }: &Handler) -> Result<Record, Failure> {
    let file =
        LIBRARY.get_file(design).ok_or_else(|| Failure::refused("it is missing").about(design))?;
    Ok(reproduction::record(read_lesson(file)?.name(), plan, files)?)
}

/// False if an earlier start has signed a trial with today's scenarios, or the schema was erased.
fn needs_trial(commons: &Commons, schema: Name, library_key: Key) -> bool {
    let trials = match commons.describe(schema, Paging::default()) {
        Ok(description) => description.trials.items,
        Err(problem) => return problem.code() != Some(Code::TakenDown),
    };
    let current = trials.iter().filter(|trial| !trial.older_suite);
    !current.flat_map(|trial| &trial.signers).any(|signer| signer.key == library_key)
}

fn run_trial(schema: &Record) -> Result<Record, Failure> {
    let report = Design::from_record(schema)
        .and_then(|design| trial::run(&design, &Engine::Sqlite, &AtomicBool::new(false)))
        .map_err(|error| Failure::refused(error).about(schema.title()))?;
    Ok(report.record(schema.name())?)
}
