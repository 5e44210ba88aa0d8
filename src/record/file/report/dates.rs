//! Finds the date on which an incident began. It takes the most reliable place that gives one, and
//! takes none if another place contradicts that.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::outline::{Block, Outline};
use crate::record::date;

/// What the front matter says.
#[derive(Default)]
pub struct Keys {
    /// `occurred`
    pub stated: Option<String>,
    /// Such as `start_time`.
    pub started: Vec<String>,
    /// `date`, which site generators use for the day of the post.
    pub posted: Vec<String>,
}

static START_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let event = "(incident|outage|impact|event)";
    let start = "(start|started|began)( (at|on|date|time))?";
    let when = "(date|dates|time|date (and )?time)";
    let labels = format!(
        "{event} {when}|{when} of (the )?{event}|({event} )?{start}|(date )?occurred( on| at)?"
    );
    Regex::new(&format!("^({labels})$")).expect("a fixed pattern")
});

/// Dates within other text. Each names a `year`, and either a `month` or two numbers `a` and `b`
/// that are the day and the month in some order.
static SPELLINGS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    let year = "(?<year>(?:19|20)[0-9]{2})";
    let word = r"(?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?";
    let day = "(?<day>[0-9]{1,2})(?:st|nd|rd|th)?";
    // As in "2-3 March" and "March 2-3".
    let until = "(?: ?[-–] ?[0-9]{1,2}(?:st|nd|rd|th)?)?";
    [
        format!("{year}[-/._](?<month>[0-9]{{1,2}})[-/._](?<day>[0-9]{{1,2}})"),
        format!("{year}(?<month>[01][0-9])(?<day>[0-3][0-9])"),
        format!("{word}[-_ ]{day}{until},?[-_ ]{year}"),
        format!("{day}{until}(?: of|\\.)?[-_ ]{word},?[-_ ]{year}"),
        format!("(?<a>[0-9]{{1,2}})[-/.](?<b>[0-9]{{1,2}})[-/.]{year}"),
        format!("{word},?[-_ ]{year}"),
    ]
    .map(|spelling| {
        Regex::new(&format!("(?:^|[^0-9a-z])({spelling})(?:$|[^0-9])")).expect("a fixed pattern")
    })
});

/// If the file states `occurred` and that cannot be read, it is returned unchanged, so that
/// normalising reports it.
pub fn occurred(
    keys: &Keys,
    outline: &Outline,
    title: &str,
    path: &str,
    notices: &mut Vec<String>,
) -> Option<String> {
    if let Some(stated) = &keys.stated {
        return Some(whole(stated).and_then(Result::ok).unwrap_or_else(|| stated.clone()));
    }
    let labelled = |is_wanted: fn(&str) -> bool| {
        let values = outline.labelled().filter(move |(label, _)| is_wanted(label));
        values.filter_map(|(_, value)| first_in(&value)).take(1)
    };
    let started = (keys.started.iter().filter_map(|text| whole(text)))
        .chain(labelled(|label| START_LABEL.is_match(label)))
        .collect_vec();
    let heading = (first_in(title).into_iter())
        .chain(labelled(|label| ["date", "when", "date time", "date and time"].contains(&label)))
        .chain(first_in(path))
        .collect_vec();
    let posted = keys.posted.iter().filter_map(|text| whole(text)).collect_vec();
    let summary = outline.summary().unwrap_or_default();
    let timeline = outline.section("timeline").iter().map(Block::text).join("\n");
    let tiers = [
        (Tier::Started, started),
        (Tier::Document, heading),
        (Tier::Document, posted),
        (Tier::Story, all_in(&summary)),
        (Tier::Story, all_in(&timeline)),
    ];
    let places = || tiers.iter().flat_map(|(_, dates)| dates);
    // The first tier that has a date decides.
    let deciding = tiers.iter().find(|(_, dates)| dates.iter().any(Result::is_ok));
    let (Some((tier, dates)), Some(best)) = (deciding, places().flatten().next()) else {
        notices.extend(places().find_map(|it| it.as_ref().err()).map(|Ambiguous(text)| {
            format!("no date is taken, since {text} may be day or month first: write YYYY-MM-DD")
        }));
        return None;
    };
    // A title may give only the month, and a later place the day.
    let finer = places().flatten().find(|it| it.len() > best.len() && it.starts_with(best));
    let taken = finer.unwrap_or(best);
    let differs = |other: &String| !taken.starts_with(other) && !other.starts_with(taken);
    let mut others = dates.iter().flatten().filter(|it| differs(it)).cloned();
    let conflicting = match tier {
        Tier::Started => others.next(),
        Tier::Document => others.next().or_else(|| {
            let days = |text: &str| days_in(text, taken).into_iter().filter(|it| it.len() == DAY);
            let opening =
                outline.sentences().map(|it| days(&it).collect_vec()).find(|it| !it.is_empty());
            let in_story =
                days(&summary).chain(opening.into_iter().flatten()).chain(days(&timeline));
            let posted = keys.posted.iter().filter_map(|text| whole(text)?.ok());
            in_story.chain(posted).find(|day| day < taken && differs(day))
        }),
        Tier::Story => others.find(|other| Some(other) != day_after(taken).as_ref()),
    };
    let Some(conflicting) = conflicting else { return Some(taken.clone()) };
    notices.push(format!(
        "no date is taken, since it gives both {taken} and {conflicting}: set `occurred`"
    ));
    None
}

