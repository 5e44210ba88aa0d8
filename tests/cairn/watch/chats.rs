//! Each chat gets a body that it takes. The mocks refuse or drop what the chats are documented to.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Receiver, Watcher, publish};
use crate::client::proxy::{Answer, Proxy};
use crate::support::*;

/// The text that a chat shows for a request's path and body, or why it shows none.
type Rule = fn(&str, &Value) -> Result<String, Answer>;

const MATTERMOST: &str = "/hooks/abcdefghijklmnopqrstuvwxy1";
const GOOGLE_CHAT: &str = "/v1/spaces/AAAA1/messages?key=hunter2&token=hunter3%3D";
const TEAMS: &str = "/workflows/643e69/triggers/manual/paths/invoke?sig=hunter2";
const CHATS: [(&str, &str, Rule); 5] = [
    ("slack", "/services/T01/B01/hunter2", slack),
    ("mattermost", MATTERMOST, mattermost),
    ("google-chat", GOOGLE_CHAT, google_chat),
    ("teams", TEAMS, teams),
    ("discord", "/api/webhooks/123456789012345678/hunter2?thread_id=7&wait=false", discord),
];

fn slack(_: &str, body: &Value) -> Result<String, Answer> {
    body["text"].as_str().map(str::to_owned).ok_or(Answer::new(400, "no_text"))
}

fn mattermost(path: &str, body: &Value) -> Result<String, Answer> {
    match body["type"].as_str() {
        Some(kind) if !kind.starts_with("custom_") => Err(Answer::new(400, "Invalid type.")),
        _ => slack(path, body),
    }
}

fn google_chat(path: &str, body: &Value) -> Result<String, Answer> {
    match body.as_object().unwrap().keys().find(|name| !["text", "thread"].contains(&&***name)) {
        Some(name) => Err(Answer::new(400, format!("Unknown name {name}: Cannot find field."))),
        None => slack(path, body),
    }
}

fn teams(_: &str, body: &Value) -> Result<String, Answer> {
    let (attachment, card) = (&body["attachments"][0], &body["attachments"][0]["content"]);
    if body["type"] != "message"
        || attachment["contentType"] != "application/vnd.microsoft.card.adaptive"
        || card["type"] != "AdaptiveCard"
    {
        return Err(Answer::new(202, ""));
    }
    let run = &card["body"][0]["inlines"][0];
    assert_eq!(run["type"], "TextRun", "a TextBlock would read Markdown");
    Ok([&run["text"], &card["actions"][0]["url"]].map(|it| it.as_str().unwrap()).join("\n"))
}

fn discord(path: &str, body: &Value) -> Result<String, Answer> {
    assert!(path.ends_with("wait=true") && !path.contains("wait=false"), "{path}");
    assert_eq!(path.contains("/api/"), path.contains("thread_id=7"));
    assert_eq!(body["allowed_mentions"], json!({"parse": []}));
    let content = body["content"].as_str().filter(|it| it.chars().count() <= 2000);
    content.map(str::to_owned).ok_or(Answer::new(400, "Invalid Form Body"))
}

/// Watches from the first entry, and returns the messages that the chat shows.
#[track_caller]
fn shown(server: &Server, path: &str, rule: Rule, flags: &[&str]) -> Vec<String> {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let kept = messages.clone();
    let chat = Proxy::start(move |request| {
        let message = rule(&request.path, &serde_json::from_slice(&request.body).unwrap());
        Some(message.map(|it| kept.lock().push(it)).err().unwrap_or(Answer::new(200, "ok")))
    });
    let address = format!("{}{path}", chat.url);
    Watcher::of(&server.url).once(&[&["--post", &address], flags].concat()).expect(0);
    messages.lock().clone()
}

