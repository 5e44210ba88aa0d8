//! The stage of a live trial: two copies of a program, whose calls are released one at a time.

mod attempt;
mod counting;
mod recording;
mod rehearsal;
mod stepping;
mod time;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use self::attempt::Attempt;
use super::board::{Lane, Mode};
use super::clients::Clients;
use super::plan::{Action, Plan, Sender};
use super::secrets::Secrets;
use super::template::{Key, Values};
use super::trace::{Event, What};
use super::troupe::Troupe;
use crate::trial::error::TrialError;
use crate::trial::moves::{Fault, Message, Pause, Worker};
use crate::trial::random::secret;
use crate::trial::stage::Stage;
use crate::trial::transcript::{Counted, Transcript};

/// How often to look at the workers. Only what is seen decides anything, but for [`Pace::silence`].
const GLANCE: Duration = Duration::from_millis(1);

/// How the program behaves when nothing disturbs it. The rehearsal finds that out.
pub struct Pace {
    /// The shapes of a delivery's steps, in order.
    pub steps: Vec<String>,
    /// How many of them came before the answer, if any came after it.
    pub answers_after: Option<usize>,
    /// How long after the answer to wait for another step.
    pub linger: Duration,
    /// After this long without a sign, a worker is taken to be blocked.
    pub silence: Duration,
    /// After this long, a worker that nothing can free is given up on.
    pub patience: Duration,
    /// How long effects took to appear after the delivery, if background work makes them.
    pub lag: Option<Duration>,
}

pub struct Rig<'a> {
    pub plan: &'a Plan,
    pub troupe: Troupe<'a>,
    pub secrets: &'a mut Secrets,
    pub pace: Pace,
    /// Whether to count after every step, so as to know at which one each effect happened.
    pub watching: bool,
    pub trace: Vec<Event>,
    /// Whether silence ever decided that a worker was blocked, and whether one was given up on.
    pub used_silence: bool,
    pub gave_up: bool,
    /// Whether a Redis key's expiry was ever still to come after time had passed.
    pub outlived: bool,
    clients: Clients<'a>,
    attempts: [Option<Attempt>; 2],
    deliveries: usize,
    /// How often time has passed in this schedule.
    passes: usize,
    /// Whether some Redis key had yet to expire after the last of those times.
    still_expiring: bool,
    /// For each message and effect, the lines at which its count went up.
    watched: HashMap<(Message, usize), Vec<usize>>,
    transcript: Transcript,
}

impl<'a> Rig<'a> {
    pub fn new(
        plan: &'a Plan,
        troupe: Troupe<'a>,
        secrets: &'a mut Secrets,
    ) -> Result<Self, TrialError> {
        Ok(Self {
            plan,
            clients: Clients::connect(plan, troupe.setting.runtime)?,
            troupe,
            secrets,
            pace: Pace::unknown(),
            watching: false,
            trace: Vec::new(),
            used_silence: false,
            gave_up: false,
            outlived: false,
            attempts: [None, None],
            deliveries: 0,
            passes: 0,
            still_expiring: false,
            watched: HashMap::new(),
            transcript: Transcript::default(),
        })
    }

    fn lane<T>(&self, worker: Worker, look: impl FnOnce(&mut Lane) -> T) -> T {
        match self.troupe.id(worker) {
            Some(replica) => self.troupe.setting.board.lane(replica, look),
            None => look(&mut Lane::default()),
        }
    }

    /// Forgets the last schedule. Whatever still comes for its keys is not counted.
    fn clear(&mut self) {
        (self.attempts, self.deliveries, self.passes) = Default::default();
        (self.trace, self.watched, self.transcript) = Default::default();
        *self.troupe.setting.received.lock() = Default::default();
        let mut state = self.troupe.setting.board.state();
        let finished = std::mem::take(&mut state.keys);
        state.old_keys.extend(finished.into_iter().map(|(_, key)| (key, Instant::now())));
        (state.written, state.background_work) = Default::default();
    }

    /// The message's key in this schedule. A new one is prepared for.
    fn key(&mut self, message: Message) -> Result<Key, TrialError> {
        let board = self.troupe.setting.board.clone();
        if let Some((_, key)) = board.state().keys.iter().find(|(known, _)| *known == message) {
            return Ok(key.clone());
        }
        let key = Key::new()?;
        for action in &self.plan.prepare {
            self.perform(action, &key.values())?;
        }
        board.state().keys.push((message, key.clone()));
        Ok(key)
    }

    /// Runs one of the plan's actions, and returns the value or the output that it gave.
    fn perform(&mut self, action: &Action, values: &Values) -> Result<Option<String>, TrialError> {
        match action.service {
            None => self.troupe.run(&action.key, &action.text, values).map(Some),
            Some(service) => {
                let ran = self.clients.run(service, &values.fill(&action.text));
                ran.map_err(|why| TrialError::Invalid(format!("{} failed: {why}", action.key)))
            }
        }
    }

