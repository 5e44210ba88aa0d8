//! Live trials of real handlers and consumers, on real drivers, queues and services.
//! `.ci/install.d/live` and `.ci/install.d/queues` install those.

use std::process::Command;

use serde_json::Value;

use crate::support::{Cli, Ran, binary, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TRIAL: &str = r#""$0" trial --json plan.toml"#;

/// Runs a script with a PostgreSQL and a Redis of its own. In it, `$0` is the binary.
pub fn on_empty_services(script: &str, cli: &Cli, variables: &[(&str, &str)]) -> Ran {
    let mut command = Command::new(format!("{ROOT}/.ci/with-services"));
    let cairn = binary();
    for (name, _) in cairn.get_envs() {
        command.env_remove(name);
    }
    command.args(["sh", "-c", script]).arg(cairn.get_program());
    command.env("HANDLERS", format!("{ROOT}/tests/outside/live")).envs(variables.iter().copied());
    let ran = run(command.current_dir(cli.folder())).lacks("hunter2");
    // Shown if the test fails.
    eprintln!("{}", ran.stderr);
    ran
}

/// The same, with the handlers' tables.
fn with_services(script: &str, cli: &Cli, variables: &[(&str, &str)]) -> Ran {
    let tables = r#"psql -q "$DATABASE_URL" -f "$HANDLERS/tables.sql""#;
    on_empty_services(&format!("{tables} && {script}"), cli, variables)
}

fn cases() -> toml::Table {
    include_str!("../outside/live/cases.toml").parse().unwrap()
}

fn text<'a>(case: &'a toml::Value, key: &str) -> Option<&'a str> {
    case.get(key)?.as_str()
}

/// Writes a case's plan, and runs `script`.
fn try_case(driver: &str, handler: &str, script: &str) -> Ran {
    let (all, cli) = (cases(), Cli::new());
    let case = &all["cases"][driver][handler];
    let parts = text(case, "parts").unwrap().split(' ');
    let parts: String = parts.map(|part| text(&all["parts"], part).unwrap()).collect();
    let common =
        all["common"].as_str().unwrap().replace("HANDLER", text(case, "route").unwrap_or(handler));
    cli.write("plan.toml", format!("{}{common}{parts}", text(case, "top").unwrap_or_default()));

    let own = case.get("env").into_iter().flat_map(|env| env.as_table().unwrap());
    let mut variables: Vec<_> =
        own.map(|(name, value)| (name.as_str(), value.as_str().unwrap())).collect();
    variables.push(("RUN", text(&all["run"], driver).unwrap()));
    if !parts.contains("ledger") {
        return with_services(script, &cli, &variables);
    }
    let port = crate::support::free_port();
    let ledger = format!(
        r#"{{ python3 "$HANDLERS/ledger.py" {port} >/dev/null 2>&1 & }} && trap "kill $!" EXIT
        export LEDGER_URL=http://127.0.0.1:{port}
        curl --silent --output /dev/null --retry 30 --retry-connrefused --retry-delay 1 "$LEDGER_URL"
        {script}"#
    );
    with_services(&ledger, &cli, &variables)
}

/// The verdict, the first scenario that fails, and the cause. Only a pass may exit with 0.
fn findings(ran: Ran) -> [Option<String>; 3] {
    if ran.stdout.is_empty() {
        ran.expect(1);
        return [Some("none".into()), None, None];
    }
    let report = ran.json();
    ran.expect(i32::from(!["once", "as-promised"].contains(&report["verdict"].as_str().unwrap())));
    eprintln!("{report:#}");
    let first = report["scenarios"].as_array().unwrap().iter().find(|it| it["failures"] != 0);
    let first = first.map_or(&Value::Null, |scenario| &scenario["name"]);
    [&report["verdict"], first, &report["cause"]["word"]].map(|it| it.as_str().map(String::from))
}

