//! One damaged line costs one record, and `cairn repair` brings that back.

use std::fs;

use cairn::log::Entry;
use serde_json::json;

use super::meddling::segment;
use crate::support::*;

on_both_journals!(
    a_damaged_record_costs_only_itself_and_is_repaired_from_a_mirror,
    a_damaged_record_can_be_taken_down,
);

/// Ada's profile, "Victim", and a lesson that links to it.
fn with_a_victim(backend: Backend) -> (Server, Agent, [Entry; 2]) {
    let server = backend.with(&["--moderator", &Agent::new("ada").did()]);
    let ada = Agent::declared("ada", &server);
    let victim = ada.publish(&server, &postmortem("Victim"));
    let linking = with(postmortem("Bystander"), json!({"related": [victim.name]}));
    let bystander = ada.publish(&server, &linking);
    (server, ada, [victim, bystander])
}

/// Changes text in the journal of a server, and stops that first.
fn damage(server: &mut Server, old: &str, new: &str) {
    server.terminate();
    match &server.launch.database {
        Some(database) => drop(database.query(&format!(
            "UPDATE cairn_journal SET record = replace(record, '{old}', '{new}')"
        ))),
        None => {
            let text = fs::read_to_string(segment(server)).unwrap();
            fs::write(segment(server), text.replacen(old, new, 1)).unwrap();
        }
    }
}

fn repair(server: &Server, scratch: &Cli, from: &str) -> Ran {
    let mut command = scratch.command(&["repair", "--from", from, "--data"]);
    command.arg(server.data());
    run(command.envs(server.launch.database.iter().map(|it| ("CAIRN_DATABASE", &it.url))))
}

fn a_damaged_record_costs_only_itself_and_is_repaired_from_a_mirror(backend: Backend) {
    let (mut server, ada, [victim, bystander]) = with_a_victim(backend);
    let (mirror, scratch) = (Server::with(&["--follow", &server.url]), Cli::new());
    eventually("the mirror has it", || mirror.get("/log/proof/2").status == 200);
    damage(&mut server, "Victim", "Vic\ntim");

    for rebuilt in [&[][..], &["catalog"], &["catalog", "index"]] {
        server.terminate();
        rebuilt.iter().for_each(|it| fs::remove_dir_all(server.data().join(it)).unwrap());
        server.restart();
        server.await_health(503).says("damaged at entry 1.").says("cairn repair");
        server.get(&format!("/r/{}", victim.name)).expect(500).says("damaged");
        server.page(bystander.name).says("Damaged on this server");
        assert_eq!(server.titles("q=retry"), ["Bystander"]);
        assert_eq!(ada.publish(&server, &postmortem("Victim")), victim);
        ada.publish(&server, &schema(&format!("Meanwhile {}", rebuilt.len())));
        scratch.run(&["verify", &format!("{}/r/{}", server.url, bystander.name)]).expect(0);
    }
    repair(&server, &scratch, &mirror.url).expect(1).warns("in use");

    server.terminate();
    repair(&server, &scratch, &mirror.url).expect(0).says("mended 1 entry: 1");
    server.restart();
    assert_eq!(server.titles("q=victim"), ["Victim"]);
    server.get("/healthz").expect(200);
    scratch.run(&["audit", &server.url]).expect(0);
}

fn a_damaged_record_can_be_taken_down(backend: Backend) {
    let (mut server, ada, [victim, _]) = with_a_victim(backend);
    damage(&mut server, "Victim", "Vicktim");
    server.restart();
    ada.publish(&server, &takedown(&server, victim.name));
    ada.publish(&server, &postmortem("After"));
    server.await_health(200);
    server.restart();
    server.get(&format!("/r/{}", victim.name)).expect(410);
    assert!(files_holding(server.data(), "Vicktim").is_empty());
    Cli::new().run(&["audit", &server.url]).expect(0);
}

#[test]
fn a_damaged_profile_costs_only_the_name() {
    let (mut server, _, [victim, _]) = with_a_victim(Backend::Embedded);
    damage(&mut server, r#""ada""#, r#""eve""#);
    server.restart();
    server.page(victim.name).lacks("eve<");
    assert_eq!(server.titles(""), ["Bystander", "Victim"]);
}

#[test]
fn a_repair_takes_any_copy_of_the_log_and_no_other() {
    let ((mut server, ..), scratch) = (with_a_victim(Backend::Embedded), Cli::new());
    scratch.run(&["export", "--server", &server.url, "--out", "export"]).expect(0);
    scratch.run(&["export", "--server", &server.url, "--site", "site"]).expect(0);
    server.terminate();
    copy_folder(server.data(), &scratch.folder().join("data"));
    copy_folder(&server.data().join("journal"), &scratch.folder().join("journal-alone"));
    for copy in ["export", "site", "data", "journal-alone"] {
        // Without its entry, nothing can be rebuilt past the line.
        damage(&mut server, r#"{"index":1,"#, "");
        fs::remove_dir_all(server.data().join("index")).unwrap();
        server.launch.refused().expect(1).warns("line 2").warns("cairn repair");
        repair(&server, &scratch, copy).expect(0).says("mended 1 entry: 1");
        server.restart();
        server.get("/healthz").expect(200);
    }

    damage(&mut server, "Victim", "Vicktim");
    let (before, twin, stranger) =
        (fs::read(segment(&server)).unwrap(), server.sibling().start(), Server::start());
    Agent::declared("ada", &twin).publish_all(&twin, ["Impostor", "Other"].map(postmortem));
    repair(&server, &scratch, &twin.url).expect(1).warns("another history");
    repair(&server, &scratch, &stranger.url).expect(1).warns("another log");
    assert_eq!(fs::read(segment(&server)).unwrap(), before);

    fs::remove_dir_all(server.data().join("journal")).unwrap();
    repair(&server, &scratch, &stranger.url).expect(1).warns("another log");
    repair(&server, &scratch, "export").expect(0).says("mended 3 entries");
    server.restart();
    assert_eq!(server.titles(""), ["Bystander", "Victim"]);
}
