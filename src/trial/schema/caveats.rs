//! Adds warnings about what the schedules could not test, and advice for a schema that failed.

use itertools::Itertools;

use super::design::Design;
use super::probes;
use super::runner::Runner;
use super::sql::{Dialect, Role, Statement, needs_live_trial};
use super::suite::{ANOTHER_KEY, CHANGED_PAYLOAD, REPEAT, SCOPE};
use super::trial_clock::USUAL_HORIZON;
use crate::record::Span;
use crate::trial::error::{TrialError, one_line};
use crate::trial::moves::Move;
use crate::trial::report::{GateResult, Report, Scenario, Verdict};

const SINGLE_WRITER: &str = "This pass may rest on SQLite's single writer. No constraint or row \
    lock backs what the gate reads, so on PostgreSQL two transactions could both win it. Keep this \
    schema on SQLite.";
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
    refuse_other_store(design)?;
    refuse_untried(design)?;
    if runner.database.has_single_writer() {
        report.rests_on_single_writer = probes::rests_on_single_writer(runner)?;
        if !report.rests_on_single_writer {
            let note = "SQLite's single writer can hide races that PostgreSQL would show.";
            report.notes.push(note.into());
        } else if design.is_only_for_sqlite() {
            report.warnings.insert(0, SINGLE_WRITER.into());
        } else {
            return Err(TrialError::WrongEngine);
        }
    }
    report.warnings.extend(nullable_columns(runner)?);
    report.warnings.extend(hazards(design));
    report.warnings.extend(probes::key_warnings(runner)?);
    report.warnings.extend(untried_expiry_warnings(design, runner.clock.horizon));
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

/// Warnings that keys expire later than any retry that was played.
fn untried_expiry_warnings(design: &Design, horizon: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    let words = |seconds| Span::Seconds(seconds).in_words();
    match (design.retention, design.retry_horizon) {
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

/// Warnings about risky patterns in the text of the SQL.
fn hazards(design: &Design) -> Vec<String> {
    type Hazard = (fn(&Statement) -> bool, &'static str);
    const HAZARDS: [Hazard; 2] = [
        (
            |it| it.writes() && it.says(&["hashtext", "("]) && !takes_advisory_lock(it),
            "A 32-bit hash seems to stand for the key. Among 77,000 keys two are likely to share \
             one, and the second message is then lost",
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

/// Gives no verdict for a schema that is written for another store. A pass on SQLite or PostgreSQL
/// says nothing about that store's locks and isolation.
fn refuse_other_store(design: &Design) -> Result<(), TrialError> {
    let names_an_engine =
        design.dialect != Dialect::Portable || design.is_for("postgres") || design.is_for("sqlite");
    match OTHER_STORES.into_iter().find(|store| design.is_for(store)) {
        Some(store) if !names_an_engine => Err(needs_live_trial(&format!(
            "the schema names {store}, and a schema trial runs only on SQLite and PostgreSQL. If \
             its tables are in one of those, add that one to `systems`"
        ))),
        _ => Ok(()),
    }
}

/// Gives no verdict if the schema shows a fault that no schedule can play, since a pass would hide
/// it.
fn refuse_untried(design: &Design) -> Result<(), TrialError> {
    for statement in design.statements() {
        let reads = statement.says(&["from"]) && statement.verb() != "create";
        if reads && takes_advisory_lock(statement) {
            return Err(statement.invalid(
                "a race inside one statement cannot be tried, and this one may have it: what it \
                 reads dates from before it took its lock. Take the lock in a statement of its \
                 own, with no FROM",
            ));
        }
        if statement.says(&["unlogged", "table"]) || statement.says(&["set", "unlogged"]) {
            return Err(statement.invalid(
                "a crash of the database cannot be tried, and it empties an unlogged table. Take \
                 out UNLOGGED",
            ));
        }
    }
    match (design.retention, design.retry_horizon) {
        (Some(kept), Some(retried)) if kept < retried => Err(TrialError::Invalid(
            "the retention is below the retry_horizon, but this SQL forgot no key in that time, \
             so a retry after a key has expired was not tried. Raise the retention, or write the \
             sql_purge that expires keys"
                .into(),
        )),
        _ => Ok(()),
    }
}

fn notes(design: &Design) -> Vec<String> {
    let untried =
        "Not tried: three workers at once, a race inside one statement, a crash of the database.";
    let mut notes = vec![untried.to_owned()];
    if design.has_keyed_effect() && design.provider_retention().is_none() {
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
    let shows = |result| failure.schedule.iter().any(|step| step.gate_result == Some(result));
    let mut advice = Vec::new();
    if failure.name == CHANGED_PAYLOAD {
        advice.push(
            "The SQL does not do what on_mismatch declares. To reject a changed payload, store \
             :hash, and have sql_replay return a refusal if it differs."
                .into(),
        );
    } else if failure.name == SCOPE {
        advice.push(
            "The same key in another scope must have its own effect, so make :scope part of the \
             key. If keys are unique across all scopes, leave out both `scope` and :scope."
                .into(),
        );
    } else if failure.verdict == Some(Verdict::Lost)
        && shows(GateResult::AcknowledgedWithoutResult)
        && failure.name != ANOTHER_KEY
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
    if failure.name == REPEAT && failure.verdict == Some(Verdict::Duplicated) {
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

/// Gives no verdict for a handler with recovery points. There, a lost gate means "this phase is
/// done: go on to the next". A schema trial takes it to mean "a duplicate", so such a failure says
/// nothing about the design.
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
            own.any(|step| step.gate_result == Some(GateResult::Lost))
        };
        if let Some(gate) = phase.iter().filter(claims).find(was_lost).filter(|_| is_checkpoint) {
            return Err(gate.locate(needs_live_trial(
                "this handler seems to have recovery points, where a retry skips the phases that \
                 are done. A schema trial cannot branch: to it, a lost gate ends the delivery",
            )));
        }
    }
    Ok(())
}
