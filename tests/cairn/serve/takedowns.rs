//! A moderator's order: the text goes, and the entries stay.

use std::fs;

use cairn::log::Entry;
use serde_json::{Value, json};

use crate::support::*;

on_both_journals!(
    the_text_leaves_every_route,
    the_record_cannot_return,
    the_text_leaves_the_disk,
    only_a_moderator_of_this_commons_takes_down,
    an_erased_record_has_no_effects,
    an_erased_profile_still_declares_its_signer,
);

/// Stemming leaves it as it is, so the catalog's files would show it too.
const WORD: &str = "zyxquokkaq";

fn lesson() -> Value {
    json!({"kind": "postmortem", "title": format!("About {WORD}"), "body": WORD, "tags": [WORD]})
}

fn moderated(backend: Backend) -> (Server, Agent, Agent) {
    let server = backend.with(&["--moderator", &Agent::new("mod").did()]);
    let [moderator, ada] = ["mod", "ada"].map(|name| Agent::declared(name, &server));
    (server, moderator, ada)
}

fn the_text_leaves_every_route(backend: Backend) {
    let (server, moderator, ada) = moderated(backend);
    let first = ada.publish(&server, &lesson());
    let (name, cosigned) = (first.name, moderator.publish(&server, &lesson()));
    let linking = with(schema("Links to it"), json!({"fixes": [name]}));
    let linking = ada.publish(&server, &linking).name;
    let around = [
        "/".to_owned(),
        "/records".into(),
        "/api/records?all=true&kind=any".into(),
        "/api/entries".into(),
        "/feed.atom".into(),
        format!("/id/{}", ada.did()),
        format!("/r/{linking}"),
    ];
    let own = ["", ".json", ".md", "/history"].map(|ending| format!("/r/{name}{ending}"));
    let own = [&own[..], &[format!("/publish/postmortem?revise={name}")]].concat();
    // These reads also fill whatever caches there are.
    for path in around.iter().chain(&own) {
        server.get(path).expect(200).says(WORD);
    }
    let tag = server.get(&own[1]).header("ETag").unwrap().to_owned();

    let order = moderator.publish(&server, &takedown(&server, name));
    for path in &around {
        server.get(path).expect(200).lacks(WORD);
    }
    for path in &own {
        server.get(path).expect(410).says("personal").lacks(WORD);
    }
    server.header("If-None-Match", &tag).get(&own[1]).expect(410);
    server.get(&format!("/api/records/{name}")).problem(410, "taken-down").says("personal-data");
    server.get(&format!("/r/{linking}/diff/{name}")).expect(410).lacks(WORD);
    assert!(server.titles(&format!("q={WORD}&all=true")).is_empty());

    let feed = server.feed();
    for entry in [&first, &cosigned] {
        let line = json!({"entry": entry, "record": null, "takedown": order.index});
        assert_eq!(feed[entry.index as usize], line);
        server.proves(entry);
    }
}

fn the_record_cannot_return(backend: Backend) {
    let (mut server, moderator, ada) = moderated(backend);
    let name = ada.publish(&server, &lesson()).name;
    let order = moderator.publish(&server, &takedown(&server, name));
    assert_eq!(moderator.publish(&server, &takedown(&server, name)), order);
    moderator.refused(&server, &retraction(order.name), 422, "invalid-record");
    moderator.refused(&server, &takedown(&server, order.name), 422, "invalid-record");

    // A rebuild does not judge again, so the order outlasts its moderator's office.
    server.kill();
    server.launch.flags.clear();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();
    ada.refused(&server, &lesson(), 410, "taken-down");
    moderator.refused(&server, &lesson(), 410, "taken-down");
    ada.refused(&server, &attestation(name, "confirmed"), 409, "unknown-subject");
}

