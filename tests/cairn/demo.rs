//! `serve --demo`.

use std::collections::BTreeSet;
use std::fs;

use cairn::record::{Kind, Record};
use serde_json::{Value, json};

use crate::library::{Lesson, read_library, released_lessons};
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
    assert!(server.log().contains("tried=0"), "{}", server.log());
}

#[test]
fn a_folder_of_earlier_releases_shows_only_the_corrected_lessons() {
    let [first, second] = released_lessons();
    for releases in [&[&first][..], &[&second], &[&first, &second]] {
        let mut server = Server::start();
        let librarian = Agent::declared("Starter library", &server);
        let released = releases.iter().copied().flatten();
        let drafts = released.clone().map(|it| serde_json::from_str(it.as_str()).unwrap());
        librarian.publish_all(&server, drafts);
        fs::write(server.data().join("demo.key"), librarian.identity.to_pem()).unwrap();

        server.launch.flags.push("--demo".into());
        server.restart();
        shows_the_current_library(&server);

        let library = read_library();
        for earlier in released.map(Record::name) {
            let revises =
                |it: &&Lesson| it.record.list("supersedes").contains(&earlier.to_string());
            let Some(Lesson { record, file, .. }) = library.values().find(revises) else {
                continue;
            };
            assert_eq!(server.about(earlier)["current"], json!([record.name()]), "{file}");
            server.page(record.name()).says("Revises").says(&format!("/r/{earlier}"));
        }
    }
}

#[test]
fn a_trial_by_a_stranger_or_of_an_older_suite_does_not_spare_the_demo_a_run() {
    let mut server = Server::start();
    let (librarian, stranger) =
        (Agent::declared("Starter library", &server), Agent::declared("Stranger", &server));
    let library = read_library();
    let runnable: Vec<_> = library.values().filter(|it| it.file.starts_with("runnable-")).collect();
    let signed = [(&librarian, "99"), (&librarian, "2"), (&stranger, "99")];
    for (Lesson { record, .. }, (signer, suite)) in runnable.iter().zip(signed) {
        librarian.publish(&server, &serde_json::from_str(record.as_str()).unwrap());
        let trial = json!({"kind": "trial", "engine": "SQLite 3", "verdict": "once"});
        signer.publish(&server, &with(trial, json!({"subject": record.name(), "suite": suite})));
    }
    fs::write(server.data().join("demo.key"), librarian.identity.to_pem()).unwrap();
    server.launch.flags.push("--demo".into());
    server.restart();
    assert!(server.log().contains(&format!("tried={}", runnable.len() - 1)), "{}", server.log());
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

    let reproductions = server.get("/api/records?kind=reproduction&limit=50").json();
    assert_eq!(names(&reproductions["results"]).len(), 12);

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
        for reproduction in about["reproductions"]["items"].as_array().unwrap() {
            let own = server.about(reproduction["name"].as_str().unwrap().parse().unwrap());
            assert_eq!(own["trials"]["items"], json!([]), "the demo has not run {reproduction}");
        }
    }
}
