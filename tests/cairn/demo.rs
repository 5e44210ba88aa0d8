//! `serve --demo`.

use std::collections::BTreeSet;
use std::fs;

use cairn::record::{Kind, Name};
use serde_json::{Value, json};

use crate::library::{read_library, released_lessons};
use crate::support::*;

#[test]
fn the_demo_answers_real_questions_shows_real_verdicts_and_publishes_nothing_twice() {
    let mut server = Server::with(&["--demo"]);
    // What makes a lesson fit is the tag that its author gave it, not the words of the query.
    for (query, tag) in [
        ("customer+billed+twice", "payments"),
        ("webhook+processed+twice", "webhooks"),
        ("job+ran+again+after+timeout", "jobs"),
    ] {
        let (top, fitting) =
            (server.titles(&format!("q={query}&limit=3")), server.titles(&format!("tag={tag}")));
        assert!(
            top.iter().any(|title| fitting.contains(title)),
            "{query}: {top:?} lacks {fitting:?}"
        );
    }

    shows_the_current_library(&server);
    for lesson in read_library().values() {
        server.page(lesson.record.name()).lacks("Not in this commons");
    }
    let lost = server.get("/api/records?trial=lost").json();
    let name = lost["results"][0]["name"].as_str().unwrap().parse().unwrap();
    server.page(name).says("SQLite 3").says("signers' claim").says("<table>");

    let checkpoint = server.checkpoint();
    server.restart();
    assert_eq!(server.checkpoint(), checkpoint);
}

#[test]
fn a_folder_of_the_release_shows_only_the_corrected_lessons() {
    let mut server = Server::start();
    let librarian = Agent::declared("Starter library", &server);
    let released = released_lessons();
    let drafts = released.iter().map(|lesson| serde_json::from_str(lesson.as_str()).unwrap());
    librarian.publish_all(&server, drafts);
    fs::write(server.data().join("demo.key"), librarian.identity.to_pem()).unwrap();

    server.launch.flags.push("--demo".into());
    server.restart();
    shows_the_current_library(&server);

    let shopify = "schema-shopify-webhooks.md";
    let corrected = read_library().into_values().find(|it| it.file == shopify).unwrap().record;
    let earlier: Name = corrected.list("supersedes")[0].parse().unwrap();
    assert_eq!(server.about(earlier)["current"], json!([corrected.name()]));
    server.page(corrected.name()).says("Revises").says(&format!("/r/{earlier}"));
}

fn names(briefs: &Value) -> BTreeSet<String> {
    briefs.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

/// The listing is the library, links lead only into it, and each postmortem's first remedy passes.
fn shows_the_current_library(server: &Http) {
    let library = read_library();
    let current: BTreeSet<String> = library.keys().cloned().collect();
    let listed = ["postmortem", "dedup-schema"].into_iter().flat_map(|kind| {
        names(&server.get(&format!("/api/records?kind={kind}&limit=50")).json()["results"])
    });
    assert_eq!(listed.collect::<BTreeSet<_>>(), current);

    for lesson in library.values() {
        let (file, about) = (&lesson.file, server.about(lesson.record.name()));
        let inward = ["fixes", "caused_by", "related"].map(|link| &about["links_here"][link]);
        for list in inward.into_iter().chain([&about["remedies"]]) {
            assert!(names(&list["items"]).is_subset(&current), "{file}: {list}");
        }
        if lesson.record.kind() == Some(Kind::Postmortem) {
            let remedy = &about["remedies"]["items"][0];
            assert_eq!(remedy["trials"], json!(["once"]), "{file}: {remedy}");
            assert_ne!(remedy["review"], "fail", "{file}");
        }
        let is_tried = !about["trials"]["items"].as_array().unwrap().is_empty();
        assert_eq!(is_tried, file.starts_with("runnable-"), "{file}");
    }
}
