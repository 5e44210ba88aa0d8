//! The runnable schemas do what their pages say, and break as their pages say.

use super::*;
use crate::record::read_file;
use crate::trial::report::Answers;

on_both_engines!(
    each_has_its_verdict,
    some_edits_let_a_plain_repeat_through,
    some_edits_duplicate_only_in_trouble,
    some_edits_lose_a_message,
    a_changed_payload_gets_a_final_answer,
    a_nullable_key_is_warned_of,
);

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/library");

fn edited(name: &str, edits: &[(&str, &str)]) -> Draft {
    let mut text = std::fs::read_to_string(format!("{FOLDER}/runnable-{name}.md")).unwrap();
    for (from, to) in edits {
        assert!(text.contains(from), "{name} lacks {from}");
        text = text.replacen(from, to, 1);
    }
    read_file(text.as_bytes(), None).unwrap().draft
}

/// The short name and the text of each file that has SQL.
fn runnable() -> impl Iterator<Item = (String, String)> {
    let files = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    let read = files.map(|path| {
        let name = path.file_stem().unwrap().to_string_lossy().replace("runnable-", "");
        (name, std::fs::read_to_string(path).unwrap())
    });
    read.filter(|(_, text)| text.contains("\nsql_handler:"))
}

/// Every runnable file, so that a new one cannot go untried.
fn each_has_its_verdict(engine: &Engine) {
    let expected = [
        ("conditional-update", "once", Answers::SameResult),
        ("cron-slot", "once", Answers::Acknowledged),
        ("fenced-lease", "once", Answers::SameResult),
        ("form-token", "once", Answers::SameResult),
        ("forwarded-key", "once", Answers::SameResult),
        ("get-or-create", "once", Answers::SameResult),
        ("idempotency-keys", "once", Answers::SameResult),
        ("inbox", "once", Answers::SameResult),
        ("kafka-consumer", "once", Answers::SameResult),
        ("mail", "once", Answers::SameResult),
        ("outbox", "once", Answers::SameResult),
        ("pending-rows", "once", Answers::Acknowledged),
        ("stripe-webhook", "once", Answers::SameResult),
        ("tool-call", "once", Answers::SameResult),
        ("unique-job", "once", Answers::SameResult),
        ("wrong-check-then-act", "duplicated", Answers::Acknowledged),
        ("wrong-record-before-effect", "lost", Answers::Acknowledged),
        ("wrong-watermark", "lost", Answers::Acknowledged),
    ];
    assert_eq!(runnable().count(), expected.len());

    for (name, verdict, duplicates) in expected {
        let report = expect(engine, edited(name, &[]), verdict);
        assert_eq!(report.duplicates, duplicates, "{name}");
        assert_eq!(report.warnings, [""; 0], "{name}");
        let mut skipped = report.scenarios.iter().filter(|scenario| scenario.schedules == 0);
        let may_be_skipped = ["clock edge", "changed payload"];
        assert!(skipped.all(|scenario| may_be_skipped.contains(&scenario.name)), "{report}");
    }
}

/// Checks that the edits break the schema in these scenarios, and returns all in which they do.
#[track_caller]
fn breaks(
    engine: &Engine,
    name: &str,
    edits: &[(&str, &str)],
    verdict: &str,
    scenarios: &[&str],
) -> Vec<String> {
    let report = expect(engine, edited(name, edits), verdict);
    let failed = failed_scenarios(&report);
    assert!(scenarios.iter().all(|it| failed.contains(it)), "{name} with {edits:?}: {failed:?}");
    failed.into_iter().map(String::from).collect()
}

fn some_edits_let_a_plain_repeat_through(engine: &Engine) {
    let upsert = "(task, run_at) DO UPDATE SET started_at = :now";
    for (name, from, to) in [
        ("conditional-update", "AND state = 'pending'", ""),
        ("cron-slot", "DO NOTHING", upsert),
        ("form-token", "key_origin: sender", "key_origin: delivery"),
        ("get-or-create", "UNIQUE (tenant, email)", "UNIQUE (id, email)"),
        ("stripe-webhook", "KEY (account, session_id)", "KEY (account, event_id)"),
        ("tool-call", "key_origin: natural", "key_origin: delivery"),
    ] {
        breaks(engine, name, &[(from, to)], "duplicated", &["repeat"]);
    }
}

fn some_edits_duplicate_only_in_trouble(engine: &Engine) {
    let unkeyed = ["race", "crash", "race and crash", "stall", "clock edge"];
    for (name, from, to, scenarios) in [
        ("inbox", "effect;", "effect external;", &["crash", "race and crash"][..]),
        ("inbox", "30 * 86400", "7 * 86400", &["late retry"]),
        ("fenced-lease", "gate UPDATE", "UPDATE", &["stall"]),
        ("forwarded-key", "keyed;", "external;", &unkeyed),
        ("outbox", "keyed publish", "external publish", &["crash"]),
    ] {
        let failed = breaks(engine, name, &[(from, to)], "duplicated", scenarios);
        assert!(!failed.contains(&"repeat".into()), "{name} with {to}");
    }
    let late = ("retry_horizon: 12h", "retry_horizon: 2d");
    for name in ["forwarded-key", "tool-call"] {
        // The call is not made again once the provider may have forgotten its key.
        breaks(engine, name, &[late], "lost", &["crash"]);
        breaks(engine, name, &[late, ("23 * 3600", "99 * 3600")], "duplicated", &["crash"]);
    }
    let smtp = [("keyed mail", "external mail")];
    let failed = breaks(engine, "mail", &smtp, "duplicated", &["crash", "stall"]);
    assert!(!failed.iter().any(|it| it == "repeat" || it == "race"), "{failed:?}");
}

fn some_edits_lose_a_message(engine: &Engine) {
    let no_transaction = [("BEGIN;", ""), ("COMMIT;", "")];
    breaks(engine, "outbox", &no_transaction, "lost", &["crash"]);
    breaks(engine, "pending-rows", &no_transaction, "lost", &["crash"]);
    let watermark = [("AND next_offset = ", "AND next_offset <= ")];
    breaks(engine, "kafka-consumer", &watermark, "lost", &["out of order"]);
    let any_arguments = [("WHEN arguments_hash = :hash", "WHEN true")];
    breaks(engine, "unique-job", &any_arguments, "lost", &["changed payload"]);
    assert_eq!(breaks(engine, "wrong-watermark", &[], "lost", &[]), ["out of order"]);
}

/// A replay that finds no row passes a trial too, but tells the sender to try again for ever. Only
/// one that does find a row can be made to mistake a changed payload for a repeat.
fn a_changed_payload_gets_a_final_answer(engine: &Engine) {
    let rejecting: Vec<_> =
        runnable().filter(|(_, text)| text.contains("\non_mismatch: reject")).collect();
    assert!(!rejecting.is_empty());
    for (name, _) in rejecting {
        let any_payload = [("= :hash THEN", "IS NOT NULL THEN")];
        assert_eq!(breaks(engine, &name, &any_payload, "lost", &[]), ["changed payload"], "{name}");
    }
}

fn a_nullable_key_is_warned_of(engine: &Engine) {
    let nullable = edited("get-or-create", &[("tenant text NOT NULL", "tenant text")]);
    let warnings = expect(engine, nullable, "once").warnings;
    assert!(warnings.iter().any(|warning| warning.contains("NULL")), "{warnings:?}");
}
