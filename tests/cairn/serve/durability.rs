//! What was acknowledged stays, whatever happens to the process or to the derived files.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cairn::log::Entry;
use cairn::wire::FeedItem;
use serde_json::{Value, json};

use crate::support::*;

on_both_journals!(
    acknowledged_records_survive_kill_9_under_load,
    lost_or_damaged_derived_files_come_back,
    sigterm_finishes_the_requests_in_flight,
    a_used_folder_founds_no_second_log,
    a_second_server_on_the_folder_is_refused,
    without_its_key_a_commons_is_read_only,
);

const PUBLISHERS: usize = 8;

/// Publishes from several threads, and kills the server once it has acknowledged `enough`.
/// Returns each acknowledged envelope with its receipt.
fn kill_under_load(server: &Server, round: usize, enough: usize) -> Vec<(Value, String)> {
    let (ada, acknowledged) = (Agent::new("ada"), AtomicUsize::new(0));
    let publish = |publisher, n: usize| {
        let body = "A retry ran the job again. ".repeat(1 + n % 100);
        let title = format!("Round {round}, publisher {publisher}, record {n}");
        let envelope = ada.envelope(&with(postmortem(&title), json!({"body": body})));
        let reply = server.attempt("POST", "/api/records", envelope.to_string().as_bytes()).ok()?;
        let receipt = reply.expect(201).text;
        if acknowledged.fetch_add(1, Relaxed) == enough {
            server.signal("KILL");
        }
        Some((envelope, receipt))
    };
    at_once(PUBLISHERS, |publisher| Vec::from_iter((0..).map_while(|n| publish(publisher, n))))
        .concat()
}

fn assert_all_replay(server: &Http, acknowledged: &[(Value, String)]) {
    for (envelope, receipt) in acknowledged {
        let reply = server.post_json("/api/records", envelope);
        assert!(reply.replayed() && reply.text == *receipt, "{receipt} became {reply:?}");
    }
}

fn acknowledged_records_survive_kill_9_under_load(backend: Backend) {
    let mut server = backend.start();
    Agent::declared("ada", &server);
    let (rounds, mut random) = (count_from("CAIRN_TEST_KILLS", 3), fastrand::Rng::with_seed(1));
    let mut acknowledged = Vec::new();
    for round in 0..rounds {
        let latest = kill_under_load(&server, round, random.usize(1..60));
        server.restart();
        assert_all_replay(&server, &latest);
        acknowledged.extend(latest);
    }
    let checkpoint = server.checkpoint();

    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();
    assert_all_replay(&server, &acknowledged);
    assert_eq!(server.checkpoint(), checkpoint);

    // What was not acknowledged is whole or absent.
    let items: Vec<FeedItem> = serde_json::from_value(json!(server.feed())).unwrap();
    for (index, item) in (0..).zip(&items) {
        assert_eq!(item.entry.index, index);
        item.entry.verify(item.content.record().unwrap()).unwrap();
    }
    assert_eq!(items.len() as u64, checkpoint.size());
    println!("{rounds} kills: {} acknowledged, {} stored", acknowledged.len(), items.len() - 1);
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    files.filter(|file| file.file_type().is_file()).map(|file| file.into_path()).collect()
}

fn lost_or_damaged_derived_files_come_back(backend: Backend) {
    let mut server = backend.start();
    let ada = Agent::declared("ada", &server);
    let receipt = ada.publish(&server, &postmortem("Charged twice"));
    let before = (server.about(receipt.name), server.titles("q=charges"));

    let delete = |folder: &Path| fs::remove_dir_all(folder).unwrap();
    let scribble = |folder: &Path| {
        files_in(folder).iter().for_each(|file| fs::write(file, [0xA5; 5_000]).unwrap());
    };
    for (folder, harm) in itertools::iproduct!(["index", "catalog"], [delete, scribble]) {
        assert_eq!(server.terminate(), Some(0));
        harm(&server.data().join(folder));
        server.restart();
        assert_eq!((server.about(receipt.name), server.titles("q=charges")), before);
        assert_eq!(ada.publish(&server, &postmortem("Charged twice")), receipt);
    }
    assert!(server.log().contains("rebuilding the index"));
}

