//! The log, as C2SP has it and as another implementation reads it.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::*;

on_both_journals!(a_checkpoint_covers_every_receipt_before_it, tiles_hold_the_receipts_themselves);

fn grow(server: &Http, sizes: std::ops::Range<u64>) {
    Agent::new("ada").publish_all(server, sizes.map(|n| postmortem(&format!("No. {n}"))));
}

fn a_checkpoint_covers_every_receipt_before_it(backend: Backend) {
    let server = backend.start();
    assert_eq!(server.size(), 0);
    let ada = Agent::declared("ada", &server);
    at_once(4, |publisher| {
        for n in 0..5 {
            let receipt = ada.publish(&server, &postmortem(&format!("{publisher}.{n}")));
            assert!(server.size() > receipt.index);
            server.proves(&receipt);
        }
    });
    server.get("/log/proof/21").expect(404);
}

fn tiles_hold_the_receipts_themselves(backend: Backend) {
    let server = backend.start();
    Agent::declared("ada", &server);
    grow(&server, 1..258);

    let receipts: Vec<_> = server.feed().iter().map(|line| line["entry"].to_string()).collect();
    let framed =
        |receipt: &String| [&(receipt.len() as u16).to_be_bytes(), receipt.as_bytes()].concat();
    let leaf = |receipt: &String| tlog_tiles::record_hash(receipt.as_bytes()).0;
    for (tile, held) in [("000", 0..256), ("000.p/7", 0..7), ("001.p/2", 256..258)] {
        let get = |level| server.get(&format!("/log/tile/{level}/{tile}")).expect(200);
        assert_eq!(
            get("entries").bytes,
            Vec::from_iter(receipts[held.clone()].iter().flat_map(framed))
        );
        assert_eq!(get("0").bytes, Vec::from_iter(receipts[held].iter().flat_map(leaf)));
        assert!(get("0").header("Cache-Control").unwrap().contains("immutable"));
    }
    assert_eq!(server.get("/log/tile/1/000.p/1").bytes.len(), 32);
    for tile in ["0/001", "0/001.p/3", "entries/001.p/3", "2/000.p/1", "0/0", "0/000.p/0", "64/000"]
    {
        let missing = server.get(&format!("/log/tile/{tile}")).expect(404);
        assert_eq!(missing.header("Cache-Control"), Some("no-store"), "{tile}");
    }
}

#[test]
fn the_origin_and_key_are_fixed_when_the_commons_is_created() {
    let mut server = Server::with(&["--public-url", "https://commons.example/"]);
    let key = server.log_key();
    assert!(key.origin().starts_with("commons.example"), "{key}");
    server.launch.flags = vec!["--public-url".into(), "https://moved.example".into()];
    server.restart();
    assert_eq!(server.log_key(), key);
    server.get("/log").expect(200).says(&key.to_string());
}

#[test]
#[ignore = "needs Go and Debian's golang-golang-x-mod-dev"]
fn go_verifies_checkpoints_inclusion_and_consistency() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let save = |file: &str, text: String| fs::write(folder.path().join(file), text).unwrap();
    Agent::declared("ada", &server);
    for (file, sizes) in [("small", 1..7), ("one-tile", 7..256), ("large", 256..300)] {
        grow(&server, sizes);
        save(file, server.get("/log/checkpoint").text);
    }
    grow(&server, 300..600);
    let receipts = server.feed().into_iter().map(|line| format!("{}\n", line["entry"]));
    save("receipts", receipts.collect());
    save("altered", with(server.feed()[9]["entry"].clone(), json!({"kind": "trial"})).to_string());

    let key_file = server.data().join("log.key");
    let fork = Server::with(&["--log-key-file", key_file.to_str().unwrap()]);
    Agent::declared("eve", &fork);
    save("forked", fork.get("/log/checkpoint").text);

    let checker = folder.path().join("check");
    let mut build = Command::new("go");
    build.args(["build", "-o"]).arg(&checker).arg("tests/outside/log/check.go");
    run(build.env("GO111MODULE", "off").env("GOPATH", "/usr/share/gocode")).expect(0);
    let check = |files: &[&str]| {
        let log = [format!("{}/log", server.url), server.log_key().to_string()];
        run(Command::new(&checker).args(log).args(files).current_dir(folder.path()))
    };
    let passed = check(&["receipts", "small", "one-tile", "large"]).expect(0);
    passed.says("600 receipts and 3 checkpoints are in the tree of size 600");
    check(&["altered"]).expect(1).warns("receipt 9");
    check(&["receipts", "forked"]).expect(1).warns("forked: invalid transparency proof");
}
