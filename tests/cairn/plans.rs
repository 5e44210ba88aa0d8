//! `cairn trial PLAN.toml` from the user's side: mistakes, reports, and what is left afterwards.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::doors::mcp::{Mcp, Piped};
use crate::support::{Agent, Cli, Server, eventually, run};

const FAULTY: &str = include_str!("../../examples/live/checkout/faulty.toml");
const SHOP: &str = include_str!("../../examples/live/checkout/shop.py");

/// A folder with the checkout example, whose plan has had `from` replaced.
fn checkout(from: &str, to: &str) -> Cli {
    assert!(FAULTY.contains(from), "{from}");
    let cli = Cli::new();
    cli.write("shop.py", SHOP.replace("tempfile.gettempdir()", "'.'"));
    cli.write("plan.toml", FAULTY.replacen(from, to, 1));
    cli
}

#[test]
fn a_mistake_in_a_plan_is_named_before_anything_runs() {
    let stand_in = r#"{ reply = '{"id": "ch_{{unique}}"}' }"#;
    for (from, to, words) in [
        ("key_header", "keyheader", "line 15: unknown field `keyheader`"),
        ("{ reply", "{ replay", "unknown field `replay`"),
        (
            "{{payments}}",
            "{{payment}}",
            "worker.env.PAYMENTS_URL: {{payment}} has no value here. The nearest is {{payments}}",
        ),
        ("{{payments}}", "{{env.CAIRN_UNSET}}", "environment variable CAIRN_UNSET: set it"),
        (" {{port}}", " 8000", "listens on {{port}}"),
        ("on = \"payments\"", "on = \"stripe\"", "[services] has no stripe. It has: payments"),
        ("{{key}}", "{key}", "every message would be the same"),
        ("[message]", "[message]\nsign = 'hunter2'", "line 9: write a table here"),
        ("POST /faulty", "POST faulty", "message.request: write a method and a path"),
        ("request = \"POST /v1/charges\"", "", "say how to count it"),
        (stand_in, "'postgres://ada:hunter2@db.invalid/shop'", "add --allow-remote"),
        (stand_in, "'mongodb://ada:hunter2@127.0.0.1/shop'", "counted with a command"),
        (stand_in, "'redis://:hunter2@127.0.0.1", "line 6"),
        (
            "[worker]",
            "waive = ['handover']\n[worker]",
            "no handover to waive. There are: effects.charge,",
        ),
        (
            "[message]",
            "[consumer]\nrun = 'work {{key}}'\n[message]",
            "consumer.run: {{key}} has no value",
        ),
        ("[effects", "[message.twin]\n[effects", "message.twin: it is the same as [message]"),
        (
            "[effects",
            "[message.later]\nbody = 'refund'\n[effects",
            "message.later: it is about the same",
        ),
        (
            "[effects",
            "[message.twin]\nrequest = 'GET /{{kee}}'\n[effects",
            "message.twin.request: {{kee}}",
        ),
        ("[message]", "[time]\nlease = 1\n[message]", "time.lease: write a length with its unit"),
        (
            "[message]",
            "[effects.row]\ncommand = 'wc -l rows'\n[message]",
            "count only what belongs to {{key}}",
        ),
    ] {
        let cli = checkout(from, to);
        cli.run(&["trial", "plan.toml"])
            .expect(1)
            .warns("plan.toml: ")
            .warns(words)
            .lacks("hunter2");
    }
}

