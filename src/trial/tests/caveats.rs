//! A pass says what it depends on, and what a trial cannot run gets no verdict.

use super::*;
use crate::trial::Engine::Sqlite;

on_both_engines!(
    a_nullable_column_in_a_unique_key_is_named,
    a_key_that_ignores_case_is_noticed,
    keys_that_are_forgotten_or_cut_short_are_noticed,
    recovery_points_are_not_judged,
    a_scope_that_is_used_is_tried_though_it_is_not_declared,
    a_schema_for_another_store_gets_no_pass
);

const ORDERS: &str = "CREATE TABLE orders (id bigint PRIMARY KEY, state text);
    INSERT INTO orders VALUES (1, 'new'), (2, 'new')";
const OWN_ORDER: &str = "WHERE id = CAST(:key AS bigint)";

/// Handlers that pass on SQLite, and whether they fail on PostgreSQL.
fn single_writer_cases() -> Vec<(Draft, bool)> {
    let absent = "WHERE NOT EXISTS (SELECT 1 FROM seen WHERE scope = :scope AND k = :key)";
    let guarded = format!("gate INSERT INTO seen (scope, k) SELECT :scope, :key {absent}");
    let is_new = format!("gate SELECT 1 FROM orders {OWN_ORDER} AND state = 'new'");
    let finish = format!("UPDATE orders SET state = 'paid' {OWN_ORDER}");
    let counted = "gate SELECT count(*) = 1 FROM seen WHERE scope = :scope AND k = :key";
    let cases = [
        (SEEN_WITHOUT_KEY, format!("{CHECK}; effect; {NOTE}"), true),
        (SEEN_WITHOUT_KEY, format!("{guarded}; effect"), true),
        (SEEN_WITHOUT_KEY, format!("{NOTE}; {counted}; effect"), true),
        (SEEN, format!("{CHECK}; effect; {NOTE} ON CONFLICT DO NOTHING"), true),
        (SEEN, format!("{CHECK}; effect; {NOTE}"), false),
        (SEEN, format!("{guarded}; effect"), false),
        (SEEN_WITHOUT_KEY, format!("{CHECK}; effect keyed; {NOTE}"), false),
        (ORDERS, format!("{is_new}; effect; {finish}"), true),
        (ORDERS, format!("{is_new}; effect; gate {finish} AND state = 'new'"), false),
        (
            ORDERS,
            format!("UPDATE orders SET id = id {OWN_ORDER}; {is_new}; effect; {finish}"),
            false,
        ),
    ];
    let draft = |setup, body| schema(setup, &format!("BEGIN; {body}; COMMIT")).without("scope");
    cases.into_iter().map(|(setup, body, fails)| (draft(setup, body), fails)).collect()
}

#[test]
fn a_pass_that_rests_on_one_writer_is_given_only_to_a_schema_for_sqlite() {
    for (draft, fails_on_postgres) in single_writer_cases() {
        let tried = try_on(&Sqlite, draft.clone());
        assert_eq!(matches!(tried, Err(TrialError::WrongEngine)), fails_on_postgres, "{draft:?}");
        let report = expect(&Sqlite, draft.clone().with("systems", "sqlite"), "once");
        assert_eq!(report.rests_on_single_writer, fails_on_postgres, "{draft:?}");
        let record = report.record("ab".repeat(32).parse().unwrap()).unwrap();
        for text in [Some(report.headline().as_str()), record.get("body"), record.get("warning")] {
            let warns = text.is_some_and(|it| it.starts_with("This pass may rest on SQLite's"));
            assert_eq!(warns, fails_on_postgres, "{text:?}");
        }
    }
}

#[test]
fn a_schema_is_for_sqlite_if_it_says_so_and_names_no_other_sql_database() {
    for (fields, is_for_sqlite) in [
        (&[("sql_dialect", "sqlite")][..], true),
        (&[("store", "A table in SQLite")], true),
        (&[("systems", "redis, sqlite")], true),
        (&[("sql_dialect", "portable")], false),
        (&[("store", "A table in Postgres")], false),
        (&[("systems", "postgresql, sqlite")], false),
        (&[("systems", "mysql, sqlite")], false),
        (&[("sql_dialect", "sqlite"), ("store", "PostgreSQL")], false),
    ] {
        let racy = schema(SEEN_WITHOUT_KEY, &format!("BEGIN; {CHECK}; effect; {NOTE}; COMMIT"));
        let draft = fields.iter().fold(racy, |draft, (field, text)| draft.with(field, *text));
        match try_on(&Sqlite, draft) {
            Ok(report) => assert!(is_for_sqlite && report.rests_on_single_writer, "{fields:?}"),
            Err(error) => assert!(
                !is_for_sqlite && matches!(error, TrialError::WrongEngine),
                "{fields:?}: {error}"
            ),
        }
    }
}

