//! PostgreSQL with a synchronous standby. What was acknowledged survives a failover.

use super::own_postgres::OwnPostgres;
use crate::support::*;

const WAITING: &str = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

/// A server that uses whichever of the two takes writes.
fn server_on(primary: &OwnPostgres, standby: &OwnPostgres) -> Server {
    let [first, second] = [primary.port, standby.port];
    let both = primary.url.replace(&format!(":{first}/"), &format!(":{first},127.0.0.1:{second}/"));
    Server::with(&["--database", &format!("{both}?target_session_attrs=read-write")])
}

#[test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
fn a_row_that_the_standby_lacks_is_neither_replayed_nor_signed() {
    for setting in ["on", "local"] {
        let primary = OwnPostgres::start();
        primary.query(&format!("ALTER SYSTEM SET synchronous_commit = {setting}"));
        let standby = primary.synchronous_standby();
        let server = server_on(&primary, &standby);
        let (ada, doubtful) = (Agent::declared("ada", &server), postmortem("In doubt"));
        let safe = ada.publish(&server, &postmortem("Safe"));

        standby.control("stop");
        ada.send(&server, &doubtful).problem(503, "unavailable").says("standby");
        assert_eq!(primary.query("SELECT count(*) FROM cairn_journal"), ["3"], "it is visible");
        server.get("/healthz").expect(503).says("standby");
        // One is the check-up that is under way.
        assert!(primary.query(WAITING).len() <= 1, "a backend was left waiting");

        primary.control("restart");
        eventually("reads go on", || server.get("/log/checkpoint").status == 200);
        ada.send(&server, &doubtful).problem(503, "unavailable");
        assert_eq!((server.size(), ada.publish(&server, &postmortem("Safe"))), (2, safe));
        let key = server.data().join("log.key");
        let export = [
            "export",
            "--out",
            "-",
            "--database",
            &primary.url,
            "--log-key-file",
            key.to_str().unwrap(),
        ];
        Cli::new().run(&export).expect(3).warns("standby");
        assert!(!server.log().contains("publishing again"));

        primary.control("stop");
        standby.control("start");
        standby.promote();
        assert!(!ada.insist(&server, &doubtful).replayed());
        server.await_health(200);
        Cli::new().run(&["audit", &server.url]).expect(0).says("3 entries");
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
fn a_commit_whose_wait_is_cancelled_is_acknowledged_only_once_the_standby_has_it() {
    let primary = OwnPostgres::start();
    // The only sign of a cancelled wait is a warning, which this would hide.
    primary.query("ALTER SYSTEM SET client_min_messages = error");
    let standby = primary.synchronous_standby();
    let server = server_on(&primary, &standby);
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("Cancelled"));

    standby.control("stop");
    std::thread::scope(|scope| {
        let publishing = scope.spawn(|| ada.send(&server, &draft));
        let cancel = format!(
            "SELECT pg_cancel_backend(pid) FROM ({WAITING} AND query LIKE '%unnest%') AS it"
        );
        eventually("the commit waits", || !primary.query(&cancel).is_empty());
        publishing.join().unwrap().problem(503, "unavailable");
    });
    standby.control("start");
    assert!(ada.insist(&server, &draft).replayed());
    eventually("the standby has it", || {
        standby.query("SELECT count(*) FROM cairn_journal") == ["2"]
    });
}

#[test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
fn a_reader_role_and_a_standby_can_be_exported_and_audited_but_are_not_healthy() {
    let primary = OwnPostgres::start();
    let standby = primary.synchronous_standby();
    let server = server_on(&primary, &standby);
    let ada = Agent::declared("ada", &server);
    let receipt = ada.publish(&server, &postmortem("Kept"));
    primary.query(&format!(
        "CREATE ROLE reader LOGIN PASSWORD '{}'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
         ALTER ROLE reader SET default_transaction_read_only = on",
        OwnPostgres::PASSWORD
    ));
    eventually("the standby has all", || {
        standby.query("SELECT count(*) FROM cairn_journal") == ["2"]
    });

    let key = server.data().join("log.key");
    for url in [&primary.url.replace("cairn:", "reader:"), &standby.url] {
        let cli = Cli::new();
        cli.run(&["audit", url]).expect(0).says("2 entries");
        let export =
            ["export", "--out", "e", "--database", url, "--log-key-file", key.to_str().unwrap()];
        cli.run(&export).expect(0).says("2 entries");

        let reading = Server::with(&["--database", url, "--log-key-file", key.to_str().unwrap()]);
        reading.page(receipt.name);
        reading.get("/healthz").expect(503).says("read-only");
        ada.send(&reading, &postmortem("New")).problem(503, "unavailable").says("read-only");
    }
}
