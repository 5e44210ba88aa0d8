//! On the open internet: behind the documented proxy, and under a flood.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const MIB: usize = 1024 * 1024;

#[test]
#[ignore = "needs nginx, openssl and curl"]
fn the_example_proxy_serves_forms_over_tls_and_hides_metrics() {
    let port = free_port();
    let url = format!("https://cairn.example.org:{port}");
    let server = Server::with(&["--public-url", &url, "--trusted-proxy", "127.0.0.1"]);
    let scratch = Cli::new();
    let shell =
        |script: &str| run(Command::new("sh").args(["-ec", script]).current_dir(scratch.folder()));
    let example = include_str!("../../examples/deploy/nginx.conf")
        .replace("127.0.0.1:7420", server.address())
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("/etc/ssl/cairn/", "");
    scratch.write(
        "nginx.conf",
        format!(
            "pid nginx.pid; error_log error.log; events {{}} http {{ access_log off;\n{example}}}"
        ),
    );
    shell(
        "openssl req -x509 -newkey ed25519 -nodes -keyout privkey.pem -out fullchain.pem \
         -subj /CN=cairn.example.org -addext subjectAltName=DNS:cairn.example.org
         nginx -p . -c \"$PWD/nginx.conf\"",
    )
    .expect(0);
    let visit = shell(&format!(
        "trap 'kill $(cat nginx.pid)' EXIT
         get() {{ curl -sS --noproxy '*' --cacert fullchain.pem --resolve cairn.example.org:{port}:127.0.0.1 \"$@\"; }}
         secret=$(get {url}/join | grep -o 'cairn-secret-[0-9a-f]\\+' | head -n 1)
         get -L {url}/join -H 'Origin: {url}' -d name=Ada -d \"secret=$secret\"
         get {url}/robots.txt
         get {url}/static/style.css -o /dev/null -D -
         get {url}/metrics -o /dev/null -w 'metrics %{{http_code}}\\n'
         get {url}/join -H 'Origin: https://elsewhere.example' -d name=Eve -o /dev/null -w 'cross-site %{{http_code}}\\n'"
    ));
    let visit =
        visit.expect(0).says("<h1>Published</h1>").says(&format!("Sitemap: {url}/sitemap.xml"));
    visit.says("vary: Accept-Encoding").says("metrics 404").says("cross-site 403");
    assert_eq!(server.log_key().origin(), format!("cairn.example.org:{port}/log"));
}

#[test]
#[ignore = "needs Linux and prlimit"]
fn under_a_memory_cap_a_flood_leaves_a_reader_and_a_publisher_served() {
    allow_open_files(3_000);
    // By default the allocator reserves a gibibyte that it may never touch, and the cap counts that.
    let launch = Launch::new().env("MIMALLOC_ARENA_RESERVE", "32MiB");
    // So the flood counts as coming from many addresses.
    let server = launch.flags(&["--trusted-proxy", "127.0.0.1"]).start();
    let process = server.process_id();
    run(Command::new("prlimit")
        .args([format!("--pid={process}"), format!("--data={}", 1024 * MIB)]))
    .expect(0);
    let ada = Agent::declared("ada", &server);
    let long = |number| {
        with(postmortem(&format!("Long {number}")), json!({"body": "word ".repeat(25_000)}))
    };
    ada.publish_all(&server, (0..70).map(long));

    let post = |path: &str, length: usize, sent: &str| {
        format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n{sent}")
    };
    let whole = |path, body: String| post(path, body.len(), &body);
    let objects = format!("{{\"record\":{{\"tags\":[{}0]}}}}", "{\"\":0},".repeat(140_000));
    // Each kind is sent on this many connections, which are then left open and never read.
    let floods = [
        (2_500, format!("GET / HTTP/1.1\r\nx-slow: {}", "a".repeat(32_000))),
        (1_200, post("/api/records", MIB, &"a".repeat(MIB - 1))),
        (80, post("/api/batch", 16 * MIB, &"a".repeat(16 * MIB - 1))),
        (20, post("/api/records", 1024 * MIB, &"a".repeat(2 * MIB))),
        (200, "GET /api/entries HTTP/1.1\r\nhost: localhost\r\n\r\n".to_owned()),
        (20, whole("/api/preview", format!("{{\"tags\":[{}[]]}}", "[],".repeat(340_000)))),
        (40, whole("/api/batch", format!("{{\"items\":[{objects}]}}"))),
        (20, whole("/mcp", objects.clone())),
        (20, whole("/a2a", objects)),
        (200, whole("/api/records", "[".repeat(100_000))),
        (200, "\0\u{1} not HTTP\r\n\r\n".to_owned()),
    ];
    let flood = |(count, request): &(usize, String)| -> Vec<TcpStream> {
        let send = |_| {
            let mut stream = TcpStream::connect(server.address()).unwrap();
            stream.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
            // The server may well hang up first.
            let _ = stream.write_all(request.as_bytes());
            stream
        };
        (0..*count).map(send).collect()
    };

    let flooded = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let ordinary = scope.spawn(|| {
            for number in
                (0..).take_while(|number| *number < 20 || !flooded.load(Ordering::Relaxed))
            {
                let receipt = ada.publish(&server, &postmortem(&format!("Ordinary {number}")));
                server.page(receipt.name).says(&format!("Ordinary {number}"));
            }
        });
        let floods = floods.each_ref().map(|kind| scope.spawn(|| flood(kind)));
        let held_open = floods.map(|flood| flood.join());
        flooded.store(true, Ordering::Relaxed);
        assert!(ordinary.join().is_ok() && held_open.iter().all(Result::is_ok));
    });
    server.get("/healthz").expect(200);
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap());
}
