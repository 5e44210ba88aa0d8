//! `serve --demo`.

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

    assert_eq!(
        server.titles("trial=once").len()
            + server.titles("trial=duplicated").len()
            + server.titles("trial=lost").len(),
        6
    );
    let lost = server.get("/api/records?trial=lost").json();
    let name = lost["results"][0]["name"].as_str().unwrap().parse().unwrap();
    server.page(name).says("SQLite 3").says("signers' claim").says("<table>");

    let checkpoint = server.checkpoint();
    server.restart();
    assert_eq!(server.checkpoint(), checkpoint);
}
