//! Plays one schedule: two workers, moved a statement at a time, and a sender who retries.

use super::database::{Arguments, Database, Progress, Reply, Reset, Row, Work};
use super::design::Design;
use super::error::TrialError;
use super::report::{Answers, Step, Verdict, Worker};
use super::sql::{Effect, Role, Statement};
use super::tally::{Message, Tally};
use crate::record::Span;

/// Where the virtual clock starts: a Unix time with room to grow in a 32-bit column.
const EPOCH: i64 = 1_700_000_000;
const REDELIVERIES: u32 = 3;

pub struct Stage<'a> {
    design: &'a Design,
    database: &'a mut dyn Database,
    deliveries: [Option<Delivery<'a>>; 2],
    /// A worker that is about to crash: whatever it answers never reaches the sender.
    pub doomed: Option<Worker>,
    now: i64,
    attempts: u32,
    tally: Tally,
    steps: Vec<Step>,
}

/// One attempt at a message.
struct Delivery<'a> {
    message: Message,
    attempt: u32,
    /// What is left of the handler or, for a duplicate, of the replay. Never empty.
    script: &'a [Statement],
    duplicate: bool,
    stored_result: Option<Row>,
    blocked: bool,
}

pub struct Played {
    pub verdict: Verdict,
    pub answers: Answers,
    pub steps: Vec<Step>,
}

impl<'a> Stage<'a> {
    pub fn new(design: &'a Design, database: &'a mut dyn Database) -> Result<Self, TrialError> {
        let mut stage = Self {
            design,
            database,
            deliveries: [None, None],
            doomed: None,
            now: EPOCH,
            attempts: 0,
            tally: Tally::default(),
            steps: Vec::new(),
        };
        if stage.database.reset()? == Reset::NeedsSetup {
            stage.run_alone(Worker::A, &design.setup)?;
            stage.database.remember_setup()?;
        }
        Ok(stage)
    }

    pub fn deliver(&mut self, worker: Worker, message: Message) {
        self.attempts += 1;
        self.tally.of(message).sent = true;
        self.deliveries[worker] = Some(Delivery {
            message,
            attempt: self.attempts,
            script: &self.design.handler,
            duplicate: false,
            stored_result: None,
            blocked: false,
        });
    }

    pub fn can_step(&self, worker: Worker) -> bool {
        self.deliveries[worker].as_ref().is_some_and(|delivery| !delivery.blocked)
    }

    /// Runs up to `count` statements, and says whether the worker could go on.
    pub fn advance(&mut self, worker: Worker, count: usize) -> Result<bool, TrialError> {
        for _ in 0..count {
            let Some(delivery) = self.deliveries[worker].take_if(|it| !it.blocked) else { break };
            self.step(worker, delivery)?;
            self.wake()?;
        }
        Ok(self.can_step(worker))
    }

    /// Runs a worker until it is done or blocked.
    pub fn run(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.advance(worker, usize::MAX).map(drop)
    }

    pub fn crash(&mut self, worker: Worker) -> Result<(), TrialError> {
        let finished = self.deliveries[worker].take().is_none();
        self.note(worker, if finished { "crashes before it can answer" } else { "crashes" });
        self.database.kill(worker)?;
        self.wake()
    }

    /// Moves the clock on, ahead of something that `worker` is about to do.
    pub fn wait(&mut self, worker: Worker, seconds: u64) {
        self.now = self.now.saturating_add_unsigned(seconds);
        self.note(worker, format!("{} later", Span::Seconds(seconds).in_words()));
    }

    /// Long enough for any lease to lapse.
    pub fn pause(&self) -> u64 {
        self.design.lease.map_or(60, |lease| lease + 1)
    }

    pub fn purge(&mut self, worker: Worker) -> Result<(), TrialError> {
        for statement in &self.design.purge {
            self.show(worker, statement, Some("purge"));
        }
        self.run_alone(worker, &self.design.purge)
    }

    pub fn note(&mut self, worker: Worker, note: impl Into<String>) {
        self.steps.push(Step { worker, sql: None, note: Some(note.into()) });
    }

    /// Lets both workers finish, redelivers what is unacknowledged, and judges the outcome.
    pub fn finish(mut self) -> Result<Played, TrialError> {
        while let Some(worker) = Worker::BOTH.into_iter().find(|worker| self.can_step(*worker)) {
            self.run(worker)?;
        }
        for message in Message::ALL {
            for retry in 0..REDELIVERIES {
                let fate = self.tally.of(message);
                if fate.sent && !fate.acknowledged {
                    self.wait(Worker::B, self.pause() << retry);
                    self.deliver(Worker::B, message);
                    self.run(Worker::B)?;
                }
            }
        }
        if let Some(delivery) = self.deliveries.iter().flatten().next() {
            return Err(delivery.script[0].invalid("it waits for a lock that nobody will free"));
        }
        let (verdict, answers) = self.tally.judge(self.database.ledger()?)?;
        Ok(Played { verdict, answers, steps: self.steps })
    }

    /// Runs the setup or the purge, while the other worker is idle.
    fn run_alone(&mut self, worker: Worker, script: &[Statement]) -> Result<(), TrialError> {
        for statement in script {
            let work = self.work(statement, Message::First, 0);
            match self.database.start(worker, work).map_err(|error| statement.blame(error))? {
                Progress::Done(Reply::Rows { .. }) => {}
                Progress::Done(Reply::UniqueViolation) => {
                    return Err(statement.invalid("it violates a unique constraint"));
                }
                Progress::Done(Reply::Aborted(why)) => return Err(statement.invalid(why)),
                Progress::Blocked => return Err(statement.invalid("it waits for a lock")),
            }
        }
        let Some(last) = script.last() else { return Ok(()) };
        self.database.end_session(worker).map_err(|error| last.blame(error))
    }