#[test]
fn init_writes_a_plan_that_reads_and_overwrites_nothing() {
    let cli = Cli::new();
    cli.run(&["trial", "--init"]).expect(0).says("cairn trial plan.toml");
    let plan = fs::read_to_string(cli.folder().join("plan.toml")).unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let edited = plan.replace("127.0.0.1:5432", &listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    // As Notepad would save it.
    cli.write("plan.toml", format!("\u{feff}{}", edited.replace('\n', "\r\n")));
    cli.run(&["trial", "--init"]).expect(1).warns("was left as it is");
    cli.run(&["trial", "plan.toml"]).expect(3).warns("could not reach services.db");
    cli.run(&["trial", "."]).expect(1).warns("name it yourself");
}

#[test]
fn init_also_writes_a_consumers_plan() {
    let cli = Cli::new();
    cli.run(&["trial", "--init"]).expect(0).says("--init --consumer");
    cli.run(&["trial", "--init", "--consumer", "jobs.toml"]).expect(0);
    let plan = fs::read_to_string(cli.folder().join("jobs.toml")).unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    cli.write(
        "jobs.toml",
        plan.replace("127.0.0.1:6379", &listener.local_addr().unwrap().to_string()),
    );
    std::thread::spawn(move || listener.incoming().for_each(drop));
    cli.run(&["trial", "jobs.toml"]).expect(3).warns("could not reach services.queue");
}

#[test]
fn a_worker_that_exits_is_quoted_without_its_secrets() {
    let says =
        r#"run = "echo no table for $API_TOKEN at postgres://ada:hunter2@h; exit 3 # {{port}}""#;
    let cli = checkout(r#"run = "python3 shop.py {{port}}""#, says);
    let ran = run(cli.command(&["trial", "plan.toml"]).env("API_TOKEN", "t0ps3cret")).expect(1);
    let ran =
        ran.warns("worker.run exits with 3 before it listened").warns("| no table for [hidden]");
    ran.lacks("t0ps3cret").lacks("hunter2");
}

#[test]
#[ignore = "needs python3"]
fn a_first_delivery_that_goes_wrong_gets_no_verdict() {
    for (from, to, words) in [
        ("POST /faulty", "PUT /faulty", "the worker answers 501"),
        (r#""order""#, r#""id""#, "KeyError: 'order'"),
        ("POST /v1/charges", "POST /v2/charges", "payments: POST /v1/charges"),
    ] {
        checkout(from, to).run(&["trial", "plan.toml"]).expect(1).warns(words).lacks("Verdict");
    }
}

#[test]
#[ignore = "needs python3"]
fn the_manual_shows_what_is_printed() {
    let (cli, manual) = (checkout("", ""), include_str!("../../docs/live-trials.md"));
    let printed = cli.run(&["trial", "plan.toml"]).expect(1).warns("playing race and crash").stdout;
    assert!(
        manual.contains(&printed.replace("plan.toml", "examples/live/checkout/faulty.toml")),
        "{printed}"
    );
    assert!(manual.contains(FAULTY));

    let replay = printed.split_whitespace().last().unwrap();
    let again = cli.run(&["trial", "plan.toml", replay]).expect(1);
    again
        .says("!! charge happens a second time")
        .says("Worker B printed:")
        .says("POST /faulty HTTP/1.1");
    checkout("/faulty", "/mended")
        .run(&["trial", "plan.toml", replay])
        .expect(0)
        .says("(200, as a");
}

#[test]
#[ignore = "needs python3"]
fn a_failure_becomes_a_page_a_test_report_and_a_lesson() {
    let (server, cli) = (Server::start(), checkout("[effects.charge]", "[effects.'<b>charge']"));
    let key = cli.key_file(&Agent::declared("ada", &server));
    let files = ["--html", "report.html", "--junit", "junit.xml", "--postmortem", "draft.md"];
    run(cli.command(&["trial", "plan.toml"]).args(files)).expect(1).says("cairn serve --demo");
    let read = |file| fs::read_to_string(cli.folder().join(file)).unwrap();
    let page = read("report.html");
    assert!(page.contains("Here &lt;b&gt;charge happens a second time") && !page.contains("<b>"));
    let failures = "import xml.dom.minidom as x; print(len(x.parse('junit.xml').getElementsByTagName('failure')))";
    run(Command::new("python3").args(["-c", failures]).current_dir(cli.folder()))
        .expect(0)
        .says("4");

    cli.run(&["publish", "draft.md", "--drafts", "--server", &server.url, "--key", &key]).expect(0);
    assert_eq!(server.titles("cause=unstable-key&outcome=duplicate").len(), 1);
    run(cli.command(&["trial", "plan.toml"]).args(files)).expect(2).warns("may hold your edits");
    let report =
        cli.run(&["trial", "plan.toml", "--json", "--server", &server.url]).expect(1).json();
    assert!(report["lessons"][0]["address"].as_str().unwrap().starts_with(&server.url), "{report}");
}

#[test]
#[ignore = "needs python3"]
fn an_agent_mends_a_handler_until_it_passes() {
    let cli = checkout("", "");
    let mut mcp = Piped::start(cli.command(&["mcp", "--plan", "plan.toml"]));
    mcp.refuses("trial_plan", json!({"plan": "other.toml"}), "unknown field");
    assert_eq!(mcp.call("trial_plan", json!({}))["cause"], "unstable-key");

    cli.write("plan.toml", "This is not read again.");
    let shop = fs::read_to_string(cli.folder().join("shop.py")).unwrap();
    cli.write("shop.py", shop.replace("str(uuid.uuid4())", "order"));
    assert_eq!(mcp.call("trial_plan", json!({}))["verdict"], "once");
}

#[test]
#[ignore = "needs python3"]
fn each_signature_is_one_that_its_receiver_would_accept() {
    let check = r#"
import base64, hmac
def mac(key, text): return hmac.digest(key, text, "sha256")
def verify(h, body):
    secret = b"whsec_c2VjcmV0"
    if h["Stripe-Signature"]:
        t, v1 = (part.split("=")[1] for part in h["Stripe-Signature"].split(","))
        assert v1 == mac(secret, t.encode() + b"." + body).hex()
    elif h["X-Hub-Signature-256"]:
        assert h["X-Hub-Signature-256"] == "sha256=" + mac(secret, body).hex()
    elif h["X-Shopify-Hmac-Sha256"]:
        assert base64.b64decode(h["X-Shopify-Hmac-Sha256"]) == mac(secret, body)
    else:
        signed = f"{h['webhook-id']}.{h['webhook-timestamp']}.".encode() + body
        assert h["webhook-signature"] == "v1," + base64.b64encode(mac(b"secret", signed)).decode()
    print("signed", [value for name, value in h.items() if "sig" in name or "hmac" in name])
    return body
class Shop("#;
    for scheme in ["stripe", "github", "shopify", "standard-webhooks"] {
        let cli = checkout(
            "[message]",
            &format!("[message]\nsign = {{ scheme = '{scheme}', secret = 'whsec_c2VjcmV0' }}"),
        );
        let read = r#"self.rfile.read(int(self.headers["Content-Length"]))"#;
        let shop = fs::read_to_string(cli.folder().join("shop.py")).unwrap();
        cli.write(
            "shop.py",
            shop.replace("class Shop(", check)
                .replace(read, &format!("verify(self.headers, {read})")),
        );
        cli.run(&["trial", "plan.toml", "--replay=A"]).expect(0).says("signed ['[hidden]']");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_real_service_a_sender_and_a_store_that_cannot_be_seen() {
    // The commons is the real service: any path that it serves will do for an effect.
    let (server, cli) = (Server::start(), Cli::new());
    let handler = r#"
import os, sqlite3, sys
from http.server import *
from urllib.request import urlopen
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        db = sqlite3.connect("seen.db", timeout=60)
        try:
            with db:
                if db.execute("INSERT OR IGNORE INTO seen VALUES (?)", [self.path[1:]]).rowcount:
                    assert b"cairn/" in urlopen(os.environ["LOG"] + "/log/key").read()
        finally:
            db.close()
        self.send_response(204)
        self.end_headers()
sqlite3.connect("seen.db").execute("CREATE TABLE IF NOT EXISTS seen (k PRIMARY KEY)")
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;
    let plan = r#"
worker = { run = "python3 handler.py {{port}}", env = { LOG = "{{log.url}}" } }
services.log = "SERVER"
message.command = """python3 -c 'import urllib.request as u; u.urlopen("http://127.0.0.1:{{port}}/{{number}}")'"""
effects.look = { on = "log", request = "GET /log/*", promise = "at-least-once" }
effects.row.command = """python3 -c 'import sqlite3; print(*sqlite3.connect("seen.db").execute("SELECT count(*) FROM seen WHERE k = ?", ["{{number}}"]).fetchone())'"""
"#;
    cli.write("handler.py", handler);
    cli.write("plan.toml", plan.replace("SERVER", &server.url));
    let line = r#"waive = ["effects.row"]"#;
    cli.run(&["trial", "plan.toml"])
        .expect(1)
        .warns("No step wrote row")
        .warns(line)
        .lacks("Verdict");
    cli.write("plan.toml", line.to_owned() + &plan.replace("SERVER", &server.url));
    let ran = cli.run(&["trial", "plan.toml"]).expect(0).says("as-promised");
    ran.says("The plan waives: effects.row").says("seconds of silence");
}

#[test]
#[ignore = "needs python3"]
fn a_trial_that_runs_out_of_time_passes_nothing() {
    let cli = checkout("[message]", "[time]\nlimit = '1ms'\n[message]");
    cli.run(&["trial", "plan.toml"]).expect(1).warns("raise time.limit").lacks("Verdict");
}

#[test]
fn no_process_outlives_the_trial_however_it_ends() {
    for signal in ["INT", "KILL"] {
        // Only the worker's child writes to the file, for as long as it lives.
        let beats = r#"run = "(while :; do echo {{port}} >> beats; sleep 0.05; done) & wait""#;
        let cli = checkout(r#"run = "python3 shop.py {{port}}""#, beats);
        let mut trial = cli.command(&["trial", "plan.toml"]).stderr(Stdio::null()).spawn().unwrap();
        let beats = cli.folder().join("beats");
        eventually("the worker runs", || beats.exists());
        run(Command::new("sh").args(["-c", &format!("kill -{signal} {}", trial.id())])).expect(0);
        assert!(!trial.wait().unwrap().success());
        eventually("the beats stop", || {
            let _ = fs::remove_file(&beats);
            std::thread::sleep(std::time::Duration::from_millis(500));
            !beats.exists()
        });
    }
}
