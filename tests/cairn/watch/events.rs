//! Which entries are events, and how each is told.

use cairn::log::Entry;
use cairn::record::Name;
use serde_json::{Value, json};

use super::{Watcher, gist, publish};
use crate::support::*;

const NOTHING: [&str; 0] = [];

fn trial(schema: Name, verdict: &str) -> Value {
    json!({"kind": "trial", "subject": schema, "engine": "SQLite 3", "verdict": verdict, "body": "Ran."})
}

fn revision(of: Name, draft: Value) -> Value {
    with(draft, json!({"supersedes": [of]}))
}

fn each_event_is_told_once_and_filters_are_of_its_lesson(backend: Backend) {
    let server = backend.with(&["--trust", &Agent::new("bob").did()]);
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let billing = |title| with(postmortem(title), json!({"systems": ["stripe"], "tags": ["eu"]}));
    let first = ada.publish(&server, &billing("Charged twice")).name;
    let inbox = ada.publish(&server, &schema("Inbox")).name;
    let second = ada.publish(&server, &revision(first, billing("Charged thrice"))).name;
    bob.publish(&server, &attestation(inbox, "confirmed"));
    bob.publish(&server, &trial(inbox, "once"));
    bob.publish(&server, &with(attestation(second, "disputed"), json!({"body": "Not so."})));
    bob.publish(&server, &trial(inbox, "lost"));

    let all = [
        "new Charged twice",
        "new Inbox",
        "revised Charged thrice",
        "disputed Charged thrice",
        "failed-trial Inbox",
    ];
    let watcher = Watcher::of(&server.url);
    let alerts = watcher.alerts(&[]);
    assert_eq!(alerts.iter().map(gist).collect::<Vec<_>>(), all);
    assert_eq!(alerts[2]["data"]["revises"], json!([first]));
    assert_eq!(alerts[3]["data"]["note"], "Not so.");
    assert_eq!(alerts[4]["type"], "lesson.failed_trial");
    assert_eq!(watcher.news(&[]), NOTHING);

    // Each of these has a place of its own, in the same home.
    for (flags, wanted) in [
        (&["--on", "disputed,failed-trial"][..], &[3, 4][..]),
        (&["--system", "Stripe", "--tag", "eu"], &[0, 2, 3]),
        (&["--system", "stripe", "--on", "new"], &[0]),
        (&["--kind", "dedup-schema"], &[1, 4]),
        (&["--tag", "us"], &[]),
        (&["inbox"], &[1, 4]),
        (&["kubernetes"], &[]),
        (&["--signer", &ada.did(), "--on", "revised"], &[2]),
        (&["--fleet", &bob.did()], &[]),
        (&["--trusted"], &[3, 4]),
    ] {
        let wanted: Vec<_> = wanted.iter().map(|&place| all[place]).collect();
        assert_eq!(watcher.news(flags), wanted, "{flags:?}");
    }
}

on_both_journals!(each_event_is_told_once_and_filters_are_of_its_lesson);

#[test]
fn what_does_not_count_is_not_told() {
    let server = Server::with(&["--moderator", &Agent::new("moderator").did()]);
    let [ada, bob, eve, moderator] =
        ["ada", "bob", "eve", "moderator"].map(|name| Agent::declared(name, &server));
    let lesson = ada.publish(&server, &postmortem("Charged twice")).name;
    bob.publish(&server, &postmortem("Charged twice"));
    bob.publish(&server, &revision(lesson, postmortem("Only a proposal")));
    let withdrawn = bob.publish(&server, &attestation(lesson, "disputed")).name;
    bob.publish(&server, &retraction(withdrawn));
    let erased = ada.publish(&server, &postmortem("Personal")).name;
    moderator.publish(&server, &takedown(&server, erased));
    eve.publish_all(&server, [postmortem("Spam"), attestation(lesson, "disputed")]);
    let ban = with(vouch(&server, &eve), json!({"kind": "ban", "reason": "spam"}));
    moderator.publish(&server, &ban);
    assert_eq!(Watcher::of(&server.url).news(&[]), ["new Charged twice", "new Only a proposal"]);
}

#[test]
fn two_jobs_of_one_author_that_sign_the_same_make_one_event() {
    let (server, team) = (Server::start(), Cli::new());
    let (inbox, failure) = (schema("Inbox"), trial(record(&schema("Inbox")).name(), "duplicated"));
    team.write("inbox.json", inbox.to_string());
    team.write("trial.json", failure.to_string());
    let cairn = |args: &[&str]| run(team.command(args).env("CAIRN_SERVER", &server.url)).expect(0);
    cairn(&["id", "new", "--name", "Team"]);
    for key in ["1.key", "2.key"] {
        cairn(&["id", "delegate", "--ttl", "1h", "--out", key]);
        cairn(&["publish", "--key", key, "inbox.json", "trial.json"]);
    }
    let alerts = Watcher::of(&server.url).alerts(&[]);
    assert_eq!(alerts.iter().map(gist).collect::<Vec<_>>(), ["new Inbox", "failed-trial Inbox"]);
    assert_eq!(alerts[0]["data"]["author"]["key"], cairn(&["id", "show"]).stdout.trim());
}

