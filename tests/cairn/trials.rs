//! `cairn trial`: what it prints and publishes, and that it leaves nothing behind.

use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use serde_json::json;

use crate::support::{Agent, Cli, Database, Ran, Server, eventually, run, schema, with};

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n; effect";

fn example(name: &str) -> String {
    format!("{}/examples/library/runnable-{name}.md", env!("CARGO_MANIFEST_DIR"))
}

/// A user with a temporary folder of their own, in which leftovers would show.
struct User(Cli);

impl User {
    fn new() -> Self {
        let cli = Cli::new();
        fs::create_dir(cli.folder().join("tmp")).unwrap();
        Self(cli)
    }

    fn command(&self, handler: &str, flags: &[&str]) -> Command {
        self.0.write("schema.json", with(schema("T"), json!({"sql_handler": handler})).to_string());
        let mut command = self.0.command(&["trial", "schema.json"]);
        command.args(flags).env("TMPDIR", self.0.folder().join("tmp"));
        command
    }

    fn trial(&self, handler: &str, flags: &[&str]) -> Ran {
        run(&mut self.command(handler, flags))
    }

    fn start(&self, handler: &str, flags: &[&str]) -> Child {
        self.command(handler, flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// What is in their folder, apart from the schema and the temporary folder itself.
    fn leftovers(&self) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.0.folder()).min_depth(1).into_iter().flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        names.filter(|name| name != "schema.json" && name != "tmp").collect()
    }
}

/// A PostgreSQL user with just the documented rights. Whatever its trials make can be traced to it.
struct Operator {
    database: Database,
    name: String,
    url: String,
}

impl Operator {
    fn new(rights: &str) -> Self {
        let database = Database::fresh();
        let name = database.query("SELECT current_database()").remove(0);
        database.query(&format!("CREATE ROLE {name} LOGIN PASSWORD 'hunter2' {rights}"));
        let mut url = url::Url::parse(&database.url).unwrap();
        url.set_username(&name).and_then(|()| url.set_password(Some("hunter2"))).unwrap();
        Self { database, name, url: url.into() }
    }

    fn leftovers(&self) -> Vec<String> {
        self.database.query(&format!(
            "SELECT datname FROM pg_database WHERE datdba = '{0}'::regrole UNION ALL
             SELECT roleid::regrole::name FROM pg_auth_members WHERE member = '{0}'::regrole",
            self.name
        ))
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.database.query(&format!("DROP ROLE {}", self.name));
        }
    }
}

fn interrupt(trial: Child) {
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", trial.id())])).expect(0);
    let ended = trial.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.code() == Some(1) && said.contains("interrupted"), "{ended:?}");
}

