//! An operator moves, replaces, deletes and restores files. Nothing acknowledged is lost.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

pub fn segment(server: &Server) -> PathBuf {
    server.data().join("journal/00000000000000000000.jsonl")
}

#[test]
fn a_file_that_is_replaced_or_deleted_while_serving_is_put_back() {
    let mut server = Server::start();
    let (ada, scratch) = (Agent::declared("ada", &server), Cli::new());
    let (segment, header) = (segment(&server), server.data().join("journal/header.json"));
    let (older, copy) = (fs::read(&segment).unwrap(), server.data().join("copy"));
    let rename_over = |bytes: &[u8]| {
        fs::write(&copy, bytes).and_then(|()| fs::rename(&copy, &segment)).unwrap();
    };
    let mistakes: [&dyn Fn(); 5] = [
        &|| rename_over(&fs::read(&segment).unwrap()),
        &|| rename_over(&older),
        &|| fs::remove_file(&segment).unwrap(),
        &|| fs::rename(&segment, &copy).unwrap(),
        &|| fs::remove_file(&header).unwrap(),
    ];
    let mut receipts = Vec::new();
    for (number, mistake) in mistakes.into_iter().enumerate() {
        mistake();
        receipts.push(ada.insist(&server, &postmortem(&format!("After {number}"))).receipt());
        server.await_health(200);
        server.restart();
        receipts.iter().for_each(|receipt| drop(server.page(receipt.name)));
    }
    scratch.run(&["audit", server.data().to_str().unwrap()]).expect(0).says("6 entries");
}

#[test]
fn a_file_that_is_deleted_just_before_a_stop_is_put_back() {
    let mut server = Server::start();
    let receipt = Agent::declared("ada", &server).publish(&server, &postmortem("Kept"));
    fs::remove_file(segment(&server)).unwrap();
    assert_eq!(server.terminate(), Some(0));
    server.restart();
    server.page(receipt.name);
}

#[test]
fn a_restore_names_the_takedowns_that_it_undoes_and_a_repair_keeps_them() {
    const WORD: &str = "zq7xk4vw9";
    let mut server = Server::with(&["--moderator", &Agent::new("ada").did()]);
    let (ada, scratch) = (Agent::declared("ada", &server), Cli::new());
    let name = ada.publish(&server, &postmortem(WORD)).name;
    let export = |file| scratch.run(&["export", "--server", &server.url, "--out", file]).expect(0);
    let older = fs::read(segment(&server)).unwrap();
    export("before");
    ada.publish(&server, &takedown(&server, name));
    export("after");
    server.terminate();
    let data = server.data().to_str().unwrap();

    fs::write(segment(&server), older).unwrap();
    scratch.run(&["repair", "--data", data, "--from", "after"]).expect(0);
    assert_eq!(files_holding(server.data(), WORD), Vec::<PathBuf>::new());

    fs::remove_dir_all(server.data().join("journal")).unwrap();
    let restored = scratch.run(&["restore", "before", "--data", data]).expect(0);
    restored.warns(&format!("{name} was taken down, and is back"));
}

#[test]
fn a_folder_that_is_moved_or_swapped_stops_publishing_until_it_is_back() {
    let server = Server::start();
    let (ada, scratch) = (Agent::declared("ada", &server), Cli::new());
    let kept = ada.publish(&server, &postmortem("Kept"));
    let aside = server.data().with_file_name("aside");
    for folder in [server.data().join("journal"), server.data().to_owned()] {
        fs::rename(&folder, &aside).unwrap();
        ada.refused(&server, &postmortem("New"), 503, "unavailable").says("folder was moved");
        server.get("/healthz").expect(503);
        server.page(kept.name);
        scratch.run(&["export", "--server", &server.url, "--out", "rescued"]).expect(0);
        assert!(!folder.exists() && server.log().contains("cairn export --server"));

        copy_folder(&aside.join("."), &folder);
        ada.refused(&server, &postmortem("New"), 503, "unavailable");
        fs::remove_dir_all(&folder).and_then(|()| fs::rename(&aside, &folder)).unwrap();
        server.await_health(200);
    }
    ada.insist(&server, &postmortem("New"));
}

#[test]
fn a_file_that_is_cut_short_in_place_gets_no_receipt_and_is_repaired() {
    let mut server = Server::start();
    let (ada, scratch) = (Agent::declared("ada", &server), Cli::new());
    let older = fs::read(segment(&server)).unwrap();
    let receipt = ada.publish(&server, &postmortem("Overwritten"));
    scratch.run(&["export", "--server", &server.url, "--out", "backup"]).expect(0);
    fs::write(segment(&server), &older).unwrap();

    ada.send(&server, &postmortem("New")).problem(503, "unavailable");
    eventually("health names the remedy", || {
        server.get("/healthz").expect(503).text.contains("cairn repair")
    });
    assert_eq!(fs::read(segment(&server)).unwrap(), older);
    server.terminate();
    server.launch.refused().expect(1).warns("cairn repair");
    let data = server.data().to_str().unwrap();
    scratch
        .run(&["repair", "--data", data, "--from", "backup"])
        .expect(0)
        .says("mended 1 entry: 1");
    server.restart();
    assert_eq!(ada.publish(&server, &postmortem("Overwritten")), receipt);
}

on_both_journals!(text_that_comes_back_from_a_backup_is_erased_again);

fn text_that_comes_back_from_a_backup_is_erased_again(backend: Backend) {
    const WORD: &str = "zq7xk4vw9";
    let mut server = backend.with(&["--moderator", &Agent::new("ada").did()]);
    let (ada, scratch) = (Agent::declared("ada", &server), Cli::new());
    let name = ada.publish(&server, &postmortem(WORD)).name;
    let (database, segment) = (server.launch.database.clone(), segment(&server));
    let backup = fs::read_to_string(&segment).unwrap_or_default();
    ada.publish(&server, &takedown(&server, name));
    let bring_back = || match &database {
        Some(database) => drop(database.query(&format!(
            "UPDATE cairn_journal SET takedown = NULL, record = '{}' WHERE idx = 1",
            canonical(&postmortem(WORD))
        ))),
        None => {
            let takedown = fs::read_to_string(&segment).unwrap().lines().last().unwrap().to_owned();
            fs::write(&segment, format!("{backup}{takedown}\n")).unwrap();
        }
    };
    let data = server.data().to_str().unwrap().to_owned();
    let audit = || scratch.run(&["audit", database.as_ref().map_or(&data, |it| &it.url)]);

    server.terminate();
    bring_back();
    audit().expect(1).warns("entry 1: its record is still there, though entry 2 took it down");
    let mut export = scratch.command(&["export", "--data", &data, "--out", "-"]);
    run(export.envs(database.iter().map(|it| ("CAIRN_DATABASE", &it.url)))).expect(0).lacks(WORD);
    server.restart();
    audit().expect(0).says("1 record erased");

    bring_back();
    server.get(&format!("/r/{name}")).expect(410);
    server.get("/api/entries").expect(200).lacks(WORD);
    eventually("it is erased again", || audit().code == Some(0));
    assert!(files_holding(server.data(), WORD).is_empty());
}
