//! Holds a step, releases it, and writes down what came of it.

use std::time::Duration;

use itertools::Itertools;

use super::attempt::Outage;
use super::{
    ActorId, Attempt, Blocked, Call, CallId, Command, Holds, Pending, Phase, Release, Reply,
    Scheduler, Source, StepName, TakenStep,
};
use crate::trial::live::call::{Outcome, Purpose};
use crate::trial::moves::{Fault, Worker};
use crate::trial::report::Weight;

/// A client that never gives up is let through after this many failures, or this long.
const OUTAGE_FAILURES: usize = 12;
const OUTAGE_LENGTH: Duration = Duration::from_secs(40);

impl Scheduler {
    /// Makes the actor's calls part of the worker's attempt, or of a new one.
    pub(super) fn involve(&mut self, worker: Worker, actor: ActorId) {
        let number = 1 + self.attempts.iter().flatten().map(|it| it.number).max().unwrap_or(0);
        let attempt = self.attempts[worker]
            .get_or_insert_with(|| Attempt::new(Source::Poll, number, Some(actor), self.now));
        attempt.actors.insert(actor);
        self.heard(worker);
    }

    pub(super) fn find_work(&mut self, worker: Worker) {
        let Some(attempt) = &mut self.attempts[worker] else { return };
        attempt.has_work = true;
        if let Some((line, who)) = attempt.looks.take() {
            let line = &mut self.transcript.steps[line];
            (line.note, line.weight) = (Some(format!("{who} takes the job")), Weight::Essential);
        }
    }

    pub(super) fn hold(&mut self, worker: Worker, call: Call) {
        self.involve(worker, call.actor);
        let (id, shape) = (call.id, self.shape(&call));
        let Some(attempt) = &mut self.attempts[worker] else { return };
        let name = attempt.name(shape);
        let is_out = |outage: &&mut Outage| {
            outage.shape == name.shape
                && outage.failures < OUTAGE_FAILURES
                && self.now < outage.began + OUTAGE_LENGTH
        };
        let fails_again = attempt.outage.as_mut().filter(is_out).map(|outage| {
            outage.failures += 1;
            outage.fault
        });
        let is_off_script = self.follows_script(worker)
            && self.place_in_script(&name).is_none_or(|it| it < self.script.cursor);
        self.pending.insert(id, Pending { call, phase: Phase::Held(name) });
        if fails_again.is_some() || is_off_script {
            self.release(worker, Release { call: id, fault: fails_again, ..Release::default() });
        }
    }

    pub(super) fn follows_script(&self, worker: Worker) -> bool {
        worker == Worker::A && self.script.is_followed && self.routine.is_known
    }

    fn place_in_script(&self, name: &StepName) -> Option<usize> {
        let source = self.attempts[Worker::A].as_ref()?.source;
        self.routine.usual(source).iter().position(|usual| usual.name == *name)
    }

    /// The call that the worker's next step would release.
    pub fn next_step(&self, worker: Worker) -> Option<&Call> {
        let mut held = self.held(worker);
        if self.follows_script(worker) {
            return held
                .find(|(_, name)| self.place_in_script(name) == Some(self.script.cursor))
                .map(|it| it.0);
        }
        held.min_by_key(|(call, name)| self.is_repeat(worker, call, name)).map(|(call, _)| call)
    }

    /// Whether the worker has made several calls at once, so that either could come first.
    pub fn has_concurrent_steps(&self, worker: Worker) -> bool {
        self.held(worker).count() > 1
    }

    /// Whether a reply is being kept from the worker, so that its next step only passes that on.
    pub fn has_reply_for(&self, worker: Worker) -> bool {
        self.calls_of(worker).any(|pending| matches!(pending.phase, Phase::Replied { .. }))
    }

    pub(super) fn held(&self, worker: Worker) -> impl Iterator<Item = (&Call, &StepName)> {
        self.calls_of(worker).filter_map(|pending| match &pending.phase {
            Phase::Held(name) if self.held_back != Some(pending.call.id) => {
                Some((&pending.call, name))
            }
            _ => None,
        })
    }

