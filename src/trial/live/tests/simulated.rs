//! A world without I/O: handlers that are lists of statements, on tables that hold one key each. It
//! has transactions and row locks, and its clock moves only when nothing else can happen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::trial::error::TrialError;
use crate::trial::live::call::{Access, Outcome, Purpose};
use crate::trial::live::scheduler::*;
use crate::trial::live::service::Aged;
use crate::trial::live::world::{Count, World};
use crate::trial::moves::{Fault, Message};

/// Rows in this table are the effect.
pub const EFFECT: u8 = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    /// Reads a table. If the key is in it, the handler skips so many statements.
    SkipIfIn(u8, usize),
    SkipUnlessIn(u8, usize),
    /// `INSERT … ON CONFLICT DO NOTHING`. If the key was there, the handler skips so many.
    Claim(u8, usize),
    Insert(u8),
    Delete(u8),
    Begin,
    Commit,
}

#[derive(Clone, Default)]
pub struct Handler {
    pub ops: Vec<Op>,
    /// What it does with the plan's second messages.
    pub twin: Vec<Op>,
    pub later: Vec<Op>,
    /// How often its client tries a failed call again.
    pub retries: usize,
    /// Whether it answers 200 after an error.
    pub swallows_errors: bool,
    /// The place of a statement after whose error it goes on, although its transaction is gone.
    pub goes_on_after: Option<usize>,
}

/// A table, and the key's number.
type Row = (u8, u32);

#[derive(Default)]
struct Process {
    ops: Vec<Op>,
    key: u32,
    /// The place of its next statement.
    next: usize,
    failures: usize,
    /// Its uncommitted changes: each row, and by how much its count changes.
    transaction: Option<Vec<(Row, i32)>>,
    locks: BTreeSet<Row>,
    call: Option<CallId>,
    /// Its call, once it has been released and while it waits for a lock.
    blocked: Option<Release>,
    /// What it does once it hears its reply: skip so many statements, or fail.
    result: Option<usize>,
}

#[derive(Default)]
pub struct Simulated {
    handler: Handler,
    now: Duration,
    events: VecDeque<Event>,
    processes: BTreeMap<ActorId, Process>,
    rows: BTreeMap<Row, i32>,
    keys: BTreeMap<Message, u32>,
    last_id: u64,
}

impl Simulated {
    pub fn new(handler: Handler) -> Self {
        Self { handler, ..Self::default() }
    }

    /// The actor's client stops waiting for its call.
    pub fn hang_up(&mut self, actor: ActorId) {
        self.events.push_back(Event::HungUp(SessionId(actor.0)));
    }

    fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn key(&mut self, message: Message) -> u32 {
        let new = self.id() as u32;
        *self.keys.entry(message.about()).or_insert(new)
    }

    fn process(&mut self, actor: ActorId) -> &mut Process {
        self.processes.get_mut(&actor).unwrap()
    }

    fn maker_of(&self, call: CallId) -> Option<ActorId> {
        self.processes.iter().find(|(_, it)| it.call == Some(call)).map(|(actor, _)| *actor)
    }

    /// Sends its next statement, or answers. A transaction that is still open is committed first.
    fn go_on(&mut self, actor: ActorId) {
        let id = CallId(self.id());
        let (purpose, table) = match self.op(actor) {
            None => return self.answer(actor, true),
            Some(Op::Begin) => {
                self.process(actor).transaction.get_or_insert_default();
                self.process(actor).next += 1;
                return self.go_on(actor);
            }
            Some(Op::Commit) => (Purpose::Commit, None),
            Some(Op::SkipIfIn(table, _) | Op::SkipUnlessIn(table, _)) => {
                (Purpose::Read, Some(table))
            }
            Some(Op::Claim(table, _) | Op::Insert(table) | Op::Delete(table)) => {
                (Purpose::Write, Some(table))
            }
        };
        let text = format!("db: {:?}", self.op(actor).unwrap());
        self.process(actor).call = Some(id);
        self.events.push_back(Event::Call(Box::new(Call {
            id,
            actor,
            session: SessionId(actor.0),
            service: 0,
            purpose,
            shapes: vec![text.clone()],
            shown: text.clone(),
            brief: text,
            access: table
                .map(|table| Access::to(&format!("db/{table}/"), purpose))
                .unwrap_or_default(),
            holds: if table.is_some() { Holds::Key } else { Holds::NoKey },
            is_ignored: false,
            waits: false,
            can_overlap: false,
            countable: None,
        })));
    }