#[test]
fn each_chat_shows_the_alert_whether_its_address_or_a_flag_names_it() {
    let server = Server::start();
    let [lesson] = publish(&server, ["Q&A charged twice"]);
    for (format, path, rule) in CHATS {
        let messages = shown(&server, path, rule, &[]);
        assert_eq!(messages.len(), 1, "{format}");
        // Only Slack decodes entities.
        let title = if format == "slack" { "Q&amp;A charged twice" } else { "Q&A charged twice" };
        assert_contains(&messages[0], title);
        assert!(messages[0].ends_with(&format!("\n{}/r/{}", server.url, lesson.name)));
        assert_eq!(shown(&server, "/relay", rule, &["--format", format]), messages);
    }
    let event: Rule = |_, body| Ok(body["type"].to_string());
    assert_eq!(shown(&server, TEAMS, event, &["--format", "webhook"]), ["\"lesson.new\""]);
}

#[test]
fn a_records_words_stay_text_and_fit_in_every_chat() {
    let server = Server::start();
    let eve = Agent::declared("<users/all> `*eve*` <a", &server);
    let title = "|b> <!channel> @everyone ` \" [pay](https://evil.example) {{DATE(x)}}";
    eve.publish(&server, &postmortem(title));
    // Each of these is spelled out in eight characters.
    let long = format!("x{}x", "\u{200b}".repeat(290));
    let lesson = eve.publish(&server, &postmortem(&long)).name;
    eve.publish(&server, &with(attestation(lesson, "disputed"), json!({"body": long})));
    let by = format!(" ({}, not trusted here)", eve.key().fingerprint());
    for (format, path, rule) in CHATS {
        let messages = shown(&server, path, rule, &[]);
        assert_eq!(messages.len(), 3, "{format}");
        let (sentence, _link) = messages[0].split_once('\n').unwrap();
        let (quote, syntax) = if format == "teams" { ('"', "{{") } else { ('`', "<") };
        for active in [syntax, "@everyone", "://"] {
            assert!(!sentence.contains(active), "{format}: {active} in {sentence}");
        }
        let unquoted: String = sentence.split(quote).step_by(2).collect();
        assert_eq!(unquoted, format!("{by} published the postmortem ."), "{format}");
    }
}

#[test]
fn a_refusal_shows_its_reason_on_one_line_and_without_the_address() {
    let server = Server::start();
    publish(&server, ["One"]);
    for (path, status, secret) in [
        (MATTERMOST, 400, "abcdefghijklmnopqrstuvwxy1"),
        (GOOGLE_CHAT, 403, "hunter3="),
        ("/hooks/hunter2", 500, "hunter2"),
    ] {
        let chat = Proxy::start(move |request| {
            let (path, more) = (&request.path, "and more ".repeat(9999));
            Some(Answer::new(status, format!("No messages\n\x1b[2J for {secret} at {path} {more}")))
        });
        let flags = ["--post", &format!("{}{path}", chat.url), "--retries", "0"];
        let ran = Watcher::of(&server.url).once(&flags).expect(3).lacks(secret).lacks("hunter");
        assert!(ran.warns(": No messages [U+001B][2J for … at …").stderr.len() < 2000);
    }
    let unknown = Receiver::start(|_, _| Some(Answer::new(400, "Invalid type.")));
    let ran = Watcher::of(&server.url).once(&["--post", &unknown.url]).expect(3);
    ran.warns("400 Bad Request: Invalid type. (if it is a chat, name it with --format)");
}

#[test]
fn a_teams_connector_that_answers_200_with_a_failure_is_tried_again() {
    let server = Server::start();
    publish(&server, ["One"]);
    let failure = "Microsoft Teams endpoint returned HTTP error 429";
    let chat = Receiver::start(move |_, before| {
        Some(Answer::new(200, if before == 0 { failure } else { "1" }))
    });
    let ran = Watcher::of(&server.url).once(&["--post", &chat.url, "--format", "teams"]);
    ran.expect(0).warns(failure);
    assert_eq!(chat.posts().len(), 2);
}
