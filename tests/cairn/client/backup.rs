//! `cairn export` and `cairn restore`.

use std::fs;
use std::sync::Arc;

use cairn::log::Entry;
use serde_json::json;

use super::{User, lessons, moderated};
use crate::support::{
    Agent, Backend, Database, Launch, Reply, Server, files_holding, on_both_journals, postmortem,
    takedown, with,
};

const PRIVATE: &str = "Someone's home address";

/// A commons with a co-signature, an idempotency key and a takedown.
fn commons(launch: Launch) -> (Server, Agent, Entry) {
    let (server, moderator) = moderated(launch);
    moderator.publish_all(&server, lessons(0..20));
    let ada = Agent::declared("ada", &server);
    ada.publish(&server, &postmortem("Lesson 3"));
    let keyed = send_keyed(&ada, &server, "Keyed").receipt();
    let private = ada.publish(&server, &postmortem(PRIVATE)).name;
    moderator.publish(&server, &takedown(&server, private));
    (server, ada, keyed)
}

fn send_keyed(agent: &Agent, server: &Server, title: &str) -> Reply {
    let envelope = with(agent.envelope(&postmortem(title)), json!({"idempotency_key": "job-1"}));
    server.post_json("/api/records", &envelope)
}

/// The flags that name a launch's store.
fn store(launch: &Launch) -> Vec<&str> {
    let database = launch.database.iter().flat_map(|database| ["--database", &database.url]);
    ["--data", launch.data.to_str().unwrap()].into_iter().chain(database).collect()
}

fn moved(from: &Server, to: Launch) -> Server {
    let user = User::of(&from.url);
    user.run(&[&["export", "--out", "all.jsonl"], &store(&from.launch)[..]].concat()).expect(0);
    assert!(!user.read("all.jsonl").contains(PRIVATE));
    fs::create_dir_all(&to.data).unwrap();
    fs::copy(from.data().join("log.key"), to.data.join("log.key")).unwrap();
    user.run(&[&["restore", "all.jsonl"], &store(&to)[..]].concat()).expect(0).lacks("read-only");
    to.start()
}

fn a_commons_moves_there_and_back_unchanged(backend: Backend) {
    let (first, ada, keyed) = commons(Launch::new());
    let second = moved(&first, backend.launch());
    let third = moved(&second, Launch::new());
    for copy in [&second, &third] {
        assert_eq!((copy.checkpoint(), copy.feed()), (first.checkpoint(), first.feed()));
        let replay = send_keyed(&ada, copy, "Keyed");
        assert_eq!((replay.replayed(), replay.receipt()), (true, keyed.clone()));
        send_keyed(&ada, copy, "Another").problem(422, "key-reused");
        ada.refused(copy, &postmortem(PRIVATE), 410, "taken-down");
        assert_eq!(copy.titles("q=keyed"), ["Keyed"]);
        assert_eq!(ada.publish(copy, &postmortem("New")).index, first.size());
    }
    if let Some(database) = &second.launch.database {
        User::of(&second.url).run(&["audit", &database.url]).expect(0).says("audited 27 entries");
    }
}

fn a_failed_restore_leaves_nothing_and_a_finished_one_is_not_overwritten(backend: Backend) {
    let (server, ..) = commons(Launch::new());
    let (user, launch) = (User::of(&server.url), backend.launch());
    let whole = user.run(&["export", "--out", "-"]).expect(0).stdout;
    user.write("whole.jsonl", &whole);
    user.write("cut.jsonl", whole.split_inclusive('\n').take(12).collect::<String>());
    let restore = |file| user.run(&[&["restore", file], &store(&launch)[..]].concat());

    restore("cut.jsonl").expect(1).warns("entry 11: missing");
    user.write("torn.jsonl", &whole[..whole.find("Lesson 12").unwrap()]);
    restore("torn.jsonl").expect(1).warns("cut short");
    assert!(files_holding(&launch.data, "Lesson").is_empty());
    if launch.database.is_some() {
        launch.refused().warns("unfinished");
    }
    restore("whole.jsonl").expect(0).warns("read-only");
    restore("whole.jsonl").expect(1).warns("already holds a commons");
    assert_eq!(launch.start().checkpoint(), server.checkpoint());
}

on_both_journals!(
    a_commons_moves_there_and_back_unchanged,
    a_failed_restore_leaves_nothing_and_a_finished_one_is_not_overwritten,
);

