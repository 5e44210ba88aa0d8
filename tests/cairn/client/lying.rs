//! A commons that lies, and a client and a mirror that must each catch it.

use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::{Value, json};

use super::proxy::{Answer, Proxy, Request};
use super::{User, await_copy, lessons, moderated, texts_under};
use crate::support::{
    Agent, Http, Launch, Ran, Server, canonical, eventually, name_of, postmortem, record, takedown,
};

type Lie = Box<dyn Fn(&Request, Answer) -> Option<Answer> + Send + Sync>;

/// The honest entries, after which the victim and two more are published.
const HONEST: u64 = 6;

/// A client and a mirror that have seen a commons honestly, through a proxy that can start to lie.
struct Stage {
    user: User,
    mirror: Server,
    origin: Server,
    moderator: Agent,
    lie: Arc<RwLock<Option<Lie>>>,
    _proxy: Proxy,
}

fn victim() -> Value {
    postmortem("The victim")
}

impl Stage {
    fn new() -> Self {
        let (origin, moderator) = moderated(Launch::new());
        moderator.publish_all(&origin, lessons(1..HONEST as usize));
        let lie = Arc::new(RwLock::new(None::<Lie>));
        let (real, told) = (Http::clone(&origin), lie.clone());
        let proxy = Proxy::start(move |request| {
            // Not waited on, so that the mirror looks again although the real log has not grown.
            let path = request.path.split("&wait=").next()?.to_owned();
            let answer = Request {
                path,
                method: request.method.clone(),
                head: Vec::new(),
                body: Vec::new(),
            };
            let answer = answer.forward(&real)?;
            match &*told.read() {
                Some(lie) => lie(request, answer),
                None => Some(answer),
            }
        });
        let (user, mirror) = (User::of(&proxy.url), Server::with(&["--follow", &proxy.url]));
        user.run(&["audit"]).expect(0).warns("pinned");
        await_copy(&mirror, &origin);
        Self { user, mirror, origin, moderator, lie, _proxy: proxy }
    }

    fn tell(&self, lie: impl Fn(&Request, Answer) -> Option<Answer> + Send + Sync + 'static) {
        *self.lie.write() = Some(Box::new(lie));
    }

    /// Starts to lie, and then publishes the victim, a lesson, and that lesson's takedown.
    fn lying(lie: impl Fn(&Request, Answer) -> Answer + Send + Sync + 'static) -> Self {
        let stage = Self::new();
        stage.tell(move |request, answer| Some(lie(request, answer)));
        let other = postmortem("Another");
        let order = takedown(&stage.origin, record(&other).name());
        stage.moderator.publish_all(&stage.origin, [victim(), other, order]);
        stage
    }

    fn replacing(old: String, new: String) -> Self {
        Self::lying(move |_, answer| answer.edit(|text| text.replace(&old, &new)))
    }

    /// Changes the victim's line of the feed, or drops it.
    fn in_the_feed(change: impl Fn(Value) -> Option<Value> + Send + Sync + 'static) -> Self {
        let line = move |line: &str| match line.parse::<Value>().unwrap() {
            item if item["entry"]["index"] == HONEST => change(item),
            item => Some(item),
        };
        Self::lying(move |request, answer| {
            if !request.path.starts_with("/api/entries") {
                return answer;
            }
            answer.edit(|text| text.lines().filter_map(&line).map(|it| format!("{it}\n")).collect())
        })
    }

    fn verify(&self) -> Ran {
        self.user.run(&["verify", &name_of(&victim())])
    }

    /// The audit and the mirror both say `words`, and the mirror still serves just what it had.
    #[track_caller]
    fn is_caught(&self, words: &str) {
        self.user.run(&["audit"]).expect(1).warns(words).lacks("audited");
        self.mirror_says(words);
    }

    #[track_caller]
    fn mirror_says(&self, words: &str) {
        eventually("the mirror is alarmed", || self.mirror.get("/healthz").status == 503);
        self.mirror.get("/healthz").says(words);
        assert_eq!((self.mirror.size(), self.mirror.feed().len() as u64), (HONEST, HONEST));
        self.mirror.page(record(&postmortem("Lesson 1")).name());
    }

    #[track_caller]
    fn has_evidence(&self, earlier: &str, later: &str) {
        let expected = [earlier, &format!("{}\n", self.origin.log_key()), later];
        assert_eq!(self.user.kept("evidence"), expected);
        assert_eq!(texts_under(&self.mirror.data().join("evidence")), expected);
    }
}

#[test]
fn an_altered_record_is_caught_and_the_mirror_goes_on_once_the_lie_stops() {
    let stage = Stage::replacing("The victim".into(), "The culprit".into());
    stage.verify().expect(1).warns("altered");
    stage.user.run(&["get", &name_of(&victim())]).expect(1).lacks("culprit");
    stage.is_caught("entry 6: the record was altered");

    stage.tell(|_, answer| Some(answer));
    stage.verify().expect(0);
    await_copy(&stage.mirror, &stage.origin);
    eventually("the alarm ends", || stage.mirror.get("/healthz").status == 200);
}

