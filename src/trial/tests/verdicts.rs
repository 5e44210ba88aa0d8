//! What holds on either engine.

use std::collections::HashMap;

use super::*;
use crate::trial::report::Answers;

on_both_engines!(
    known_designs_get_their_verdicts,
    a_short_retention_is_caught_by_the_late_retry,
    a_late_retry_that_could_not_expire_a_key_says_so,
    another_key_must_have_its_own_effect,
    a_claim_that_never_lapses_is_stuck,
    every_interleaving_is_played,
    a_result_that_is_made_afresh_is_noticed,
    savepoints_ctes_and_returning_work,
    awkward_text_reads_like_clean_text,
    rows_from_the_setup_are_there_in_every_schedule,
    sql_that_breaks_the_contract_has_no_verdict,
);

fn known_designs_get_their_verdicts(engine: &Engine) {
    #[derive(serde::Deserialize)]
    struct Case {
        record: Draft,
        verdict: HashMap<String, String>,
    }
    let name = if matches!(engine, Engine::Sqlite) { "sqlite" } else { "postgresql" };
    for case in serde_json::from_str::<Vec<Case>>(include_str!("designs.json")).unwrap() {
        match case.verdict.get(name) {
            Some(verdict) if verdict == "none" => {
                assert!(matches!(try_on(engine, case.record), Err(TrialError::WrongEngine)));
            }
            Some(verdict) => drop(expect(engine, case.record, verdict)),
            None => assert!(matches!(try_on(engine, case.record), Err(TrialError::NeedsPostgres))),
        }
    }
}

fn a_short_retention_is_caught_by_the_late_retry(engine: &Engine) {
    let purged = |horizon| {
        schema(SEEN, &inbox())
            .with("sql_purge", "DELETE FROM seen WHERE at < :now - 86400")
            .with("retry_horizon", horizon)
    };
    expect(engine, purged("1d"), "once");
    for horizon in ["86401s", "forever"] {
        let report = expect(engine, purged(horizon), "duplicated");
        assert!(failed_scenarios(&report).contains(&"late retry"), "{report}");
    }
    let expiring = format!("DELETE FROM seen WHERE at < :now - 86400; {}", inbox());
    let expiring = schema(SEEN, &expiring).with("retention", "1d").with("retry_horizon", "4d");
    assert!(failed_scenarios(&report(engine, expiring)).contains(&"late retry"));
}

fn a_late_retry_that_could_not_expire_a_key_says_so(engine: &Engine) {
    let short = || schema(SEEN, &inbox()).with("retention", "1h").with("retry_horizon", "3d");
    for draft in [short(), short().with("sql_purge", "DELETE FROM seen WHERE at < 0")] {
        expect_invalid(engine, draft, "forgot no key");
    }
    expect(engine, short().with("sql_purge", "DELETE FROM seen"), "duplicated");
}

fn another_key_must_have_its_own_effect(engine: &Engine) {
    let gated_on = |column| schema(SEEN, &inbox().replace(":key", column));
    for column in [":scope", ":hash"] {
        assert_eq!(expect(engine, gated_on(column), "lost").failure().unwrap().name, "another key");
    }
    expect(engine, gated_on(":hash").with("key_origin", "content"), "once");

    let setup = "CREATE TABLE marks (scope text PRIMARY KEY, k text)";
    let sequence = "BEGIN; gate INSERT INTO marks VALUES (:scope, :key)
        ON CONFLICT (scope) DO UPDATE SET k = :key WHERE marks.k < :key; effect; COMMIT";
    assert_eq!(
        failed_scenarios(&expect(engine, schema(setup, sequence), "lost")),
        ["out of order"]
    );
    let last_seen = schema(setup, &sequence.replace("<", "<>"));
    assert_eq!(failed_scenarios(&expect(engine, last_seen, "duplicated")), ["after others"]);

    // A sequence that waits for what is missing is sound.
    let setup = "CREATE TABLE mark AS SELECT CAST(0 AS bigint) AS top";
    let next = "BEGIN; gate UPDATE mark SET top = top + 1 WHERE top + 1 = CAST(:key AS bigint);
        effect; COMMIT";
    let replay = "SELECT 1 FROM mark WHERE top >= CAST(:key AS bigint)";
    expect(engine, schema(setup, next).with("sql_replay", replay).without("scope"), "once");
}

