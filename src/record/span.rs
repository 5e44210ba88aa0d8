//! Durations: how long a key is kept, a sender retries, or a lease holds.

use std::fmt;

const DAY: u64 = 86_400;
const UNITS: [(u64, &str, &str); 4] =
    [(DAY, "d", "day"), (3_600, "h", "hour"), (60, "m", "minute"), (1, "s", "second")];
/// Just under the longest span that the parser reads back, which is some 20,000 years.
const LONGEST: u64 = 7_300_000 * DAY;

/// A positive duration. It prints in the largest of `d h m s` that divides it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    Seconds(u64),
    Forever,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SpanError {
    #[error("a bare number is ambiguous: add a unit, as in 24h or 30d")]
    NoUnit,
    #[error("months and years are ambiguous: give days, as in 30d or 365d")]
    Calendar,
    #[error("give a whole number of seconds above zero")]
    NotPositive,
    #[error("not a duration: write it like 90s, 1h 30m, 24 hours, 2 weeks or forever")]
    Unreadable,
}

impl Span {
    pub(crate) fn read(text: &str) -> Result<Self, SpanError> {
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if is_number(text) {
            return Err(SpanError::NoUnit);
        }
        // To many tools `6M` is six months.
        if text.strip_suffix('M').is_some_and(|count| is_number(count.trim_end())) {
            return Err(SpanError::Calendar);
        }
        let text = text.to_ascii_lowercase();
        if text == "forever" {
            return Ok(Self::Forever);
        }
        let span: jiff::Span = text.parse().map_err(|_| SpanError::Unreadable)?;
        if span.get_years() != 0 || span.get_months() != 0 {
            return Err(SpanError::Calendar);
        }
        let duration = span
            .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .map_err(|_| SpanError::Unreadable)?;
        match u64::try_from(duration.as_secs()) {
            Ok(seconds) if seconds > LONGEST => Err(SpanError::Unreadable),
            Ok(seconds @ 1..) if duration.subsec_nanos() == 0 => Ok(Self::Seconds(seconds)),
            _ => Err(SpanError::NotPositive),
        }
    }

    /// For a sentence: `3 days`, or `1 hour 30 minutes`.
    pub(crate) fn in_words(self) -> String {
        let Self::Seconds(mut rest) = self else { return "forever".into() };
        let mut parts = Vec::new();
        for (length, _, unit) in UNITS {
            match rest / length {
                0 => {}
                1 => parts.push(format!("1 {unit}")),
                count => parts.push(format!("{count} {unit}s")),
            }
            rest %= length;
        }
        parts.join(" ")
    }

    fn in_largest_unit(self) -> Option<(u64, &'static str)> {
        let Self::Seconds(seconds) = self else { return None };
        let (length, letter, _) = UNITS.into_iter().find(|unit| seconds % unit.0 == 0)?;
        Some((seconds / length, letter))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.in_largest_unit() {
            None => f.write_str("forever"),
            Some((count, letter)) => write!(f, "{count}{letter}"),
        }
    }
}
