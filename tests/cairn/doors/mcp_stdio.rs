use std::fs;

use serde_json::{Value, json};

use super::mcp::{Mcp, Piped, over_http};
use crate::support::{Agent, Cli, Server, assert_contains, postmortem, retraction, schema, with};

pub fn start(user: &Cli, server: &str, flags: &[&str]) -> Piped {
    Piped::start(user.command(&[&["mcp", "--server", server, "--retries", "0"], flags].concat()))
}

fn as_ada(user: &Cli, server: &Server) -> Piped {
    start(user, &server.url, &["--key", &user.key_file(&Agent::declared("ada", server))])
}

#[test]
fn it_signs_with_the_local_key_and_a_retry_is_harmless() {
    let (server, user) = (Server::start(), Cli::new());
    let mut mcp = as_ada(&user, &server);
    assert_eq!(mcp.effects()[4], json!(["publish", false, false]));
    let call = |title| json!({"record": postmortem(title), "idempotency_key": "job-7"});
    let first = mcp.call("publish", call("Charged twice"));
    assert_eq!(first["receipt"]["signer"], Agent::new("ada").did());
    assert_eq!(mcp.finish(), Some(0));

    let mut mcp = as_ada(&user, &server);
    let again = mcp.call("publish", call("Charged twice"));
    assert_eq!((&again["receipt"], &again["replayed"]), (&first["receipt"], &json!(true)));
    let reworded = with(call(""), json!({"record": schema("Billed two times")}));
    mcp.refuses("publish", reworded, "The first attempt was published");
    assert_eq!(server.size(), 2);
}

#[test]
fn both_doors_say_when_a_published_lesson_is_not_listed() {
    let (server, user) = (Server::start(), Cli::new());
    let (mut mcp, mut remote) = (as_ada(&user, &server), over_http(&server));
    let [eve, bob] = ["eve", "bob"].map(|name| Agent::declared(name, &server));
    let lesson = postmortem("Charged twice");
    eve.publish(&server, &retraction(eve.publish(&server, &lesson).name));
    for said in [
        mcp.call("publish", json!({"record": lesson})),
        remote.call("publish", bob.envelope(&lesson)),
    ] {
        assert_contains(&said["warnings"].to_string(), "so it is not listed");
    }
    assert_eq!(remote.call("publish", bob.envelope(&schema("Inbox")))["warnings"], Value::Null);
}

#[test]
fn it_signs_nothing_that_grants_or_withdraws() {
    let (server, user, ada) = (Server::start(), Cli::new(), Agent::new("ada"));
    let mut mcp = as_ada(&user, &server);
    let (lesson, other) = (ada.publish(&server, &schema("T")).name, Agent::new("eve").did());
    for record in [
        json!({"kind": "Revocation", "subject": ada.did()}),
        json!({"kind": "retraction", "subject": lesson}),
        json!({"kind": "vouch", "subject": other, "commons": other}),
        json!({"kind": "trial", "subject": lesson, "engine": "none", "verdict": "once"}),
    ] {
        mcp.refuses("publish", json!({"record": record}), "this tool signs only");
    }
    assert_eq!(server.size(), 2);
}

#[test]
fn going_back_to_an_earlier_attestation_counts() {
    let (server, user) = (Server::start(), Cli::new());
    let mut mcp = as_ada(&user, &server);
    let name = Agent::declared("bob", &server).publish(&server, &schema("Inbox")).name;
    for verdict in ["confirmed", "disputed", "confirmed"] {
        let record = json!({"kind": "attestation", "subject": name, "verdict": verdict});
        assert_eq!(mcp.call("publish", json!({"record": record}))["replayed"], false);
    }
    let tally = &mcp.call("get", json!({"name": name}))["attestations"];
    assert_eq!([&tally["confirmed"], &tally["disputed"]], [1, 0]);
}

#[test]
fn read_only_needs_no_key_and_offers_no_publish() {
    let (server, user) = (Server::start(), Cli::new());
    let name = Agent::declared("bob", &server).publish(&server, &schema("Inbox")).name;
    let mut mcp = start(&user, &server.url, &["--read-only"]);
    let reads = ["search", "get", "review", "trial"].map(|tool| json!([tool, true, false]));
    assert_eq!(mcp.effects(), json!(reads));
    assert_eq!(mcp.try_call("publish", json!({"record": schema("T")}))["error"]["code"], -32602);

    let mut remote = super::mcp::over_http(&server);
    assert_eq!(mcp.call("search", json!({})), remote.call("search", json!({})));
    let mut reading = remote.call("get", json!({"name": name}));
    reading["verified"] = true.into();
    assert_eq!(mcp.call("get", json!({"name": name})), reading);

    let mut keyless = start(&user, &server.url, &[]);
    keyless.refuses("publish", json!({"record": schema("T")}), "cairn id new");
}