/// Four at a time, so that the runs are each other's load.
fn assert_twenty_runs_agree(flags: &[&str]) {
    let (cli, file) = (Cli::new(), example("wrong-check-then-act"));
    let report = || run(cli.command(&["trial", "--json", &file]).args(flags)).expect(1).stdout;
    let reports: Vec<String> = thread::scope(|scope| {
        let runs = [(); 4].map(|()| scope.spawn(|| [(); 5].map(|()| report())));
        runs.into_iter().flat_map(|runs| runs.join().unwrap()).collect()
    });
    assert!(reports[0].contains(r#""verdict":"duplicated""#), "{}", reports[0]);
    reports.iter().for_each(|report| assert_eq!(report, &reports[0]));
}

#[test]
fn only_once_exits_with_zero() {
    let cli = Cli::new();
    cli.run(&["trial", &example("inbox")]).expect(0).says("on SQLite 3: once").says("hide races");
    let report = cli.run(&["trial", "--json", &example("wrong-record-before-effect")]).expect(1);
    let report = report.json();
    assert_eq!((&report["verdict"], &report["engine"]), (&json!("lost"), &json!("SQLite 3")));
    assert_eq!(report["scenarios"].as_array().unwrap().len(), 12);
}

#[test]
fn several_schemas_get_a_line_each_and_any_failure_fails_the_run() {
    let cli = Cli::new();
    let sound = fs::read_to_string(example("inbox")).unwrap();
    cli.write("designs/README.md", "# Our designs");
    cli.run(&["trial", "designs"]).expect(1).warns("nothing was tried");
    cli.write("designs/inbox.md", &sound);
    cli.run(&["trial", "designs"]).expect(0).says("once        designs/inbox.md: in all ");

    cli.write("designs/old/broken.md", sound.replace("key_origin: sender", "key_origin: ["));
    let ran = cli.run(&["trial", "designs", &example("wrong-check-then-act")]).expect(1);
    let verdicts: Vec<_> = ran.stdout.lines().map(|line| line[..11].trim()).collect();
    assert_eq!(verdicts, ["once", "no verdict", "duplicated"]);
    ran.warns("2 of 3 did not pass");
    let lines = cli.run(&["trial", "--json", "designs"]).expect(1).stdout;
    let lines: Vec<serde_json::Value> = lines.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!((&lines[0]["verdict"], lines[1]["error"].is_string()), (&json!("once"), true));
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_scratch_server_comes_and_goes() {
    let user = User::new();
    user.trial("effect keyed", &["--postgres", "scratch"]).expect(0).says("on PostgreSQL");
    let mut trial = user.start("SELECT pg_sleep(2); effect", &["--postgres", "scratch"]);
    let mut folder = None;
    eventually("the server runs", || {
        let children =
            run(Command::new("pgrep").args(["-a", "-P", &trial.id().to_string()])).stdout;
        folder = children
            .split_whitespace()
            .find(|word| word.contains("cairn-postgres-"))
            .map(str::to_owned);
        folder.is_some() || trial.try_wait().unwrap().is_some()
    });
    interrupt(trial);
    let folder = folder.unwrap();
    assert!(!fs::exists(&folder).unwrap());
    run(Command::new("pgrep").args(["-f", &folder])).expect(1);
}

#[test]
fn a_page_explains_the_notation_and_says_a_verdict_as_a_sentence() {
    let (server, cli) = (Server::start(), Cli::new());
    let key = cli.key_file(&Agent::declared("ada", &server));
    let page = |file: &str| {
        for command in [&["publish", file][..], &["trial", file, "--publish"]] {
            run(cli.command(command).args(["--server", &server.url, "--key", &key]));
        }
        server.get(&format!("/r/{}", cli.run(&["name", file]).stdout.trim())).expect(200)
    };
    page(&example("inbox"))
        .says("The effect happened once in all 106 schedules")
        .says("That check is the guard");
    page(&example("wrong-check-then-act"))
        .says("<strong>Here the effect happens a second time.</strong>");
    let blind = fs::read_to_string(example("inbox")).unwrap().replace(":key", "lower(:key)");
    page(cli.write("blind.md", blind).to_str().unwrap()).says("with a warning").says("letter case");
}

#[test]
fn a_file_that_already_said_suite_keeps_its_name() {
    let cli = Cli::new();
    let name = |line: &str| {
        let fields = format!("kind: trial\nsubject: {}\nengine: E\nverdict: once", "ab".repeat(32));
        cli.write("trial.md", format!("---\n{fields}\n{line}\n---\n"));
        cli.run(&["name", "trial.md"]).expect(0).stdout
    };
    assert_eq!(name("suite: nightly"), name(""));
    assert_ne!(name("cairn_suite: 2"), name(""));
}

#[test]
fn the_manual_shows_what_is_printed() {
    let printed = Cli::new().run(&["trial", &example("wrong-check-then-act")]).expect(1).stdout;
    assert!(printed.contains("| Worker B"), "{printed}");
    assert!(include_str!("../../docs/trials.md").contains(&printed), "{printed}");
}

#[test]
fn twenty_runs_agree_on_sqlite() {
    assert_twenty_runs_agree(&[]);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn twenty_runs_agree_on_postgres() {
    assert_twenty_runs_agree(&["--postgres", &Operator::new("CREATEDB CREATEROLE").url]);
}

#[test]
fn two_agents_with_one_result_sign_one_record() {
    let (server, cli, file) = (Server::start(), Cli::new(), example("wrong-check-then-act"));
    let [ada, bob] = ["ada", "bob"].map(|name| cli.key_file(&Agent::declared(name, &server)));
    let as_agent = |key: &str, args: &[&str]| {
        run(cli.command(args).args(["--server", &server.url, "--key", key]))
    };
    as_agent(&ada, &["trial", &file, "--publish"]).expect(1).warns("Publish the schema first");
    as_agent(&ada, &["publish", &file]).expect(0);
    let subject = cli.run(&["name", &file]).expect(0).stdout;

    let first = as_agent(&ada, &["trial", &file, "--publish", "--json"]).expect(1).json();
    let name = first["receipt"]["name"].as_str().unwrap();
    as_agent(&bob, &["trial", &subject[..12], "--publish"]).says("published").says(name);
    as_agent(&bob, &["trial", &file, "--publish"]).says("unchanged").says(name);

    let trial = server.get(&format!("/api/records/{name}")).expect(200).json();
    assert_eq!(trial["entries"].as_array().unwrap().len(), 2);
    assert_eq!(trial["record"]["subject"], subject.trim());
    assert_eq!(trial["record"]["verdict"], "duplicated");
    assert_eq!(trial["record"]["suite"], first["suite"]);
}

#[test]
fn a_pass_that_rests_on_one_writer_exits_with_0_only_for_a_sqlite_schema() {
    let cli = Cli::new();
    let racy = with(
        schema("T"),
        json!({
            "sql_setup": "CREATE TABLE seen (k text)",
            "sql_handler": "BEGIN; gate SELECT NOT EXISTS (SELECT 1 FROM seen WHERE k = :key);
                effect; INSERT INTO seen VALUES (:key); COMMIT",
        }),
    );
    cli.write("any.json", racy.to_string());
    cli.run(&["trial", "any.json"]).expect(1).warns("no verdict").warns("`systems: [sqlite]`");
    cli.write("sqlite.json", with(racy, json!({"systems": ["sqlite"]})).to_string());
    let report = cli.run(&["trial", "sqlite.json", "--json"]).expect(0).json();
    assert_eq!(report["verdict"], "once");
    assert_eq!(report["rests_on_single_writer"], true);
}

#[test]
fn an_invalid_trial_on_sqlite_says_why_and_leaves_nothing() {
    let user = User::new();
    for (handler, words) in [
        ("SELEKT 1; effect", "syntax error\n  in sql_handler, line 1: SELEKT 1"),
        (ENDLESS, "a statement was stopped"),
        ("SELECT 1", "no effect"),
        ("BEGIN; effect", "left open"),
        ("ATTACH 'other.db' AS other; effect", "may not reach files"),
        ("VACUUM INTO 'copy.db'; effect", "may not reach files"),
        ("SELECT load_extension('./schema.json'); effect", "may not use extensions"),
        ("SELECT writefile('written', 'x'); effect", "no such function"),
        ("PRAGMA temp_store_directory = '.'; effect", "may not use this PRAGMA"),
    ] {
        user.trial(handler, &[]).expect(1).warns(words).lacks("Verdict");
        assert_eq!(user.leftovers(), [""; 0], "{handler}");
    }
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn an_invalid_trial_on_postgres_says_why_and_leaves_nothing() {
    let (user, operator) = (User::new(), Operator::new("CREATEDB CREATEROLE"));
    let file = user.0.folder().join("schema.json").display().to_string();
    for (handler, words) in [
        ("SELEKT 1; effect", "syntax error"),
        ("SELECT pg_sleep(3600); effect", "deadline"),
        ("BEGIN; effect", "left open"),
        (&format!("SELECT pg_read_file('{file}'); effect"), "permission denied"),
        (&format!("SELECT lo_import('{file}'); effect"), "permission denied"),
        (&format!("COPY (SELECT 1) TO '{file}.copy'; effect"), "pg_write_server_files"),
        (&format!("SET ROLE {}; effect", operator.name), "permission denied"),
    ] {
        user.trial(handler, &["--postgres", &operator.url]).expect(1).warns(words).lacks("Verdict");
        assert_eq!([user.leftovers(), operator.leftovers()].concat(), [""; 0], "{handler}");
    }
}

#[test]
fn ctrl_c_removes_the_temporary_database() {
    let user = User::new();
    let slow = ENDLESS.replace("FROM n)", "FROM n WHERE i < 100000)");
    let trial = user.start(&format!("{slow}; {slow}; {slow}"), &[]);
    eventually("the database is made", || !user.leftovers().is_empty());
    interrupt(trial);
    assert_eq!(user.leftovers(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn ctrl_c_removes_the_database_and_the_login() {
    let (user, operator) = (User::new(), Operator::new("CREATEDB CREATEROLE"));
    let trial = user.start("SELECT pg_sleep(2); effect", &["--postgres", &operator.url]);
    eventually("both are made", || operator.leftovers().len() >= 2);
    interrupt(trial);
    assert_eq!(operator.leftovers(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_user_without_the_rights_is_told_which() {
    for rights in ["CREATEDB", "CREATEROLE"] {
        let operator = Operator::new(rights);
        let ran = User::new().trial("effect", &["--postgres", &operator.url]).expect(1);
        ran.warns("needs CREATEDB and CREATEROLE").lacks("hunter2").lacks("by hand");
        assert_eq!(operator.leftovers(), [""; 0]);
    }
}

#[test]
fn a_server_that_hangs_up_is_told_from_a_bad_url() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ada:hunter2@{}/scratch", listener.local_addr().unwrap());
    thread::spawn(move || drop(listener.accept()));
    let user = User::new();
    user.trial("effect", &["--postgres", &url]).expect(3).warns("could not reach").lacks("hunter2");
    user.trial("effect", &["--postgres", "hunter2"]).expect(2).warns("URL").lacks("hunter2");
}
