//! A private commons, read by clients that others wrote.

use std::process::Command;

use super::{Private, TOKEN};
use crate::doors::outside::{MCP_CLIENTS, python};
use crate::support::*;

/// The script fails and stores nothing without the token, and publishes twice with it.
#[track_caller]
fn needs_the_token(commons: &Private, client: &mut Command) {
    assert_ne!(run(client.env_remove("CAIRN_TOKEN")).code, Some(0));
    commons.reader.get("/metrics").says(r#"code="unauthorized""#);
    assert_eq!(commons.reader.size(), 0);
    run(client.env("CAIRN_TOKEN", TOKEN)).expect(0);
    assert_eq!(commons.reader.size(), 2);
}

#[test]
#[ignore = "needs the Python mcp package"]
fn the_official_mcp_client_over_http() {
    for (venv, revision) in MCP_CLIENTS {
        let commons = Private::start();
        let endpoint = format!("{}/mcp", commons.server.url);
        needs_the_token(&commons, python(venv, "mcp_client.py").args([revision, &endpoint]));
    }
}

#[test]
#[ignore = "needs the Python mcp package"]
fn the_official_mcp_client_through_cairn_mcp() {
    let (commons, user, (venv, revision)) = (Private::start(), Cli::new(), MCP_CLIENTS[0]);
    let mut client = python(venv, "mcp_client.py");
    client.args([revision, env!("CARGO_BIN_EXE_cairn"), "mcp"]);
    client.env("CAIRN_SERVER", &commons.server.url).env("CAIRN_HOME", user.home());
    needs_the_token(&commons, client.env("CAIRN_KEY", user.key_file(&Agent::new("ada"))));
}

#[test]
#[ignore = "needs the Python a2a-sdk package"]
fn the_official_a2a_client() {
    let commons = Private::start();
    needs_the_token(&commons, python("agents", "a2a_client.py").arg(&commons.server.url));
}

#[test]
#[ignore = "needs Node, and Python with cryptography"]
fn the_example_publishers() {
    let (user, examples) = (Cli::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples"));
    let key = user.key_file(&Agent::new("ada"));
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/target/outside/agents/bin/python");
    for (program, script) in [(python, "publish.py"), ("node", "publish.mjs")] {
        let (commons, mut client) = (Private::start(), Command::new(program));
        client.args([script, &key, "drafts/profile.json", "drafts/lesson.json"]);
        needs_the_token(
            &commons,
            client.current_dir(examples).env("CAIRN_SERVER", &commons.server.url),
        );
    }
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn chromium_reads_and_publishes_with_the_token_as_a_password_and_another_site_learns_nothing() {
    let Private { server, reader, .. } = &Private::start();
    Agent::declared("ada", reader).publish(reader, &postmortem("Charged twice"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/browser/private.js");
    run(Command::new("node").args([script, &server.url, TOKEN])).expect(0);
    assert_eq!(reader.size(), 4, "a further profile, and an attestation");
}
