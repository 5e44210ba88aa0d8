//! A watch whose filters or address change skips nothing.

use std::fs;

use serde_json::{Value, json};

use super::{Receiver, publish, status};
use crate::support::*;

/// A run as cron would make it: with no `--from`.
#[track_caller]
fn watch(user: &Cli, server: &Server, flags: &[&str]) -> Ran {
    user.run(&[&["watch", "--once", "--server", &server.url], flags].concat())
}

#[test]
fn new_filters_or_a_new_address_go_on_from_the_last_run_with_what_was_set_aside() {
    let server = Server::start();
    publish(&server, ["Before"]);
    for changes_address in [false, true] {
        let first = Receiver::start(|_, before| status(if before == 0 { 400 } else { 200 }));
        let (user, second) = (Cli::new(), Receiver::start(|_, _| status(200)));
        let old = ["--post", &first.url, "--on", "new"];
        watch(&user, &server, &old).expect(0);
        let titles = ["Refused", "Since"].map(|it| format!("{it} {changes_address}"));
        publish(&server, [&titles[0]]);
        watch(&user, &server, &old).expect(3);
        publish(&server, [&titles[1]]);

        let (receiver, on) =
            if changes_address { (&second, "new") } else { (&first, "new,revised") };
        let new = ["--post", &receiver.url, "--on", on];
        watch(&user, &server, &new).expect(0).warns("other filters or another address");
        watch(&user, &server, &new).expect(0);
        assert_eq!(receiver.accepted(), titles.map(|it| format!("new {it}")));
    }
}

#[test]
fn a_watch_that_prints_skips_nothing_however_often_it_changes_and_takes_nothing_from_another() {
    let (server, user) = (Server::start(), Cli::new());
    watch(&user, &server, &["--on", "new"]).expect(0);
    for (title, on) in [("One", "new,revised"), ("Two", "new,disputed")] {
        publish(&server, [title]);
        watch(&user, &server, &["--on", on]).expect(0).says(title);
    }
    watch(&user, &server, &["--on", "new"]).expect(0).says("One").says("Two");
}

#[test]
fn a_watch_that_posts_asks_which_of_several_it_replaces() {
    let (server, user, receiver) =
        (Server::start(), Cli::new(), Receiver::start(|_, _| status(200)));
    let post =
        |flags: &[&str]| watch(&user, &server, &[&["--post", &receiver.url], flags].concat());
    post(&["--tag", "eu"]).expect(0);
    publish(&server, ["One"]);
    post(&["--tag", "us"]).expect(0);
    publish(&server, ["Two"]);

    let said = post(&[]).expect(1).warns("tag=eu").lacks("private-path").stderr;
    let choice = said.lines().find(|line| line.contains("tag=us")).unwrap();
    post(&choice.split_whitespace().take(2).collect::<Vec<_>>()).expect(0);
    assert_eq!(receiver.accepted(), ["new Two"]);

    // A watch that shares neither filters nor address is a new one.
    let other = Receiver::start(|_, _| status(200));
    watch(&user, &server, &["--post", &other.url, "--on", "new"]).expect(0).warns("watching from");
    assert!(other.posts().is_empty());
}

#[test]
fn a_place_that_the_second_release_saved_is_found_with_the_same_filters_or_with_others() {
    for (on, said) in [("new", "as saved in"), ("new,revised", "other filters")] {
        let (server, user) = (Server::start(), Cli::new());
        let began = watch(&user, &server, &["--on", "new"]).expect(0).stderr;
        let file = began.split_once("the place in ").unwrap().1.trim();
        // The name that 0.2 gave it, and all that 0.2 wrote.
        assert!(file.ends_with("/watches/c3d55dcf6945.json"), "{file}");
        let saved: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let saved = json!({"next": saved["next"], "aside": [], "checkpoint": saved["checkpoint"]});
        fs::write(file, saved.to_string()).unwrap();
        publish(&server, ["Since"]);
        watch(&user, &server, &["--on", on]).expect(0).warns(said).says("Since");
    }
}
