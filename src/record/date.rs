//! Dates as people write them, reduced to `YYYY`, `YYYY-MM` or `YYYY-MM-DD`.

use std::sync::LazyLock;

use regex::Regex;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DateError {
    #[error("ambiguous, since day and month are written in either order: write YYYY-MM-DD")]
    Ambiguous,
    #[error("no such day in the calendar: check the month and the day")]
    Impossible,
    #[error("not a date: write it like 2026-03-27, 2026-03, 2026 or 27 March 2026")]
    Unreadable,
}

/// The spellings, in lower case. A time and zone may follow a whole date and are dropped: the
/// day stays as it was written.
static SPELLINGS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    let year = "(?<year>[0-9]{4})";
    let month = "(?<month>[0-9]{1,2})";
    let word = r"(?<month>[a-z]{3,9})\.?";
    let day = "(?<day>[0-9]{1,2})(?:st|nd|rd|th)?";
    let weekday = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?";
    let time = r"(?:(?:t|,? | at )[0-9]{1,2}:[0-9]{2}[-+0-9:., a-z_/\[\]()]*)?";
    [
        year.to_owned(),
        format!("{year}[-/]{month}"),
        format!("{year}[-/.]{month}[-/.]{day}{time}"),
        format!("{weekday}{word} {day},? {year}{time}"),
        format!("{weekday}{day}(?: of)?[ -]{word},?[ -]{year}{time}"),
        format!("{word},? {year}"),
        format!("(?<first>[0-9]{{1,2}})[-/.](?<second>[0-9]{{1,2}})[-/.]{year}{time}"),
    ]
    .map(|spelling| Regex::new(&format!("^{spelling}$")).expect("a fixed pattern"))
});

static YEAR_LAST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}").expect("a fixed pattern")
});

/// A moment with its zone, as a whole second in UTC.
pub fn normalise_time(text: &str) -> Result<String, &'static str> {
    let second = text.parse::<jiff::Timestamp>().map(jiff::Timestamp::as_second);
    let time = second.and_then(jiff::Timestamp::from_second).ok().filter(|it| it.as_second() >= 0);
    time.map(|time| time.to_string())
        .ok_or("give a date from 1970 on, a time and a zone, as in 2026-12-26T10:00:00Z or 2026-12-26 11:00+01:00")
}

pub fn normalise(text: &str) -> Result<String, DateError> {
    let text = text.to_ascii_lowercase();
    let Some(parts) = SPELLINGS.iter().find_map(|spelling| spelling.captures(&text)) else {
        let ambiguous = YEAR_LAST.is_match(&text);
        return Err(if ambiguous { DateError::Ambiguous } else { DateError::Unreadable });
    };
    let year: i16 = parts["year"].parse().map_err(|_| DateError::Unreadable)?;
    let number = |part| parts.name(part).and_then(|digits| digits.as_str().parse::<i8>().ok());
    let month = parts.name("month").map(|month| month_number(month.as_str())).transpose()?;
    let (month, day) = match number("first").zip(number("second")) {
        None => (month, number("day")),
        // Only a day can be over 12, so the order does not have to be known.
        Some((a, b)) if a == b || a.max(b) > 12 => (Some(a.min(b)), Some(a.max(b))),
        Some(_) => return Err(DateError::Ambiguous),
    };
    jiff::civil::Date::new(year, month.unwrap_or(1), day.unwrap_or(1))
        .map_err(|_| DateError::Impossible)?;
    Ok(match (month, day) {
        (Some(month), Some(day)) => format!("{year:04}-{month:02}-{day:02}"),
        (Some(month), None) => format!("{year:04}-{month:02}"),
        (None, _) => format!("{year:04}"),
    })
}

fn month_number(text: &str) -> Result<i8, DateError> {
    let named = || (1..).zip(MONTHS).find(|(_, name)| name.starts_with(text)).map(|(n, _)| n);
    text.parse().ok().or_else(named).ok_or(DateError::Unreadable)
}