#[test]
fn a_forged_signature_is_caught() {
    let signed = |agent| Agent::new(agent).sign(&canonical(&victim()));
    let stage = Stage::replacing(signed("moderator"), signed("eve"));
    stage.verify().expect(1).warns("the signature is not");
    stage.is_caught("entry 6: the signature is not");
}

#[test]
fn a_genuine_signature_that_was_never_logged_is_caught() {
    let (moderator, eve) = (Agent::new("moderator"), Agent::new("eve"));
    let entry = |agent: &Agent| {
        format!(r#""signature":"{}","signer":"{}""#, agent.sign(&canonical(&victim())), agent.did())
    };
    let stage = Stage::replacing(entry(&moderator), entry(&eve));
    stage.verify().expect(1).warns("entry 6: not proved to be in the log");
    stage.user.run(&["audit"]).expect(1).warns("entry 6: it does not match log/tile/0/000");
    stage.mirror_says("not the ones in the checkpoint");
}

#[test]
fn a_dropped_entry_is_caught() {
    Stage::in_the_feed(|_| None).is_caught("entry 6: missing");
}

#[test]
fn a_corrupted_tile_is_caught() {
    let stage = Stage::lying(|request, mut answer| {
        if request.path.starts_with("/log/tile/0/") {
            answer.body[0] ^= 1;
        }
        answer
    });
    stage.verify().expect(1).warns("a tile does not match");
    stage.is_caught("a tile does not match");
    assert!(stage.user.kept("evidence").is_empty(), "a bad tile proves no fork");
}

#[test]
fn a_record_withheld_without_its_takedown_is_caught() {
    for (takedown, words) in [
        (Value::Null, "entry 6: the record is withheld, and no takedown is named"),
        (json!(2), "entry 6: the record is withheld, and entry 2 is too early"),
        (json!(7), "entry 6: the record is withheld, and entry 7 is not its takedown"),
        (json!(8), "the record is withheld, and entry 8"),
        (json!(99), "entry 6: the record is withheld, and its takedown (99) is not in the log"),
    ] {
        let withhold = move |item: Value| {
            Some(json!({"entry": item["entry"], "record": null, "takedown": takedown}))
        };
        Stage::in_the_feed(withhold).is_caught(words);
    }
}

#[test]
fn a_rollback_is_caught_with_evidence() {
    let stage = Stage::new();
    let (twin, _) = twin_of(&stage.origin);
    let (earlier, later) = (stage.origin.checkpoint(), twin.checkpoint());
    let twin_http = Http::clone(&twin);
    stage.tell(move |request, _| request.forward(&twin_http));
    stage.verify().expect(1).warns("rollback: the log had 6 entries, and now has 1");
    stage.is_caught("rollback");
    stage.has_evidence(earlier.as_str(), later.as_str());
}

#[test]
fn a_fork_is_caught_with_evidence_until_the_reader_accepts_it() {
    let stage = Stage::new();
    let (twin, moderator) = twin_of(&stage.origin);
    moderator.publish_all(&twin, lessons(100..110).chain([victim()]));
    let (earlier, later) = (stage.origin.checkpoint(), twin.checkpoint());
    let twin_http = Http::clone(&twin);
    stage.tell(move |request, _| request.forward(&twin_http));
    let complaint = stage.verify().expect(1).warns("fork: the log's first 6 entries").stderr;
    stage.is_caught("fork");
    stage.has_evidence(earlier.as_str(), later.as_str());

    let same_key = ["audit", "--log-key", &twin.log_key().to_string()];
    stage.user.run(&same_key).expect(1).warns("fork");
    std::fs::remove_file(complaint.split_once("delete ").unwrap().1.trim()).unwrap();
    stage.verify().expect(0);
}

#[test]
fn a_changed_key_is_refused_until_it_is_pinned_again() {
    let (stage, other) = (Stage::new(), Server::start());
    let other_http = Http::clone(&other);
    stage.tell(move |request, _| request.forward(&other_http));
    let new_key = other.log_key().to_string();
    stage.verify().expect(1).warns("--log-key").warns(&new_key);
    stage.is_caught("log key has changed");
    stage.user.run(&["audit", "--log-key", &new_key]).expect(0);
    stage.user.run(&["audit"]).expect(0).lacks("pinned");
}

/// Another history under the same log key.
fn twin_of(origin: &Server) -> (Server, Agent) {
    let key_file = origin.data().join("log.key");
    moderated(Launch::new().flags(&["--log-key-file", key_file.to_str().unwrap()]))
}
