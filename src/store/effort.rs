//! Counts the rows that one read asks the index for, and stops the read when it has asked for too
//! many, or when nobody is waiting for its answer.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::StoreError;

thread_local! {
    /// A read runs on one thread, and keeping this here means that none can forget to pass it on.
    static CURRENT: RefCell<Option<Effort>> = const { RefCell::new(None) };
}

pub struct Effort {
    rows: u64,
    allowed: u64,
    is_abandoned: Arc<AtomicBool>,
    was_stopped: bool,
}

impl Effort {
    pub fn new(allowed: u64, is_abandoned: Arc<AtomicBool>) -> Self {
        Self { rows: 0, allowed, is_abandoned, was_stopped: false }
    }

    /// Gives the read's answer and how many rows it took, or `None` if it was stopped.
    pub fn run<T>(self, read: impl FnOnce() -> T) -> Option<(T, u64)> {
        /// The thread is used again, even after a panic.
        struct Reset;

        impl Drop for Reset {
            fn drop(&mut self) {
                CURRENT.set(None);
            }
        }

        if self.is_abandoned.load(Ordering::Relaxed) {
            return None;
        }
        CURRENT.set(Some(self));
        let (_reset, answer) = (Reset, read());
        CURRENT.take().filter(|effort| !effort.was_stopped).map(|effort| (answer, effort.rows))
    }

    /// Whether this thread's read has been stopped. What it has worked out may then be incomplete.
    pub fn is_stopped() -> bool {
        CURRENT.with_borrow(|current| current.as_ref().is_some_and(|effort| effort.was_stopped))
    }

    pub(super) fn count_row() -> Result<(), StoreError> {
        CURRENT.with_borrow_mut(|current| {
            let Some(effort) = current else { return Ok(()) };
            effort.rows += 1;
            effort.was_stopped =
                effort.rows > effort.allowed || effort.is_abandoned.load(Ordering::Relaxed);
            if effort.was_stopped { Err(StoreError::Stopped) } else { Ok(()) }
        })
    }
}
