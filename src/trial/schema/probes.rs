//! Extra schedules that do not affect the verdict. They are played after a pass, to find what to
//! warn about.

use itertools::Itertools;

use super::runner::{Keys, Runner, id};
use super::single_writer::StaleReads;
use super::sql::Statement;
use super::trial_clock::{DAY, USUAL_HORIZON};
use crate::trial::error::TrialError;
use crate::trial::moves::Move::{self, Deliver, Run, Steps, Wait};
use crate::trial::moves::Worker::{A, B};
use crate::trial::moves::{Message, Pause};
use crate::trial::report::Verdict;
use crate::trial::scenarios::DUPLICATE;
use crate::trial::schedule::play;
use crate::trial::stage::Stage;

const CASE_BLIND: &str = "Keys that differ only in letter case are taken for one, so if the \
    sender's ids are case-sensitive, a message is lost. Compare keys exactly.";
const SHORTENED: &str = "Keys that differ only at their start are taken for one, so a message can \
    be lost. Store the whole key.";
const CROWDED_OUT: &str = "A repeat got through after other messages had come, so the pass holds \
    only while traffic is light. Keep every key for longer than the retry horizon.";
const EXPIRING: &str = "Keys expire, and a retry that came after that got through. No \
    retry_horizon is declared, so only retries within 3 days count. Declare it.";
/// How many keys follow the first, in a row, before it is repeated.
const CROWD: u32 = 20;

pub fn rests_on_single_writer(runner: &mut Runner) -> Result<bool, TrialError> {
    let reads =
        |it: &Statement| it.says(&["select"]) || it.verb() == "update" && it.says(&["from"]);
    for transaction in runner.design.transactions() {
        if !runner.design.handler[transaction.clone()].iter().any(reads) {
            continue;
        }
        let (before, length) = (transaction.start, transaction.len());
        let moves = [Steps(A, before), DUPLICATE, Steps(B, before), Steps(A, length), Run(B)];
        runner.stale = Some(StaleReads::during(transaction));
        let verdict = verdict_of(runner, &moves);
        runner.stale = None;
        if verdict? != Some(Verdict::Once) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Warnings that the SQL mistakes two keys for one, or forgets a key.
pub fn key_warnings(runner: &mut Runner) -> Result<Vec<String>, TrialError> {
    // As a number or a UUID, a key has no case and only so many digits.
    let types = ["uuid", "bigint", "int", "integer", "numeric"];
    let casts = |it: &Statement| {
        it.says(&["uuid"]) || types.iter().any(|to| it.says(&[":", "key", "as", to]))
    };
    let is_text = !runner.design.statements().any(casts);
    let findings = [
        (is_text && confuses(runner, ["a", "A"].map(|last| format!("{last:0>32}")))?, CASE_BLIND),
        (is_text && confuses(runner, ["1", "2"].map(|first| format!("{first:0<31}1")))?, SHORTENED),
        (attempt(runner, is_crowded_out)? == Some(true), CROWDED_OUT),
        (expires_unannounced(runner)?, EXPIRING),
    ];
    Ok(findings
        .into_iter()
        .filter(|(found, _)| *found)
        .map(|(_, warning)| warning.into())
        .collect())
}

/// Runs a probe. Returns `None` if the SQL fails on the probe's input.
fn attempt<T>(
    runner: &mut Runner,
    probe: impl FnOnce(&mut Runner) -> Result<T, TrialError>,
) -> Result<Option<T>, TrialError> {
    match probe(runner) {
        Err(TrialError::Invalid(_)) => runner.abandon().map(|()| None),
        found => found.map(Some),
    }
}

fn verdict_of(runner: &mut Runner, moves: &[Move]) -> Result<Option<Verdict>, TrialError> {
    attempt(runner, |runner| Ok(play(runner, moves, false)?.judged.verdict))
}

fn confuses(runner: &mut Runner, keys: Keys) -> Result<bool, TrialError> {
    let usual = std::mem::replace(&mut runner.keys, keys);
    // Try the first key alone first. A handler that needs rows from its setup fails with any new
    // key, and that is not confusion.
    let both = [Run(A), Deliver(B, Message::WithOtherKey)];
    let confused = verdict_of(runner, &[])? == Some(Verdict::Once)
        && verdict_of(runner, &both)?.is_some_and(|verdict| !verdict.passes());
    runner.keys = usual;
    Ok(confused)
}

/// Whether other keys push the first one out. This sends the first key, then the next few keys,
/// then keys at each distance that appears as a number in the SQL (it may be the size of a ring or
/// a window), and then the first key again.
fn is_crowded_out(runner: &mut Runner) -> Result<bool, TrialError> {
    let words = runner.design.statements().flat_map(|statement| statement.words.iter());
    let numbers = words
        .filter_map(|word| word.parse::<u32>().ok())
        .filter(|it| (CROWD..1 << 30).contains(it));
    let far = numbers.sorted().dedup().take(8).flat_map(|number| [number + 1, number + 2]);
    let others = (2..CROWD + 2).chain(far).map(|number| (Message::WithOtherKey, number));
    let first = (Message::First, 2);

    runner.open()?;
    let usual = runner.keys.clone();
    let sent = [first].into_iter().chain(others).chain([first]).try_for_each(|(message, other)| {
        runner.keys[1] = id(other);
        runner.deliver(A, message)?;
        while runner.can_step(A) {
            runner.step(A, None)?;
        }
        Ok::<_, TrialError>(())
    });
    runner.keys = usual;
    let counts = sent.and_then(|()| runner.count(&[Message::First]))?;
    Ok(counts.iter().flatten().any(|effect| effect.times > 1))
}

/// With no `retry_horizon` declared: whether keys expire at some time after the 3 days that were
/// assumed.
fn expires_unannounced(runner: &mut Runner) -> Result<bool, TrialError> {
    if runner.design.retry_horizon.is_some() || runner.clock.horizon < USUAL_HORIZON {
        return Ok(false);
    }
    let late = 3650 * DAY;
    let horizon = std::mem::replace(&mut runner.clock.horizon, late);
    let verdict = verdict_of(runner, &[Run(A), Wait(Pause::Seconds(late)), DUPLICATE]);
    runner.clock.horizon = horizon;
    Ok(verdict? == Some(Verdict::Duplicated))
}