fn a_scope_that_is_used_is_tried_though_it_is_not_declared(engine: &Engine) {
    let undeclared = |setup: &str, handler: &str| schema(setup, handler).without("scope");
    let sound = expect(engine, undeclared(SEEN, &inbox()), "once");
    assert_eq!(scenario(&sound, "scope").schedules, 1);

    let by_key_alone = SEEN.replace("KEY (scope, k)", "KEY (k)");
    let lost = expect(engine, undeclared(&by_key_alone, &inbox()), "lost");
    assert_eq!(failed_scenarios(&lost), ["scope", "after others"]);
    assert!(lost.advice[0].contains("make :scope part of the key"), "{lost}");

    let only_quoted = undeclared(&by_key_alone, &inbox().replace(":scope", "':scope'"));
    assert_eq!(scenario(&expect(engine, only_quoted.clone(), "once"), "scope").verdict, None);
    let replay = "SELECT 1 FROM seen WHERE k = :key AND :scope <> ''";
    expect(engine, only_quoted.with("sql_replay", replay), "lost");
}

fn a_schema_for_another_store_gets_no_pass(engine: &Engine) {
    let draft = schema(SEEN, &inbox()).with("store", "A table in MySQL");
    let refused = try_on(engine, draft).unwrap_err().to_string();
    assert!(refused.contains("names mysql") && refused.contains("live trial"), "{refused}");
    expect(engine, schema(SEEN, &inbox()).with("systems", "redis, postgresql"), "once");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn postgres_agrees_on_which_passes_rest_on_one_writer() {
    for (draft, fails) in single_writer_cases() {
        expect(&server(), draft, if fails { "duplicated" } else { "once" });
    }
}

fn a_nullable_column_in_a_unique_key_is_named(engine: &Engine) {
    let warnings = |more| {
        let setup = format!(
            "CREATE TABLE seen (scope text, k text NOT NULL, result text, at bigint, UNIQUE (scope, k)); {more}"
        );
        expect(engine, schema(&setup, &inbox()), "once").warnings
    };
    assert!(warnings("")[0].contains("may be NULL (seen.scope)"));
    assert_eq!(warnings("CREATE UNIQUE INDEX unscoped ON seen (k) WHERE scope IS NULL"), [""; 0]);
}

fn a_key_that_ignores_case_is_noticed(engine: &Engine) {
    let mut drafts = vec![schema(SEEN, &inbox().replace(":key", "lower(:key)"))];
    if matches!(engine, Sqlite) {
        drafts.push(schema(&SEEN.replace("k text", "k text COLLATE NOCASE"), &inbox()));
    }
    for draft in drafts {
        let report = expect(engine, draft, "once");
        assert!(report.warnings[0].contains("letter case"), "{report}");
        assert!(report.headline().contains("once, with a warning"), "{report}");
    }
}

fn keys_that_are_forgotten_or_cut_short_are_noticed(engine: &Engine) {
    let setup = "CREATE TABLE w (slot bigint PRIMARY KEY, k text, previous text, at bigint)";
    let number = "CAST(:key AS bigint)";
    let upsert = "ON CONFLICT (slot) DO UPDATE SET k = :key, previous = w.k, at = :now WHERE";
    for (gate, words) in [
        (format!("({number}, :key, '', :now)"), ""),
        (format!("({number} % 1024, :key, '', :now) {upsert} w.k <> :key"), "traffic is light"),
        (format!("(1, :key, '', :now) {upsert} :key NOT IN (w.k, w.previous)"), "traffic is light"),
        (
            format!("({number}, :key, '', :now); DELETE FROM w WHERE slot < {number} - 100"),
            "traffic is light",
        ),
        (format!("({number}, :key, '', :now) {upsert} w.at < :now - 7 * 86400"), "Keys expire"),
    ] {
        let handler = format!("BEGIN; gate INSERT INTO w VALUES {gate}; effect; COMMIT");
        let warnings = expect(engine, schema(setup, &handler).without("scope"), "once").warnings;
        assert_eq!(warnings.len(), usize::from(!words.is_empty()), "{gate}: {warnings:?}");
        assert!(warnings.concat().contains(words), "{gate}: {warnings:?}");
    }
    let tail = expect(engine, schema(SEEN, &inbox().replace(":key", "substr(:key, 25)")), "once");
    assert!(tail.warnings[0].contains("Store the whole key"), "{tail}");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn what_the_sql_gives_away_is_no_clean_pass() {
    let locked_check = format!("{CHECK} AND pg_try_advisory_xact_lock(hashtext(:key))");
    let replay = "SELECT 1 FROM seen WHERE scope = :scope AND k = :key";
    let in_one_statement = format!("BEGIN; {locked_check}; effect; {NOTE}; COMMIT");
    for (draft, words) in [
        (
            schema(SEEN_WITHOUT_KEY, &in_one_statement).with("sql_replay", replay),
            "inside one statement",
        ),
        (schema(&SEEN.replace("TABLE", "UNLOGGED TABLE"), &inbox()), "unlogged"),
        (schema(&format!("{SEEN}; ALTER TABLE seen SET UNLOGGED"), &inbox()), "unlogged"),
    ] {
        expect_invalid(&server(), draft, words);
    }
    let hashed = schema(SEEN, &inbox().replace(":key", "hashtext(:key)"));
    let report = expect(&server(), hashed, "once");
    assert!(report.warnings[0].contains("32-bit hash"), "{report}");
}

fn recovery_points_are_not_judged(engine: &Engine) {
    let phase = |from, to| {
        format!("gate UPDATE orders SET state = '{to}' {OWN_ORDER} AND state = '{from}'")
    };
    let replay = format!("SELECT 1 FROM orders {OWN_ORDER} AND state = 'paid'");
    let draft =
        |handler: String| schema(ORDERS, &handler).with("sql_replay", &replay).without("scope");
    let (first, second) = (phase("new", "begun"), phase("begun", "paid"));
    let phases =
        format!("BEGIN; {first}; effect ride; COMMIT; BEGIN; {second}; effect charge; COMMIT");
    let refused = try_on(engine, draft(phases)).unwrap_err().to_string();
    assert!(refused.contains("recovery points") && refused.contains("live trial"), "{refused}");
    // A claim that never lapses is not one of them.
    expect(engine, draft(format!("{first}; BEGIN; {second}; effect; COMMIT")), "stuck");
}

#[test]
fn what_is_not_our_sql_is_sent_to_a_live_trial() {
    for (dialect, handler, words) in [
        ("mysql", "gate INSERT INTO `t` VALUES (?); effect", "sql_dialect is mysql"),
        ("other", "it's pseudocode", "sql_dialect is other"),
        ("portable", "gate INSERT IGNORE INTO t VALUES (:key); effect", "MySQL"),
        ("portable", "gate SET seen::key 1 NX EX 60; effect", "Redis"),
        ("portable", "IF NOT found THEN effect; END IF", "branches"),
    ] {
        let refused = try_on(&Sqlite, schema("", handler).with("sql_dialect", dialect));
        let refused = refused.unwrap_err().to_string();
        assert!(refused.contains(words) && refused.contains("cairn trial --init"), "{refused}");
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_loser_that_skips_a_locked_row_is_advised_to_replay() {
    let handler = format!(
        "BEGIN; gate SELECT id FROM orders {OWN_ORDER} AND state = 'new' FOR UPDATE SKIP LOCKED;
        effect; UPDATE orders SET state = 'paid' {OWN_ORDER}; COMMIT"
    );
    let draft = schema(ORDERS, &handler).without("scope");
    assert!(expect(&server(), draft.clone(), "lost").advice[0].contains("sql_replay"));
    let replay = format!("SELECT 1 FROM orders {OWN_ORDER} AND state = 'paid'");
    expect(&server(), draft.with("sql_replay", replay), "once");
}