    /// Whether the worker has asked this more often than it usually does, and once again, with
    /// nothing else happening in between.
    pub(super) fn is_repeat(&self, worker: Worker, call: &Call, name: &StepName) -> bool {
        let Some(attempt) = self.attempts[worker].as_ref().filter(|_| self.routine.is_known) else {
            return false;
        };
        let usual = self
            .routine
            .usual(attempt.source)
            .iter()
            .filter(|it| it.name.shape == name.shape)
            .count();
        let asked = attempt.recent.iter().filter(|shape| **shape == name.shape).count();
        !call.purpose.ends_transaction() && asked > usual.max(1)
    }

    pub(super) fn step(
        &mut self,
        worker: Worker,
        fault: Option<Fault>,
        lasting: bool,
        hold_reply: bool,
    ) {
        if self.stalled == Some(worker) {
            self.wake();
        }
        let kept =
            self.calls_of(worker).find(|pending| matches!(pending.phase, Phase::Replied { .. }));
        if let Some(id) = kept.map(|pending| pending.call.id) {
            self.pending.remove(&id);
            self.commands.push(Command::PassReply(id));
            return self.moved(worker);
        }
        let next = self.next_step(worker).map(|call| call.id);
        if fault.is_some() {
            self.leave_script();
        }
        self.script.cursor += usize::from(worker == Worker::A);
        let Some(call) = next else { return self.may_be_freed(worker) };
        let hold_reply = hold_reply || matches!(fault, Some(Fault::Slow | Fault::Unheard));
        self.release(worker, Release { call, fault, hold_reply, without_waiting: false });
        if let (Some(attempt), Some(fault), Some(taken)) =
            (&mut self.attempts[worker], fault, self.taken.last())
        {
            let outage =
                Outage { shape: taken.name.shape.clone(), fault, failures: 1, began: self.now };
            (attempt.is_faulted, attempt.outage) = (true, lasting.then_some(outage));
        }
    }

    fn release(&mut self, worker: Worker, mut release: Release) {
        let Some(Pending { call, phase: Phase::Held(name) }) = self.pending.get(&release.call)
        else {
            return;
        };
        let (call, name) = (call.clone(), name.clone());
        let is_repeat = self.is_repeat(worker, &call, &name);
        let is_fetch = self.is_fetch(&name.shape);
        let Some(attempt) = &mut self.attempts[worker] else { return };
        release.without_waiting = call.waits && is_fetch;
        match release.fault {
            Some(_) => attempt.recent.clear(),
            None => attempt.recent.push(name.shape.clone()),
        }
        if !is_repeat && !call.purpose.ends_transaction() {
            attempt.progressed = self.now;
        }
        self.sessions.entry(call.session).or_default().has_step = true;
        let (step, since, blocked) =
            (self.taken.len(), self.now, Blocked::AskAt(self.now + super::status::BEFORE_ASKING));
        self.pending
            .entry(call.id)
            .and_modify(|it| it.phase = Phase::Sent { step, release, since, blocked });
        self.taken.push(TakenStep {
            worker,
            attempt: attempt.number,
            source: attempt.source,
            name,
            holds_key: call.holds == Holds::Key,
            call,
            fault: release.fault,
            after_answer: attempt.answer.is_some(),
            is_fetch,
            outcome: Outcome::default(),
            is_durable: false,
            line: None,
        });
        self.commands.push(Command::Release(release));
        self.moved(worker);
    }

    pub(super) fn hear_reply(&mut self, reply: Reply) {
        let Some(Pending { call, phase }) = self.pending.remove(&reply.call) else { return };
        let session = call.session;
        match phase {
            Phase::Sent { step, release, .. } => {
                self.land(step, &reply);
                if release.hold_reply {
                    self.pending.insert(
                        call.id,
                        Pending { call, phase: Phase::Replied { fault: release.fault } },
                    );
                }
            }
            _ => self.hear_unheld_reply(&call, &reply),
        }
        if !reply.in_transaction && self.sessions.remove(&session).is_some() {
            self.recheck_blocked_calls();
        }
    }

