//! The doors, used by clients that others wrote. `.ci/install.d/agents` installs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{
    Agent, Cli, Ran, Server, attestation, name_of, postmortem, run, schema, with,
};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn python(venv: &str, script: &str) -> Command {
    let mut command = Command::new(in_repository(&format!("target/outside/{venv}/bin/python")));
    command.arg(in_repository(&format!("tests/outside/agents/{script}")));
    command
}

/// Runs commands in a user's folder, and stops at the first that fails.
fn shell(user: &Cli, server: &Server, commands: &str) -> Ran {
    let venv = in_repository("target/outside/agents/bin");
    run(Command::new("bash")
        .args(["-euo", "pipefail", "-c", commands])
        .env("PATH", format!("{}:{}", venv.display(), std::env::var("PATH").unwrap()))
        .env("CAIRN_SERVER", &server.url)
        .current_dir(user.folder()))
}

pub const MCP_CLIENTS: [(&str, &str); 2] = [("agents", "2026-07-28"), ("mcp-1", "2025-11-25")];

#[test]
#[ignore = "needs the Python mcp package"]
fn the_official_mcp_client_over_http() {
    for (venv, revision) in MCP_CLIENTS {
        let server = Server::start();
        let endpoint = format!("{}/mcp", server.url);
        run(python(venv, "mcp_client.py").args([revision, &endpoint])).expect(0);
        assert_eq!(server.size(), 2);
    }
}

#[test]
#[ignore = "needs the Python mcp package"]
fn the_official_mcp_client_over_stdio() {
    for (venv, revision) in MCP_CLIENTS {
        let (server, user) = (Server::start(), Cli::new());
        let key = user.key_file(&Agent::new("ada"));
        let cairn = [env!("CARGO_BIN_EXE_cairn"), "mcp", "--server", &server.url, "--key", &key];
        run(python(venv, "mcp_client.py").arg(revision).args(cairn).env("CAIRN_HOME", user.home()))
            .expect(0);
        assert_eq!(server.size(), 2);
    }
}

#[test]
#[ignore = "needs the Python a2a-sdk package"]
fn the_official_a2a_client() {
    let server = Server::start();
    run(python("agents", "a2a_client.py").arg(&server.url)).expect(0);
    assert_eq!(server.size(), 2);
}

#[test]
#[ignore = "needs Node and miniflare"]
fn the_queue_consumer_makes_one_entry_of_each_good_message() {
    let (server, user, ada) = (Server::start(), Cli::new(), Agent::new("ada"));
    let mut drafts: Vec<Value> = (0..24).map(|n| postmortem(&format!("Incident {n}"))).collect();
    drafts
        .push(with(postmortem("Too large for a message"), json!({"body": "word ".repeat(26_000)})));
    // Queues keep no order, so some records come before their signer's profile.
    drafts.insert(5, ada.profile());
    let mut poison = ada.envelope(&postmortem("Signed"));
    poison["record"]["title"] = "Altered".into();
    let mut messages: Vec<Value> = drafts.iter().map(|draft| ada.envelope(draft)).collect();
    messages.insert(12, poison.clone());

    let file = user.write("messages.json", json!(messages).to_string());
    let script = in_repository("tests/outside/agents/queue.mjs");
    let seen = run(Command::new("node").arg(script).arg(&server.url).arg(file)).expect(0).json();
    assert_eq!(seen["dead"], json!([poison]));
    assert!(seen["replays"].as_u64().unwrap() > 0, "nothing was delivered twice: {seen}");
    let logged = server.feed().into_iter().map(|line| line["entry"]["name"].clone());
    let logged = logged.map(|name| name.as_str().unwrap().to_owned());
    itertools::assert_equal(logged.sorted(), drafts.iter().map(name_of).sorted());
}

