//! Honest hosts that are not Cairn: caches that lag, and static hosts with habits of their own.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flate2::write::GzEncoder;

use super::proxy::{Answer, Proxy, Request};
use super::{User, await_copy, lessons, moderated};
use crate::support::{Agent, Http, Launch, Server, eventually, postmortem, takedown};

/// Gives `stale` for the checkpoint as often as the counter says, and is otherwise honest.
fn cache(origin: &Http, stale: String) -> (Proxy, Arc<AtomicUsize>) {
    let (real, times) = (origin.clone(), Arc::new(AtomicUsize::new(0)));
    let left = times.clone();
    let proxy = Proxy::start(move |request| {
        let take_one = || left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok();
        if request.path == "/log/checkpoint" && take_one() {
            return Some(Answer::new(200, stale.clone()));
        }
        let path = request.path.split("&wait=").next()?.to_owned();
        Request { path, method: request.method.clone(), head: Vec::new(), body: Vec::new() }
            .forward(&real)
    });
    (proxy, times)
}

#[test]
fn a_reader_asks_again_after_an_old_checkpoint() {
    let origin = Server::start();
    let ada = Agent::declared("ada", &origin);
    let (cache, stale_times) = cache(&origin, origin.checkpoint().as_str().to_owned());
    let name = ada.publish(&origin, &postmortem("New")).name.to_string();
    let user = User::of(&cache.url);
    // The first is older than the record, and the second than the pin too.
    for command in [&["verify", &name][..], &["audit"]] {
        stale_times.store(2, SeqCst);
        user.run(command).expect(0).lacks("rollback");
        assert_eq!(stale_times.load(SeqCst), 0);
    }
    assert!(user.kept("evidence").is_empty());
}

#[test]
fn an_old_checkpoint_of_another_history_is_not_passed_over() {
    let origin = Server::start();
    Agent::declared("ada", &origin).publish_all(&origin, lessons(0..3));
    let twin = origin.sibling().start();
    Agent::declared("eve", &twin);
    let (cache, stale_times) = cache(&origin, twin.checkpoint().as_str().to_owned());
    let user = User::of(&cache.url);
    user.run(&["audit"]).expect(0);
    stale_times.store(1, SeqCst);
    user.run(&["audit"]).expect(1).warns("fork");
}

#[test]
fn a_mirror_outlasts_a_cache_and_says_so_while_the_log_stays_shorter() {
    let origin = Server::start();
    let ada = Agent::declared("ada", &origin);
    let (cache, stale_times) = cache(&origin, origin.checkpoint().as_str().to_owned());
    ada.publish_all(&origin, lessons(0..3));
    let mirror = Server::with(&["--follow", &cache.url]);
    await_copy(&mirror, &origin);

    stale_times.store(1, SeqCst);
    eventually("the mirror has asked", || stale_times.load(SeqCst) == 0);
    ada.publish_all(&origin, lessons(3..5));
    await_copy(&mirror, &origin);
    assert!(!mirror.log().contains("rollback"));

    stale_times.store(usize::MAX, SeqCst);
    mirror.await_health(503).says("rollback: the log had 6 entries, and now has 1");
    eventually("the metrics say so", || mirror.get("/metrics").text.contains("mirror_following 0"));
    stale_times.store(0, SeqCst);
    ada.publish_all(&origin, lessons(5..7));
    await_copy(&mirror, &origin);
    mirror.await_health(200);
}

#[test]
fn a_static_copy_may_answer_403_for_a_missing_file_and_compress_unasked() {
    let (origin, moderator) = moderated(Launch::new());
    let [kept, erased] =
        ["Kept", "Erased"].map(|it| moderator.publish(&origin, &postmortem(it)).name);
    moderator.publish(&origin, &takedown(&origin, erased));
    let exporter = User::of(&origin.url);
    exporter.run(&["export", "--site", "site"]).expect(0);
    let site = exporter.folder().join("site");
    let host = Proxy::start(move |request| {
        let Ok(bytes) = std::fs::read(site.join(&request.path[1..])) else {
            return Some(Answer::new(403, "<Error><Code>AccessDenied</Code></Error>"));
        };
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&bytes).unwrap();
        let headers = "Content-Encoding: gzip\r\n".into();
        Some(Answer { status: 200, headers, body: gzip.finish().unwrap() })
    });

    let user = User::of(&host.url);
    user.run(&["audit"]).expect(0).says("4 entries");
    user.run(&["verify", &kept.to_string()]).expect(0);
    user.run(&["verify", &erased.to_string()]).expect(1).warns("taken-down");
    await_copy(&Server::with(&["--follow", &host.url]), &origin);
}
