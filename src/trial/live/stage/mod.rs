//! The stage of a live trial. It turns a schedule's moves into orders for the scheduler, and carries
//! events and commands between the scheduler and the world until the workers have settled.

mod actors;
mod consumers;
mod counting;
mod recovery;
mod rehearsal;
mod second;
mod survey;
mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use self::actors::Actors;
use self::consumers::Consumers;
pub use self::rehearsal::Rehearsed;
use self::second::LaterWork;
pub use self::trace::Trace;
#[cfg(test)]
pub use self::trace::TraceLine;
use super::plan::{Plan, Sender};
use super::scheduler::{Event, Order, Role, Scheduler, Source, Status};
use super::service::Aged;
use super::uncounted::Uncounted;
use super::world::World;
use crate::record::Span;
use crate::trial::error::TrialError;
use crate::trial::moves::{Fault, Message, Pause, Worker};
use crate::trial::stage::Stage;
use crate::trial::transcript::{Counted, Transcript};

/// How often the scheduler is told that time has passed.
const TICK: Duration = Duration::from_millis(1);
/// By how many seconds stored times move, the first, second and any later time.
const LEAPS: [u64; 3] = [5 * 60, 20 * 60, 80 * 60];
const FOR_OTHER_CALLS: Duration = Duration::from_millis(100);
/// Steps of one schedule.
const MAX_STEPS: usize = 10_000;

pub struct LiveStage<'a, W> {
    pub plan: &'a Plan,
    pub world: W,
    pub scheduler: Scheduler,
    pub trace: Option<Trace>,
    /// Whether to count around every write, so as to know at which step each effect happened.
    pub watching: bool,
    /// The effects whose count has been seen to rise within a step.
    pub written_by_steps: BTreeSet<usize>,
    /// All that has come of moving stored times, in any schedule.
    pub aged: Aged,
    /// Whether a worker that never answered was killed.
    pub gave_up: bool,
    /// Whether the last worker to be killed had several calls held at once.
    pub crashed_amid_calls: bool,
    pub uncounted: Uncounted,
    actors: Actors,
    consumers: Consumers,
    /// How long effects took to appear after the last step, if something unseen makes them.
    effect_lag: Duration,
    later: LaterWork,

    // These start anew with each schedule.
    sent: BTreeSet<Message>,
    /// How often time has passed.
    passes: usize,
    has_longer_leases: bool,
    /// How often each worker has been let go on while nobody was left to free it.
    waits: [usize; 2],
    /// For each message and effect, the lines at which its count went up.
    watched: BTreeMap<(Message, usize), Vec<usize>>,
}