/// Tries those of a driver's handlers whose verdict is wanted.
fn assert_verdicts(driver: &str, is_wanted: fn(&str) -> bool) {
    let all = cases();
    let own = all["cases"][driver].as_table().unwrap().iter();
    let wanted: Vec<_> =
        own.filter(|(_, case)| is_wanted(text(case, "verdict").unwrap())).collect();
    assert!(!wanted.is_empty());
    for (handler, case) in wanted {
        let ran = try_case(driver, handler, TRIAL).warns(text(case, "says").unwrap_or_default());
        for (key, found) in ["verdict", "first", "cause"].into_iter().zip(findings(ran)) {
            if let Some(expected) = text(case, key) {
                assert_eq!(found.as_deref(), Some(expected), "{key} of {driver} {handler}");
            }
        }
    }
}

macro_rules! verdicts {
    ($($test:ident: $driver:literal, $is_wanted:expr;)+) => {$(
        #[test]
        #[ignore = "needs what .ci/install.d/live installs"]
        fn $test() {
            assert_verdicts($driver, $is_wanted);
        }
    )+};
}

verdicts! {
    sound_handlers_on_psycopg_and_redis_py: "psycopg", |it| matches!(it, "once" | "as-promised");
    duplicating_handlers_on_psycopg_and_redis_py: "psycopg", |it| it == "duplicated";
    losing_handlers_on_psycopg_and_redis_py: "psycopg", |it| matches!(it, "lost" | "stuck");
    handlers_on_asyncpg_beside_a_poller: "asyncpg", |_| true;
    handlers_on_django: "django", |_| true;
    handlers_on_node_postgres_and_ioredis: "node", |_| true;
    handlers_in_go: "go", |_| true;
    handlers_whose_statements_commit_by_themselves: "autocommit", |_| true;
    handlers_with_background_work: "background", |_| true;
    handlers_on_stripes_client: "stripe", |_| true;
    handlers_with_a_real_service_or_an_unseen_store: "stdlib", |_| true;
    a_handler_in_a_process_group_of_its_own: "timeout", |_| true;
    handlers_on_a_redis_connection_that_has_subscribed: "node-redis", |_| true;
    handlers_of_two_messages: "two-messages", |_| true;
    python_handlers_after_public_reports: "reported-python", |_| true;
    node_handlers_after_public_reports: "reported-node", |_| true;
}

/// The benchmark tries both designs on every queue. These are the share that CI has time for.
macro_rules! consumers {
    ($($test:ident: $queue:literal, $variants:expr;)+) => {$(
        #[test]
        #[ignore = "needs what .ci/install.d/queues installs"]
        fn $test() {
            $variants.into_iter().for_each(|variant| assert_consumer($queue, variant));
        }
    )+};
}

consumers! {
    two_relays_on_an_outbox: "outbox", ["faulty", "sound"];
    a_job_that_runs_once_and_exits: "cron", ["faulty", "sound"];
    consumers_of_a_redis_stream: "streams", ["faulty", "sound"];
    a_consumer_in_ruby: "sidekiq", ["faulty"];
    a_consumer_on_postgresql: "graphile-worker", ["faulty"];
}

