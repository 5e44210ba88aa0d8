//! `/healthz` says ok only while a publish and a search would both succeed.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn a_catalog_that_cannot_be_written_is_unhealthy_until_it_can() {
    let mut server = Server::start();
    let ada = Agent::declared("ada", &server);
    server.terminate();
    let catalog = server.data().join("catalog");
    fs::remove_dir_all(&catalog).unwrap();
    fs::write(&catalog, "someone's notes").unwrap();

    server.restart();
    server.get("/healthz").expect(503).says("catalog cannot be written");
    server.get("/").expect(503).says("catalog cannot be written");
    ada.publish(&server, &postmortem("Meanwhile"));
    assert!(server.log().contains("catalog must be a folder"));

    fs::remove_file(&catalog).unwrap();
    server.await_health(200);
    assert_eq!(server.titles(""), ["Meanwhile"]);

    // Its open files would go on answering until the next publish.
    fs::remove_dir_all(&catalog).unwrap();
    fs::write(&catalog, "someone's notes").unwrap();
    server.get("/healthz").expect(503).says("catalog cannot be written");
}

#[test]
fn a_log_key_that_has_left_the_folder_is_missed_before_the_next_start() {
    let server = Server::start();
    let (key, aside) = (server.data().join("log.key"), server.data().join("aside"));
    fs::rename(&key, &aside).unwrap();
    server.get("/healthz").expect(503).says("private key has left");
    fs::write(&key, Agent::new("another").identity.to_pem()).unwrap();
    server.get("/healthz").expect(503).says("that very key");
    fs::rename(aside, key).unwrap();
    server.get("/healthz").expect(200);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_database_that_refuses_writes_is_unhealthy_until_it_takes_them() {
    let server = Backend::Postgres.start();
    let (ada, database) =
        (Agent::declared("ada", &server), server.launch.database.as_ref().unwrap());
    let name = database.query("SELECT current_database()").remove(0);
    let set_read_only = |value| {
        database.query(&format!(
            "BEGIN READ WRITE; ALTER DATABASE {name} SET default_transaction_read_only = {value}; COMMIT"
        ))
    };
    set_read_only("on");
    database.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'cairn'",
    );
    eventually("the server notices", || server.get("/healthz").text.contains("read-only"));
    ada.send(&server, &postmortem("T")).problem(503, "unavailable").says("read-only");
    assert!(!server.log().contains("publishing again"));
    set_read_only("off");
    server.await_health(200);
    ada.insist(&server, &postmortem("T"));

    // Like a full disk, this shows only when a row is written.
    database.query("ALTER TABLE cairn_journal ADD CONSTRAINT full_up CHECK (idx < 2)");
    ada.send(&server, &postmortem("U")).problem(503, "unavailable");
    server.get("/healthz").expect(503).says("refuses");
    database.query("ALTER TABLE cairn_journal DROP CONSTRAINT full_up");
    ada.insist(&server, &postmortem("U"));
    server.get("/healthz").expect(200);
}

#[test]
#[ignore = "needs a minute"]
fn publishers_wait_for_the_catalog_and_searches_are_answered() {
    const RECORD_BYTES: usize = 120_000;
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    server.get("/healthz").expect(200);
    let mut random = fastrand::Rng::with_seed(0);
    let mut word = || format!("{:060x} ", random.u128(..));
    let wordy = (0..count_from("CAIRN_TEST_WORDY", 100)).map(|number| {
        let body: String = (0..RECORD_BYTES / 61).map(|_| word()).collect();
        ada.envelope(&with(postmortem(&format!("Wordy {number}")), json!({"body": body})))
    });
    let wordy: Vec<_> = wordy.collect();
    let gauge = |name: &str| -> usize {
        let metrics = server.get("/metrics").text;
        metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    };
    let mut most_waiting = 0;
    for items in wordy.chunks(25) {
        let reply = server.post_json("/api/batch", &json!({"items": items})).expect(200);
        reply.lacks("problem");
        most_waiting = most_waiting.max(gauge("cairn_catalog_backlog_bytes"));
    }
    assert!((25 * RECORD_BYTES / 2..=8 << 20).contains(&most_waiting), "{most_waiting}");
    assert_eq!(server.titles("limit=1"), [format!("Wordy {}", wordy.len() - 1)]);
    eventually("the room is given back", || gauge("cairn_catalog_backlog_bytes") == 0);
}