    fn op(&self, actor: ActorId) -> Option<Op> {
        let process = &self.processes[&actor];
        process.ops.get(process.next).copied().or(process.transaction.as_ref().map(|_| Op::Commit))
    }

    fn answer(&mut self, actor: ActorId, acknowledged: bool) {
        let words = format!("answers {}", if acknowledged { 200 } else { 500 });
        self.events.push_back(Event::Answer(actor, Answer { acknowledged, words, body: None }));
    }

    fn holder(&self, actor: ActorId) -> Option<ActorId> {
        let (Op::Claim(table, _) | Op::Delete(table)) = self.op(actor)? else { return None };
        let row = (table, self.processes[&actor].key);
        self.processes
            .iter()
            .find(|(other, it)| **other != actor && it.locks.contains(&row))
            .map(|it| *it.0)
    }

    fn release(&mut self, actor: ActorId, mut release: Release) {
        // A deadlock fails the call that closes the circle.
        let is_waiting = |other: &ActorId| self.processes[other].blocked.is_some();
        if self.holder(actor).filter(is_waiting).is_some() {
            release.fault = Some(Fault::Error);
        }
        let happens = !release.fault.is_some_and(Fault::prevents_the_call);
        if happens && self.holder(actor).is_some() {
            self.process(actor).blocked = Some(release);
            return;
        }
        let (outcome, skip) = if happens { self.execute(actor) } else { Default::default() };
        let fails = release.fault.is_some_and(Fault::is_error);
        let process = self.process(actor);
        process.result = (!fails).then_some(skip);
        if fails && process.transaction.take().is_some() {
            // The work of the transaction is gone, so one call cannot be tried again.
            process.failures = usize::MAX;
        }
        let in_transaction = process.transaction.is_some();
        self.events.push_back(Event::Reply(Reply {
            call: release.call,
            outcome,
            holds: Holds::NoKey,
            in_transaction,
        }));
        if !in_transaction {
            self.process(actor).locks.clear();
            self.unblock();
        }
        if !release.hold_reply {
            self.hear(actor);
        }
    }

    fn execute(&mut self, actor: ActorId) -> (Outcome, usize) {
        let (op, key) = (self.op(actor).unwrap(), self.processes[&actor].key);
        let count = |table| {
            let own = self.processes[&actor]
                .transaction
                .iter()
                .flatten()
                .filter(|it| it.0 == (table, key));
            self.rows.get(&(table, key)).unwrap_or(&0) + own.map(|it| it.1).sum::<i32>()
        };
        let (found, skip, change) = match op {
            Op::SkipIfIn(table, skip) => {
                (count(table) > 0, if count(table) > 0 { skip } else { 0 }, None)
            }
            Op::SkipUnlessIn(table, skip) => {
                (count(table) > 0, if count(table) > 0 { 0 } else { skip }, None)
            }
            Op::Claim(table, skip) if count(table) > 0 => (false, skip, None),
            Op::Claim(table, _) | Op::Insert(table) => (true, 0, Some(((table, key), 1))),
            Op::Delete(table) => (count(table) > 0, 0, Some(((table, key), -count(table)))),
            Op::Begin | Op::Commit => (true, 0, None),
        };
        let process = self.processes.get_mut(&actor).unwrap();
        process.locks.extend(change.map(|(row, _)| row));
        let committed = match &mut process.transaction {
            Some(_) if op == Op::Commit => process.transaction.take().unwrap(),
            Some(changes) => {
                changes.extend(change);
                Vec::new()
            }
            None => change.into_iter().collect(),
        };
        committed
            .into_iter()
            .for_each(|(row, change)| *self.rows.entry(row).or_default() += change);
        (if found { Outcome::new("1 row") } else { Outcome::nothing("no rows") }, skip)
    }

