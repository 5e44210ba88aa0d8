//! `cairn audit`, on each kind of copy.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::proxy::{Answer, Proxy};
use super::{User, await_copy, lessons, moderated};
use crate::support::{Agent, Http, Launch, Server, name_of, postmortem, record, takedown};

/// More than one tile of entries, with a co-signed record that was taken down.
fn commons() -> (Server, Agent) {
    let (server, moderator) = moderated(Launch::new());
    moderator.publish_all(&server, lessons(1..300));
    let erased = Agent::declared("ada", &server).publish(&server, &postmortem("Lesson 9")).name;
    moderator.publish(&server, &takedown(&server, erased));
    (server, moderator)
}

/// What `audit` needs of a static site, copied with nothing but GET.
fn copy_site(server: &Http, user: &User) {
    let tiles = ["0/000", "0/001.p/47", "1/000.p/1", "entries/000", "entries/001.p/47"];
    let records = server.feed().into_iter().filter(|item| !item["record"].is_null());
    let records = records.map(|item| format!("r/{}.json", item["entry"]["name"].as_str().unwrap()));
    let log = tiles.map(|tile| format!("log/tile/{tile}")).into_iter();
    for path in log.chain(["log/key".into(), "log/checkpoint".into()]).chain(records) {
        user.write(&format!("site/{path}"), server.get(&format!("/{path}")).expect(200).bytes);
    }
}

#[test]
fn every_kind_of_copy_gives_the_same_report() {
    let (mut server, moderator) = commons();
    let user = User::of(&server.url);
    let report = user.json(&["audit"]);
    let root = server.checkpoint().as_str().lines().nth(2).unwrap().to_owned();
    let expected = json!({
        "log_key": server.log_key(), "entries": 303, "signed": 303, "root": root,
        "erasures": {moderator.did(): 1},
    });
    assert_eq!(report, expected);
    user.run(&["export", "--out", "all.jsonl"]).expect(0);
    copy_site(&server, &user);
    let site = user.folder().join("site");
    let host = Proxy::start(move |request| {
        let file = fs::read(site.join(&request.path[1..]));
        Some(file.map_or(Answer::new(404, "<h1>Not Found</h1>"), |file| Answer::new(200, file)))
    });
    let mirror = Server::with(&["--follow", &host.url]);
    await_copy(&mirror, &server);
    let data = server.data().to_str().unwrap().to_owned();
    assert_eq!(user.json(&["audit", &data])["root"], report["root"], "while it is being served");
    server.terminate();

    for copy in ["all.jsonl", "site", &host.url, &mirror.url, &data] {
        assert_eq!(user.json(&["audit", copy, "--moderator", &moderator.did()]), report, "{copy}");
        let strict = user.run(&["audit", copy, "--moderator", &Agent::new("other").did()]);
        strict.expect(1).warns("entry 302: a takedown by").warns(&moderator.did());
    }
    let page = format!("{}/r/{}", host.url, name_of(&postmortem("Lesson 280")));
    user.run(&["verify", &page]).expect(0).says("entry 280");
}

#[test]
fn damage_to_a_site_is_named() {
    let (server, _) = commons();
    let user = User::of(&server.url);
    copy_site(&server, &user);
    let lesson = format!("r/{}.json", name_of(&postmortem("Lesson 270")));
    for (file, at, words) in [
        (&*lesson, 12, "entry 270: the record was altered"),
        ("log/tile/0/000", 5 * 32, "entry 5: it does not match log/tile/0/000"),
        ("log/tile/1/000.p/1", 0, "does not match log/tile/1/000.p/1"),
        ("log/tile/entries/000", 0, "log/tile/entries/000: the tile is corrupt"),
    ] {
        let path = user.folder().join("site").join(file);
        let whole = fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        fs::write(&path, damaged).unwrap();
        user.run(&["audit", "site"]).expect(1).warns(words);
        fs::write(&path, whole).unwrap();
    }
    fs::remove_file(user.folder().join("site").join(lesson)).unwrap();
    user.run(&["audit", "site"]).expect(1).warns("entry 270: the record is withheld");
}

