//! Data folders that earlier releases wrote. Every later release must open them, so a fixture is
//! never edited or made again: a new storage format adds a folder beside the others.
//!
//! Each has every kind of record that its release knew, and beside it the checkpoint and the feed
//! that it served. Its `log.key` is a test key, seeded like the agents' keys.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const FIRST_RELEASE: &str = "tests/fixtures/commons-0.1";
const SECOND_RELEASE: &str = "tests/fixtures/commons-0.2";
const THIRD_RELEASE: &str = "tests/fixtures/commons-0.3";
/// The index and the catalog that the first release made of its folder.
const DERIVED: &str = "tests/fixtures/derived-0.1";

#[test]
fn a_folder_from_the_first_release_opens_and_grows() {
    opens_and_grows(Launch::new());
}

#[test]
fn so_it_does_with_its_index_and_catalog_in_place() {
    let launch = Launch::new();
    copy_folder(Path::new(DERIVED), &launch.data);
    opens_and_grows(launch);
}

#[test]
fn a_folder_and_a_watch_from_the_second_release_open_and_go_on() {
    let (server, cli) = (opens_whole(SECOND_RELEASE, Launch::new()), Cli::new());
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(Agent::new);
    let schema = "Get or create, by inserting first under a unique constraint";
    assert_eq!(server.titles(""), [schema, "Mailed twice", "Charged twice"]);
    let address = |file| format!("/id/{}/at/ops/{file}", ada.key());
    let page = server.get(server.get(&address("charges.md")).location());
    page.says(&address("mail.md")).says("https://git.example/blob/main/docs/chart.png");
    bob.refused(&server, &postmortem("New"), 403, "revoked");
    eve.refused(&server, &postmortem("New"), 403, "banned");

    server.proves(&ada.publish(&server, &postmortem("New")));
    cli.write("watch.json", fs::read(Path::new(SECOND_RELEASE).join("watch.json")).unwrap());
    let watched = cli.run(&["watch", "--once", "--state", "watch.json", "--server", &server.url]);
    assert_eq!(watched.expect(0).says("\"New\"").stdout.lines().count(), 1);
    cli.run(&["audit", &server.url]).expect(0);
}

#[test]
fn a_folder_from_the_third_release_keeps_its_policy_and_its_powers() {
    let server = opens_whole(THIRD_RELEASE, Launch::new());
    let [ada, cy, eve, moderator] = ["ada", "cy", "eve", "moderator"].map(Agent::new);
    let schema = "Get or create, by inserting first under a unique constraint";
    assert_eq!(server.titles(""), ["Refunded twice", schema, "Mailed twice", "Charged twice"]);
    let listed = server.get("/api/records").json();
    let name = |place: usize| listed["results"][place]["name"].as_str().unwrap();

    // No flag names the trusted key or the moderator, so these come from the stored policy.
    let tried = server.about(name(1).parse().unwrap());
    assert_eq!(tried["trusted"], true);
    assert_eq!(tried["reproductions"]["items"].as_array().unwrap().len(), 1);
    moderator.publish(&server, &takedown(&server, name(2).parse().unwrap()));

    let erased = "This report names a customer, and gives the street and the town where they live.";
    ada.refused(&server, &with(postmortem("Again"), json!({"body": erased})), 410, "taken-down");
    eve.refused(&server, &postmortem("New"), 403, "banned");
    cy.publish(&server, &with(postmortem("Handed over"), json!({"supersedes": [name(0)]})));
    assert_eq!(server.titles(""), ["Handed over", schema, "Charged twice"]);
}

#[test]
fn a_clients_files_from_the_third_release_go_on_working() {
    let (server, cli) = (opens_whole(THIRD_RELEASE, Launch::new()), Cli::new());
    copy_folder(Path::new(THIRD_RELEASE), cli.folder());
    fs::set_permissions(cli.home().join("identity.key"), fs::Permissions::from_mode(0o600))
        .unwrap();
    // The client keeps a folder for each address, and this server has another port.
    let folder = |url: &str| {
        let readable = url.trim_start_matches("http://").replace(':', "-");
        cli.home().join(format!("servers/{readable}-{:.12}", blake3::hash(url.as_bytes()).to_hex()))
    };
    fs::rename(folder("http://127.0.0.1:7420"), folder(&server.url)).unwrap();
    let run = |words: &[&str]| cli.run(&[words, &["--server", &server.url]].concat()).expect(0);

    run(&["id", "show"]).says(&Agent::new("ada").did());
    run(&["outbox", "send"]).lacks("pinned the log key");
    assert_eq!(server.titles("limit=1"), ["Written offline"]);
    let watched = run(&["watch", "--once", "--state", "watch.json"]).says("Written offline");
    assert_eq!(watched.stdout.lines().count(), 1);
    run(&["verify", "bundle.json"]).says("verified");
    cli.run(&["restore", "export.jsonl", "--data", "restored"]).expect(0);
    cli.run(&["audit", "restored"]).expect(0).says("24 entries");
}

/// Every entry is served as it was, and every record replays.
fn opens_whole(fixture: &str, launch: Launch) -> Server {
    let fixture = Path::new(fixture);
    let served = |file| fs::read_to_string(fixture.join(file)).unwrap();
    copy_folder(&fixture.join("data"), &launch.data);
    let server = launch.flags(&["--key-retention", "forever"]).start();

    assert_eq!(server.get("/log/checkpoint").text, served("checkpoint"));
    let lines: Vec<Value> = served("entries.jsonl").lines().map(|l| l.parse().unwrap()).collect();
    assert_eq!(server.feed(), lines);
    for line in lines {
        let (entry, record) = (&line["entry"], &line["record"]);
        let page = server.get(&format!("/r/{}", entry["name"].as_str().unwrap()));
        page.expect(if record.is_null() { 410 } else { 200 });
        if !record.is_null() {
            let envelope = json!({"record": record, "signer": entry["signer"], "signature": entry["signature"]});
            assert_eq!(server.post_json("/api/records", &envelope).json(), *entry);
        }
    }
    server
}

fn opens_and_grows(launch: Launch) {
    let server = opens_whole(FIRST_RELEASE, launch);
    let [ada, bob] = ["ada", "bob"].map(Agent::new);
    assert_eq!(server.titles(""), ["Inbox table, revised", "Café charged twice: 重复扣款"]);
    ada.refused(&server.header("Idempotency-Key", "run-1"), &schema("New"), 422, "key-reused");
    ada.refused(&server, &postmortem("Erased"), 410, "taken-down");
    bob.refused(&server, &schema("New"), 403, "revoked");
    server.proves(&ada.publish(&server, &schema("New")));
    Cli::new().run(&["audit", &server.url]).expect(0);
}