fn sigterm_finishes_the_requests_in_flight(backend: Backend) {
    let mut server = backend.start();
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("In flight"));
    let body = ada.envelope(&draft).to_string();
    let mut poller = Socket::open(&server);
    poller.send("GET /api/entries?from=9&wait=60 HTTP/1.1\r\nHost: localhost\r\n\r\n");
    server.await_long_poll();
    let mut publisher = Socket::open(&server);
    publisher.send(&format!(
        "POST /api/records HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    ));
    assert!(publisher.head().starts_with("HTTP/1.1 100"));

    server.signal("TERM");
    eventually("the port closes", || TcpStream::connect(server.address()).is_err());
    publisher.send(&body);
    let reply = publisher.rest();
    assert!(reply.starts_with("HTTP/1.1 201"), "{reply}");
    assert!(poller.rest().starts_with("HTTP/1.1 200"));
    assert_eq!(server.wait(), Some(0));

    server.restart();
    let again = ada.send(&server, &draft);
    assert!(again.replayed() && reply.ends_with(&again.text));
}

fn a_second_server_on_the_folder_is_refused(backend: Backend) {
    let server = backend.start();
    let refusal = server.sibling().data(server.data()).refused();
    refusal.expect(1).warns(server.data().to_str().unwrap()).warns("in use").warns("--data");
    Agent::declared("ada", &server);
}

fn without_its_key_a_commons_is_read_only(backend: Backend) {
    let mut server = backend.start();
    let ada = Agent::declared("ada", &server);
    let receipt = ada.publish(&server, &postmortem("Still readable"));
    server.terminate();
    let key_file = server.data().join("log.key");
    let key = fs::read(&key_file).unwrap();
    fs::remove_file(&key_file).unwrap();

    server.restart();
    ada.refused(&server, &postmortem("New"), 403, "read-only").says("private key");
    server.get("/healthz").expect(503).says("private key");
    server.page(receipt.name).says("Still readable");
    server.proves(&receipt);
    assert!(!key_file.exists());

    fs::write(&key_file, key).unwrap();
    server.restart();
    ada.publish(&server, &postmortem("New"));
}

/// A stopped server with three lessons, and the journal file that holds them.
fn stopped_with_lessons() -> (Server, PathBuf, [Entry; 3]) {
    let mut server = Server::start();
    let ada = Agent::declared("ada", &server);
    let receipts =
        ["First", "Second", "Third"].map(|title| ada.publish(&server, &postmortem(title)));
    server.terminate();
    let segment = files_holding(&server.data().join("journal"), "Second").remove(0);
    (server, segment, receipts)
}

#[test]
fn a_torn_tail_is_set_aside() {
    let (mut server, segment, receipts) = stopped_with_lessons();
    let torn = r#"{"batch":4,"entry":{"index":4,"kind":"half a li"#;
    fs::File::options().append(true).open(&segment).unwrap().write_all(torn.as_bytes()).unwrap();

    server.restart();
    assert_eq!(Agent::new("ada").publish(&server, &postmortem("Fourth")).index, 4);
    receipts.iter().for_each(|receipt| server.proves(receipt));
    let kept = files_holding(server.data(), "half a li");
    assert!(kept.len() == 1 && kept[0] != segment, "{kept:?}");
    assert!(server.log().contains(kept[0].file_name().unwrap().to_str().unwrap()));
}

#[test]
fn earlier_damage_is_named_and_never_cut() {
    let (mut server, segment, _) = stopped_with_lessons();
    let damaged = fs::read_to_string(&segment).unwrap().replace("Second", "Secund");
    fs::write(&segment, &damaged).unwrap();

    server.restart();
    server.await_health(503);
    assert!(server.log().contains(&format!("{}, line 3", segment.display())));
    assert_eq!(fs::read_to_string(&segment).unwrap(), damaged);
}

#[test]
fn a_journal_that_lost_acknowledged_entries_is_not_served() {
    let (mut server, segment, _) = stopped_with_lessons();
    let text = fs::read_to_string(&segment).unwrap();
    fs::write(&segment, text.split_inclusive('\n').take(2).collect::<String>()).unwrap();
    let advice = "delete index/ and checkpoint";
    server.launch.refused().expect(1).warns("index is ahead of the journal").warns(advice);
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.launch.refused().expect(1).warns("checkpoint is ahead of the journal").warns(advice);

    fs::remove_dir_all(server.data().join("index")).unwrap();
    fs::remove_file(server.data().join("checkpoint")).unwrap();
    server.restart();
    assert_eq!(server.titles(""), ["First"]);
}

#[test]
fn a_signed_last_line_is_not_taken_for_a_torn_one() {
    let (server, segment, [.., last]) = stopped_with_lessons();
    // The entry still reads as one, and only the checkpoint shows that it is not the one signed.
    let text = fs::read_to_string(&segment).unwrap();
    let damaged = text.replace(&last.name.to_string(), &"0".repeat(64));
    fs::write(&segment, &damaged).unwrap();
    fs::remove_dir_all(server.data().join("index")).unwrap();

    for _ in 0..2 {
        server.launch.refused().expect(1).warns("line 4").warns("is damaged");
    }
    assert_eq!(fs::read_to_string(&segment).unwrap(), damaged);
}

#[test]
fn a_journal_of_another_history_is_not_signed() {
    let (server, segment, _) = stopped_with_lessons();
    let mut fork = server.sibling().start();
    Agent::declared("bob", &fork).publish_all(&fork, ["A", "B", "C", "D"].map(postmortem));
    fork.terminate();
    fs::copy(fork.data().join("journal").join(segment.file_name().unwrap()), &segment).unwrap();
    fs::remove_dir_all(server.data().join("index")).unwrap();

    let saved = || fs::read(server.data().join("checkpoint")).unwrap();
    let before = saved();
    server.launch.refused().expect(1).warns("has signed 4 entries");
    assert_eq!(saved(), before);
}

fn a_used_folder_founds_no_second_log(backend: Backend) {
    let (used, ..) = stopped_with_lessons();
    for left in ["checkpoint", "index"] {
        let launch = backend.launch();
        fs::create_dir(&launch.data).unwrap();
        fs::copy(used.data().join("log.key"), launch.data.join("log.key")).unwrap();
        fs::rename(used.data().join(left), launch.data.join(left)).unwrap();
        launch.refused().expect(1).warns("holds no journal").warns("--database");
        assert!(!launch.data.join("journal").exists());

        fs::rename(launch.data.join(left), used.data().join(left)).unwrap();
        let founded = launch.start();
        assert_eq!(Agent::new("ada").publish(&founded, &Agent::new("ada").profile()).index, 0);
    }
}

/// A small file system of the test's own.
struct SmallDisk(tempfile::TempDir);

impl SmallDisk {
    fn mount() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let arguments = ["-t", "tmpfs", "-o", "size=64m", "tmpfs"];
        run(Command::new("mount").args(arguments).arg(folder.path())).expect(0);
        Self(folder)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        run(Command::new("umount").arg(self.0.path()));
    }
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_full_disk_stops_publishing_until_there_is_room() {
    let disk = SmallDisk::mount();
    let server = Launch::new().data(&disk.0.path().join("data")).start();
    let ada = Agent::declared("ada", &server);
    let receipt = ada.publish(&server, &postmortem("Before"));
    assert_eq!(server.titles(""), ["Before"]);

    let ballast = disk.0.path().join("ballast");
    let filled = fs::write(&ballast, vec![0; 64 << 20]);
    assert_eq!(filled.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    eventually("the server notices", || server.get("/healthz").status == 503);
    let refusal = ada.refused(&server, &postmortem("After"), 503, "unavailable").says("disk");
    assert!(refusal.header("Retry-After").is_some());
    assert_eq!(ada.publish(&server, &postmortem("Before")), receipt);
    server.page(receipt.name);
    assert_eq!(server.titles("q=before"), ["Before"]);

    fs::remove_file(ballast).unwrap();
    eventually("publishing resumes", || ada.send(&server, &postmortem("After")).status == 201);
    server.get("/healthz").expect(200);
    assert_eq!(server.titles(""), ["After", "Before"]);
}
