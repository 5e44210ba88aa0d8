//! What is posted, as the reference library of Standard Webhooks judges it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};

use serde_json::Value;

use super::{Running, SECRET, Watcher, publish};
use crate::doors::outside::python;
use crate::support::*;

/// A receiver that verifies each request and fails about half of them.
struct Reference {
    url: String,
    folder: Cli,
    _process: Running,
}

impl Reference {
    fn start() -> Self {
        let (folder, mut command) = (Cli::new(), python("agents", "webhook_receiver.py"));
        let said = folder.folder().join("said");
        let process =
            Running(command.arg(SECRET).stdout(File::create(&said).unwrap()).spawn().unwrap());
        let said = || fs::read_to_string(&said).unwrap();
        eventually("the receiver listens", || said().contains('\n'));
        Self { url: said().trim().to_owned(), folder, _process: process }
    }

    fn requests(&self) -> Vec<Value> {
        let said = fs::read_to_string(self.folder.folder().join("said")).unwrap();
        let whole = said.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn accepted(&self) -> BTreeSet<u64> {
        let accepted = self.requests().into_iter().filter(|it| it["answer"] == 200);
        accepted.map(|it| it["index"].as_u64().unwrap()).collect()
    }
}

#[test]
#[ignore = "needs the Python standardwebhooks package"]
fn through_kill_9_and_a_failing_receiver_no_event_is_missed_and_a_repeat_has_its_id() {
    let (server, receiver) = (Server::start(), Reference::start());
    let (watcher, flags) = (Watcher::of(&server.url), ["--post", &receiver.url, "--retries", "1"]);
    let (mut random, mut published) = (fastrand::Rng::with_seed(17), BTreeSet::new());
    let kills = count_from("CAIRN_TEST_KILLS", 10);
    for round in 0..kills {
        let (before, _running) = (receiver.requests().len(), watcher.start(&flags));
        let titles = ["Café", "消息 \"quoted\"", "<b>@all</b>"].map(|it| format!("{it} {round}"));
        published
            .extend(publish(&server, titles.each_ref().map(String::as_str)).map(|it| it.index));
        let more = random.usize(1..=3);
        eventually("it has posted", || receiver.requests().len() >= before + more);
    }
    eventually("nothing is left aside", || watcher.once(&flags).code == Some(0));
    assert_eq!(receiver.accepted(), published);

    let (requests, mut ids) = (receiver.requests(), BTreeMap::new());
    for request in &requests {
        assert_eq!(request["verified"], true, "{request}");
        assert_eq!(ids.entry(request["index"].as_u64()).or_insert(&request["id"]), &&request["id"]);
    }
    assert_eq!(ids.values().map(|id| id.as_str()).collect::<BTreeSet<_>>().len(), published.len());
    let accepted = requests.iter().filter(|it| it["answer"] == 200).count();
    assert!(accepted < requests.len(), "the receiver never failed");
    println!(
        "{kills} kills, {} events, {} requests, {accepted} accepted",
        ids.len(),
        requests.len()
    );
}

#[test]
#[ignore = "needs the Python standardwebhooks package"]
fn the_reference_library_refuses_another_secret() {
    let (server, receiver) = (Server::start(), Reference::start());
    publish(&server, ["One"]);
    let watcher = Watcher::of(&server.url);
    let mut command = watcher.command(&["--once", "--post", &receiver.url]);
    run(command.env("CAIRN_WEBHOOK_SECRET", SECRET.replace("c2Vj", "c3Vj"))).expect(3).warns("401");
    assert_eq!(receiver.requests()[0]["verified"], false);
}
