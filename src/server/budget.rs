//! A bound on the memory that slow senders and slow readers can tie up.

use std::sync::Arc;

use axum::body::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::wire::{Code, Problem};

/// Free for every body, so that a flood of large ones cannot starve the ordinary ones.
pub const ALLOWANCE: usize = 64 * 1024;

pub struct Budget(Arc<Semaphore>);

/// Bytes taken from a budget, and given back on drop.
pub struct Loan<'a> {
    budget: &'a Budget,
    taken: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    pub fn loan(&self) -> Loan<'_> {
        Loan { budget: self, taken: None }
    }
}

impl Loan<'_> {
    /// Grows to cover a body of this size.
    pub fn cover(&mut self, size: usize) -> Result<(), Problem> {
        let covered = ALLOWANCE + self.taken.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if size <= covered {
            return Ok(());
        }
        let more = u32::try_from(size - covered).unwrap_or(u32::MAX);
        let more = self.budget.0.clone().try_acquire_many_owned(more).map_err(|_| {
            Problem::new(Code::Unavailable, "The server is busy with other large requests.")
        })?;
        match &mut self.taken {
            Some(taken) => taken.merge(more),
            None => self.taken = Some(more),
        }
        Ok(())
    }

    /// The loan then lasts as long as the bytes do.
    pub fn attach(self, bytes: Bytes) -> Bytes {
        struct Borrowed(
            Bytes,
            #[expect(dead_code, reason = "held for its drop")] OwnedSemaphorePermit,
        );

        impl AsRef<[u8]> for Borrowed {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        match self.taken {
            Some(taken) => Bytes::from_owner(Borrowed(bytes, taken)),
            None => bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_refuses_large_bodies_until_their_bytes_are_dropped() {
        let budget = Budget::new(100);
        let mut loan = budget.loan();
        loan.cover(ALLOWANCE + 60).unwrap();
        loan.cover(ALLOWANCE + 100).unwrap();
        let bytes = loan.attach(Bytes::from_static(b"large"));
        assert!(budget.loan().cover(ALLOWANCE + 1).is_err());
        assert!(budget.loan().cover(ALLOWANCE).is_ok());
        drop(bytes);
        assert!(budget.loan().cover(ALLOWANCE + 100).is_ok());
    }
}
