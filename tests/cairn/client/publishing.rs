//! `cairn publish`

use std::fs::File;

use cairn::client::{Bundle, Client, Receipt};
use serde_json::{Value, json};

use super::proxy::Proxy;
use super::{User, lessons};
use crate::support::{
    Agent, Cli, Http, Server, attestation, files_holding, made_up_token, name_of, postmortem,
    record, run, with,
};

#[test]
fn the_first_publish_declares_the_identity_and_the_second_changes_nothing() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    let draft = postmortem("Charged twice");
    user.write("a.json", draft.to_string());
    let url = format!("{}/r/{}", server.url, name_of(&draft));
    user.run(&["publish", "a.json"]).expect(0).says(&format!("published {url}")).warns("as Ada");
    let about = server.about(record(&draft).name());
    assert_eq!(about["publisher"]["name"], "Ada");

    let again = server.storing_nothing(|| user.json(&["publish", "a.json"]));
    assert_eq!((&again["replayed"], &again["receipt"]), (&json!(true), &about["entries"][0]));
    assert_eq!(user.kept("receipts"), [about["entries"][0].to_string()]);
    assert!(user.kept("outbox").is_empty());
}

#[test]
fn a_key_from_elsewhere_publishes_from_standard_input() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let user = User::of(&server.url);
    let input = File::open(user.write("in", r#"{"title": "T", "key": "order id"}"#)).unwrap();
    let args = ["publish", "-", "--kind", "dedup-schema", "--json", "--key", &user.key_file(&ada)];
    let receipt = &run(user.command(&args).stdin(input)).expect(0).json()["receipt"];
    assert_eq!((&receipt["kind"], &receipt["signer"]), (&json!("dedup-schema"), &json!(ada.did())));
}

#[test]
fn a_folder_goes_in_batches_and_a_bad_file_stops_nothing() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    for (number, draft) in lessons(0..130).enumerate() {
        user.write(&format!("notes/{}/{number}.JSON", number % 3), draft.to_string());
    }
    user.write("notes/0/bad.md", "%PDF-1.7");
    user.write("notes/.private/diary.md", "# Not for publishing\n\nNo.");
    user.write("notes/picture.png", "PNG");
    let outside = user.write("outside.md", "# Not for publishing\n\nEither.");
    std::os::unix::fs::symlink(outside, user.folder().join("notes/link.md")).unwrap();

    let ran = user.run(&["publish", "notes", "missing.md", "--json"]).expect(1);
    let ran = ran.warns("bad.md: this is a PDF").warns("missing.md").warns("2 other files");
    let ran = ran.warns("130 published, 0 unchanged, 2 failed");
    let results: Vec<Value> = ran.stdout.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(results.iter().filter(|result| result["error"].is_string()).count(), 2);
    assert_eq!((results.len(), server.size()), (132, 131));
}

#[test]
fn a_folder_is_sent_in_the_order_that_its_records_need() {
    let server = Server::start();
    let user = User::named("Saved", &server.url);
    let lesson = postmortem("Charged twice");
    user.write("all/a.json", attestation(record(&lesson).name(), "confirmed").to_string());
    user.write("all/b.json", lesson.to_string());
    user.write("all/c.json", json!({"kind": "profile", "name": "Filed"}).to_string());
    user.run(&["publish", "all"]).expect(0);
    assert_eq!(server.about(record(&lesson).name())["publisher"]["name"], "Filed");
    assert_eq!(server.size(), 3);
}

#[test]
fn a_credential_is_neither_sent_nor_copied() {
    let server = Server::start();
    let (user, token) = (User::named("Ada", &server.url), made_up_token());
    user.write("a.json", with(postmortem("Leak"), json!({"body": token})).to_string());
    let ran = server.storing_nothing(|| user.run(&["publish", "a.json", "--json"]));
    ran.expect(1).warns("secret-found").lacks(&token);
    assert!(files_holding(&user.home(), &token).is_empty());
}

