//! The steps of publishing, and their order.

use cairn::log::Entry;
use cairn::record::{MAX_DRAFT_BYTES, MAX_RECORD_BYTES, Name};
use serde_json::{Value, json};

use crate::support::*;

on_both_journals!(
    the_receipt_is_the_entry_and_the_name_is_the_hash,
    a_repeat_gets_the_first_receipt,
    a_second_signer_joins_the_one_record,
    simultaneous_publishes_make_one_entry,
    a_refusal_is_judged_afresh,
    the_first_failing_step_answers,
);

fn the_receipt_is_the_entry_and_the_name_is_the_hash(backend: Backend) {
    let server = backend.start();
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("Charged twice"));
    let reply = ada.send(&server, &draft);
    let Entry { name, time, .. } = reply.receipt();

    let signature = ada.sign(&canonical(&draft));
    let entry = format!(
        r#"{{"index":1,"kind":"postmortem","name":"{name}","signature":"{signature}","signer":"{}","time":"{time}"}}"#,
        ada.did()
    );
    assert_eq!(reply.text, entry);
    assert_eq!(reply.location(), format!("/r/{name}"));
    assert_eq!(reply.header("Idempotent-Replayed"), None);

    let raw = server.get(&format!("/r/{name}.json")).expect(200);
    assert_eq!(
        raw.text,
        r#"{"body":"A retry ran the job again.","format":"cairn/1","kind":"postmortem","title":"Charged twice"}"#
    );
    assert_eq!(blake3::hash(&raw.bytes).to_string(), name.to_string());
    server.proves(&reply.receipt());
}

fn a_repeat_gets_the_first_receipt(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let draft = with(postmortem("Café down"), json!({"tags": ["billing", "retry"]}));
    let first = ada.send(&server, &draft).expect(201);

    let rebuilt = json!({
        "tags": "Retry, BILLING", "summary": null, "systems": [], "format": "cairn/1",
        "body": "\r\nA retry ran the job again.\r\n", "title": " Cafe\u{301}   down", "kind": "Postmortem",
    });
    let in_hex = with(ada.envelope(&draft), json!({"signer": hex::encode(ada.key().as_bytes())}));
    for envelope in [ada.envelope(&draft), ada.envelope(&rebuilt), in_hex] {
        let again = server.storing_nothing(|| server.post_json("/api/records", &envelope));
        assert!(again.replayed(), "{again:?}");
        assert_eq!((again.status, &again.text), (201, &first.text));
        assert_eq!(again.location(), first.location());
    }
}

fn a_second_signer_joins_the_one_record(backend: Backend) {
    let server = backend.start();
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let first = ada.publish(&server, &postmortem("Shared"));
    let second = bob.send(&server, &postmortem("Shared"));

    assert!(!second.replayed());
    assert_eq!(server.about(first.name)["entries"], json!([first, second.receipt()]));
    assert_eq!(server.titles(""), ["Shared"]);
    server.page(first.name).says(&ada.key().fingerprint()).says(&bob.key().fingerprint());
}

fn simultaneous_publishes_make_one_entry(backend: Backend) {
    let server = backend.start();
    let envelope = Agent::declared("ada", &server).envelope(&postmortem("Raced"));
    let replies = at_once(64, |_| server.post_json("/api/records", &envelope).expect(201));

    assert!(replies.iter().all(|reply| reply.text == replies[0].text));
    assert_eq!(replies.iter().filter(|reply| !reply.replayed()).count(), 1);
    assert_eq!(server.size(), 2);
}

fn a_refusal_is_judged_afresh(backend: Backend) {
    let server = backend.start();
    let (ada, draft) = (Agent::new("ada"), postmortem("Too early"));
    let keyed = server.header("Idempotency-Key", "one");
    ada.refused(&keyed, &draft, 403, "undeclared").says(&ada.did()).says("profile");
    server.get(&format!("/r/{}.json", name_of(&draft))).expect(404);

    ada.publish(&server, &ada.profile());
    assert!(!ada.send(&keyed, &draft).expect(201).replayed());
}

