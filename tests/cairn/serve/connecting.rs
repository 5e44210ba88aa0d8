//! PostgreSQL as people run it: with TLS, behind a pooler, late to start, or in another encoding.

use std::fs;
use std::sync::Arc;

use super::own_postgres::OwnPostgres;
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
fn each_sslmode_means_what_the_manual_says() {
    let postgres = OwnPostgres::start();
    let server = Server::with(&["--database", &postgres.url]);
    Agent::declared("ada", &server);
    let over_tls = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) \
                    WHERE application_name = 'cairn'";
    assert_eq!(postgres.query(over_tls), ["t"], "prefer takes a certificate that it cannot check");

    let audit = |host: &str, parameters: &str, variables: &[(&str, &str)]| {
        let url = format!("{}?{parameters}", postgres.url.replace("127.0.0.1", host));
        let mut command = binary();
        command.args(["audit", &url]).current_dir(postgres.folder()).env("HOME", postgres.folder());
        run(command.envs(variables.to_vec())).lacks(OwnPostgres::PASSWORD)
    };
    let (right, wrong) = ("127.0.0.1", "localhost");
    for (host, parameters, status) in [
        (right, "sslmode=disable", 0),
        (right, "sslmode=allow", 0),
        (right, "sslmode=require&sslrootcert=server.crt", 0),
        (right, "sslmode=verify-full&sslrootcert=server.crt", 0),
        (wrong, "sslmode=verify-ca&sslrootcert=server.crt", 0),
        (wrong, "sslmode=verify-full&sslrootcert=server.crt", 1),
        (wrong, "sslmode=require&sslrootcert=server.crt", 1),
        (right, "sslmode=verify-ca&sslrootcert=stranger.crt", 1),
    ] {
        let ran = audit(host, parameters, &[]);
        assert_eq!(ran.code, Some(status), "{host} {parameters}: {}", ran.stderr);
    }
    let stranger = ("SSL_CERT_FILE", "stranger.crt");
    audit(right, "sslmode=require", &[stranger]).expect(1).warns("sslrootcert=FILE");
    audit(right, "", &[("PGSSLMODE", "verify-full"), stranger]).expect(1).warns("certificate");
    audit(right, "", &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "server.crt")]).expect(0);
    audit(right, "sslmode=require", &[("SSL_CERT_FILE", "server.crt")]).expect(0);
    let socket = format!("host={}&sslmode=require", postgres.folder().display());
    audit(right, &socket, &[stranger]).expect(0);

    fs::write(postgres.folder().join("data/pg_hba.conf"), "hostssl all all all cert\n").unwrap();
    postgres.control("restart");
    audit(right, "", &[]).expect(1).warns("client certificate");
    audit(right, "sslmode=allow&sslcert=cairn.crt&sslkey=cairn.key", &[]).expect(0);
}

#[test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
fn a_server_waits_for_its_database_and_shows_no_password() {
    let postgres = OwnPostgres::start();
    postgres.control("stop");
    let launch = || Launch::new().flags(&["--database", &postgres.url]);
    launch().flags(&["--database-wait", "1s"]).refused().expect(3).warns("could not reach");
    for command in [&["audit"][..], &["export", "--out", "-", "--database"]] {
        Cli::new()
            .run(&[command, &[&postgres.url]].concat())
            .expect(3)
            .lacks(OwnPostgres::PASSWORD);
    }

    let waiting = launch().flags(&["--database-wait", "forever"]);
    let log = waiting.log_file();
    let server = std::thread::scope(|scope| {
        let starting = scope.spawn(|| waiting.start());
        eventually("the server waits", || {
            fs::read_to_string(&log).is_ok_and(|log| log.contains("waiting for the database"))
        });
        postgres.control("start");
        starting.join().unwrap()
    });
    Agent::declared("ada", &server);

    postgres.control("stop");
    server.get("/healthz").expect(503).lacks(OwnPostgres::PASSWORD);
    let refusal = Agent::new("ada").send(&server, &postmortem("T")).problem(503, "unavailable");
    assert!(refusal.lacks(OwnPostgres::PASSWORD).header("Retry-After").is_some());
    postgres.control("start");
    server.await_health(200);
    assert!(!server.log().contains(OwnPostgres::PASSWORD));

    let mistyped = postgres.url.replace(OwnPostgres::PASSWORD, "wrong");
    Launch::new().flags(&["--database", &mistyped]).refused().expect(1).warns("password");
}

#[test]
#[ignore = "needs PostgreSQL's server programs, openssl and PgBouncer"]
fn every_publish_passes_through_pgbouncer_and_is_committed_synchronously() {
    let postgres = OwnPostgres::start();
    let bouncer = postgres.bouncer();
    let one = Server::with(&["--database", &bouncer.url, "--moderator", &Agent::new("ada").did()]);
    let (two, ada) = (one.sibling().start(), Agent::declared("ada", &one));
    postgres.query(
        "ALTER TABLE cairn_journal ADD committed text DEFAULT current_setting('synchronous_commit')",
    );
    postgres.query("UPDATE cairn_journal SET committed = NULL");
    let receipts = at_once(6, |sender| {
        let publish =
            |n| ada.publish([&one, &two][sender % 2], &postmortem(&format!("{sender}.{n}")));
        Vec::from_iter((0..25).map(publish))
    });
    ada.publish(&two, &takedown(&two, receipts[0][0].name));
    one.get(&format!("/r/{}", receipts[0][0].name)).expect(410);
    one.get("/healthz").expect(200);
    Cli::new().run(&["audit", &bouncer.url]).expect(0).says("152 entries");
    assert_eq!(
        postgres.query("SELECT DISTINCT committed FROM cairn_journal WHERE idx > 0"),
        ["on"]
    );
    assert_eq!(
        query(&bouncer.url, "SHOW synchronous_commit").unwrap(),
        ["off"],
        "no setting leaks"
    );
}

#[test]
#[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
fn a_database_that_is_not_utf8_gets_no_new_commons_and_an_old_one_gets_a_warning() {
    let latin = Arc::new(Database::created_with("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"));
    Launch::new().database(latin.clone()).refused().expect(1).warns("LATIN1").warns("createdb");
    assert!(latin.query("SELECT 1 FROM pg_tables WHERE tablename LIKE 'cairn%'").is_empty());

    // As the first release would have made it.
    let founder = Server::start();
    latin.query(&format!(
        "{}; CREATE TABLE cairn_migrations AS SELECT 1 AS version;
         INSERT INTO cairn_log VALUES (true, '{}', false)",
        include_str!("../../../src/store/journal/postgres/001_journal.sql")
            .trim()
            .trim_end_matches(';'),
        founder.log_key()
    ));
    let server = founder.sibling().database(latin).start();
    Agent::declared("ada", &server);
    assert!(server.log().contains("encoding is LATIN1"));
}
