//! Reproductions: published from a trial, found from their lesson, fetched and run again.

mod refusals;
mod standing;

use std::fs;
use std::process::Command;

use cairn::record::Name;
use serde_json::{Value, json};

use crate::doors::mcp::{Mcp, over_http};
use crate::rust_worker::TEST;
use crate::support::*;

const PLAN: &str = r#"worker.run = "bin/serve.sh"
worker.env = { WORKER_PORT = "{{port}}", PAYMENTS = "{{payments}}" }
services.payments = { reply = "{}" }
message.request = "GET /new-key/{{key}}"
effects.charge = { on = "payments", request = "POST /charges/{{key}}", key_header = "Idempotency-Key" }
"#;

/// Someone with a key and a folder, on whose machine the Rust worker is installed.
struct Person {
    agent: Agent,
    cli: Cli,
    server: String,
}

impl Person {
    fn new(name: &str, server: &Server) -> Self {
        Self { agent: Agent::declared(name, server), cli: Cli::new(), server: server.url.clone() }
    }

    /// With a plan and its files under `shop/`, as an editor on Windows saves them.
    fn with_plan(self, plan: &str) -> Self {
        let script = format!("#!/bin/sh\ntest -f prices.txt && exec \"$WORKER\" --exact {TEST}");
        for (path, text) in
            [("try.toml", plan), ("bin/serve.sh", &script), ("prices.txt", "tea\t3 \n<b>")]
        {
            self.cli
                .write(&format!("shop/{path}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        }
        self
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.cli.command(&line.split(' ').collect::<Vec<_>>());
        command.env("CAIRN_SERVER", &self.server).env("CAIRN_KEY", self.cli.key_file(&self.agent));
        command.env("WORKER", std::env::current_exe().unwrap());
        command
    }

    fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    fn publish(&self, about: Name, more: &str) -> Ran {
        self.run(&format!("trial shop/try.toml --publish --about {about} --with shop/prices.txt shop/bin/serve.sh{more}"))
    }
}

fn name_in(entry: &Value) -> Name {
    entry["name"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_second_person_finds_it_runs_it_and_signs_the_same_trial() {
    let server = Server::with(&["--trust", &Agent::new("bob").did()]);
    let (ada, bob) = (Person::new("ada", &server).with_plan(PLAN), Person::new("bob", &server));
    let lesson = ada.agent.publish(&server, &schema("Forward the key")).name;
    ada.cli.write("shop/notes.txt", "not for strangers");
    let signed = ada.publish(lesson, " --json").expect(1).json();
    let (reproduction, trial) = (name_in(&signed["reproduction"]), name_in(&signed["receipt"]));
    assert_eq!(files_holding(server.data(), "not for strangers").len(), 0);
    server.page(lesson).says("Shell reproduction: bin/serve.sh").says("claimed: effect duplicated");

    let found =
        bob.run(&format!("get {lesson}")).expect(0).warns("bin/serve.sh: duplicated (claimed)");
    let digits = &reproduction.to_string()[..12];
    found.warns(digits);
    let listed = &bob.run(&format!("get {lesson} --json")).json()["reproductions"];
    assert_eq!((name_in(&listed[0]), &listed[0]["language"]), (reproduction, &json!("Shell")));
    assert_eq!(over_http(&server).call("get", json!({"name": lesson}))["reproductions"], *listed);
    assert_eq!(server.get("/api/records?q=forward").json()["results"][0]["reproductions"], 1);

    let fetched = bob.run(&format!("get {digits} --into mine")).expect(0).says("mine/plan.toml");
    assert_eq!(
        fs::read_to_string(bob.cli.folder().join("mine/prices.txt")).unwrap(),
        "tea\t3 \n<b>\n"
    );
    bob.run(&format!("get {digits} --into mine")).expect(1).warns("name a new folder");
    let advised = fetched.stderr.lines().last().unwrap().trim().strip_prefix("cairn ").unwrap();
    bob.run(advised).expect(1).says(&format!("/r/{trial} trial"));

    for name in [reproduction, trial] {
        assert_eq!(server.about(name)["signer_count"], 2);
    }
    let page = server.page(reproduction).says("The cause is unstable-key").says("&lt;b&gt;");
    page.says(&ada.agent.did()).says(&bob.agent.did()).says(r#"fail">effect duplicated"#);
    let about = server.about(lesson);
    assert_eq!((&about["verdicts"], &about["trials"]["items"]), (&Value::Null, &json!([])));
    assert!(server.titles("trial=duplicated").is_empty());
    assert_eq!(server.titles("kind=reproduction&trial=duplicated").len(), 1);
    server.get("/api/events?from=0").expect(200).says("Forward the key").lacks("failed-trial");
}

#[test]
fn a_pass_is_published_with_its_waivers_and_promises() {
    let server = Server::with(&["--trust", &Agent::new("ada").did()]);
    let plan = PLAN
        .replace("new-key", "varies")
        .replace("-Key\" }", "-Key\", promise = \"at-least-once\" }");
    let ada = Person::new("ada", &server).with_plan(&plan);
    let lesson = ada.agent.publish(&server, &postmortem("Charged twice")).name;
    server.storing_nothing(|| ada.publish(lesson, "")).expect(1).warns("no verdict");

    let ada = ada.with_plan(&format!("waive = ['varying-steps']\n{plan}"));
    let reproduction = name_in(&ada.publish(lesson, " --json").expect(0).json()["reproduction"]);
    let conditions = "The plan waives: varying-steps. After a fault, charge may happen twice.";
    server.page(reproduction).says(conditions);
    ada.run(&format!("get {reproduction}")).expect(0).warns(conditions);
    server.page(lesson).says(r#"warn">as promised"#);
}
