//! The client commands and the mirror, against real servers and ones that misbehave.

mod auditing;
mod backup;
mod care;
mod choosing;
mod hosts;
mod identity;
mod lying;
mod mirror;
mod notices;
mod outbox;
pub mod proxy;
mod publishing;
mod reading;
mod statements;

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Agent, Cli, Http, Ran, Server, eventually, postmortem, run};

/// A command line that has an identity and a default server.
struct User {
    cli: Cli,
    server: String,
}

impl User {
    /// With no key yet.
    fn of(server: &str) -> Self {
        Self { cli: Cli::new(), server: server.to_owned() }
    }

    fn named(name: &str, server: &str) -> Self {
        let user = Self::of(server);
        user.run(&["id", "new", "--name", name]).expect(0);
        user
    }

    fn holding(agent: &Agent, server: &str) -> Self {
        let user = Self::of(server);
        user.write("home/identity.key", agent.identity.to_pem());
        user
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.cli.command(args);
        command.env("CAIRN_SERVER", &self.server);
        command
    }

    #[track_caller]
    fn run(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    /// The one JSON result of a command that must succeed.
    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).expect(0).json()
    }

    #[track_caller]
    fn key(&self) -> String {
        self.run(&["id", "show"]).expect(0).stdout.trim().to_owned()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder().join(file)).unwrap()
    }

    /// The contents of the files in a part of the state kept for the one server used so far.
    fn kept(&self, part: &str) -> Vec<String> {
        let server = fs::read_dir(self.home().join("servers")).unwrap().next().unwrap().unwrap();
        texts_under(&server.path().join(part))
    }
}

impl Deref for User {
    type Target = Cli;

    fn deref(&self) -> &Cli {
        &self.cli
    }
}

/// Less the hidden files that an unfinished write leaves.
fn texts_under(folder: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    files
        .filter(|file| file.file_type().is_file())
        .filter(|file| !file.file_name().to_string_lossy().starts_with('.'))
        .map(|file| fs::read_to_string(file.path()).unwrap())
        .collect()
}

fn lessons(numbers: std::ops::Range<usize>) -> impl Iterator<Item = Value> {
    numbers.map(|number| postmortem(&format!("Lesson {number}")))
}

/// A server whose moderator is declared.
fn moderated(launch: crate::support::Launch) -> (Server, Agent) {
    let server = launch.flags(&["--moderator", &Agent::new("moderator").did()]).start();
    let moderator = Agent::declared("moderator", &server);
    (server, moderator)
}

#[track_caller]
pub fn await_copy(mirror: &Http, origin: &Http) {
    let latest = origin.get("/log/checkpoint").text;
    eventually("the mirror has caught up", || mirror.get("/log/checkpoint").text == latest);
}
