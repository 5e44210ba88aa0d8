//! Each event arrives at least once, whatever fails, and always with one id.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use itertools::Itertools;
use parking_lot::Mutex;

use super::{Receiver, SECRET, Watcher, gist, publish, status};
use crate::client::proxy::Answer;
use crate::private::{Private, TOKEN};
use crate::support::*;

#[test]
fn a_failure_is_retried_with_the_same_id_after_the_pause_that_was_asked_for() {
    let server = Server::start();
    publish(&server, ["One", "Two"]);
    let receiver = Receiver::start(|_, before| match before {
        0 => status(500),
        1 => None,
        2 => Some(Answer { headers: "Retry-After: 1\r\n".into(), ..Answer::new(429, "") }),
        _ => status(200),
    });
    let ran = Watcher::of(&server.url).once(&["--post", &receiver.url]).expect(0);
    let said = ran.lacks("private-path").stderr;
    let waits = said.lines().filter_map(|it| it.split_once("again in ")?.1.strip_suffix(" s"));
    let waits: Vec<f64> = waits.map(|seconds| seconds.parse().unwrap()).collect();
    assert!(matches!(waits[..], [0.1..=0.2, 0.2..=0.4, 1.4..=1.8]), "{said}");

    assert_eq!(receiver.accepted(), ["new One", "new Two"]);
    let ids = receiver.posts().into_iter().map(|post| {
        let id = post.alert["id"].as_str().unwrap().to_owned();
        assert_contains(&post.head, &format!("webhook-id: {id}\n"));
        id
    });
    assert_eq!(ids.dedup_with_count().map(|(count, _)| count).collect_vec(), [4, 1]);
}

#[test]
fn an_id_is_the_same_from_a_mirror_and_another_in_another_log() {
    let [server, other] = [(); 2].map(|()| Server::start());
    let [entry] = publish(&server, ["One"]);
    publish(&other, ["One"]);
    let mirror = Server::with(&["--follow", &server.url]);
    eventually("the mirror has caught up", || mirror.titles("") == ["One"]);
    let id = |server: &Server| Watcher::of(&server.url).alerts(&[])[0]["id"].to_string();
    assert_contains(&id(&server), &format!("cairn_{}_", entry.index));
    assert_eq!(id(&server), id(&mirror));
    assert_ne!(id(&server), id(&other));
}

