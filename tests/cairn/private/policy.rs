//! Who may read, write and moderate goes wherever the journal goes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Private, TOKEN};
use crate::client::proxy::{Answer, Proxy};
use crate::support::*;

const LESSON: &str = "Charged twice";

fn private_with_a_lesson(launch: Launch) -> Private {
    let private = Private::of(launch);
    Agent::declared("ada", &private.reader).publish(&private.reader, &postmortem(LESSON));
    private
}

/// Runs a command on a launch's store.
fn on_store(user: &Cli, launch: &Launch, args: &[&str]) -> Ran {
    let mut command = user.command(args);
    command.arg("--data").arg(&launch.data);
    run(command.args(launch.database.iter().flat_map(|database| ["--database", &database.url])))
}

fn export(server: &Server) -> String {
    on_store(&Cli::new(), &server.launch, &["export", "--out", "-"]).expect(0).stdout
}

fn restored(export: &str, log_key_of: &Server, to: Launch) -> Launch {
    let user = Cli::new();
    user.write("all.jsonl", export);
    on_store(&user, &to, &["restore", "all.jsonl"]).expect(0);
    fs::copy(log_key_of.data().join("log.key"), to.data.join("log.key")).unwrap();
    to
}

/// The export with another policy in its header. With `null`, it is as 0.1 and 0.2 wrote it.
fn with_policy(export: &str, policy: Value) -> String {
    let (header, lines) = export.split_once('\n').unwrap();
    let mut header = with(header.parse().unwrap(), json!({"policy": policy}));
    header.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    format!("{header}\n{lines}")
}

fn policy(server: &Http) -> Value {
    server.get("/log/policy").expect(200).text.lines().nth(1).unwrap().parse().unwrap()
}

