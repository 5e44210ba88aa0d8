//! The rules. A rule gives `cannot-tell` if its field is absent, or holds a word that this release
//! does not know. The exception is `scope`, which warns if it is absent.

use super::Finding;
use super::Outcome::{self, CannotTell, Fail, Pass, Warn};
use crate::record::visible::shorten;
use crate::record::{Record, Span};

pub const ALL: [fn(&Record) -> Finding; 9] =
    [key_origin, scope, gate, atomicity, retention, duplicate, in_flight, mismatch, protects];

fn finding(
    rule: &'static str,
    question: &'static str,
    cause: &'static str,
    (outcome, why): (Outcome, impl Into<String>),
) -> Finding {
    Finding { rule, question, outcome, why: why.into(), cause }
}

/// A `cannot-tell` finding if the schema has a field or a word from a later release, so that its
/// review cannot be a pass.
pub fn understood(schema: &Record) -> Option<Finding> {
    let unknown = schema
        .unknown_fields()
        .map(|field| shorten(field, 40))
        .take(5)
        .collect::<Vec<_>>()
        .join(", ");
    let why = format!("This release does not know the field or its word: {unknown}.");
    (!unknown.is_empty())
        .then(|| finding("understood", "Is all of it understood?", "other", (CannotTell, why)))
}

fn key_origin(schema: &Record) -> Finding {
    let verdict = match schema.choice("key_origin") {
        Some("delivery") => (
            Fail,
            "A key minted at delivery is new on every retry, so no duplicate is ever recognised.",
        ),
        Some("content") => (
            Warn,
            "A key from content changes if a retry differs by a timestamp, and merges two requests that happen to be alike.",
        ),
        Some(_) => (Pass, "The key exists before the first attempt, so every retry carries it."),
        None => (CannotTell, "The schema does not say who makes the key."),
    };
    finding("key-origin", "Does a retry carry the same key?", "unstable-key", verdict)
}

fn scope(schema: &Record) -> Finding {
    let verdict = match schema.get("scope") {
        Some(_) => (Pass, "The schema says within what a key is unique."),
        None => {
            (Warn, "No scope is declared, so one sender's key could suppress another's message.")
        }
    };
    finding("scope", "Are senders' keys kept apart?", "key-collision", verdict)
}

fn gate(schema: &Record) -> Finding {
    let verdict = match schema.choice("gate") {
        Some("check-then-act") => {
            (Fail, "Two workers can both pass the check before either writes the key.")
        }
        Some("none") => (Fail, "Nothing stops a second copy."),
        Some(_) => (Pass, "One atomic step decides which copy goes ahead."),
        None => (CannotTell, "The schema does not say what stops a second copy."),
    };
    finding("gate", "Can only one of two racing copies win?", "check-then-act", verdict)
}

fn atomicity(schema: &Record) -> Finding {
    let leased = matches!(schema.span("lease"), Some(Span::Seconds(_)));
    let (cause, verdict) = match schema.choice("atomicity") {
        Some("record-after") => (
            "effect-before-record",
            (Fail, "A crash after the effect leaves no key, so the retry does it again."),
        ),
        Some("record-before") if leased => (
            "lease-expiry",
            (Pass, "A crashed worker's claim lapses, so a retry can finish the work."),
        ),
        Some("record-before") => (
            "record-before-effect",
            (
                Fail,
                "A crash after the key is stored blocks every retry, and no lease ever frees it.",
            ),
        ),
        Some(_) => {
            ("effect-before-record", (Pass, "The key and the effect cannot be parted by a crash."))
        }
        None => (
            "effect-before-record",
            (CannotTell, "The schema does not say how the key and the effect are tied together."),
        ),
    };
    finding("atomicity", "Does it survive a crash halfway?", cause, verdict)
}

fn retention(schema: &Record) -> Finding {
    let verdict = match (schema.span("retention"), schema.span("retry_horizon")) {
        (Some(Span::Forever), _) => (Pass, "Keys are never forgotten.".to_owned()),
        (Some(kept), Some(retried)) => {
            let (outcome, so) = match (kept, retried) {
                _ if kept <= retried => (Fail, "a late retry is taken for a new message"),
                (Span::Seconds(kept), Span::Seconds(retried)) if kept < 2 * retried => {
                    (Warn, "an outage or a backlog could use up the margin")
                }
                _ => (Pass, "the last retry is recognised, with time to spare"),
            };
            let (kept, retried) = (kept.in_words(), retried.in_words());
            (outcome, format!("Retention is {kept} and the retry horizon is {retried}, so {so}."))
        }
        (None, _) => (CannotTell, "The schema does not say how long keys are kept.".to_owned()),
        (_, None) => (CannotTell, "The schema does not say how late a retry can come.".to_owned()),
    };
    finding("retention", "Do keys outlive the last retry?", "short-retention", verdict)
}