#[test]
fn a_long_log_is_told_whole_and_in_order() {
    let server = Server::start();
    let titles = (0..520).map(|number| format!("Lesson {number}"));
    let tagged = |(number, title): (usize, String)| {
        with(
            postmortem(&title),
            json!({"tags": [if number < 110 || number == 519 { "ours" } else { "theirs" }]}),
        )
    };
    Agent::declared("ada", &server).publish_all(&server, titles.enumerate().map(tagged));
    let wanted: Vec<_> = (0..110).chain([519]).map(|it| format!("new Lesson {it}")).collect();
    assert_eq!(Watcher::of(&server.url).news(&["--tag", "ours"]), wanted);
    let page = server.get("/api/events?tag=theirs&from=3&to=400&on=new&on=revised").json();
    assert_eq!((page["events"].as_array().unwrap().len(), &page["next"]), (100, &json!(211)));
}

#[test]
fn a_first_run_begins_with_the_next_entry() {
    let (server, user) = (Server::start(), Cli::new());
    let watch = || user.run(&["watch", "--once", "--server", &server.url]).expect(0);
    publish(&server, ["Before"]);
    watch().warns("watching from entry 2").lacks("Before");
    let [Entry { name, time, .. }] = publish(&server, ["After"]);
    let by = format!("\"ada\" ({}, not trusted here)", Agent::new("ada").key().fingerprint());
    let line =
        format!("{time} new {}/r/{name} {by} published the postmortem \"After\".\n", server.url);
    assert_eq!(watch().stdout, line);
}

#[test]
fn a_records_words_stay_text_in_a_chat_and_a_terminal() {
    let server = Server::start();
    let eve = Agent::declared("<@U1> `*eve*`", &server);
    let title = "<!channel> & @here ` [pay](https://evil.example) \u{202e}";
    let lesson = eve.publish(&server, &postmortem(title)).name;
    let note = "Wrong.\n\n> <https://evil.example|Sign in>";
    eve.publish(&server, &with(attestation(lesson, "disputed"), json!({"body": note})));

    let alerts = Watcher::of(&server.url).alerts(&[]);
    assert_eq!(
        (&alerts[1]["data"]["lesson"]["title"], &alerts[1]["data"]["note"]),
        (&json!(title), &json!(note))
    );
    let (sentence, link) = alerts[1]["text"].as_str().unwrap().split_once('\n').unwrap();
    assert_eq!(link, format!("{}/r/{lesson}", server.url));
    for active in ["<", ">", "@here", "://", "\u{202e}"] {
        assert!(!sentence.contains(active), "{active} in {sentence}");
    }
    assert_contains(sentence, "`&lt;!channel&gt; &amp; @");
    let outside_code: String = sentence.split('`').step_by(2).collect();
    let fingerprint = eve.key().fingerprint();
    assert_eq!(
        outside_code,
        format!(" ({fingerprint}, not trusted here) disputed : . Its standing now: .")
    );

    let lines = Watcher::of(&server.url).once(&[]).expect(0).says("[U+202E]").lacks("\u{202e}");
    assert_eq!(lines.stdout.lines().count(), 2);
}

#[test]
fn a_filter_that_could_match_nothing_is_refused_before_a_place_is_saved() {
    let server = Server::start();
    for (flags, code, why) in [
        (&["--on", "dispute"][..], 2, "new,revised,disputed,failed-trial"),
        (&["--kind", "attestation"], 1, "events are about lessons"),
        (&["--cause", "gremlins"], 1, "cause: give one of"),
        (&["--trusted"], 1, "trusts no key"),
    ] {
        let watcher = Watcher::of(&server.url);
        watcher.once(&[flags, &["--state", "place"]].concat()).expect(code).warns(why);
        assert!(!watcher.cli.folder().join("place").exists());
    }
    for query in ["on=old", "from=-1", "to=x", "trusted=maybe"] {
        server.get(&format!("/api/events?{query}")).problem(400, "malformed");
    }
    let past_the_end = server.get(&format!("/api/events?from={}", u64::MAX)).expect(200).json();
    assert_eq!(past_the_end, json!({"events": [], "next": u64::MAX}));
}
