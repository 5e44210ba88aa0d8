//! What lists say of each lesson, and what their filters find.

use serde_json::json;

use super::html::captures;
use crate::doors::mcp::{Mcp, over_http};
use crate::support::*;

#[test]
fn a_tag_or_a_system_is_found_and_counted_in_the_singular_and_the_plural() {
    let server = Server::start();
    let lessons = [
        (
            "A",
            json!({"tags": ["webhook", "retry", "idempotency key"], "systems": "cloudflare queue"}),
        ),
        ("B", json!({"tags": ["webhooks", "webhook", "ordering"]})),
        ("C", json!({"tags": ["webhooks", "https"]})),
    ];
    let lessons = lessons.map(|(title, fields)| with(postmortem(title), fields));
    Agent::declared("ada", &server).publish_all(&server, lessons);
    for (query, titles) in [
        ("tag=webhooks", "CBA"),
        ("tag=webhook", "CBA"),
        ("tag=retries", "A"),
        ("tag=idempotency-keys", "A"),
        ("system=cloudflare+queues", "A"),
        ("tag=orders", ""),
        ("tag=http", ""),
    ] {
        assert_eq!(server.titles(query).concat(), titles, "{query}");
    }
    let offered =
        |path| captures(&server.get(path), r#">webhooks?</(\w+> <span class="count">\d+)"#);
    assert_eq!(offered("/records"), [r#"a> <span class="count">3"#]);
    assert_eq!(offered("/records?tag=webhooks"), [r#"strong> <span class="count">3"#]);
}

#[test]
fn every_list_dates_an_incident_by_when_it_occurred() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let old = with(postmortem("Billed again"), json!({"occurred": "2013-07-18"}));
    let old = ada.publish(&server, &old).name;
    let fix = ada.publish(&server, &with(schema("A fix"), json!({"fixes": [old]}))).name;
    let others = [format!("/id/{}", ada.did()), format!("/r/{fix}"), format!("/r/{old}/history")];
    for path in others.iter().map(String::as_str).chain(["/", "/records?q=billed"]) {
        server.get(path).says("occurred <time>2013-07-18");
    }
    server.get("/records").says("Dedup schema · published <time");
    server.get("/feed.atom").says("Occurred 2013-07-18. ");
    let found = over_http(&server).call("search", json!({"query": "billed"}));
    assert_eq!(found["results"][0]["occurred"], "2013-07-18");
    let search = ["search", "--server", &server.url, "billed"];
    Cli::new().run(&search).expect(0).says("occurred 2013-07-18");
}

#[test]
fn a_snippet_has_no_tags_that_the_page_takes_for_markup() {
    let server = Server::start();
    let body = "<p>A <b>re</b>try of <code>Vec<U></code> was <s>safe</s>.</p>";
    let draft = with(postmortem("Tags"), json!({"body": body}));
    Agent::declared("ada", &server).publish(&server, &draft);
    let found = server.get("/api/records").json();
    assert_eq!(found["results"][0]["snippet"], "A retry of Vec<U> was [struck out: safe].");
}

#[test]
fn the_front_page_begins_with_the_readers_problem_and_offers_a_trial() {
    let page = Server::start().get("/").says("cairn trial --init").text;
    let places = ["charged twice", "trial", "hash"].map(|words| page.find(words).expect(words));
    assert!(places.is_sorted(), "{page}");
}
