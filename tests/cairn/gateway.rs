//! What a live trial does with calls to other hosts, tried with nothing but Rust. The worker is this
//! test program, started again. It dials only loopback, whatever host it asks its proxy for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::{env, fs};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};

use crate::support::{Cli, Ran, files_holding, run};

const TEST: &str = "gateway::a_named_host_is_stepped_over_https";
const CHARGE: &str = "POST https://api.pay.test/charges/{{key}}";
const NAMED: &str = "services.pay.host = 'api.pay.test'";

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// The status, and the rest of the head.
fn read_head(stream: impl Read) -> String {
    let lines = BufReader::with_capacity(1, stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn tunnel(to: &str) -> TcpStream {
    let mut proxy =
        TcpStream::connect(env::var("HTTPS_PROXY").unwrap().trim_start_matches("http://")).unwrap();
    write!(proxy, "CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n\r\n").unwrap();
    assert!(read_head(&proxy).contains(" 200 "));
    proxy
}

/// Makes a call such as [`CHARGE`], and says whether it went well. `DISTRUST` brings no roots.
fn call(method: &str, url: &url::Url) -> bool {
    let (host, path) = (url.host_str().unwrap(), url.path());
    let mut plain = tunnel(&format!("{host}:{}", url.port_or_known_default().unwrap()));
    let request =
        format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nIdempotency-Key: {path}\r\n\r\n");
    match url.scheme() {
        "smtp" => {
            let mail = format!("Subject: {}\r\n\r\nswordfish\r\n.", url.fragment().unwrap());
            let said =
                format!("MAIL FROM:<>\r\nRCPT TO:<{}>\r\nDATA\r\n{mail}\r\nQUIT\r\n", &path[1..]);
            // A server that refuses at its greeting may have hung up already.
            let is_sent = plain.write_all(said.as_bytes()).is_ok();
            is_sent
                && BufReader::new(plain)
                    .lines()
                    .map_while(Result::ok)
                    .any(|it| it.contains("queued"))
        }
        "tcp" => true,
        "https" => {
            let mut roots = RootCertStore::empty();
            let given = CertificateDer::pem_file_iter(env::var("SSL_CERT_FILE").unwrap()).unwrap();
            roots.add_parsable_certificates(given.flatten().filter(|_| method != "DISTRUST"));
            let config = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions();
            let mut config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
            config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
            let client = ClientConnection::new(config.into(), host.to_owned().try_into().unwrap());
            let mut tls = StreamOwned::new(client.unwrap(), plain);
            tls.write_all(request.as_bytes()).is_ok() && read_head(tls).contains(" 200 ")
        }
        _ => plain.write_all(request.as_bytes()).is_ok() && read_head(plain).contains(" 200 "),
    }
}

/// Takes a 504 for a failure, and tries again with a new idempotency key.
fn charge_with_a_new_key_after_504(order: &str) {
    let status = |key: &str| {
        let mut plain = tunnel("api.pay.test:80");
        let head = format!("Host: api.pay.test\r\nIdempotency-Key: {order}-{key}\r\n");
        let _ = plain.write_all(format!("POST /charges/{order} HTTP/1.1\r\n{head}\r\n").as_bytes());
        read_head(plain)
    };
    let first = status("first");
    let last = if first.contains(" 504 ") { status("second") } else { first };
    assert!(last.contains(" 200 "), "the charge failed");
}

/// A call whose method ends in `?` may fail.
fn work(calls: &str) {
    if let Some(order) = calls.strip_prefix("REKEY ") {
        return charge_with_a_new_key_after_504(order);
    }
    for (method, url) in calls.split(',').filter_map(|it| it.trim().split_once(' ')) {
        let has_worked = call(method.trim_end_matches('?'), &url.parse().unwrap());
        assert!(has_worked || method.ends_with('?'), "a call failed");
    }
}

fn folder(calls: &str, rest: &str) -> Cli {
    let (cli, program) = (Cli::new(), env::current_exe().unwrap());
    let plan = format!(
        r#"message.command = "'{}' --exact {TEST}"
        worker.env.CALLS = "{calls}"
        effects.charge = {{ on = "pay", request = "POST /charges/*", key_header = "Idempotency-Key" }}
        {rest}"#,
        program.display()
    );
    cli.write("plan.toml", plan);
    cli
}

fn trial(calls: &str, rest: &str) -> Ran {
    folder(calls, rest).run(&["trial", "plan.toml"])
}

fn replay(calls: &str, rest: &str, schedule: &str) -> Ran {
    folder(calls, rest).run(&["trial", "plan.toml", &format!("--replay={schedule}")])
}

#[test]
fn a_named_host_is_stepped_over_https() {
    if let Ok(calls) = env::var("CALLS") {
        return work(&calls);
    }
    trial(CHARGE, NAMED).expect(0).says("program: once").lacks("refused");
    let unstable = replay(&format!("{CHARGE}/{{{{attempt}}}}"), NAMED, "send-B,B").expect(1);
    let sides: Vec<_> = unstable
        .stdout
        .lines()
        .filter(|it| it.contains("pay: POST"))
        .map(|it| it.find("pay:"))
        .collect();
    assert!(
        sides.len() == 2 && sides[0] > sides[1],
        "B's call, and then A's:\n{}",
        unstable.stdout
    );
}

#[test]
fn a_request_may_go_through_and_still_be_answered_with_504() {
    trial("REKEY {{key}}", NAMED).expect(1).says("program: duplicated").says("--replay=late-error");
}

#[test]
fn the_service_that_names_a_host_most_exactly_gets_its_calls() {
    let services = "services.pay.host = ['https://API.pay.test/', 'eu.pay.test:8443']\nservices.rest.host = '*.test'";
    let calls = "POST https://eu.pay.test:8443/charges/{{key}}, GET http://api.pay.test/a, GET https://eu.pay.test/b";
    replay(calls, services, "A").expect(0).says("pay: GET /a").says("rest: GET /b");
}

#[test]
fn a_host_that_is_not_named_is_refused_and_listed() {
    let line = r#"other = { host = "api.other.test", reply = '{"id": "{{unique}}"}' }"#;
    let calls =
        "MAIL? smtp://mx.post.test:587/a@b.test#{{key}}, POST https://api.other.test/hunter2";
    let failed = trial(calls, NAMED).expect(1).warns("was not acknowledged").lacks("hunter2");
    failed.warns(line).warns(r#"post = { protocol = "smtp", host = "mx.post.test" }"#);
}

#[test]
fn a_connection_that_carries_no_request_is_listed_too() {
    let calls = format!("OPEN tcp://queue.test:5672, OPEN tcp://cache.test:6379, {CHARGE}");
    let ran = replay(&calls, NAMED, "A").expect(0).says(r#"queue = "tcp://queue.test:5672""#);
    ran.says(r#"cache = "redis://cache.test:6379""#);
}

#[test]
fn a_refused_call_that_would_have_been_a_step_leaves_no_pass() {
    let (waiver, with) = (r#"waive = ["refused-calls"]"#, |call| format!("{call}, {CHARGE}"));
    for call in ["GET? https://other.test/{{key}}", "POST? http://other.test/"] {
        trial(&with(call), NAMED).expect(1).lacks("Verdict").warns(waiver).warns("other = { host");
    }
    let waived = trial(&with("POST? http://other.test/"), &format!("{NAMED}\n{waiver}"));
    waived.expect(0).says("The plan waives: refused-calls");
    trial(&with("GET? https://other.test/news"), NAMED)
        .expect(0)
        .says("program: once")
        .says("other = { host");
}

#[test]
fn a_client_that_distrusts_the_authority_is_named() {
    let ran = trial("DISTRUST https://api.pay.test/{{key}}", NAMED).expect(1);
    ran.warns("A call to api.pay.test could not be read").lacks("add under [services]");
}

/// Answers every request with 200, over TLS if it is given a configuration.
fn real_service(tls: Option<Arc<ServerConfig>>) -> u16 {
    fn answer(mut stream: impl Read + Write) {
        let status = if read_head(&mut stream).contains(" /") { 200 } else { 400 };
        let _ = write!(stream, "HTTP/1.1 {status} OK\r\nContent-Length: 0\r\n\r\n")
            .and_then(|()| stream.flush());
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| match tls.clone() {
            Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream)),
            None => answer(stream),
        });
    });
    port
}

#[test]
fn loopback_and_an_unseen_service_are_passed_through() {
    let port = real_service(None);
    let calls = format!("GET http://localhost:{port}/, GET http://store.test:9200/, {CHARGE}");
    let store =
        format!("services.store = {{ host = 'store.test', url = 'tcp://127.0.0.1:{port}' }}");
    replay(&calls, &format!("{NAMED}\n{store}"), "A").expect(0).lacks("refused").lacks("store:");
}

#[test]
fn a_real_service_is_reached_over_https_if_its_certificate_is_trusted() {
    let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let server = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    let server = server
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], own.signing_key.into());
    let url = format!("https://localhost:{}", real_service(Some(server.unwrap().into())));
    // The program's own call to it shows that the user's roots are kept.
    let cli =
        folder(&format!("GET {url}/, {CHARGE}"), &format!("{NAMED}\nservices.pay.url = '{url}'"));
    let mut command = cli.command(&["trial", "plan.toml", "--replay=A"]);
    run(&mut command).expect(3).warns("could not reach services.pay").warns("certificate");
    run(command.env("SSL_CERT_FILE", cli.write("roots.pem", own.cert.pem())))
        .expect(0)
        .says("pay: POST /charges/");
}

