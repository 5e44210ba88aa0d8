//! Recognises handlers that a schema trial cannot run: those that branch, and those for Redis or
//! MySQL.

use super::marker::Role;
use crate::trial::error::TrialError;

const BRANCHES: [&str; 9] =
    ["if", "else", "elif", "elsif", "case", "while", "loop", "try", "return"];
const REDIS: [&str; 18] = [
    "setnx",
    "setex",
    "get",
    "getset",
    "exists",
    "del",
    "incr",
    "expire",
    "hset",
    "hsetnx",
    "sadd",
    "sismember",
    "zadd",
    "xadd",
    "eval",
    "evalsha",
    "multi",
    "watch",
];
const MYSQL: [&[&str]; 4] =
    [&["on", "duplicate", "key"], &["insert", "ignore"], &["auto_increment"], &[")", "engine"]];

/// What a statement is, if it is not SQL that a trial can run.
pub fn recognise(role: Role, words: &[String]) -> Option<&'static str> {
    let first = words.first()?.as_str();
    let says = |phrase: &&[&str]| words.windows(phrase.len()).any(|found| found == *phrase);
    // SQL has a SET too. It returns no row, so a SET that is a gate, or that has NX, must be Redis.
    let sets_a_key = first == "set" && (role == Role::Gate || says(&["nx"].as_slice()));
    if BRANCHES.contains(&first) {
        Some("this handler branches, and a schema trial runs one straight line of statements")
    } else if REDIS.contains(&first) || sets_a_key {
        Some("this is a Redis command, and a schema trial runs only SQL")
    } else if MYSQL.iter().any(says) {
        Some("this is MySQL's SQL, and a schema trial runs only on SQLite and PostgreSQL")
    } else {
        None
    }
}

pub fn needs_live_trial(why: &str) -> TrialError {
    TrialError::NeedsLiveTrial(why.into())
}
