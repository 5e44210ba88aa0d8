//! A commons that lies, and a place that is not this log's.

use serde_json::{Value, json};

use super::{Watcher, publish};
use crate::client::proxy::{Answer, Proxy};
use crate::support::*;

/// Changes the one event that a reply has, if it has any.
fn telling(server: &Http, lie: impl Fn(&mut Value) + Send + Sync + 'static) -> Proxy {
    let real = server.clone();
    Proxy::start(move |request| {
        let answer = request.forward(&real)?;
        if !request.path.starts_with("/api/events") {
            return Some(answer);
        }
        let mut page: Value = serde_json::from_slice(&answer.body).unwrap();
        page["events"].as_array_mut().unwrap().iter_mut().for_each(&lie);
        Some(Answer::new(200, page.to_string()))
    })
}

#[test]
fn a_false_event_is_not_told_and_the_place_stays_before_it() {
    let server = Server::start();
    let [lesson, other] = publish(&server, ["One", "Two"]);
    let bob = Agent::declared("bob", &server);
    let praise = bob.publish(&server, &attestation(lesson.name, "confirmed"));
    bob.publish(&server, &attestation(lesson.name, "disputed"));
    let (ada, unproved) = (Agent::new("ada").did(), "not proved to be in the log");
    for (part, false_value, why) in [
        ("/entry/time", json!("2001-01-01T00:00:00Z"), unproved),
        ("/entry/signer", json!(ada), unproved),
        ("/entry/index", json!(99), "out of order"),
        ("/entry", json!(praise), "its record does not"),
        ("/on", json!("failed-trial"), "its record does not"),
        ("/on", json!("new"), "its record does not"),
        ("/lesson/name", json!(other.name), "its record does not"),
        ("/author/key", json!(ada), "its record does not"),
    ] {
        let liar = telling(&server, move |it| *it.pointer_mut(part).unwrap() = false_value.clone());
        let (mut watcher, flags) =
            (Watcher::of(&liar.url), ["--on", "disputed", "--state", "place"]);
        assert_eq!(watcher.once(&flags).expect(1).warns(why).stdout, "", "{part}");
        watcher.server.clone_from(&server.url);
        assert_eq!(watcher.news(&flags), ["disputed One"]);
    }
}

#[test]
fn a_title_is_taken_from_bytes_that_were_hashed() {
    let server = Server::start();
    publish(&server, ["Honest"]);
    let liar = telling(&server, |event| event["lesson"]["title"] = json!("Forged"));
    assert_eq!(Watcher::of(&liar.url).news(&[]), ["new Honest"]);

    let real = Http::clone(&server);
    let forger = Proxy::start(move |request| {
        Some(request.forward(&real)?.edit(|text| text.replace("Honest", "Forged")))
    });
    Watcher::of(&forger.url).once(&[]).expect(1).warns("the record was altered").lacks("Forged");
}

#[test]
fn a_place_is_refused_for_another_log_or_history_and_so_is_a_damaged_one() {
    let (mut server, backup, flags) = (Server::start(), Cli::new(), ["--state", "place"]);
    publish(&server, ["One"]);
    server.terminate();
    copy_folder(server.data(), backup.folder());
    server.restart();
    publish(&server, ["Two"]);
    let mut watcher = Watcher::of(&server.url);
    assert_eq!(watcher.news(&flags), ["new One", "new Two"]);

    // At another address, so that no pin knows of it.
    let (restored, other) = (Launch::new().data(backup.folder()).start(), Server::start());
    publish(&restored, ["Not two", "Three"]);
    for (server, why) in [(&restored, "fork"), (&other, "saved for another log")] {
        watcher.server.clone_from(&server.url);
        watcher.once(&flags).expect(1).warns(why).warns("had come to entry 3").lacks("Three");
    }
    watcher.cli.write("place", "{\"next\":");
    watcher.once(&flags).expect(1).warns("not a place that `cairn watch` saved");
}
