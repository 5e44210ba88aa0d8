//! The runnable schemas do what their pages say, and break as their pages say.

use super::*;
use crate::record::read_file;
use crate::trial::report::Answers;

on_both_engines!(each_has_its_verdict, each_breaks_as_its_page_says);

fn edited(name: &str, from: &str, to: &str) -> Draft {
    let path = format!("{}/examples/library/runnable-{name}.md", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "{name} lacks {from}");
    let file = read_file(text.replacen(from, to, 1).as_bytes(), None).unwrap();
    file.draft
}

fn each_has_its_verdict(engine: &Engine) {
    for (name, verdict, duplicates) in [
        ("inbox", "once", Answers::Acknowledged),
        ("idempotency-keys", "once", Answers::SameResult),
        ("fenced-lease", "once", Answers::SameResult),
        ("forwarded-key", "once", Answers::SameResult),
        ("wrong-check-then-act", "duplicated", Answers::Acknowledged),
        ("wrong-record-before-effect", "lost", Answers::Acknowledged),
    ] {
        let report = expect(engine, edited(name, "", ""), verdict);
        assert_eq!(report.duplicates, duplicates, "{name}");
        assert_eq!(report.warnings, [""; 0], "{name}");
        let mut skipped = report.scenarios.iter().filter(|scenario| scenario.schedules == 0);
        assert!(skipped.all(|scenario| scenario.name == "clock edge"), "{report}");
    }
}

fn each_breaks_as_its_page_says(engine: &Engine) {
    for (name, from, to, failures) in [
        ("inbox", "effect;", "effect external;", &["crash", "race and crash"][..]),
        ("inbox", "30 * 86400", "7 * 86400", &["late retry"]),
        ("fenced-lease", "gate UPDATE", "UPDATE", &["stall"]),
        (
            "forwarded-key",
            "keyed;",
            "external;",
            &["race", "crash", "race and crash", "stall", "clock edge"],
        ),
    ] {
        let report = expect(engine, edited(name, from, to), "duplicated");
        let failed = failed_scenarios(&report);
        assert!(failures.iter().all(|it| failed.contains(it)), "{name} with {to}: {failed:?}");
        assert!(!failed.contains(&"repeat"), "{name} with {to}");
    }
}
