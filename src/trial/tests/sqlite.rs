//! What is particular to SQLite.

use super::*;
use crate::trial::Engine::Sqlite;

#[test]
fn a_writer_waits_unless_it_has_already_read() {
    let races = |first| {
        let handler = format!("BEGIN; {first}; {NOTE}; effect external; COMMIT");
        let draft = schema(SEEN_WITHOUT_KEY, &handler);
        let race = report(&Sqlite, draft).scenarios.swap_remove(1);
        (race.failures, race.schedules)
    };
    // Whoever waits goes on to repeat the effect. Whoever is refused as busy does not.
    let (failures, schedules) = races("SELECT 1");
    assert_eq!(failures, schedules);
    let (failures, schedules) = races("SELECT * FROM seen");
    assert!(0 < failures && failures < schedules, "{failures} of {schedules}");
}

#[test]
fn triggers_and_everyday_pragmas_work_in_the_setup() {
    let setup = format!(
        "PRAGMA journal_mode = DELETE; PRAGMA busy_timeout = 60000; {SEEN};
         CREATE TABLE [audit; log] (id INTEGER PRIMARY KEY AUTOINCREMENT, kind text);
         CREATE TRIGGER audited BEFORE INSERT ON seen BEGIN
           INSERT INTO [audit; log] (kind) SELECT CASE WHEN new.at > 0 THEN 'try' END;
           SELECT 1;
         END; CREATE INDEX by_age ON seen (at)"
    );
    expect(&Sqlite, schema(&setup, &inbox()).with("sql_dialect", "sqlite"), "once");
}

#[test]
fn the_ledger_is_out_of_reach() {
    for sql in [
        "INSERT INTO cairn_ledger VALUES ('forged')",
        "DELETE FROM Cairn_Ledger",
        "SELECT count(*) FROM cairn_ledger",
        "DROP TABLE cairn_ledger",
        "ALTER TABLE cairn_ledger RENAME TO mine",
        "CREATE UNIQUE INDEX only_one ON cairn_ledger (token IS NULL)",
        "CREATE TRIGGER t AFTER INSERT ON cairn_ledger BEGIN SELECT 1; END",
        "CREATE TEMP TRIGGER t AFTER INSERT ON cairn_ledger BEGIN SELECT 1; END",
    ] {
        expect_invalid(&Sqlite, schema("", &format!("{sql}; effect")), "touches the ledger");
    }
    let decoy = "CREATE TEMP TABLE cairn_ledger (token); effect";
    expect(&Sqlite, schema("", decoy), "duplicated");
}

#[test]
fn time_and_space_are_capped() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    for (sql, words) in [
        (format!("{endless} SELECT count(*) FROM n"), "a statement was stopped"),
        (format!("CREATE TABLE big AS {endless} SELECT zeroblob(99999) FROM n"), "16 MiB"),
        ("SELECT zeroblob(1000000000)".into(), "128 KiB"),
        ("PRAGMA max_page_count = 1000000000".into(), "may not use this PRAGMA"),
        ("PRAGMA writable_schema = ON".into(), "may not use this PRAGMA"),
    ] {
        expect_invalid(&Sqlite, schema("", &format!("{sql}; effect")), words);
    }
}

#[test]
fn a_cancelled_trial_has_no_verdict() {
    let design = Design::from_record(&schema(SEEN, &inbox()).normalise().unwrap()).unwrap();
    assert!(matches!(run(&design, &Sqlite, &AtomicBool::new(true)), Err(TrialError::Cancelled)));
}
