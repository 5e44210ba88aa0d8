//! Decides what each call of a live trial is, and when it may go. It does no I/O and reads no clock:
//! [`Scheduler::handle`] takes the time and an [`Event`], and gives [`Command`]s.
//!
//! ```text
//!   stage ── Order ──▶ scheduler ── Release, PassReply, Ask… ──▶ world
//!     ▲                 │     ▲                                   │
//!     └──── Status ─────┘     └──── Call, Reply, Answer, Exit ────┘
//! ```
//!
//! Each of the two workers has at most one [`Attempt`]: a delivery of a message, or one look for a
//! job. [`routing`] decides which calls are its steps, [`steps`] releases and records them, and
//! [`status`] says when a worker will do no more by itself.

mod attempt;
mod event;
mod record;
mod routing;
mod status;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use self::attempt::{Attempt, Source, Status};
pub use self::event::*;
pub use self::record::{Findings, Mark, MarkKind, Routine, StepName, TakenStep, UsualStep};
use self::routing::Polls;
use super::call::Access;
use crate::trial::moves::{Fault, Worker};
use crate::trial::report::Weight;
use crate::trial::transcript::Transcript;

#[derive(Default)]
pub struct Scheduler {
    now: Duration,
    commands: Vec<Command>,
    /// The living ones.
    actors: BTreeMap<ActorId, Actor>,
    sessions: BTreeMap<SessionId, Session>,
    /// The calls that have arrived and whose replies have not gone on, oldest first.
    pending: BTreeMap<CallId, Pending>,
    /// Goes up whenever something happens that could free a worker.
    changes: u64,
    stalled: Option<Worker>,
    held_back: Option<CallId>,
    script: Script,

    // What follows is for the stage to read.
    pub attempts: [Option<Attempt>; 2],
    pub routine: Routine,
    pub polls: Polls,
    pub findings: Findings,
    /// This schedule's steps, in the order of their release, and what else happened in it.
    pub taken: Vec<TakenStep>,
    pub marks: Vec<Mark>,
    pub transcript: Transcript,
}

struct Actor {
    role: Role,
    /// A spare has none.
    worker: Option<Worker>,
    /// Until then its calls are start-up, and go unheld.
    is_ready: bool,
    /// When it last sent each shape while idle.
    sent_idle: BTreeMap<String, Duration>,
    /// When it made its first call, or its last that was no poll.
    last_call: Option<Duration>,
}

/// A connection's open transaction. Outside one, all of this is empty.
#[derive(Default)]
struct Session {
    /// The shape of its first call.
    opening: Option<String>,
    has_step: bool,
    /// What its steps have touched.
    access: Access,
}

struct Pending {
    call: Call,
    phase: Phase,
}

