//! Live trials of real processes that need nothing but Rust. The worker is this test program, started
//! again to run one test, which then serves instead of testing.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::support::{Cli, Ran, run};

pub const TEST: &str = "rust_worker::real_schedules_find_each_fault";

/// The status of one request to the stand-in, or 0 if the connection dropped.
fn post(path: &str, key: &str) -> u16 {
    let mut provider = TcpStream::connect(env::var("PAYMENTS").unwrap()).unwrap();
    let head = format!("POST {path} HTTP/1.1\r\nHost: x\r\nIdempotency-Key: {key}\r\n\r\n");
    let mut status = String::new();
    let _ = provider
        .write_all(head.as_bytes())
        .and_then(|()| BufReader::new(provider).read_line(&mut status));
    status.split(' ').nth(1).map_or(0, |code| code.parse().unwrap())
}

fn charge(order: &str, key: &str) -> u16 {
    post(&format!("/charges/{order}"), key)
}

fn handle(handler: &str, order: &str) -> u16 {
    let or_retry = |status| if status == 200 { 200 } else { 500 };
    match handler {
        "keyed" => or_retry(charge(order, order)),
        "new-key" => or_retry(charge(order, &fastrand::u64(..).to_string())),
        // Its client hides one failure of any kind, and it swallows the third.
        "swallows" => {
            (0..3).map(|_| charge(order, order)).find(|status| *status == 200).unwrap_or(200)
        }
        // Only a process that really dies leaves its claim behind.
        "claims" if Path::new(&format!("{order}.done")).exists() => 200,
        "claims" if fs::create_dir(order).is_err() => 409,
        "claims" if charge(order, order) == 200 => {
            fs::rename(order, format!("{order}.done")).map(|()| 200).unwrap()
        }
        "claims" => fs::remove_dir(order).map(|()| 500).unwrap(),
        // Every other delivery looks the order up first.
        "varies" => {
            if fs::create_dir("odd").is_ok() {
                post(&format!("/look-ups/{order}"), &format!("look-up-{order}"));
            } else {
                fs::remove_dir("odd").unwrap();
            }
            or_retry(charge(order, order))
        }
        "hangs-after-errors" if charge(order, order) != 200 => loop {
            std::thread::park();
        },
        _ => 200,
    }
}

/// Serves from a process group of its own, as a program started by `timeout` does.
fn serve(port: &str) {
    if env::var_os("IS_CHILD").is_none() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", TEST]).env("IS_CHILD", "1").process_group(0).status().unwrap();
        return;
    }
    for mut sender in TcpListener::bind(format!("127.0.0.1:{port}")).unwrap().incoming().flatten() {
        let head: Vec<_> = BufReader::new(&sender)
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty())
            .collect();
        if let Some([_, handler, order, ..]) =
            head.first().map(|it| it.split([' ', '/']).skip(1).collect::<Vec<_>>()).as_deref()
        {
            let _ = write!(
                sender,
                "HTTP/1.1 {} X\r\nContent-Length: 0\r\n\r\n",
                handle(handler, order)
            );
        }
    }
}

fn folder(handler: &str, top: &str) -> Cli {
    let (cli, program) = (Cli::new(), env::current_exe().unwrap());
    let plan = format!(
        r#"{top}
        worker.run = "'{}' --exact {TEST}"
        worker.env = {{ WORKER_PORT = "{{{{port}}}}", PAYMENTS = "{{{{payments}}}}" }}
        services.payments = {{ reply = "{{}}" }}
        message.request = "GET /{handler}/{{{{key}}}}"
        effects.charge = {{ on = "payments", request = "POST /charges/{{{{key}}}}", key_header = "Idempotency-Key" }}"#,
        program.display()
    );
    cli.write("plan.toml", plan);
    cli
}

fn trial(handler: &str, top: &str) -> Ran {
    folder(handler, top).run(&["trial", "plan.toml"])
}

#[test]
fn real_schedules_find_each_fault() {
    if let Ok(port) = env::var("WORKER_PORT") {
        return serve(&port);
    }
    trial("keyed", "")
        .expect(0)
        .says("Verdict on the running program: once")
        .warns("schedule 1 of about");
    trial("new-key", "").expect(1).says("The cause is unstable-key");
    trial("swallows", "").expect(1).says("program: lost").says("--replay=always-");
    trial("claims", "").expect(1).says("program: stuck").says("--replay=kill");
}

#[test]
fn an_interrupted_trial_prints_the_scenarios_that_finished() {
    let cli = folder("hangs-after-errors", "");
    let mut trial = cli.command(&["trial", "plan.toml"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(trial.stderr.take().unwrap()).lines().map(Result::unwrap);
    said.find(|line| line.contains("playing race")).unwrap();
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", trial.id())])).expect(0);
    let rest = said.collect::<Vec<_>>().join("\n");
    assert_eq!(trial.wait().unwrap().code(), Some(1));
    assert!(rest.contains("These had finished:\n  repeat           once"), "{rest}");
}

#[test]
fn steps_that_vary_get_no_verdict_until_they_are_waived_or_ignored() {
    let line = r#"waive = ["varying-steps"]"#;
    trial("varies", "")
        .expect(1)
        .lacks("Verdict")
        .warns("payments: POST /look-ups/{{key}}")
        .warns(line);
    trial("varies", line).expect(0).says("as-promised").says("The plan waives: varying-steps");
    trial("varies", "ignore = ['look-ups']")
        .expect(0)
        .says("as-promised")
        .says("the writes under `ignore`");
}