fn assert_consumer(queue: &str, variant: &str) {
    let all: toml::Table = include_str!("../outside/queues/cases.toml").parse().unwrap();
    let setup = text(&all[queue], "setup").unwrap_or("true");
    let script = format!(
        r#"cd '{ROOT}/tests/outside/queues' && ({setup}) >&2 && "$0" trial --json {queue}.toml"#
    );
    let [verdict, ..] = findings(on_empty_services(&script, &Cli::new(), &[("VARIANT", variant)]));
    assert_eq!(verdict.as_deref(), text(&all[queue], variant), "{queue} {variant}");
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn a_report_hides_the_literals_that_an_orm_writes_into_its_sql() {
    let script = r#""$0" trial plan.toml --replay=A --html page.html; cat page.html"#;
    let ran = try_case("django", "get_or_create", script).says("shipments").says("= ?");
    // The key is this handler's only literal.
    ran.lacks("{{key}}");
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn suggested_effects_can_be_pasted_and_a_count_that_cannot_fail_is_pointed_out() {
    let script = r#"
        "$0" trial plan.toml 2>/dev/null
        sed -i '/^.effects/,$d' plan.toml
        "$0" trial plan.toml 2>said; echo "exit $?"; cat said
        sed -n '/^$/,$p' said >> plan.toml
        "$0" trial plan.toml"#;
    let ran = try_case("two-messages", "logs_and_charges", script).expect(1).says("exit 1");
    let grew = "If not, that is the bug.\n[effects.audit]\non = \"db\"\ncount = \"SELECT count(*) FROM audit";
    ran.says("Warning: No effect counts these writes")
        .says("A unique constraint holds event to one")
        .says("repeated: db: INSERT audit; db: INSERT shipments; db: UPDATE settings")
        .says(grew)
        .says("but no duplicate.\n[effects.inbox]")
        .says("WHERE id = 'event:{{key}}'")
        .says("\n\n[effects.shipments]")
        .says("request = \"POST /charges\"\nkey_header = \"Idempotency-Key\"")
        .says("#   db: UPDATE settings")
        .says("#   payments: POST /charges")
        .says("audit happened twice, charges happened once, inbox happened once");
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn a_suggested_count_asks_each_column_that_holds_the_key_and_shows_no_secret() {
    let script = r#"export API_TOKEN=hunter2-token
        sed -i '/^.effects/,$d; s/logs_and_charges/books_a_renewal/' plan.toml
        "$0" trial plan.toml 2>&1 | sed -n '/^$/,$p' | tee -a plan.toml
        "$0" trial plan.toml --replay=A1,send-B,B"#;
    try_case("two-messages", "logs_and_charges", script)
        .says("WHERE order_id = '{{key}}' OR note LIKE '%{{key}}%'")
        .says("bookings happened twice");
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn time_passes_only_in_what_the_trial_has_stored() {
    let (cli, plan) = (
        Cli::new(),
        r#"
        services = { db = "{{env.DATABASE_URL}}", cache = "{{env.REDIS_URL}}" }
        worker.env = { DB = "{{db.url}}", CACHE = "{{cache.url}}" }
        message.command = """psql -q "$DB" -c "UPDATE users SET seen = now()" &&
            redis-cli --no-auth-warning -u "$(echo "$CACHE" | sed 's|//:|//default:|')" eval "
                redis.call('SET', 'new', 1, 'EX', 9000)
                redis.call('ZADD', 'due', redis.call('TIME')[1], 'new')" 0 &&
            psql -q "$DB" -c "INSERT INTO inbox VALUES ('{{key}}') ON CONFLICT DO NOTHING" """
        effects.row = { on = "db", count = "SELECT count(*) FROM inbox WHERE id = '{{key}}'" }"#,
    );
    cli.write("plan.toml", plan);
    let script = r#"
        cache() { redis-cli --no-auth-warning -u "$(echo "$REDIS_URL" | sed 's|//:|//default:|')" "$@"; }
        sql() { psql -qAt "$DATABASE_URL" -c "$1"; }
        sql "CREATE TABLE users AS SELECT now() AS joined, now() + '1 day' AS renews, now() AS seen, now()::text AS was"
        cache set old 1 ex 9000; cache zadd due "$(date +%s)" old; before=$(cache zscore due old)
        "$0" trial plan.toml --replay=A,stall || exit
        sql "SELECT 'rows', joined::text = was, renews = joined + '1 day', seen < now() - interval '4 min' FROM users"
        [ "$(cache ttl old)" -gt 8800 ] && [ "$(cache ttl new)" -le 8700 ] && echo expiries
        [ "$(cache zscore due old)" = "$before" ] && [ "$(cache zscore due new)" -lt "$before" ] && echo scores"#;
    with_services(script, &cli, &[])
        .says("5 minutes later")
        .says("rows|t|t|t")
        .says("expiries")
        .says("scores");
}

#[test]
#[ignore = "needs pgbouncer, and what .ci/install.d/live installs"]
fn a_trial_leaves_no_setting_behind_in_a_pooler() {
    let port = crate::support::free_port();
    let script = format!(
        r#"folder=$(mktemp -d); chmod 755 "$folder"; address=${{DATABASE_URL#*@127.0.0.1:}}
        printf '"shop" ""' > "$folder/users"
        printf '[databases]\nshop = host=127.0.0.1 port=%s user=shop password=pg-hunter2\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = %s/users\npool_mode = transaction\ndefault_pool_size = 1\n' "${{address%/*}}" "$folder" > "$folder/ini"
        [ "$(id -u)" = 0 ] && user="-u postgres"
        PATH=$PATH:/usr/sbin pgbouncer -q $user "$folder/ini" & trap "kill $!; rm -r $folder" EXIT
        export DATABASE_URL=postgres://shop@127.0.0.1:{port}/shop
        for _ in $(seq 100); do pg_isready -qd "$DATABASE_URL" && break; sleep 0.1; done
        "$0" trial plan.toml --replay=A && psql -At "$DATABASE_URL" -c "SELECT 'timeout ' || current_setting('lock_timeout')""#
    );
    try_case("autocommit", "where_not_exists", &script).says("Verdict").says("timeout 0");
}

/// Four trials at a time keep two cores busy, and share one database.
#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn twenty_runs_agree() {
    let script = r#"seq 20 | xargs -P 4 -I N sh -c '"$0" trial --json plan.toml > N.json' "$0"; cat ./*.json"#;
    for (handler, verdict) in [("inbox", "once"), ("record_after", "duplicated")] {
        let printed = try_case("go", handler, script).stdout;
        let reports: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!((reports.len(), reports[0]["verdict"].as_str()), (20, Some(verdict)));
        reports.iter().for_each(|report| assert_eq!(report["scenarios"], reports[0]["scenarios"]));
    }
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn each_example_fails_until_it_is_mended() {
    for (example, cause) in [
        ("webhook", "record-before-effect"),
        ("consumer", "check-then-act"),
        ("rides", "record-before-effect"),
    ] {
        let folder = format!("{ROOT}/examples/live/{example}");
        let trial = |plan| {
            on_empty_services(&format!(r#""$0" trial '{folder}/{plan}.toml'"#), &Cli::new(), &[])
        };
        trial("faulty").expect(1).says(&format!("The cause is {cause}")).lacks("whsec_trial");
        trial("mended").expect(0).says("Verdict on the running program: once");
    }
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn a_program_that_goes_round_the_proxy_gets_no_verdict() {
    let cli = Cli::new();
    let plan =
        std::fs::read_to_string(format!("{ROOT}/examples/live/consumer/mended.toml")).unwrap();
    let direct = plan.replace("{{db.url}}", "{{env.DATABASE_URL}}");
    cli.write(
        "plan.toml",
        direct.replace("consume.mjs", &format!("{ROOT}/examples/live/consumer/consume.mjs")),
    );
    let ran = on_empty_services(r#""$0" trial plan.toml"#, &cli, &[]).expect(1).lacks("Verdict");
    ran.warns("no call to db came through its proxy, and credit happened once");
}

#[test]
#[ignore = "needs what .ci/install.d/queues installs"]
fn the_manuals_celery_task_fails_until_it_is_mended() {
    let trial = |plan| {
        on_empty_services(
            &format!(r#""$0" trial '{ROOT}/examples/live/celery/{plan}.toml'"#),
            &Cli::new(),
            &[],
        )
    };
    let faulty = trial("faulty")
        .expect(1)
        .says("(consumer C takes the job)")
        .says("(consumer D takes the job)");
    let cause = faulty.stdout.lines().find(|line| line.starts_with("The cause is")).unwrap();
    assert!(include_str!("../../docs/consumers.md").contains(cause), "{cause}");
    trial("mended").expect(0).says("as-promised").says("The plan waives: hand-over");
}