#[test]
fn killed_before_the_answer_it_posts_that_event_again_and_no_earlier_one() {
    let server = Server::start();
    publish(&server, ["One", "Two", "Three"]);
    let ((arrived, has_arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let receiver = Receiver::start(move |_, before| {
        if before == 1 {
            arrived.send(()).unwrap();
            released.lock().recv().unwrap();
        }
        status(200)
    });
    let (watcher, flags) = (Watcher::of(&server.url), ["--post", &receiver.url]);
    let running = watcher.start(&flags);
    has_arrived.recv_timeout(PATIENCE).unwrap();
    watcher.once(&flags).expect(1).warns("another `cairn watch` is using this place");
    drop(running);
    release.send(()).unwrap();
    eventually("the receiver has answered", || receiver.posts().len() == 2);

    watcher.once(&flags).expect(0);
    assert_eq!(receiver.accepted(), ["new One", "new Two", "new Two", "new Three"]);
    assert_eq!(receiver.posts()[1].alert, receiver.posts()[2].alert);
}

/// Refuses what is about "Poison" until it is told to stop.
fn fussy(refusal: u16) -> (Receiver, Arc<AtomicBool>) {
    let is_cured = Arc::new(AtomicBool::new(false));
    let cured = is_cured.clone();
    let receiver = Receiver::start(move |alert, _| {
        let refuses = gist(alert).contains("Poison") && !cured.load(Ordering::SeqCst);
        status(if refuses { refusal } else { 200 })
    });
    (receiver, is_cured)
}

#[test]
fn a_refused_event_does_not_block_the_rest_and_is_not_lost() {
    let server = Server::start();
    publish(&server, ["One", "Poison", "Two"]);
    for refusal in [400, 302, 500] {
        let ((receiver, is_cured), watcher) = (fussy(refusal), Watcher::of(&server.url));
        let flags = ["--post", &receiver.url, "--retries", "1"];
        for _ in 0..2 {
            watcher.once(&flags).expect(3).warns("entry 2").warns("1 event was not delivered");
            assert_eq!(receiver.accepted(), ["new One", "new Two"]);
        }
        is_cured.store(true, Ordering::SeqCst);
        watcher.once(&flags).expect(0);
        assert_eq!(receiver.accepted(), ["new One", "new Two", "new Poison"]);
    }
}

#[test]
fn an_event_that_was_set_aside_ends_with_skip_or_a_takedown() {
    let server = Server::with(&["--moderator", &Agent::new("ada").did()]);
    let [skipped, erased] = publish(&server, ["Poison", "Poison and personal"]);
    let ((receiver, is_cured), watcher) = (fussy(400), Watcher::of(&server.url));
    watcher.once(&["--post", &receiver.url]).expect(3).warns("2 events were not delivered");
    Agent::new("ada").publish(&server, &takedown(&server, erased.name));
    is_cured.store(true, Ordering::SeqCst);
    let ran = watcher.once(&["--post", &receiver.url, "--skip", &skipped.index.to_string()]);
    ran.expect(0).warns("entry 1 is given up").warns("entry 2 no longer counts");
    assert_eq!(receiver.posts().len(), 2);
}

#[test]
fn left_running_it_returns_to_a_refused_event_and_outlasts_the_commons() {
    let mut server = Server::start();
    let ((receiver, is_cured), watcher) = (fussy(400), Watcher::of(&server.url));
    let _running = watcher.start(&["--post", &receiver.url]);
    publish(&server, ["Poison", "One"]);
    eventually("the next is delivered", || receiver.accepted() == ["new One"]);
    is_cured.store(true, Ordering::SeqCst);
    eventually("the refused one is", || receiver.accepted() == ["new One", "new Poison"]);
    server.kill();
    eventually("it notices", || watcher.log().contains("could not reach"));
    server.restart();
    publish(&server, ["Two"]);
    eventually("it goes on", || receiver.accepted() == ["new One", "new Poison", "new Two"]);
}

#[test]
fn a_receiver_or_a_pipe_that_has_gone_ends_the_watch_and_loses_nothing() {
    let server = Server::start();
    publish(&server, ["One", "Poison", "Two"]);
    let (watcher, (receiver, _)) = (Watcher::of(&server.url), fussy(410));
    let gone = run(&mut watcher.command(&["--state", "place", "--post", &receiver.url]));
    gone.expect(1).warns("410 Gone");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    run(watcher.command(&["--state", "place"]).stdout(writer)).expect(1).warns("standard output");
    assert_eq!(watcher.news(&["--state", "place"]), ["new Poison", "new Two"]);
}

#[test]
fn it_reads_a_private_commons_and_the_token_does_not_go_to_the_receiver() {
    let Private { server, reader, .. } = &Private::start();
    publish(reader, ["One"]);
    let (watcher, receiver) = (Watcher::of(&server.url), Receiver::start(|_, _| status(200)));
    run(&mut watcher.command(&[])).expect(1).warns("is private");
    let flags = ["--once", "--post", &receiver.url, "--header", "X-Login: 0123456789"];
    run(watcher.command(&flags).env("CAIRN_TOKEN", TOKEN)).expect(0);
    assert_eq!(receiver.accepted(), ["new One"]);
    let head = receiver.posts().remove(0).head;
    assert!(!head.contains("authorization") && !head.contains("x-login"), "{head}");
    for secret in [TOKEN, SECRET, "private-path"] {
        assert!(files_holding(&watcher.cli.home(), secret).is_empty());
    }
}

#[test]
fn a_faulty_address_or_secret_is_named_and_not_quoted() {
    let (server, receiver) = (Server::start(), Receiver::start(|_, _| status(200)));
    publish(&server, ["One"]);
    let watcher = Watcher::of(&server.url);
    watcher.cli.write("faulty", "whsec_not base64: hunter2");
    for (flags, why) in [
        (&["--post", "hooks.example/hunter2"][..], "must begin with https://"),
        (&["--post", ""], "must begin with https://"),
        (&["--post", &receiver.url, "--secret-file", "faulty"], "whsec_ and then base64"),
        (&["--post", &receiver.url, "--secret-file", "hunter2"], "cannot be read"),
    ] {
        watcher.once(flags).expect(2).warns(why).lacks("hunter2");
    }
    watcher.cli.write("secret", format!("\u{feff}{SECRET}\r\n"));
    for (state, flags, is_signed) in
        [("a", &["--secret-file", "secret"][..], true), ("b", &[], false)]
    {
        let mut command = watcher.command(&["--once", "--post", &receiver.url, "--state", state]);
        let ran = run(command.args(flags).env("CAIRN_WEBHOOK_SECRET", "")).expect(0);
        assert_eq!(ran.stderr.contains("requests are not signed"), !is_signed);
        assert_eq!(receiver.posts().pop().unwrap().head.contains("webhook-signature"), is_signed);
    }
}
