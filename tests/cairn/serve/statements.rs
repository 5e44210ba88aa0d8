//! Superseding, retracting and attesting each speak for their signer alone.

use cairn::record::Name;
use serde_json::{Value, json};

use crate::support::*;

on_both_journals!(
    a_revision_replaces_its_publishers_lesson,
    nobody_else_can_supersede_or_retract_a_lesson,
    a_retraction_is_for_good_and_revives_nothing,
    a_signers_latest_attestation_counts,
    one_statement_by_many_signers_is_one_record,
    links_show_at_both_ends_whichever_comes_first,
    a_statement_needs_a_fitting_subject,
    a_profile_can_go_back_to_an_earlier_name,
);

fn revision(title: &str, of: Name) -> Value {
    with(postmortem(title), json!({"supersedes": [of]}))
}

/// Publishes a statement as forms and commands do, so that it becomes the signer's latest.
pub fn restate(agent: &Agent, server: &Http, draft: &Value) -> Reply {
    let preview = server.post_json(&format!("/api/preview?signer={}", agent.did()), draft);
    let canonical = preview.expect(200).json()["canonical"].as_str().unwrap().parse().unwrap();
    agent.send(server, &canonical).expect(201)
}

fn tally(server: &Http, name: Name) -> [u64; 2] {
    ["confirmed", "disputed"].map(|verdict| server.about(name)["tally"][verdict].as_u64().unwrap())
}

fn a_revision_replaces_its_publishers_lesson(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let old = ada.publish(&server, &postmortem("Old")).name;
    server.page(old);
    let changed = with(revision("New", old), json!({"body": "A lease ran out."}));
    let new = ada.publish(&server, &changed).name;

    assert_eq!(server.titles(""), ["New"]);
    assert_eq!(server.titles("all=true"), ["New", "Old"]);
    assert_eq!(server.about(old)["standing"], json!({"state": "superseded", "by": new}));
    server.page(old).says("A retry ran the job again.").says(&format!("/r/{new}"));
    for name in [old, new] {
        server.get(&format!("/r/{name}/history")).expect(200).says(&format!("/r/{new}/diff/{old}"));
    }
    let diff = server.get(&format!("/r/{new}/diff/{old}")).expect(200);
    diff.says("<del").says("retry").says("<ins").says("lease");
}

fn nobody_else_can_supersede_or_retract_a_lesson(backend: Backend) {
    let server = backend.start();
    let [ada, cosigner, stranger] = ["ada", "co", "eve"].map(|name| Agent::declared(name, &server));
    let name = ada.publish(&server, &postmortem("Ada's")).name;
    cosigner.publish(&server, &postmortem("Ada's"));
    let signed_by = |agent: &Agent| server.titles(&format!("signer={}", agent.did()));
    assert_eq!(signed_by(&cosigner), ["Ada's"]);

    stranger.refused(&server, &retraction(name), 403, "not-allowed").says("its own signature");
    stranger.publish(&server, &revision("Eve's", name));
    cosigner.publish(&server, &revision("Co's", name));
    cosigner.publish(&server, &retraction(name));

    assert_eq!(server.titles(""), ["Co's", "Eve's", "Ada's"]);
    assert_eq!(server.about(name)["standing"], json!({"state": "current"}));
    assert_eq!(
        (signed_by(&ada), signed_by(&cosigner)),
        (vec!["Ada's".into()], vec!["Co's".into()])
    );
    server.page(name).says("proposed revision").says("Eve's");
}

fn a_retraction_is_for_good_and_revives_nothing(backend: Backend) {
    let server = backend.start();
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let old = ada.publish(&server, &postmortem("Old")).name;
    let new = ada.publish(&server, &revision("New", old));
    bob.publish(&server, &revision("New", old));
    let withdrawal = ada.publish(&server, &retraction(new.name)).name;

    assert_eq!(ada.publish(&server, &revision("New", old)), new);
    ada.refused(&server, &retraction(withdrawal), 422, "invalid-record");
    assert!(server.titles("").is_empty());
    assert_eq!(server.titles(&format!("signer={}", bob.did())), ["New"]);
    assert_eq!(server.about(new.name)["standing"], json!({"state": "retracted", "by": withdrawal}));
    server.page(new.name).says("retracted").says("A retry ran the job again.");
}

fn a_signers_latest_attestation_counts(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let name = Agent::declared("bob", &server).publish(&server, &schema("Inbox")).name;
    let attest = |verdict| restate(&ada, &server, &attestation(name, verdict));

    for (verdict, counts) in [("confirmed", [1, 0]), ("disputed", [0, 1]), ("confirmed", [1, 0])] {
        assert!(!attest(verdict).replayed());
        assert_eq!(tally(&server, name), counts);
    }
    let standing = attest("confirmed");
    assert!(standing.replayed());

    ada.publish(&server, &retraction(standing.receipt().name));
    assert_eq!(tally(&server, name), [0, 0]);
    attest("confirmed");
    assert_eq!(tally(&server, name), [1, 0]);
}

