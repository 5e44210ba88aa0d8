//! Live trials of real clients at their default hosts, and of mail. `.ci/install.d/hosts` installs
//! the clients. Each trial runs in a network namespace that has nothing but loopback.

use std::process::Command;

use crate::support::{Cli, Ran, binary, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SERVICES: &str = include_str!("../outside/hosts/services.toml");
/// Each provider's effect, as both `clients.py` and `clients.mjs` have it.
const PROVIDERS: &str = r#"
    charge = { on = "stripe", request = "POST /v1/charges", key_header = "Idempotency-Key" }
    job = { on = "aws", request = "POST /SendMessage" }
    invoice = { on = "s3", request = "PUT /{{key}}" }
    text = { on = "twilio", request = "POST /2010-04-01/Accounts/*/Messages.json" }
    email = { on = "sendgrid", request = "POST /v3/mail/send" }
    chat = { on = "slack", request = "POST /api/chat.postMessage" }
"#;

fn trial(cli: &Cli, plan: &str, options: &str) -> Ran {
    trial_after("", cli, plan, options)
}

/// `setup` is a script to run first, in the same namespace.
fn trial_after(setup: &str, cli: &Cli, plan: &str, options: &str) -> Ran {
    cli.write("plan.toml", plan);
    let script = format!(
        r#"ip link set lo up; {setup}
        PATH="$INSTALLED/bin:$PATH" "$0" trial plan.toml {options}"#
    );
    let mut command = Command::new("unshare");
    command.args(["--net", "--map-root-user", "sh", "-c", &script]).arg(binary().get_program());
    command.env("INSTALLED", format!("{ROOT}/target/outside/hosts"));
    command.env("CLIENTS", format!("{ROOT}/tests/outside/hosts"));
    // The user's own settings must not lead a client round the trial.
    command.env("https_proxy", "http://127.0.0.1:9").env("NO_PROXY", "*");
    // Some of these clients take seconds to compile.
    command
        .env_remove("PYTHONDONTWRITEBYTECODE")
        .env("PYTHONPYCACHEPREFIX", cli.folder().join("compiled"));
    run(command.current_dir(cli.folder())).lacks("hunter2")
}

/// Each of `paths` at api.shop.test, and each of the `mailboxes`, must get one call in a delivery.
fn assert_caught(command: &str, effects: &str, paths: &str, mailboxes: &str) {
    let requests =
        paths.split(' ').map(|it| format!("{it} = {{ on = 'shop', request = 'POST /{it}/*' }}\n"));
    let mails =
        mailboxes.split(' ').map(|it| format!("to-{it} = {{ on = 'post', to = '{it}@*' }}\n"));
    let more: String = requests.chain(mails).collect();
    let plan =
        format!("{SERVICES}[message]\ncommand = '''{command}'''\n[effects]\n{effects}\n{more}");
    trial(&Cli::new(), &plan, "--replay=A").expect(0).says("program: once").lacks("refused");
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn pythons_clients_are_caught() {
    assert_caught(
        r#"python "$CLIENTS/clients.py" {{key}} && PYTHONPATH=. python "$CLIENTS/with_gevent.py" {{key}}"#,
        &format!("{PROVIDERS}notice = {{ on = 'aws', request = 'POST /Publish' }}"),
        "requests plain httpx urllib aiohttp-asyncio httpx-asyncio aiohttp-uvloop httpx-uvloop gevent",
        "asyncio uvloop smtps",
    );
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn nodes_clients_are_caught() {
    let command = r#"NODE_OPTIONS=--no-warnings node "$CLIENTS/clients.mjs" {{key}}"#;
    assert_caught(command, PROVIDERS, "fetch plain own-roots", "587 465");
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn curl_go_ruby_php_and_java_are_caught() {
    assert_caught(
        r#"set -e; curl -fsS --http2 -d "" https://api.shop.test/curl/{{key}}; go_client {{key}}
        ruby "$CLIENTS/client.rb" {{key}}; php "$CLIENTS/client.php" {{key}}; java -cp "$INSTALLED" Client {{key}}"#,
        "",
        "curl go ruby ruby-own-roots php java java-socket",
        "ruby",
    );
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn the_programs_own_preloads_still_run() {
    let cli = Cli::new();
    cli.write("sitecustomize.py", "mine = 'python'");
    cli.write("mine.cjs", "globalThis.mine = 'node'");
    let plan = r#"
        worker.env = { PYTHONPATH = ".", NODE_OPTIONS = "--require ./mine.cjs" }
        services.shop.host = "api.shop.test"
        message.command = """set -e
            python -c "import http.client as h, sys; c = h.HTTPSConnection('api.shop.test')
c.request('POST', '/' + sys.modules['sitecustomize'].mine, '{{key}}'); c.getresponse()"
            node -e "fetch('https://api.shop.test/' + mine, { method: 'POST', body: '{{key}}' })" """
        effects.python = { on = "shop", request = "POST /python" }
        effects.node = { on = "shop", request = "POST /node" }"#;
    trial(&cli, plan, "--replay=A").expect(0);
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn the_lines_that_a_refusal_prints_catch_the_calls() {
    let cli = Cli::new();
    cli.write(
        "pay.py",
        "import smtplib, stripe, sys\n\
         try: smtplib.SMTP('smtp.mailgun.org', 587).sendmail('a@b.test', 'c@d.test', 'Hello')\n\
         finally: stripe.StripeClient('sk_test_none').v1.charges.create({'description': sys.argv[1]})",
    );
    let plan = "message.command = 'python pay.py {{key}}'\n\
                effects.charge = { on = 'stripe', request = 'POST /v1/charges' }\n[services]\n";
    let refused =
        trial(&cli, &format!("{plan}stripe = {{}}"), "").expect(1).warns("was not acknowledged");
    let lines =
        refused.stderr.split_once("add under [services]:").unwrap().1.replace("stripe2", "stripe");
    let named = trial(&cli, &format!("{plan}{lines}"), "--replay=A").expect(0);
    named.says("mailgun: mail to c@d.test").lacks("refused");
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn a_real_service_on_another_machine_is_passed_through_only_if_that_is_allowed() {
    let cli = Cli::new();
    cli.write(
        "ledger.php",
        "<?php file_put_contents('entries', $_SERVER['REQUEST_URI'] . PHP_EOL, FILE_APPEND);",
    );
    let plan = r#"services.ledger = "http://192.0.2.1:8000"
        message.command = "curl -fsS -d '' http://192.0.2.1:8000/{{key}}"
        effects.entry.command = "cat entries | grep {{key}} | wc -l""#;
    // To the trial, this address of the namespace's own loopback is another machine's.
    let server = r#"ip address add 192.0.2.1 dev lo; touch entries
        php -S 192.0.2.1:8000 ledger.php >/dev/null 2>&1 & trap "kill $!" EXIT
        curl -s --retry 30 --retry-connrefused --retry-delay 1 http://192.0.2.1:8000"#;
    trial_after(server, &cli, plan, "--replay=A").expect(1).warns("add --allow-remote");
    let allowed = trial_after(server, &cli, plan, "--replay=A --allow-remote");
    allowed.expect(0).says("ledger: POST /{{key}} (200)");
}

fn mail_trial(run: &str, handler: &str, promise: &str, port: &str) -> Ran {
    let host = if port == "587" { "smtp.sendgrid.net" } else { "{{post.host}}" };
    let plan = format!(
        r#"worker.run = '{run} {{{{port}}}}'
        worker.env = {{ MAIL_HOST = "{host}", MAIL_PORT = "{port}" }}
        services.post = {{ protocol = "smtp", host = "smtp.sendgrid.net" }}
        message.request = "POST /{handler}/{{{{key}}}}"
        effects.receipt = {{ on = "post", subject = "reçu n° {{{{key}}}}", promise = "{promise}" }}"#
    );
    trial(&Cli::new(), &plan, "").lacks("swordfish")
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn handlers_on_smtplib() {
    let run = r#"python "$CLIENTS/mailer.py""#;
    mail_trial(run, "sound", "at-least-once", "587").expect(0).says("program: as-promised");
    let faulty = mail_trial(run, "faulty", "at-least-once", "{{post.port}}").expect(1);
    faulty.says("program: lost").says("post: mail to ada@shop.test");
}

#[test]
#[ignore = "needs what .ci/install.d/hosts installs"]
fn handlers_on_nodemailer() {
    let run = r#"node "$CLIENTS/mailer.mjs""#;
    mail_trial(run, "sound", "at-most-once", "{{post.port}}")
        .expect(0)
        .says("program: as-promised");
    mail_trial(run, "faulty", "at-most-once", "587")
        .expect(1)
        .says("program: duplicated")
        .says("check-then-act");
}
