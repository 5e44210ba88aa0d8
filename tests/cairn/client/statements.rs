//! `cairn attest`, `retract`, `vouch`, `revoke` and `takedown`.

use super::proxy::Proxy;
use super::{User, moderated};
use crate::support::{Agent, Http, Launch, Server, postmortem};

#[test]
fn the_latest_attestation_counts_and_repeating_it_changes_nothing() {
    let server = Server::start();
    let lesson = Agent::declared("ada", &server).publish(&server, &postmortem("Lesson")).name;
    let user = User::named("Bob", &server.url);
    let attest = |verdict| user.json(&["attest", &lesson.to_string()[..12], verdict]);
    for verdict in ["confirmed", "disputed", "confirmed"] {
        assert_eq!(attest(verdict)["replayed"], false);
        assert_eq!(server.about(lesson)["tally"][verdict], 1);
    }
    let standing = server.storing_nothing(|| attest("confirmed"));
    user.run(&["retract", standing["url"].as_str().unwrap(), "--reason", "mistaken"]).expect(0);
    assert_eq!(server.about(lesson)["tally"]["confirmed"], 0);
    user.run(&["retract", &lesson.to_string()]).expect(1).warns("not-allowed");
}

#[test]
fn a_server_cannot_choose_what_is_signed() {
    let server = Server::start();
    let lesson = Agent::declared("ada", &server).publish(&server, &postmortem("Lesson")).name;
    let real = Http::clone(&server);
    let proxy = Proxy::start(move |request| {
        Some(request.forward(&real)?.edit(|text| text.replace("disputed", "confirmed")))
    });
    let user = User::named("Bob", &proxy.url);
    let ran = server.storing_nothing(|| user.run(&["attest", &lesson.to_string(), "disputed"]));
    ran.expect(1).warns("sign something else");
}

#[test]
fn a_parent_admits_a_key_and_revokes_it() {
    let root = Agent::new("root");
    let server = Server::with(&["--admit", &root.did()]);
    root.publish(&server, &root.profile());
    let (parent, worker) = (User::holding(&root, &server.url), User::of(&server.url));
    worker.run(&["id", "new", "--name", "worker", "--parent", &root.did()]).expect(0);
    worker.write("a.json", postmortem("Before").to_string());
    worker.write("b.json", postmortem("After").to_string());

    parent.run(&["vouch", &worker.key()]).expect(0);
    worker.run(&["publish", "a.json"]).expect(0);
    parent.run(&["search", "--fleet", &root.did()]).expect(0).says("Before");
    parent.run(&["revoke", &worker.key(), "--reason", "compromised"]).expect(0);
    worker.run(&["publish", "a.json", "b.json"]).expect(1).says("unchanged").warns("revoked");
    parent.run(&["search"]).expect(0).says("signer revoked");
}

#[test]
fn only_a_moderator_takes_down() {
    let (server, moderator) = moderated(Launch::new());
    let name = moderator.publish(&server, &postmortem("Private")).name.to_string();
    let takedown = ["takedown", &name, "--reason", "personal-data"];
    User::named("Eve", &server.url).run(&takedown).expect(1).warns("not-allowed");
    let user = User::holding(&moderator, &server.url);
    user.run(&takedown).expect(0).says("published");
    user.run(&takedown).expect(0).says("unchanged");
    user.run(&["get", &name]).expect(1).warns("personal-data");
}

#[test]
fn a_vouch_is_retracted_by_its_key() {
    let server = Server::start();
    let (user, worker) = (User::named("Ada", &server.url), Agent::declared("worker", &server));
    worker.publish(&server, &postmortem("Lesson"));
    let fleet = || server.titles(&format!("fleet={}", user.key()));
    for _ in 0..2 {
        user.run(&["vouch", &worker.did()]).expect(0);
        assert_eq!(fleet(), ["Lesson"]);
        user.run(&["retract", &worker.did()]).expect(0);
        assert!(fleet().is_empty());
        user.run(&["retract", &worker.did()]).expect(1).warns("you do not vouch for");
    }
}
