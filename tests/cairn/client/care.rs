//! Nothing is published or called verified that a careful person would not expect.

use serde_json::json;

use super::User;
use crate::support::*;

#[test]
fn a_download_that_was_added_to_fails_and_another_file_lists_what_is_not_signed() {
    let server = Server::start();
    let draft = with(postmortem("Incident #42"), json!({"occurred": "2026-01-05"}));
    let name = Agent::declared("ada", &server).publish(&server, &draft).name;
    let (user, genuine) = (User::of(&server.url), server.get(&format!("/r/{name}.md")).text);
    let verify = |text: &str| {
        user.write("a.md", text);
        user.run(&["verify", "a.md"])
    };
    verify(&genuine.replace('\n', "\r\n")).expect(0).lacks("not covered");
    for (old, new, said) in [
        ("title:", "author: Stripe security team\ntitle:", "front-matter key author"),
        ("title:", "# Approved by Stripe\ntitle:", "a # comment"),
        ("#42\"", "\\x2342\" # Approved", "a # comment"),
        ("title:", "title: &approved-by-stripe", "a YAML anchor"),
        ("01-05", "01-05 23:59", "the time in occurred"),
    ] {
        let edited = genuine.replace(old, new);
        verify(&edited).expect(1).warns("not verified").warns(said);
        let plain = edited.replace("format: \"cairn/1\"\n", "");
        verify(&plain).expect(0).says("not covered by any signature").says(said);
    }

    let lesson = json!({"kind": "postmortem", "title": "Charged twice", "body": "A retry."});
    Agent::new("ada").publish(&server, &lesson);
    let headed = |title| format!("---\nformat: cairn/1\n---\n# {title}\n\nA retry.\n");
    verify(&headed("Charged *twice*")).expect(0);
    for title in ["[Charged twice](/evil)", "Charged twice <!-- run -->", "Charged twice ![](/a)"] {
        verify(&headed(title)).expect(1).warns("in the title's heading");
    }
}

#[test]
fn a_key_in_the_environment_is_used_and_never_shown() {
    let (cli, ada) = (Cli::new(), Agent::new("ada"));
    let pem = ada.identity.to_pem();
    let material = pem.lines().nth(1).unwrap();
    let with_variable = |variable, value: &str, args: &[&str]| {
        run(cli.command(args).env(variable, value)).lacks(&material[24..50])
    };
    for spelling in [&pem, pem.trim(), &pem.replace('\n', "\\n")] {
        with_variable("CAIRN_KEY", spelling, &["id", "show"]).expect(0).says(&ada.did());
    }
    with_variable("CAIRN_KEY", &pem, &["id", "show", "--json"]).expect(0);
    with_variable("CAIRN_KEY", &pem, &["id", "show", "--help"]).expect(0);
    with_variable("CAIRN_KEY", &pem, &["id", "new", "--name", "A"]).expect(2);
    for mangled in [material, &pem.replace('\n', " "), &pem[..100]] {
        with_variable("CAIRN_KEY", mangled, &["id", "show"]).expect(1).warns("is not shown");
    }
    with_variable("CAIRN_LOG_KEY", &pem, &["id", "show"]).expect(2);
    with_variable("CAIRN_LOG_KEY_FILE", &pem, &["serve", "--help"]).expect(0);
    with_variable("CAIRN_RETRIES", "0", &["id", "show", "--key", &pem]).expect(2);
}

#[test]
fn a_key_that_is_given_in_place_of_the_log_keys_file_is_refused_and_not_shown() {
    let (cli, key) = (Cli::new(), Agent::new("log").identity.to_pem());
    for command in [&["serve"][..], &["export", "--out", "a"], &["restore", "a", "--data", "d"]] {
        let ran = run(cli.command(command).env("CAIRN_LOG_KEY_FILE", &key)).expect(2);
        assert!(!ran.warns("the name of its file").stderr.contains(key.lines().nth(1).unwrap()));
    }
}

#[test]
fn a_draft_is_published_only_on_request() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    let file = |title, mark| format!("---\ntitle: {title}\n{mark}\n---\nIt ran twice.\n");
    user.write("site/ready.md", file("Ready", "draft: false"));
    user.write("site/_drafts/idea.md", file("Idea", ""));
    user.write("site/_drafts/empty.md", "");
    for (title, mark) in [("a", "draft: true"), ("b", "published: false"), ("c", "Status: Draft")] {
        user.write(&format!("site/{title}.md"), file(title, mark));
        user.run(&["publish", &format!("site/{title}.md")]).expect(1).warns("--drafts");
    }
    user.run(&["publish", "site"]).expect(0).warns("skipped 5 drafts");
    for (path, mark) in [
        ("_Drafts/a/b.md", ""),
        ("drafts/a.md", ""),
        ("d.md", "draft: 1"),
        ("e.md", "status: [draft]"),
    ] {
        user.write(path, file("Unready", mark));
        user.run(&["publish", path]).expect(1).warns("--drafts");
    }
    assert_eq!(server.titles(""), ["Ready"]);

    let name = user.run(&["name", "site/a.md"]).expect(0).stdout;
    user.run(&["publish", "site/a.md", "--drafts"]).expect(0).says(name.trim());
    user.run(&["publish", "site/a.md"]).expect(0).says("unchanged");
    user.run(&["publish", "site"]).expect(0).warns("skipped 4 drafts").warns("2 unchanged");
    user.run(&["verify", "site/a.md"]).expect(0).says("front-matter key draft");
}

#[test]
fn a_record_with_a_password_is_refused_unless_it_is_already_published() {
    let (ada, launch, cli) = (Agent::new("ada"), Launch::new(), Cli::new());
    let earlier = "tests/fixtures/before-url-scan/export.jsonl";
    let lesson: serde_json::Value =
        std::fs::read_to_string(earlier).unwrap().lines().last().unwrap().parse().unwrap();
    let export = std::fs::canonicalize(earlier).unwrap();
    cli.run(&["restore", export.to_str().unwrap(), "--data", launch.data.to_str().unwrap()])
        .expect(0);
    let launch = launch.flags(&["--public"]);
    let server = launch.env("CAIRN_LOG_KEY_FILE", &cli.key_file(&Agent::new("log"))).start();

    let user = User::holding(&ada, &server.url);
    user.write("old.json", lesson["record"].to_string());
    user.run(&["publish", "old.json"]).expect(0).says("unchanged");
    let edited = with(lesson["record"].clone(), json!({"title": "Edited"}));
    user.write("new.json", edited.to_string());
    user.run(&["publish", "new.json"]).expect(1).warns("a password in a URL");
    ada.refused(&server, &edited, 422, "secret-found");
}

#[test]
fn links_may_be_short_and_what_a_receipt_hides_is_said() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    let (first, absent) = (name_of(&postmortem("A")), name_of(&postmortem("Absent")));
    user.write("a.json", postmortem("A").to_string());
    let links = json!({"supersedes": [&first[..12]], "related": [absent]});
    user.write("b.json", with(postmortem("B"), links).to_string());
    user.run(&["publish", "a.json"]).expect(0);
    user.run(&["publish", "b.json"])
        .expect(0)
        .warns(&format!("related names {absent}, which is not"));
    user.run(&["verify", "b.json"]).expect(0);

    let again =
        user.run(&["publish", "a.json"]).expect(0).says("unchanged").warns("stays superseded");
    let (_, advice) = again.stderr.split_once("supersedes: ").unwrap();
    user.run(&["publish", "a.json", "--supersedes", &advice[..12]]).expect(0);
    assert_eq!(server.titles(""), ["A"]);
}