/// Where a date was found. This decides which other dates contradict it.
enum Tier {
    /// It is labelled as the incident's start. Only another such date contradicts it.
    Started,
    /// It is in the title, the path or a `date` label, so it may be the day of writing. An earlier
    /// day in the story, or an earlier `date` key, contradicts it.
    Document,
    /// It is the first date in the summary or the timeline. Any other date there contradicts it,
    /// except the next day.
    Story,
}

const DAY: usize = "2024-03-02".len();

fn day_after(date: &str) -> Option<String> {
    Some(date.parse::<jiff::civil::Date>().ok()?.tomorrow().ok()?.to_string())
}

/// The dates in a text, and the days that it gives without a year, as in "On August 16". Such a day
/// is taken to be the one within half a year of `near`.
fn days_in(text: &str, near: &str) -> Vec<String> {
    static YEARLESS: LazyLock<Regex> = LazyLock::new(|| {
        let month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
        let day = "[0-9]{1,2}(?:st|nd|rd|th)?";
        let year = r"(?<year>(?: ?[-–] ?[0-9]{1,2}[a-z]*)?,? [0-9]{4})?";
        Regex::new(&format!(r"\b(?<day>{month}\.? {day}|{day}(?: of)? {month})\b{year}"))
            .expect("a fixed pattern")
    });
    let complete = |day: &str| {
        let near: jiff::civil::Date = near.parse().ok()?;
        let in_year = |year| date::normalise(&format!("{day} {year}")).ok()?.parse().ok();
        let days = (near.year() - 1..=near.year() + 1).filter_map(in_year);
        days.min_by_key(|day: &jiff::civil::Date| day.duration_since(near).abs())
            .map(|it| it.to_string())
    };
    let yearless = YEARLESS.captures_iter(text).filter(|found| found.name("year").is_none());
    all_in(text)
        .into_iter()
        .flatten()
        .chain(yearless.filter_map(|it| complete(&it["day"])))
        .collect()
}

struct Ambiguous(String);

/// Reads a value that is known to be a date, so a year alone is accepted.
fn whole(text: &str) -> Option<Result<String, Ambiguous>> {
    date::normalise(text.trim()).ok().map(Ok).or_else(|| first_in(text))
}

fn first_in(text: &str) -> Option<Result<String, Ambiguous>> {
    all_in(text).into_iter().next()
}

fn all_in(text: &str) -> Vec<Result<String, Ambiguous>> {
    let text = text.to_lowercase();
    let read = |found: regex::Captures| {
        let (spelled, year) = (found.get(1)?, &found["year"]);
        let part = |name| found.name(name).map(|part| part.as_str());
        let numeric = |month, day| date::normalise(&format!("{year}-{month}-{day}")).ok();
        let date = match (part("month"), part("day")) {
            (Some(month), Some(day)) => numeric(month, day)
                .or_else(|| date::normalise(&format!("{day} {month} {year}")).ok())
                .map(Ok),
            (Some(month), None) => date::normalise(&format!("{month} {year}")).ok().map(Ok),
            (None, _) => match (numeric(part("a")?, part("b")?), numeric(part("b")?, part("a")?)) {
                (Some(one), Some(other)) if one != other => {
                    Some(Err(Ambiguous(spelled.as_str().to_owned())))
                }
                (one, other) => one.or(other).map(Ok),
            },
        };
        Some((spelled.start(), date?))
    };
    let found = SPELLINGS.iter().flat_map(|it| it.captures_iter(&text).filter_map(read));
    found.sorted_by_key(|(start, _)| *start).map(|(_, date)| date).collect()
}