impl<'a, W: World> LiveStage<'a, W> {
    pub fn new(plan: &'a Plan, world: W) -> Self {
        Self {
            plan,
            world,
            scheduler: Scheduler::default(),
            trace: None,
            watching: false,
            written_by_steps: BTreeSet::new(),
            aged: Aged::default(),
            gave_up: false,
            crashed_amid_calls: false,
            uncounted: Uncounted::default(),
            actors: Actors::default(),
            consumers: Consumers::default(),
            effect_lag: Duration::ZERO,
            later: LaterWork::default(),
            sent: BTreeSet::new(),
            passes: 0,
            has_longer_leases: false,
            waits: [0; 2],
            watched: BTreeMap::new(),
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), TrialError> {
        if let Event::Exit { actor, success, words } = &event {
            self.actors.exits.insert(*actor, (*success, words.clone()));
        }
        let now = self.world.now();
        let commands = match &mut self.trace {
            Some(trace) => trace.record(&mut self.scheduler, now, event),
            None => self.scheduler.handle(now, event),
        };
        if self.scheduler.taken.len() > MAX_STEPS {
            return Err(self.too_many_steps(format!("one schedule took over {MAX_STEPS} steps")));
        }
        commands.into_iter().try_for_each(|command| self.world.perform(command))
    }

    fn order(&mut self, order: Order) -> Result<(), TrialError> {
        self.handle(Event::Order(order))
    }

    /// Handles events until `is_over`, or for so long at most. Says whether it is over.
    fn wait(
        &mut self,
        longest: Duration,
        is_over: impl Fn(&Self) -> bool,
    ) -> Result<bool, TrialError> {
        let deadline = self.world.now().saturating_add(longest);
        while !is_over(self) {
            if self.world.now() >= deadline {
                return Ok(false);
            }
            let event = self.world.next_event(TICK)?;
            self.handle(event)?;
        }
        Ok(true)
    }

    /// Handles what has happened while the stage was busy, as with a kill. A client may have hung up
    /// on a call that is about to be let go, and would then never get the job that it takes.
    fn catch_up(&mut self) -> Result<(), TrialError> {
        loop {
            match self.world.next_event(Duration::ZERO)? {
                Event::Tick => return Ok(()),
                event => self.handle(event)?,
            }
        }
    }

    /// Lets real time pass. Steps stay held meanwhile.
    pub fn pause(&mut self, length: Duration) -> Result<(), TrialError> {
        self.wait(length, |_| false).map(drop)
    }

    /// Waits until each worker has sent its next call, has answered, or is blocked.
    fn settle(&mut self) -> Result<(), TrialError> {
        let has_settled =
            |stage: &Self| Worker::BOTH.iter().all(|&it| stage.scheduler.status(it).is_some());
        self.wait(Duration::MAX, has_settled).map(drop)
    }

    fn release(
        &mut self,
        worker: Worker,
        fault: Option<Fault>,
        lasting: bool,
    ) -> Result<(), TrialError> {
        // A consumer may also rest for a while after an error.
        let has_job =
            self.scheduler.attempts[worker].as_ref().is_some_and(|it| it.source == Source::Poll);
        if fault.is_some_and(|it| {
            matches!(it, Fault::Refused | Fault::ReplyLost) || has_job && it.is_error()
        }) {
            self.actors.needs_warming(worker);
        }
        if self.watching && fault.is_none() {
            return self.watch_step(worker);
        }
        self.order(Order::Step { worker, fault, lasting, hold_reply: false })?;
        self.settle()?;
        self.watch().map(drop)
    }

    /// Takes every step that there is, and gives blocked workers their chance.
    fn run_to_the_end(&mut self) -> Result<(), TrialError> {
        loop {
            match Worker::BOTH.into_iter().find(|&worker| self.can_step(worker)) {
                Some(worker) => self.step(worker, None)?,
                None if self.wait_for_blocked()? => {}
                None => return Ok(()),
            }
        }
    }

    /// Waits for the plan's lease, and moves stored times back. Says whether anything could lapse.
    fn age(&mut self, seconds: u64) -> Result<bool, TrialError> {
        let lease = self.plan.time.lease;
        self.pause(lease.map_or(Duration::ZERO, |lease| lease + lease / 10))?;
        let aged = self.world.age(Duration::from_secs(seconds))?;
        let words = match lease {
            _ if aged.moved => format!("{} later", Span::Seconds(seconds).in_words()),
            Some(_) => "the lease passes".into(),
            None => "later".into(),
        };
        let (lapsed, expired) = (aged.moved || lease.is_some(), aged.expired);
        self.has_longer_leases = aged.more_to_come;
        self.aged.add(aged);
        self.order(Order::TimePassed { words, lapsed, expired }).map(|()| lapsed)
    }

    fn next_leap(&mut self) -> Result<(), TrialError> {
        let has_job =
            self.scheduler.attempts[Worker::A].as_ref().is_some_and(|it| it.source == Source::Poll);
        let leaps = if has_job { recovery::JOB_LEAPS } else { LEAPS };
        self.passes += 1;
        self.age(leaps[self.passes.min(leaps.len()) - 1]).map(drop)
    }

    /// Gives up on a worker that nothing can free.
    fn give_up(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.gave_up = true;
        if let Some(Source::Message(message)) =
            self.scheduler.attempts[worker].as_ref().map(|it| it.source)
        {
            self.scheduler.transcript.refuse(worker, message, "never answers");
        }
        self.crash(worker)
    }
}

impl<W: World> Stage for LiveStage<'_, W> {
    fn open(&mut self) -> Result<(), TrialError> {
        self.start_spares()?;
        Worker::BOTH.into_iter().try_for_each(|worker| self.warm(worker))?;
        self.clear()
    }

    fn deliver(&mut self, worker: Worker, message: Message) -> Result<(), TrialError> {
        self.finish_work_before(message)?;
        let server = self.server(worker)?;
        self.world.prepare(message)?;
        let is_sent = !matches!(self.plan.sender_of(message), Some(Sender::Prepared));
        let is_again = !self.sent.insert(message);
        let words = match message {
            Message::First if is_again => Some("gets the same message"),
            Message::First => Some("gets the message"),
            Message::Twin => Some("gets the twin"),
            Message::Later => Some("gets the later message"),
            _ => None,
        };
        if let Some(words) = words.filter(|_| is_sent) {
            self.scheduler.transcript.note(worker, words);
        }
        let actor = match server {
            None if is_sent => Some(self.start(Role::Delivery(message), worker)?),
            server => server,
        };
        self.waits[worker] = 0;
        self.order(Order::Deliver { worker, actor, message })?;
        server.into_iter().try_for_each(|server| self.world.send(server, message))?;
        self.settle()
    }

