//! Where the proxies and the stage meet. A call that is a step of a delivery waits here until the
//! stage releases it.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use regex::RegexSet;
use tokio::sync::oneshot;

use super::call::{Call, Outcome};
use super::template::Key;
use crate::trial::moves::{Fault, Message};

/// One started copy of the program, with proxies of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReplicaId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(u64);

/// A PostgreSQL server process: the service's place in the plan, and the process's id.
pub type Backend = (usize, i32);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// It has had no message in this schedule, so whatever it sends is background work.
    #[default]
    Idle,
    /// An understudy. It may connect, but do nothing until it takes a worker's place.
    Waiting,
    Holding,
    /// It works on a message, unheld.
    Passing,
}

pub struct Held {
    pub id: CallId,
    pub service: usize,
    pub backend: Option<Backend>,
    pub call: Call,
    pub release: oneshot::Sender<Option<Fault>>,
}

/// What the sender heard.
pub struct Answer {
    pub acknowledged: bool,
    /// Such as `answers 200`.
    pub words: String,
    pub body: Option<Vec<u8>>,
}

/// All that is known of one replica.
#[derive(Default)]
pub struct Lane {
    pub mode: Mode,
    pub message: Option<Message>,
    /// In a stall none of its calls go, whatever they are.
    pub frozen: bool,
    pub held: VecDeque<Held>,
    pub outcomes: HashMap<CallId, Outcome>,
    pub answer: Option<Answer>,
    /// Its open sessions, and whether each is in a background transaction.
    pub backends: HashMap<Backend, bool>,
    moved: Option<Instant>,
    /// The longest that it has taken to do the next thing.
    pub slowest: Duration,
}

impl Lane {
    /// Starts the silence anew, as when it has been given something to do.
    pub fn prod(&mut self) {
        self.moved = Some(Instant::now());
    }

    pub fn heard(&mut self) {
        self.slowest = self.slowest.max(self.silence());
        self.prod();
    }

    pub fn silence(&self) -> Duration {
        self.moved.map(|moved| moved.elapsed()).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct State {
    pub lanes: HashMap<ReplicaId, Lane>,
    /// This schedule's keys, the latest last, and those of earlier ones with when each ended.
    pub keys: Vec<(Message, Key)>,
    pub old_keys: Vec<(Key, Instant)>,
    /// The longest after its schedule's end that a worker has still changed something for a key.
    pub overdue: Option<Duration>,
    /// The shapes that idle replicas send, and those of an undisturbed delivery's steps.
    pub polls: HashSet<String>,
    pub steps: HashSet<String>,
    /// When one of those polls was last seen. What a worker only does as it starts is among them.
    pub polled: Option<Instant>,
    pub rehearsing: bool,
    /// The services that anything has been asked of.
    pub called: BTreeSet<usize>,
    /// Whether something other than a delivery's steps has worked on this schedule's keys.
    pub background_work: bool,
    /// By service: the keys that this schedule may have given an expiry.
    pub written: BTreeSet<(usize, u32, Vec<u8>)>,
    /// Sessions that were dropped, and whose locks the server may not have freed yet.
    pub dropped: Vec<Backend>,
    /// Unheld calls that are under way and are no mere polls, and when one last ended.
    pub working: usize,
    pub worked: Option<Instant>,
    last_id: u64,
}

impl State {
    pub fn next_call(&mut self) -> CallId {
        self.last_id += 1;
        CallId(self.last_id)
    }
}

pub struct Board {
    state: Mutex<State>,
    pub ignore: RegexSet,
}

impl Board {
    pub fn new(ignore: RegexSet) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), ignore })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn open_lane(&self, mode: Mode) -> ReplicaId {
        let mut state = self.state();
        state.last_id += 1;
        let id = ReplicaId(state.last_id);
        state.lanes.insert(id, Lane { mode, ..Lane::default() });
        id
    }

    /// Whatever the replica has held never happens.
    pub fn close_lane(&self, replica: ReplicaId) {
        let mut state = self.state();
        let lane = state.lanes.remove(&replica).unwrap_or_default();
        state.dropped.extend(lane.backends.keys());
    }

    /// A lane that has been closed looks empty.
    pub fn lane<T>(&self, replica: ReplicaId, look: impl FnOnce(&mut Lane) -> T) -> T {
        match self.state().lanes.get_mut(&replica) {
            Some(lane) => look(lane),
            None => look(&mut Lane::default()),
        }
    }

    /// Which of this schedule's messages a request is for: the one whose key it holds, or else the
    /// one that its replica has. None if it holds the key of an earlier schedule.
    pub fn attribute(&self, replica: ReplicaId, request: &[u8]) -> Option<(Message, Key)> {
        let state = self.state();
        let own = state.lanes.get(&replica).and_then(|lane| lane.message);
        match state.keys.iter().find(|(_, key)| key.is_in(request)) {
            None if state.old_keys.iter().any(|(key, _)| key.is_in(request)) => None,
            None => state
                .keys
                .iter()
                .find(|(message, _)| Some(*message) == own)
                .or(state.keys.last())
                .cloned(),
            found => found.cloned(),
        }
    }
}
