//! Standing from the command line.

use serde_json::json;

use super::{Stage, revision};
use crate::client::proxy::{Answer, Proxy};
use crate::support::*;

#[test]
fn a_job_publishes_with_a_delegated_key_where_only_its_parent_is_admitted() {
    let (team, cli) = (Agent::new("team"), Cli::new());
    let server = Server::with(&["--admit", &team.did()]);
    team.publish(&server, &team.profile());
    let with_key = |key: &str, args: &[&str]| {
        cli.run(&[args, &["--server", &server.url, "--key", key]].concat())
    };
    let delegate = ["id", "delegate", "--ttl", "1h", "--out", "job.key"];
    let job = with_key(&cli.key_file(&team), &delegate).expect(0).stdout;
    with_key(&cli.key_file(&team), &delegate).expect(1).warns("never overwritten");
    with_key("job.key", &["id", "delegate", "--ttl", "1h", "--out", "other.key"])
        .expect(1)
        .warns("not-allowed");

    cli.write("a.json", postmortem("From a job").to_string());
    with_key("job.key", &["publish", "a.json"]).expect(0);
    let about = server.about(record(&postmortem("From a job")).name());
    assert_eq!([&about["publisher"]["key"], &about["author"]["key"]], [job.trim(), &team.did()]);
    assert_eq!(about["trusted"], true, "admitted keys are trusted unless --trust says otherwise");
}

#[test]
fn a_new_key_is_advised_to_name_a_parent() {
    let new =
        |more: &[&str]| Cli::new().run(&[&["id", "new", "--name", "ada"], more].concat()).expect(0);
    new(&[]).warns("no parent");
    new(&["--parent", &Agent::new("team").did()]).lacks("no parent");
}

#[test]
fn a_takedown_takes_all_versions_or_all_of_a_signer_or_brings_one_back() {
    let (stage, cli) = (Stage::new(Backend::Embedded), Cli::new());
    let take_down = |args: &[&str]| {
        stage
            .run(&cli, &stage.moderator, &[&["takedown", "--reason", "abuse"], args].concat())
            .expect(0)
    };
    let eve = Agent::declared("eve", &stage);
    let [a, b] = ["A", "B"].map(|title| {
        let first = eve.publish(&stage, &postmortem(&format!("{title} 1"))).name;
        eve.publish(&stage, &revision(first, postmortem(&format!("{title} 2")))).name.to_string()
    });
    for agent in [&stage.team, &eve] {
        agent.publish(&stage, &postmortem("Shared"));
    }

    take_down(&[&a, "--all-versions"]);
    assert_eq!(stage.titles("all=yes"), ["Shared", "B 2", "B 1"]);
    take_down(&[&b, "--bring-back"]);
    assert_eq!(stage.titles(""), ["Shared", "B 1"]);
    stage
        .delegate("job", &eve, 3_600)
        .publish(&stage, &with(postmortem("By its job"), json!({"body": "Another text."})));
    take_down(&["--signer", &eve.did()]).warns("others have signed these too");
    assert_eq!(stage.titles("all=yes"), ["Shared"]);
    stage.storing_nothing(|| take_down(&[&a])).lacks("other versions");
    take_down(&[&a, "--all-versions"]).warns("its other versions cannot be found from it");
}

#[test]
fn a_static_copy_warns_as_its_server_does() {
    let (stage, cli) = (Stage::new(Backend::Embedded), Cli::new());
    let ada = Agent::declared("ada", &stage);
    let [withdrawn, kept] =
        ["Withdrawn", "Kept"].map(|it| ada.publish(&stage, &postmortem(it)).name);
    stage.team.publish(&stage, &attestation(kept, "confirmed"));
    ada.publish_all(
        &stage,
        [retraction(withdrawn), with(revocation(&ada), json!({"reason": "compromised"}))],
    );
    cli.run(&["export", "--server", &stage.url, "--site", "site", "--trust", &stage.team.did()])
        .expect(0);
    let site = cli.folder().join("site");
    let host = Proxy::start(move |request| {
        let file = std::fs::read(site.join(&request.path[1..]));
        Some(file.map_or(Answer::new(404, ""), |bytes| Answer::new(200, bytes)))
    });
    for server in [&stage.url, &host.url] {
        let ran = cli.run(&["verify", &withdrawn.to_string(), "--server", server]).expect(0);
        let said = ran.stdout + &ran.stderr;
        for warning in ["retracted by", "signer compromised", "signer revoked"] {
            assert_contains(&said, warning);
        }
        assert_eq!(said.contains("a static copy, so it may not tell"), *server == host.url);
    }
    let bundle = cli.run(&["get", &withdrawn.to_string(), "--bundle", "--server", &stage.url]);
    cli.write("bundle.json", bundle.stdout);
    cli.run(&["verify", "bundle.json"]).expect(0).warns("a bundle, so it may not tell");
    let page = std::fs::read_to_string(cli.folder().join(format!("site/r/{kept}/index.html")));
    assert_contains(&page.unwrap(), r#"class="badge pass">1 confirmed<"#);
}
