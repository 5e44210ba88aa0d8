//! Which signed statements count, as readers, agents and the command line are told.

mod bylines;
mod commands;
mod later_release;
mod marks;
mod powers;
mod revisions;
mod takedowns;

use std::fs;
use std::ops::Deref;
use std::time::Duration;

use cairn::log::Entry;
use cairn::record::Name;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

/// A commons with a moderator, that trusts one team.
struct Stage {
    server: Server,
    moderator: Agent,
    team: Agent,
}

impl Stage {
    fn new(backend: Backend) -> Self {
        let server = backend.with(&flags().each_ref().map(String::as_str));
        let [moderator, team] = ["moderator", "team"].map(|name| Agent::declared(name, &server));
        Self { server, moderator, team }
    }

    fn child(&self, name: &str, parent: &Agent) -> Agent {
        let child = Agent::new(name);
        child.publish(self, &with(child.profile(), json!({"parent": parent.key()})));
        child
    }

    fn delegate(&self, name: &str, parent: &Agent, seconds: i64) -> Agent {
        parent.publish(self, &self.delegation(&Agent::new(name), seconds));
        self.child(name, parent)
    }

    fn delegation(&self, to: &Agent, seconds: i64) -> Value {
        let until =
            Timestamp::from_second(Timestamp::now().as_second() + seconds).unwrap().to_string();
        with(vouch(self, to), json!({"kind": "delegation", "until": until}))
    }

    fn ban(&self, subject: &Agent) -> Value {
        with(vouch(self, subject), json!({"kind": "ban", "reason": "spam"}))
    }

    /// Declares this many keys, each of which then signs its drafts.
    fn crowd(
        &self,
        size: usize,
        profile: Value,
        drafts: impl Fn(usize) -> Vec<Value>,
    ) -> Vec<Agent> {
        let agents: Vec<_> = (0..size).map(|it| Agent::new(&format!("stranger {it}"))).collect();
        let mut envelopes = Vec::new();
        for (number, agent) in agents.iter().enumerate() {
            envelopes.push(agent.envelope(&with(agent.profile(), profile.clone())));
            envelopes.extend(drafts(number).iter().map(|draft| agent.envelope(draft)));
        }
        publish_envelopes(self, &envelopes);
        agents
    }

    fn run(&self, cli: &Cli, agent: &Agent, args: &[&str]) -> Ran {
        let mut command = cli.command(args);
        run(command.env("CAIRN_SERVER", &self.url).env("CAIRN_KEY", cli.key_file(agent)))
    }

    /// Checks the server, a mirror that never saw what was erased, and the server once rebuilt.
    fn holds(&mut self, check: impl Fn(&Http)) {
        check(self);
        println!("on a mirror");
        let mirror = Launch::new().flags(&flags().each_ref().map(String::as_str));
        let mirror = mirror.flags(&["--follow", &self.url]).start();
        let latest = self.get("/log/checkpoint").text;
        eventually("the mirror has caught up", || mirror.get("/log/checkpoint").text == latest);
        check(&mirror);
        drop(mirror);
        println!("after a rebuild");
        self.server.kill();
        for derived in ["index", "catalog"] {
            fs::remove_dir_all(self.server.data().join(derived)).unwrap();
        }
        self.server.restart();
        check(self);
    }
}

impl Deref for Stage {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.server
    }
}

fn flags() -> [String; 4] {
    let [moderator, team] = ["moderator", "team"].map(|name| Agent::new(name).did());
    ["--moderator".into(), moderator, "--trust".into(), team]
}

fn trial(schema: Name, verdict: &str, report: &str) -> Value {
    json!({"kind": "trial", "subject": schema, "engine": "SQLite 3", "verdict": verdict, "body": report})
}

fn revision(of: Name, draft: Value) -> Value {
    with(draft, json!({"supersedes": [of]}))
}

/// Entries are dated in whole seconds, so this is the first time that can be told from this one's.
fn await_time_after(entry: &Entry) -> Timestamp {
    let next = entry.time.to_string().parse::<Timestamp>().unwrap() + Duration::from_secs(1);
    eventually("the next second comes", || Timestamp::now() >= next);
    next
}

#[track_caller]
fn assert_in_order(text: &str, first: &str, second: &str) {
    assert_contains(text, second);
    assert!(text.find(first).is_some_and(|it| Some(it) < text.find(second)), "{first} in {text}");
}