    /// Sends a message, and waits for nothing.
    fn send(&mut self, worker: Worker, message: Message, mode: Mode) -> Result<(), TrialError> {
        let values = self.key(message)?.values().with("attempt", secret()?);
        if self.plan.run.is_none() {
            self.troupe.kill(worker);
        }
        self.troupe.ready(worker)?;
        self.lane(worker, |lane| {
            (lane.mode, lane.message, lane.answer, lane.frozen) =
                (mode, Some(message), None, false);
            lane.prod();
        });
        // What a mere sender does is no step of the worker's.
        let as_sender = values.clone().and(self.troupe.direct());
        let replica = self.troupe.ready(worker)?;
        match &self.plan.sender {
            Sender::Command(command) if self.plan.run.is_some() => {
                replica.start_command(command, &as_sender, None)?
            }
            Sender::Command(command) => replica.start_command(command, &values, None)?,
            Sender::Request(request) => {
                replica.send(request, &values)?.iter().for_each(|it| self.secrets.add(it))
            }
        }
        self.deliveries += 1;
        self.attempts[worker] = Some(Attempt::new(message, self.deliveries));
        Ok(())
    }

    /// From now on the worker's calls go unheld.
    fn let_go(&self, worker: Worker) {
        self.lane(worker, |lane| {
            lane.frozen = false;
            if lane.mode == Mode::Holding {
                lane.mode = Mode::Passing;
            }
            for held in lane.held.drain(..) {
                let _ = held.release.send(None);
            }
        });
    }

    fn record(&mut self, worker: Worker, line: usize, what: What) {
        let attempt = self.attempts[worker].as_ref().map_or(0, |attempt| attempt.number);
        self.trace.push(Event { line, worker, attempt, what });
    }

    fn kill(&mut self, worker: Worker, words: &str) -> Result<(), TrialError> {
        let line = self.transcript.note(worker, words);
        self.record(worker, line, What::Crash);
        self.troupe.kill(worker);
        self.attempts[worker] = None;
        self.moved(worker);
        self.await_dropped_sessions()
    }

    /// A server frees a dropped session's locks only once it has noticed. One that is busy may not
    /// notice for long, and whoever needs its locks then waits as it would in production.
    fn await_dropped_sessions(&mut self) -> Result<(), TrialError> {
        let started = Instant::now();
        let dropped = std::mem::take(&mut self.troupe.setting.board.state().dropped);
        for backend in dropped {
            while started.elapsed() < self.pace.patience
                && self.clients.is_alive(backend).map_err(TrialError::Unreachable)?
            {
                self.troupe.pause(GLANCE)?;
            }
        }
        Ok(())
    }
}

impl Stage for Rig<'_> {
    fn open(&mut self) -> Result<(), TrialError> {
        self.troupe.rehearse_understudies()?;
        for worker in Worker::BOTH {
            if self.plan.run.is_some() && !self.troupe.ready(worker)?.warm {
                self.warm(worker)?;
            }
        }
        self.clear();
        for worker in Worker::BOTH {
            self.troupe.take_output(worker);
            self.lane(worker, |lane| (lane.mode, lane.message) = (Mode::Idle, None));
        }
        Ok(())
    }

    fn deliver(&mut self, worker: Worker, message: Message) -> Result<(), TrialError> {
        if message == Message::First {
            let is_again = self.transcript.messages().contains(&message);
            self.transcript
                .note(worker, if is_again { "gets the same message" } else { "gets the message" });
        }
        self.transcript.expect(message);
        self.send(worker, message, Mode::Holding)?;
        self.settle(worker)
    }

    fn can_step(&self, worker: Worker) -> bool {
        self.attempts[worker].as_ref().is_some_and(Attempt::is_ready)
    }

    fn step(&mut self, worker: Worker, fault: Option<Fault>) -> Result<(), TrialError> {
        self.release(worker, fault)?;
        self.settle(worker)
    }

    fn step_together(&mut self) -> Result<(), TrialError> {
        Worker::BOTH.into_iter().try_for_each(|worker| self.release(worker, None))?;
        self.settle(Worker::A)
    }

    fn crash(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.kill(worker, "is killed")?;
        self.settle(worker.other())
    }

    fn pass_time(&mut self, pause: Pause) -> Result<(), TrialError> {
        // A has stalled, whether it is at a step or somewhere between two.
        self.lane(Worker::A, |lane| lane.frozen = pause == Pause::Lease);
        self.await_quiet(Duration::ZERO)?;
        self.let_time_pass()?;
        // If B polls a lock, it may now get another answer.
        self.moved(Worker::A);
        if self.is_idle(Worker::B) { Ok(()) } else { self.settle(Worker::B) }
    }

    fn has_longer_leases(&self) -> bool {
        self.still_expiring || !self.plan.time.advance.is_empty()
    }

    fn is_idle(&self, worker: Worker) -> bool {
        self.attempts[worker].as_ref().is_none_or(Attempt::is_done)
    }

    fn wait_for_blocked(&mut self) -> Result<bool, TrialError> {
        self.wait_on_unfinished()
    }

    fn count(&mut self, messages: &[Message]) -> Result<Vec<Vec<Counted>>, TrialError> {
        Worker::BOTH.into_iter().for_each(|worker| self.let_go(worker));
        self.count_when_settled(messages)
    }

    fn transcript(&mut self) -> &mut Transcript {
        &mut self.transcript
    }
}
