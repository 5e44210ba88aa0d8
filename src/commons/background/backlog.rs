//! Keeps publishers from getting far ahead of the catalog.
//!
//! A search waits for all that was acknowledged before it, and a record with a large vocabulary is
//! far quicker to store than to index. So a publisher first takes room for its bytes, which the
//! catalog gives back as it indexes them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::wire::{Code, Problem};

/// A couple of seconds' work, even of the worst text. A larger request takes all of it.
const BYTES: u32 = 8 * 1024 * 1024;
const PATIENCE: Duration = Duration::from_secs(30);

/// Bytes that may be published. Dropping it gives them back.
pub type Room = OwnedSemaphorePermit;

pub struct Backlog {
    room: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// False while the catalog is failing or being rebuilt, which must not stop publishing too.
    is_followed: bool,
    indexed: u64,
    /// The room that was used, by the size of the log that the catalog must reach to free it.
    used: VecDeque<(u64, Room)>,
}

impl Backlog {
    pub fn new() -> Self {
        Self { room: Semaphore::new(BYTES as usize).into(), state: Mutex::default() }
    }

    /// First come, first served.
    pub async fn take_room(&self, bytes: usize) -> Result<Room, Problem> {
        let taken = self.room.clone().acquire_many_owned(at_most_all(bytes));
        let taken = tokio::time::timeout(PATIENCE, taken).await.ok().and_then(Result::ok);
        let detail = "Records are arriving faster than they can be made searchable.";
        taken.ok_or_else(|| Problem::new(Code::Unavailable, detail))
    }

    /// For a mirror's one thread, which has no runtime.
    pub fn take_room_blocking(&self, bytes: usize) -> Room {
        loop {
            match self.room.clone().try_acquire_many_owned(at_most_all(bytes)) {
                Ok(room) => return room,
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    /// Keeps the room until the catalog has indexed `size` entries.
    pub fn hold(&self, room: Room, size: u64) {
        let mut state = self.state.lock();
        if state.is_followed && state.indexed < size {
            state.used.push_back((size, room));
        }
    }

    pub fn indexed(&self, size: u64) {
        let state = &mut *self.state.lock();
        state.indexed = state.indexed.max(size);
        while state.used.pop_front_if(|(needed, _)| *needed <= state.indexed).is_some() {}
    }

    pub fn set_followed(&self, is_followed: bool) {
        let mut state = self.state.lock();
        if is_followed { state.is_followed = true } else { *state = State::default() }
    }

    pub fn is_followed(&self) -> bool {
        self.state.lock().is_followed
    }

    pub fn bytes(&self) -> usize {
        BYTES as usize - self.room.available_permits()
    }
}

fn at_most_all(bytes: usize) -> u32 {
    u32::try_from(bytes).map_or(BYTES, |bytes| bytes.min(BYTES))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_publisher_waits_for_a_catalog_that_is_following_and_for_no_other() {
        let backlog = Backlog::new();
        let is_full = || backlog.take_room(1).now_or_never().is_none();
        backlog.hold(backlog.take_room(usize::MAX).await.unwrap(), 100);
        assert!(!is_full(), "the catalog is still being built");

        backlog.set_followed(true);
        backlog.hold(backlog.take_room(usize::MAX).await.unwrap(), 200);
        backlog.indexed(199);
        assert!(is_full());
        backlog.indexed(200);
        assert!(!is_full());

        backlog.hold(backlog.take_room(usize::MAX).await.unwrap(), 300);
        backlog.set_followed(false);
        assert!(!is_full(), "the catalog has failed");
    }
}
