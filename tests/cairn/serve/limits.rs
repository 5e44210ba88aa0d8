//! Sizes, depths, counts and deadlines. Each refusal leaves the server serving others.

use std::sync::mpsc;

use cairn::record::MAX_DRAFT_BYTES;
use serde_json::json;

use crate::support::*;

fn head(request: &str, headers: &str) -> String {
    format!("{request} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n")
}

fn sending(server: &Http, text: &str) -> Socket {
    let mut socket = Socket::open(server);
    socket.send(text);
    socket
}

#[test]
fn a_body_over_the_limit_is_refused_before_it_is_sent() {
    let server = Server::start();
    for path in ["/api/records", "/api/preview", "/publish/postmortem", "/join", "/verify"] {
        let length = format!("Content-Length: {}\r\n", MAX_DRAFT_BYTES + 1);
        let reply = sending(&server, &head(&format!("POST {path}"), &length)).rest();
        assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("1048576"), "{reply}");
    }
}

#[test]
fn a_body_of_unstated_length_is_cut_off_at_the_limit() {
    let server = Server::start();
    let mut socket = sending(&server, &head("POST /api/records", "Transfer-Encoding: chunked\r\n"));
    socket.send(&format!("{:x}\r\n{}", 2 * MAX_DRAFT_BYTES, " ".repeat(MAX_DRAFT_BYTES + 1)));
    assert!(socket.head().starts_with("HTTP/1.1 413"));

    let ada = Agent::new("ada");
    let envelope = ada.envelope(&ada.profile()).to_string();
    let padding = " ".repeat(MAX_DRAFT_BYTES - envelope.len());
    server.post("/api/records", envelope + &padding).expect(201);
}

