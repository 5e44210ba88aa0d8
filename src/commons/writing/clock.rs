//! The time, for as long as it can be believed.
//!
//! An entry's time is for good, and no later one may be earlier. So one publish while the clock is
//! a year ahead would misdate every entry for a year. The time since boot tells such a jump from
//! time that really passed, since it goes on counting while the machine is suspended.

use rustix::time::{ClockId, clock_gettime};

use crate::log::Time;
use crate::record::Span;

/// Smaller steps are ordinary corrections.
const LARGEST_STEP: u64 = 24 * 60 * 60;

#[cfg(target_os = "linux")]
const SINCE_BOOT: ClockId = ClockId::Boottime;
/// On macOS this one counts sleep.
#[cfg(not(target_os = "linux"))]
const SINCE_BOOT: ClockId = ClockId::Monotonic;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "The server's clock has jumped {} by {}. Nothing is written until the clock is set right or, \
     if it is right now, the server is restarted.",
    if *seconds > 0 { "ahead" } else { "back" },
    roughly(seconds.unsigned_abs())
)]
pub struct Jump {
    seconds: i64,
}

/// Both clocks at one moment, in seconds.
#[derive(Clone, Copy)]
struct Reading {
    unix: i64,
    since_boot: i64,
}

pub struct Clock {
    start: Reading,
}

impl Reading {
    fn take() -> Self {
        Self { unix: Time::now().unix(), since_boot: clock_gettime(SINCE_BOOT).tv_sec }
    }
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Reading::take() }
    }

    /// The clock's time or, after a jump, what that would have been.
    pub fn now(&self) -> Time {
        let reading = Reading::take();
        Time::from_unix(reading.unix - self.jump_at(reading).map_or(0, |jump| jump.seconds))
    }

    pub fn check(&self) -> Result<(), Jump> {
        self.jump_at(Reading::take()).map_or(Ok(()), Err)
    }

    fn jump_at(&self, now: Reading) -> Option<Jump> {
        let seconds = (now.unix - self.start.unix) - (now.since_boot - self.start.since_boot);
        (seconds.unsigned_abs() > LARGEST_STEP).then_some(Jump { seconds })
    }
}

/// To the nearest day or, under that, minute.
pub fn roughly(seconds: u64) -> String {
    let unit = if seconds >= LARGEST_STEP { LARGEST_STEP } else { 60 };
    Span::Seconds((seconds + unit / 2) / unit * unit).in_words()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = LARGEST_STEP as i64;

    #[test]
    fn only_what_the_time_since_boot_does_not_explain_is_a_jump() {
        let clock = Clock { start: Reading { unix: 1_000 * DAY, since_boot: 5 } };
        let after = |on_the_clock, really| {
            clock.jump_at(Reading { unix: 1_000 * DAY + on_the_clock, since_boot: 5 + really })
        };
        assert_eq!(after(30 * DAY, 30 * DAY), None, "suspended for a month");
        assert_eq!(after(DAY + 9, 9), None);
        assert_eq!(after(DAY + 10, 9), Some(Jump { seconds: DAY + 1 }));
        assert_eq!(after(0, 2 * DAY), Some(Jump { seconds: -2 * DAY }));
    }
}