fn a_claim_that_never_lapses_is_stuck(engine: &Engine) {
    let handler = "gate INSERT INTO seen VALUES (:scope, :key, NULL, :now);
        BEGIN; effect; UPDATE seen SET result = 'done' WHERE scope = :scope; COMMIT";
    let replay = "SELECT result FROM seen WHERE scope = :scope AND result IS NOT NULL";
    let report = expect(engine, schema(SEEN, handler).with("sql_replay", replay), "stuck");
    assert_eq!(report.to_string().matches("later)").count(), 3, "{report}");
}

fn every_interleaving_is_played(engine: &Engine) {
    // Half of the 8-choose-4 ways to merge two runs of four steps: those in which A goes first.
    let report = expect(engine, schema("", "SELECT 1; SELECT 2; SELECT 3; effect keyed"), "once");
    let played: Vec<_> = report.scenarios.iter().map(|scenario| scenario.schedules).collect();
    assert_eq!(played, [2, 35, 4, 16, 4, 1, 1, 1, 4, 2, 0, 0]);
}

fn a_result_that_is_made_afresh_is_noticed(engine: &Engine) {
    let report = report(engine, schema(SEEN, &inbox()).with("sql_replay", "SELECT :attempt"));
    assert_eq!(report.duplicates, Answers::DifferentResults);
}

fn savepoints_ctes_and_returning_work(engine: &Engine) {
    let claim = "gate WITH new AS (SELECT :scope AS s, :key AS k WHERE :hash IS NOT NULL)
        INSERT INTO seen SELECT s, k, :key || :key, :now FROM new WHERE true
        ON CONFLICT DO NOTHING RETURNING k";
    let undone = format!("BEGIN; {claim}; SAVEPOINT s; effect; ROLLBACK TO s");
    expect(engine, schema(SEEN, &format!("{undone}; effect; COMMIT")), "once");
    expect(engine, schema(SEEN, &format!("{undone}; COMMIT")), "lost");
}

fn awkward_text_reads_like_clean_text(engine: &Engine) {
    let awkward = format!(
        "-- don't; effect;\r\nbegin;;\r\n/* é; :nope */ GATE\t{}\r\n;\r\n\
         SELECT 'é''; :nope' AS \"a;:b\";Effect -- here;\r\n;commit; -- done",
        CLAIM.trim_start_matches("gate ")
    );
    let clean = format!("BEGIN; {CLAIM}; SELECT 1; effect; COMMIT");
    assert_eq!(
        expect(engine, schema(SEEN, &awkward), "once"),
        report(engine, schema(SEEN, &clean))
    );
}

fn rows_from_the_setup_are_there_in_every_schedule(engine: &Engine) {
    let setup = "CREATE TABLE orders (id bigint, state text);
        INSERT INTO orders VALUES (1, 'new'), (2, 'new')";
    let handler = "BEGIN; gate UPDATE orders SET state = 'paid'
        WHERE id = CAST(:key AS bigint) AND state = 'new'; effect; COMMIT";
    expect(engine, schema(setup, handler).without("scope"), "once");
}

fn sql_that_breaks_the_contract_has_no_verdict(engine: &Engine) {
    let too_long = "effect;".repeat(33);
    for (handler, words) in [
        ("SELECT 1;\nSELEKT 2; effect", "in sql_handler, line 2: SELEKT 2"),
        ("SELECT * FROM missing; effect", "missing"),
        ("SELECT 'open; effect", "Unterminated string"),
        ("SELECT :tenant; effect", ":tenant is not a parameter"),
        ("SELECT $1; effect", "$1 is not a parameter"),
        ("SELECT 1 WHERE 'a' IN (?, ?); effect", "? is not a parameter: use :scope"),
        ("SELECT 1 FROM seen WHERE k=? AND true; effect", "? is not a parameter"),
        ("SELECT 1 FROM seen WHERE k = %s; effect", "%s is not a parameter"),
        ("SELECT 1 FROM seen WHERE k=%(key)s; effect", "%(key)s is not a parameter"),
        ("SELECT 1 FROM seen WHERE k = @key; effect", "@key is not a parameter"),
        ("SELECT 1 FROM seen WHERE k = {key}; effect", "{key} is not a parameter"),
        ("effect extrenal", "too like `external`"),
        ("effect one two", "with its `;`"),
        ("SELECT 1", "no effect"),
        ("effect\nCOMMIT", "with its `;`"),
        ("gate; effect", "`gate` goes in front"),
        ("BEGIN; effect", "left open"),
        (&too_long, "at most 32"),
    ] {
        expect_invalid(engine, schema(SEEN, handler), words);
    }
    expect_invalid(engine, schema(&format!("BEGIN; {SEEN}"), &inbox()), "left open");
    expect_invalid(engine, schema(SEEN, &inbox()).with("sql_replay", "effect"), "sql_handler only");
}