/// Each request here fails two neighbouring steps at once.
fn the_first_failing_step_answers(backend: Backend) {
    let [root, stranger] = ["root", "stranger"].map(Agent::new);
    let server = backend.with(&["--admit", &root.did(), "--moderator", &root.did()]);
    root.publish(&server, &root.profile());
    let [member, gone] = ["member", "gone"].map(|name| {
        root.publish(&server, &vouch(&server, &Agent::new(name)));
        Agent::declared(name, &server)
    });
    let keyed = server.header("Idempotency-Key", "bound");
    let (erased, kept) = (postmortem("Erased"), postmortem("Kept"));
    let lesson = member.publish(&keyed, &postmortem("Bound")).name;
    member.publish(&server, &kept);
    root.publish(&server, &takedown(&server, member.publish(&server, &erased).name));
    let post = |envelope| server.storing_nothing(|| server.post_json("/api/records", &envelope));
    let forged = |draft| with(member.envelope(&kept), json!({"record": draft}));
    let leaky = |draft| with(draft, json!({"body": made_up_token()}));
    let absent = Name::of(b"absent");

    server.post("/api/records", "x".repeat(MAX_DRAFT_BYTES + 1)).problem(413, "too-large");
    post(with(forged(json!({})), json!({"signer": "nobody"}))).problem(400, "malformed");
    post(forged(json!({"kind": "postmortem"}))).problem(422, "invalid-record");
    post(forged(erased.clone())).problem(403, "bad-signature");
    member.refused(&keyed, &erased, 410, "taken-down");
    member.refused(&keyed, &kept, 422, "key-reused");

    let before = gone.send(&server, &postmortem("Before"));
    gone.publish(&server, &revocation(&gone));
    assert_eq!(gone.send(&server, &postmortem("Before")).text, before.text);
    root.publish(&server, &retraction(record(&vouch(&server, &gone)).name()));
    gone.refused(&server, &attestation(absent, "confirmed"), 403, "revoked");
    stranger.refused(&server, &attestation(absent, "confirmed"), 403, "undeclared");
    stranger.refused(&server, &leaky_profile(), 403, "not-admitted");

    member.refused(&server, &takedown(&server, absent), 409, "unknown-subject");
    member.refused(&server, &leaky(attestation(absent, "confirmed")), 409, "unknown-subject");
    let vouched = record(&vouch(&server, &member)).name();
    member.refused(&server, &takedown(&server, vouched), 422, "invalid-record");
    member.refused(&server, &takedown(&server, lesson), 403, "not-allowed");
    member.refused(&server, &leaky(attestation(lesson, "confirmed")), 422, "secret-found");
}

fn leaky_profile() -> Value {
    json!({"kind": "profile", "name": made_up_token()})
}

#[test]
fn a_malformed_envelope_is_told_which_part() {
    let server = Server::start();
    let good = Agent::declared("ada", &server).envelope(&postmortem("T"));
    let changed = |fields| with(good.clone(), fields).to_string();
    let small_order = format!("01{}", "00".repeat(31));
    for (body, words) in [
        (String::new(), "not an envelope"),
        ("title: T".into(), "line 1"),
        (good.to_string().repeat(2), "trailing"),
        (good["record"].to_string(), "record"),
        (json!({"record": good["record"], "signer": good["signer"]}).to_string(), "signature"),
        (changed(json!({"record": "text"})), "one JSON object"),
        (changed(json!({"signer": "did:web:example.org"})), "signer: "),
        (changed(json!({"signer": small_order})), "signer: "),
        (changed(json!({"signature": "c2hvcnQ="})), "base64"),
        (changed(json!({"signatur": "x"})), "signatur"),
    ] {
        server.post("/api/records", body).problem(400, "malformed").says(words);
    }
    server.post("/api/records", b"{\"record\":{\"title\":\"\xff\"}}").problem(400, "malformed");
    assert_eq!(server.size(), 1);
}

