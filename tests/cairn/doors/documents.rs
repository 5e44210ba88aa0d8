use cairn::record::Kind;
use serde_json::{Value, json};

use crate::support::{Agent, Server, schema};

#[test]
fn llms_txt_names_this_server_and_every_kind() {
    let server = Server::start();
    let mut text = server.get("/llms.txt").expect(200).says(&server.url).lacks("{{");
    for kind in Kind::ALL {
        text = text.says(&format!("- `{kind}`: "));
    }
    text.says("`outcomes`[] (duplicate | lost | wrong-state | outage)");
}

#[test]
fn llms_txt_says_where_a_vouch_gets_its_commons() {
    let server = Server::start();
    server.get("/llms.txt").says("`/log/did`");
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let commons = server.get("/log/did").expect(200).text;
    ada.publish(&server, &json!({"kind": "vouch", "subject": bob.did(), "commons": commons}));
}

#[test]
fn openapi_has_a_schema_for_every_kind_and_no_dangling_reference() {
    let reply = Server::start().get("/openapi.json").expect(200);
    let document = reply.json();
    for kind in Kind::ALL {
        let schema = &document["components"]["schemas"][kind.as_str()];
        assert_eq!(schema["properties"]["kind"]["const"], kind.as_str());
    }
    let references: Vec<_> = reply.text.split(r##""$ref":"#"##).skip(1).collect();
    assert!(references.len() > Kind::ALL.len());
    for (pointer, _) in references.iter().filter_map(|rest| rest.split_once('"')) {
        assert!(document.pointer(pointer).is_some_and(|to| to.get("$ref").is_none()), "{pointer}");
    }
    let problem = &document["components"]["schemas"]["Problem"];
    assert_eq!(problem["properties"]["detail"]["type"], "string");
}

#[test]
fn every_read_in_openapi_is_served_as_it_says() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let name = ada.publish(&server, &schema("Inbox")).name.to_string();
    let document = server.get("/openapi.json").json();
    for (path, item) in document["paths"].as_object().unwrap() {
        let Value::Object(types) = &item["get"]["responses"]["200"]["content"] else {
            assert!(item["post"].is_object(), "{path}");
            continue;
        };
        let path = path.replace("{name}", &name).replace("{index}", "1");
        let reply = server.get(&path.replace("{key}", &ada.did())).expect(200);
        let served = reply.header("Content-Type").unwrap().split(';').next().unwrap();
        assert!(types.contains_key(served), "{path} is {served}");
    }
}
