//! `cairn watch`: what it reports, how it delivers, and what it will not believe.

mod changes;
mod chats;
mod delivery;
mod events;
mod outside;
mod verifying;

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::Arc;

use cairn::log::Entry;
use parking_lot::Mutex;
use serde_json::Value;

use crate::client::proxy::{Answer, Proxy};
use crate::support::*;

/// Made of two parts, so that no scanner takes this file for a leak.
const SECRET: &str = concat!("whsec_", "c2VjcmV0LW9mLXRoZS10ZXN0cy1vbmx5LTAxMjM0NTY3");

/// Someone who watches a commons from its first entry.
struct Watcher {
    cli: Cli,
    server: String,
}

impl Watcher {
    fn of(server: &str) -> Self {
        Self { cli: Cli::new(), server: server.to_owned() }
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.cli.command(&["watch", "--from", "0"]);
        command.args(flags).env("CAIRN_SERVER", &self.server).env("CAIRN_WEBHOOK_SECRET", SECRET);
        command
    }

    #[track_caller]
    fn once(&self, flags: &[&str]) -> Ran {
        run(self.command(flags).arg("--once"))
    }

    #[track_caller]
    fn alerts(&self, flags: &[&str]) -> Vec<Value> {
        let printed = self.once(&[flags, &["--json"]].concat()).expect(0).stdout;
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each event as what happened, and to which lesson.
    #[track_caller]
    fn news(&self, flags: &[&str]) -> Vec<String> {
        self.alerts(flags).iter().map(gist).collect()
    }

    fn start(&self, flags: &[&str]) -> Running {
        let log = File::options().create(true).append(true).open(self.cli.folder().join("log"));
        let (log, mut command) = (log.unwrap(), self.command(flags));
        Running(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    /// Both streams of all that was started.
    fn log(&self) -> String {
        fs::read_to_string(self.cli.folder().join("log")).unwrap()
    }
}

/// A process that gets `kill -9` when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[derive(Clone)]
struct Post {
    head: String,
    alert: Value,
    status: Option<u16>,
}

/// A webhook's receiver, which answers as a test says and keeps every request.
struct Receiver {
    url: String,
    posts: Arc<Mutex<Vec<Post>>>,
    _listener: Proxy,
}

impl Receiver {
    /// `answer` gets the alert and the number of requests before it.
    fn start(answer: impl Fn(&Value, usize) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let posts = Arc::new(Mutex::new(Vec::new()));
        let kept = posts.clone();
        let listener = Proxy::start(move |request| {
            let alert: Value = serde_json::from_slice(&request.body).unwrap();
            let before = kept.lock().len();
            let answer = answer(&alert, before);
            let (head, status) = (request.head.join("\n"), answer.as_ref().map(|it| it.status));
            kept.lock().push(Post { head, alert, status });
            answer
        });
        Self { url: format!("{}/hooks/T0-private-path", listener.url), posts, _listener: listener }
    }

    fn posts(&self) -> Vec<Post> {
        self.posts.lock().clone()
    }

    fn accepted(&self) -> Vec<String> {
        self.posts().iter().filter(|it| it.status == Some(200)).map(|it| gist(&it.alert)).collect()
    }
}

fn status(status: u16) -> Option<Answer> {
    Some(Answer::new(status, ""))
}

fn gist(alert: &Value) -> String {
    let data = &alert["data"];
    format!("{} {}", data["on"].as_str().unwrap(), data["lesson"]["title"].as_str().unwrap())
}

fn publish<const N: usize>(server: &Http, titles: [&str; N]) -> [Entry; N] {
    let ada = Agent::declared("ada", server);
    titles.map(|title| ada.publish(server, &postmortem(title)))
}
