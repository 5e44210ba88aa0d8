//! Idempotency keys: what binds one, whose it is, and when it ends.

use serde_json::json;

use crate::support::*;

on_both_journals!(
    a_key_replays_its_record_and_refuses_another,
    a_key_belongs_to_its_signer,
    a_replay_binds_no_key,
    a_key_expires_and_the_latest_binding_wins,
    a_key_outlives_the_server_and_its_index,
    racing_records_under_one_key_have_one_winner,
);

fn a_key_replays_its_record_and_refuses_another(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let bare = server.header("Idempotency-Key", "run 7");
    let quoted = server.header("Idempotency-Key", "\"run 7\"");
    let first = ada.send(&bare, &postmortem("First")).expect(201);

    let again = ada.send(&quoted, &postmortem("First"));
    assert!(again.replayed() && again.text == first.text, "{again:?}");
    let problem = ada.refused(&quoted, &postmortem("Second"), 422, "key-reused").json();
    assert_eq!(problem["receipt"], first.json());
    let in_field = with(ada.envelope(&postmortem("Second")), json!({"idempotency_key": "run 7"}));
    server.post_json("/api/records", &in_field).problem(422, "key-reused");
    quoted.post_json("/api/records", &in_field).problem(422, "key-reused");
}

fn a_key_belongs_to_its_signer(backend: Backend) {
    let server = backend.start();
    for name in ["ada", "bob"] {
        Agent::declared(name, &server)
            .publish(&server.header("Idempotency-Key", "1"), &postmortem(name));
    }
    assert_eq!(server.titles(""), ["bob", "ada"]);
}

/// Keys are unsigned, and anyone can read an envelope off the feed.
fn a_replay_binds_no_key(backend: Backend) {
    let server = backend.start();
    let (ada, keyed) = (Agent::declared("ada", &server), server.header("Idempotency-Key", "next"));
    assert!(ada.send(&keyed, &ada.profile()).replayed());
    assert!(!ada.send(&keyed, &postmortem("Next")).expect(201).replayed());
}

fn a_key_expires_and_the_latest_binding_wins(backend: Backend) {
    let mut server = backend.with(&["--key-retention", "1s"]);
    let (ada, keyed) = (Agent::declared("ada", &server), server.header("Idempotency-Key", "k"));
    let first = ada.publish(&keyed, &postmortem("First"));
    eventually("the key expires", || ada.send(&keyed, &postmortem("Second")).status == 201);
    let second = ada.publish(&server, &postmortem("Second"));
    assert!(second.time.unix() > first.time.unix());

    server.launch.flags.clear();
    server.restart();
    let problem = ada.refused(&keyed, &postmortem("Third"), 422, "key-reused").json();
    assert_eq!(problem["receipt"], json!(second));
    assert_eq!(ada.publish(&server, &postmortem("First")), first);
}

fn a_key_outlives_the_server_and_its_index(backend: Backend) {
    let mut server = backend.start();
    let key = "only-its-digest-is-kept";
    let (ada, keyed) = (Agent::declared("ada", &server), server.header("Idempotency-Key", key));
    let first = ada.publish(&keyed, &postmortem("First"));

    server.kill();
    assert!(files_holding(server.data(), key).is_empty());
    std::fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();
    ada.refused(&keyed, &postmortem("Second"), 422, "key-reused");
    let line = json!({"entry": first, "record": record(&postmortem("First"))});
    assert_eq!(server.feed()[1], line);
}

fn racing_records_under_one_key_have_one_winner(backend: Backend) {
    let server = backend.start();
    let (ada, keyed) = (Agent::declared("ada", &server), server.header("Idempotency-Key", "k"));
    let replies = at_once(16, |n| ada.send(&keyed, &postmortem(&format!("Attempt {n}"))));

    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 201);
    assert_eq!((won.len(), server.size()), (1, 2));
    for reply in lost {
        assert_eq!(reply.problem(422, "key-reused").json()["receipt"], won[0].json());
    }
}

#[test]
fn an_unusable_key_is_refused() {
    let server = Server::start();
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("Keyed"));
    let keyed = |key: &str| server.header("Idempotency-Key", key);

    ada.refused(&keyed(&"k".repeat(256)), &draft, 400, "malformed").says("255");
    ada.refused(&keyed("\"\""), &draft, 400, "malformed").says("255");
    ada.refused(&keyed("\"unclosed"), &draft, 400, "malformed").says("quoted");
    ada.refused(&keyed("a").header("Idempotency-Key", "b"), &draft, 400, "malformed");
    let in_field = with(ada.envelope(&draft), json!({"idempotency_key": "a"}));
    keyed("b").post_json("/api/records", &in_field).problem(400, "malformed").says("Two different");

    assert!(!ada.send(&keyed(&"k".repeat(255)), &draft).expect(201).replayed());
}