enum Phase {
    /// Its actor is stalled or a spare, so what it is will be decided later.
    Waiting,
    /// A look for a job, which goes only when the schedule says so.
    /// It `is_stale` once a step has changed something since it was sent.
    Parked {
        is_stale: bool,
    },
    /// It went without being a step.
    Unheld,
    Held(StepName),
    /// A step that has gone to its service. `step` is its place in `taken`.
    Sent {
        step: usize,
        release: Release,
        since: Duration,
        blocked: Blocked,
    },
    /// A step whose reply is being kept from the program.
    Replied {
        fault: Option<Fault>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Blocked {
    AskAt(Duration),
    Asked,
    Yes,
}

/// Until something disturbs it, A takes the steps that it took in the rehearsal. They are then known
/// by their names, so that a heartbeat in between cannot shift a fault onto another step.
#[derive(Default)]
struct Script {
    is_followed: bool,
    /// The place of A's next step among the usual ones.
    cursor: usize,
    /// The place of the step at which A stood when it was disturbed, if it had come to it.
    reached: Option<usize>,
}

impl Scheduler {
    pub fn handle(&mut self, now: Duration, event: Event) -> Vec<Command> {
        self.now = now;
        match event {
            Event::Order(order) => self.follow_order(order),
            Event::Call(call) => self.route(*call),
            Event::Reply(reply) => self.hear_reply(reply),
            Event::HungUp(session) => self.hear_hang_up(session),
            Event::Closed(session) => {
                self.sessions.remove(&session);
                self.drop_calls(|call| call.session == session);
            }
            Event::Listening(actor) => {
                self.actors.get_mut(&actor).into_iter().for_each(|it| it.is_ready = true)
            }
            Event::Answer(actor, answer) => self.hear_answer(actor, answer),
            Event::Exit { actor, success, words } => self.hear_exit(actor, success, words),
            Event::Blockers { call, sessions, asked } => self.hear_blockers(call, &sessions, asked),
            Event::Busy { worker, is_busy, asked } => self.hear_busy(worker, is_busy, asked),
            Event::Tick => {}
        }
        Worker::BOTH.into_iter().for_each(|worker| self.assess(worker));
        std::mem::take(&mut self.commands)
    }

    /// `None` while the worker may yet do something by itself.
    pub fn status(&self, worker: Worker) -> Option<Status> {
        self.attempts[worker].as_ref().map_or(Some(Status::Done), |attempt| attempt.status)
    }

    pub fn is_alive(&self, actor: ActorId) -> bool {
        self.actors.contains_key(&actor)
    }

    pub fn is_ready(&self, actor: ActorId) -> bool {
        self.actors.get(&actor).is_some_and(|actor| actor.is_ready)
    }

    /// Whether the actor's next look for a job is waiting to go.
    pub fn is_parked(&self, actor: ActorId) -> bool {
        self.pending
            .values()
            .any(|it| it.call.actor == actor && matches!(it.phase, Phase::Parked { .. }))
    }

    /// For how long the actor has only polled, if it has called anything.
    pub fn idle_for(&self, actor: ActorId) -> Option<Duration> {
        Some(self.now - self.actors.get(&actor)?.last_call?)
    }

    /// The place among the usual steps at which this schedule disturbed A.
    pub fn reached(&self) -> Option<usize> {
        self.script.reached
    }

    fn follow_order(&mut self, order: Order) {
        match order {
            Order::Open => self.open(),
            Order::Adopt(routine) => {
                (self.routine, self.findings) = (*routine, self.findings.without_timing())
            }
            Order::Join { actor, role, worker } => {
                let (is_ready, sent_idle) = (role != Role::Server, BTreeMap::new());
                self.actors
                    .entry(actor)
                    .or_insert(Actor { role, worker, is_ready, sent_idle, last_call: None })
                    .worker = worker;
                self.route_waiting();
            }
            Order::Deliver { worker, actor, message } => {
                let is_first = self.transcript.messages().is_empty();
                self.transcript.expect(message.about());
                self.script.is_followed |= is_first;
                self.begin(worker, actor, Source::Message(message), is_first);
                if actor.is_none() {
                    let words = String::from("its job is prepared");
                    self.transcript.acknowledge(worker, message, &words);
                    let answer = Answer { acknowledged: true, words, body: None };
                    self.attempts[worker]
                        .iter_mut()
                        .for_each(|it| it.answer = Some(answer.clone()));
                    self.outdate_fetches();
                }
            }
            Order::Poll { worker, actor } => {
                let who = self.actors.get(&actor).map_or("", |it| it.role.consumer_name(worker));
                let is_first =
                    self.attempts[worker].as_ref().is_some_and(|it| it.source != Source::Poll);
                self.begin(worker, Some(actor), Source::Poll, is_first);
                let line = self.transcript.note(worker, &format!("{who} looks for a job"));
                self.transcript.steps[line].weight = Weight::Read;
                self.attempts[worker].iter_mut().for_each(|it| it.looks = Some((line, who)));
            }
            Order::Step { worker, fault, lasting, hold_reply } => {
                self.step(worker, fault, lasting, hold_reply)
            }
            Order::Stall(worker) => {
                self.leave_script();
                self.stalled = Some(worker);
            }
            Order::HoldBack(worker) => {
                let next = self.next_step(worker).map(|call| call.id);
                self.leave_script();
                self.held_back = next;
                self.restart_silence(worker);
            }
            Order::Wake => self.wake(),
            Order::TimePassed { words, lapsed, expired } => {
                self.leave_script();
                let line = self.transcript.note(Worker::B, &words);
                if lapsed {
                    self.mark(Worker::B, line, MarkKind::TimePassed { expired });
                }
                Worker::BOTH.into_iter().for_each(|worker| self.may_be_freed(worker));
            }
            Order::Killed { actor, note } => self.hear_kill(actor, note),
        }
    }

    /// Whatever is still held belongs to the last schedule, and goes.
    fn open(&mut self) {
        (self.attempts, self.taken, self.marks, self.transcript, self.script) = Default::default();
        for (&id, pending) in &mut self.pending {
            match pending.phase {
                Phase::Waiting | Phase::Parked { .. } | Phase::Unheld => continue,
                Phase::Held(_) => self.commands.push(Command::Release(Release::unheld(id))),
                Phase::Replied { .. } => self.commands.push(Command::PassReply(id)),
                Phase::Sent { .. } => {}
            }
            pending.phase = Phase::Unheld;
        }
        self.sessions.values_mut().for_each(|session| session.has_step = false);
        self.wake();
    }

    /// A's first delivery follows the script, and so does the first poll after it.
    fn begin(&mut self, worker: Worker, actor: Option<ActorId>, source: Source, is_first: bool) {
        match worker == Worker::A && is_first {
            true => self.script.cursor = 0,
            false => self.leave_script(),
        }
        let number = 1 + self.attempts.iter().flatten().map(|it| it.number).max().unwrap_or(0);
        self.attempts[worker] = Some(Attempt::new(source, number, actor, self.now));
        self.changes += 1;
    }

    fn outdate_fetches(&mut self) {
        for pending in self.pending.values_mut() {
            if let Phase::Parked { is_stale } = &mut pending.phase {
                *is_stale = true;
            }
        }
    }

    fn leave_script(&mut self) {
        if self.script.is_followed {
            let is_there = self.next_step(Worker::A).is_some();
            self.script.reached = is_there.then_some(self.script.cursor);
            self.script.is_followed = false;
        }
    }

    fn wake(&mut self) {
        self.stalled = None;
        let held_back = self.held_back.take().and_then(|call| self.pending.get(&call));
        held_back
            .and_then(|it| self.worker_of(it.call.actor))
            .into_iter()
            .for_each(|worker| self.restart_silence(worker));
        self.route_waiting();
    }

    fn hear_answer(&mut self, actor: ActorId, Answer { acknowledged, words, body }: Answer) {
        let Some(worker) = self.worker_of(actor) else { return };
        let Some(attempt) = self.attempts[worker].as_mut().filter(|it| it.awaits_answer_of(actor))
        else {
            return;
        };
        let Source::Message(message) = attempt.source else { return };
        attempt.answer = Some(Answer { acknowledged, words: words.clone(), body: body.clone() });
        if message != message.about() {
            // Only the first message is delivered until it is acknowledged.
            self.transcript.note(worker, &words);
        } else if acknowledged {
            self.transcript.acknowledge(worker, message, &format!("{words}: acknowledged"));
            self.transcript.keep_answer(message, body);
            self.mark(worker, self.transcript.steps.len() - 1, MarkKind::Acknowledgement);
        } else {
            self.transcript.refuse(worker, message, &words);
        }
        self.heard(worker);
    }

    /// A command answers by ending. Anything else that ends has died.
    fn hear_exit(&mut self, actor: ActorId, success: bool, words: String) {
        let Some(&Actor { role, worker, .. }) = self.actors.get(&actor) else { return };
        if let Some(worker) = worker.filter(|&worker| self.is_working(worker, actor)) {
            let words = if role.runs_once() { words } else { format!("dies: it {words}") };
            let answer = Answer { acknowledged: success && role.runs_once(), words, body: None };
            match self.attempts[worker].as_mut().filter(|attempt| !attempt.awaits_answer_of(actor))
            {
                None => self.hear_answer(actor, answer),
                Some(attempt) => {
                    if !answer.acknowledged {
                        self.transcript.note(worker, &answer.words);
                    }
                    attempt.answer.get_or_insert(answer);
                }
            }
            if !role.runs_once() {
                self.mark(worker, self.transcript.steps.len() - 1, MarkKind::Death);
            }
        }
        self.remove(actor);
    }

    fn hear_kill(&mut self, actor: ActorId, note: Option<String>) {
        if let Some((worker, note)) = self.worker_of(actor).zip(note) {
            self.leave_script();
            let line = self.transcript.note(worker, &note);
            self.mark(worker, line, MarkKind::Crash);
        }
        self.remove(actor);
    }

    fn remove(&mut self, actor: ActorId) {
        let worker = self.worker_of(actor);
        if let Some(attempt) = worker.and_then(|worker| self.attempts[worker].as_mut()) {
            attempt.actors.remove(&actor);
        }
        self.drop_calls(|call| call.actor == actor);
        self.actors.remove(&actor);
        self.stalled = self.stalled.filter(|stalled| Some(*stalled) != worker);
        self.route_waiting();
        Worker::BOTH.into_iter().for_each(|worker| self.may_be_freed(worker));
    }

    fn drop_calls(&mut self, is_gone: impl Fn(&Call) -> bool) {
        self.pending.retain(|_, pending| !is_gone(&pending.call));
        self.recheck_blocked_calls();
    }

    fn worker_of(&self, actor: ActorId) -> Option<Worker> {
        self.actors.get(&actor)?.worker
    }

    /// Whether the actor has a part in the worker's latest attempt.
    fn is_working(&self, worker: Worker, actor: ActorId) -> bool {
        self.attempts[worker].as_ref().is_some_and(|attempt| attempt.actors.contains(&actor))
    }

    /// The pending calls of the worker's actors.
    fn calls_of(&self, worker: Worker) -> impl Iterator<Item = &Pending> {
        self.pending.values().filter(move |it| self.worker_of(it.call.actor) == Some(worker))
    }

    fn mark(&mut self, worker: Worker, line: usize, what: MarkKind) {
        let attempt = self.attempts[worker].as_ref().map_or(0, |attempt| attempt.number);
        self.marks.push(Mark { line, attempt, what });
    }

    /// The actors of the worker's attempt that are still alive.
    pub fn actors_of(&self, worker: Worker) -> BTreeSet<ActorId> {
        self.attempts[worker].as_ref().map(|attempt| attempt.actors.clone()).unwrap_or_default()
    }
}
