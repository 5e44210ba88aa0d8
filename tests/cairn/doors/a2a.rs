use serde_json::{Value, json};

use crate::support::{Agent, Http, Server, postmortem, schema, with};

fn call(server: &Http, method: &str, params: Value) -> Value {
    let request = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params});
    let reply = server.header("A2A-Version", "1.0").post_json("/a2a", &request).expect(200).json();
    assert_eq!(reply["id"], 7);
    reply
}

fn message(id: &str, parts: Value) -> Value {
    json!({"message": {"messageId": id, "role": "ROLE_USER", "parts": parts}})
}

fn send(server: &Http, id: &str, part: Value) -> Value {
    call(server, "SendMessage", message(id, json!([part])))
}

#[test]
fn a_resent_message_gets_the_same_task_after_a_restart() {
    let mut server = Server::start();
    let ada = Agent::declared("ada", &server);
    let part = json!({"data": ada.envelope(&postmortem("Charged twice"))});
    let first = send(&server, "m-1", part.clone());
    let task = &first["result"]["task"];
    assert_eq!([&task["id"], &task["status"]["state"]], ["1", "TASK_STATE_COMPLETED"]);
    let receipt = ada.publish(&server, &postmortem("Charged twice"));
    assert_eq!(task["artifacts"][0]["parts"][0]["text"], receipt.to_json());

    server.restart();
    assert_eq!(send(&server, "m-1", part), first);
    assert_eq!(call(&server, "GetTask", json!({"id": "1"}))["result"], *task);

    let reused = send(&server, "m-1", json!({"data": ada.envelope(&postmortem("Billed twice"))}));
    let problem = &reused["error"]["data"][0];
    assert_eq!(reused["error"]["code"], -32602);
    assert_eq!(problem["type"], "/problems/key-reused");
    assert_eq!(problem["receipt"], json!(receipt));
    assert_eq!(server.size(), 2);
}

#[test]
fn two_signers_may_use_one_message_id() {
    let server = Server::start();
    for (index, name) in ["ada", "bob"].into_iter().enumerate() {
        let agent = Agent::new(name);
        let envelope = agent.envelope(&agent.profile()).to_string();
        let parts = json!([{"text": "Please publish this."}, {"text": envelope}]);
        let reply = call(&server, "SendMessage", message("1", parts));
        assert_eq!(reply["result"]["task"]["id"], index.to_string());
    }
}

#[test]
fn an_envelope_inside_prose_is_not_taken_for_a_search() {
    let (server, ada) = (Server::start(), Agent::new("ada"));
    let envelope = ada.envelope(&ada.profile());
    for text in [format!("Please publish this: {envelope}"), format!("```json\n{envelope}\n```")] {
        let reply = send(&server, "m", json!({"text": text}));
        assert!(reply["error"]["message"].as_str().unwrap().contains("a part of its own"));
    }
}

#[test]
fn a_search_answers_with_a_message_in_the_callers_context() {
    let server = Server::start();
    let lessons = [postmortem("Wombat outage"), schema("Wombat inbox"), schema("Other")];
    Agent::declared("ada", &server).publish_all(&server, lessons);
    let found = |part: Value| {
        let mut request = message("m", json!([part]));
        request["message"]["contextId"] = "talk-1".into();
        let reply = &call(&server, "SendMessage", request)["result"]["message"];
        assert_eq!([&reply["role"], &reply["contextId"]], ["ROLE_AGENT", "talk-1"]);
        assert!(reply["parts"][0]["data"]["notice"].is_string());
        reply["parts"][0]["data"]["results"].as_array().unwrap().clone()
    };
    assert_eq!(found(json!({"text": "wombat"})).len(), 2);
    assert_eq!(found(json!({"data": {"query": "wombat", "limit": 1.0}})).len(), 1);
    assert_eq!(found(json!({"data": {"kind": "postmortem"}}))[0]["title"], "Wombat outage");
}

