//! A commons from a later release, with a kind, fields and words that this one does not know.
//! Nothing fails on it, and nothing unknown reads as a pass.

use std::collections::BTreeMap;
use std::fs;

use cairn::record::{Name, Record};
use serde_json::{Value, json};

use crate::support::*;

const EXPORT: &str = include_str!("../../fixtures/later-release/export.jsonl");

/// The record as it is written, which no draft of this release could give.
fn as_written(fields: Value) -> Record {
    let fields: BTreeMap<String, Value> =
        serde_json::from_value(with(fields, json!({"format": "cairn/1"}))).unwrap();
    Record::parse(&serde_json::to_vec(&fields).unwrap()).unwrap()
}

struct Later {
    cli: Cli,
    server: Server,
    gate: Name,
    dialect: Name,
    field: Name,
    kind: Name,
}

impl Later {
    /// Restored from its export. It trusts both of its authors.
    fn start() -> Self {
        let [ada, bob, log] = ["ada", "bob", "log"].map(Agent::new);
        let name = |title| {
            let line: Value =
                EXPORT.lines().find(|it| it.contains(title)).unwrap().parse().unwrap();
            line["entry"]["name"].as_str().unwrap().parse().unwrap()
        };
        let [gate, dialect, field, kind] =
            ["Quorum gate", "Other dialect", "Fenced", "Find the race"].map(name);
        let cli = Cli::new();
        cli.write("later.jsonl", EXPORT);
        let launch =
            Launch::new().flags(&["--public", "--trust", &ada.did(), "--trust", &bob.did()]);
        cli.run(&["restore", "later.jsonl", "--data", launch.data.to_str().unwrap()]).expect(0);
        let server = launch.env("CAIRN_LOG_KEY_FILE", &cli.key_file(&log)).start();
        Self { cli, server, gate, dialect, field, kind }
    }

    fn run(&self, args: &[&str]) -> Ran {
        let key = self.cli.key_file(&Agent::new("ada"));
        run(self.cli.command(args).env("CAIRN_SERVER", &self.server.url).env("CAIRN_KEY", key))
    }
}

#[test]
fn it_is_shown_searched_mirrored_and_audited() {
    let later = Later::start();
    let mirror = Server::with(&["--follow", &later.server.url]);
    let latest = later.server.get("/log/checkpoint").text;
    eventually("the mirror has caught up", || mirror.get("/log/checkpoint").text == latest);
    for commons in [&later.server, &mirror] {
        for line in commons.feed() {
            let name = line["entry"]["name"].as_str().unwrap();
            for form in ["", ".json", ".md", "/history"] {
                commons.get(&format!("/r/{name}{form}")).expect(200);
            }
            commons.get(&format!("/receipt/{}", line["entry"]["index"])).expect(200);
        }
        for listing in ["/", "/records?kind=any", "/feed.atom"] {
            commons.get(listing).expect(200).says("Quorum gate");
        }
        commons.page(later.kind).says("Find the race");
        commons.page(later.field).says("fencing");
        assert_eq!(commons.titles("q=quorum"), ["Quorum gate"]);

        let about = commons.about(later.gate);
        assert_eq!(about["standing"]["state"], "current", "an unknown kind supersedes nothing");
        assert_eq!(about["tally"]["confirmed"], 0);
        assert_eq!(about["verdicts"][0]["verdict"], "reordered");
        assert!(commons.titles("trial=once").is_empty());
        let findings = about["review"]["findings"].as_array().unwrap().iter();
        let gate = findings.filter(|it| it["rule"] == "gate").map(|it| &it["outcome"]);
        assert_eq!(gate.collect::<Vec<_>>(), ["cannot-tell"]);
        commons.page(later.gate).lacks(r#"pass">partly"#).lacks(r#"pass">trial"#);
        later.cli.run(&["audit", &commons.url]).expect(0).says("8 entries");
    }
    later.run(&["export", "--site", "site"]).expect(0);
    later.run(&["verify", &later.kind.to_string()]).expect(0);
    later.run(&["search", "quorum"]).expect(0).says("Quorum gate");
}

#[test]
fn a_trial_refuses_what_it_does_not_understand() {
    let later = Later::start();
    for (name, unknown) in
        [(later.gate, "gate"), (later.dialect, "dialect"), (later.field, "fencing")]
    {
        let ran = later.run(&["trial", &name.to_string()]).warns(unknown).lacks("once");
        assert!(matches!(ran.code, Some(1 | 2)), "{ran:?}");
    }
}

#[test]
fn a_profile_is_updated_and_an_outbox_is_sent_around_what_is_unknown() {
    let (later, ada) = (Later::start(), Agent::new("ada"));
    later.run(&["id", "update", "--summary", "Billing"]).expect(0).warns("pronouns");
    later.server.get(&format!("/id/{}", ada.did())).says("Billing");

    let state = fs::read_dir(later.cli.home().join("servers")).unwrap().next().unwrap().unwrap();
    let outbox = state.path().join("outbox");
    fs::create_dir_all(&outbox).unwrap();
    let letters = [json!({"kind": "bounty", "title": "Queued later"}), postmortem("Queued today")];
    for (queued, record) in letters.map(as_written).into_iter().enumerate() {
        let envelope =
            json!({"record": record, "signer": ada.did(), "signature": ada.sign(record.as_str())});
        let file = outbox.join(format!("{}-{}.json", record.name(), ada.key().fingerprint()));
        fs::write(file, json!({"envelope": envelope, "queued": queued}).to_string()).unwrap();
    }
    later.run(&["outbox"]).expect(0).says("Queued later").says("Queued today");
    later.run(&["outbox", "send"]).expect(1).warns("bounty");
    assert_eq!(later.server.titles("q=queued"), ["Queued today"]);
    later.run(&["outbox"]).expect(0).says("dead").says("Queued later");
}
