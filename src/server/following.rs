//! How a mirror is getting on. Its thread writes this, and its pages and `/healthz` read it.

use parking_lot::Mutex;

use crate::log::Time;
use crate::templates::copy::{Freshness, Lapse};

pub struct Following(Mutex<State>);

struct State {
    /// When the mirror last had all that its origin had.
    matched: Option<Time>,
    lapse: Option<Lapse>,
    /// Why it refuses what the origin sends. That stands until a round succeeds.
    alarm: Option<String>,
}

impl Default for Following {
    fn default() -> Self {
        Self(Mutex::new(State { matched: None, lapse: Some(Lapse::CatchingUp), alarm: None }))
    }
}

impl Following {
    /// The mirror has all that its origin had at `time`.
    pub fn caught_up(&self, time: Time) {
        *self.0.lock() = State { matched: Some(time), lapse: None, alarm: None };
    }

    pub fn interrupted(&self) {
        self.0.lock().lapse = Some(Lapse::Interrupted);
    }

    pub fn raise_alarm(&self, why: String) {
        self.0.lock().alarm = Some(why);
    }

    pub(super) fn alarm(&self) -> Option<String> {
        self.0.lock().alarm.clone()
    }

    pub(super) fn is_behind(&self) -> bool {
        self.0.lock().lapse.is_some()
    }

    pub(super) fn freshness(&self, newest_entry: Option<Time>) -> Freshness {
        let state = self.0.lock();
        // To the minute, since each change makes every cached page again.
        let matched = state.matched.map(Time::whole_minute);
        let lapse = state.alarm.as_ref().map(|_| Lapse::Refusing).or(state.lapse);
        match (lapse, matched) {
            (None, Some(matched)) => Freshness::Following { matched },
            (why, _) => {
                Freshness::Behind { why: why.unwrap_or(Lapse::CatchingUp), matched, newest_entry }
            }
        }
    }
}
