//! `cairn trial`

use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, process, thread};

use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use super::{Failure, Options, delivery, input, output, target};
use crate::client::{self, Client};
use crate::identity::Identity;
use crate::log::Entry;
use crate::record::{Kind, Name, Record};
use crate::trial::{self, Design, Engine, Report, TrialError, Verdict};
use crate::wire::Code;

#[derive(clap::Args)]
pub struct Args {
    /// A dedup schema with SQL: a file, or a name or URL
    #[arg(value_name = "FILE|NAME")]
    target: String,
    /// Run on this scratch PostgreSQL server instead of SQLite, as a user with CREATEDB and
    /// CREATEROLE
    #[arg(long, env = "CAIRN_POSTGRES", hide_env_values = true, value_name = "URL")]
    postgres: Option<String>,
    /// Sign the result, whatever it is, and publish it as a trial of the schema
    #[arg(long)]
    publish: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { target, postgres, publish, options }: Args) -> Result<(), Failure> {
    let (client, schema) = fetch(&target, &options)?;
    let design = Design::from_record(&schema)?;
    // Better to hear of a missing key before the trial than after it.
    let identity = publish.then(|| options.identity()).transpose()?;
    let engine = postgres.map_or(Engine::Sqlite, Engine::Postgres);
    let report = interruptibly(|cancel| trial::run(&design, &engine, cancel))??;
    if !options.json {
        output::line(&report)?;
    }
    match identity {
        Some(identity) => {
            let client = client.map_or_else(|| options.client(), Ok)?;
            sign(&report, schema.name(), &identity, &client, &options)?;
        }
        None if options.json => output::json(&report)?,
        None => {}
    }
    match report.verdict {
        Verdict::Once => Ok(()),
        verdict => Err(Failure::refused(format_args!("the verdict is {verdict}"))),
    }
}

/// The schema, and the commons that it came from unless it is a file.
fn fetch(target: &str, options: &Options) -> Result<(Option<Client>, Record), Failure> {
    if target::is_file(target) {
        return Ok((None, input::record(target.as_ref(), Some(Kind::DedupSchema))?));
    }
    let (client, name) = target::locate(target, options)?;
    let schema = client.get(name)?.record().clone();
    Ok((Some(client), schema))
}

fn sign(
    report: &Report,
    subject: Name,
    identity: &Identity,
    client: &Client,
    options: &Options,
) -> Result<(), Failure> {
    #[derive(Serialize)]
    struct Signed<'a> {
        #[serde(flatten)]
        report: &'a Report,
        receipt: Option<&'a Entry>,
    }

    let sent = client.publish(report.record(subject)?, identity);
    if options.json {
        output::json(&Signed { report, receipt: sent.as_ref().ok().map(|sent| &sent.entry) })?;
    }
    match sent {
        Ok(_) if options.json => Ok(()),
        Ok(receipt) => delivery::print("trial", &receipt, client, options),
        Err(client::Error::Refused(problem)) if problem.code() == Some(Code::UnknownSubject) => {
            Err(Failure::from(problem).advise("Publish the schema first, with `cairn publish`"))
        }
        Err(error) => Err(delivery::stopped(error, client)),
    }
}

/// While `work` runs, a signal only asks it to stop, so that it can remove what it has made.
fn interruptibly<T>(work: impl FnOnce(&AtomicBool) -> T) -> io::Result<T> {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    static WORKING: AtomicBool = AtomicBool::new(true);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let [mut interrupt, mut terminate, mut hangup] = {
        let _context = runtime.enter();
        [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]
    };
    // A handler cannot be taken off again, so this one stays, and afterwards ends the process.
    thread::spawn(move || {
        loop {
            runtime.block_on(async {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    _ = hangup.recv() => {}
                }
            });
            if !WORKING.load(Ordering::Relaxed) {
                process::exit(1);
            }
            CANCEL.store(true, Ordering::Relaxed);
            output::notice("stopping, and removing the trial's database");
        }
    });
    let done = work(&CANCEL);
    WORKING.store(false, Ordering::Relaxed);
    Ok(done)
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
