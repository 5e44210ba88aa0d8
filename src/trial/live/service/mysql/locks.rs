//! Asks MySQL whom a session waits for. Where it cannot say, the scheduler falls back on silence.

use std::sync::LazyLock;

use regex::Regex;

use super::client::Client;
use crate::trial::live::service::ServiceError;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::sql::statement::pattern;

/// The lines that begin a transaction's entry in InnoDB's report, if it has asked for any lock.
static TRANSACTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \n---TRANSACTION\ [^\n]*\n (?:mysql\ tables[^\n]*\n)?
        (LOCK\ WAIT\ |)[1-9]\d*\ lock\ struct[^\n]*\n (?:MySQL|MariaDB)\ thread\ id\ (\d+)",
    )
});

/// Whether it waits for a lock from `GET_LOCK` or `LOCK TABLES`. A user may see its own sessions.
pub fn waits_for_named_lock(client: &Client, session: u32) -> Result<bool, ServiceError> {
    let sql = format!("SELECT state FROM information_schema.processlist WHERE id = {session}");
    let state = client.rows(&sql)?.concat().concat();
    Ok(state == "User lock" || state.starts_with("Waiting for table"))
}

/// If it waits for a row, the other sessions that have locks. This needs the PROCESS privilege.
///
/// MariaDB's tables of lock waits would say which of them it is, but they are not brought up to date
/// while they are read more often than ten times a second.
pub fn row_blockers(client: &Client, session: u32) -> Result<Vec<u32>, ServiceError> {
    match client.rows("SHOW ENGINE INNODB STATUS") {
        Ok(report) => Ok(blockers_in(&report.concat().concat(), session)),
        Err(ServiceError::Refused(_)) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

fn blockers_in(report: &str, session: u32) -> Vec<u32> {
    let transactions = TRANSACTION.captures_iter(report);
    let (own, others): (Vec<(u32, bool)>, Vec<_>) = transactions
        .filter_map(|found| Some((found[2].parse().ok()?, !found[1].is_empty())))
        .partition(|(id, _)| *id == session);
    let waits = own.iter().any(|(_, waits)| *waits);
    others.into_iter().map(|(id, _)| id).filter(|_| waits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_present_wait_counts() {
        let report = "LATEST DETECTED DEADLOCK\n*** (1) TRANSACTION:\nTRANSACTION 20, ACTIVE 1 sec\n\
            LOCK WAIT 2 lock struct(s), heap size 1128\nMariaDB thread id 7, OS thread handle 1\n\
            ---TRANSACTION 31, ACTIVE 0 sec inserting\nmysql tables in use 1, locked 1\n\
            LOCK WAIT 2 lock struct(s), heap size 1128\nMariaDB thread id 8, OS thread handle 2\n\
            ---TRANSACTION 30, ACTIVE 2 sec\n2 lock struct(s), heap size 1128\nMariaDB thread id 7, OS\n\
            ---TRANSACTION (0x7f), ACTIVE 9 sec\n0 lock struct(s), heap size 1128\nMariaDB thread id 9, OS\n";
        assert_eq!([7, 8, 9].map(|id| blockers_in(report, id)), [vec![], vec![7], vec![]]);
    }
}
