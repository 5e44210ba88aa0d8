//! Every clock follows the trial's, or there is no verdict.

use super::*;

on_both_engines!(
    an_undeclared_lease_is_found_whatever_its_length,
    a_retry_crosses_the_hour_and_the_day,
    a_purge_may_be_what_frees_a_claim
);

/// Keeps a key while `recent`, which compares the column `at` with a minute ago.
fn assert_window_closes(engine: &Engine, dialect: &str, setup: &str, recent: &str) {
    let handler = format!(
        "BEGIN; DELETE FROM marks WHERE NOT ({recent}); gate INSERT INTO marks (k) VALUES (:key);
        effect; COMMIT"
    );
    let draft = || schema(setup, &handler).with("sql_dialect", dialect).without("scope");
    expect(engine, draft().with("retry_horizon", "20s"), "once");
    expect(engine, draft().with("retry_horizon", "2m"), "duplicated");
}

#[test]
fn sqlite_tells_the_trials_time() {
    for (default, recent) in [
        ("CURRENT_TIMESTAMP", "at > datetime('now', '-1 minute')"),
        ("(datetime())", "unixepoch(CURRENT_DATE || ' ' || CURRENT_TIME) - unixepoch(at) < 60"),
        ("(unixepoch('subsec'))", "at > CAST(strftime('%s') AS int) - 60"),
        ("(julianday('NOW'))", "(julianday('n' || 'ow') - at) * 86400 < 60"),
        ("(date() || ' ' || time())", "timediff('now', at) < '+0000-00-00 00:01'"),
    ] {
        let setup = format!(
            "CREATE TABLE marks (k text PRIMARY KEY, at DEFAULT {default});
             CREATE INDEX by_day ON marks (date(at))"
        );
        assert_window_closes(&Engine::Sqlite, "sqlite", &setup, recent);
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn postgres_tells_the_trials_time() {
    let functions = "CREATE FUNCTION ago() RETURNS timestamptz LANGUAGE plpgsql
            AS $f$ BEGIN RETURN pg_catalog.now() - interval '1 minute'; END $f$;
        CREATE FUNCTION quoted() RETURNS timestamptz LANGUAGE sql
            AS 'SELECT CURRENT_TIMESTAMP - interval ''1 minute'''";
    for (default, recent) in [
        ("now()", "at > ago()"),
        ("CURRENT_TIMESTAMP(3)", "at > quoted()"),
        ("clock_timestamp ()", "statement_timestamp() - at < '1 minute'"),
        ("LOCALTIMESTAMP", "CURRENT_DATE + LOCALTIME - at < '1 minute'"),
        ("transaction_timestamp()", "age(timeofday()::timestamptz, at) < '1 minute'"),
    ] {
        let table =
            format!("CREATE TABLE marks (k text PRIMARY KEY, at timestamptz DEFAULT {default})");
        assert_window_closes(&server(), "postgresql", &format!("{table}; {functions}"), recent);
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn now_stands_still_in_a_transaction_and_differs_between_two() {
    let setup = "CREATE TABLE marks (k text PRIMARY KEY, at timestamptz DEFAULT now())";
    let handler = "BEGIN; INSERT INTO marks VALUES (:key) ON CONFLICT DO NOTHING;
        gate SELECT at = now() FROM marks WHERE k = :key; effect; COMMIT";
    expect(&server(), schema(setup, handler).without("scope"), "once");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_clock_that_cannot_be_moved_gives_no_verdict() {
    for sql in [
        "SELECT 'now'::timestamptz",
        "SELECT date 'Today'",
        "SELECT xact_start FROM pg_stat_activity",
        "DO $$BEGIN EXECUTE 'SELECT now()'; END$$",
    ] {
        expect_invalid(
            &server(),
            schema("", &format!("{sql}; effect keyed")),
            "cannot move the clock",
        );
    }
}

fn leased(seconds: u32, finish: &str) -> Draft {
    let handler = format!(
        "gate INSERT INTO seen VALUES (:scope, :key, :attempt, :now) ON CONFLICT (scope, k)
            DO UPDATE SET at = :now, result = :attempt WHERE seen.result <> 'done' AND seen.at < :now - {seconds};
        BEGIN; {finish} UPDATE seen SET result = 'done' WHERE scope = :scope AND k = :key AND result = :attempt;
        effect; COMMIT"
    );
    let replay = "SELECT 1 FROM seen WHERE scope = :scope AND k = :key AND result = 'done'";
    schema(SEEN, &handler).with("sql_replay", replay)
}

fn an_undeclared_lease_is_found_whatever_its_length(engine: &Engine) {
    for seconds in [300, 2 * 86_400] {
        assert_eq!(
            expect(engine, leased(seconds, ""), "duplicated").failure().unwrap().name,
            "stall"
        );
        expect(engine, leased(seconds, "gate"), "once");
    }
    // The sender gives up before the claim lapses.
    expect(engine, leased(7_200, "gate").with("retry_horizon", "1h"), "stuck");
}

fn a_retry_crosses_the_hour_and_the_day(engine: &Engine) {
    let setup = "CREATE TABLE slots (k text, slot bigint, PRIMARY KEY (k, slot))";
    for length in [3_600, 86_400, 7 * 86_400] {
        let handler =
            format!("BEGIN; gate INSERT INTO slots VALUES (:key, :now / {length}); effect; COMMIT");
        let draft = schema(setup, &handler).with("retry_horizon", "10m").without("scope");
        assert_eq!(failed_scenarios(&expect(engine, draft, "duplicated")), ["clock edge"]);
    }
}

fn a_purge_may_be_what_frees_a_claim(engine: &Engine) {
    let reaper = "DELETE FROM seen WHERE result <> 'done' AND at < :now - 600";
    expect(engine, leased(999_999_999, "").with("sql_purge", reaper), "duplicated");
    expect(engine, leased(999_999_999, "gate").with("sql_purge", reaper), "once");
}
