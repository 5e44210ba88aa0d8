//! Publishing and checking with no Cairn code: the commands are taken from where users read them.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::html::captures;
use crate::support::*;

fn shell(script: &str, folder: &Path, server: &Http) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-euc", script]).current_dir(folder);
    run(shell.env("COMMONS", &server.url).env("no_proxy", "*"))
}

/// The shell blocks under one heading of the API's manual.
fn documented(heading: &str) -> Vec<&'static str> {
    let (_, section) = include_str!("../../../docs/api.md").split_once(heading).unwrap();
    let blocks = section.split("\n## ").next().unwrap().split("```sh\n").skip(1);
    blocks.map(|block| block.split_once("```").unwrap().0).collect()
}

#[test]
#[ignore = "needs curl, jq, openssl and b3sum"]
fn the_documented_recipe_publishes_and_verifies() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let [publish, verify] = documented("## With curl, jq, openssl and b3sum")[..] else {
        panic!("expected one block that publishes and one that verifies");
    };
    let run = |script: &str| shell(script, folder.path(), &server);

    let first = run(&format!("{publish}{verify}")).expect(0);
    let first = first.says("record.json: OK").says("Signature Verified Successfully");
    assert_eq!((server.size(), server.titles("").len()), (2, 1));
    let again = server.storing_nothing(|| run(&format!("{publish}{verify}"))).expect(0);
    assert_eq!(again.stdout, first.stdout);

    // Each check must be able to fail.
    let altered = verify.replace("\necho \"$name", "\necho >> record.json; echo \"$name");
    run(&format!("{publish}{altered}")).expect(1).says("record.json: FAILED");
    let unhashed = altered.replace("b3sum --check", "cat");
    run(&format!("{publish}{unhashed}")).expect(1).says("Signature Verification Failure");
}

#[test]
#[ignore = "needs curl, openssl and b3sum"]
fn the_lines_on_a_records_page_check_it() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let draft = with(postmortem("Café $(false) `false`"), json!({"body": "消息\n\t\"quoted\""}));
    let name = Agent::declared("ada", &server).publish(&server, &draft).name;
    let blocks = captures(&server.page(name), "<pre[^>]*><code>([^<]*)</code>");
    let lines = blocks.iter().find(|block| block.contains("b3sum")).unwrap();

    // As when they are pasted: a line that fails does not stop the next.
    let paste = |lines: &str| shell(&format!("set +e\n{lines}"), folder.path(), &server);
    paste(lines).expect(0).says("record.json: OK").says("Signature Verified Successfully");

    let other_key = lines.replace(&Agent::new("ada").did(), &Agent::new("eve").did());
    paste(&other_key).expect(1).says("Signature Verification Failure");

    let (copy, tampered) = (folder.path().join("record.json"), canonical(&postmortem("Tampered")));
    std::fs::write(&copy, &tampered).unwrap();
    paste(lines).expect(1).says("record.json: FAILED").lacks("Successfully");
    assert_eq!(std::fs::read_to_string(copy).unwrap(), tampered);
}
