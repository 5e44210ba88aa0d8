//! A report as text for a terminal, and as Markdown for a record.
//!
//! The Markdown is hashed. Rewording it parts new trials from the records that others have signed.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::report::{Answers, Report, Scenario, Step, Verdict, Worker};

/// Two columns and their rule fit in 80.
const COLUMN: usize = 37;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for scenario in &self.scenarios {
            writeln!(f, "{:<16}{:<12}{}", scenario.name, outcome(scenario), tally(scenario))?;
        }
        if let Some(failure) = self.failure() {
            writeln!(f, "\nThe shortest schedule that fails in the {} scenario:\n", failure.name)?;
            writeln!(f, "  {:COLUMN$} | Worker B", "Worker A")?;
            writeln!(f, "  {0}-+-{0}", "-".repeat(COLUMN))?;
            for step in &failure.schedule {
                for line in wrap(&cell(step, str::to_owned)) {
                    match step.worker {
                        Worker::A => writeln!(f, "  {line:COLUMN$} |")?,
                        Worker::B => writeln!(f, "  {:COLUMN$} | {line}", "")?,
                    }
                }
            }
        }
        write!(f, "\nVerdict on {}: {}. {}", self.engine, self.verdict, meaning(self.verdict))?;
        remarks(self).try_for_each(|remark| write!(f, "\n{remark}"))
    }
}

pub struct Markdown<'a>(pub &'a Report);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Report { engine, verdict, scenarios, .. } = self.0;
        writeln!(f, "Verdict on {engine}: **{verdict}**. {}\n", meaning(*verdict))?;
        writeln!(f, "| Scenario | Verdict | Schedules |\n|---|---|---|")?;
        for scenario in scenarios {
            writeln!(f, "| {} | {} | {} |", scenario.name, outcome(scenario), tally(scenario))?;
        }
        if let Some(failure) = self.0.failure() {
            writeln!(f, "\nThe shortest schedule that fails in the {} scenario:\n", failure.name)?;
            writeln!(f, "| Worker A | Worker B |\n|---|---|")?;
            for step in &failure.schedule {
                match step.worker {
                    Worker::A => writeln!(f, "| {} | |", cell(step, code))?,
                    Worker::B => writeln!(f, "| | {} |", cell(step, code))?,
                }
            }
        }
        remarks(self.0).try_for_each(|remark| writeln!(f, "\n{remark}"))
    }
}

fn meaning(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Once => "The effect happened exactly once in every schedule tried.",
        Verdict::Stuck => "The message was never acknowledged.",
        Verdict::Lost => "A message was acknowledged without its effect.",
        Verdict::Duplicated => "The effect happened more than once.",
    }
}

fn remarks(report: &Report) -> impl Iterator<Item = &str> {
    let answers = match report.duplicates {
        Answers::Unanswered => "No delivery was acknowledged as a duplicate.",
        Answers::SameResult => "Every acknowledged duplicate got the same stored result.",
        Answers::Acknowledged => "Duplicates were silently acknowledged, with no stored result.",
        Answers::DifferentResults => "Duplicates of one message got different results.",
    };
    std::iter::once(answers).chain(report.notes.iter().map(String::as_str))
}

fn outcome(scenario: &Scenario) -> String {
    scenario.verdict.map_or("skipped".into(), |verdict| verdict.to_string())
}

fn tally(scenario: &Scenario) -> String {
    let Scenario { schedules, failures, .. } = *scenario;
    let noun = if schedules == 1 { "schedule" } else { "schedules" };
    match scenario.skipped {
        Some(why) => why.into(),
        None if failures == 0 => format!("{schedules} {noun}"),
        None => format!("{failures} of {schedules} {noun} failed"),
    }
}

fn cell(step: &Step, quote: fn(&str) -> String) -> String {
    let note = step.note.as_ref().map(|note| format!("({note})"));
    step.sql.as_deref().map(quote).into_iter().chain(note).join(" ")
}

/// A code span that nothing in `sql` can close, in a table cell that nothing in it can end.
fn code(sql: &str) -> String {
    let longest_run = sql.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", sql.replace('|', "\\|"))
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
