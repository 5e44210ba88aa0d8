//! A server whose clock is wrong, by way of libfaketime.

use std::fs;

use crate::support::*;

/// A server whose clock is as far off as the file `offset` says. Its time since boot is true.
fn with_a_false_clock(scratch: &Cli) -> Server {
    let offset = scratch.write("offset", "+0");
    let library =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(fs::exists(&library).unwrap(), "install libfaketime");
    Launch::new()
        .env("LD_PRELOAD", &library)
        .env("FAKETIME_TIMESTAMP_FILE", offset.to_str().unwrap())
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .start()
}

fn set_clock(scratch: &Cli, offset: &str) {
    fs::rename(scratch.write("next", offset), scratch.folder().join("offset")).unwrap();
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_dates_no_entry_and_expires_no_key() {
    let scratch = Cli::new();
    let server = with_a_false_clock(&scratch);
    let (ada, keyed) = (Agent::declared("ada", &server), server.header("Idempotency-Key", "k"));
    let first = ada.publish(&keyed, &postmortem("First"));

    for (offset, words) in [("+365d", "ahead by 365 days"), ("-2d", "back by 2 days")] {
        set_clock(&scratch, offset);
        ada.refused(&server, &postmortem("During"), 503, "unavailable").says(words);
        ada.refused(&keyed, &postmortem("Another"), 422, "key-reused");
        assert_eq!(ada.publish(&server, &postmortem("First")), first);
        server.get("/healthz").expect(503).says(words);
    }
    set_clock(&scratch, "+0");
    assert!(ada.publish(&server, &postmortem("After")).time.unix() - first.time.unix() < 3_600);
    server.get("/healthz").expect(200).says("ok");
}

#[test]
#[ignore = "needs libfaketime"]
fn a_restart_accepts_the_clock_and_a_log_that_is_ahead_is_reported() {
    let scratch = Cli::new();
    let mut server = with_a_false_clock(&scratch);
    set_clock(&scratch, "+365d");
    server.restart();
    Agent::declared("ada", &server);

    set_clock(&scratch, "+0");
    server.restart();
    let words = "The log is ahead of the clock by 365 days";
    server.get("/healthz").expect(200).says(&format!("warning: {words}"));
    assert!(server.log().contains(words));
    scratch.run(&["audit", &server.url]).expect(0).warns("ahead of this machine's clock");
}
