//! Who holds the open connections, and which to close when there are too many.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::{AbortHandle, Id};
use tokio::time::{Instant, sleep_until};

use crate::commons::Address;

/// How long a connection must have been quiet before it is closed to make room.
const GRACE_TIME: Duration = Duration::from_secs(3);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Whom a connection is waiting for.
#[derive(Clone, Copy)]
pub struct Turn {
    /// When its latest request or reply began.
    pub since: Instant,
    /// A whole request has come, and has not been answered. That is no silence of the peer's.
    pub is_ours: bool,
}

pub type SharedTurn = Arc<Mutex<Turn>>;

impl Turn {
    pub fn peers() -> Self {
        Self { since: Instant::now(), is_ours: false }
    }
}

pub struct Open {
    /// `None` for a trusted proxy, which speaks for many.
    pub from: Option<Address>,
    pub turn: SharedTurn,
    pub task: AbortHandle,
}

pub struct Connections {
    most: usize,
    most_by_address: usize,
    open: HashMap<Id, Open>,
    by_address: HashMap<Address, usize>,
    warned: Option<Instant>,
}

impl Connections {
    /// Whatever `most_by_address` is, an address leaves half of the places to others.
    pub fn new(most: usize, most_by_address: usize) -> Self {
        let most_by_address = most_by_address.min(most.div_ceil(2));
        Self {
            most,
            most_by_address,
            open: HashMap::new(),
            by_address: HashMap::new(),
            warned: None,
        }
    }

    pub fn add(&mut self, connection: Open) {
        if let Some(address) = connection.from {
            *self.by_address.entry(address).or_default() += 1;
        }
        self.open.insert(connection.task.id(), connection);
    }

    pub fn remove(&mut self, id: Id) -> Option<Open> {
        let connection = self.open.remove(&id)?;
        if let Some(address) = connection.from
            && let Some(count @ 2..) = self.by_address.remove(&address)
        {
            self.by_address.insert(address, count - 1);
        }
        Some(connection)
    }

    /// Newcomers wait in the kernel meanwhile, so a burst of them cannot push out one being served.
    pub async fn await_room(&mut self) {
        while self.open.len() >= self.most
            && let active = self.stalest(None).map_or_else(Instant::now, |(since, _)| since)
            && active.elapsed() < GRACE_TIME
        {
            if self.is_time_to_warn() {
                tracing::warn!(limit = self.most, "every connection is busy, so newcomers wait");
            }
            sleep_until(active + GRACE_TIME).await;
        }
    }

    /// Whether a newcomer may stay. Refusing one while others idle would let idle connections lock
    /// everyone out, so a quiet one is closed for it: of its own address, if that is at its limit.
    pub fn make_room_for(&mut self, from: Option<Address>) -> bool {
        let held = from.and_then(|address| self.by_address.get(&address));
        let to_close = if held.is_some_and(|held| *held >= self.most_by_address) {
            let quiet = self.stalest(from).filter(|(active, _)| active.elapsed() >= GRACE_TIME);
            if quiet.is_none() {
                if let Some(address) = from.filter(|_| self.is_time_to_warn()) {
                    let limit = self.most_by_address;
                    tracing::warn!(%address, limit, "refusing connections past an address's limit");
                }
                return false;
            }
            quiet
        } else if self.open.len() >= self.most {
            self.stalest(None)
        } else {
            None
        };
        to_close.and_then(|(_, id)| self.remove(id)).inspect(|closed| closed.task.abort());
        true
    }

    /// Among the connections of one address, or else among all.
    fn stalest(&self, from: Option<Address>) -> Option<(Instant, Id)> {
        let theirs = self.open.iter().filter(|(_, open)| from.is_none() || open.from == from);
        let turns = theirs.map(|(id, open)| (*open.turn.lock(), *id));
        let quiet = turns.filter(|(turn, _)| !turn.is_ours).map(|(turn, id)| (turn.since, id));
        quiet.min_by_key(|(since, _)| *since)
    }

    fn is_time_to_warn(&mut self) -> bool {
        let is_time = self.warned.is_none_or(|warned| warned.elapsed() > WARN_EVERY);
        if is_time {
            self.warned = Some(Instant::now());
        }
        is_time
    }
}