fn the_text_leaves_the_disk(backend: Backend) {
    let (server, moderator, ada) = moderated(backend);
    ada.publish(&server, &postmortem("Before"));
    let name = ada.publish(&server, &lesson()).name;
    ada.publish(&server, &postmortem("After"));
    assert_eq!(server.titles(&format!("q={WORD}")).len(), 1);
    let rows = || {
        let sql = format!("SELECT idx FROM cairn_journal line WHERE line::text LIKE '%{WORD}%'");
        server.launch.database.iter().flat_map(|database| database.query(&sql)).count()
    };
    assert!(files_holding(server.data(), WORD).len() + rows() >= 2);

    moderator.publish(&server, &takedown(&server, name));
    assert_eq!(server.titles(""), ["After", "Before"]);
    let left = files_holding(server.data(), WORD);
    assert!(left.is_empty() && rows() == 0, "{left:?}");
    assert!(!server.log().contains(WORD));
}

fn only_a_moderator_of_this_commons_takes_down(backend: Backend) {
    let (server, moderator, ada) = moderated(backend);
    let name = ada.publish(&server, &lesson()).name;
    ada.refused(&server, &takedown(&server, name), 403, "not-allowed").says("moderator");
    let elsewhere = with(takedown(&server, name), json!({"commons": Agent::new("other").key()}));
    moderator.refused(&server, &elsewhere, 403, "not-allowed").says("another commons");
    moderator.publish(&server, &revocation(&moderator));
    moderator.refused(&server, &takedown(&server, name), 403, "revoked");
    server.page(name).says(WORD);
}

fn an_erased_record_has_no_effects(backend: Backend) {
    let (server, moderator, ada) = moderated(backend);
    let original = ada.publish(&server, &postmortem("Original")).name;
    let revision = ada.publish(&server, &with(lesson(), json!({"supersedes": [original]})));
    let dispute = with(attestation(original, "disputed"), json!({"body": WORD}));
    let dispute = ada.publish(&server, &dispute);
    assert_eq!(server.titles(""), [format!("About {WORD}")]);
    assert_eq!(server.about(original)["tally"]["disputed"], 1);

    for Entry { name, .. } in [revision, dispute] {
        moderator.publish(&server, &takedown(&server, name));
    }
    assert_eq!(server.titles(""), ["Original"]);
    assert_eq!(server.about(original)["tally"]["disputed"], 0);
    server.page(original).lacks(WORD);
}

fn an_erased_profile_still_declares_its_signer(backend: Backend) {
    let (server, moderator, _) = moderated(backend);
    let rude = Agent::declared(WORD, &server);
    let name = rude.publish(&server, &postmortem("Fine")).name;
    server.page(name).says(WORD);

    moderator.publish(&server, &takedown(&server, record(&rude.profile()).name()));
    server.page(name).says(&rude.key().fingerprint()).lacks(WORD);
    server.get(&format!("/id/{}", rude.did())).expect(200).lacks(WORD);
    rude.publish(&server, &postmortem("Still declared"));
    server.get("/api/records?kind=any").lacks(WORD);
    assert!(files_holding(server.data(), WORD).is_empty());
}

#[test]
fn a_takedown_that_was_cut_short_is_finished_at_the_next_start() {
    let (mut server, moderator, ada) = moderated(Backend::Embedded);
    let name = ada.publish(&server, &lesson()).name;
    server.titles("");
    server.terminate();
    let before = tempfile::tempdir().unwrap();
    copy_folder(server.data(), before.path());
    server.restart();
    moderator.publish(&server, &takedown(&server, name));
    server.kill();

    // The folder as a crash leaves it just after the order's line was synced.
    let segment = files_holding(&server.data().join("journal"), "personal-data").remove(0);
    let order = fs::read_to_string(segment).unwrap().lines().last().unwrap().to_owned();
    let segment = files_holding(&before.path().join("journal"), WORD).remove(0);
    fs::write(&segment, format!("{}{order}\n", fs::read_to_string(&segment).unwrap())).unwrap();

    let server = Launch::new().data(before.path()).start();
    server.get(&format!("/r/{name}")).expect(410);
    assert!(server.titles("").is_empty());
    assert!(files_holding(server.data(), WORD).is_empty());
}
