//! What a verdict depends on that no schedule decides, and what a failing schema could do next.

use itertools::Itertools;

use super::calendar::USUAL_HORIZON;
use super::design::Design;
use super::probes;
use super::runner::Runner;
use super::sql::{Role, Statement, beyond_sql};
use crate::record::Span;
use crate::trial::error::{TrialError, one_line};
use crate::trial::moves::Move;
use crate::trial::report::{Report, Scenario, Verdict};

const SINGLE_WRITER: &str = "This pass may rest on SQLite's single writer. No constraint or row \
    lock backs what the gate reads, so on PostgreSQL two transactions could both win it. Try \
    --postgres scratch.";
/// Stores that a schema may be written for, and that no schema trial runs on.
const OTHER_STORES: [&str; 7] =
    ["mysql", "mariadb", "redis", "dynamodb", "mongo", "cassandra", "sql server"];

pub fn add(report: &mut Report, runner: &mut Runner) -> Result<(), TrialError> {
    let design = runner.design;
    if let Some(failure) = report.failure() {
        refuse_recovery_points(design, failure)?;
        report.advice = advice(runner, failure);
    }
    let zeros = runner.won_with_zero.iter().map(|&place| {
        format!(
            "This gate returned 0 or NULL, and any row that is not false wins. If that meant no, \
             compare it, as in count(*) > 0: {}",
            design.handler[place].shown
        )
    });
    report.warnings.extend(zeros);
    if !report.verdict.passes() {
        return Ok(());
    }
    if runner.database.has_single_writer() {
        report.rests_on_single_writer = probes::rests_on_single_writer(runner)?;
        if !report.rests_on_single_writer {
            let note = "SQLite's single writer can hide races that PostgreSQL would show.";
            report.notes.push(note.into());
        } else if design.is_for("postgres") && !design.is_for("sqlite") {
            return Err(TrialError::WrongEngine);
        } else {
            report.warnings.insert(0, SINGLE_WRITER.into());
        }
    }
    report.warnings.extend(nullable_columns(runner)?);
    report.warnings.extend(hazards(design));
    report.warnings.extend(probes::key_warnings(runner)?);
    report.warnings.extend(forgetting(design, runner.calendar.horizon));
    report.warnings.extend(other_store(design));
    report.notes.extend(notes(design));
    Ok(())
}

fn nullable_columns(runner: &mut Runner) -> Result<Option<String>, TrialError> {
    let design = runner.design;
    let is_covered = |column: &str| {
        let mut indexes = design.setup.iter().filter(|it| it.says(&["unique", "index"]));
        indexes.any(|index| index.says(&[&column.to_lowercase(), "is", "null"]))
    };
    let columns = runner.database.nullable_unique_columns()?;
    let open = columns.iter().filter(|(_, column)| !is_covered(column));
    let named = open.map(|(table, column)| one_line(&format!("{table}.{column}"))).sorted().dedup();
    let named = named.take(5).join(", ");
    Ok((!named.is_empty()).then(|| {
        format!(
            "A unique key has a column that may be NULL ({named}). NULLs never conflict, so every \
             repeat from a caller who leaves it out gets through. Declare it NOT NULL."
        )
    }))
}

/// Ways in which keys go that the schedules did not reach.
fn forgetting(design: &Design, horizon: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    let words = |seconds| Span::Seconds(seconds).in_words();
    match (design.retention, design.retry_horizon) {
        (Some(kept), Some(retried)) if kept < retried => warnings.push(
            "The retention is below the retry_horizon, but this SQL forgot no key in that time. \
             Wherever keys do expire, a late retry gets through. Give sql_purge the time."
                .into(),
        ),
        (Some(Span::Seconds(kept)), None) if horizon < USUAL_HORIZON => warnings.push(format!(
            "No retry later than the retention of {} was tried, and one would get through. \
             Declare retry_horizon.",
            words(kept)
        )),
        (None, None) if horizon < USUAL_HORIZON => warnings.push(format!(
            "Retries were tried for only {}, since later ones get through once sql_purge has run. \
             Declare retry_horizon.",
            words(horizon)
        )),
        _ => {}
    }
    warnings
}

