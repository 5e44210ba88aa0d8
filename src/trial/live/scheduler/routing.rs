//! Decides for each call whether it is a step.
//!
//! A call is background only if it has recurred while an actor was idle, holds no key in its request
//! or its reply, and is not in a transaction that has had a step. A poll whose reply does hold the
//! key is a *fetch*: the way in which a relay or a consumer finds its job. From then on it is parked,
//! so that the schedule chooses who takes a job, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use itertools::Itertools;

use super::{
    Call, Command, Holds, MarkKind, Pending, Phase, Release, Reply, Role, Scheduler, SessionId,
    Source, Status,
};
use crate::trial::live::call::{Countable, Purpose, with_wildcards};
use crate::trial::moves::{Fault, Worker};

/// Calls that come closer together than this are one burst, as when a program starts.
const APART: Duration = Duration::from_millis(20);

/// The calls that the program makes by itself.
#[derive(Default)]
pub struct Polls {
    /// By shape: the time between the last two.
    periods: BTreeMap<String, Duration>,
    /// Whether each shape has so far always found nothing.
    finds_nothing: BTreeMap<String, bool>,
    fetches: BTreeSet<String>,
}

impl Polls {
    pub fn has_fetch(&self) -> bool {
        !self.fetches.is_empty()
    }

    pub fn any(&self) -> bool {
        !self.periods.is_empty()
    }

    /// The longest time between two looks for a job or, if there are none, between any two polls.
    pub fn period(&self) -> Duration {
        let counts = |shape: &String| !self.has_fetch() || self.fetches.contains(shape);
        self.periods
            .iter()
            .filter(|(shape, _)| counts(shape))
            .map(|(_, period)| *period)
            .max()
            .unwrap_or_default()
    }

    pub(super) fn includes(&self, call: &Call) -> bool {
        call.shapes.iter().all(|shape| self.periods.contains_key(shape))
    }
}

enum Route {
    Wait,
    Park,
    Pass,
    Step(Worker),
}

impl Scheduler {
    pub(super) fn route(&mut self, call: Call) {
        let id = call.id;
        let route = self.decide(&call);
        if call.purpose >= Purpose::Read && !matches!(route, Route::Wait) {
            self.findings.called.insert(call.service);
            if let Some(Countable::Request { route, .. }) = &call.countable {
                self.findings.routes.insert((call.service, with_wildcards(route)));
            }
            if let Some(actor) = self
                .actors
                .get_mut(&call.actor)
                .filter(|it| it.last_call.is_none() || !self.polls.includes(&call))
            {
                actor.last_call = Some(self.now);
            }
            let shape = self.shape(&call);
            self.sessions.entry(call.session).or_default().opening.get_or_insert(shape);
        }
        let phase = match route {
            Route::Wait => Phase::Waiting,
            Route::Park => Phase::Parked { is_stale: false },
            Route::Pass => {
                self.commands.push(Command::Release(Release::unheld(id)));
                Phase::Unheld
            }
            Route::Step(worker) => return self.hold(worker, call),
        };
        self.pending.insert(id, Pending { call, phase });
    }

    pub(super) fn route_waiting(&mut self) {
        let is_waiting = |_: &_, pending: &mut Pending| matches!(pending.phase, Phase::Waiting);
        let waiting = self.pending.extract_if(.., is_waiting).collect_vec();
        for (id, pending) in waiting {
            self.route(pending.call);
            if let Some(Pending { phase: Phase::Parked { is_stale }, .. }) =
                self.pending.get_mut(&id)
            {
                *is_stale = true;
            }
        }
    }

    fn decide(&mut self, call: &Call) -> Route {
        let Some(&super::Actor { role, worker, is_ready, .. }) = self.actors.get(&call.actor)
        else {
            return Route::Pass;
        };
        let is_housekeeping = call.purpose == Purpose::Housekeeping;
        let Some(worker) = worker else {
            return if is_housekeeping { Route::Pass } else { Route::Wait };
        };
        if self.stalled == Some(worker) && self.is_working(worker, call.actor) {
            return Route::Wait;
        }
        let has_step = self.sessions.get(&call.session).is_some_and(|session| session.has_step);
        if is_housekeeping || call.purpose.ends_transaction() {
            return if has_step && !is_housekeeping { Route::Step(worker) } else { Route::Pass };
        }
        if call.holds != Holds::Key
            && let Some(route) = self.decide_without_key(call, worker, role, has_step)
        {
            return route;
        }
        if !is_ready {
            return Route::Pass;
        }
        if call.is_ignored {
            self.findings.ignored_a_write |= call.access.is_write();
            return Route::Pass;
        }
        Route::Step(worker)
    }