fn one_statement_by_many_signers_is_one_record(backend: Backend) {
    let server = backend.start();
    let name = Agent::declared("ada", &server).publish(&server, &schema("Inbox")).name;
    let confirmed = attestation(name, "confirmed");
    for signer in ["a", "b", "c"] {
        Agent::declared(signer, &server).publish(&server, &confirmed);
    }
    assert_eq!(server.titles("kind=attestation").len(), 1);
    assert_eq!(tally(&server, name), [3, 0]);
    Agent::new("a").publish(&server, &retraction(record(&confirmed).name()));
    assert_eq!(tally(&server, name), [2, 0]);
}

fn links_show_at_both_ends_whichever_comes_first(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let flawed = ada.publish(&server, &schema("The flawed design")).name;
    let incident = with(postmortem("The incident"), json!({"caused_by": [flawed]}));
    let fix = with(schema("The fix"), json!({"fixes": [name_of(&incident)]}));
    let fix = ada.publish(&server, &fix).name;
    server.page(fix).lacks("The incident");
    server.page(flawed).lacks("The incident");

    let incident = ada.publish(&server, &incident).name;
    server.page(incident).says("The fix").says("The flawed design");
    server.page(fix).says("The incident");
    server.page(flawed).says("The incident");
}

fn a_statement_needs_a_fitting_subject(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let (profile, absent) = (record(&ada.profile()).name(), Name::of(b"absent"));
    let incident = ada.publish(&server, &postmortem("No SQL here")).name;
    let trial = json!({"kind": "trial", "subject": incident, "engine": "E", "verdict": "once"});

    ada.refused(&server, &retraction(absent), 409, "unknown-subject").says(&absent.to_string());
    ada.refused(&server, &revocation(&Agent::new("nobody")), 409, "unknown-subject");
    ada.refused(&server, &trial, 422, "invalid-record").says("must name a dedup-schema");
    ada.refused(&server, &attestation(profile, "confirmed"), 422, "invalid-record");
    ada.refused(&server, &retraction(profile), 422, "invalid-record");
    ada.publish(&server, &vouch(&server, &Agent::new("nobody")));
}

fn a_profile_can_go_back_to_an_earlier_name(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    ada.publish(&server, &postmortem("Hers"));
    let hosted = json!({"kind": "profile", "name": "countess", "custody": "server"});

    for profile in [hosted, ada.profile()] {
        restate(&ada, &server, &profile);
        let card = server.get("/api/records").json()["results"][0]["publisher"].clone();
        assert_eq!((&card["name"], &card["hosted"]), (&profile["name"], &json!(true)));
    }
}

#[test]
fn a_name_that_looks_like_an_earlier_one_is_marked() {
    let server = Server::start();
    let [first, second] = ["paypal", "pаypal"].map(|name| Agent::declared(name, &server));
    first.publish(&server, &postmortem("Real"));
    let name = second.publish(&server, &postmortem("Imitation")).name;

    let results = server.get("/api/records").json()["results"].clone();
    assert_eq!(results[0]["publisher"]["resembles"], first.did());
    assert_eq!(results[1]["publisher"]["resembles"], Value::Null);
    server.page(name).says(&second.key().fingerprint()).says("look-alike name");
}

#[test]
fn a_schema_is_reviewed_everywhere_and_a_failure_blocks_nothing() {
    let server = Server::start();
    let flaws = json!({"gate": "check-then-act", "retention": "1h", "retry_horizon": "3 days"});
    let draft = with(schema("Racy"), flaws);
    let review = server.post_json("/api/preview", &draft).json()["review"].clone();
    let findings = review["findings"].as_array().unwrap();
    let failed: Vec<_> = findings.iter().filter(|finding| finding["outcome"] == "fail").collect();
    assert_eq!(Vec::from_iter(failed.iter().map(|found| &found["rule"])), ["gate", "retention"]);

    let name = Agent::declared("ada", &server).publish(&server, &draft).name;
    assert_eq!(server.about(name)["review"], review);
    assert_eq!(server.get("/api/records").json()["results"][0]["review"], "fail");
    let why = failed[0]["why"].as_str().unwrap();
    server.page(name).says(why).says("cause=short-retention").says("<svg");
    let fields =
        [("title", "Racy"), ("key", "k"), ("gate", "check-then-act"), ("action", "preview")];
    server.post_form("/publish/dedup-schema", &fields).expect(200).says(why);
}
