//! Says when a worker will do no more by itself.
//!
//! Mostly that is seen: its next call is held, it has answered, or its service says that it waits for
//! the other worker. Where only silence can tell, silence counts once no thread of the worker is
//! runnable, so that a busy machine does not change a schedule.

use std::time::Duration;

use super::attempt::Probe;
use super::{
    Attempt, Blocked, CallId, Command, Pending, Phase, Release, Scheduler, SessionId, Source,
    Status,
};
use crate::trial::moves::{Fault, Worker};

/// How long a call has for its reply before its service is asked whom it waits for.
pub const BEFORE_ASKING: Duration = Duration::from_millis(2);
/// How long a command that may wait, such as `BLPOP`, gets to reply before it is taken to wait.
const PROMPT: Duration = Duration::from_millis(100);
/// For the clean-up that follows an error's answer, or the next call of a poll.
const MOMENT: Duration = Duration::from_millis(20);
/// How long a delivery is silent before its parked fetch is suspected of being in its way.
const IN_THE_WAY: Duration = Duration::from_millis(200);
/// How long a worker that never stops computing is waited for, beyond its silence.
const SPINNING: Duration = Duration::from_secs(5);

/// Whether a worker can be given a status yet.
enum Outlook {
    /// A reply is on its way.
    Pending,
    /// It has this status, once it has been quiet for so long.
    After(Duration, Status),
}

impl Scheduler {
    pub(super) fn assess(&mut self, worker: Worker) {
        self.ask_about_sent_calls(worker);
        self.release_fetches(worker);
        let Some(attempt) = self.attempts[worker].as_ref().filter(|it| !it.is_done()) else {
            return;
        };
        let status = match self.outlook(worker, attempt) {
            Outlook::Pending => None,
            Outlook::After(quiet, status) => self.has_been_quiet(worker, quiet).then_some(status),
        };
        let other_goes_on = self.status(worker.other()) == Some(Status::Ready);
        self.findings.used_silence |= status == Some(Status::Silent) && other_goes_on;
        self.attempts[worker].iter_mut().for_each(|attempt| attempt.status = status);
    }

    fn outlook(&self, worker: Worker, attempt: &Attempt) -> Outlook {
        let now = |status| Outlook::After(Duration::ZERO, status);
        let is_alone = worker == Worker::A && self.script.is_followed;
        let silence = if is_alone { self.routine.patience } else { self.routine.silence };
        let mut is_blocked = false;
        for pending in self.calls_of(worker) {
            match pending.phase {
                Phase::Replied { fault: Some(Fault::Unheard) } => return now(Status::Done),
                Phase::Replied { .. } => return now(Status::Ready),
                Phase::Sent { blocked: Blocked::Yes, .. } => is_blocked = true,
                Phase::Sent { since, release, .. } => {
                    let waits = pending.call.waits && !release.without_waiting;
                    if self.now < since + if waits { PROMPT } else { silence } {
                        return Outlook::Pending;
                    }
                    is_blocked = true;
                }
                _ => {}
            }
        }
        if let Some((call, name)) =
            self.held(worker).min_by_key(|(call, name)| self.is_repeat(worker, call, name))
        {
            if !self.follows_script(worker) {
                return now(if self.is_repeat(worker, call, name) {
                    Status::Repeating
                } else {
                    Status::Ready
                });
            }
            let usual = self.routine.usual(attempt.source).get(self.script.cursor);
            let answer_is_due = attempt.answer.is_none() && usual.is_some_and(|it| it.after_answer);
            // Otherwise the step that the script has next may be a moment behind this one.
            let waits = answer_is_due || self.next_step(worker).is_none();
            return Outlook::After(
                if waits { self.routine.linger } else { Duration::ZERO },
                Status::Ready,
            );
        }
        if is_blocked {
            return now(Status::Blocked);
        }
        let runs_once = attempt
            .actors
            .iter()
            .any(|it| self.actors.get(it).is_some_and(|it| it.role.runs_once()));
        match attempt.source {
            _ if attempt.actors.is_empty() => now(Status::Done),
            Source::Poll if !runs_once => {
                Outlook::After(self.end_of_poll(worker, attempt), Status::Done)
            }
            _ if attempt.answer.is_none() => Outlook::After(silence, Status::Silent),
            _ => Outlook::After(self.end_of_delivery(worker, attempt), Status::Done),
        }
    }

