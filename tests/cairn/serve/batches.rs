//! Many envelopes in one request.

use cairn::record::{MAX_DRAFT_BYTES, Name};
use cairn::wire::MAX_BATCH_BYTES;
use serde_json::{Value, json};

use crate::support::*;

on_both_journals!(
    items_are_taken_in_order_and_judged_alone,
    a_batch_sent_again_is_replayed_whole,
    a_takedown_holds_within_its_own_batch,
);

fn send(server: &Http, items: &[Value]) -> Vec<Value> {
    let reply = server.post_json("/api/batch", &json!({"items": items})).expect(200).json();
    reply["results"].as_array().unwrap().clone()
}

/// `new`, `replayed`, or the code of the problem.
fn outcomes(results: &[Value]) -> Vec<&str> {
    fn outcome(result: &Value) -> &str {
        let Some(kind) = result["problem"]["type"].as_str() else {
            assert_eq!(result["status"], 201);
            return if result["replayed"].as_bool().unwrap() { "replayed" } else { "new" };
        };
        assert_eq!(result["status"], result["problem"]["status"]);
        kind.rsplit('/').next().unwrap()
    }
    results.iter().map(outcome).collect()
}

fn items_are_taken_in_order_and_judged_alone(backend: Backend) {
    let server = backend.start();
    let (ada, lesson) = (Agent::new("ada"), postmortem("In a batch"));
    let keyed = |draft| with(ada.envelope(draft), json!({"idempotency_key": "k"}));
    let (items, expected): (Vec<_>, Vec<_>) = [
        (ada.envelope(&lesson), "undeclared"),
        (ada.envelope(&ada.profile()), "new"),
        (keyed(&lesson), "new"),
        (json!("not an envelope"), "malformed"),
        (ada.envelope(&lesson), "replayed"),
        (keyed(&postmortem("Another")), "key-reused"),
        (with(ada.envelope(&lesson), json!({"record": {"kind": "poem"}})), "invalid-record"),
        (with(ada.envelope(&lesson), json!({"signature": ada.sign("")})), "bad-signature"),
        (json!({"record": {"body": "x".repeat(MAX_DRAFT_BYTES)}}), "too-large"),
        (ada.envelope(&attestation(Name::of(b"absent"), "confirmed")), "unknown-subject"),
        (ada.envelope(&attestation(record(&lesson).name(), "confirmed")), "new"),
    ]
    .into_iter()
    .unzip();

    let results = send(&server, &items);
    assert_eq!(outcomes(&results), expected);
    assert_eq!(results[4]["receipt"], results[2]["receipt"]);
    let entries: Vec<_> = server.feed().iter().map(|line| line["entry"].clone()).collect();
    assert_eq!(entries, [1, 2, 10].map(|item| results[item]["receipt"].clone()));
}

fn a_batch_sent_again_is_replayed_whole(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let items: Vec<_> = (0..100).map(|n| ada.envelope(&postmortem(&format!("No. {n}")))).collect();

    let first = send(&server, &items);
    let again = server.storing_nothing(|| send(&server, &items));
    assert_eq!((outcomes(&first), outcomes(&again)), (vec!["new"; 100], vec!["replayed"; 100]));
    assert!(first.iter().zip(&again).all(|(first, again)| first["receipt"] == again["receipt"]));
    assert_eq!(server.post_json("/api/records", &items[41]).json(), first[41]["receipt"]);
}

fn a_takedown_holds_within_its_own_batch(backend: Backend) {
    let server = backend.with(&["--moderator", &Agent::new("ada").did()]);
    let (ada, lesson) = (Agent::declared("ada", &server), postmortem("quokkaberry"));
    let erase = takedown(&server, record(&lesson).name());

    let results = send(&server, &[&lesson, &erase, &lesson].map(|draft| ada.envelope(draft)));
    assert_eq!(outcomes(&results), ["new", "new", "taken-down"]);
    server.get("/api/entries").expect(200).lacks("quokkaberry");
    assert!(files_holding(server.data(), "quokkaberry").is_empty());
}

#[test]
fn a_key_in_a_batchs_header_is_refused_and_not_ignored() {
    let server = Server::start();
    let batch = json!({"items": [Agent::declared("ada", &server).envelope(&postmortem("Keyed"))]});
    let post = || server.header("Idempotency-Key", "job-7").post_json("/api/batch", &batch);
    server.storing_nothing(post).problem(400, "malformed").says("idempotency_key");
}

#[test]
fn a_batch_past_its_limits_is_refused_whole() {
    let server = Server::start();
    let item = Agent::declared("ada", &server).envelope(&postmortem("Never stored"));
    let post = |body: String| server.storing_nothing(|| server.post("/api/batch", body));

    post(json!({"items": vec![&item; 101]}).to_string()).problem(413, "too-large").says("100");
    let padded = json!({"items": [item]}).to_string() + &" ".repeat(MAX_BATCH_BYTES);
    post(padded).problem(413, "too-large").says("16777216");
    post(item.to_string()).problem(400, "malformed").says("items");
    assert!(send(&server, &[]).is_empty());
}