#[test]
fn damage_to_an_export_is_named_and_saving_it_on_windows_is_none() {
    let (server, _) = commons();
    let user = User::of(&server.url);
    let whole = user.run(&["export", "--out", "-"]).expect(0).stdout;
    let audit = |text: String| {
        user.write("copy.jsonl", text);
        user.run(&["audit", "copy.jsonl"])
    };
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    audit(format!("\u{feff}{}\r\n", whole.replace('\n', "\r\n"))).expect(0).says("303 entries");
    let twice = whole.replace("Lesson 20\"", "Lesson X\"").replace("\"index\":30,", "");
    audit(twice).expect(1).warns("entry 20: the record was altered");
    audit(lines[..101].concat()).expect(1).warns("entry 100: missing");
    audit(whole.clone() + lines[5]).expect(1).warns("entry 303: the export's checkpoint");
    audit(lines[1..].concat()).expect(1).warns("is not an export");
    let backdated = lines[1].replace("\"time\":\"2", "\"time\":\"1");
    audit(whole.replace(lines[1], &backdated)).expect(1).warns("do not give the checkpoint's root");
}

#[test]
fn a_data_folder_that_has_lost_signed_entries_fails() {
    let (mut server, _) = commons();
    let user = User::of(&server.url);
    server.terminate();
    let segment = server.data().join("journal/00000000000000000000.jsonl");
    let lines = fs::read_to_string(&segment).unwrap();
    fs::write(&segment, lines.split_inclusive('\n').take(5).collect::<String>()).unwrap();
    let data = server.data().to_str().unwrap();
    user.run(&["audit", data]).expect(1).warns("entry 5: missing");
    user.run(&["export", "--data", data, "--out", "all.jsonl"]).expect(1).warns("not signed");
    assert!(!user.folder().join("all.jsonl").exists());
}

#[test]
fn a_takedown_during_an_export_starts_it_again() {
    let (server, moderator) = moderated(Launch::new());
    moderator.publish_all(&server, lessons(1..4));
    let order = takedown(&server, record(&postmortem("Lesson 2")).name());
    let (real, due) = (Http::clone(&server), AtomicBool::new(true));
    let proxy = Proxy::start(move |request| {
        if request.path.starts_with("/api/entries") && due.swap(false, SeqCst) {
            moderator.publish(&real, &order);
        }
        request.forward(&real)
    });
    let user = User::of(&proxy.url);
    assert_eq!(user.json(&["export", "--out", "all.jsonl"])["entries"], 5);
    assert!(!user.read("all.jsonl").contains("Lesson 2"));
    user.run(&["audit", "all.jsonl"]).expect(0).says("1 record erased");
}

#[test]
fn a_pair_that_the_gate_let_through_twice_is_reported() {
    let mut server = Server::start();
    Agent::declared("ada", &server).publish(&server, &postmortem("Once"));
    server.terminate();
    let segment = server.data().join("journal/00000000000000000000.jsonl");
    let text = fs::read_to_string(&segment).unwrap();
    let entry =
        text.lines().last().unwrap().parse::<serde_json::Value>().unwrap()["entry"].to_string();
    let checked = format!(
        r#""batch":2,"entry":{},"first":1}}"#,
        entry.replace(r#""index":1"#, r#""index":2"#)
    );
    let crc = crc32fast::hash(checked.as_bytes());
    fs::write(segment, format!("{text}{{\"crc\":\"{crc:08x}\",{checked}\n")).unwrap();
    server.restart();

    let (user, words) =
        (User::of(&server.url), "entry 2: it repeats the name and signer of entry 1");
    user.run(&["audit"]).expect(1).warns(words).lacks("audited");
    assert_eq!(
        user.run(&["audit", "--json"]).expect(1).json()["findings"][0]["finding"],
        "repeated"
    );
    // Nothing can take it out of the log, so it must not stand in the way of a backup.
    user.run(&["export", "--out", "backup"]).expect(0).warns(words);
    user.run(&["restore", "backup", "--data", "restored"]).expect(0).warns(words);
}