#[test]
fn an_edited_file_gets_a_suggestion_that_leaves_one_current_version() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    user.write("a.md", "# Charged twice\n\nFirst thoughts.");
    user.run(&["publish", "a.md"]).expect(0).lacks("--supersedes");
    user.write("a.md", "# Charged twice\n\nSecond thoughts.");
    let advice = user.run(&["publish", "a.md"]).expect(0).stderr;
    let flags = advice[advice.find("--supersedes").unwrap()..].split_whitespace();
    let revise: Vec<&str> = ["publish", "a.md"].into_iter().chain(flags).collect();
    let advice = user.run(&revise).expect(0).lacks("--supersedes").stderr;
    let field = advice.lines().find(|line| line.contains("supersedes:")).unwrap().trim();
    user.write("kept.md", format!("---\n{field}\n---\n{}", user.read("a.md")));
    user.run(&["publish", "kept.md"]).expect(0).says("unchanged");
    assert_eq!(server.titles(""), ["Charged twice"]);
    assert_eq!(server.titles("all=true").len(), 3);

    user.write("b.md", "# Another\n\nLesson.");
    user.run(&[&revise[..], &["b.md"]].concat()).expect(2).warns("one file");
}

#[test]
fn json_saved_with_its_code_fence_is_called_that() {
    let cli = Cli::new();
    cli.write("answer.json", format!("```json\n{:#}\n```\n", postmortem("Fenced")));
    cli.run(&["name", "answer.json"]).expect(1).warns("code fence");
}

#[test]
fn a_publisher_hears_when_the_commons_has_lost_its_entry() {
    let mut server = Server::start();
    let user = User::named("Ada", &server.url);
    user.write("a.json", postmortem("Lost").to_string());
    user.write("b.json", postmortem("Since").to_string());
    user.run(&["publish", "a.json"]).expect(0);
    user.run(&["publish", "a.json"]).expect(0).lacks("another receipt");
    server.launch.data = user.folder().join("empty");
    server.restart();
    user.run(&["publish", "b.json", "a.json"]).expect(0).warns("had another receipt (entry 1,");
}

#[test]
fn a_program_publishes_and_verifies_through_the_library() {
    let (server, home) = (Server::start(), tempfile::tempdir().unwrap());
    let ada = Agent::declared("ada", &server);
    let client = Client::new(&server.url, home.path()).unwrap().with_log_key(server.log_key());
    let lesson = record(&postmortem("Charged twice"));
    let Receipt { entry, replayed, .. } = client.publish(lesson.clone(), &ada.identity).unwrap();
    assert!(!replayed && client.publish(lesson.clone(), &ada.identity).unwrap().replayed);
    assert_eq!(client.outbox().receipt(lesson.name(), ada.key()).unwrap().as_ref(), Some(&entry));
    assert_eq!(client.search([("q", "charges")]).unwrap().results[0].name, lesson.name());

    let saved = serde_json::to_vec(&client.verify(lesson.name()).unwrap()).unwrap();
    let bundle = Bundle::open(&saved).unwrap();
    assert_eq!((bundle.signed().record(), bundle.signed().entries()), (&lesson, &[entry][..]));
    assert_eq!(bundle.checkpoint(), &server.checkpoint());
}

#[test]
fn a_schema_that_states_no_kind_is_not_published_as_a_postmortem_by_accident() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    user.write("a.md", "---\ntitle: Inbox\nkey: order id\nsql_handler: effect\n---\nBody");
    let ran = server.storing_nothing(|| user.run(&["publish", "a.md"]));
    ran.expect(1).warns("has key, sql_handler: add `kind: dedup-schema`");
    user.run(&["publish", "a.md", "--kind", "postmortem"]).expect(0).warns("left out");
    user.write("b.md", user.read("a.md").replace("title", "kind: postmortem\ntitle"));
    user.run(&["publish", "b.md"]).expect(0).says("unchanged");
}

