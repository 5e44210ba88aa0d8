//! A report as text for a terminal, and as Markdown for a record.
//!
//! The Markdown is hashed. After any rewording, new trials no longer match the records that others
//! have signed.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::fold::fold;
use super::moves::Worker;
use super::report::{Answers, Report, Scenario, Step, Verdict};
use crate::record::field::MAX_SUMMARY;
use crate::record::visible::shorten;
use crate::record::{Draft, DraftError, Kind, Name, Record};

/// The width of each worker's column, so that both fit in 80 characters.
const COLUMN: usize = 37;
/// The most that a live trial prints.
const REPORT_LINES: usize = 80;
/// The most rows of a live schedule in Markdown.
const TABLE_ROWS: usize = 40;

impl Display for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:<17}{:<13}{}", self.name, self.outcome(), self.tally())
    }
}

/// A long schedule is folded, except in the alternate form, `{:#}`.
impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.scenarios.iter().try_for_each(|scenario| writeln!(f, "{scenario}"))?;
        if let Some(failure) = self.shown_scenario() {
            let room = REPORT_LINES.saturating_sub(self.lines_beside_the_schedule());
            let fits = |steps: &[Step]| Lanes(steps).to_string().lines().count() <= room;
            let steps =
                if f.alternate() { &failure.schedule } else { &fold(&failure.schedule, fits) };
            writeln!(f, "\n{}\n\n{}", failure.caption(), Lanes(steps))?;
        }
        write!(f, "\n{}", self.headline())?;
        self.remarks().iter().try_for_each(|remark| write!(f, "\n{remark}"))?;
        if !self.lessons.is_empty() {
            write!(f, "\n\nLessons on this cause:")?;
        }
        self.lessons.iter().try_for_each(|it| write!(f, "\n  {}\n    {}", it.title, it.address))
    }
}

/// A schedule in two columns of text, with `>` beside the step that did the harm.
pub struct Lanes<'a>(pub &'a [Step]);

impl Display for Lanes<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "  {:COLUMN$} | Worker B\n  {1}-+-{1}", "Worker A", "-".repeat(COLUMN))?;
        for step in self.0 {
            let margin = if step.harm.is_some() { '>' } else { ' ' };
            let harm = step.harm.iter().flat_map(|harm| wrap(&format!("!! {harm}")));
            for line in wrap(&cell(step, str::to_owned, str::to_owned)).into_iter().chain(harm) {
                match step.worker {
                    Worker::A => write!(f, "\n{margin} {line:COLUMN$} |")?,
                    Worker::B => write!(f, "\n{margin} {:COLUMN$} | {line}", "")?,
                }
            }
        }
        Ok(())
    }
}

/// A schedule as a Markdown table, with the harm in bold.
pub struct LanesTable<'a>(pub &'a [Step]);

impl Display for LanesTable<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Worker A | Worker B |\n|---|---|")?;
        for step in &fold(self.0, |steps| steps.len() <= TABLE_ROWS) {
            let harm = step.harm.iter().map(|harm| format!(" **Here {}.**", prose(harm)));
            let text = cell(step, code, prose) + &harm.collect::<String>();
            match step.worker {
                Worker::A => writeln!(f, "| {text} | |")?,
                Worker::B => writeln!(f, "| | {text} |")?,
            }
        }
        Ok(())
    }
}

/// The verdict comes first and the schedule next, since a page may show only the beginning.
pub struct Markdown<'a>(pub &'a Report);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", prose(&self.0.headline()))?;
        if let Some(failure) = self.0.failure() {
            write!(f, "\n{}\n\n{}", failure.caption(), LanesTable(&failure.schedule))?;
        }
        self.0.remarks().iter().try_for_each(|remark| writeln!(f, "\n{}", prose(remark)))?;
        writeln!(f, "\n| Scenario | Verdict | Schedules |\n|---|---|---|")?;
        for scenario in &self.0.scenarios {
            writeln!(f, "| {} | {} | {} |", scenario.name, scenario.outcome(), scenario.tally())?;
        }
        Ok(())
    }
}

impl Report {
    /// The `trial` record that says this of the schema named `subject`.
    pub fn record(&self, subject: Name) -> Result<Record, DraftError> {
        Draft::new(Kind::Trial)
            .with("subject", subject.to_string())
            .with("engine", &self.engine)
            .with("verdict", self.verdict.to_string())
            .with("suite", self.suite)
            .with("schedules", self.schedules().to_string())
            .with("warning", shorten(&self.warnings.join(" "), MAX_SUMMARY))
            .with("body", Markdown(self).to_string())
            .normalise()
    }

    /// The verdict in one line. If a pass may depend on SQLite's single writer, that comes first.
    pub fn headline(&self) -> String {
        let Self { engine, verdict, .. } = self;
        let lead = match self.rests_on_single_writer {
            true => "This pass may rest on SQLite's single writer. ",
            false => "",
        };
        let warned = match self.warnings.len() {
            _ if !verdict.passes() => String::new(),
            0 => String::new(),
            1 => ", with a warning".into(),
            count => format!(", with {count} warnings"),
        };
        format!("{lead}Verdict on {engine}: {verdict}{warned}. {}", self.meaning())
    }

