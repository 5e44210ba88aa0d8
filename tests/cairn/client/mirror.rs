//! `cairn serve --follow`

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::json;

use super::proxy::{Proxy, Request};
use super::{User, await_copy, lessons, moderated};
use crate::serve::html::captures;
use crate::support::{
    Agent, Http, Launch, Reply, Server, eventually, files_holding, postmortem, takedown, with,
};

fn mirror_of(origin: &Http) -> Server {
    Server::with(&["--follow", &origin.url])
}

#[test]
fn a_mirror_serves_the_origin_and_signs_nothing() {
    let origin = Server::start();
    let (ada, mirror) = (Agent::declared("ada", &origin), mirror_of(&origin));
    let receipt = ada.publish(&origin, &postmortem("Charged twice"));
    await_copy(&mirror, &origin);
    mirror.proves(&receipt);
    assert_eq!(mirror.titles("q=charges"), ["Charged twice"]);
    ada.refused(&mirror, &postmortem("Elsewhere"), 403, "read-only").says(&origin.url);
    mirror.get("/llms.txt").says(&format!("read-only. Publish at {}", origin.url));
    mirror.get("/.well-known/agent-card.json").says(r#""id":"search""#).lacks(r#""id":"publish""#);
    assert!(!mirror.data().join("log.key").exists());
    await_copy(&mirror_of(&mirror), &origin);
}

#[test]
fn every_page_of_a_mirror_says_how_old_it_is() {
    let mut origin = Server::start();
    let ada = Agent::declared("ada", &origin);
    let name = ada.publish(&origin, &postmortem("Charged twice")).name;
    let mut mirror = mirror_of(&origin);
    let paths = ["/", "/records", "/log", "/verify", "/publish", "/nowhere"].map(String::from);
    let paths = [&paths[..], &[format!("/r/{name}"), format!("/id/{}", ada.did())]].concat();
    let all_say = |mirror: &Http, words: &str| {
        eventually(words, || mirror.get("/").text.contains(words));
        for path in &paths {
            let page = mirror.get(path).says("read-only mirror").says(words);
            let away =
                format!(r#"href="{}[^>]*>([^<]*</a>[^<]*)"#, regex::escape(&origin_url(&page)));
            for label in captures(&page, &away) {
                assert!(label.contains("the origin)"), "{path}: {label}");
            }
        }
    };
    all_say(&mirror, "up to date as of <time>20");
    origin.kill();
    all_say(&mirror, "stopped following, and is trying again.</strong> It was last up to date at");
    mirror.restart();
    all_say(&mirror, "Its newest entry is from <time>20");
    origin.restart();
    all_say(&mirror, "up to date as of");
    origin.page(name).lacks("mirror");
}

fn origin_url(page: &Reply) -> String {
    captures(page, r#"mirror of <a href="([^"]*)""#).remove(0)
}

#[test]
fn a_mirror_outlives_its_origin_and_resumes_after_a_crash_at_either_end() {
    let mut origin = Server::start();
    let ada = Agent::declared("ada", &origin);
    ada.publish_all(&origin, lessons(0..40));
    // The feed comes seven entries at a time, and stops at `reach`.
    let reach = Arc::new(AtomicU64::new(20));
    let (real, limit) = (Http::clone(&origin), reach.clone());
    let proxy = Proxy::start(move |request| {
        let Some(query) = request.path.strip_prefix("/api/entries?from=") else {
            return request.forward(&real);
        };
        let from: u64 = query.split('&').next()?.parse().ok()?;
        let path = format!("/api/entries?from={from}&limit=7");
        let shortened = Request { method: "GET".into(), path, head: Vec::new(), body: Vec::new() };
        shortened.forward(&real).filter(|_| from < limit.load(SeqCst))
    });
    let mut mirror = Server::with(&["--follow", &proxy.url]);
    eventually("the mirror is half way", || mirror.feed().len() == 21);
    mirror.get("/log/checkpoint").expect(503);
    mirror.kill();
    reach.store(u64::MAX, SeqCst);
    mirror.restart();
    await_copy(&mirror, &origin);

    let checkpoint = origin.checkpoint();
    origin.kill();
    mirror.restart();
    assert_eq!(mirror.checkpoint(), checkpoint);
    mirror.get("/healthz").expect(200).says("not in step with its origin");
    let name = mirror.feed()[0]["entry"]["name"].as_str().unwrap().to_owned();
    User::of(&mirror.url).run(&["verify", &name]).expect(0).warns("may not tell of a retraction");
    User::of(&mirror.url).run(&["audit"]).expect(0).says("41 entries");

    origin.restart();
    ada.publish_all(&origin, lessons(40..60));
    await_copy(&mirror, &origin);
    assert_eq!(mirror.feed(), origin.feed());
}

#[test]
fn a_takedown_leaves_no_text_in_the_origin_or_its_mirrors() {
    const WORD: &str = "zq7xk4vw9";
    let (origin, moderator) = moderated(Launch::new());
    let private = with(postmortem(WORD), json!({"body": WORD, "tags": [WORD]}));
    let name = moderator.publish(&origin, &private).name;
    Agent::declared("ada", &origin).publish(&origin, &private);
    let (live, mut stopped) = (mirror_of(&origin), mirror_of(&origin));
    for server in [&origin, &live, &stopped] {
        await_copy(server, &origin);
        assert_eq!(server.titles(&format!("q={WORD}")), [WORD]);
        server.page(name);
        assert!(files_holding(server.data(), WORD).len() > 1, "in the journal and the catalog");
    }
    stopped.kill();
    moderator.publish(&origin, &takedown(&origin, name));
    stopped.restart();

    for server in [&origin, &live, &stopped, &mirror_of(&origin)] {
        await_copy(server, &origin);
        server.get(&format!("/r/{name}")).expect(410).lacks(WORD);
        eventually("the text is gone", || files_holding(server.data(), WORD).is_empty());
        User::of(&server.url).run(&["audit"]).expect(0).says("1 record erased");
    }
}

#[test]
fn a_mirror_with_moderators_keeps_what_another_takes_down() {
    let (origin, moderator) = moderated(Launch::new());
    let name = moderator.publish(&origin, &postmortem("Inconvenient")).name;
    let mirror = Server::with(&["--follow", &origin.url, "--moderator", &Agent::new("ours").did()]);
    await_copy(&mirror, &origin);
    moderator.publish(&origin, &takedown(&origin, name));
    eventually("the mirror is alarmed", || mirror.get("/healthz").status == 503);
    mirror.get("/healthz").says(&moderator.did());
    mirror.page(name).says("Inconvenient").says("the origin fails its checks");
}

#[test]
fn a_mirror_with_the_logs_key_is_promoted() {
    let mut origin = Server::start();
    let (ada, mut mirror) = (Agent::declared("ada", &origin), mirror_of(&origin));
    let receipt = ada.publish(&origin, &postmortem("Before"));
    await_copy(&mirror, &origin);
    let reader = User::of(&mirror.url);
    reader.run(&["audit"]).expect(0);
    origin.kill();

    std::fs::copy(origin.data().join("log.key"), mirror.data().join("log.key")).unwrap();
    mirror.launch.flags.clear();
    mirror.restart();
    assert_eq!(ada.publish(&mirror, &postmortem("Before")), receipt);
    ada.publish(&mirror, &postmortem("After"));
    reader.run(&["audit"]).expect(0).says("3 entries");
}

#[test]
fn a_new_mirror_needs_a_commons_to_follow() {
    let nothing = Proxy::start(|_| Some(super::proxy::Answer::new(404, "")));
    Launch::new().flags(&["--follow", &nothing.url]).refused().expect(1).warns("not a commons");
    Launch::new().flags(&["--follow", "commons.example"]).refused().expect(2).warns("https://");
}
