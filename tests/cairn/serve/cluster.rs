//! Many servers on one PostgreSQL.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use serde_json::{Value, json};

use super::own_postgres::OwnPostgres;
use crate::support::*;

fn pair(flags: &[&str]) -> (Server, Server) {
    let first = Backend::Postgres.with(flags);
    let second = first.sibling().start();
    (first, second)
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn what_one_server_acknowledged_is_at_once_on_another() {
    /// Given a draft, and the first server's reply to it.
    type Check<'a> = &'a dyn Fn(&Value, &Reply);

    let (one, two) = pair(&[]);
    let ada = Agent::declared("ada", &one);
    let checks: [Check; 10] = [
        &|_, first| drop(two.page(first.receipt().name)),
        &|_, first| drop(two.get(&format!("{}.json", first.location())).expect(200)),
        &|_, first| drop(two.get(&format!("/receipt/{}", first.receipt().index)).expect(200)),
        &|_, first| assert_eq!(two.about(first.receipt().name)["entries"][0], first.json()),
        &|_, first| assert_eq!(two.feed().last().unwrap()["entry"], first.json()),
        &|_, first| two.proves(&first.receipt()),
        &|_, _| assert_eq!(two.checkpoint(), one.checkpoint()),
        &|draft, _| assert_eq!(two.titles("q=lesson&limit=1"), [draft["title"].clone()]),
        &|draft, first| assert_eq!(ada.send(&two, draft).text, first.text),
        &|_, first| drop(ada.publish(&two, &attestation(first.receipt().name, "confirmed"))),
    ];
    // A new record for each check, so that none of them catches the server up for the next.
    for (n, check) in checks.iter().enumerate() {
        let draft = postmortem(&format!("Lesson {n}"));
        check(&draft, &ada.send(&one, &draft).expect(201));
    }
    ada.publish(&one.header("Idempotency-Key", "k"), &postmortem("Keyed"));
    ada.send(&two.header("Idempotency-Key", "k"), &postmortem("Other")).problem(422, "key-reused");
    ada.publish(&one, &revocation(&ada));
    ada.send(&two, &postmortem("After")).problem(403, "revoked");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_reader_waiting_on_one_server_hears_of_anothers_entry() {
    let (one, two) = pair(&[]);
    let mut reader = Socket::open(&two);
    reader
        .send("GET /api/entries?wait=30 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    two.await_long_poll();
    let ada = Agent::declared("ada", &one);
    assert!(reader.rest().contains(&ada.did()));
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn racing_servers_bind_a_key_once() {
    let (one, two) = pair(&[]);
    let ada = Agent::declared("ada", &one);
    for key in 0..20 {
        let statuses = at_once(4, |n| {
            let keyed = [&one, &two][n % 2].header("Idempotency-Key", &key.to_string());
            ada.send(&keyed, &postmortem(&format!("{key}.{n}"))).status
        });
        assert_eq!(Vec::from_iter(statuses.into_iter().sorted()), [201, 422, 422, 422]);
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_takedown_reaches_every_server_even_one_that_was_down() {
    let (one, two) = pair(&["--moderator", &Agent::new("ada").did()]);
    let mut three = one.sibling().start();
    let (ada, word) = (Agent::declared("ada", &one), "zyxquokkaq");
    let name = ada.publish(&one, &postmortem(word)).name;
    for server in [&one, &two, &three] {
        server.page(name);
        assert_eq!(server.titles(""), [word]);
    }
    three.kill();
    ada.publish(&one, &takedown(&one, name));
    three.restart();

    for server in [&two, &three, &one] {
        server.get(&format!("/r/{name}")).expect(410);
        assert!(server.titles("all=true").is_empty());
        assert!(files_holding(server.data(), word).is_empty());
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn an_index_of_another_log_is_refused() {
    let [mut ours, theirs] = [(); 2].map(|()| Backend::Postgres.start());
    Agent::declared("ada", &ours);
    Agent::declared("bob", &theirs);
    ours.terminate();
    let mixed = theirs.sibling().data(ours.data());
    mixed.refused().expect(1).warns("belongs to another log").warns("delete index/ and checkpoint");

    fs::remove_dir_all(ours.data().join("index")).unwrap();
    fs::remove_file(ours.data().join("checkpoint")).unwrap();
    assert_eq!(mixed.start().titles("kind=profile"), ["bob"]);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn an_index_ahead_of_the_database_gives_no_answers() {
    let mut server = Backend::Postgres.start();
    let ada = Agent::declared("ada", &server);
    let lost = ada.publish(&server, &postmortem("Lost with the backup")).name;
    server.launch.database.as_ref().unwrap().query("DELETE FROM cairn_journal WHERE idx = 1");

    for path in ["/healthz", "/log/checkpoint", "/api/records", &format!("/r/{lost}.json")] {
        server.get(path).expect(503).says("ahead of the journal");
    }
    for title in ["Lost with the backup", "New"] {
        ada.send(&server, &postmortem(title)).problem(503, "unavailable");
    }
    server.terminate();
    server
        .launch
        .refused()
        .expect(1)
        .warns("ahead of the journal")
        .warns("delete index/ and checkpoint");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_server_without_the_shared_key_signs_nothing() {
    let one = Backend::Postgres.start();
    let keyless = Launch::new().database(one.launch.database.clone().unwrap()).start();
    let ada = Agent::declared("ada", &one);
    ada.send(&keyless, &postmortem("T")).problem(403, "read-only");
    keyless.get("/healthz").expect(503).says("private key");
    assert!(!keyless.data().join("log.key").exists());
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn servers_that_start_together_found_one_log() {
    let (database, shared) = (Arc::new(Database::fresh()), tempfile::tempdir().unwrap());
    let key_file = shared.path().join("log.key");
    let flags = ["--log-key-file", key_file.to_str().unwrap()];
    let servers = at_once(3, |_| Launch::new().database(database.clone()).flags(&flags).start());
    for (n, server) in servers.iter().enumerate() {
        Agent::declared(&n.to_string(), server);
    }
    assert!(servers.iter().map(|server| server.checkpoint()).all_equal());
}

/// Sends one envelope as a client should: again, until the answer is not a passing failure.
fn deliver(server: &Http, envelope: &str) -> String {
    let mut reply = None;
    eventually("an envelope is answered", || {
        reply = server.attempt("POST", "/api/records", envelope.as_bytes()).ok();
        reply.as_ref().is_some_and(|reply| reply.status != 503)
    });
    reply.unwrap().expect(201).text
}

/// Delivers every envelope, in an order of its own, and returns the receipts in the given order.
fn deliver_all(server: &Http, envelopes: &[String], seed: u64, done: &AtomicUsize) -> Vec<String> {
    let mut order: Vec<_> = envelopes.iter().enumerate().collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    let receipts = at_once(8, |sender| {
        let share = order.iter().skip(sender).step_by(8);
        let delivered = share.map(|(position, envelope)| (*position, deliver(server, envelope)));
        Vec::from_iter(delivered.inspect(|_| _ = done.fetch_add(1, Relaxed)))
    });
    receipts.into_iter().flatten().sorted().map(|(_, receipt)| receipt).collect()
}

#[test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
fn three_servers_agree_through_a_kill_a_pause_and_a_database_crash() {
    let (postgres, count) = (OwnPostgres::start(), count_from("CAIRN_TEST_ENVELOPES", 400));
    let url = format!("{}?sslmode=disable", postgres.url);
    let first = Server::with(&["--database", &url]);
    let mut servers = [first.sibling().start(), first.sibling().start(), first];
    let ada = Agent::declared("ada", &servers[0]);
    let drafts = (1..count).map(|n| postmortem(&format!("No. {n}"))).chain([ada.profile()]);
    let keyed = |(n, draft)| with(ada.envelope(&draft), json!({"idempotency_key": format!("{n}")}));
    let envelopes: Vec<_> = drafts.enumerate().map(|item| keyed(item).to_string()).collect();

    let (clients, done) =
        (servers.each_ref().map(|server| Http::clone(server)), AtomicUsize::new(0));
    let receipts = std::thread::scope(|scope| {
        let load =
            scope.spawn(|| at_once(3, |n| deliver_all(&clients[n], &envelopes, n as u64, &done)));
        let progress = |deliveries| {
            let start = done.load(Relaxed);
            for target in start..=start + deliveries {
                eventually("the others go on", || done.load(Relaxed) >= target);
            }
        };
        progress(count / 4);
        servers[0].kill();
        servers[1].pause();
        progress(50);
        servers[0].restart();
        progress(50);
        postgres.control("restart");
        progress(50);
        servers[1].resume();
        load.join().unwrap()
    });

    assert!(receipts.iter().all_equal());
    for server in &servers {
        let entries = server.feed().into_iter().map(|line| line["entry"].to_string());
        assert!(entries.sorted().eq(receipts[0].iter().cloned().sorted()));
        assert_eq!((server.size(), server.checkpoint()), (count as u64, servers[0].checkpoint()));
        Cli::new().run(&["audit", &server.url]).expect(0);
    }
}
