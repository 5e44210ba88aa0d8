//! What an operator relies on: guards, the server's log, metrics and flags.

use serde_json::Value;

use super::forms::join;
use super::html::Form;
use crate::support::*;

on_both_journals!(metrics_count_each_outcome_once);

#[test]
fn a_post_from_another_site_is_refused() {
    let server = Server::start();
    let form = Form::at(&server, "/join").fill("name", "Grace");
    for (header, value) in [
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Origin", "https://elsewhere.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
    ] {
        let browser = server.header(header, value);
        form.press(&browser, "publish").expect(403).says("another site");
        Agent::new("ada").refused(&browser, &Agent::new("ada").profile(), 403, "cross-site");
        browser.get("/").expect(200);
    }
    assert_eq!(server.size(), 0);
    form.press(&server.header("Origin", &server.url), "publish").expect(303);
    form.press(&server.header("Sec-Fetch-Site", "same-origin"), "publish").expect(303);
}

#[test]
fn only_the_servers_own_names_are_answered() {
    let flags = ["--public-url", "https://commons.example", "--allow-host", "inner.example"];
    let server = Server::with(&flags);
    for host in
        ["commons.example", "Commons.Example:443", "inner.example:80", "localhost", "[::1]:80"]
    {
        server.header("Host", host).get("/robots.txt").expect(200).says("https://commons.example/");
    }
    for host in ["rebound.example", "commons.example.rebound.example", "127.0.0.1.rebound.example"]
    {
        let foreign = server.header("Host", host);
        foreign.get("/api/records").problem(403, "foreign-host").says(host);
        foreign.get("/join").expect(403).says("--allow-host").lacks("cairn-secret-");
        let ada = Agent::new("ada");
        server.storing_nothing(|| ada.send(&foreign, &ada.profile())).problem(403, "foreign-host");
    }
}

#[test]
fn a_secret_reaches_no_log_file_or_error_wherever_it_is_put() {
    let mut server = Server::with(&["--log-filter", "trace", "--log-format", "json"]);
    let secret = join(&server, "Grace");
    let seed = &secret["cairn-secret-".len()..][..64];
    let lesson = [("title", "T"), ("body", "B"), ("action", "publish")];
    for field in ["secret", "signer", "signature", "title", "occurred", "sources", &secret] {
        let fields =
            lesson.into_iter().filter(|(name, _)| *name != field).chain([(field, &*secret)]);
        server.post_form("/publish/postmortem", &Vec::from_iter(fields)).lacks(seed);
    }
    server.post_form("/verify", &[("record", &format!("{{{secret}"))]).lacks(seed);
    server.post("/api/records", format!(r#"{{"{secret}":1}}"#)).lacks(seed);
    for path in
        ["/r/", "/id/", "/api/records?signer=", "/publish/attestation?subject=", "/join?secret="]
    {
        server.get(&format!("{path}{secret}")).lacks(seed);
    }
    assert_eq!(server.size(), 2);
    server.terminate();

    let log = server.log();
    assert!(log.contains("/publish/postmortem") && !log.contains(seed));
    assert!(files_holding(server.data(), seed).is_empty());
    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line).expect(line)["level"].is_string());
    }
}

#[test]
fn a_database_password_is_not_repeated_in_an_error() {
    // A socket folder of our own, where nothing listens.
    let folder = tempfile::tempdir().unwrap();
    let absent = format!("postgres://ada:hunter2@/cairn?host={}", folder.path().display());
    for (url, status) in
        [(&*absent, 3), (&format!("{absent}&sslmode=maybe"), 1), ("postgres:/ada:hunter2", 1)]
    {
        let refusal = Launch::new().flags(&["--database", url, "--database-wait", "1s"]).refused();
        refusal.expect(status).warns("PostgreSQL").lacks("hunter2");
    }
    run(binary().args(["serve", "--help"]).env("CAIRN_DATABASE", absent))
        .expect(0)
        .lacks("hunter2");
}

fn metrics_count_each_outcome_once(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    ada.publish_all(&server, [schema("A"), schema("B"), schema("A")]);
    ada.publish(&server, &schema("B"));
    Agent::new("bob").send(&server, &schema("A")).expect(403);
    server.post("/api/records", "{").expect(400);
    server.post("/api/batch", r#"{"items":[1]}"#).expect(200);
    server.post_form("/publish/postmortem", &[("action", "publish")]).expect(422);
    server.titles("");

    let metrics = server.get("/metrics").expect(200).text;
    for line in [
        "cairn_entries_total 3",
        "cairn_replays_total 2",
        r#"cairn_refusals_total{code="undeclared"} 1"#,
        r#"cairn_refusals_total{code="malformed"} 2"#,
        r#"cairn_refusals_total{code="invalid-record"} 1"#,
        "cairn_sync_seconds_count 2",
        "cairn_batch_size_sum 3.0",
        "cairn_log_size 3",
        "cairn_catalog_lag 0",
        "cairn_mirror_lag 0",
    ] {
        assert!(metrics.lines().any(|given| given == line), "expected {line} in:\n{metrics}");
    }
    assert_eq!(server.get("/healthz").expect(200).text, "ok\n");
}

#[test]
fn a_wrong_flag_is_explained_before_anything_is_created() {
    for (flag, value, words) in [
        ("--key-retention", "30", "unit"),
        ("--rate-limit", "fast", "10/s"),
        ("--admit", "ada", "did:key"),
        ("--trusted-proxy", "nginx", "10.0.0.0/8"),
        ("--public-url", "commons.example", "https://"),
    ] {
        let launch = Launch::new().flags(&[flag, value]);
        launch.refused().expect(2).warns(flag).warns(words);
        assert!(!launch.data.exists());
    }
}

#[test]
fn a_port_in_use_is_named() {
    let (server, cli) = (Server::start(), Cli::new());
    cli.run(&["serve", "--listen", server.address()])
        .expect(1)
        .warns(server.address())
        .warns("--listen");
}
