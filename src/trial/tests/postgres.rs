//! What is particular to PostgreSQL.

use super::*;

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn locks_and_isolation_levels_decide_a_check_then_act() {
    let setup = format!("{SEEN_WITHOUT_KEY}; CREATE TABLE tenants AS SELECT 1 AS id");
    for (opening, verdict) in [
        ("BEGIN ISOLATION LEVEL REPEATABLE READ", "duplicated"),
        ("BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "once"),
        ("BEGIN; SELECT pg_advisory_xact_lock(hashtext(:key))", "once"),
        ("SELECT pg_advisory_lock(:key::bigint); BEGIN", "once"),
        ("BEGIN; SET LOCAL lock_timeout = 1; SELECT FROM tenants FOR UPDATE", "once"),
        ("BEGIN; SELECT FROM tenants FOR UPDATE NOWAIT", "once"),
        // The snapshot is taken before the wait, so it misses what the winner wrote.
        ("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_advisory_xact_lock(1)", "duplicated"),
    ] {
        let handler = format!("{opening}; {CHECK}; effect; {NOTE}; COMMIT");
        expect(&server(), schema(&setup, &handler), verdict);
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_deadlock_always_ends_the_same_way() {
    let setup = format!("{SEEN_WITHOUT_KEY}; CREATE TABLE tenants AS SELECT 1 AS id");
    let upgrade = "BEGIN; SELECT FROM tenants FOR SHARE; UPDATE tenants SET id = 1";
    let draft = || schema(&setup, &format!("{upgrade}; {CHECK}; effect; {NOTE}; COMMIT"));
    assert_eq!(expect(&server(), draft(), "once"), report(&server(), draft()));

    // An effect ahead of the deadlock is repeated, which brings that schedule into the report.
    let early = format!(
        "BEGIN; SELECT FROM tenants FOR SHARE; {CHECK}; effect external;
        UPDATE tenants SET id = 1; {NOTE}; COMMIT"
    );
    let report = report(&server(), schema(&setup, &early));
    let notes: Vec<_> = report.scenarios[1].schedule.iter().flat_map(|step| &step.note).collect();
    assert!(notes.iter().any(|note| *note == "unblocked: deadlock"), "{notes:?}");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn functions_triggers_types_and_casts_work() {
    let setup = "CREATE TYPE state AS ENUM ('done');
        CREATE TABLE seen (id serial CHECK (id < 9), scope uuid, k uuid, state state,
            at timestamptz, UNIQUE (scope, k) DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $body$
            BEGIN new.state := 'done'; RETURN new; END; $body$;
        CREATE TRIGGER stamped BEFORE INSERT ON seen FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE FUNCTION claim(uuid, uuid, bigint) RETURNS void LANGUAGE sql BEGIN ATOMIC
            INSERT INTO seen (scope, k, at) VALUES ($1, $2, to_timestamp($3));
        END;";
    let handler = r"BEGIN; SELECT claim(:scope::uuid, :key::uuid, :now), $$;:x$$, E'\';',
        '{}'::jsonb ? :key, (ARRAY[n])[1:n] FROM (SELECT 1 AS n) one; effect; COMMIT";
    let replay = "SELECT state, at FROM seen WHERE scope = :scope::uuid";
    expect(&server(), schema(setup, handler).with("sql_replay", replay), "once");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn the_ledger_cannot_be_forged_unnoticed() {
    for (sql, words) in [
        ("INSERT INTO cairn.ledger VALUES ('forged')", "wrote to the ledger"),
        ("DELETE FROM cairn.ledger", "permission denied"),
        ("SELECT * FROM cairn.ledger", "permission denied"),
        ("DROP SCHEMA cairn CASCADE", "must be owner"),
        ("DO $$BEGIN RAISE '%', chr(27) || '[2J'; END$$", "[U+001B][2J"),
    ] {
        expect_invalid(&server(), schema("", &format!("{sql}; effect")), words);
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn the_deadline_cannot_be_lifted() {
    let handler = "SELECT set_config('statement_' || 'timeout', '0', false);
        DO $$BEGIN LOOP
            BEGIN PERFORM pg_sleep(1); EXCEPTION WHEN query_canceled THEN NULL; END;
        END LOOP; END$$; effect";
    expect_invalid(&server(), schema("", handler), "deadline of 5 seconds");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn emptying_the_tables_is_as_good_as_making_them_again() {
    let setup = r#"CREATE TABLE "Seen" (id serial PRIMARY KEY CHECK (id < 9), k text UNIQUE);
        CREATE TABLE notes (k text REFERENCES "Seen" (k) ON DELETE RESTRICT)"#;
    let handler =
        r#"INSERT INTO "Seen" (k) VALUES (:key); INSERT INTO notes VALUES (:key); effect"#;
    let emptied = expect(&server(), schema(setup, handler), "lost");
    assert_eq!(emptied, report(&server(), schema(&format!("{setup}; SELECT 1"), handler)));

    let seeded = "CREATE TABLE orders AS SELECT generate_series(1, 2) AS id";
    let handler = "BEGIN; gate DELETE FROM orders WHERE id = :key::bigint; effect; COMMIT";
    expect(&server(), schema(seeded, handler).without("scope"), "once");
}
