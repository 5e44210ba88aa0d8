//! What a schema's fields say is used, and tried.

use super::*;

on_both_engines!(a_changed_payload_is_treated_as_declared);

#[test]
fn a_provider_forgets_keys_after_the_retention() {
    let forwarded =
        || schema("", "effect keyed").with("gate", "downstream").with("retention", "1d");
    expect(&Engine::Sqlite, forwarded().with("retry_horizon", "12h"), "once");
    expect(&Engine::Sqlite, forwarded().with("retry_horizon", "25h"), "duplicated");
    let open_ended = expect(&Engine::Sqlite, forwarded(), "once");
    assert!(open_ended.warnings[0].contains("Declare retry_horizon"), "{open_ended}");
}

#[test]
fn a_key_minted_for_each_delivery_stops_nothing() {
    for handler in ["effect keyed".into(), inbox()] {
        expect(
            &Engine::Sqlite,
            schema(SEEN, &handler).with("key_origin", "delivery"),
            "duplicated",
        );
    }
}

fn a_changed_payload_is_treated_as_declared(engine: &Engine) {
    let stored = "SELECT result FROM seen WHERE scope = :scope AND k = :key";
    let hashed = inbox().replace(":attempt", ":hash");
    let replaced =
        format!("UPDATE seen SET result = :hash WHERE scope = :scope AND k = :key; {hashed}");
    for (declared, handler, replay, verdict) in [
        ("reject", &hashed, format!("{stored} AND result = :hash"), "once"),
        ("reject", &hashed, stored.replace("result", "result = :hash"), "once"),
        ("reject", &hashed, stored.into(), "lost"),
        ("reject", &hashed, String::new(), "lost"),
        ("ignore", &hashed, stored.into(), "once"),
        ("ignore", &inbox().replace(":key", ":key || :hash"), String::new(), "duplicated"),
        ("overwrite", &replaced, String::new(), "once"),
        ("overwrite", &hashed, String::new(), "lost"),
    ] {
        let draft = schema(SEEN, handler).with("sql_replay", replay).with("on_mismatch", declared);
        let report = expect(engine, draft, verdict);
        assert!(
            failed_scenarios(&report).iter().all(|name| *name == "changed payload"),
            "{report}"
        );
    }
    let provider =
        schema("", "effect keyed").with("gate", "downstream").with("on_mismatch", "reject");
    expect(engine, provider, "once");
}
