//! Decides which of a connection's calls are steps of a delivery, and which pass unheld.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::board::{Backend, Board, CallId, Held, Mode, ReplicaId};
use super::call::{Call, Outcome, Purpose};
use crate::trial::moves::Fault;

/// How many earlier keys a call is searched for, to tell work that is overdue from this delivery's.
const RECENT_KEYS: usize = 64;

/// One connection to a proxy.
pub struct Session {
    board: Arc<Board>,
    replica: ReplicaId,
    service: usize,
    backend: Option<Backend>,
    /// Whether the open transaction is made of steps. Its first statement decides for all.
    transaction: Option<bool>,
}

/// Leave for a call to go. Dropping it reports the call's end.
pub struct Ticket {
    board: Arc<Board>,
    replica: ReplicaId,
    /// Only a step has one.
    pub id: Option<CallId>,
    is_work: bool,
    pub fault: Option<Fault>,
    pub outcome: Outcome,
}

impl Session {
    pub fn new(board: Arc<Board>, replica: ReplicaId, service: usize) -> Self {
        Self { board, replica, service, backend: None, transaction: None }
    }

    /// Keeps up with what the server says of the session.
    pub fn update(&mut self, pid: Option<i32>, in_transaction: bool) {
        self.transaction = self.transaction.filter(|_| in_transaction);
        self.backend = pid.map(|pid| (self.service, pid));
        if let Some(backend) = self.backend {
            let is_background = self.transaction == Some(false);
            self.board.lane(self.replica, |lane| lane.backends.insert(backend, is_background));
        }
    }

    /// Waits until the call may go. `None` if it never will, since its replica is gone.
    pub async fn admit(&mut self, call: Call, request: &[u8]) -> Option<Ticket> {
        let released = loop {
            if let Some(decided) = self.decide(&call, request)? {
                break decided;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        };
        let (mut ticket, release) = released;
        match release {
            Some(release) => ticket.fault = release.await.ok()?,
            // Leaves the first delivery's background work to an idle replica, where it is seen
            // for what it is.
            None if self.is_rehearsed_poll(&call) => {
                tokio::time::sleep(Duration::from_secs(1)).await
            }
            None => {}
        }
        Some(ticket)
    }

    fn is_rehearsed_poll(&self, call: &Call) -> bool {
        let state = self.board.state();
        let is_rehearsed =
            state.lanes.get(&self.replica).is_some_and(|it| it.mode == Mode::Holding);
        state.rehearsing
            && is_rehearsed
            && self.backend.is_some()
            && state.polls.contains(&call.shape)
    }

    /// `Some(None)` while the replica must stand still.
    fn decide(&mut self, call: &Call, request: &[u8]) -> Option<Option<Admitted>> {
        let state = &mut *self.board.state();
        let id = state.next_call();
        let lane = state.lanes.get_mut(&self.replica)?;
        if lane.frozen || lane.mode == Mode::Waiting && call.purpose > Purpose::Housekeeping {
            return Some(None);
        }
        let has_key = state.keys.iter().any(|(_, key)| key.is_in(request));
        let matters = call.purpose >= Purpose::Read;
        let is_known_step = state.steps.contains(&call.shape);
        if matters && lane.mode == Mode::Idle && !is_known_step {
            state.polls.insert(call.shape.clone());
        }
        let is_poll =
            state.polls.contains(&call.shape) && !(has_key && (state.rehearsing || is_known_step));
        let mut recent =
            state.old_keys.iter().rev().take(RECENT_KEYS).filter(|_| matters && !has_key);
        let ended = recent.find(|(key, _)| key.is_in(request)).map(|(_, ended)| ended.elapsed());
        if call.purpose == Purpose::Write {
            state.overdue = state.overdue.max(ended);
        }
        let is_background = is_poll || ended.is_some() || self.board.ignore.is_match(&call.text);
        if matters && is_background {
            state.polled = Some(Instant::now());
        }
        if matters {
            self.transaction.get_or_insert(!is_background);
            state.called.insert(self.service);
        }
        let is_foreground = call.purpose > Purpose::Housekeeping && self.transaction == Some(true);
        let is_step = is_foreground && lane.mode == Mode::Holding;
        state.background_work |= has_key && matters && !is_step;
        if has_key || is_step {
            state
                .written
                .extend(call.keys.iter().map(|(db, key)| (self.service, *db, key.clone())));
        }

        let is_work =
            !is_step && !call.waits && (has_key || is_foreground && lane.mode != Mode::Idle);
        state.working += usize::from(is_work);
        let id = is_step.then_some(id);
        let release = id.map(|id| {
            let (release, released) = oneshot::channel();
            let (service, backend, call) = (self.service, self.backend, call.clone());
            lane.held.push_back(Held { id, service, backend, call, release });
            lane.heard();
            released
        });
        let (board, replica) = (self.board.clone(), self.replica);
        Some(Some((Ticket { board, replica, id, is_work, fault: None, outcome: None }, release)))
    }
}

/// A ticket and, for a step, what to wait on.
type Admitted = (Ticket, Option<oneshot::Receiver<Option<Fault>>>);

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(backend) = self.backend {
            self.board.lane(self.replica, |lane| lane.backends.remove(&backend));
            self.board.state().dropped.push(backend);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.board.lane(self.replica, |lane| {
                lane.outcomes.insert(id, self.outcome.take());
                lane.heard();
            });
        } else if self.is_work {
            let mut state = self.board.state();
            (state.working, state.worked) = (state.working - 1, Some(Instant::now()));
        }
    }
}