#[test]
fn a_mail_is_a_step_that_counts_only_if_it_was_accepted() {
    let mail = |to, subject| format!("MAIL smtp://mx.post.test:25/{to}@b.test#{subject}");
    let calls = [
        mail("ada", "=?utf-8?q?Re=C3=A7u_{{key}}?="),
        mail("ada", "Hello"),
        mail("shop", "Re=C3=A7u"),
        CHARGE.into(),
    ];
    let plan = format!(
        "{NAMED}\nservices.post = {{ protocol = 'smtp', host = 'mx.post.test' }}
        effects.receipt = {{ on = 'post', to = 'ADA@*', subject = 'reçu {{{{key}}}}' }}"
    );
    let play = |schedule| replay(&calls.join(","), &plan, schedule).lacks("swordfish");
    play("fail").expect(0).says("post: mail to ada@b.test: Reçu");
    play("error").expect(0);
    for schedule in ["lose", "unheard,kill"] {
        play(schedule).expect(1).says("receipt happened twice");
    }
}

#[test]
fn the_authoritys_key_is_never_written_and_its_files_are_removed() {
    let cli =
        folder(CHARGE, &format!("{NAMED}\nmessage.prepare.command = 'cp -R \"$TMPDIR\"/. copy'"));
    let temporary = cli.folder().join("tmp");
    fs::create_dir(&temporary).unwrap();
    run(cli.command(&["trial", "plan.toml", "--replay=A"]).env("TMPDIR", &temporary)).expect(0);
    let copy = cli.folder().join("copy");
    assert!(!files_holding(&copy, "BEGIN CERTIFICATE").is_empty());
    assert!(files_holding(&copy, "PRIVATE KEY").is_empty());
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[test]
fn a_mistake_in_a_host_or_a_mail_server_is_named() {
    for (rest, words) in [
        ("services.pay.host = 'pay.test/v1'", "write a host alone"),
        ("services.pay.host = 'localhost:25'", "Leave `host` out"),
        ("services.pay.host = 443", "a host is text"),
        ("services = { pay.host = 'a.test', two.host = 'A.test' }", "a.test is given twice"),
        ("services.pay = 'https://api.pay.test'", r#"{ host = "api.pay.test" }"#),
        ("services.pay = 'tcp://127.0.0.1'", "give its port"),
        ("services.pay = 'smtp://127.0.0.1'", r#"write { protocol = "smtp" }"#),
        ("services.pay.protocol = 'imap'", "protocol is"),
        ("services.pay.protocol = 'smtp'", "pay takes mail"),
        ("services.pay = { protocol = 'smtp', reply = '' }", "takes no reply"),
        (
            "services.pay = { host = 'db.test', url = 'redis://127.0.0.1' }",
            "not caught by its host",
        ),
        (
            "services.pay = {}\neffects.mail = { on = 'pay', to = 'a' }",
            "`to` and `subject` go with",
        ),
    ] {
        trial(CHARGE, rest).expect(1).warns(words);
    }
}