    /// How long to wait for a step after the answer.
    fn end_of_delivery(&self, worker: Worker, attempt: &Attempt) -> Duration {
        let usual = self.routine.usual(attempt.source);
        let is_whole = usual.iter().all(|step| attempt.has_sent(&step.name));
        let may_trail = usual.iter().any(|step| step.after_answer) && !is_whole;
        let wait = match () {
            () if !self.routine.is_known || may_trail || self.has_open_transaction(attempt) => {
                self.routine.linger
            }
            () if attempt.is_faulted => MOMENT,
            () => Duration::ZERO,
        };
        let is_due = may_trail && self.follows_script(worker);
        wait.max(self.routine.lag).max(if is_due { self.routine.silence } else { Duration::ZERO })
    }

    /// How long to wait for the next step of a poll or of its job.
    fn end_of_poll(&self, worker: Worker, attempt: &Attempt) -> Duration {
        let for_a_fetch = self.routine.silence + 2 * self.polls.period();
        if !self.taken.iter().any(|taken| taken.attempt == attempt.number) && !attempt.has_work {
            return for_a_fetch;
        }
        let is_whole = !self.routine.job.is_empty()
            && self.routine.job.iter().all(|it| attempt.has_sent(&it.name));
        let has_come_round = attempt.actors.iter().any(|actor| self.is_parked(*actor));
        match () {
            () if self.has_open_transaction(attempt) => self.routine.silence,
            () if !attempt.has_work && !attempt.is_faulted => MOMENT,
            // One fetch may have brought two jobs.
            () if is_whole && !attempt.is_faulted => self.routine.lag.max(MOMENT),
            () if self.follows_script(worker) => for_a_fetch,
            // A client may be about to try again. A consumer may look for its next job meanwhile.
            () if attempt.outage.is_some() => self.routine.silence,
            () if has_come_round || is_whole || !self.routine.is_known => {
                self.routine.linger.max(self.routine.lag)
            }
            () => self.routine.silence,
        }
    }

    fn has_open_transaction(&self, attempt: &Attempt) -> bool {
        let is_open = |session| self.sessions.get(session).is_some_and(|it| it.has_step);
        self.taken
            .iter()
            .rev()
            .any(|taken| taken.attempt == attempt.number && is_open(&taken.call.session))
    }

    /// A poll may make each of its fetches once, or as often as it usually does. A delivery that
    /// has gone quiet may share a connection or a thread with a fetch, which must then go unheld.
    fn release_fetches(&mut self, worker: Worker) {
        let Some(attempt) = self.attempts[worker].as_ref().filter(|it| !it.is_done()) else {
            return;
        };
        let is_free = self
            .calls_of(worker)
            .all(|it| matches!(it.phase, Phase::Parked { .. } | Phase::Unheld));
        let is_poll = attempt.source == Source::Poll;
        let may_go = |shape: String| {
            let usual = self.routine.job.iter().filter(|it| it.name.shape == shape).count();
            let most = if attempt.has_work && self.routine.is_known { usual } else { usual.max(1) };
            attempt.sent.get(&shape).copied().unwrap_or(0) < most
        };
        let next = self.calls_of(worker).find_map(|Pending { call, phase }| match phase {
            Phase::Parked { is_stale } if attempt.actors.contains(&call.actor) => {
                let is_wanted =
                    if is_poll { may_go(self.shape(call)) } else { attempt.answer.is_none() };
                is_wanted.then_some((call.id, *is_stale && self.routine.fetch_goes_stale))
            }
            _ => None,
        });
        let Some((call, is_stale)) = next.filter(|_| is_free && self.stalled != Some(worker))
        else {
            return;
        };
        if is_poll && !is_stale {
            self.unpark(worker, call);
        } else if is_poll || self.has_been_quiet(worker, IN_THE_WAY) {
            self.pending.entry(call).and_modify(|it| it.phase = Phase::Unheld);
            self.commands
                .push(Command::Release(Release { without_waiting: true, ..Release::unheld(call) }));
        }
    }

