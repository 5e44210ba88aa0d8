//! What wins a gate, and how effects are counted.

use super::*;

on_both_engines!(
    a_gate_that_answers_false_has_lost,
    a_row_of_zeros_still_wins,
    each_effect_is_counted_by_itself
);

fn a_gate_that_answers_false_has_lost(engine: &Engine) {
    let exists = "EXISTS (SELECT 1 FROM seen WHERE scope = :scope AND k = :key)";
    let count = "count(*) = 0 FROM seen WHERE scope = :scope AND k = :key";
    for test in [
        format!("NOT {exists}"),
        format!("(NOT {exists}) AS fresh"),
        format!("7, NOT {exists}"),
        format!("CASE WHEN {exists} THEN false ELSE true END"),
        format!("fresh FROM (SELECT NOT {exists} AS fresh) answer"),
        format!("(SELECT {count})"),
        count.into(),
    ] {
        let handler = format!("BEGIN; gate SELECT {test}; effect; {NOTE}; COMMIT");
        let report = report(engine, schema(SEEN_WITHOUT_KEY, &handler).with("systems", "sqlite"));
        assert_eq!(scenario(&report, "repeat").failures, 0, "{test}\n{report}");
    }
    expect_invalid(engine, schema("", "gate SELECT 1 = 1, 1 = 2; effect"), "both true and false");
}

fn a_row_of_zeros_still_wins(engine: &Engine) {
    let setup = "CREATE TABLE jobs (id int, k text PRIMARY KEY, done boolean)";
    let claim = "gate INSERT INTO jobs VALUES (0, :key, false) ON CONFLICT DO NOTHING RETURNING";
    let returning = |columns| {
        let handler = format!("BEGIN; {claim} {columns}; effect; COMMIT");
        schema(setup, &handler).without("scope")
    };
    for columns in ["id", "*", "id, done"] {
        assert_eq!(expect(engine, returning(columns), "once").warnings, [""; 0], "{columns}");
    }
    expect(engine, returning("done"), "lost");
    let computed = expect(engine, returning("id * 2"), "once");
    assert!(computed.warnings[0].contains("returned 0 or NULL"), "{computed}");
}

fn each_effect_is_counted_by_itself(engine: &Engine) {
    let with = |effects| schema(SEEN, &inbox().replace("effect", effects));
    let both = expect(engine, with("effect; effect keyed; effect keyed"), "once");
    assert_eq!(both.effects, ["effect 1", "effect 2", "effect 3"]);
    expect(engine, with("effect credit; effect credit"), "duplicated");

    let report = expect(engine, with("effect credit; effect external receipt"), "duplicated");
    assert!(
        report.to_string().contains("credit happened once, receipt happened twice"),
        "{report}"
    );
    let harmful = report.failure().unwrap().schedule.iter().filter(|step| step.harm.is_some());
    let harmful: Vec<_> = harmful.map(|step| (step.worker, step.sql.as_deref())).collect();
    assert_eq!(harmful, [(crate::trial::moves::Worker::B, Some("effect external receipt"))]);

    // One happening does not make up for another that is lost.
    expect(engine, schema(SEEN, &format!("{}; effect keyed charge", inbox())), "lost");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn locks_flags_and_functions_answer_on_postgres() {
    let setup = format!(
        "{SEEN}; CREATE FUNCTION claim(s text, key text) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO seen VALUES (s, key) ON CONFLICT DO NOTHING; RETURN found; END $$"
    );
    let upsert =
        format!("{NOTE} ON CONFLICT (scope, k) DO UPDATE SET at = 0 RETURNING k, xmax = 0");
    for (gate, verdict) in [
        ("SELECT claim(:scope, :key)".into(), "once"),
        (upsert, "once"),
        (format!("SELECT pg_try_advisory_xact_lock(hashtext(:key)); {NOTE}"), "lost"),
    ] {
        expect(&server(), schema(&setup, &format!("BEGIN; gate {gate}; effect; COMMIT")), verdict);
    }
}