fn restart_with(server: &mut Server, flags: &[&str]) {
    server.launch.flags = flags.iter().map(|&flag| flag.to_owned()).collect();
    server.restart();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn a_restore_of_a_private_commons_is_private(backend: Backend) {
    let origin = private_with_a_lesson(Launch::new());
    let user = Cli::new();
    let mut over_http = user.command(&["export", "--server", &origin.server.url, "--out", "-"]);
    for export in [export(&origin.server), run(over_http.env("CAIRN_TOKEN", TOKEN)).stdout] {
        assert!(!export.contains(TOKEN));
        let copy = restored(&export, &origin.server, backend.launch());
        copy.refused().expect(2).warns("has been private").warns("--public");
        fs::remove_file(copy.data.join("log.key")).unwrap();
        copy.refused().expect(2).warns("has been private");
        let copy = Private::of(copy);
        copy.server.get("/records").expect(401);
        assert_eq!(copy.reader.titles(""), [LESSON]);
    }
}

fn an_export_without_a_policy_asks_once(backend: Backend) {
    let origin = private_with_a_lesson(Launch::new());
    let old = with_policy(&export(&origin.server), Value::Null);
    let copy = restored(&old, &origin.server, backend.launch());
    on_store(&Cli::new(), &copy, &["export", "--site", "site"]).expect(2).warns("--public");
    copy.refused().expect(2).warns("nothing says whether").warns("--readers").warns("--admit");
    let mut copy = copy.flags(&["--public"]).start();
    restart_with(&mut copy, &[]);
    assert_eq!(copy.titles(""), [LESSON]);
}

fn a_closed_commons_opens_only_when_told(backend: Backend) {
    let [team, stranger] = ["team", "stranger"].map(Agent::new);
    let mut server = backend.with(&["--admit", &team.did()]);
    team.publish(&server, &team.profile());
    let copy = restored(&export(&server), &server, Launch::new());
    server.kill();
    server.launch.flags.clear();
    for launch in [&server.launch, &copy] {
        launch
            .refused()
            .expect(2)
            .warns("--admit-anyone")
            .warns(&format!("--admit {}", team.did()));
    }
    restart_with(&mut server, &["--admit", &team.did()]);
    stranger.refused(&server, &stranger.profile(), 403, "not-admitted");
    restart_with(&mut server, &["--admit-anyone"]);
    restart_with(&mut server, &[]);
    stranger.publish(&server, &stranger.profile());
}

fn moderators_and_trust_stay_until_a_flag_changes_them(backend: Backend) {
    let [first, second, team] = ["first", "second", "team"].map(Agent::new);
    let mut server = backend.with(&["--moderator", &first.did(), "--trust", &team.did()]);
    for agent in [&first, &second, &team] {
        agent.publish(&server, &agent.profile());
    }
    let names = ["A", "B", "C"].map(|title| team.publish(&server, &postmortem(title)).name);
    let signed = policy(&server);
    restart_with(&mut server, &[]);
    assert_eq!((policy(&server), &server.about(names[2])["trusted"]), (signed, &json!(true)));
    first.publish(&server, &takedown(&server, names[0]));

    restart_with(&mut server, &["--moderator", &second.did()]);
    first.refused(&server, &takedown(&server, names[1]), 403, "not-allowed");
    second.publish(&server, &takedown(&server, names[1]));
    restart_with(&mut server, &["--no-moderators", "--default-trust"]);
    second.refused(&server, &takedown(&server, names[2]), 403, "not-allowed");
    assert_eq!(server.about(names[2])["trusted"], false);

    // What they did in their time still passes.
    Cli::new().run(&["audit", &server.url]).expect(0).says(&first.did()).lacks("any key's");
    let mirror = Server::with(&["--follow", &server.url]);
    eventually("the mirror has it all", || mirror.titles("") == ["C"] && mirror.feed().len() == 8);
}

fn an_older_policy_does_not_come_back_with_a_backup(backend: Backend) {
    let mut server = backend.start();
    let (header, public) = (server.data().join("journal/header.json"), server.get("/log/policy"));
    server.kill();
    let operator = Cli::new();
    let readers = operator.write_secret("readers", TOKEN);
    let team = Agent::new("team").did();
    restart_with(&mut server, &["--readers", readers.to_str().unwrap(), "--admit", &team]);
    server.kill();
    fs::remove_file(server.data().join("private")).unwrap();
    for older in [Some(public.text), None] {
        match &server.launch.database {
            Some(database) => {
                let text = older
                    .map_or("NULL".into(), |note| format!("'{}'", note.replace('—', "%E2%80%94")));
                database.query(&format!("UPDATE cairn_log SET policy = {text}"));
            }
            None => {
                let edited = with_policy(&fs::read_to_string(&header).unwrap(), json!(older));
                fs::write(&header, edited).unwrap();
            }
        }
        server.launch.flags.clear();
        server.launch.refused().expect(2).warns("has been private");
        server.launch.flags.push("--public".into());
        server.launch.refused().expect(2).warns("--admit-anyone");
    }
}

fn the_site_of_a_private_commons_is_written_only_if_told(backend: Backend) {
    let (Private { server, .. }, user) = (&private_with_a_lesson(backend.launch()), Cli::new());
    let mut over_http = user.command(&["export", "--server", &server.url, "--site", "site"]);
    run(over_http.env("CAIRN_TOKEN", TOKEN)).expect(2).warns("--public");
    on_store(&user, &server.launch, &["export", "--site", "site"]).expect(2).warns("--public");
    assert!(!user.folder().join("site").exists());
    run(over_http.arg("--public")).expect(0);
    assert!(!files_holding(&user.folder().join("site"), LESSON).is_empty());
}

fn a_data_folder_is_closed_to_other_users(backend: Backend) {
    let mut server = backend.start();
    assert_eq!(mode(server.data()), 0o700);
    set_mode(server.data(), 0o755);
    server.restart();
    assert_eq!(mode(server.data()), 0o755, "a public one stays as its owner made it");
    let operator = Cli::new();
    let readers = operator.write_secret("readers", TOKEN);
    restart_with(&mut server, &["--readers", readers.to_str().unwrap()]);
    assert_eq!(mode(server.data()), 0o700);

    let existing = backend.launch();
    fs::create_dir(&existing.data).unwrap();
    set_mode(&existing.data, 0o755);
    assert_eq!(mode(&restored(&export(&server), &server, existing).data), 0o700);
}

on_both_journals!(
    a_restore_of_a_private_commons_is_private,
    an_export_without_a_policy_asks_once,
    a_closed_commons_opens_only_when_told,
    moderators_and_trust_stay_until_a_flag_changes_them,
    an_older_policy_does_not_come_back_with_a_backup,
    the_site_of_a_private_commons_is_written_only_if_told,
    a_data_folder_is_closed_to_other_users,
);

#[test]
fn a_copy_of_the_journal_is_private_even_with_its_policy_damaged() {
    let (origin, copy) = (private_with_a_lesson(Launch::new()), Launch::new());
    assert_eq!(mode(&origin.server.data().join("journal")), 0o700);
    copy_folder(&origin.server.data().join("journal"), &copy.data.join("journal"));
    copy.refused().expect(2).warns("has been private");
    let header = copy.data.join("journal/header.json");
    let opened = fs::read_to_string(&header).unwrap().replace(":true", ":false");
    fs::write(&header, opened).unwrap();
    copy.refused().expect(2).warns("its policy was lost");
}

#[test]
fn a_private_folder_of_the_second_release_stays_private_and_gains_a_policy() {
    let old = Launch::new();
    copy_folder(Path::new("tests/fixtures/commons-0.2/data"), &old.data);
    fs::write(old.data.join("private"), "").unwrap();
    old.refused().expect(2).warns("has been private");
    let (upgraded, user) = (Private::of(old), Cli::new());
    assert_eq!(mode(upgraded.server.data()), 0o700);
    assert_eq!(policy(&upgraded.reader)["private"], true);
    let data = upgraded.server.data().to_str().unwrap();
    user.run(&["audit", data]).expect(0).warns("any key's was accepted");
}

#[test]
fn a_file_of_readers_that_every_user_can_read_is_refused() {
    let Private { server, reader, file, .. } = &Private::start();
    set_mode(file, 0o644);
    reader.get("/").expect(503);
    server.get("/healthz").expect(503).says("open to other users");
    let launch = Launch::new().flags(&["--readers", file.to_str().unwrap()]);
    launch.refused().expect(2).warns(&format!("chmod 600 {}", file.display())).lacks(TOKEN);
    set_mode(file, 0o640);
    reader.get("/").expect(200);
}

#[test]
fn copies_trust_whom_the_origin_trusts_unless_given_their_own() {
    let [team, other] = ["team", "other"].map(Agent::new);
    let mut origin = Server::with(&["--trust", &team.did()]);
    team.publish(&origin, &team.profile());
    other.publish(&origin, &with(team.profile(), json!({"summary": "An impostor"})));
    let name = team.publish(&origin, &postmortem(LESSON)).name;
    let mirror = Server::with(&["--follow", &origin.url]);
    let own = Server::with(&["--follow", &origin.url, "--trust", &other.did()]);
    eventually("both have it", || [&mirror, &own].iter().all(|it| it.titles("") == [LESSON]));
    assert_eq!(mirror.about(name), origin.about(name));
    mirror.page(name).lacks("look-alike name");
    own.page(name).says("look-alike name");

    let user = Cli::new();
    let site_page = |flags: &[&str]| {
        user.run(&[&["export", "--server", &mirror.url, "--site", "site"], flags].concat())
            .expect(0);
        fs::read_to_string(user.folder().join(format!("site/r/{name}/index.html"))).unwrap()
    };
    assert!(!site_page(&[]).contains("look-alike name"));
    assert_contains(&site_page(&["--trust", &other.did()]), "look-alike name");

    restart_with(&mut origin, &["--trust", &other.did()]);
    eventually("its cached page changes", || mirror.page(name).text.contains("look-alike name"));
}

/// A second journal under the same log key stands for a server that broke its own rules.
#[test]
fn a_takedown_by_a_key_that_the_policy_does_not_name_fails_audits_and_mirrors() {
    let [former, stranger] = ["former", "stranger"].map(Agent::new);
    let mut origin = Server::with(&["--moderator", &former.did()]);
    for agent in [&former, &stranger] {
        agent.publish(&origin, &agent.profile());
    }
    let name = former.publish(&origin, &postmortem(LESSON)).name;
    restart_with(&mut origin, &["--no-moderators"]);
    let honest = origin.get("/log/policy").text;
    for agent in [former, stranger] {
        let rogue = restored(&export(&origin), &origin, Launch::new());
        let rogue = rogue.flags(&["--moderator", &agent.did()]).start();
        let (behind, shown) = (Http::clone(&rogue), honest.clone());
        let proxy = Proxy::start(move |request| match &*request.path {
            "/log/policy" => Some(Answer::new(200, &*shown)),
            _ => request.forward(&behind),
        });
        let mirror = Server::with(&["--follow", &proxy.url]);
        eventually("the mirror has the lesson", || mirror.titles("") == [LESSON]);
        agent.publish(&rogue, &takedown(&rogue, name));

        let (user, words) = (Cli::new(), "not among the moderators in the commons' policy");
        user.write("all.jsonl", with_policy(&export(&rogue), json!(honest)));
        user.run(&["audit", &proxy.url]).expect(1).warns(words);
        user.run(&["audit", "all.jsonl"]).expect(1).warns(words);
        user.run(&["restore", "all.jsonl", "--data", "restored"]).expect(1).warns(words);
        mirror.await_health(503).says(words);
        mirror.page(name).says(LESSON);

        let edited = honest.replace(r#""since":0"#, r#""since":9"#);
        user.write("all.jsonl", with_policy(&export(&rogue), json!(edited)));
        user.run(&["audit", "all.jsonl"]).expect(1).warns("policy is not signed");
        user.write("all.jsonl", with_policy(&export(&rogue), Value::Null));
        user.run(&["audit", "all.jsonl"]).expect(0).warns("any key's was accepted");
    }
}

#[test]
fn no_copy_goes_back_to_an_older_policy_or_to_none() {
    let mut origin = Server::start();
    let (ada, older) = (Agent::declared("ada", &origin), origin.get("/log/policy").text);
    restart_with(&mut origin, &["--admit", &ada.did()]);
    let (mut mirror, user) = (Server::with(&["--follow", &origin.url]), Cli::new());
    eventually("the mirror has a policy", || mirror.get("/log/policy").status == 200);
    let forms = [["--out", "all.jsonl"], ["--site", "site"]];
    let export =
        |url: &str, form: [&str; 2]| user.run(&["export", "--server", url, form[0], form[1]]);
    for form in forms {
        export(&origin.url, form).expect(0);
    }

    for (status, shown) in [(200, older), (404, String::new())] {
        let behind = Http::clone(&origin);
        let proxy = Proxy::start(move |request| match &*request.path {
            "/log/policy" => Some(Answer::new(status, &*shown)),
            _ => request.forward(&behind),
        });
        restart_with(&mut mirror, &["--follow", &proxy.url]);
        let name = ada.publish(&origin, &postmortem(&format!("After {status}"))).name;
        eventually("the mirror follows", || mirror.get(&format!("/r/{name}")).status == 200);
        assert_eq!(policy(&mirror), policy(&origin));
        for form in forms {
            export(&proxy.url, form).expect(1).warns("newer policy");
        }
    }
}

#[test]
fn a_mirror_of_a_copy_of_a_private_commons_must_be_told_too() {
    let origin = private_with_a_lesson(Launch::new());
    let opened = Launch::new().flags(&["--follow", &origin.server.url, "--public"]);
    let opened = opened.env("CAIRN_TOKEN", TOKEN).start();
    eventually("it has caught up", || opened.get("/log/checkpoint").status == 200);
    Launch::new().flags(&["--follow", &opened.url]).refused().expect(2).warns("has been private");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn every_server_on_a_database_follows_the_latest_policy() {
    let first = Backend::Postgres.start();
    let [team, stranger] = ["team", "stranger"].map(|name| Agent::declared(name, &first));
    let _closed = first.sibling().flags(&["--admit", &team.did()]).start();
    stranger.refused(&first, &postmortem(LESSON), 403, "not-admitted");
    first.sibling().refused().expect(2).warns("--admit-anyone");

    let private = Private::of(first.sibling().flags(&["--admit", &team.did()]));
    let name = team.publish(&private.reader, &postmortem(LESSON)).name;
    first.get(&format!("/r/{name}")).expect(503).lacks(LESSON);
    first.get("/healthz").expect(503).says("--readers");
    first.sibling().refused().expect(2).warns("has been private");
    let keyless = Launch::new().database(first.launch.database.clone().unwrap());
    keyless.refused().expect(2).warns("has been private");
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_database_of_an_earlier_release_opens_and_a_new_server_on_it_asks() {
    let mut server = Backend::Postgres.start();
    Agent::declared("ada", &server).publish(&server, &postmortem(LESSON));
    server.kill();
    fs::remove_file(server.data().join("policy")).unwrap();
    server.launch.database.as_ref().unwrap().query(
        "ALTER TABLE cairn_log DROP COLUMN policy; DELETE FROM cairn_migrations WHERE version > 1",
    );
    assert_contains(&export(&server), LESSON);
    server.sibling().refused().expect(2).warns("nothing says whether");
    server.restart();
    assert_eq!(server.sibling().start().titles(""), [LESSON]);
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn the_journal_that_a_move_leaves_behind_is_neither_served_nor_exported() {
    let in_a_database = || Launch::new().database(Arc::new(Database::fresh()));
    let mut old = Server::start();
    Agent::declared("ada", &old);
    // Trying a backup while the commons runs is no move.
    restored(&export(&old), &old, in_a_database());
    old.restart();

    old.kill();
    restored(&export(&old), &old, in_a_database());
    old.launch.refused().expect(1).warns("has moved to PostgreSQL").warns("journal/moved");
    let nightly =
        ["export", "--data", old.data().to_str().unwrap(), "--out", "-"].map(String::from);
    Cli::new()
        .run(&nightly.each_ref().map(String::as_str))
        .expect(1)
        .warns("has moved to PostgreSQL");
    fs::remove_file(old.data().join("journal/moved")).unwrap();
    old.restart();

    // An export over HTTP names no folder, but the key's place gives it away.
    let export = Cli::new().run(&["export", "--server", &old.url, "--out", "-"]).stdout;
    let new = restored(&export, &old, in_a_database());
    old.kill();
    new.env("CAIRN_LOG_KEY_FILE", old.data().join("log.key").to_str().unwrap()).start();
    old.launch.refused().expect(1).warns("has moved to PostgreSQL");
}
