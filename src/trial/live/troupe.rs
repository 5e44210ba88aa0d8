//! The replicas that play A and B, and the understudies that are started ahead of a crash.

use std::collections::VecDeque;
use std::io::{Read, Seek};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::board::{Mode, ReplicaId};
use super::replica::{Replica, Setting};
use super::template::Values;
use crate::trial::error::TrialError;
use crate::trial::moves::Worker;

/// For a worker to listen, and for one of the plan's commands to end.
const PATIENCE: Duration = Duration::from_secs(60);
const LINES_QUOTED: usize = 15;

pub struct Troupe<'a> {
    pub setting: Setting<'a>,
    cancel: &'a AtomicBool,
    workers: [Option<Replica<'a>>; 2],
    understudies: VecDeque<Replica<'a>>,
    /// How many of those to keep starting. Restarts are most of a trial's time.
    pub reserve: usize,
    helper: Replica<'a>,
    /// What workers printed before they were killed.
    last_words: [String; 2],
}

impl<'a> Troupe<'a> {
    pub fn new(setting: Setting<'a>, cancel: &'a AtomicBool) -> Result<Self, TrialError> {
        let (helper, (workers, understudies, last_words)) =
            (Replica::helper(&setting)?, Default::default());
        Ok(Self { setting, cancel, workers, understudies, reserve: 0, helper, last_words })
    }

    /// Lets a moment pass, unless the trial has been interrupted.
    pub fn pause(&self, length: Duration) -> Result<(), TrialError> {
        let started = Instant::now();
        loop {
            if self.cancel.load(Ordering::Relaxed) {
                return Err(TrialError::Cancelled);
            }
            let Some(left) = length.checked_sub(started.elapsed()) else { return Ok(()) };
            std::thread::sleep(left.min(Duration::from_millis(20)));
        }
    }

    /// How a command that is no worker reaches the services.
    pub fn direct(&self) -> &Values {
        self.helper.services()
    }

    pub fn id(&self, worker: Worker) -> Option<ReplicaId> {
        self.workers[worker].as_ref().map(|replica| replica.id)
    }

    pub fn get(&mut self, worker: Worker) -> Option<&mut Replica<'a>> {
        self.workers[worker].as_mut()
    }

    /// The worker's replica, or a new one if it has none that lives.
    pub fn ready(&mut self, worker: Worker) -> Result<&mut Replica<'a>, TrialError> {
        if self.get(worker).is_some_and(|replica| replica.server_status().is_some()) {
            self.kill(worker);
        }
        let replica = self.workers[worker].take().map_or_else(|| self.cast(), Ok)?;
        Ok(self.workers[worker].insert(replica))
    }

    pub fn kill(&mut self, worker: Worker) {
        self.last_words[worker] = self.take_output(worker);
        self.workers[worker] = None;
    }

    pub fn take_output(&mut self, worker: Worker) -> String {
        let latest = self.get(worker).map(Replica::take_output).unwrap_or_default();
        std::mem::take(&mut self.last_words[worker]) + &latest
    }

    /// Starts understudies until there are enough. They load, but their calls wait for their turn.
    pub fn rehearse_understudies(&mut self) -> Result<(), TrialError> {
        while self.setting.plan.run.is_some() && self.understudies.len() < self.reserve {
            let understudy = self.launch(Mode::Waiting)?;
            self.understudies.push_back(understudy);
        }
        Ok(())
    }

    fn launch(&self, mode: Mode) -> Result<Replica<'a>, TrialError> {
        let mut replica = Replica::new(&self.setting, mode)?;
        replica.start_server().map(|()| replica)
    }

    fn cast(&mut self) -> Result<Replica<'a>, TrialError> {
        // An understudy may have tired of waiting, or lost its port. A new start then decides.
        if let Some(understudy) = self.understudies.pop_front() {
            self.setting.board.lane(understudy.id, |lane| lane.mode = Mode::Idle);
            self.rehearse_understudies()?;
            match self.await_ready(understudy) {
                Err(TrialError::Invalid(_)) => {}
                ready => return ready,
            }
        }
        self.await_ready(self.launch(Mode::Idle)?)
    }

    fn await_ready(&self, mut replica: Replica<'a>) -> Result<Replica<'a>, TrialError> {
        let started = Instant::now();
        while self.setting.plan.run.is_some() && !replica.is_listening() {
            let why = match replica.server_status() {
                Some(status) => format!(
                    "worker.run {} before it listened. It runs in the plan's folder, with \
                     worker.env, and must stay in the foreground",
                    exits(status)
                ),
                None if started.elapsed() > PATIENCE => format!(
                    "worker.run did not listen within {} seconds. It must accept connections on \
                     127.0.0.1, at the port that {{{{port}}}} gives it",
                    PATIENCE.as_secs()
                ),
                None => {
                    self.pause(Duration::from_millis(10))?;
                    continue;
                }
            };
            return Err(TrialError::Invalid(why + &quote(&replica.take_output())));
        }
        Ok(replica)
    }

    /// Runs one of the plan's own commands to its end, and returns what it printed.
    pub fn run(&mut self, key: &str, command: &str, values: &Values) -> Result<String, TrialError> {
        let unable = |error| TrialError::Environment(format!("could not run {key}: {error}"));
        let mut output = tempfile::tempfile().map_err(unable)?;
        self.helper.take_output();
        self.helper.start_command(command, values, Some(output.try_clone().map_err(unable)?))?;
        let started = Instant::now();
        let why = loop {
            match self.helper.take_command_status() {
                Some(status) if status.success() => break None,
                Some(status) => break Some(exits(status)),
                None if started.elapsed() > PATIENCE => {
                    break Some("did not end within a minute".into());
                }
                None => self.pause(Duration::from_millis(2))?,
            }
        };
        let mut printed = Vec::new();
        output
            .rewind()
            .and_then(|()| output.take(1 << 16).read_to_end(&mut printed))
            .map_err(unable)?;
        let printed = String::from_utf8_lossy(&printed).into_owned();
        match why {
            None => Ok(printed),
            Some(why) => {
                let said = quote(&(printed + &self.helper.take_output()));
                Err(TrialError::Invalid(format!("{key} {why}: it must exit with 0{said}")))
            }
        }
    }
}

pub fn exits(status: ExitStatus) -> String {
    status.code().map_or("is killed by a signal".into(), |code| format!("exits with {code}"))
}

/// The last lines of a program's output, to end a message with.
pub fn quote(output: &str) -> String {
    let lines = output.lines().filter(|line| !line.trim().is_empty()).tail(LINES_QUOTED);
    let quoted: String =
        lines.map(|line| format!("\n  | {}", crate::record::visible::shorten(line, 400))).collect();
    if quoted.is_empty() {
        ".\nIt printed nothing.".into()
    } else {
        format!(".\nIts last output:{quoted}")
    }
}
