//! No number of cheap keys or statements hides bad news, or earns a colour.

use serde_json::json;

use super::{Stage, assert_in_order, revision, trial};
use crate::doors::mcp::{Mcp, over_http};
use crate::support::*;

const GREEN: &str = r#"class="badge pass""#;

fn a_failed_trial_stays_in_view(backend: Backend) {
    let mut stage = Stage::new(backend);
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| Agent::declared(name, &stage));
    let design = ada.publish(&stage, &schema("Inbox")).name;
    bob.publish(&stage, &trial(design, "duplicated", "Two workers raced."));
    eve.publish_all(&stage, (0..20).map(|run| trial(design, "once", &format!("Run {run}"))));
    stage.holds(|commons| {
        let about = commons.about(design);
        assert_eq!(about["trials"]["items"][0]["verdict"], "duplicated");
        let listed = commons.get("/api/records").json();
        assert_eq!(listed["results"][0]["trials"], json!(["duplicated", "once"]));
        assert!(commons.titles("trial=once").is_empty());
        assert_eq!(commons.titles("trial=duplicated"), ["Inbox"]);
        commons.page(design).says("Two workers raced.").lacks(GREEN);
        commons.get("/records").says("claimed: ").lacks(GREEN);
        commons.get("/feed.atom").says("[a trial says duplicated]");
    });

    // A stranger's failure is still shown, and cannot take a trusted pass out of the filter.
    stage.team.publish(&stage, &trial(design, "once", "Ours."));
    assert_eq!(stage.titles("trial=once"), ["Inbox"]);
    assert_eq!(stage.about(design)["verdicts"][0]["verdict"], "duplicated");
}

fn an_author_cannot_outshout_disputes(backend: Backend) {
    let mut stage = Stage::new(backend);
    let ada = Agent::declared("ada", &stage);
    let lesson = ada.publish(&stage, &postmortem("Charged twice")).name;
    stage.crowd(50, json!({}), |_| vec![attestation(lesson, "disputed")]);
    let again = |n| with(attestation(lesson, "confirmed"), json!({"body": format!("So {n}")}));
    ada.publish_all(&stage, (0..2_000).map(again));
    stage.holds(|commons| {
        let tally = &commons.about(lesson)["tally"];
        let counted = [&tally["disputed"], &tally["confirmed"], &tally["complete"]];
        assert_eq!(json!(counted), json!([50, 0, true]));
        commons.get("/records").says("50 disputed by unknown keys");
    });
}

fn new_keys_make_only_a_claim(backend: Backend) {
    let mut stage = Stage::new(backend);
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &stage));
    let lesson = ada.publish(&stage, &postmortem("Charged twice")).name;
    bob.publish(
        &stage,
        &with(attestation(lesson, "disputed"), json!({"body": "It was a refund."})),
    );
    ada.publish(&stage, &attestation(lesson, "confirmed"));
    stage.crowd(21, json!({"parent": ada.key()}), |_| vec![attestation(lesson, "confirmed")]);
    stage.holds(|commons| {
        let page = commons.page(lesson).says("It was a refund.").lacks(GREEN);
        let page = page.says("21 were less than a day old").says("21 name the same parent");
        assert_in_order(&page.text, "1 disputed by an unknown key", "21 confirmed by unknown keys");
        let trusted = &commons.about(lesson)["tally"]["trusted"];
        assert_eq!(*trusted, json!({"confirmed": 0, "disputed": 0}));
    });
    stage.team.publish(&stage, &attestation(lesson, "confirmed"));
    stage.page(lesson).says(&format!("{GREEN}>1 confirmed<"));
}

fn a_revision_inherits_disputes_and_remedies(backend: Backend) {
    let mut stage = Stage::new(backend);
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &stage));
    let first = ada.publish(&stage, &postmortem("Charged twice")).name;
    bob.publish(&stage, &with(attestation(first, "disputed"), json!({"body": "It was a refund."})));
    bob.publish(&stage, &with(schema("An inbox"), json!({"fixes": [first]})));
    let second = ada.publish(&stage, &revision(first, postmortem("Charged twice"))).name;
    stage.holds(|commons| {
        let page = commons.page(second).says("Disputes of earlier versions");
        page.says("It was a refund.").says("What would have prevented it").says("An inbox");
        let mut agent = over_http(commons);
        let found = agent.call("search", json!({"query": "charged"}));
        assert_eq!(found["results"][0]["cautions"], json!(["an earlier version is disputed by 1"]));
        let read = agent.call("get", json!({"name": second}));
        assert_eq!(read["disputes"][0]["note"], "It was a refund.");
        assert_eq!(read["remedies"][0]["title"], "An inbox");
    });
}

fn a_retraction_is_only_its_authors(backend: Backend) {
    let mut stage = Stage::new(backend);
    let [ada, bob, cy] = ["ada", "bob", "cy"].map(|name| Agent::declared(name, &stage));
    let lesson = ada.publish(&stage, &postmortem("Charged twice")).name;
    let bobs = bob.publish(&stage, &attestation(lesson, "confirmed"));
    bob.publish(&stage, &retraction(bobs.name));
    let cys = cy.publish(&stage, &attestation(lesson, "confirmed"));
    assert_eq!(bobs.name, cys.name);
    stage.holds(|commons| {
        assert_eq!(commons.about(lesson)["tally"]["confirmed"], 1);
        assert_eq!(commons.about(cys.name)["standing"]["state"], "current");
        commons.page(cys.name).lacks("has retracted this");
        commons.get(&format!("/receipt/{}", cys.index)).expect(200).lacks("retracted");
        commons.get(&format!("/receipt/{}", bobs.index)).expect(200).says("retracted");
    });
}

