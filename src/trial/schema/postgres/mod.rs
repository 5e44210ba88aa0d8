//! Trials on a PostgreSQL server, in a throwaway database, as a login without privileges.

mod scratch;
mod server;
mod session;
mod wipe;
mod workers;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio::runtime::{self, Runtime};

use self::scratch::Scratch;
pub use self::server::ScratchServer;
use self::workers::Workers;
use super::database::{Database, Progress, Reset, Work};
use super::design::Design;
use super::suite;
use crate::trial::error::{TrialError, one_line};
use crate::trial::moves::Worker;
use crate::trial::report::Report;

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub fn run(design: &Design, url: &str, cancel: &AtomicBool) -> Result<Report, TrialError> {
    for statement in design.statements() {
        if let Some(clock) = &statement.fixed_clock {
            return Err(statement.invalid(format!(
                "the trial cannot move the clock that {} reads: use now(), CURRENT_DATE or :now, \
                 outside any string",
                one_line(clock)
            )));
        }
    }
    let target = crate::postgres::Target::parse(url)?;
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| TrialError::Environment(format!("could not start a runtime: {error}")))?;
    let scratch = runtime.block_on(Scratch::reach(target))?;
    let report = runtime.block_on(Workers::connect(&scratch, cancel)).and_then(|workers| {
        let mut database = Postgres { design, runtime: &runtime, workers, wipe: None };
        suite::play_all(design, &mut database, TIME_LIMIT)
    });
    runtime.block_on(scratch.remove())?;
    report
}

struct Postgres<'a> {
    design: &'a Design,
    runtime: &'a Runtime,
    workers: Workers<'a>,
    wipe: Option<String>,
}

impl Database for Postgres<'_> {
    fn name(&self) -> String {
        format!("PostgreSQL {}", self.workers.major_version)
    }

    fn reset(&mut self) -> Result<Reset, TrialError> {
        let (sql, reset) = match &self.wipe {
            Some(wipe) => (wipe.as_str(), Reset::Ready),
            None => ("DROP OWNED BY CURRENT_USER", Reset::NeedsSetup),
        };
        self.runtime.block_on(self.workers.sessions[Worker::A].run_own_sql(sql))?;
        Ok(reset)
    }

    fn remember_setup(&mut self) -> Result<(), TrialError> {
        let session = &self.workers.sessions[Worker::A];
        self.wipe = self.runtime.block_on(wipe::prepare(self.design, session))?;
        Ok(())
    }

    fn start(&mut self, worker: Worker, work: Work) -> Result<Progress, TrialError> {
        self.runtime.block_on(async {
            self.workers.sessions[worker].start(work);
            self.workers.progress(worker).await
        })
    }

    fn resume(&mut self, worker: Worker) -> Result<Progress, TrialError> {
        self.runtime.block_on(self.workers.progress(worker))
    }

    fn roll_back(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.runtime.block_on(self.workers.sessions[worker].run_own_sql("ROLLBACK")).map(drop)
    }

    fn end_session(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.runtime.block_on(self.workers.sessions[worker].end())
    }

    fn kill(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.runtime.block_on(self.workers.replace(worker))
    }

    fn ledger(&mut self) -> Result<Vec<String>, TrialError> {
        self.runtime.block_on(self.workers.drain_ledger())
    }

    fn nullable_unique_columns(&mut self) -> Result<Vec<(String, String)>, TrialError> {
        self.runtime.block_on(self.workers.nullable_unique_columns())
    }
}
