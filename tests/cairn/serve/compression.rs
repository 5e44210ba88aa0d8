//! Pages and feeds are compressed for clients that ask, and for no others.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// The head in lower case, and the body as it was sent.
fn fetch(server: &Http, path: &str, headers: &str) -> (String, Vec<u8>) {
    let (mut stream, mut reply) = (TcpStream::connect(server.address()).unwrap(), Vec::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n")
        .unwrap();
    stream.read_to_end(&mut reply).unwrap();
    let body = reply.split_off(memchr::memmem::find(&reply, b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(reply).unwrap().to_lowercase(), body)
}

fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes).read_to_end(&mut plain).unwrap();
    plain
}

#[test]
fn a_page_or_a_feed_is_the_same_compressed() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    ada.publish_all(&server, (0..5).map(|n| postmortem(&format!("Lesson {n}"))));
    let page = format!("/r/{}", ada.publish(&server, &postmortem("Twice")).name);
    for path in ["/", &page, "/records?q=lesson", "/feed.atom", "/api/entries", "/static/style.css"]
    {
        let (plain_head, plain) = fetch(&server, path, "");
        let (head, body) = fetch(&server, path, "Accept-Encoding: br, GZIP;q=0.5\r\n");
        assert!(!plain_head.contains("content-encoding") && body.len() < plain.len(), "{path}");
        assert_eq!(gunzip(&body), plain, "{path}");
        assert_contains(&head, "content-encoding: gzip");
        assert_contains(&head, &format!("content-length: {}\r", body.len()));
        [&head, &plain_head].iter().for_each(|it| assert_contains(it, "vary: accept-encoding"));
        assert_eq!(fetch(&server, path, "Accept-Encoding: gzip;q=0\r\n").1, plain, "{path}");

        let tag = head.lines().find_map(|line| line.strip_prefix("etag: w/")).unwrap();
        assert_contains(&plain_head, &format!("etag: {tag}"));
        let again = format!("Accept-Encoding: gzip\r\nIf-None-Match: W/{tag}\r\n");
        assert!(fetch(&server, path, &again).0.starts_with("http/1.1 304"), "{path}");
    }

    let compressed_page = || gunzip(&fetch(&server, &page, "Accept-Encoding: gzip\r\n").1);
    let before = compressed_page();
    ada.publish(&server, &retraction(page[3..].parse().unwrap()));
    assert_ne!(compressed_page(), before);
}

#[test]
fn a_page_that_holds_a_secret_is_never_compressed() {
    let (head, _) = fetch(&Server::start(), "/join", "Accept-Encoding: gzip\r\n");
    assert!(head.starts_with("http/1.1 200") && !head.contains("content-encoding"), "{head}");
}