    fn work(&self, statement: &Statement, message: Message, attempt: u32) -> Work {
        // Thirty-two digits cast to a UUID as well as to an integer.
        let id = |number: u32| format!("{number:032}");
        let (scope, key, payload) = match message {
            Message::First => (1, 1, "payload"),
            Message::InOtherScope => (2, 1, "payload"),
            Message::WithOtherKey if self.design.keyed_by_content => (1, 2, "another payload"),
            Message::WithOtherKey => (1, 2, "payload"),
        };
        let arguments = Arguments {
            scope: id(scope),
            key: id(key),
            hash: blake3::hash(payload.as_bytes()).to_string(),
            attempt: id(attempt),
            now: self.now,
        };
        Work::Sql(statement.clone(), arguments)
    }

    fn step(&mut self, worker: Worker, mut delivery: Delivery<'a>) -> Result<(), TrialError> {
        let statement = &delivery.script[0];
        let work = match statement.role {
            Role::Plain | Role::Gate => self.work(statement, delivery.message, delivery.attempt),
            Role::Effect(Effect::Local) => Work::Effect(self.tally.token(delivery.message)?),
            Role::Effect(effect) => {
                let fate = self.tally.of(delivery.message);
                let dropped = effect == Effect::Keyed && std::mem::replace(&mut fate.keyed, true);
                fate.effects += usize::from(!dropped);
                self.show(worker, statement, dropped.then_some("dropped as a repeat"));
                delivery.script = &delivery.script[1..];
                return self.carry_on(worker, delivery).map_err(|error| statement.blame(error));
            }
        };
        match self.database.start(worker, work).map_err(|error| statement.blame(error))? {
            Progress::Done(reply) => self.conclude(worker, delivery, reply),
            Progress::Blocked => {
                self.show(worker, statement, Some("blocked"));
                self.deliveries[worker] = Some(Delivery { blocked: true, ..delivery });
                Ok(())
            }
        }
    }

    /// Completes the statements that are no longer blocked. One ending may free the other.
    fn wake(&mut self) -> Result<(), TrialError> {
        for worker in Worker::BOTH {
            let Some(delivery) = self.deliveries[worker].take_if(|it| it.blocked) else { continue };
            match self.database.resume(worker).map_err(|error| delivery.script[0].blame(error))? {
                Progress::Blocked => self.deliveries[worker] = Some(delivery),
                Progress::Done(reply) => {
                    self.conclude(worker, delivery, reply)?;
                    return self.wake();
                }
            }
        }
        Ok(())
    }

    /// Acts on the database's reply to a delivery's current statement.
    fn conclude(
        &mut self,
        worker: Worker,
        mut delivery: Delivery<'a>,
        reply: Reply,
    ) -> Result<(), TrialError> {
        let statement = &delivery.script[0];
        let gate = statement.role == Role::Gate;
        let note = match &reply {
            Reply::Rows { touched: true, .. } if gate => Some("gate won"),
            Reply::Rows { .. } if gate => Some("gate lost"),
            Reply::Rows { .. } => None,
            Reply::UniqueViolation => Some("unique violation"),
            Reply::Aborted(why) => Some(*why),
        };
        if std::mem::take(&mut delivery.blocked) {
            self.note(worker, note.map_or("unblocked".into(), |note| format!("unblocked: {note}")));
        } else {
            self.show(worker, statement, note);
        }
        let next = match reply {
            Reply::Rows { touched, first } if touched || !gate => {
                delivery.stored_result = first.or(delivery.stored_result);
                delivery.script = &delivery.script[1..];
                self.carry_on(worker, delivery)
            }
            Reply::UniqueViolation if delivery.duplicate => {
                Err(TrialError::Invalid("it violates a unique constraint".into()))
            }
            Reply::Rows { .. } | Reply::UniqueViolation => {
                self.database.roll_back(worker)?;
                let script = &self.design.replay;
                self.carry_on(
                    worker,
                    Delivery { script, duplicate: true, stored_result: None, ..delivery },
                )
            }
            Reply::Aborted(_) => {
                self.database.roll_back(worker)?;
                self.answer(worker, "asks for a retry");
                self.database.end_session(worker)
            }
        };
        next.map_err(|error| statement.blame(error))
    }

    /// Leaves the worker ready for its next statement or, if there is none, answers the sender.
    fn carry_on(&mut self, worker: Worker, delivery: Delivery<'a>) -> Result<(), TrialError> {
        if !delivery.script.is_empty() {
            self.deliveries[worker] = Some(delivery);
            return Ok(());
        }
        self.database.end_session(worker)?;
        let (acknowledges, answer) = match (delivery.duplicate, &delivery.stored_result) {
            (false, _) => (true, "acknowledges"),
            (true, Some(_)) => (true, "acknowledges with the stored result"),
            (true, None) if self.design.replay.is_empty() => (true, "acknowledges as a duplicate"),
            (true, None) => (false, "no stored result: asks for a retry"),
        };
        if self.answer(worker, answer) && acknowledges {
            let fate = self.tally.of(delivery.message);
            fate.acknowledged = true;
            fate.answers.extend(delivery.duplicate.then_some(delivery.stored_result));
        }
        Ok(())
    }

    /// Says whether the sender heard it.
    fn answer(&mut self, worker: Worker, answer: &str) -> bool {
        let heard = self.doomed != Some(worker);
        if heard {
            self.note(worker, answer);
        }
        heard
    }

    fn show(&mut self, worker: Worker, statement: &Statement, note: Option<&str>) {
        let sql = Some(statement.shown.clone());
        self.steps.push(Step { worker, sql, note: note.map(str::to_owned) });
    }
}
