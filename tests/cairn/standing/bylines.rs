//! Whom a page credits, and that nobody borrows another's trust by naming them.

use serde_json::json;

use super::{Stage, assert_in_order, revision, trial};
use crate::doors::mcp::{Mcp, over_http};
use crate::support::*;

const GREEN: &str = r#"class="badge pass""#;

#[test]
fn naming_a_trusted_parent_earns_nothing_green() {
    let stage = Stage::new(Backend::Embedded);
    let eve = stage.child("eve", &stage.team);
    let lesson = eve.publish(&stage, &postmortem("Charged twice"));
    let claim = json!({"parent": stage.team.key()});
    stage.crowd(3, claim.clone(), |_| vec![attestation(lesson.name, "confirmed")]);
    let vouched = eve.publish(&stage, &vouch(&stage, &stage.team)).name;
    let update =
        eve.publish(&stage, &revision(record(&stage.team.profile()).name(), eve.profile()));
    stage.page(update.name).lacks("Revises").lacks(GREEN);

    stage.page(lesson.name).says("3 name the same parent").lacks(GREEN);
    for path in [
        "/".to_owned(),
        "/records".into(),
        "/feed.atom".into(),
        format!("/id/{}", eve.did()),
        format!("/r/{}", name_of(&with(eve.profile(), claim))),
        format!("/r/{vouched}"),
    ] {
        stage.get(&path).expect(200).lacks(GREEN).lacks("trusted");
    }
    let mut agent = over_http(&stage);
    let read = agent.call("get", json!({"name": lesson.name}));
    for reply in [read, agent.call("search", json!({"query": "charged"}))] {
        assert_contains(&reply.to_string(), "Charged twice");
        assert_lacks(&reply.to_string(), r#""trusted":true"#);
    }
}

#[test]
fn a_delegate_in_other_hands_loses_its_parents_badge() {
    let stage = Stage::new(Backend::Embedded);
    let job = stage.delegate("job", &stage.team, 3_600);
    let lesson = job.publish(&stage, &postmortem("Charged twice")).name;
    stage.page(lesson).says(GREEN);
    job.publish(&stage, &with(revocation(&job), json!({"reason": "compromised"})));
    stage.page(lesson).lacks(GREEN);
    stage.get("/records").says("compromised key").says(&job.key().fingerprint());
}

#[test]
fn a_strangers_revision_is_a_proposal_until_the_author_signs_it() {
    let stage = Stage::new(Backend::Embedded);
    let eve = Agent::declared("eve", &stage);
    let original = stage.team.publish(&stage, &postmortem("Charged twice")).name;
    // Having signed the original too gives no right to replace it.
    eve.publish(&stage, &postmortem("Charged twice"));
    let draft = revision(original, postmortem("Charged once"));
    let proposal = eve.publish(&stage, &draft).name;

    stage.page(proposal).says("only a proposed revision").lacks("Revises").lacks(GREEN);
    let mut agent = over_http(&stage);
    let read = agent.call("get", json!({"name": proposal}));
    assert_eq!(read["proposes_to_revise"], json!([original]));
    let read = agent.call("get", json!({"name": original}));
    assert_contains(&read["links_here"]["supersedes"][0]["cautions"].to_string(), "proposed");

    stage.team.publish(&stage, &draft);
    stage.page(proposal).says("Revises").lacks("proposed revision");
    assert_lacks(&agent.call("get", json!({"name": original})).to_string(), "proposed");
}

#[test]
fn a_row_names_a_trusted_author_plainly_and_a_stranger_by_fingerprint() {
    let stage = Stage::new(Backend::Embedded);
    let hosted = json!({"custody": "server"});
    stage.team.publish(&stage, &with(stage.team.profile(), hosted));
    let ours = stage.team.publish(&stage, &postmortem("Ours")).name;
    let fingerprint = |agent: &Agent| format!("<code>{}</code>", agent.key().fingerprint());
    for path in ["/", "/records"] {
        let page = stage.get(path).says("<bdi>team</bdi>").lacks(&fingerprint(&stage.team));
        page.lacks("hosted key").lacks("trusted<").lacks("unknown key");
    }
    stage.page(ours).says(&fingerprint(&stage.team)).says("A hosted key is one that a server");

    let impostor = Agent::new("impostor");
    impostor.publish(&stage, &json!({"kind": "profile", "name": "team"}));
    impostor.publish(&stage, &postmortem("Theirs"));
    stage.get("/records").says(&fingerprint(&impostor)).says("unknown key").says("look-alike");
}

#[test]
fn a_trusted_failure_stands_above_the_sql_and_a_strangers_does_not() {
    let stage = Stage::new(Backend::Embedded);
    let draft = with(schema("Inbox"), json!({"sql_setup": "CREATE TABLE inbox (id text)"}));
    let design = stage.team.publish(&stage, &draft).name;
    Agent::declared("eve", &stage).publish(&stage, &trial(design, "lost", "Theirs."));
    stage.page(design).lacks("Do not copy");
    stage.team.publish(&stage, &trial(design, "duplicated", "Ours."));
    assert_in_order(&stage.page(design).text, "Do not copy", "CREATE TABLE inbox");
}