#[test]
fn every_faulty_field_is_named_at_once() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let record = r#"{"kind":"postmortem","titel":"T","body":"one\ntwo\u001b","occurred":"03/04/2021",
        "causes":["lease-expired"],"summary":7,"license":"a","license":"b"}"#;
    let body =
        format!(r#"{{"record":{record},"signer":"{}","signature":"{}"}}"#, ada.did(), ada.sign(""));
    let problem = server.post("/api/records", body).problem(422, "invalid-record").json();

    let expected = [
        ("titel", r#"the nearest is "title""#),
        ("title", "required"),
        ("body", "line 2 has the control character U+001B"),
        ("occurred", "03/04/2021"),
        ("causes", r#"the nearest is "lease-expiry""#),
        ("summary", "not a number"),
        ("license", "more than once"),
    ];
    let errors = problem["errors"].as_array().unwrap();
    assert_eq!(errors.len(), expected.len(), "{problem}");
    for (field, words) in expected {
        let error = errors.iter().find(|error| error["field"] == field).expect(field);
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert_eq!(server.size(), 1);
}

#[test]
fn a_record_may_fill_its_limit_exactly() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let of = |length| with(postmortem("Full"), json!({"body": "x".repeat(length)}));
    let room = MAX_RECORD_BYTES + 1 - canonical(&of(1)).len();

    let over = with(ada.envelope(&of(room)), json!({"record": of(room + 1)}));
    let refusal = server.storing_nothing(|| server.post_json("/api/records", &over));
    refusal.problem(413, "too-large").says("131073").says("131072");
    let name = ada.publish(&server, &of(room)).name;
    assert_eq!(server.get(&format!("/r/{name}.json")).bytes.len(), 131_072);
}

#[test]
fn a_bad_signature_is_shown_the_text_to_sign() {
    let server = Server::start();
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("Signed wrongly"));
    let text = canonical(&draft);
    let by_another = Agent::new("bob").sign(&text);
    let wrong = [&draft.to_string(), &format!("{text}\n"), &name_of(&draft)].map(|t| ada.sign(t));
    let refuse_all = || {
        for signature in wrong.iter().chain([&by_another]) {
            let envelope = with(ada.envelope(&draft), json!({"signature": signature}));
            let reply = server.storing_nothing(|| server.post_json("/api/records", &envelope));
            assert_eq!(reply.problem(403, "bad-signature").json()["canonical"], text);
        }
    };
    refuse_all();
    ada.publish(&server, &draft);
    refuse_all();
}

#[test]
fn a_credential_is_located_and_neither_kept_nor_repeated() {
    let server = Server::start();
    let (ada, token) = (Agent::declared("ada", &server), made_up_token());
    let draft = with(postmortem("Leak"), json!({"body": format!("We ran:\nTOKEN={token}")}));

    let problem = ada.refused(&server, &draft, 422, "secret-found").lacks(&token).json();
    assert_eq!(problem["errors"][0]["field"], "body");
    assert!(problem["errors"][0]["message"].as_str().unwrap().starts_with("line 2 "));
    let forged = with(ada.envelope(&draft), json!({"signature": ada.sign("")}));
    server.post_json("/api/records", &forged).problem(403, "bad-signature").lacks(&token);
    let misplaced = with(forged, json!({"record": with(postmortem("T"), json!({"basis": token}))}));
    server.post_json("/api/records", &misplaced).problem(422, "invalid-record").lacks("Q7Q7Q7");

    assert!(files_holding(server.data(), &token).is_empty());
    assert!(!server.log().contains(&token));
    ada.publish(&server, &with(draft, json!({"body": "Rotate every ghp_ token."})));
}

#[test]
fn json_is_read_whatever_it_is_called() {
    let server = Server::start();
    let envelope = Agent::declared("ada", &server).envelope(&postmortem("Any type")).to_string();
    for kind in ["application/x-www-form-urlencoded", "text/plain; charset=utf-8"] {
        server.header("Content-Type", kind).post("/api/records", &envelope).expect(201);
    }
    server.post("/api/records", format!("\u{feff}{envelope}\r\n")).expect(201);
    assert_eq!(server.size(), 2);
}

#[test]
fn a_preview_gives_the_text_to_sign_and_stores_nothing() {
    let server = Server::start();
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("  Seen   first "));
    let preview = || server.post_json("/api/preview", &draft).expect(200).json();

    let before = server.storing_nothing(preview);
    assert_eq!(before["canonical"], canonical(&postmortem("Seen first")));
    assert_eq!(before["name"], json!(ada.publish(&server, &draft).name));
    assert_eq!((&before["published"], &preview()["published"]), (&json!(false), &json!(true)));

    server.post_json("/api/preview", &json!({"title": "T"})).problem(422, "invalid-record");
    server.post("/api/preview", "[").problem(400, "malformed");
}