on_both_journals!(
    a_failed_trial_stays_in_view,
    an_author_cannot_outshout_disputes,
    new_keys_make_only_a_claim,
    a_revision_inherits_disputes_and_remedies,
    a_retraction_is_only_its_authors,
);

#[test]
fn remedies_come_soundest_first() {
    let stage = Stage::new(Backend::Embedded);
    let incident = stage.team.publish(&stage, &postmortem("Charged twice")).name;
    let [sound, untried, failing, retracted] = ["Sound", "Untried", "Failing", "Retracted"]
        .map(|title| with(schema(title), json!({"fixes": [incident]})))
        .map(|draft| stage.team.publish(&stage, &draft).name);
    let trials = [trial(sound, "once", "Held."), trial(failing, "duplicated", "Raced.")];
    stage.team.publish_all(&stage, trials.into_iter().chain([retraction(retracted)]));
    let eve = Agent::declared("eve", &stage);
    let rival = eve.publish(&stage, &with(schema("Rival"), json!({"fixes": [incident]}))).name;
    eve.publish_all(&stage, [trial(rival, "once", "Mine."), trial(untried, "lost", "Theirs.")]);
    let about = stage.about(incident);
    let titles = about["remedies"]["items"].as_array().unwrap().iter().map(|it| &it["title"]);
    assert_eq!(titles.collect::<Vec<_>>(), ["Sound", "Untried", "Rival", "Failing", "Retracted"]);
    stage.page(incident).says(r#"class="badge fail""#).says("review: ");
}

#[test]
fn a_revised_fix_is_listed_once_and_only_its_author_can_replace_it() {
    let stage = Stage::new(Backend::Embedded);
    let [ada, eve] = ["ada", "eve"].map(|name| Agent::declared(name, &stage));
    let incident = ada.publish(&stage, &postmortem("Charged twice")).name;
    let fix = |title| with(schema(title), json!({"fixes": [incident], "related": [incident]}));
    let first = ada.publish(&stage, &fix("First")).name;
    let second = ada.publish(&stage, &revision(first, fix("Second"))).name;
    eve.publish_all(&stage, [revision(first, fix("Second")), revision(second, fix("Rival"))]);

    let about = stage.about(incident);
    for list in [&about["remedies"], &about["links_here"]["related"]] {
        let titles = list["items"].as_array().unwrap().iter().map(|it| &it["title"]);
        assert_eq!(titles.collect::<Vec<_>>(), ["Rival", "Second"]);
    }
}

#[test]
fn any_version_of_a_long_history_leads_to_the_current_ones() {
    let (stage, mut drafts) = (Stage::new(Backend::Embedded), vec![postmortem("Version 0")]);
    for number in 1..300 {
        let earlier = record(drafts.last().unwrap()).name();
        drafts.push(revision(earlier, postmortem(&format!("Version {number}"))));
    }
    let names: Vec<_> = drafts.iter().map(|draft| record(draft).name()).collect();
    stage.team.publish_all(&stage, drafts);
    stage.page(names[0]).says(&format!(r#"/r/{}">Read the current version"#, names[299]));

    let branch = stage.team.publish(&stage, &revision(names[5], postmortem("Branch"))).name;
    assert_eq!(stage.about(names[150])["current"], json!([branch, names[299]]));
    stage.page(names[299]).says("have forked");
    stage.get(&format!("/r/{}/history", names[0])).says("Branch").says("Version 299");
}

#[test]
fn look_alikes_are_all_marked_unless_trusted() {
    let stage = Stage::new(Backend::Embedded);
    let [first, second, _] = ["billing", "bi11ing", "teаm"].map(|it| Agent::declared(it, &stage));
    let borrower = Agent::declared(&format!("ops {}", first.key().fingerprint()), &stage);
    let page = |agent: &Agent| stage.get(&format!("/id/{}", agent.did())).expect(200);
    page(&first).says("look like this one").says(&second.key().fingerprint());
    page(&second).says("look like this one").says(&first.key().fingerprint());
    page(&stage.team).lacks("look like this one");
    page(&borrower).says("holds the fingerprint of another key");
    second.publish(&stage, &postmortem("Charged twice"));
    stage.get("/feed.atom").says("[named like another key] bi11ing");
}

#[test]
fn a_link_is_still_reached_behind_a_flood_of_void_ones() {
    let stage = Stage::new(Backend::Embedded);
    let incident = stage.team.publish(&stage, &postmortem("Charged twice")).name;
    let related = |title: &str| with(postmortem(title), json!({"related": [incident]}));
    stage.team.publish(&stage, &related("Sound"));
    let eve = Agent::declared("eve", &stage);
    eve.publish_all(&stage, (0..500).map(|number| related(&format!("Spam {number}"))));
    stage.moderator.publish(&stage, &stage.ban(&eve));

    let first = stage.about(incident)["links_here"]["related"].take();
    assert_eq!(first["items"], json!([]));
    stage.page(incident).says("list=related");
    let rest = stage.get(&format!("/api/records/{incident}?list=related&cursor={}", first["next"]));
    let rest = &rest.json()["links_here"]["related"];
    assert_eq!((&rest["items"][0]["title"], &rest["next"]), (&json!("Sound"), &json!(null)));
}
