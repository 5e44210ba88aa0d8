//! The trial's clock, which `:now` and the database's own functions both follow.

use super::design::Design;
use crate::record::Span;
use crate::trial::moves::Pause;

const HOUR: u64 = 3_600;
pub const DAY: u64 = 24 * HOUR;
/// Where the clock starts: a Unix time with room to grow in a 32-bit column.
const EPOCH: i64 = 1_700_000_000;
/// How late a retry comes when no horizon is declared, and when it is `forever`.
pub const USUAL_HORIZON: u64 = 3 * DAY;
const TEN_YEARS: u64 = 3650 * DAY;
/// Lengths of time to wait, in seconds. Any lease in the SQL ends before one of these, or before
/// the horizon.
const LENGTHS: [u64; 6] = [10, 60, 600, HOUR, 6 * HOUR, DAY];

pub struct TrialClock {
    /// No delivery comes later than this many seconds after the first.
    pub horizon: u64,
    lease: Option<u64>,
    began: i64,
    now: i64,
    /// Each statement takes a millisecond, so that no two transactions have one timestamp.
    ticks: i64,
}

impl TrialClock {
    pub fn new(design: &Design) -> Self {
        let horizon = match (design.retry_horizon, design.retention) {
            (Some(Span::Seconds(declared)), _) => declared,
            (Some(Span::Forever), Some(Span::Seconds(kept))) => TEN_YEARS.max(kept + 1),
            (Some(Span::Forever), _) => TEN_YEARS,
            // With no horizon declared, stop retrying within the retention. A later retry would get
            // through, but that earns only a warning.
            (None, Some(Span::Seconds(kept))) => USUAL_HORIZON.min(kept - 1),
            (None, _) => USUAL_HORIZON.max(design.lease.map_or(0, |lease| 4 * lease)),
        };
        Self { horizon, lease: design.lease, began: EPOCH, now: EPOCH, ticks: 0 }
    }

    pub fn rewind(&mut self) {
        (self.began, self.now, self.ticks) = (EPOCH, EPOCH, 0);
    }

    pub fn seconds(&self) -> i64 {
        self.now
    }

    /// The time of the next statement, in milliseconds.
    pub fn tick(&mut self) -> i64 {
        self.ticks = (self.ticks + 1).min(999);
        self.now * 1000 + self.ticks
    }

    /// Lengths of time to try when the SQL may hold a lease or a window of its own.
    pub fn lengths(&self) -> Vec<u64> {
        LENGTHS.into_iter().filter(|length| *length < self.horizon).chain([self.horizon]).collect()
    }

    /// Moves the clock on, never past the horizon, and returns by how many seconds.
    pub fn pass(&mut self, pause: Pause) -> u64 {
        let lease = self.lease.map_or(60, |lease| lease + 1);
        let wanted = match pause {
            Pause::Until(time) => {
                (self.began, self.now) = (time, time);
                0
            }
            Pause::Lease | Pause::Redelivery(0) => lease,
            Pause::Redelivery(1) => 2 * lease,
            Pause::Redelivery(_) => self.left(),
            Pause::Seconds(seconds) => seconds,
        };
        let seconds = wanted.min(self.left());
        if seconds > 0 {
            (self.now, self.ticks) = (self.now.saturating_add_unsigned(seconds), 0);
        }
        seconds
    }

    /// How long the sender will go on retrying.
    pub fn left(&self) -> u64 {
        self.horizon.saturating_sub(self.now.abs_diff(self.began))
    }
}
