//! Reading every entry in order, and waiting for the next.

use std::time::{Duration, Instant};

use cairn::wire::FeedItem;
use serde_json::json;

use crate::support::*;

on_both_journals!(the_feed_has_every_entry_with_its_record, a_waiting_reader_gets_the_next_entry,);

fn indexes(server: &Http, query: &str) -> Vec<u64> {
    let lines = server.get(&format!("/api/entries?{query}")).expect(200).lines();
    lines.iter().map(|line| line["entry"]["index"].as_u64().unwrap()).collect()
}

fn the_feed_has_every_entry_with_its_record(backend: Backend) {
    let server = backend.start();
    for name in ["ada", "bob"] {
        Agent::declared(name, &server).publish(&server, &postmortem("Signed by both"));
    }
    let items: Vec<FeedItem> = serde_json::from_value(json!(server.feed())).unwrap();
    for item in &items {
        item.entry.verify(item.content.record().unwrap()).unwrap();
    }
    assert!(items.is_sorted_by_key(|item| item.entry.time.unix()));

    assert_eq!(indexes(&server, ""), [0, 1, 2, 3]);
    assert_eq!(indexes(&server, "from=1&limit=2"), [1, 2]);
    assert_eq!(indexes(&server, "from=3&wait=30"), [3]);
    assert!(indexes(&server, "from=4").is_empty());
    assert!(indexes(&server, &format!("from={}", u64::MAX)).is_empty());
}

fn a_waiting_reader_gets_the_next_entry(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let began = Instant::now();
    assert!(indexes(&server, "from=1&wait=1").is_empty());
    assert!(began.elapsed() >= Duration::from_secs(1));

    std::thread::scope(|scope| {
        let reader = scope.spawn(|| indexes(&server, "from=2&wait=30"));
        server.await_long_poll();
        ada.publish(&server, &postmortem("Not yet the one"));
        ada.publish(&server, &postmortem("The one"));
        assert_eq!(reader.join().unwrap(), [2]);
    });
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn large_records_come_in_shorter_pages() {
    let large = with(postmortem("Large"), json!({"body": ".".repeat(130_000)}));
    for server in [Backend::Embedded, Backend::Postgres].map(Backend::start) {
        for n in 0..100 {
            Agent::declared(&format!("signer {n}"), &server).publish(&server, &large);
        }
        let first = server.get("/api/entries").text.lines().count() as u64;
        assert!((1..200).contains(&first));
        assert_eq!(indexes(&server, &format!("from={first}&limit=1")), [first]);
    }
}

#[test]
fn a_page_has_a_thousand_entries_at_most() {
    let server = Server::start();
    let lessons = (0..1_000).map(|n| postmortem(&n.to_string()));
    Agent::declared("ada", &server).publish_all(&server, lessons);
    assert_eq!(indexes(&server, "limit=5000"), Vec::from_iter(0..1_000));
    assert_eq!(indexes(&server, "from=1000"), [1_000]);
}

#[test]
fn a_parameter_that_is_no_number_is_named() {
    let server = Server::start();
    for (name, value) in [("from", "-1"), ("from", "first"), ("limit", "1.5"), ("wait", "long")] {
        server.get(&format!("/api/entries?{name}={value}")).problem(400, "malformed").says(name);
    }
}
