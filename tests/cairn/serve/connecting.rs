//! PostgreSQL as people run it: with TLS, behind a pooler, late to start, or in another encoding.

use std::fs;
use std::process::Command;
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
#[ignore = "needs PostgreSQL's server programs, psql and openssl"]
fn nothing_goes_unencrypted_that_psql_encrypts_or_refuses() {
    let postgres = OwnPostgres::start();
    drop(Server::with(&["--database", &postgres.url]));
    // As PostgreSQL's manual makes them: signed with no extensions, and so of version 1.
    for (name, key) in [
        ("rsa", "rsa:2048"),
        ("curve", "ec -pkeyopt ec_paramgen_curve:P-384"),
        ("client", "rsa:2048"),
    ] {
        let request = format!("-nodes -subj /CN=cairn -keyout {name}.key -out {name}.csr");
        postgres.openssl(&format!("req -new -newkey {key} {request}"));
        postgres.openssl(&format!("req -x509 -key {name}.key -subj /CN=root -out {name}-ca.crt"));
        let authority = format!("-CA {name}-ca.crt -CAkey {name}.key");
        postgres.openssl(&format!("x509 -req -in {name}.csr {authority} -out {name}.crt"));
        postgres.openssl(&format!("x509 -in {name}.crt -text")).says("Version: 1");
    }
    let file = |name: &str| postgres.folder().join(name);
    let usual = fs::read_to_string(file("data/postgresql.auto.conf")).unwrap();
    let restart = |settings: &str, rule: &str| {
        let settings = format!("{usual}log_connections = on\n{settings}\n");
        fs::write(file("data/postgresql.auto.conf"), settings).unwrap();
        fs::write(file("data/pg_hba.conf"), rule).unwrap();
        postgres.control("restart");
    };
    // How the server says that a program logged in, or else why the program says that it did not.
    let outcome = |command: &mut Command, parameters: &str| {
        let before = fs::read_to_string(file("log")).unwrap().len();
        command.arg(format!("{}?{parameters}", postgres.url));
        let ran = run(command.current_dir(postgres.folder()).env("HOME", postgres.folder()));
        let log = fs::read_to_string(file("log")).unwrap();
        match log[before..].lines().find(|line| line.contains("connection authorized")) {
            Some(line) if line.contains("SSL enabled") => "encrypted".to_owned(),
            Some(_) => "plain".to_owned(),
            None => format!("refused: {}", ran.stderr),
        }
    };
    let compare = |parameters: &str, by_psql: &str, by_cairn: &str| {
        assert_contains(&outcome(Command::new("psql").arg("-XcSELECT"), parameters), by_psql);
        assert_contains(&outcome(binary().arg("audit"), parameters), by_cairn);
    };

    let (anyone, tls12) =
        ("host all all all scram-sha-256", "ssl_max_protocol_version = 'TLSv1.2'");
    for (name, version) in [("rsa", ""), ("rsa", tls12), ("curve", ""), ("curve", tls12)] {
        let pair = format!("ssl_cert_file = '../{name}.crt'\nssl_key_file = '../{name}.key'");
        restart(&format!("{pair}\n{version}"), anyone);
        for parameters in ["", "channel_binding=require", &format!("sslrootcert={name}-ca.crt")] {
            compare(parameters, "encrypted", "encrypted");
        }
        compare(&format!("sslmode=verify-ca&sslrootcert={name}-ca.crt"), "encrypted", "version 1");
    }
    compare("sslrootcert=stranger.crt", "plain", "encrypted");
    compare("sslmode=", "refused", "must be one of");
    compare("sslnegotiation=direct", "refused", "with sslnegotiation=direct");

    let rsa = "ssl_cert_file = '../rsa.crt'\nssl_key_file = '../rsa.key'";
    restart(&format!("{rsa}\n{tls12}\nssl_ciphers = 'AES256-GCM-SHA384'"), anyone);
    compare("", "encrypted", "use sslmode=disable");

    restart("ssl_ca_file = '../client-ca.crt'", "hostssl all all all cert");
    // psql wants the key to be its user's own.
    fs::copy(file("client.key"), file("own.key")).unwrap();
    compare("sslcert=client.crt&sslkey=own.key", "encrypted", "encrypted");
    compare("sslcert=cairn.crt&sslkey=cairn.key", "refused", "does not trust sslcert");
    compare("sslcert=client.crt&sslkey=rsa.key", "refused", "the key that goes with sslcert");

    restart("", "hostnossl all all all scram-sha-256");
    compare("", "plain", "plain");
    restart("ssl = off", anyone);
    compare("", "plain", "plain");
    compare("sslmode=require&sslrootcert=server.crt", "refused", "does not support TLS");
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