/// What the SQL's own words give away.
fn hazards(design: &Design) -> Vec<String> {
    type Hazard = (fn(&Statement) -> bool, &'static str);
    const HAZARDS: [Hazard; 4] = [
        (
            |it| takes_advisory_lock(it) && it.says(&["from"]) && it.verb() != "create",
            "A race inside one statement was not tried, and this one may have it: what it reads \
             dates from before it took its lock. Take the lock in a statement of its own",
        ),
        (
            |it| it.writes() && it.says(&["hashtext", "("]) && !takes_advisory_lock(it),
            "A 32-bit hash seems to stand for the key. Among 77,000 keys two are likely to share \
             one, and the second message is then lost",
        ),
        (
            |it| it.says(&["unlogged", "table"]),
            "A crash of the database was not tried, and it empties an unlogged table",
        ),
        (
            |it| {
                it.says(&["delete", "from"])
                    && (it.says(&["offset"])
                        || it.says(&["desc", "limit"])
                        || it.says(&["row_number"]))
            },
            "Keys seem to be forgotten by their number, so a repeat gets through after enough \
             other messages",
        ),
    ];
    let found = |(is, words): Hazard| {
        Some(format!("{words}: {}", design.statements().find(|it| is(it))?.shown))
    };
    HAZARDS.into_iter().filter_map(found).collect()
}

fn takes_advisory_lock(statement: &Statement) -> bool {
    statement.words.iter().any(|word| word.contains("advisory") && word.ends_with("_lock"))
}

fn other_store(design: &Design) -> Option<String> {
    let store = OTHER_STORES.into_iter().find(|store| design.is_for(store))?;
    (!design.is_for("postgres") && !design.is_for("sqlite")).then(|| {
        format!(
            "The schema names {store} as its store, and that was not tried. A live trial runs the \
             real handler."
        )
    })
}

fn notes(design: &Design) -> Vec<String> {
    let untried =
        "Not tried: three workers at once, a race inside one statement, a crash of the database.";
    let mut notes = vec![untried.to_owned()];
    if design.has_keyed_effect() && design.provider_memory().is_none() {
        let note = "The provider of a keyed effect was taken to keep keys for ever. To say how \
                    long it does, declare gate: downstream and retention.";
        notes.push(note.into());
    }
    let forgets = design.depends_on_time() || !design.purge.is_empty();
    if !forgets && matches!(design.retention, Some(Span::Seconds(_))) {
        notes
            .push("There is no sql_purge: whatever retention says, keys are kept for ever.".into());
    }
    if forgets && design.retry_horizon.is_none() {
        notes.push("No retry_horizon is declared, so no retry came later than 3 days.".into());
    }
    notes
}

fn advice(runner: &Runner, failure: &Scenario) -> Vec<String> {
    let design = runner.design;
    let noted =
        |words: &str| failure.schedule.iter().any(|step| step.note.as_deref() == Some(words));
    let mut advice = Vec::new();
    if failure.name == "changed payload" {
        advice.push(
            "The SQL does not do what on_mismatch declares. To reject a changed payload, store \
             :hash, and have sql_replay return a row only if it matches."
                .into(),
        );
    } else if failure.verdict == Some(Verdict::Lost)
        && noted("acknowledges as a duplicate")
        && !matches!(failure.name, "scope" | "another key")
    {
        advice.push(
            "The loser of the gate acknowledged without knowing that the work was done. If yours \
             leaves the message for later, say so with a sql_replay that returns a row only once \
             the work is finished."
                .into(),
        );
    }
    let gates = design.handler.iter().enumerate().filter(|(_, it)| it.role == Role::Gate);
    let never_lost = gates.filter(|(place, _)| !runner.lost_gates.contains(place));
    if failure.name == "repeat" && failure.verdict == Some(Verdict::Duplicated) {
        advice.extend(never_lost.map(|(_, gate)| {
            format!("This gate was never lost, since it always had a row: {}", gate.shown)
        }));
    }
    let is_late = failure.moves.iter().any(|step| matches!(step, Move::Wait(_)));
    if is_late && design.retry_horizon.is_none() && design.depends_on_time() {
        advice.push("No retry_horizon is declared, so retries came for up to 3 days.".into());
    }
    advice
}

/// In a handler with recovery points, a lost gate means "this phase is done: go on to the next".
/// Here it means "a duplicate", so a failure in which one was lost says nothing of the design.
fn refuse_recovery_points(design: &Design, failure: &Scenario) -> Result<(), TrialError> {
    if failure.verdict == Some(Verdict::Duplicated) {
        return Ok(());
    }
    let claims = |it: &&Statement| it.role == Role::Gate && it.writes();
    let phases = design.transactions().into_iter().map(|range| &design.handler[range]);
    let phases = phases.filter(|phase| phase.iter().any(|it| claims(&it))).collect_vec();
    for (index, phase) in phases.iter().enumerate().take(phases.len().saturating_sub(1)) {
        // The first may be a plain claim, unless it also does some of the work.
        let is_checkpoint = index > 0 || phase.iter().any(|it| matches!(it.role, Role::Effect(_)));
        let was_lost = |gate: &&Statement| {
            let mut own =
                failure.schedule.iter().filter(|step| step.sql.as_ref() == Some(&gate.shown));
            own.any(|step| matches!(step.note.as_deref(), Some("gate lost" | "unique violation")))
        };
        if let Some(gate) = phase.iter().filter(claims).find(was_lost).filter(|_| is_checkpoint) {
            return Err(gate.blame(beyond_sql(
                "this handler seems to have recovery points, where a retry skips the phases that \
                 are done. A schema trial cannot branch: to it, a lost gate ends the delivery",
            )));
        }
    }
    Ok(())
}
