//! `cairn get`, `verify`, `search` and `review`.

use serde_json::{Value, json};

use super::proxy::{Answer, Proxy};
use super::{User, lessons};
use crate::support::{
    Agent, Http, Server, canonical, name_of, postmortem, record, retraction, run, schema, with,
};

#[test]
fn a_record_is_found_however_it_is_spelled() {
    let (server, draft) = (Server::start(), postmortem("Charged twice"));
    Agent::declared("ada", &server).publish(&server, &draft);
    let (user, name) = (User::of(&server.url), name_of(&draft));
    let url = format!("{}/r/{name}", server.url);
    for spelling in [&name, &name[..8].to_uppercase(), &url, &format!("{url}.json?x#y")] {
        assert_eq!(user.run(&["get", "--canonical", spelling]).expect(0).stdout, canonical(&draft));
    }
    user.write("saved.md", user.run(&["get", &name]).expect(0).stdout);
    user.write("saved.json", canonical(&draft));
    for target in [&url, "saved.md", "saved.json"] {
        user.run(&["verify", target]).expect(0).says(&format!("verified {name}"));
    }
    user.write("saved.md", user.read("saved.md").replace("retry", "typo"));
    user.run(&["verify", "saved.md"]).expect(1).warns("No record here");
    user.run(&["verify", "mistyped.md"]).expect(1).warns("mistyped.md");
}

#[test]
fn every_page_of_signatures_is_proved() {
    let (server, draft) = (Server::start(), postmortem("Popular"));
    let agents = (0..130).map(|number| Agent::new(&format!("agent {number}")));
    let items: Vec<Value> = agents
        .flat_map(|agent| [agent.envelope(&agent.profile()), agent.envelope(&draft)])
        .collect();
    for items in items.chunks(100) {
        server.post_json("/api/batch", &json!({"items": items})).expect(200);
    }
    let verified = User::of(&server.url).json(&["verify", &name_of(&draft)]);
    assert_eq!(verified["entries"].as_array().unwrap().len(), 130);
}

#[test]
fn a_retraction_is_mentioned() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let name = ada.publish(&server, &postmortem("Mistaken")).name;
    ada.publish(&server, &retraction(name));
    User::of(&server.url).run(&["verify", &name.to_string()]).expect(0).warns("retracted by");
}

#[test]
fn a_bundle_verifies_offline_and_only_whole() {
    let (mut server, draft) = (Server::start(), postmortem("Charged twice"));
    let ada = Agent::declared("ada", &server);
    ada.publish_all(&server, lessons(0..5).chain([draft.clone()]));
    let (user, log_key) = (User::of(&server.url), server.log_key().to_string());
    let bundle = user.run(&["get", "--bundle", &name_of(&draft)]).expect(0).json();
    server.kill();

    let verify = |user: &User, bundle: &Value, flags: &[&str]| {
        user.write("bundle.json", serde_json::to_string_pretty(bundle).unwrap());
        user.run(&[&["verify", "bundle.json"], flags].concat())
    };
    let stranger = User::of(&server.url);
    verify(&user, &bundle, &[]).expect(0).says(&ada.did()).lacks("pinned");
    verify(&stranger, &bundle, &[]).expect(0).warns("not one that you have pinned");
    verify(&stranger, &bundle, &["--log-key", &log_key]).expect(0).lacks("pinned");
    let other = Server::start().log_key().to_string();
    verify(&stranger, &bundle, &["--log-key", &other]).expect(1).warns("another log key");

    for (pointer, value, complaint) in [
        ("/record/title", json!("Charged once"), "altered"),
        ("/entries/0/signer", json!(Agent::new("eve").did()), "signature"),
        ("/entries/0/time", json!("2001-01-01T00:00:00Z"), "does not place entry 6"),
        ("/log_key", json!(other), "not signed by the log's key"),
        ("/proofs", json!([]), "one proof for each entry"),
    ] {
        let mut forged = bundle.clone();
        *forged.pointer_mut(pointer).unwrap() = value;
        verify(&user, &forged, &[]).expect(1).warns(complaint).lacks("verified");
    }
}

#[test]
fn search_filters_and_pages() {
    let server = Server::start();
    let tagged = with(postmortem("Customer charged twice"), json!({"tags": ["billing & tax"]}));
    Agent::declared("ada", &server).publish_all(&server, lessons(0..3).chain([tagged]));
    let user = User::of(&server.url);
    user.run(&["search", "charges"]).expect(0).says("Customer charged twice").says("ada (");
    user.run(&["search", "--tag", "billing & tax"]).expect(0).says("charged").lacks("Lesson");
    user.run(&["search", "zebra"]).expect(0).warns("nothing matches");
    user.run(&["search", "--gate", "portcullis"]).expect(1).warns("unique-constraint");

    let first = user.json(&["search", "--limit", "3"]);
    let rest = user.json(&["search", "--cursor", first["next"].as_str().unwrap()]);
    assert_eq!((&rest["results"][0]["title"], &rest["next"]), (&json!("Lesson 0"), &Value::Null));
}

#[test]
fn a_review_fails_only_on_a_failure() {
    let server = Server::start();
    let racy = with(schema("Racy"), json!({"gate": "check-then-act"}));
    Agent::declared("ada", &server).publish_all(&server, [racy.clone(), postmortem("Prose")]);
    let user = User::of(&server.url);
    user.write("plain.json", json!({"title": "Plain", "key": "order id"}).to_string());
    user.run(&["review", "plain.json"]).expect(0).says("cannot tell");
    user.run(&["review", &name_of(&racy)]).expect(1).says("--cause check-then-act").warns("1 fail");
    user.run(&["review", &name_of(&postmortem("Prose"))]).expect(1).warns("only a dedup-schema");
}

#[test]
fn text_from_a_server_cannot_steer_a_terminal() {
    let (server, draft) = (Server::start(), postmortem("Plain \u{202e}title"));
    Agent::declared("ada", &server).publish(&server, &draft);
    let user = User::of(&server.url);
    let name = record(&draft).name().to_string();
    user.run(&["verify", &name]).expect(0).says("[U+202E]").lacks("\u{202e}");
    let exact = user.run(&["get", "--json", &name]).expect(0).lacks("\u{202e}").json();
    assert_eq!(exact["record"]["title"], draft["title"]);

    let real = Http::clone(&server);
    let hostile = Proxy::start(move |request| {
        if request.path.starts_with("/api/records?") {
            return Some(request.forward(&real)?.edit(|text| text.replace("Plain", r"\u001b[2J")));
        }
        let problem = json!({"type": "x", "title": "", "status": 400, "detail": "\u{1b}[2J"});
        Some(Answer::new(400, problem.to_string()))
    });
    let user = User::of(&hostile.url);
    user.run(&["search"]).expect(0).says("[U+001B]").lacks("\u{1b}");
    user.run(&["get", &name]).expect(1).warns("[U+001B]").lacks("\u{1b}");
}

#[test]
fn a_local_server_is_not_asked_through_a_proxy() {
    let (server, proxy) = (Server::start(), Proxy::start(|_| Some(Answer::new(403, ""))));
    run(User::of(&server.url).command(&["audit"]).env("HTTPS_PROXY", &proxy.url)).expect(0);
}
