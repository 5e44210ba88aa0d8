//! The stage of a schema trial: two workers, each moved through the handler a statement at a time.

mod delivery;
mod stepping;

use std::collections::BTreeSet;

use self::delivery::{Delivery, Phase};
pub use self::delivery::{Keys, id};
use super::database::{Database, Progress, Reply, Reset, Work};
use super::design::Design;
use super::effects::Effects;
use super::single_writer::StaleReads;
use super::trial_clock::TrialClock;
use crate::record::Span;
use crate::trial::error::TrialError;
use crate::trial::moves::{Fault, Message, Pause, Worker};
use crate::trial::stage::Stage;
use crate::trial::transcript::{Counted, Transcript};

pub struct Runner<'a> {
    pub design: &'a Design,
    pub database: &'a mut dyn Database,
    pub clock: TrialClock,
    pub keys: Keys,
    /// Set to play as if B could not see what A has yet to commit.
    pub stale: Option<StaleReads>,
    /// The gates that were lost in any schedule, and those that were won with a computed 0 or NULL.
    /// Each is known by its index in the handler.
    pub lost_gates: BTreeSet<usize>,
    pub won_with_zero: BTreeSet<usize>,
    deliveries: [Option<Delivery<'a>>; 2],
    /// A worker that is about to crash: whatever it answers never reaches the sender.
    about_to_crash: Option<Worker>,
    /// Time has passed, so the purge runs ahead of the next delivery.
    purge_is_due: bool,
    attempts: u32,
    effects: Effects,
    transcript: Transcript,
}

impl<'a> Runner<'a> {
    pub fn new(design: &'a Design, database: &'a mut dyn Database) -> Self {
        Self {
            design,
            database,
            clock: TrialClock::new(design),
            keys: [id(1), id(2)],
            stale: None,
            lost_gates: BTreeSet::new(),
            won_with_zero: BTreeSet::new(),
            deliveries: [None, None],
            about_to_crash: None,
            purge_is_due: false,
            attempts: 0,
            effects: Effects::default(),
            transcript: Transcript::default(),
        }
    }

    /// Drops both connections, after a schedule that was given up halfway.
    pub fn abandon(&mut self) -> Result<(), TrialError> {
        Worker::BOTH.into_iter().try_for_each(|worker| self.database.kill(worker))
    }

    fn set_up(&mut self) -> Result<(), TrialError> {
        let mut setup = Delivery::new(Message::First, 0, Phase::Handling, &self.design.setup);
        for statement in &self.design.setup {
            let work = Work::Sql(statement.clone().into(), self.arguments(&mut setup, statement));
            let why = match self.database.start(Worker::A, work).map_err(|e| statement.locate(e))? {
                Progress::Done(Reply::Rows { .. }) => continue,
                Progress::Done(Reply::UniqueViolation) => "it violates a unique constraint".into(),
                Progress::Done(Reply::Aborted(why)) => why.into(),
                Progress::Done(Reply::Error(why)) => why,
                Progress::Blocked => "it waits for a lock".into(),
            };
            return Err(statement.invalid(why));
        }
        if let Some(last) = self.design.setup.last() {
            self.database.end_session(Worker::A).map_err(|error| last.locate(error))?;
        }
        self.database.remember_setup()
    }
}

impl Stage for Runner<'_> {
    fn open(&mut self) -> Result<(), TrialError> {
        (self.deliveries, self.about_to_crash, self.purge_is_due, self.attempts) =
            Default::default();
        (self.effects, self.transcript) = Default::default();
        self.clock.rewind();
        if self.database.reset()? == Reset::NeedsSetup {
            self.set_up()?;
        }
        Ok(())
    }

    fn deliver(&mut self, worker: Worker, message: Message) -> Result<(), TrialError> {
        let Design { handler, purge, .. } = self.design;
        let purges = std::mem::take(&mut self.purge_is_due) && !purge.is_empty();
        let (phase, script) =
            if purges { (Phase::Purging, purge) } else { (Phase::Handling, handler) };
        self.attempts += 1;
        self.deliveries[worker] = Some(Delivery::new(message, self.attempts, phase, script));
        // A changed payload is sent once, and need not be acknowledged.
        if message != Message::Changed {
            self.transcript.expect(message);
        }
        Ok(())
    }

    fn can_step(&self, worker: Worker) -> bool {
        self.deliveries[worker].as_ref().is_some_and(|delivery| !delivery.blocked)
    }

    fn is_idle(&self, worker: Worker) -> bool {
        self.deliveries[worker].is_none()
    }

    /// A schema has no error handling, so to it every fault is a crash.
    fn step(&mut self, worker: Worker, fault: Option<Fault>) -> Result<(), TrialError> {
        if fault.is_some() {
            self.about_to_crash = Some(worker);
        }
        let Some(delivery) = self.deliveries[worker].take() else { return Ok(()) };
        self.run_statement(worker, delivery)?;
        self.wake()
    }

    fn crash(&mut self, worker: Worker) -> Result<(), TrialError> {
        let finished = self.deliveries[worker].take().is_none();
        self.transcript
            .note(worker, if finished { "crashes before it can answer" } else { "crashes" });
        self.database.kill(worker)?;
        self.wake()
    }

    fn pass_time(&mut self, pause: Pause) -> Result<(), TrialError> {
        let seconds = self.clock.pass(pause);
        if let Pause::Until(time) = pause {
            let time = jiff::Timestamp::from_second(time).unwrap_or_default();
            self.transcript.note(Worker::A, &format!("at {}", time.strftime("%F %T UTC")));
        } else if seconds > 0 {
            self.transcript
                .note(Worker::B, &format!("{} later", Span::Seconds(seconds).in_words()));
            self.purge_is_due = true;
        }
        if matches!(pause, Pause::Seconds(_)) && self.clock.left() < self.clock.horizon / 2 {
            self.transcript.out_of_time = true;
        }
        Ok(())
    }

    fn wait_for_blocked(&mut self) -> Result<bool, TrialError> {
        match self.deliveries.iter().flatten().next() {
            Some(stuck) => {
                Err(stuck.script[0].invalid("it waits for a lock that nobody will free"))
            }
            None => Ok(false),
        }
    }

    fn count(&mut self, messages: &[Message]) -> Result<Vec<Vec<Counted>>, TrialError> {
        self.effects.settle(self.database.ledger()?)?;
        Ok(messages.iter().map(|&message| self.effects.count(self.design, message)).collect())
    }

    fn transcript(&mut self) -> &mut Transcript {
        &mut self.transcript
    }
}