    fn poll(&mut self, worker: Worker) -> Result<(), TrialError> {
        // Time has passed in a stall, and it takes a consumer's start to notice that.
        if self.passes > 0 {
            self.replace_consumer(worker)?;
        }
        self.poll_for(worker, Message::First)
    }

    fn can_step(&self, worker: Worker) -> bool {
        self.scheduler.status(worker) == Some(Status::Ready)
    }

    fn step(&mut self, worker: Worker, fault: Option<Fault>) -> Result<(), TrialError> {
        self.release(worker, fault, false)
    }

    fn keep_failing(&mut self, worker: Worker, fault: Fault) -> Result<(), TrialError> {
        self.release(worker, Some(fault), true)
    }

    fn hold_back(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.order(Order::HoldBack(worker))?;
        self.settle()
    }

    fn step_together(&mut self) -> Result<(), TrialError> {
        let ready = Worker::BOTH.into_iter().filter(|&worker| self.can_step(worker));
        for worker in ready.collect::<Vec<_>>() {
            self.order(Order::Step { worker, fault: None, lasting: false, hold_reply: false })?;
        }
        self.settle()
    }

    fn crash(&mut self, worker: Worker) -> Result<(), TrialError> {
        // A call that it makes beside its next step may be a moment behind.
        if self.can_step(worker) && self.is_idle(worker.other()) {
            self.wait(FOR_OTHER_CALLS, |stage| stage.scheduler.has_concurrent_steps(worker))?;
        }
        self.crashed_amid_calls = self.scheduler.has_concurrent_steps(worker);
        for actor in self.scheduler.actors_of(worker) {
            self.kill(actor, Some("is killed"))?;
        }
        self.settle()
    }

    fn pass_time(&mut self, pause: Pause) -> Result<(), TrialError> {
        // A has stalled, whether it is at a step or somewhere between two.
        if pause == Pause::Lease {
            self.order(Order::Stall(Worker::A))?;
        }
        self.next_leap()?;
        let is_by_hand = self.plan.sender.is_github() && self.sent.contains(&Message::First);
        if is_by_hand && matches!(pause, Pause::Redelivery(_)) {
            self.transcript().note(Worker::B, "GitHub does not try again, but someone asks it to");
        }
        self.settle()
    }

    fn has_longer_leases(&self) -> bool {
        let polls = self
            .scheduler
            .taken
            .iter()
            .filter(|it| it.worker == Worker::B && it.source == Source::Poll);
        self.has_longer_leases && !self.do_the_job(polls)
    }

    fn is_idle(&self, worker: Worker) -> bool {
        self.scheduler.status(worker) == Some(Status::Done)
    }

    fn wait_for_blocked(&mut self) -> Result<bool, TrialError> {
        self.order(Order::Wake)?;
        self.settle()?;
        let mut is_anyone_waiting = false;
        for worker in Worker::BOTH {
            let Some(attempt) =
                self.scheduler.attempts[worker].as_ref().filter(|_| !self.is_idle(worker))
            else {
                continue;
            };
            is_anyone_waiting = true;
            let has_waited = self.world.now().saturating_sub(attempt.progressed);
            match attempt.status {
                _ if Worker::BOTH.iter().any(|&it| self.can_step(it)) => break,
                _ if has_waited > self.scheduler.routine.patience => self.give_up(worker)?,
                // What it waits for may have to expire.
                Some(Status::Repeating) if self.waits[worker] > 0 && self.passes < LEAPS.len() => {
                    self.next_leap()?
                }
                Some(Status::Repeating) => {
                    self.waits[worker] += 1;
                    self.step(worker, None)?;
                }
                _ => self.pause(5 * TICK)?,
            }
            self.settle()?;
        }
        Ok(is_anyone_waiting)
    }

    fn count(&mut self, messages: &[Message]) -> Result<Vec<Vec<Counted>>, TrialError> {
        match self.transcript().has_baseline() {
            true => self.finish_all_work(),
            false => self.count_after_recovery(messages),
        }
    }

    fn transcript(&mut self) -> &mut Transcript {
        &mut self.scheduler.transcript
    }
}