    fn has_been_quiet(&mut self, worker: Worker, length: Duration) -> bool {
        let Some(attempt) = &mut self.attempts[worker] else { return true };
        let due = attempt.heard + length;
        if self.now < due || length.is_zero() || self.now > due + SPINNING {
            return self.now >= due;
        }
        match attempt.probe {
            Probe::WasIdle(at) if at >= due => return true,
            Probe::WasBusy(at) if self.now < at + MOMENT => {}
            Probe::Asked => {}
            _ => {
                attempt.probe = Probe::Asked;
                let actors = attempt.actors.iter().copied().collect();
                self.commands.push(Command::AskBusy { worker, actors, asked: self.changes });
            }
        }
        false
    }

    pub(super) fn hear_busy(&mut self, worker: Worker, is_busy: bool, asked: u64) {
        if let Some(attempt) = &mut self.attempts[worker] {
            attempt.probe = match is_busy {
                _ if asked != self.changes => Probe::Unknown,
                true => Probe::WasBusy(self.now),
                false => Probe::WasIdle(self.now),
            };
        }
    }

    fn ask_about_sent_calls(&mut self, worker: Worker) {
        for (&call, pending) in &mut self.pending {
            let is_own =
                self.actors.get(&pending.call.actor).is_some_and(|it| it.worker == Some(worker));
            if let Phase::Sent { blocked, .. } = &mut pending.phase
                && matches!(*blocked, Blocked::AskAt(at) if is_own && at <= self.now)
            {
                *blocked = Blocked::Asked;
                self.commands.push(Command::AskBlockers { call, asked: self.changes });
            }
        }
    }

    /// A background transaction ends by itself, unless its next call is kept from going.
    pub(super) fn hear_blockers(&mut self, call: CallId, sessions: &[SessionId], asked: u64) {
        let is_stopped = |id: &SessionId| {
            let mut its_calls =
                self.pending.values().filter(|it| it.call.session == *id).peekable();
            match its_calls.peek().map(|pending| &pending.phase) {
                Some(Phase::Unheld) => false,
                Some(_) => true,
                None => self.sessions.get(id).is_none_or(|session| session.has_step),
            }
        };
        let is_blocked = asked == self.changes && sessions.iter().any(is_stopped);
        let Some(Phase::Sent { step, since, blocked, .. }) =
            self.pending.get_mut(&call).map(|it| &mut it.phase)
        else {
            return;
        };
        let pause = ((self.now - *since) / 4).clamp(BEFORE_ASKING, PROMPT);
        *blocked = if is_blocked { Blocked::Yes } else { Blocked::AskAt(self.now + pause) };
        let step = *step;
        if is_blocked && self.taken[step].line.is_none() {
            self.show(step, "blocked", true);
        }
    }

    /// Whoever was blocked may not be any more, so its service is asked again.
    pub(super) fn recheck_blocked_calls(&mut self) {
        for pending in self.pending.values_mut() {
            if let Phase::Sent { blocked: blocked @ (Blocked::Yes | Blocked::Asked), .. } =
                &mut pending.phase
            {
                self.changes += 1;
                if *blocked == Blocked::Yes {
                    *blocked = Blocked::AskAt(self.now);
                }
            }
        }
    }

    /// The worker has done something.
    pub(super) fn heard(&mut self, worker: Worker) {
        if let Some(attempt) = &mut self.attempts[worker] {
            attempt.slowest = attempt.slowest.max(self.now - attempt.heard);
        }
        self.restart_silence(worker);
    }

    /// Starts the worker's silence anew.
    pub(super) fn restart_silence(&mut self, worker: Worker) {
        if let Some(attempt) = &mut self.attempts[worker] {
            (attempt.heard, attempt.status) = (self.now, None);
        }
        self.changes += 1;
        self.recheck_blocked_calls();
    }

    /// Something has happened that may give a waiting worker another answer.
    pub(super) fn may_be_freed(&mut self, worker: Worker) {
        if let Some(attempt) = self.attempts[worker].as_mut().filter(|it| !it.is_done()) {
            attempt.recent.clear();
            self.restart_silence(worker);
        }
    }
}