#[test]
fn deep_json_is_refused_at_every_door() {
    let server = Server::start();
    let deep = format!("{}{}", "[".repeat(400_000), "]".repeat(400_000));
    let draft = format!(r#"{{"kind":"postmortem","tags":{deep}}}"#);
    let envelope = format!(r#"{{"record":{draft}}}"#);

    server.post("/api/preview", &draft).problem(400, "malformed");
    server.post("/api/records", &envelope).problem(400, "malformed");
    let batch = server.post("/api/batch", format!(r#"{{"items":[{envelope}]}}"#)).expect(200);
    assert_eq!(batch.json()["results"][0]["status"], 400);
    server.post("/verify", format!("record={draft}")).expect(422);
}

#[test]
fn a_call_with_too_many_values_is_refused_but_text_is_not_counted() {
    let server = Server::start();
    let call = |part| {
        let message = json!({"messageId": "1", "role": "ROLE_USER", "parts": [part]});
        json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}})
    };
    let crowded = call(json!({"data": vec![json!({"a": 0}); 1_001]}));
    for path in ["/a2a", "/mcp"] {
        server.post_json(path, &crowded).problem(413, "too-large").says("2000 JSON values");
    }
    let punctuated = call(json!({"text": "a", "metadata": {"note": "\\\",[{".repeat(3_000)}}));
    assert!(server.post_json("/a2a", &punctuated).expect(200).json()["result"].is_object());
}

#[test]
fn a_refusal_is_never_much_larger_than_a_record() {
    let server = Server::start();
    let many: serde_json::Map<_, _> = (0..50_000).map(|n| (format!("f{n}"), json!(""))).collect();
    let long = json!({"x".repeat(300_000): "", "gate": "y".repeat(300_000)});
    for fields in [many.into(), long] {
        let refusal = server.post_json("/api/preview", &with(schema("S"), fields));
        assert!(refusal.problem(422, "invalid-record").bytes.len() < 64 * 1024);
    }
    server.post("/publish/postmortem", "tags=a&".repeat(1_001)).expect(413).says("1000 fields");
}

#[test]
fn long_addresses_and_headers_are_refused() {
    let server = Server::start();
    let query = "x".repeat(53 * 1024);
    server.get(&format!("/api/records?q={query}")).problem(413, "too-large").says("address");
    let padded = head("GET /", &format!("X-Padding: {}\r\n", "x".repeat(200 * 1024)));
    assert!(sending(&server, &padded).head().starts_with("HTTP/1.1 431"));
    assert!(sending(&server, "not HTTP at all\r\n\r\n").head().starts_with("HTTP/1.1 400"));

    // The longest query that a listing takes fits, however its characters are encoded.
    server.get(&format!("/api/records?q={}", "%F0%9F%99%82".repeat(2_000))).expect(200);
}

#[test]
fn a_form_that_is_not_utf8_is_refused_and_not_guessed_at() {
    let server = Server::start();
    server.post("/publish/postmortem", "title=caf%E9&body=b").expect(400).says("UTF-8");
}

#[test]
fn long_polls_are_limited_and_leave_room_for_others() {
    allow_open_files(1_024);
    let server = Server::start();
    let (sender, replies) = mpsc::channel();
    for _ in 0..257 {
        let (client, sender) = (Http::clone(&server), sender.clone());
        std::thread::spawn(move || sender.send(client.get("/api/entries?wait=60")));
    }
    let refusal = replies.recv().unwrap().problem(503, "unavailable").says("long polls");
    assert!(refusal.header("Retry-After").is_some());

    Agent::declared("ada", &server);
    assert!(replies.iter().take(256).all(|reply| reply.expect(200).lines().len() == 1));
}

#[test]
#[ignore = "needs 3,000 open files"]
fn idle_connections_give_way_to_new_ones() {
    allow_open_files(3_000);
    let server = Server::with(&["--trusted-proxy", "127.0.0.1"]);
    let mut waiting = sending(&server, &head("GET /api/entries?wait=60", ""));
    server.await_long_poll();
    let unfinished = "Content-Length: 99\r\nExpect: 100-continue\r\n";
    let mut stalled = sending(&server, &head("POST /api/records", unfinished));
    // Its head has been read, so it has been quiet for longer than any that follow.
    assert_contains(&stalled.head(), "HTTP/1.1 100");
    let _idle: Vec<_> = (0..2_100).map(|_| Socket::open(&server)).collect();

    Agent::declared("ada", &server);
    assert_eq!(stalled.rest(), "");
    assert_contains(&waiting.head(), "HTTP/1.1 200");
}

#[test]
#[ignore = "needs all of 127.0.0.0/8 on loopback, as Linux has"]
fn one_address_cannot_take_every_connection() {
    let server = Server::with(&["--connections-per-address", "4", "--trusted-proxy", "127.0.0.3"]);
    let ask = |socket: &mut Socket| {
        socket.send(&head("HEAD /log/key", ""));
        socket.head()
    };
    let mut busy = [(); 4].map(|()| Socket::open_from("127.0.0.2", &server));
    eventually("a fifth is refused", || {
        // A connection that has been quiet for a while would be closed for the newcomer instead.
        for socket in &mut busy {
            if ask(socket).is_empty() {
                *socket = Socket::open_from("127.0.0.2", &server);
            }
        }
        ask(&mut Socket::open_from("127.0.0.2", &server)).starts_with("HTTP/1.1 429")
    });
    server.get("/metrics").expect(200).says("cairn_connections_refused_total 1");
    assert!(server.log().contains("address=127.0.0.2"));

    let mut proxied = [(); 8].map(|()| Socket::open_from("127.0.0.3", &server));
    assert!(proxied.iter_mut().all(|socket| ask(socket).starts_with("HTTP/1.1 200")));
    drop(busy);
    eventually("the address is let in again", || {
        ask(&mut Socket::open_from("127.0.0.2", &server)).starts_with("HTTP/1.1 200")
    });
}

#[test]
#[ignore = "needs 20 seconds"]
fn slow_headers_and_bodies_are_given_up_on() {
    let server = Server::start();
    let mut silent = Socket::open(&server);
    let mut headless = sending(&server, "GET / HTTP/1.1\r\nHost: loc");
    let mut stalled =
        sending(&server, &(head("POST /api/records", "Content-Length: 99\r\n") + "{"));
    Agent::declared("ada", &server);

    assert_eq!((silent.rest(), headless.rest()), (String::new(), String::new()));
    let reply = stalled.rest();
    assert!(reply.starts_with("HTTP/1.1 408") && reply.contains("/problems/too-slow"), "{reply}");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES, and 3,000 open files"]
fn a_full_write_queue_refuses_and_does_not_grow() {
    allow_open_files(3_000);
    let (server, ada) =
        (Backend::Postgres.with(&["--trusted-proxy", "127.0.0.1"]), Agent::new("ada"));
    let database = server.launch.database.as_ref().unwrap();
    let body = ada.envelope(&ada.profile()).to_string();
    let request = head("POST /api/records", &format!("Content-Length: {}\r\n", body.len())) + &body;

    database.while_holding("LOCK TABLE cairn_journal", || {
        let mut waiting = std::collections::VecDeque::new();
        eventually("the queue is full", || {
            waiting.extend((0..100).map(|_| sending(&server, &request)));
            // Their requests stay in the queue after they have hung up.
            waiting.drain(..waiting.len().saturating_sub(1_000));
            server.get("/metrics").text.contains("code=\"unavailable\"")
                && ada.send(&server, &ada.profile()).text.contains("queue is full")
        });
    });
    eventually("publishing resumes", || ada.send(&server, &ada.profile()).status == 201);
    assert_eq!(server.size(), 1);
}