    /// For a call without the message's key. `None` means that it is a step all the same.
    fn decide_without_key(
        &mut self,
        call: &Call,
        worker: Worker,
        role: Role,
        has_step: bool,
    ) -> Option<Route> {
        let shape = self.shape(call);
        let attempt = self.attempts[worker].as_ref().filter(|it| it.actors.contains(&call.actor));
        let source = attempt.map(|attempt| attempt.source);
        // Before any message is delivered there is no job to find, so every call counts as idle.
        let is_idle = attempt.is_none_or(|attempt| attempt.is_done())
            || self.transcript.messages().is_empty();
        let is_usual = |source| self.routine.usual(source).iter().any(|it| it.name.shape == shape);
        let (is_own_step, is_jobs_step) = (source.is_some_and(is_usual), is_usual(Source::Poll));
        let is_ready = self.is_ready(call.actor);
        if is_idle && is_ready && !is_own_step && call.holds == Holds::NoKey {
            self.note_idle_call(call);
        }
        if has_step {
            return None;
        }
        if call.waits && is_idle {
            self.polls.fetches.insert(shape.clone());
        }
        let opens =
            self.sessions.get(&call.session).is_none_or(|session| session.opening.is_none());
        if opens && !role.runs_once() && self.is_fetch(&shape) {
            return Some(Route::Park);
        }
        let is_poll = self.polls.includes(call) && !role.runs_once();
        if let Holds::EarlierKey(ago) = call.holds {
            // A consumer also tidies up after old jobs, and a poll may find one.
            let is_upkeep =
                role == Role::Consumer && !is_jobs_step || !is_idle && source == Some(Source::Poll);
            if call.access.is_write() && is_ready && !is_upkeep && !is_poll && !call.is_ignored {
                // A job that came back because stored times moved would not have come with waiting.
                let has_aged =
                    self.marks.iter().any(|it| matches!(it.what, MarkKind::TimePassed { .. }));
                let ago = if role == Role::Consumer && has_aged { Duration::ZERO } else { ago };
                self.findings.late = self.findings.late.take().max(Some((ago, call.brief.clone())));
            }
            return Some(Route::Pass);
        }
        (if is_own_step && self.routine.is_known { is_poll && is_idle } else { is_poll || is_idle })
            .then_some(Route::Pass)
    }

    /// A client may time out on a fetch that is parked. Sending that fetch anyway would take a job
    /// that nobody receives, and the loss would be Cairn's doing, so it is dropped. A held step is
    /// still sent, since a real request can arrive after its sender has given up.
    pub(super) fn hear_hang_up(&mut self, session: SessionId) {
        for (&call, pending) in self.pending.iter_mut().filter(|(_, it)| it.call.session == session)
        {
            let is_kept = !matches!(pending.phase, Phase::Unheld | Phase::Sent { .. });
            self.findings.abandoned_calls += usize::from(is_kept);
            if matches!(pending.phase, Phase::Parked { .. } | Phase::Waiting) {
                pending.phase = Phase::Unheld;
                self.commands.push(Command::Release(Release {
                    fault: Some(Fault::Refused),
                    ..Release::unheld(call)
                }));
            }
        }
    }

    pub(super) fn is_fetch(&self, shape: &str) -> bool {
        self.polls.fetches.contains(shape)
    }

    /// A commit is known by the transaction that it ends.
    pub(super) fn shape(&self, call: &Call) -> String {
        if !call.purpose.ends_transaction() {
            return call.shapes.join("; ");
        }
        let opening = self.sessions.get(&call.session).and_then(|it| it.opening.as_deref());
        format!("{:?} of {}", call.purpose, opening.unwrap_or_default())
    }

    /// Whether a consumer's call begins as one of its idle calls does. A heartbeat may also say
    /// which job the consumer has.
    pub(super) fn is_upkeep(&self, call: &Call) -> bool {
        let is_consumers = self.actors.get(&call.actor).is_some_and(|it| it.role == Role::Consumer);
        let is_sent_idle =
            |shape: &String| self.actors.values().any(|it| it.sent_idle.contains_key(shape));
        is_consumers && call.shapes.len() > 1 && call.shapes.first().is_some_and(is_sent_idle)
    }

    fn note_idle_call(&mut self, call: &Call) {
        let Some(actor) = self.actors.get_mut(&call.actor) else { return };
        for shape in &call.shapes {
            let gap = actor.sent_idle.insert(shape.clone(), self.now).map(|last| self.now - last);
            if let Some(gap) = gap.filter(|gap| *gap >= APART) {
                // The shortest, since the actor may have been busy or stalled in between.
                self.polls
                    .periods
                    .entry(shape.clone())
                    .and_modify(|it| *it = gap.min(*it))
                    .or_insert(gap);
            }
        }
    }

    /// A call that went unheld has its reply. If that shows a job, whatever follows is a step.
    pub(super) fn hear_unheld_reply(&mut self, call: &Call, reply: &Reply) {
        let Some(actor) =
            self.actors.get(&call.actor).filter(|it| it.is_ready && !it.role.runs_once())
        else {
            return;
        };
        let Some(worker) =
            actor.worker.filter(|_| call.purpose >= Purpose::Read && !call.is_ignored)
        else {
            return;
        };
        let (role, is_poll) = (actor.role, self.polls.includes(call));
        // A fetch may give only an id. It is then known by finding something for the first time.
        let found_nothing =
            self.polls.finds_nothing.entry(self.shape(call)).or_insert(reply.outcome.found_nothing);
        let is_news = *found_nothing && !reply.outcome.found_nothing && !reply.outcome.is_error;
        *found_nothing &= reply.outcome.found_nothing;
        let is_rehearsing = !self.routine.is_known && !self.transcript.messages().is_empty();
        if call.holds != Holds::NoKey
            || !(reply.holds == Holds::Key || is_rehearsing && is_poll && is_news)
        {
            return;
        }
        let session = self.sessions.entry(call.session).or_default();
        session.has_step = true;
        // It is parked between transactions, where it holds no lock. What a consumer finds only
        // after a fault, it finds by a sweep, and that must be free to run.
        let is_fetch = is_rehearsing || is_poll && role != Role::Consumer;
        if let Some(opening) = session.opening.clone().filter(|_| is_fetch) {
            self.findings.found_a_fetch |= self.polls.fetches.insert(opening);
        }
        if !self.is_working(worker, call.actor) || self.status(worker) == Some(Status::Done) {
            self.transcript
                .note(worker, &format!("{} finds the job by itself", role.consumer_name(worker)));
        }
        self.involve(worker, call.actor);
        self.find_work(worker);
    }
}
