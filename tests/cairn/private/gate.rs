//! `cairn serve --readers`

use std::fs;

use base64::prelude::*;
use serde_json::json;

use super::{OTHER_TOKEN, Private, TOKEN, bearing};
use crate::support::*;

#[test]
fn a_stranger_cannot_tell_which_records_exist_and_stores_nothing() {
    let Private { server, reader, .. } = &Private::start();
    let ada = Agent::declared("ada", reader);
    let here = ada.publish(reader, &postmortem("Charged twice")).name.to_string();
    let absent = name_of(&postmortem("Never published"));
    for path in ["/r/NAME", "/r/NAME.json", "/r/NAME/history", "/api/records/NAME"] {
        for digits in [8, 64] {
            let [known, unknown] = [&here, &absent].map(|name| {
                let path = path.replace("NAME", &name[..digits]);
                let mut reply = server.header("If-None-Match", "*").get(&path).expect(401);
                reply.headers.remove("date");
                (reply.headers, reply.text)
            });
            assert_eq!(known, unknown, "{path}");
        }
    }
    server.get("/").says("<h1>A reader's token is needed").lacks("Charged twice");
    reader.storing_nothing(|| ada.send(server, &postmortem("Other")).problem(401, "unauthorized"));
}

#[test]
fn a_token_is_a_bearer_token_or_any_users_password_and_nothing_else() {
    let Private { server, .. } = &Private::start();
    let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
    for (authorization, status) in [
        (format!("bearer  {TOKEN}"), 200),
        (basic(format!("Zoë:{TOKEN}")), 200),
        (basic(format!(":{TOKEN}")), 200),
        (basic(format!("{TOKEN}:")), 401),
        (format!("Bearer {TOKEN}x"), 401),
        (format!("Bearer {}", TOKEN.to_uppercase()), 401),
        (format!("Basic {TOKEN}"), 401),
        (TOKEN.to_owned(), 401),
        ("Bearer ".to_owned(), 401),
    ] {
        let reply = server.header("Authorization", &authorization).get("/feed.atom");
        assert_eq!(reply.status, status, "{authorization}");
    }
    server.get(&format!("/feed.atom?access_token={TOKEN}")).expect(401);
}

#[test]
fn what_a_public_commons_lets_caches_keep_is_private_too() {
    let Private { reader, .. } = &Private::start();
    let name = Agent::declared("ada", reader).publish(reader, &postmortem("Lost")).name;
    for (path, caching) in [
        (format!("/r/{name}.json"), "private, max-age=86400"),
        (format!("/r/{name}"), "private, no-cache"),
        ("/log/tile/entries/000.p/2".to_owned(), "private, max-age=31536000, immutable"),
    ] {
        let reply = reader.header("Origin", "https://elsewhere.example").get(&path).expect(200);
        assert_eq!(reply.header("Cache-Control"), Some(caching));
        assert_eq!(reply.header("Access-Control-Allow-Origin"), None);
        assert_eq!(reply.header("Cross-Origin-Resource-Policy"), Some("same-origin"));
    }
}

#[test]
fn an_edit_of_the_file_holds_at_once_and_a_faulty_one_keeps_no_removed_token() {
    let Private { server, reader, file, _operator } = &Private::start();
    let other = bearing(server, OTHER_TOKEN);
    other.get("/").expect(401);
    fs::write(file, format!("\u{feff}# Readers\r\ntoo-short\r\n{OTHER_TOKEN}  # Bob\r\n")).unwrap();
    reader.get("/").expect(401);
    other.get("/").expect(200);
    bearing(server, "too-short").get("/").expect(401);
    assert_contains(&server.log(), "line 2: a token needs at least 20 characters");
    assert!(!server.log().contains("too-short"));

    fs::write(file, "").unwrap();
    other.get("/").expect(401);
    fs::remove_file(file).unwrap();
    other.get("/").expect(503);
    server.get("/").expect(401);
    server.get("/healthz").expect(503).says("tokens cannot be read");
    _operator.write_secret("readers", TOKEN);
    reader.get("/").expect(200);
    server.get("/healthz").expect(200);
}

#[test]
fn a_long_poll_that_outlasts_its_token_is_told_nothing() {
    let Private { server, reader, file, _operator } = &Private::start();
    let other = bearing(server, OTHER_TOKEN);
    let feed = format!("/api/entries?from={}&wait=60", reader.size());
    std::thread::scope(|threads| {
        let poll = threads.spawn(|| reader.get(&feed));
        reader.await_long_poll();
        fs::write(file, OTHER_TOKEN).unwrap();
        Agent::declared("newcomer", &other);
        poll.join().unwrap().problem(401, "unauthorized").lacks("newcomer");
    });
    other.get(&feed).expect(200).says("newcomer");
}

