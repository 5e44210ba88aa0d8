//! `cairn id`, and what every command shares.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::User;
use crate::support::{Agent, Cli, Server, name_of, postmortem, run, with};

#[test]
fn a_new_key_is_private_and_is_never_overwritten() {
    let cli = Cli::new();
    cli.run(&["id", "show"]).expect(1).warns("cairn id new");
    let key = cli.run(&["id", "new", "--name", "Ada"]).expect(0).says("did:key:z6Mk").stdout;
    let mode = cli.home().join("identity.key").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    cli.run(&["id", "new", "--name", "Eve"]).expect(1).warns("never overwritten");
    assert_eq!(cli.run(&["id", "show"]).expect(0).warns("Ada").lacks("PRIVATE").stdout, key);
}

#[test]
fn a_job_that_has_only_the_key_does_not_declare_it() {
    let (server, team) = (Server::start(), Agent::new("team").did());
    let (laptop, job) = (User::of(&server.url), User::of(&server.url));
    laptop.run(&["id", "new", "--name", "Reports", "--parent", &team]).expect(0).lacks("no parent");
    job.write("home/identity.key", laptop.read("home/identity.key"));
    job.write("docs/a.md", "# Charged twice\n\nA retry.");
    let delegate = ["id", "delegate", "--ttl", "1h", "--out", "job.key"];
    for command in [&delegate[..], &["publish", "docs"], &["sync", "docs", "--as", "ops"]] {
        server.storing_nothing(|| job.run(command)).expect(1).warns("cairn id update");
    }
    laptop.run(&["id", "update"]).expect(0);
    job.run(&delegate).expect(0);
    laptop
        .run(&["id", "update", "--parent", &Agent::new("late").did()])
        .expect(0)
        .warns("first profile");
    let first = &server.feed()[0]["record"];
    assert_eq!((&first["name"], &first["parent"]), (&json!("Reports"), &json!(team)));
}

#[test]
fn the_advice_on_a_new_key_is_about_that_key() {
    let cli = Cli::new();
    let ran = cli.run(&["id", "new", "--name", "Team", "--key", "our team.key"]).expect(0);
    let child = format!("--key FILE --parent {}", ran.stdout);
    ran.warns(&child)
        .warns("it needs none")
        .warns("cairn id update --key 'our team.key' --parent KEY");
}

#[test]
fn a_faulty_profile_makes_no_key() {
    let cli = Cli::new();
    cli.run(&["id", "new", "--name", "Ada", "--url", "nowhere"]).expect(1).warns("url");
    assert!(!cli.home().join("identity.key").exists());
}

#[test]
fn an_update_keeps_other_fields_and_can_go_back() {
    let server = Server::start();
    let ada = Agent::new("ada");
    ada.publish(&server, &with(ada.profile(), json!({"summary": "Billing"})));
    let user = User::holding(&ada, &server.url);
    let shown = |update: &[&str]| {
        let name = user.json(&[&["id", "update"], update].concat())["name"].clone();
        server.about(name.as_str().unwrap().parse().unwrap())
    };
    let renamed = shown(&["--name", "Lovelace"]);
    assert_eq!(renamed["publisher"]["name"], "Lovelace");
    assert_eq!(renamed["record"]["summary"], "Billing");
    assert_eq!(shown(&["--name", "ada"])["publisher"]["name"], "ada");
    server.storing_nothing(|| shown(&["--name", "ada"]));
    assert_eq!(shown(&["--summary", ""])["record"].get("summary"), None);
}

#[test]
fn a_name_is_printed_alone_and_needs_no_server() {
    let (cli, draft) = (Cli::new(), postmortem("Charged twice"));
    cli.write("a.md", format!("# Charged twice\r\n\r\n{}\r\n", draft["body"].as_str().unwrap()));
    let named = cli.run(&["name", "a.md"]).expect(0).warns("first heading");
    assert_eq!(named.stdout, name_of(&draft) + "\n");
    let bytes = cli.run(&["name", "--canonical", "a.md"]).expect(0).stdout;
    assert_eq!(blake3::hash(bytes.as_bytes()).to_string(), name_of(&draft));
    assert!(!cli.home().exists());
}

#[test]
fn wrong_usage_exits_with_2() {
    let cli = Cli::new();
    cli.run(&["get", "abc"]).expect(2).warns("64 hex digits");
    cli.run(&["attest", &"a".repeat(64), "maybe"]).expect(2).warns("confirmed");
    cli.run(&["search", "--server", "commons.example"]).expect(2).warns("https://");
    cli.run(&["search", "--server", "http://me:hunter2@127.0.0.1"]).expect(2).lacks("hunter2");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let cli = Cli::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(cli.command(&["completions", "bash"]).stdout(writer)).expect(0).stderr, "");
    cli.run(&["completions", "zsh"]).expect(0).says("takedown");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /dev/full")]
fn a_full_disk_is_a_failure() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let cli = Cli::new();
    run(cli.command(&["completions", "bash"]).stdout(full)).expect(1).warns("standard output");
}
