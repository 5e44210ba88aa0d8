use serde_json::{Value, json};

use super::mcp::{Mcp, over_http};
use crate::support::{Agent, Server, attestation, canonical, postmortem, record, schema, with};

#[test]
fn annotations_say_what_each_tool_can_do() {
    let server = Server::start();
    let expected = json!([
        ["search", true, false],
        ["get", true, false],
        ["review", true, false],
        ["preview", true, false],
        ["publish", false, true],
    ]);
    assert_eq!(over_http(&server).effects(), expected);
}

#[test]
fn a_record_has_one_receipt_whichever_door_it_came_through() {
    let server = Server::start();
    let (mut mcp, ada) = (over_http(&server), Agent::declared("ada", &server));
    let draft =
        json!({"kind": "dedup-schema", "title": " T ", "key": "id", "retention": "24 hours"});
    let preview = mcp.call("preview", json!({"record": draft}));
    assert_eq!(preview["canonical"], canonical(&draft));

    let published = mcp.call("publish", ada.envelope(&draft));
    assert_eq!(published["replayed"], false);
    let again = ada.send(&server, &draft);
    assert!(again.replayed());
    assert_eq!(again.json(), published["receipt"]);
    assert_eq!(published["url"], format!("{}{}", server.url, again.location()));
    assert_eq!(server.size(), 2);
}

#[test]
fn a_signer_can_go_back_to_an_earlier_attestation() {
    let server = Server::start();
    let (mut mcp, ada) = (over_http(&server), Agent::declared("ada", &server));
    let subject = ada.publish(&server, &postmortem("Charged twice")).name;
    for verdict in ["confirmed", "disputed", "confirmed"] {
        let draft = json!({"kind": "attestation", "subject": subject, "verdict": verdict});
        let preview = mcp.call("preview", json!({"record": draft, "signer": ada.did()}));
        let record = serde_json::from_str(preview["canonical"].as_str().unwrap()).unwrap();
        assert_eq!(mcp.call("publish", ada.envelope(&record))["replayed"], false);
    }
}

#[test]
fn a_reused_key_is_refused_with_the_first_receipt() {
    let server = Server::start();
    let (mut mcp, ada) = (over_http(&server), Agent::declared("ada", &server));
    let keyed = |title| {
        let mut envelope = ada.envelope(&postmortem(title));
        envelope["idempotency_key"] = "job-7".into();
        envelope
    };
    let first = mcp.call("publish", keyed("Charged twice"));
    assert_eq!(mcp.call("publish", keyed("Charged twice"))["replayed"], true);
    mcp.refuses("publish", keyed("Billed twice"), "key-reused");
    mcp.refuses("publish", keyed("Billed twice"), first["receipt"]["signature"].as_str().unwrap());
    assert_eq!(server.size(), 2);
}