fn duplicate(schema: &Record) -> Finding {
    let verdict = match schema.choice("on_duplicate") {
        Some("drop") => (
            Warn,
            "A duplicate vanishes silently, so a sender who lost the first answer never learns the outcome.",
        ),
        Some(_) => (Pass, "The sender of a duplicate gets an answer."),
        None => (CannotTell, "The schema does not say what a duplicate is told."),
    };
    finding("on-duplicate", "Is a duplicate answered?", "swallowed-duplicate", verdict)
}

fn in_flight(schema: &Record) -> Finding {
    let verdict = match schema.choice("on_in_flight") {
        Some("acknowledge") => (
            Warn,
            "A duplicate is told of success while the first can still fail, and then nobody retries.",
        ),
        Some(_) => (Pass, "A duplicate is not told of success until the first has finished."),
        None => (CannotTell, "The schema does not say what happens while the first is running."),
    };
    finding("on-in-flight", "Is success reported only once it is certain?", "early-ack", verdict)
}

fn mismatch(schema: &Record) -> Finding {
    let verdict = match schema.choice("on_mismatch") {
        Some("ignore") => {
            (Warn, "A different message under a used key is taken for a duplicate and lost.")
        }
        Some(_) => (Pass, "A different message is not mistaken for a duplicate."),
        None => (CannotTell, "The schema does not say what a changed payload gets."),
    };
    finding("on-mismatch", "Is a reused key noticed?", "key-collision", verdict)
}

fn protects(schema: &Record) -> Finding {
    let verdict = match schema.choice("protects") {
        Some("enqueue") => (
            Warn,
            "The message is queued once, but the queue can still deliver it twice: the handler needs its own gate.",
        ),
        Some(_) => (Pass, "The gate stands in front of the work itself."),
        None => (CannotTell, "The schema does not say which step is guarded."),
    };
    finding("protects", "Is the work itself guarded?", "lease-expiry", verdict)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Draft, Kind};
    use crate::review::Review;

    #[test]
    fn each_rule_judges_its_own_fields() {
        for (fields, rule, expected) in [
            ("key_origin=delivery", "key-origin", Fail),
            ("key_origin=content", "key-origin", Warn),
            ("key_origin=sender", "key-origin", Pass),
            ("", "key-origin", CannotTell),
            ("", "scope", Warn),
            ("scope=tenant", "scope", Pass),
            ("gate=check-then-act", "gate", Fail),
            ("gate=none", "gate", Fail),
            ("gate=lock", "gate", Pass),
            ("atomicity=record-after", "atomicity", Fail),
            ("atomicity=record-before", "atomicity", Fail),
            ("atomicity=record-before lease=forever", "atomicity", Fail),
            ("atomicity=record-before lease=90s", "atomicity", Pass),
            ("retention=1d retry_horizon=24h", "retention", Fail),
            ("retention=1d retry_horizon=forever", "retention", Fail),
            ("retention=47h retry_horizon=1d", "retention", Warn),
            ("retention=2d retry_horizon=1d", "retention", Pass),
            ("retention=forever", "retention", Pass),
            ("retention=1d", "retention", CannotTell),
            ("on_duplicate=drop", "on-duplicate", Warn),
            ("on_in_flight=acknowledge", "on-in-flight", Warn),
            ("on_mismatch=ignore", "on-mismatch", Warn),
            ("protects=enqueue", "protects", Warn),
        ] {
            let draft = Draft::new(Kind::DedupSchema).with("title", "T").with("key", "id");
            let pairs = fields.split_whitespace().filter_map(|pair| pair.split_once('='));
            let draft = pairs.fold(draft, |draft, (field, value)| draft.with(field, value));
            let review = Review::of(&draft.normalise().unwrap()).unwrap();
            let found = review.findings.iter().find(|finding| finding.rule == rule).unwrap();
            assert_eq!(found.outcome, expected, "{fields}");
        }
    }
}