#[test]
fn a_record_from_a_replaced_log_never_reaches_the_model() {
    let (mut server, user) = (Server::start(), Cli::new());
    let publish =
        |server: &Server| Agent::declared("bob", server).publish(server, &schema("T")).name;
    let call = json!({"name": publish(&server)});
    let mut mcp = start(&user, &server.url, &["--read-only"]);
    mcp.call("get", call.clone());

    server.kill();
    fs::remove_dir_all(server.data()).unwrap();
    server.restart();
    publish(&server);
    for tool in ["get", "review", "trial"] {
        mcp.refuses(tool, call.clone(), "log key has changed");
    }
}

#[test]
fn a_publish_outlasts_a_server_that_is_down() {
    let (mut server, user) = (Server::start(), Cli::new());
    let (mut mcp, call) = (as_ada(&user, &server), json!({"record": schema("Inbox")}));
    server.kill();
    mcp.refuses("publish", call.clone(), "waits in the outbox");
    server.restart();
    mcp.call("publish", call);
    assert_eq!(server.titles(""), ["Inbox"]);
}

#[test]
fn a_trial_runs_a_draft_and_publishes_nothing() {
    let (server, user) = (Server::start(), Cli::new());
    let mut mcp = as_ada(&user, &server);
    let handling = |handler: &str| -> Value {
        let mut draft = schema("Inbox");
        draft["sql_setup"] = "CREATE TABLE seen (k TEXT PRIMARY KEY);".into();
        draft["sql_handler"] = handler.into();
        json!({"record": draft})
    };
    let claim = "gate INSERT INTO seen VALUES (:key);";
    let sound = mcp.call("trial", handling(&format!("BEGIN; {claim} effect; COMMIT;")));
    let flawed = mcp.call("trial", handling(&format!("{claim} effect;")));
    assert_eq!([&sound["verdict"], &flawed["verdict"]], ["once", "lost"]);
    assert!(flawed["report"].as_str().unwrap().contains("INSERT INTO seen"), "{flawed}");
    mcp.refuses("trial", handling("gate INSERT INTO nowhere VALUES (:key); effect;"), "nowhere");
    assert_eq!(server.size(), 1);
}

#[test]
fn a_lesson_that_nearly_repeats_its_authors_own_is_held_back() {
    let (server, user) = (Server::start(), Cli::new());
    let mut mcp = as_ada(&user, &server);
    let lesson = |title, body| json!({"kind": "postmortem", "title": title, "body": body});
    let first =
        lesson("Charged twice", "The webhook timed out, and its retry charged the card again.");
    let reworded =
        lesson("Card charged twice", "A webhook timed out, so the retry charged the card again.");
    Agent::declared("bob", &server)
        .publish(&server, &with(first.clone(), json!({"tags": ["his"]})));
    let published = mcp.call("publish", json!({"record": first}));
    let name = published["receipt"]["name"].as_str().unwrap();
    server.storing_nothing(|| mcp.refuses("publish", json!({"record": reworded}), name));

    let revision =
        with(reworded.clone(), json!({"supersedes": [&name[..12]], "fixes": ["0".repeat(64)]}));
    let warned = |reply: Value| reply["warnings"][0].as_str().unwrap().to_owned();
    assert!(
        warned(over_http(&server).call("preview", json!({"record": revision})))
            .contains("fixes names")
    );
    assert!(warned(mcp.call("publish", json!({"record": revision}))).contains("fixes names"));
    assert!(warned(mcp.call("publish", json!({"record": first}))).contains("stays superseded"));
    let signed = Agent::new("ada").envelope(&first);
    assert!(warned(over_http(&server).call("publish", signed)).contains("stays superseded"));
    mcp.call("publish", json!({"record": reworded, "distinct": true}));
}

#[test]
fn tool_definitions_are_short_and_name_every_field() {
    let (server, user) = (Server::start(), Cli::new());
    let (piped, posted) =
        (json!(as_ada(&user, &server).tools()), json!(over_http(&server).tools()));
    let schemas = server.get("/openapi.json").json()["components"]["schemas"].clone();
    for (tools, most, kinds) in [(piped, 12_000, 2), (posted, 14_000, usize::MAX)] {
        let text = tools.to_string();
        assert!(text.chars().count() <= most, "{} characters: {text}", text.chars().count());
        assert!(text.contains(r#""results":{"#) && text.contains(r#""tally":{"#), "{text}");
        for kind in cairn::record::Kind::ALL.iter().take(kinds) {
            let fields = schemas[kind.as_str()]["properties"].as_object().unwrap().keys();
            let is_automatic = |field: &str| {
                ["format", "synced_from", "link_base", "synced_commit", "fingerprints"]
                    .contains(&field)
            };
            for field in fields.filter(|field| !is_automatic(field)) {
                assert!(text.contains(&format!("\"{field}\":{{")), "{kind} {field}");
            }
        }
    }
}
