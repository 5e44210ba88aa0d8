//! When the incident began, from the surest place that says so.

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
    /// `date`, which to a site generator is the day of the post.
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

/// A stated date that cannot be read is given back as it is, for normalising to refuse.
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
    let timeline = outline.section("timeline").iter().map(Block::text);
    let timeline = timeline.flat_map(|text| all_in(&text)).collect_vec();
    let summary = outline.summary().map(|summary| all_in(&summary)).unwrap_or_default();
    let labelled_start = (keys.started.iter().filter_map(|text| whole(text)))
        .chain(labelled(|label| START_LABEL.is_match(label)))
        .collect_vec();
    let is_sure = labelled_start.iter().any(Result::is_ok);
    let heading = (first_in(title).into_iter())
        .chain(labelled(|label| ["date", "when", "date time", "date and time"].contains(&label)))
        .chain(first_in(path))
        .collect_vec();
    let posted = keys.posted.iter().filter_map(|text| whole(text)).collect_vec();
    // The first of these that has a date decides, and a doubt is raised if it has two.
    let tiers = [heading, posted, summary, timeline];
    let deciding = tiers.iter().find(|tier| tier.iter().any(Result::is_ok)).filter(|_| !is_sure);
    let rivals = deciding.into_iter().flatten().flatten().cloned().collect_vec();
    let places = labelled_start.into_iter().chain(tiers.into_iter().flatten());
    let (dates, doubts): (Vec<_>, Vec<_>) = places.partition_result();
    let Some(surest): Option<&String> = dates.first() else {
        notices.extend(doubts.first().map(|Ambiguous(text)| {
            format!("no date is taken, since {text} may be day or month first: write YYYY-MM-DD")
        }));
        return None;
    };
    // A title may give only the month, and a later place the day.
    let finer = dates.iter().find(|date| date.len() > surest.len() && date.starts_with(surest));
    let taken = finer.unwrap_or(surest);
    if let Some(other) = rivals.iter().find(|other| !taken.starts_with(*other)) {
        notices.push(format!(
            "its date is taken as {taken}, not {other}: if that is wrong, set `occurred`"
        ));
    }
    Some(taken.clone())
}

struct Ambiguous(String);

/// A value that is meant as a date, so that a year alone will do.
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
