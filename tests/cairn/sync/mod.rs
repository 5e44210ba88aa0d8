//! `cairn sync`, run as CI runs it: each job has a new delegated key and no state.

mod addresses;
mod files;
mod git;
mod histories;
mod links;
mod random;
mod takedowns;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use cairn::identity::Identity;
use cairn::record::Name;
use serde_json::{Value, json};

use crate::support::*;

/// A team with a commons, and a folder that it syncs as `ops`.
struct Team {
    server: Server,
    owner: Agent,
    cli: Cli,
}

impl Team {
    fn new() -> Self {
        Self::on(Server::start())
    }

    fn on(server: Server) -> Self {
        let (owner, cli) = (Agent::declared("team", &server), Cli::new());
        fs::create_dir(cli.folder().join("docs")).unwrap();
        Self { server, owner, cli }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.cli.folder().join("docs").join(file)
    }

    fn write(&self, file: &str, text: impl AsRef<[u8]>) {
        self.cli.write(&format!("docs/{file}"), text);
    }

    fn rename(&self, from: &str, to: &str) {
        self.write(to, fs::read(self.path(from)).unwrap());
        self.delete(from);
    }

    fn delete(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    fn delegate(&self) -> Agent {
        let job = Agent { name: "job".into(), identity: Identity::generate().unwrap() };
        let delegation = json!({
            "kind": "delegation", "subject": job.key(), "commons": self.server.log_key().key(),
            "until": "2200-01-01T00:00:00Z",
        });
        self.owner.publish(&self.server, &delegation);
        job.publish(&self.server, &with(job.profile(), json!({"parent": self.owner.key()})));
        job
    }

    fn command(&self, job: &Agent, server: &str, flags: &[&str]) -> Command {
        let mut command = self.cli.command(&["sync", "docs", "--as", "ops", "--server", server]);
        command.args(flags).env("CAIRN_KEY", job.identity.to_pem());
        command.env("CAIRN_HOME", self.cli.folder().join(job.did()));
        command
    }

    #[track_caller]
    fn run(&self, flags: &[&str]) -> Ran {
        run(&mut self.command(&self.delegate(), &self.server.url, flags))
    }

    /// Syncs with `--prune`, expects these counts, and checks that a second job has nothing to do.
    #[track_caller]
    fn sync(&self, [new, revised, retracted, unchanged]: [usize; 4]) -> Ran {
        let summary =
            format!("{new} new, {revised} revised, {retracted} retracted, {unchanged} unchanged\n");
        let ran = self.run(&["--prune", "--force"]).expect(0).says(&summary);
        let mut again = self.command(&self.delegate(), &self.server.url, &["--prune", "--force"]);
        let files = new + revised + unchanged;
        let idle = format!("0 new, 0 revised, 0 retracted, {files} unchanged\n");
        assert_eq!(self.server.storing_nothing(|| run(&mut again)).expect(0).stdout, idle);
        ran
    }

    fn address(&self, file: &str) -> String {
        format!("/id/{}/at/ops/{file}", self.owner.key())
    }

    /// Where a file's address leads.
    #[track_caller]
    fn at(&self, file: &str) -> Name {
        let reply = self.server.get(&self.address(file)).expect(307);
        reply.location().strip_prefix("/r/").unwrap().parse().unwrap()
    }

    #[track_caller]
    fn record(&self, file: &str) -> Value {
        self.server.about(self.at(file))["record"].take()
    }

    /// How many versions the file's lesson has had, after checking that only its last is current.
    #[track_caller]
    fn versions(&self, file: &str) -> usize {
        let about = self.server.about(self.at(file));
        assert_eq!(about["current"], json!([about["name"]]));
        about["versions"]["items"].as_array().unwrap().len()
    }

    /// The titles of all current lessons, sorted.
    fn titles(&self) -> Vec<String> {
        let mut titles = self.server.titles("limit=100");
        titles.sort();
        titles
    }
}

/// A report that is like another of its subject, and unlike any other.
fn report(subject: &str, ending: &str) -> String {
    let words: Vec<_> = (0..20).map(|number| format!("{subject}{number}")).collect();
    format!("# {subject}\n\n{}\n\n{ending}\n", words.join(" "))
}