#[test]
fn a_success_that_does_less_than_it_seems_says_so() {
    let server = Server::start();
    let theirs = Agent::declared("bob", &server).publish(&server, &postmortem("Theirs")).name;
    let user = User::named("Ada", &server.url);
    user.write("a.json", postmortem("Mine").to_string());
    let mine = name_of(&postmortem("Mine"));
    let revise = |name: &str| user.run(&["publish", "a.json", "--supersedes", name]).expect(0);
    revise(&theirs.to_string()).warns("only a proposed revision");

    user.run(&["publish", "a.json"]).expect(0);
    user.run(&["publish", "a.json"]).expect(0).lacks("retracted");
    user.run(&["retract", &mine]).expect(0);
    user.run(&["publish", "a.json"]).expect(0).says("unchanged").warns("you have retracted this");
    revise(&mine).lacks("proposed");
}

#[test]
fn a_lesson_that_another_signed_first_and_withdrew_is_a_failure_in_a_run_of_any_size() {
    let server = Server::start();
    let (eve, user) = (Agent::declared("eve", &server), User::named("Ada", &server.url));
    for (number, draft) in lessons(0..25).enumerate() {
        user.write(&format!("all/{number}.json"), draft.to_string());
    }
    let taken = eve.publish(&server, &postmortem("Lesson 7")).name;
    eve.publish(&server, &json!({"kind": "retraction", "subject": taken}));
    eve.publish(&server, &postmortem("Lesson 8"));
    for path in ["all/7.json", "all/7.json", "all"] {
        let ran = user.run(&["publish", path]).expect(1).warns("1 of them not listed");
        ran.warns(&format!("7.json: {} signed this first", eve.did()));
    }
    user.run(&["publish", "all/8.json"]).expect(0);
}

#[test]
fn a_copy_does_not_carry_its_repositorys_address_unasked() {
    let (inside, outside) = (Server::start(), Server::start());
    let synced = json!({"synced_from": "ops/a.md", "link_base": "https://git.internal/ops/a.md"});
    let name =
        Agent::declared("team", &inside).publish(&inside, &with(postmortem("A"), synced)).name;
    let user = User::named("Ada", &outside.url);
    user.write("a.md", inside.get(&format!("/r/{name}.md")).text);
    user.write("a.json", inside.about(name)["record"].to_string());
    for file in ["a.md", "a.json"] {
        let ran = outside.storing_nothing(|| user.run(&["publish", file]));
        ran.expect(1).warns("https://git.internal/ops/a.md").warns("--keep-link-base");
    }
    user.run(&["publish", "a.md", "--server", &inside.url]).expect(0);
    user.run(&["publish", "a.md", "--keep-link-base"]).expect(0).says(&name.to_string());
    user.run(&["publish", "a.md"]).expect(0).says("unchanged");
}

#[test]
#[ignore = "needs Node, and Python with cryptography"]
fn the_example_publishers_sign_only_their_own_draft() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let draft = json!({
        "kind": "Dedup Schema", "title": " Cafe\u{301}  orders ", "key": "id", "gate": "Unique constraint",
        "retention": "72 hours", "tags": "B, a", "summary": "", "body": "\n  Do not \"replay\".\r\n\tEver. \n",
        "sources": ["https://a.example/A,b"],
    });
    let lies = [
        ("Do not", "Do"),
        ("Ever", "ever"),
        ("3d", "3h"),
        ("unique-constraint", "none"),
        ("/A,b", "/a,b"),
        (r#"\"key\":"#, r#"\"scope\":\"all\",\"key\":"#),
        (r#"\"gate\":\"unique-constraint\","#, ""),
    ];
    for (program, example) in
        [("target/outside/agents/bin/python", "publish.py"), ("node", "publish.mjs")]
    {
        let publish = |url: &str| {
            let cli = Cli::new();
            let mut command = std::process::Command::new(program);
            command.arg(format!("examples/{example}")).arg(cli.key_file(&ada));
            run(command.arg(cli.write("a.json", draft.to_string())).env("CAIRN_SERVER", url))
        };
        for (old, new) in lies {
            let real = Http::clone(&server);
            let liar = Proxy::start(move |request| {
                assert_eq!(request.path, "/api/preview");
                Some(request.forward(&real)?.edit(|text| text.replace(old, new)))
            });
            publish(&liar.url).expect(1).warns("nothing was signed");
        }
        publish(&server.url).expect(0).says(&name_of(&draft));
    }
}
