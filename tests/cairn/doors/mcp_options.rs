//! `cairn mcp --also` and `--drafts`.

use std::fs;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::mcp::{Mcp, Piped};
use super::mcp_stdio::start;
use crate::client::proxy::{Answer, Proxy};
use crate::private::{Private, TOKEN};
use crate::support::*;

fn listed(page: &Value, field: &str) -> Vec<String> {
    let results = page["results"].as_array().unwrap().iter();
    results.map(|hit| hit[field].as_str().unwrap().to_owned()).collect()
}

/// A server that keeps the head of each request, and passes it on.
fn listening(to: &Http) -> (Proxy, Arc<Mutex<Vec<String>>>) {
    let (to, heard) = (to.clone(), Arc::new(Mutex::new(Vec::new())));
    let kept = heard.clone();
    let proxy = Proxy::start(move |request| {
        kept.lock().extend(request.head.clone());
        request.forward(&to)
    });
    (proxy, heard)
}

#[test]
fn a_second_commons_is_read_without_the_firsts_secrets_and_its_trust_is_not_ours() {
    let (team, user, eve) = (Private::start(), Cli::new(), Agent::new("eve"));
    let public = Server::with(&["--trust", &eve.did()]);
    let (ada, eve) = (Agent::declared("ada", &team.reader), Agent::declared("eve", &public));
    let ours = ada.publish(&team.reader, &postmortem("Our wombat")).name.to_string();
    let theirs = eve.publish(&public, &postmortem("Their wombat")).name;
    Agent::declared("bob", &public).publish(&public, &attestation(theirs, "confirmed"));
    assert_eq!(public.about(theirs)["trusted"], true);
    let (second, heard) = listening(&public);
    let (key, log_key) = (user.key_file(&ada), team.reader.log_key().to_string());
    let mut command = user.command(&["mcp", "--server", &team.server.url, "--also", &second.url]);
    command.args(["--key", &key, "--log-key", &log_key, "--header", "X-Login: hunter2"]);
    command.env("CAIRN_TOKEN", TOKEN);
    let mut mcp = Piped::start(command);

    let found = mcp.call("search", json!({"query": "wombat"}));
    assert_eq!(listed(&found, "title"), ["Our wombat", "Their wombat"]);
    assert_eq!(listed(&found, "from"), [&*team.server.url, &second.url]);
    assert_eq!(mcp.call("get", json!({"name": ours}))["from"], team.server.url);
    let read = mcp.call("get", json!({"name": theirs.to_string()[..12]}));
    assert_eq!((&read["from"], &read["verified"]), (&json!(second.url), &json!(true)));
    assert_eq!(read["tally"]["confirmed"], 1);
    assert_lacks(&format!("{found}{read}"), r#""trusted":true"#);
    public.storing_nothing(|| mcp.call("publish", json!({"record": schema("Inbox")})));
    let heard = heard.lock().join("\n");
    for private in [TOKEN, "hunter2", &ours[..8], "POST"] {
        assert_lacks(&heard, private);
    }
}

#[test]
fn two_commons_page_together_and_one_that_is_down_is_named() {
    let (mut servers, user) = ([Server::start(), Server::start()], Cli::new());
    for (server, titles) in servers.iter().zip([0..2, 2..7]) {
        Agent::declared("ada", server)
            .publish_all(server, titles.map(|it| schema(&format!("T{it}"))));
    }
    let mut mcp = start(&user, &servers[0].url, &["--also", &servers[1].url]);
    let (mut titles, mut cursor) = (Vec::new(), Value::Null);
    for _ in 0..3 {
        let page = mcp.call("search", json!({"limit": 2, "cursor": cursor}));
        titles.extend(listed(&page, "title"));
        cursor = page["next"].clone();
    }
    assert_eq!((titles.iter().sorted().join(""), cursor), ("T0T1T2T3T4T5T6".into(), Value::Null));

    for (down, left, title) in [(0, 5, "T2"), (1, 2, "T0")] {
        servers[down].kill();
        let page = mcp.call("search", json!({}));
        assert_eq!(listed(&page, "from"), vec![servers[1 - down].url.clone(); left]);
        assert_contains(&page["warnings"].to_string(), &servers[down].url);
        mcp.call("get", json!({"name": name_of(&schema(title))}));
        servers[down].restart();
    }
    Agent::new("ada").publish(&servers[1], &schema("T0"));
    let page = mcp.call("search", json!({"query": "T0"}));
    assert_eq!(listed(&page, "from"), [&*servers[0].url]);
    servers.iter_mut().for_each(Server::kill);
    mcp.refuses("search", json!({}), "could not be searched");
}

#[test]
fn neither_a_redirect_nor_an_address_leads_to_a_third_server() {
    let (server, user) = (Server::start(), Cli::new());
    let (third, heard) = listening(&server);
    let to = third.url.clone();
    let second = Proxy::start(move |request| {
        let headers = format!("Location: {to}{}\r\n", request.path);
        Some(Answer { headers, ..Answer::new(307, "") })
    });
    let mut mcp = start(&user, &server.url, &["--also", &second.url]);
    let page = mcp.call("search", json!({"query": "wombat"}));
    assert_contains(&page["warnings"].to_string(), "it has moved");
    let address = format!("{}/r/{}", third.url, "0".repeat(64));
    mcp.refuses("get", json!({"name": address}), "It is not in");
    assert!(heard.lock().is_empty());
}

#[test]
fn a_draft_is_a_file_that_publishes_under_the_name_that_was_promised() {
    let (server, user) = (Server::start(), Cli::new());
    let key = user.key_file(&Agent::declared("ada", &server));
    let mut mcp = start(&user, &server.url, &["--drafts", "docs/lessons", "--key", &key]);
    let sql = json!({"sql_handler": "  gate INSERT\n\teffect;", "body": "---\n# Not: the title"});
    let lessons =
        [postmortem("../../up: \"é\""), postmortem("yyyy-mm 重复"), with(schema("Inbox"), sql)];
    let mut files = Vec::new();
    for lesson in &lessons {
        let call = json!({"record": lesson, "idempotency_key": "job-7"});
        let first = server.storing_nothing(|| mcp.call("publish", call.clone()));
        assert_eq!((&first["name"], &first["replayed"]), (&json!(name_of(lesson)), &json!(false)));
        let file = user.folder().join(first["file"].as_str().unwrap());
        assert_eq!(file.parent().unwrap(), user.folder().join("docs/lessons"));
        fs::write(&file, fs::read_to_string(&file).unwrap().replace('\n', "\r\n")).unwrap();
        assert_eq!(mcp.call("publish", call), with(first, json!({"replayed": true})));
        files.push(file);
    }
    let secret = with(postmortem("Leak"), json!({"body": made_up_token()}));
    mcp.refuses("publish", json!({"record": secret}), "secret-found");
    let opinion = attestation(record(&lessons[0]).name(), "confirmed");
    mcp.refuses("publish", json!({"record": opinion}), "only a dedup-schema or a postmortem");
    assert_eq!(fs::read_dir(user.folder().join("docs/lessons")).unwrap().count(), 3);

    let to = ["docs/lessons", "--server", &server.url, "--key", &key];
    let published = user.run(&[&["publish"], &to[..]].concat()).expect(0);
    lessons.iter().for_each(|lesson| assert_contains(&published.stdout, &name_of(lesson)));
    user.run(&[&["sync", "--as", "ops"], &to[..]].concat()).expect(0).lacks("skipped");
    assert_eq!(server.titles("").len(), 3);

    fs::write(&files[0], "A reviewer's words.").unwrap();
    mcp.refuses("publish", json!({"record": lessons[0]}), "is there already");
    assert_eq!(fs::read_to_string(&files[0]).unwrap(), "A reviewer's words.");
}