    fn land(&mut self, step: usize, reply: &Reply) {
        let taken = &mut self.taken[step];
        let session = self.sessions.entry(taken.call.session).or_default();
        session.access.add(&taken.call.access);
        if !reply.in_transaction {
            taken.call.access = session.access.clone();
        }
        let has_committed = !reply.in_transaction && taken.call.purpose != Purpose::Rollback;
        taken.is_durable = has_committed && taken.happened() && taken.call.access.is_write();
        taken.holds_key |= reply.holds == Holds::Key;
        taken.outcome = reply.outcome.clone();
        let taken = &self.taken[step];
        let is_usual = taken.worker == Worker::A && self.place_in_script(&taken.name).is_some();
        if self.script.is_followed
            && self.routine.is_known
            && taken.holds_key
            && !is_usual
            && !self.is_upkeep(&taken.call)
        {
            self.findings.unusual.insert(taken.call.brief.clone());
        }
        // A job need not show its key. It is then known by a step that no idle poll takes.
        let is_jobs = !self.routine.is_known
            || self.routine.job.iter().any(|it| it.name.shape == taken.name.shape);
        let is_idling = taken.is_fetch
            || taken.call.purpose.ends_transaction()
            || self.polls.includes(&taken.call);
        let is_work = taken.call.holds != Holds::NoKey
            || reply.holds != Holds::NoKey
            || is_jobs
                && !is_idling
                && taken.call.access.is_write()
                && !taken.outcome.found_nothing;
        let (worker, is_news) = (taken.worker, taken.is_durable && !taken.is_fetch);
        if is_work {
            self.find_work(worker);
        }
        if is_news {
            self.outdate_fetches();
        }
        self.write_down(step);
        self.heard(worker);
    }

    /// A step that is blocked has its line already, and gets a second for its outcome.
    fn write_down(&mut self, step: usize) {
        let taken = &self.taken[step];
        let is_the_same = |earlier: &&TakenStep| {
            (&earlier.name.shape, &earlier.outcome, earlier.fault)
                == (&taken.name.shape, &taken.outcome, taken.fault)
        };
        let own = self.taken[..step].iter().rev().take_while(|it| it.attempt == taken.attempt);
        let usual = self
            .routine
            .usual(taken.source)
            .iter()
            .filter(|it| it.name.shape == taken.name.shape)
            .count();
        // It waits for a lock or for an outage to end, and has been shown to.
        if self.routine.is_known
            && taken.line.is_none()
            && own.filter(is_the_same).count() > usual.max(1)
        {
            return;
        }
        let trouble = match taken.fault {
            Some(Fault::Refused) if taken.outcome.words.is_empty() => {
                "does not happen: the connection drops"
            }
            Some(Fault::Refused | Fault::Error) => "does not happen",
            Some(Fault::ReplyLost) => "happens, but the reply is lost",
            Some(Fault::ErrorAfter) => "happens, but the reply is an error",
            Some(Fault::Slow) => "still under way",
            Some(Fault::Unheard) | None => "",
        };
        let unblocked = if taken.line.is_some() { "unblocked" } else { "" };
        let note = [unblocked, &taken.outcome.words, trouble]
            .into_iter()
            .filter(|it| !it.is_empty())
            .join(": ");
        self.show(step, &note, false);
    }

    pub(super) fn show(&mut self, step: usize, note: &str, is_blocked: bool) {
        let taken = &mut self.taken[step];
        let (call, is_new) = (&taken.call, taken.line.is_none());
        let note = Some(note).filter(|note| !note.is_empty());
        let line = self.transcript.show(taken.worker, is_new.then_some(&*call.shown), note);
        self.transcript.steps[line].brief = is_new.then(|| call.brief.clone());
        self.transcript.steps[line].weight = match taken.fault {
            Some(_) => Weight::Essential,
            None if taken.is_fetch && !taken.holds_key => Weight::Read,
            None if taken.is_durable || is_blocked || !is_new => Weight::Visible,
            None if call.access.is_write() => Weight::Write,
            None => Weight::Read,
        };
        taken.line = Some(line);
    }

    /// The worker's own fetch becomes its next step.
    pub(super) fn unpark(&mut self, worker: Worker, id: CallId) {
        if let Some(Pending { call, .. }) = self.pending.remove(&id) {
            self.hold(worker, call);
        }
    }

    /// The worker has been given something to do, which may also change what the other is told.
    fn moved(&mut self, worker: Worker) {
        self.restart_silence(worker);
        self.may_be_freed(worker.other());
    }
}