/// The served document, with examples. schemathesis can neither sign nor guess a name, so without
/// them it would see only refusals.
fn openapi_with_examples(server: &Server, ada: &Agent) -> Value {
    let name = ada.publish(server, &schema("Inbox")).name;
    let trial = json!({"kind": "trial", "subject": name, "engine": "SQLite 3", "verdict": "once"});
    let incident = with(postmortem("Lost"), json!({"caused_by": [name]}));
    ada.publish_all(server, [attestation(name, "confirmed"), trial, incident]);

    let mut document = server.get("/openapi.json").json();
    let items = [ada, &Agent::new("eve")].map(|agent| agent.envelope(&schema("Batched")));
    for (path, example) in [
        ("/api/preview", schema("Inbox table")),
        ("/api/records", ada.envelope(&schema("Alone"))),
        ("/api/batch", json!({"items": items})),
    ] {
        let body = &mut document["paths"][path]["post"]["requestBody"];
        body["content"]["application/json"]["example"] = example;
    }
    for (path, item) in document["paths"].as_object_mut().unwrap() {
        if path.contains("{name}") {
            item["get"]["parameters"][0]["example"] = json!(name);
        }
    }
    document
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_failure_and_no_reply_outside_the_schema() {
    let (server, user) = (Server::start(), Cli::new());
    let ada = Agent::declared("ada", &server);
    user.write("openapi.json", openapi_with_examples(&server, &ada).to_string());
    // A long poll past the end of the log would only wait.
    user.write("schemathesis.toml", "[parameters]\n\"query.wait\" = 0\n");
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                  response_headers_conformance,response_schema_conformance";
    let ran = run(Command::new(in_repository("target/outside/schemathesis/bin/schemathesis"))
        .args(["run", "openapi.json", "--url", &server.url, "--checks", checks])
        .args(["--seed", "1", "--max-examples", "30", "--suppress-health-check", "all"])
        .env("SCHEMATHESIS_HOOKS", in_repository("tests/outside/agents/json_lines.py"))
        .current_dir(user.folder()));
    println!("{}", ran.expect(0).stdout);
    let published = server.titles("kind=dedup-schema");
    itertools::assert_equal(published.iter().sorted(), ["Alone", "Batched", "Inbox"]);
}

#[test]
#[ignore = "needs curl, jq, openssl, b3sum and Python"]
fn the_commands_in_llms_txt_run_as_written() {
    let (server, user) = (Server::start(), Cli::new());
    let text = server.get("/llms.txt").text;
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script: String = blocks.collect();
    shell(&user, &server, &script)
        .expect(0)
        .says("fetched.json: OK")
        .says("Signature Verified Successfully");
    shell(&user, &server, &script).expect(0).says("/receipt/3?replayed=1");
    let kinds = server.feed().into_iter().map(|line| line["entry"]["kind"].clone());
    itertools::assert_equal(kinds, ["profile", "postmortem", "profile", "postmortem"]);
}

#[test]
#[ignore = "needs openssl, Node, and Python with cryptography"]
fn the_publishers_run_as_their_headers_say() {
    for example in ["publish.py", "publish.mjs"] {
        let (server, user) = (Server::start(), Cli::new());
        for file in [example, "drafts/profile.json", "drafts/lesson.json"] {
            user.write(file, fs::read(in_repository("examples").join(file)).unwrap());
        }
        let source = fs::read_to_string(user.folder().join(example)).unwrap();
        let header = source.lines().take(6).map(|line| line.trim_start_matches('/'));
        let [keygen, publish] =
            header.filter(|line| line.starts_with("    ")).collect_array().unwrap();
        shell(&user, &server, keygen).expect(0);

        let unknown = publish.replace("drafts/profile.json", "");
        shell(&user, &server, &unknown).expect(1).warns("undeclared");
        let receipts = shell(&user, &server, publish).expect(0).stdout;
        assert_eq!(shell(&user, &server, publish).expect(0).stdout, receipts);
        let printed = receipts.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        itertools::assert_equal(
            printed,
            server.feed().into_iter().map(|line| line["entry"].clone()),
        );
        assert_eq!(server.size(), 2);
    }
}