    /// What follows the verdict where a report gets one line.
    pub fn in_brief(&self) -> String {
        let Self { engine, warnings, .. } = self;
        match (self.failure(), warnings.first()) {
            (Some(failure), Some(warning)) => {
                format!("in the {} scenario, on {engine}. Warning: {warning}", failure.name)
            }
            (Some(failure), None) => format!("in the {} scenario, on {engine}", failure.name),
            (None, Some(warning)) => format!("Warning, on {engine}: {warning}"),
            (None, None) if !self.waived.is_empty() => {
                format!("on {engine}, waiving {}", self.waived.join(", "))
            }
            (None, None) => format!("in all {} schedules on {engine}", self.schedules()),
        }
    }

    fn lines_beside_the_schedule(&self) -> usize {
        // The caption, the headline, the lessons' heading, the command to replay, the last line
        // of a failing command, and the blank lines between those.
        const FIXED: usize = 11;
        FIXED + self.scenarios.len() + self.remarks().len() + 2 * self.lessons.len()
    }

    fn meaning(&self) -> String {
        let all = match self.schedules() {
            1 => "that schedule".into(),
            count => format!("all {count} schedules"),
        };
        match self.verdict {
            Verdict::Once if self.effects.len() > 1 => {
                format!("Each effect happened once in {all}.")
            }
            Verdict::Once => format!("The effect happened once in {all}."),
            Verdict::AsPromised => {
                let waived = match self.waived.join(", ") {
                    none if none.is_empty() => none,
                    names => format!(" The plan waives: {names}."),
                };
                format!("Each effect kept its promise in {all}.{waived}")
            }
            Verdict::Stuck => "The message was never acknowledged.".into(),
            Verdict::Lost => "A message was acknowledged without its effect.".into(),
            Verdict::Duplicated => "The effect happened more than once.".into(),
        }
    }

    /// What follows the headline, the most pressing first.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        remarks.extend(self.failure().map(Scenario::counts));
        remarks
            .extend(self.cause.iter().map(|it| format!("The cause is {}: {}.", it.word, it.why)));
        remarks.extend(self.warnings.iter().map(|warning| format!("Warning: {warning}")));
        remarks.extend(self.advice.iter().cloned());
        let answers = match self.duplicates {
            Answers::Unanswered => "No delivery was acknowledged as a duplicate.",
            Answers::SameResult => "Every acknowledged duplicate got the same result.",
            Answers::Acknowledged => {
                "Duplicates were silently acknowledged, with no stored result."
            }
            Answers::DifferentResults => "Duplicates of one message got different results.",
        };
        remarks.push(answers.into());
        remarks.extend(self.notes.iter().chain(&self.timing).cloned());
        remarks
    }
}

impl Scenario {
    pub fn caption(&self) -> String {
        match self.name {
            "replay" => "The schedule, as it was played:".into(),
            name => format!("The shortest schedule that fails in the {name} scenario:"),
        }
    }

    /// How often each effect happened in its failing schedule, as a sentence.
    pub fn counts(&self) -> String {
        let counts = self.effects.iter().map(|it| match it.before {
            Some(before) => {
                format!("the repeat changed the count of {} from {before} to {}", it.name, it.times)
            }
            None => format!("{} happened {}", it.name, times(it.times)),
        });
        format!("In that schedule {}.", counts.format(", "))
    }

    pub fn outcome(&self) -> String {
        self.verdict.map_or("skipped".into(), |verdict| verdict.to_string())
    }

    pub fn tally(&self) -> String {
        let Self { schedules, failures, .. } = *self;
        let noun = if schedules == 1 { "schedule" } else { "schedules" };
        match self.skipped {
            Some(why) => why.into(),
            None if failures == 0 => format!("{schedules} {noun}"),
            None => format!("{failures} of {schedules} {noun} failed"),
        }
    }
}

pub fn times(count: usize) -> String {
    match count {
        1 => "once".into(),
        2 => "twice".into(),
        _ => format!("{count} times"),
    }
}

fn cell(step: &Step, quote: fn(&str) -> String, say: fn(&str) -> String) -> String {
    let note = step.note.as_ref().map(|note| format!("({})", say(note)));
    step.sql.as_deref().map(quote).into_iter().chain(note).join(" ")
}

/// `sql` as a code span for a table cell, escaped so that it cannot end the span or the cell.
fn code(sql: &str) -> String {
    let longest_run = sql.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", sql.replace('|', "\\|"))
}

/// Escapes Markdown, since our sentences quote names that others chose.
pub fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*[]<|~&".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Breaks at spaces where it can, and indents every line but the first.
fn wrap(text: &str) -> Vec<String> {
    const INDENT: &str = "  ";
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        for part in word.chars().collect_vec().chunks(COLUMN - INDENT.len()) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + part.len() < COLUMN => {
                    line.extend([&' '].into_iter().chain(part));
                }
                Some(_) => lines.push(INDENT.chars().chain(part.iter().copied()).collect()),
                None => lines.push(part.iter().collect()),
            }
        }
    }
    lines
}