    fn hear(&mut self, actor: ActorId) {
        let Handler { retries, swallows_errors, goes_on_after, .. } = self.handler;
        let process = self.process(actor);
        process.call = None;
        match process.result {
            Some(skip) => process.next += 1 + skip,
            None if goes_on_after == Some(process.next) => process.next += 1,
            None if process.failures < retries => process.failures += 1,
            None => return self.answer(actor, swallows_errors),
        }
        self.go_on(actor);
    }

    fn unblock(&mut self) {
        let is_free = |actor: &&ActorId| {
            self.processes[actor].blocked.is_some() && self.holder(**actor).is_none()
        };
        if let Some(&actor) = self.processes.keys().find(is_free) {
            let release = self.process(actor).blocked.take().unwrap();
            self.release(actor, release);
        }
    }
}

impl World for Simulated {
    fn now(&self) -> Duration {
        self.now
    }

    fn next_event(&mut self, within: Duration) -> Result<Event, TrialError> {
        Ok(self.events.pop_front().unwrap_or_else(|| {
            self.now += 50 * within;
            Event::Tick
        }))
    }

    fn perform(&mut self, command: Command) -> Result<(), TrialError> {
        match command {
            Command::Release(release) => {
                self.release(self.maker_of(release.call).unwrap(), release)
            }
            Command::PassReply(call) => self.hear(self.maker_of(call).unwrap()),
            Command::AskBlockers { call, asked } => {
                let holder = self.maker_of(call).and_then(|actor| self.holder(actor));
                let sessions = holder.into_iter().map(|actor| SessionId(actor.0)).collect();
                self.events.push_back(Event::Blockers { call, sessions, asked });
            }
            Command::AskBusy { worker, asked, .. } => {
                self.events.push_back(Event::Busy { worker, is_busy: false, asked })
            }
        }
        Ok(())
    }

    fn begin_schedule(&mut self) -> Result<(), TrialError> {
        self.keys.clear();
        Ok(())
    }

    fn inspect(&mut self) -> Result<(), TrialError> {
        Ok(())
    }

    fn start(&mut self, _: Role) -> Result<ActorId, TrialError> {
        let actor = ActorId(self.id());
        self.processes.insert(actor, Process::default());
        self.events.push_back(Event::Listening(actor));
        Ok(actor)
    }

    fn send(&mut self, actor: ActorId, message: Message) -> Result<(), TrialError> {
        let ops = match message {
            Message::Twin => self.handler.twin.clone(),
            Message::Later => self.handler.later.clone(),
            _ => self.handler.ops.clone(),
        };
        *self.process(actor) = Process { ops, key: self.key(message), ..Process::default() };
        self.go_on(actor);
        Ok(())
    }

    fn kill(&mut self, actor: ActorId) -> Result<(), TrialError> {
        self.processes.remove(&actor);
        self.events.push_back(Event::Closed(SessionId(actor.0)));
        self.unblock();
        Ok(())
    }

    fn age(&mut self, _: Duration) -> Result<Aged, TrialError> {
        Ok(Aged::default())
    }

    fn count(&mut self, message: Message, _: usize) -> Result<Count, TrialError> {
        let row = (EFFECT, self.key(message));
        Ok(Count { times: self.rows.get(&row).copied().unwrap_or(0) as usize, calls: None })
    }

    fn take_output(&mut self, _: ActorId) -> String {
        String::new()
    }
}
