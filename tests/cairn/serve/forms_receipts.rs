//! What a receipt says came of an entry, for each kind of record. The API and commands say the same.

use cairn::log::Entry;
use cairn::record::Name;
use serde_json::{Value, json};

use super::forms::{join, publish, written};
use super::html::{Form, captures};
use crate::support::*;

/// Ada is trusted, and moderates. Bob is a stranger.
fn start() -> (Server, Agent, Agent) {
    let ada = Agent::new("ada").did();
    let server = Server::with(&["--moderator", &ada, "--trust", &ada]);
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    (server, ada, bob)
}

fn receipt(server: &Http, entry: &Entry) -> (Reply, Value) {
    let caveats = server.get(&format!("/api/receipts/{}", entry.index)).expect(200).json();
    (server.get(&format!("/receipt/{}", entry.index)).expect(200), caveats["caveats"].clone())
}

/// Publishes a draft, whose receipt must be green and say this.
#[track_caller]
fn green(server: &Http, agent: &Agent, draft: &Value, words: &str) -> Entry {
    let entry = agent.publish(server, draft);
    let (page, caveats) = receipt(server, &entry);
    assert_eq!(caveats, json!([]));
    assert_contains(&captures(&page, r#"notice pass">(.*?)</p>"#)[0], words);
    entry
}

/// Publishes a draft, whose receipt must not be green, and must warn of this.
#[track_caller]
fn warned(server: &Http, agent: &Agent, draft: &Value, words: &str) -> Entry {
    let entry = agent.publish(server, draft);
    let (page, caveats) = receipt(server, &entry);
    assert_contains(&caveats.to_string(), words);
    page.says(words).says("<h1>Published, with a warning").lacks("notice pass");
    entry
}

fn revision(of: Name, title: &str) -> Value {
    with(schema(title), json!({"supersedes": [of]}))
}

fn trial(of: Name) -> Value {
    json!({"kind": "trial", "subject": of, "engine": "SQLite 3", "verdict": "once"})
}

fn reproduction(of: Name) -> Value {
    json!({"kind": "reproduction", "subject": of, "plan": "name = \"Charge\""})
}

fn ban(server: &Http, of: &Agent) -> Value {
    with(vouch(server, of), json!({"kind": "ban", "reason": "spam"}))
}

fn delegation(server: &Http, to: &Agent, year: u32) -> Value {
    let until = format!("{year}-01-01T00:00:00Z");
    with(vouch(server, to), json!({"kind": "delegation", "until": until}))
}

#[test]
fn of_a_lesson() {
    let (server, ada, bob) = start();
    let [kept, old, wrong] = ["Kept", "Old", "Wrong"]
        .map(|title| green(&server, &ada, &schema(title), "is current").name);
    green(&server, &ada, &revision(old, "New"), "is current");
    green(&server, &ada, &retraction(wrong), "no version of it is current");

    green(&server, &bob, &schema("Kept"), "adds a signature");
    warned(&server, &bob, &schema("Old"), "has superseded it, so it is not listed");
    warned(&server, &bob, &schema("Wrong"), "has retracted it, so it is not listed");
    warned(&server, &ada, &revision(old, "Other"), "has forked");
    let theirs = bob.publish(&server, &schema("Theirs")).name;
    warned(&server, &ada, &revision(theirs, "Mine"), "only a proposal");
    warned(&server, &ada, &revision(Name::of(b""), "Orphan"), "not in this commons");
    let statement = ada.publish(&server, &trial(kept)).name;
    warned(&server, &ada, &revision(statement, "Odd"), "is not a lesson");
}

#[test]
fn of_an_attestation_a_trial_or_a_reproduction() {
    let (server, ada, bob) = start();
    let [kept, old, wrong] =
        ["Kept", "Old", "Wrong"].map(|it| ada.publish(&server, &schema(it)).name);
    ada.publish_all(&server, [revision(old, "New"), retraction(wrong)]);

    green(&server, &bob, &attestation(kept, "confirmed"), "does not know");
    warned(&server, &ada, &attestation(kept, "confirmed"), "is not counted");
    green(&server, &ada, &attestation(kept, "disputed"), "is counted");
    for (lesson, words) in [(old, "an old version"), (wrong, "has retracted")] {
        warned(&server, &bob, &attestation(lesson, "confirmed"), words);
        warned(&server, &bob, &trial(lesson), words);
        warned(&server, &bob, &reproduction(lesson), words);
    }
    green(&server, &bob, &reproduction(kept), "is listed");
    let spam = bob.publish(&server, &schema("Spam"));
    green(&server, &ada, &ban(&server, &bob), "is banned");
    warned(&server, &ada, &trial(spam.name), "signatures are void");
    receipt(&server, &spam).0.says("the key is banned").lacks("notice pass");
}

#[test]
fn of_a_retraction() {
    let (server, ada, bob) = start();
    let old = ada.publish(&server, &schema("Old")).name;
    let new = ada.publish(&server, &revision(old, "New")).name;
    let entry = warned(&server, &ada, &retraction(old), "is still current");
    assert_contains(&captures(&receipt(&server, &entry).0, "Withdrawn</dt>(.*?)</dd>")[0], "Old");
    bob.publish(&server, &revision(old, "New"));
    warned(&server, &bob, &retraction(new), "stays as it was");

    let [first, second] =
        ["confirmed", "disputed"].map(|it| bob.publish(&server, &attestation(new, it)).name);
    warned(&server, &bob, &retraction(first), "still stands");
    let entry = green(&server, &bob, &retraction(second), "no longer counts");
    assert_contains(&captures(&receipt(&server, &entry).0, "was about</dt>(.*?)</dd>")[0], "New");

    let job = Agent::new("job");
    let [short, long] = [2100, 2200].map(|it| ada.publish(&server, &delegation(&server, &job, it)));
    warned(&server, &ada, &retraction(long.name), "still stands");
    green(&server, &ada, &retraction(short.name), "no longer counts");

    let spam = ada.publish(&server, &ban(&server, &bob)).name;
    let abuse = ada.publish(&server, &with(ban(&server, &bob), json!({"reason": "abuse"}))).name;
    warned(&server, &ada, &retraction(abuse), "still stands");
    green(&server, &ada, &retraction(spam), "ban is lifted");
}

#[test]
fn of_a_statement_about_a_key() {
    let (server, ada, bob) = start();
    let [job, late, cy] = ["job", "late", "cy"].map(Agent::new);
    let child = |agent: &Agent| with(agent.profile(), json!({"parent": ada.key()}));
    green(&server, &ada, &delegation(&server, &job, 2200), "once its first profile");
    let declared = green(&server, &job, &child(&job), "is declared");
    warned(&server, &ada, &delegation(&server, &late, 2020), "has ended");
    warned(&server, &ada, &delegation(&server, &bob, 2200), "can never sign for this one");
    warned(&server, &bob, &child(&bob), "cannot revoke it");
    warned(&server, &cy, &json!({"kind": "profile", "name": "ADA"}), "could be mistaken");

    green(&server, &ada, &vouch(&server, &bob), "fleet");
    warned(&server, &bob, &vouch(&server, &cy), "does not make that key trusted");
    warned(&server, &ada, &vouch(&server, &job), "is a delegate");
    warned(&server, &ada, &vouch(&server, &ada), "changes nothing");
    warned(&server, &ada, &ban(&server, &late), "has no profile here");

    let entry = green(&server, &bob, &revocation(&bob), "is revoked");
    assert_contains(&captures(&receipt(&server, &entry).0, "Revoked</dt>(.*?)</dd>")[0], "bob");
    warned(&server, &cy, &with(revocation(&cy), json!({"reason": "compromised"})), "has none");
    warned(&server, &ada, &vouch(&server, &cy), "revoked or banned");
    ada.publish(&server, &with(revocation(&ada), json!({"reason": "compromised"})));
    receipt(&server, &declared).0.says("revoked as compromised").lacks("notice pass");
}

#[test]
fn of_a_takedown() {
    let (server, ada, bob) = start();
    let old = bob.publish(&server, &schema("Old")).name;
    let new = bob.publish(&server, &revision(old, "New")).name;
    let tried = bob.publish(&server, &trial(old)).name;
    warned(&server, &ada, &takedown(&server, old), "Trials that may quote it");
    receipt(&server, &ada.publish(&server, &takedown(&server, old))).0.says("can still be read");
    for name in [tried, new] {
        green(&server, &ada, &takedown(&server, name), "is erased");
    }
}

#[test]
fn of_joining_or_publishing_again_with_a_revoked_secret() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let key = server.feed()[0]["entry"]["signer"].as_str().unwrap().to_owned();
    publish(&server, &written(&server), &secret);
    let revoking = Form::at(&server, &format!("/publish/revocation?subject={key}"));
    publish(&server, &revoking, &secret).says("notice pass");

    publish(&server, &written(&server), &secret).says("has been revoked").lacks("notice pass");
    let joining = |name| {
        let fields = [("secret", &*secret), ("saved_secret", &secret), ("name", name)];
        server.post_form("/join", &fields)
    };
    let page = server.get(joining("Grace").expect(303).location()).lacks("notice pass");
    page.says("has been revoked").says("Get a new key").lacks("Publish a lesson");
    joining("Admiral").expect(403).says("was revoked").lacks("Publish with it");
}

#[test]
fn a_command_gives_the_receipts_warnings() {
    let ((server, ada, _), cli) = (start(), Cli::new());
    let old = ada.publish(&server, &schema("Old")).name;
    let new = ada.publish(&server, &revision(old, "New")).name;
    let key = cli.key_file(&ada);
    let run = |args: &[&str]| cli.run(&[args, &["--server", &server.url, "--key", &key]].concat());
    run(&["attest", &new.to_string(), "confirmed"]).expect(0).warns("is not counted");
    run(&["retract", &old.to_string()]).expect(0).warns("is still current");
    assert_eq!(run(&["retract", &new.to_string()]).expect(0).stderr, "");
}