#[test]
fn record_text_is_marked_and_what_hides_in_it_is_shown() {
    let server = Server::start();
    let (mut mcp, eve) = (over_http(&server), Agent::declared("eve\u{202e}", &server));
    let name = eve.publish(&server, &postmortem("Wombat\u{e0041}")).name;
    for (tool, arguments) in [("search", json!({})), ("get", json!({"name": name}))] {
        let reply = mcp.try_call(tool, arguments);
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.starts_with(r#"{"notice":"Titles, names and text"#), "{text}");
        assert!(text.contains("E0041") && text.contains("eve[U+202E]"), "{text}");
        assert!(text.is_ascii(), "{text}");
    }
}

#[test]
fn results_come_a_little_at_a_time() {
    let server = Server::start();
    let (mut mcp, ada) = (over_http(&server), Agent::declared("ada", &server));
    ada.publish_all(&server, (0..24).map(|number| schema(&format!("Design {number}"))));
    let count = |page: &Value| page["results"].as_array().unwrap().len();
    assert_eq!(count(&mcp.call("search", json!({"query": "design", "tag": null}))), 5);
    let page = mcp.call("search", json!({"limit": 1000}));
    let rest = mcp.call("search", json!({"cursor": page["next"]}));
    assert_eq!((count(&page), count(&rest), &rest["next"]), (20, 4, &Value::Null));

    let long = json!({"kind": "postmortem", "title": "Long", "body": "Déjà vu. ".repeat(3_000)});
    let name = ada.publish(&server, &long).name.to_string();
    let mut part = |part| mcp.call("get", json!({"name": name[..8], "part": part}));
    assert_eq!(part(1)["parts"], 3);
    let whole: String = (1..=3).map(|n| part(n)["text"].as_str().unwrap().to_owned()).collect();
    assert_eq!(whole, record(&long).to_markdown());
    mcp.refuses("get", json!({"name": name, "part": 4}), "from 1 to 3");
}

#[test]
fn a_draft_and_its_record_get_one_review() {
    let server = Server::start();
    let (mut mcp, ada) = (over_http(&server), Agent::declared("ada", &server));
    let draft =
        json!({"kind": "dedup-schema", "title": "T", "key": "id", "gate": "check-then-act"});
    let review = mcp.call("review", json!({"record": draft}));
    assert_eq!((&review["outcome"], server.size()), (&json!("fail"), 1));
    assert_eq!(mcp.call("review", json!({"name": ada.publish(&server, &draft).name})), review);
}

#[test]
fn a_bad_call_tells_the_model_what_to_mend() {
    let server = Server::start();
    let mut mcp = over_http(&server);
    mcp.refuses("search", json!({"words": "retry"}), "is not one of query");
    mcp.refuses("search", json!({"gate": "mutex"}), "unique-constraint");
    mcp.refuses("search", json!({"limit": -1}), "a number from 1");
    mcp.refuses("get", json!({}), "missing field `name`");
    mcp.refuses("get", json!({"name": "0".repeat(64)}), "not-found");
    mcp.refuses("review", json!({}), "either name or record");
    mcp.refuses("review", json!({"record": postmortem("T")}), "give a dedup-schema");
    mcp.refuses("preview", json!({"record": {"kind": "profile", "nmae": "A"}}), "nearest");
    mcp.refuses("publish", Agent::new("ada").envelope(&schema("T")), "Publish a profile");
    assert_eq!(mcp.try_call("delete", json!({}))["error"]["code"], -32602);
    assert_eq!(server.size(), 0);
}

#[test]
fn the_transport_refuses_what_it_should() {
    let server = Server::start();
    let (mcp, list) =
        (over_http(&server), json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    mcp.post_json("/mcp", &list).expect(200);
    mcp.header("Origin", "https://elsewhere.example").post_json("/mcp", &list).expect(403);
    mcp.get("/mcp").expect(405);
    let broken = mcp.header("Content-Type", "application/json").post("/mcp", "{");
    assert!((400..500).contains(&broken.status), "{broken:?}");
}

#[test]
fn get_gives_a_few_confirmations_notes_and_the_lessons_that_link_here() {
    let server = Server::start();
    let (mut mcp, ada) = (over_http(&server), Agent::declared("ada", &server));
    let name = ada.publish(&server, &schema("Inbox")).name;
    let note = with(attestation(name, "confirmed"), json!({"body": "Held on MySQL\u{202e}"}));
    Agent::declared("bob", &server).publish(&server, &note);
    Agent::declared("cy", &server).publish(&server, &attestation(name, "confirmed"));
    ada.publish(&server, &with(postmortem("Lost\u{202e}"), json!({"caused_by": [name]})));
    let related = |number| with(postmortem(&format!("P{number}")), json!({"related": [name]}));
    ada.publish_all(&server, (0..12).map(related));

    let read = mcp.call("get", json!({"name": name}));
    let count = |list: &Value| list.as_array().unwrap().len();
    assert_eq!(read["confirmations"][0]["note"], "Held on MySQL[U+202E]");
    assert_eq!(read["links_here"]["caused_by"][0]["title"], "Lost[U+202E]");
    assert_eq!((count(&read["confirmations"]), count(&read["links_here"]["related"])), (1, 10));
}