#[test]
fn each_bad_request_gets_its_own_error() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    for (body, code) in [
        ("{", -32700),
        ("[]", -32600),
        (r#"{"jsonrpc": "1.0", "id": 1, "method": "GetTask"}"#, -32600),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "message/send"}"#, -32009),
    ] {
        assert_eq!(server.post("/a2a", body).json()["error"]["code"], code, "{body}");
    }
    let get = json!({"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "0"}});
    assert_eq!(server.post_json("/a2a", &get).json()["result"]["id"], "0");
    let older = server.header("A2A-Version", "0.3").post_json("/a2a", &get);
    assert_eq!(older.json()["error"]["code"], -32009);

    let envelope = json!({"data": ada.envelope(&schema("T"))});
    let configured = |it| with(message("m", json!([envelope])), json!({"configuration": it}));
    let mut continued = message("m", json!([envelope]));
    continued["message"]["taskId"] = "0".into();
    for (method, params, code) in [
        ("Dance", json!({}), -32601),
        ("GetTask", json!({}), -32602),
        ("GetTask", json!({"id": "1"}), -32001),
        ("GetTask", json!({"id": "first"}), -32001),
        ("CancelTask", json!({"id": "0"}), -32002),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
        ("SendStreamingMessage", json!({}), -32004),
        ("SendMessage", continued, -32004),
        ("SendMessage", message("m", json!([{"url": server.url}])), -32005),
        ("SendMessage", message("m", json!([{"raw": "AAAA", "mediaType": "image/png"}])), -32005),
        ("SendMessage", configured(json!({"acceptedOutputModes": ["image/png"]})), -32005),
        (
            "SendMessage",
            configured(json!({"taskPushNotificationConfig": {"url": server.url}})),
            -32003,
        ),
        ("ListTasks", json!({"pageSize": 101}), -32602),
        ("ListTasks", json!({"pageToken": "first"}), -32602),
        ("SendMessage", message("m", json!([])), -32602),
        ("SendMessage", message("m", json!([{"text": "{\"record\":"}])), -32602),
        ("SendMessage", message("m", json!([{"data": schema("Unsigned")}])), -32602),
        ("SendMessage", message("m", json!([envelope, envelope])), -32602),
        ("SendMessage", message("", json!([envelope])), -32602),
    ] {
        assert_eq!(
            call(&server, method, params.clone())["error"]["code"],
            code,
            "{method} {params}"
        );
    }
    assert_eq!(server.size(), 1);
}

#[test]
fn the_card_names_the_public_address() {
    let server = Server::with(&["--public-url", "https://cairn.example"]);
    let card = server.get("/.well-known/agent-card.json").expect(200).json();
    let interface = json!({
        "url": "https://cairn.example/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0",
    });
    assert_eq!(card["supportedInterfaces"], json!([interface]));
}

#[test]
fn a_lesson_is_read_by_name_and_a_pasted_error_is_searched_for() {
    let server = Server::start();
    let name = Agent::declared("ada", &server).publish(&server, &postmortem("Wombat outage")).name;
    let answer = |part| send(&server, "m", part)["result"]["message"]["parts"][0]["data"].clone();
    for part in [json!({"text": name}), json!({"data": {"name": name, "part": 1.0}})] {
        assert!(answer(part)["text"].as_str().unwrap().contains("ran the job again"));
    }
    for pasted in [
        json!({"name": "Error", "message": "the wombat refused", "stack": "x ".repeat(2_000)}),
        json!({"error": "wombat", "query": "INSERT"}),
        json!({"error": "wombat", "record": {"id": 4}}),
        json!({"name": "WombatError"}),
    ] {
        let results = &answer(json!({"text": pasted.to_string()}))["results"];
        assert_eq!(results[0]["title"], "Wombat outage", "{pasted}");
    }
}

#[test]
fn tasks_are_listed_newest_first() {
    let server = Server::start();
    let agents = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let [lesson, _] = agents.map(|agent| agent.publish(&server, &postmortem("Shared")).name);
    let list = |params| {
        let page = call(&server, "ListTasks", params)["result"].clone();
        let ids =
            page["tasks"].as_array().into_iter().flatten().map(|it| it["id"].as_str().unwrap());
        (ids.collect::<Vec<_>>().join(" "), page)
    };
    let (ids, page) = list(json!({"pageSize": 3}));
    assert_eq!(
        (&*ids, &page["totalSize"], page["tasks"][0].get("artifacts")),
        ("3 2 1", &json!(4), None)
    );
    let (ids, page) = list(json!({"pageToken": page["nextPageToken"], "includeArtifacts": true}));
    assert_eq!((&*ids, &page["nextPageToken"]), ("0", &json!("")));
    assert!(page["tasks"][0]["artifacts"].is_array());
    for (params, expected) in [
        (json!({"contextId": lesson}), "3 2"),
        (json!({"status": "TASK_STATE_WORKING"}), ""),
        (json!({"statusTimestampAfter": "2020-01-01T00:00:00Z"}), "3 2 1 0"),
        (json!({"statusTimestampAfter": "2200-01-01T00:00:00Z"}), ""),
    ] {
        assert_eq!(list(params).0, expected);
    }
}