#[test]
fn only_an_export_of_the_store_has_idempotency_digests() {
    let (server, ..) = commons(Launch::new());
    let user = User::of(&server.url);
    user.run(&["export", "--out", "-"]).expect(0).lacks("idempotency");
    let stored = user.run(&[&["export", "--out", "-"], &store(&server.launch)[..]].concat());
    stored.expect(0).says("idempotency").lacks("job-1");
}

#[test]
fn a_folder_in_use_is_not_restored_into() {
    let (server, ..) = commons(Launch::new());
    let user = User::of(&server.url);
    user.run(&["export", "--out", "all.jsonl"]).expect(0);
    let restore = user.run(&[&["restore", "all.jsonl"], &store(&server.launch)[..]].concat());
    restore.expect(1).warns("in use");
}

#[test]
fn an_export_replaces_only_an_export_or_an_empty_file() {
    let server = Server::start();
    let (user, key_file) = (User::of(&server.url), server.data().join("log.key"));
    let export = |out| user.run(&[&["export", "--out", out], &store(&server.launch)[..]].concat());
    let key = fs::read(&key_file).unwrap();
    export(key_file.to_str().unwrap()).expect(2).warns("not an export");
    assert_eq!(fs::read(&key_file).unwrap(), key);

    user.write("all.jsonl", "");
    export("all.jsonl").expect(0);
    Agent::declared("ada", &server);
    export("all.jsonl").expect(0);
    assert_eq!(user.read("all.jsonl").lines().count(), 2);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_journal_that_was_moved_to_a_database_is_not_left_beside_it() {
    let (mut old, ..) = commons(Launch::new());
    old.terminate();
    let new = moved(&old, Backend::Postgres.launch());
    old.launch.database.clone_from(&new.launch.database);
    old.launch.refused().expect(1).warns("holds a journal").warns("delete journal/");

    fs::remove_dir_all(old.data().join("journal")).unwrap();
    Launch::new().data(old.data()).refused().expect(1).warns("--database");
    old.restart();
    assert_eq!(old.checkpoint(), new.checkpoint());
}

#[test]
fn an_empty_commons_moves_too() {
    let empty = Server::start();
    assert_eq!(moved(&empty, Launch::new()).checkpoint(), empty.checkpoint());
}

#[test]
fn text_that_a_crash_left_unerased_is_not_exported() {
    let (mut server, moderator) = moderated(Launch::new());
    let private = moderator.publish(&server, &postmortem(PRIVATE)).name;
    let segment = server.data().join("journal/00000000000000000000.jsonl");
    let before = fs::read_to_string(&segment).unwrap();
    moderator.publish(&server, &takedown(&server, private));
    server.kill();
    let order = fs::read_to_string(&segment).unwrap().lines().last().unwrap().to_owned();
    fs::write(&segment, format!("{before}{order}\n")).unwrap();

    let export = [&["export", "--out", "-"], &store(&server.launch)[..]].concat();
    User::of(&server.url).run(&export).expect(0).says(r#""takedown":2"#).lacks(PRIVATE);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_mirror_keeps_its_copy_in_postgres() {
    let (origin, ..) = commons(Launch::new());
    let launch = Launch::new().database(Arc::new(Database::fresh()));
    let mirror = launch.flags(&["--follow", &origin.url]).start();
    super::await_copy(&mirror, &origin);
    assert_eq!(mirror.feed(), origin.feed());
}

#[test]
fn an_export_replaces_only_an_earlier_state_of_the_same_log() {
    let (origin, user) = (Server::start(), User::of(""));
    let ada = Agent::declared("ada", &origin);
    let export = |server: &Server, more: &[&str]| {
        let key = origin.data().join("log.key");
        let key =
            if server.log_key() == origin.log_key() { key } else { server.data().join("log.key") };
        let (data, key) = (server.data().to_str().unwrap(), key.to_str().unwrap());
        let flags = ["--server", &server.url, "--data", data, "--log-key-file", key];
        user.run(&[&["export", "--out", "backup"], &flags[..], more].concat())
    };
    export(&origin, &[]).expect(0);
    ada.publish_all(&origin, lessons(0..3));
    export(&origin, &[]).expect(0).says("4 entries");
    let kept = user.read("backup");

    export(&Server::start(), &[]).expect(1).warns("another log, with 4 entries").warns("--force");
    let twin = origin.sibling().start();
    export(&twin, &[]).expect(1).warns("it has 4 entries, and this commons has only 0");
    Agent::declared("eve", &twin).publish_all(&twin, lessons(0..5));
    export(&twin, &[]).expect(1).warns("are not the first 4 of this commons");
    assert_eq!(user.read("backup"), kept);
    export(&twin, &["--force"]).expect(0).says("6 entries");
}
