//! One schema on trial: where it comes from, where it runs, and how its result is signed.

use std::sync::atomic::AtomicBool;

use crate::cli::{Failure, Options, delivery, input, target};
use crate::client::{self, Client};
use crate::identity::Identity;
use crate::record::{Kind, Name, Record};
use crate::trial::{self, Design, Engine, Report, ScratchServer, TrialError};
use crate::wire::Code;

#[derive(Clone, clap::Args)]
pub struct Database {
    /// Try schemas on PostgreSQL instead of SQLite. `scratch` starts and removes a server of its
    /// own; a URL names a scratch server, and a user with CREATEDB and CREATEROLE
    #[arg(long, env = "CAIRN_POSTGRES", hide_env_values = true, value_name = "scratch|URL")]
    postgres: Option<String>,
}

/// Runs schemas on the chosen engine. A scratch server is started for the first schema, and stopped
/// when this is dropped.
pub struct SchemaRunner {
    postgres: Option<String>,
    scratch: Option<ScratchServer>,
}

impl SchemaRunner {
    pub fn new(database: &Database) -> Self {
        Self { postgres: database.postgres.clone().filter(|it| !it.is_empty()), scratch: None }
    }

    pub fn run(&mut self, schema: &Record, cancel: &AtomicBool) -> Result<Report, TrialError> {
        let design = Design::from_record(schema)?;
        let engine = match self.postgres.as_deref() {
            None => Engine::Sqlite,
            Some("scratch") => {
                let server =
                    self.scratch.take().map_or_else(|| ScratchServer::start(cancel), Ok)?;
                Engine::Postgres(self.scratch.insert(server).url())
            }
            Some(url) => Engine::Postgres(url.into()),
        };
        trial::run(&design, &engine, cancel)
    }
}

/// The schema, with a client of its commons if it was not read from a file.
pub fn fetch(target: &str, options: &Options) -> Result<(Option<Client>, Record), Failure> {
    if target::is_file(target) {
        return Ok((None, input::record(target.as_ref(), Some(Kind::DedupSchema))?));
    }
    let (client, name) = target::locate(target, options)?;
    let schema = client.get(name)?.record().clone();
    Ok((Some(client), schema))
}

pub fn sign(
    report: &Report,
    subject: Name,
    identity: &Identity,
    client: &Client,
    options: &Options,
) -> Result<(), Failure> {
    let sent = client.publish(report.record(subject)?, identity);
    if options.json {
        super::print_with_receipts(report, &[("receipt", sent.as_ref().ok())])?;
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
