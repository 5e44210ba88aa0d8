//! Rate limits. The rates here are so low that no bucket refills during a test.

use serde_json::json;

use crate::support::*;

on_both_journals!(a_signer_is_limited_and_replays_and_refusals_are_free);

/// A burst of 3 entries for a signer, and one more each 33 seconds.
const RATE: [&str; 2] = ["--rate-limit", "0.03"];
const BEHIND_PROXY: [&str; 4] = ["--rate-limit", "0.0001", "--trusted-proxy", "127.0.0.1"];

fn from(server: &Http, forwarded: &str) -> Http {
    server.header("X-Forwarded-For", forwarded)
}

/// How many requests pass before one is refused for its rate.
#[track_caller]
fn passing(what: &str, request: impl Fn(usize) -> Reply) -> usize {
    let refused = (0..2_000).map(|n| (n, request(n))).find(|(_, reply)| reply.status >= 400);
    let (passed, refusal) = refused.expect("a refusal");
    let refusal = refusal.problem(429, "rate-limited").says(what);
    assert_eq!(refusal.header("Retry-After"), Some(&*refusal.json()["retry_after"].to_string()));
    passed
}

fn a_signer_is_limited_and_replays_and_refusals_are_free(backend: Backend) {
    let server = backend.with(&RATE);
    let ada = Agent::declared("ada", &server);
    let leak = with(postmortem("Leak"), json!({"body": made_up_token()}));
    let free = || {
        assert!(ada.send(&server, &ada.profile()).replayed());
        ada.refused(&server, &leak, 422, "secret-found");
    };
    (0..3).for_each(|_| free());
    assert_eq!(passing("from this signer", |n| ada.send(&server, &schema(&n.to_string()))), 2);
    assert_eq!(server.size(), 3);
    free();
}

#[test]
fn an_address_is_limited_however_many_keys_it_has() {
    let mut server = Server::start();
    let agents: Vec<_> = (0..16).map(|n| Agent::declared(&n.to_string(), &server)).collect();
    server.launch.flags = ["--rate-limit", "0.01"].map(String::from).into();
    server.restart();
    assert_eq!(passing("from this address", |n| agents[n].send(&server, &schema("One"))), 5);
}

#[test]
fn identities_searches_and_previews_are_limited_and_reading_is_not() {
    let server = Server::with(&["--rate-limit", "0.0001"]);
    let declare = |n: usize| Agent::new(&n.to_string()).send(&server, &Agent::new("a").profile());
    assert_eq!(passing("new identities", declare), 1);
    assert_eq!(passing("searches", |_| server.get("/api/records?q=retry")), 1);
    assert_eq!(passing("previews", |_| server.post_json("/api/preview", &schema("S"))), 1);

    let page = server.get("/records?q=retry").expect(429).says("<title>Error: ");
    assert!(page.header("Retry-After").is_some());
    for _ in 0..5 {
        server.page(record(&Agent::new("a").profile()).name());
        server.get("/api/entries").expect(200);
    }
}

#[test]
fn a_limited_form_keeps_what_was_typed() {
    let server = Server::with(&["--rate-limit", "0.0001"]);
    let fields = [("title", "Typed"), ("body", "An hour's work"), ("action", "preview")];
    server.post_form("/publish/postmortem", &fields).expect(200);
    server.post_form("/publish/postmortem", &fields).expect(429).says("An hour's work");
}

#[test]
fn by_default_a_signer_may_publish_a_thousand_at_once_and_not_without_end() {
    let mut launch = Launch::new();
    launch.env.clear();
    let server = launch.start();
    let ada = Agent::declared("ada", &server);
    let lessons = |range: std::ops::Range<usize>| range.map(|n| schema(&n.to_string()));
    ada.publish_all(&server, lessons(1..1_000));

    let refuses = |hundred: usize| {
        let items = lessons(hundred * 100..hundred * 100 + 100).map(|draft| ada.envelope(&draft));
        let reply = server.post_json("/api/batch", &json!({"items": Vec::from_iter(items)}));
        reply.text.contains("/problems/rate-limited")
    };
    assert!((10..50).any(refuses));
}

#[test]
fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let search = |server: &Http, forwarded| from(server, forwarded).get("/api/records?q=x").status;
    let direct = Server::with(&["--rate-limit", "0.0001", "--trusted-proxy", "10.0.0.0/8"]);
    assert_eq!(["192.0.2.1", "192.0.2.2"].map(|address| search(&direct, address)), [200, 429]);

    let proxied = Server::with(&BEHIND_PROXY);
    for (forwarded, status) in [
        ("192.0.2.1", 200),
        ("192.0.2.2", 200),
        ("192.0.2.1", 429),
        // A client can write anything to the left of what the proxy added.
        ("192.0.2.3, 192.0.2.1", 429),
        ("nonsense, 192.0.2.1", 429),
        ("192.0.2.1, 127.0.0.1", 429),
        ("2001:db8:0:1::1", 200),
        ("2001:db8:0:1::2", 429),
        ("2001:db8:0:2::1", 200),
    ] {
        assert_eq!(search(&proxied, forwarded), status, "{forwarded}");
    }
}

#[test]
fn only_a_moderators_signed_previews_of_takedowns_are_free() {
    let moderator = Agent::new("moderator");
    // A burst of 10 previews, and one more each 2 seconds.
    let server = Server::with(&["--rate-limit", "0.1", "--moderator", &moderator.did()]);
    let (eve, cli) = (Agent::declared("eve", &server), Cli::new());
    moderator.publish(&server, &moderator.profile());
    let spam = eve.publish(&server, &postmortem("Spam")).name;
    eve.publish_all(&server, (0..8).map(|number| postmortem(&number.to_string())));

    let preview = |draft: &serde_json::Value, signer: &Agent, holder: &Agent| {
        let signature = holder.sign(&format!("cairn/1 preview {}", record(draft).name()));
        let signature = signature.replace('+', "%2B");
        let path = format!("/api/preview?signer={}&signature={signature}", signer.did());
        server.post_json(&path, draft)
    };
    let order = takedown(&server, spam);
    passing("previews", |_| preview(&order, &moderator, &eve));
    passing("previews", |_| preview(&order, &eve, &eve));
    passing("previews", |_| preview(&postmortem("Other"), &moderator, &moderator));

    let flags = ["--key", &cli.key_file(&moderator), "--server", &server.url];
    let ran =
        cli.run(&[&["takedown", "--signer", &eve.did(), "--reason", "abuse"], &flags[..]].concat());
    assert!(!ran.expect(0).stderr.contains("Too many"));
    assert!(server.titles("").is_empty());
}