#[test]
fn a_faulty_file_stops_the_start_and_is_not_quoted() {
    let operator = Cli::new();
    for (contents, why) in [
        (format!("{TOKEN}\nhunter2\n"), "line 2: a token needs at least 20 characters"),
        (format!("hunter2 {TOKEN}"), "line 1: a token is one word"),
        ("# Nobody yet\n".to_owned(), "holds no token"),
    ] {
        let file = operator.write_secret("readers", contents);
        let refusal = Launch::new().flags(&["--readers", file.to_str().unwrap()]).refused();
        refusal.expect(2).warns(why).lacks(TOKEN).lacks("hunter2");
    }
    Launch::new().flags(&["--readers", TOKEN]).refused().warns("cannot be read").lacks(TOKEN);
    Launch::new().env("CAIRN_READERS", "").refused().expect(2);
}

#[test]
fn wrong_tokens_are_limited_by_address_and_lock_nobody_out() {
    let launch = Launch::new().flags(&["--trusted-proxy", "127.0.0.1"]);
    let Private { server, .. } = &Private::of(launch);
    let [office, home] = ["192.0.2.1", "192.0.2.2"].map(|it| server.header("X-Forwarded-For", it));
    let mut replies = (0..200).map(|_| bearing(&office, OTHER_TOKEN).get("/api/records"));
    replies.by_ref().take(20).for_each(|reply| drop(reply.problem(401, "unauthorized")));
    let limited = replies.find(|reply| reply.status != 401).unwrap().problem(429, "rate-limited");
    assert!(limited.header("Retry-After").is_some());

    bearing(&office, TOKEN).get("/").expect(200);
    assert!(office.get("/").expect(401).header("WWW-Authenticate").is_some(), "a browser must ask");
    bearing(&home, OTHER_TOKEN).get("/").expect(401);
}

#[test]
fn no_token_is_logged_at_any_level() {
    let Private { server, reader, .. } =
        &Private::of(Launch::new().env("CAIRN_LOG_FILTER", "trace"));
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    reader.header("Accept", "application/json, text/event-stream").post_json("/mcp", &call);
    bearing(server, OTHER_TOKEN).get("/log").expect(401);
    assert_contains(&server.log(), "status=401");
    assert!(!server.log().contains("0123456789"), "{}", server.log());
}

#[test]
fn only_a_private_commons_declares_the_scheme() {
    let (Private { reader, .. }, public) = (&Private::start(), Server::start());
    let api = reader.get("/openapi.json").json();
    assert_eq!(api["security"], json!([{"bearer": []}, {"basic": []}]));
    assert_eq!(api["components"]["securitySchemes"]["bearer"]["scheme"], "bearer");
    assert!(api["paths"]["/log/key"]["get"]["responses"]["401"].is_object());
    let card = reader.get("/.well-known/agent-card.json").json();
    assert_eq!(card["securitySchemes"]["bearer"]["httpAuthSecurityScheme"]["scheme"], "bearer");
    assert_eq!(card["securityRequirements"].as_array().unwrap().len(), 2);
    reader.get("/llms.txt").says("Authorization: Bearer");
    for path in ["/openapi.json", "/.well-known/agent-card.json", "/llms.txt"] {
        public.get(path).expect(200).lacks("earer");
    }
}

#[test]
fn a_commons_that_was_private_is_not_opened_by_a_forgotten_flag() {
    let mut private = Private::start();
    let server = &mut private.server;
    server.kill();
    server.launch.flags.clear();
    server.launch.refused().expect(2).warns("has been private").warns("--public");
    server.launch.flags.push("--public".into());
    server.restart();
    server.get("/").expect(200);
    server.launch.flags.clear();
    server.restart();
}

/// The TypeScript SDK answers a 401 by posting to `/register`, and shows that reply's description.
#[test]
fn a_client_that_tries_oauth_is_told_what_to_send_instead() {
    let Private { server, .. } = &Private::start();
    for client in [Http::clone(server), bearing(server, OTHER_TOKEN)] {
        for path in ["/mcp", "/register", "/token"] {
            let refusal = client.post_json(path, &json!({})).problem(401, "unauthorized").json();
            assert_eq!(refusal["error"], "access_denied");
            let description = refusal["error_description"].as_str().unwrap();
            assert_contains(description, "no OAuth login");
            assert_contains(description, "Authorization: Bearer TOKEN");
        }
    }
}

#[test]
fn a_private_commons_does_not_call_its_records_public() {
    let Private { reader, .. } = &Private::start();
    let draft = [("title", "Charged twice"), ("body", "A retry.")];
    let preview = reader.post_form("/publish/postmortem", &draft).expect(200);
    preview.says("all who can read this commons").lacks("is public");
    Server::start().post_form("/publish/postmortem", &draft).says("is public and permanent");
    reader.get("/llms.txt").lacks("is public");
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let mcp = reader.header("Accept", "application/json, text/event-stream");
    mcp.post_json("/mcp", &list).says("to all who can read this commons").lacks("in public");
}
