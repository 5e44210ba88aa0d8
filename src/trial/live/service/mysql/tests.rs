//! Conversations as a relay would hear them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::login::{CACHE_METADATA, DEPRECATE_EOF, PROTOCOL_41};
use super::packet::{AUTOCOMMIT, FULL, IN_TRANSACTION, MORE_RESULTS, frame, packets};
use super::shared::Shared;
use super::wire::Wire;
use crate::trial::live::call::{Outcome, Purpose, Request};
use crate::trial::live::service::protocol::{Frame, Protocol};
use crate::trial::live::service::sql::catalog::Catalog;

const COLUMN: &[u8] = b"\x03def";
const DEADLOCK: &[u8] = b"\xff\xbd\x04#40001Deadlock";

fn ok(rows: u8, status: u16) -> Vec<u8> {
    [&[0, rows, 0][..], &status.to_le_bytes(), &[0, 0]].concat()
}

fn eof(status: u16) -> Vec<u8> {
    [&[0xfe, 0, 0][..], &status.to_le_bytes()].concat()
}

/// A MariaDB that offers everything.
fn greeting() -> Vec<u8> {
    let start =
        b"\x0a10.11\0\x07\0\0\0saltsalt\0\xfe\xff\x2d\x02\0\xff\xff\x15\0\0\0\0\0\0\x1d\0\0\0";
    frame(&[start], 0)
}

fn answer(capabilities: u64) -> Vec<u8> {
    let bytes = (capabilities | PROTOCOL_41).to_le_bytes();
    frame(&[[&bytes[..4], &[0; 24], &bytes[4..], b"shop\0\0"].concat()], 1)
}

struct Connection {
    wire: Wire,
    shared: Arc<Mutex<Shared>>,
}

impl Connection {
    fn new(capabilities: u64, status: u16) -> Self {
        let table =
            |name: &str, flag: &str| [name, "f", "f", "f", flag, ""].map(String::from).into();
        let catalog =
            Catalog::new("mysql/", &[table("t", "f"), table("myisam", "t")], Default::default());
        let plain_procedures = ["plain(".to_owned()].into();
        let shared =
            Arc::new(Mutex::new(Shared { catalog, plain_procedures, ..Shared::default() }));
        let mut wire = Wire::new(shared.clone());
        wire.reply(&greeting());
        assert!(matches!(wire.request(&answer(capabilities)), Some((_, Frame::Unanswered))));
        wire.reply(&frame(&[ok(0, status)], 2));
        Self { wire, shared }
    }

    fn send(&mut self, payload: &[u8]) -> Request {
        let bytes = frame(&[payload], 0);
        assert!(self.wire.request(&bytes[..bytes.len() - 1]).is_none());
        let Some((length, Frame::Call(request))) = self.wire.request(&bytes) else { panic!() };
        assert_eq!(length, bytes.len());
        request
    }

    fn query(&mut self, sql: &str) -> Request {
        self.send(&[b"\x03", sql.as_bytes()].concat())
    }

    /// The reply must end with its last byte, and no sooner.
    fn hear(&mut self, payloads: &[&[u8]]) -> Outcome {
        let bytes = frame(payloads, 1);
        let (length, outcome) = self.wire.reply(&bytes[..bytes.len() - 1]);
        assert_eq!(outcome, None);
        self.wire.reply(&bytes[length..]).1.unwrap()
    }

    /// The call's purpose, and whether it then waits for a commit.
    fn run(&mut self, sql: &str, status: u16) -> (Purpose, bool) {
        let purpose = self.query(sql).purpose;
        self.hear(&[&ok(1, status)]);
        (purpose, self.wire.in_transaction())
    }

    /// Statement 1, with one parameter and one column.
    fn prepare(&mut self, sql: &str) {
        assert_eq!(self.send(&[b"\x16", sql.as_bytes()].concat()).purpose, Purpose::Housekeeping);
        self.hear(&[b"\0\x01\0\0\0\x01\0\x01\0\0\0\0", COLUMN, &eof(2), COLUMN, &eof(2)]);
    }

    fn searches(&self, key: &[u8]) -> bool {
        memchr::memmem::find(self.wire.searched(&[]), key).is_some()
    }
}

#[test]
fn neither_side_hears_of_tls_or_compression() {
    let (mut wire, mut said) = (Wire::default(), greeting());
    assert_eq!(wire.reply(&said), (said.len(), None));
    wire.amend_unasked(&mut said);
    assert_eq!((&said[24..26], &said[29..31]), (&[0xde, 0xf7][..], &[0xff, 0xf1][..]));
    assert_eq!(wire.backend(), Some(7));

    let mut asked = answer(1 << 5 | 1 << 27 | DEPRECATE_EOF);
    wire.request(&asked).unwrap();
    wire.amend_request(&mut asked);
    assert_eq!(asked, answer(DEPRECATE_EOF));

    // caching_sha2_password asks for more, and a command that is sent ahead waits.
    let ping = frame(&[b"\x0e"], 0);
    wire.reply(&frame(&[b"\x01\x04"], 2));
    assert!(matches!(wire.request(&frame(&[b"\x03"], 3)), Some((_, Frame::Unanswered))));
    assert!(wire.request(&ping).is_none());
    wire.reply(&frame(&[ok(0, 2)], 4));
    assert!(matches!(wire.request(&ping), Some((_, Frame::Call(_)))));
}

#[test]
fn a_reply_ends_where_the_capabilities_say() {
    let mut old = Connection::new(0, 2);
    old.query("SELECT a FROM t; CALL p()");
    let progress = b"\xff\xff\xff\x01";
    let reply =
        [b"\x01", COLUMN, &eof(2), b"\0", b"\xfb", &eof(2 | MORE_RESULTS), progress, &ok(1, 2)];
    assert_eq!(old.hear(&reply), Outcome::new("3 rows"));
    old.query("SELECT count(*) FROM t");
    assert_eq!(old.hear(&[b"\x01", COLUMN, &eof(2), b"\x010", &eof(2)]), Outcome::nothing("0"));

    let mut new = Connection::new(DEPRECATE_EOF | CACHE_METADATA, 2);
    let end = b"\xfe\0\0\x03\0\0\0";
    new.query("SELECT a FROM t");
    assert_eq!(new.hear(&[b"\x01\x01", COLUMN, end]), Outcome::nothing("no rows"));
    new.query("SELECT a FROM t");
    assert_eq!(new.hear(&[b"\x01\x00", b"\x01a", end]), Outcome::new("1 row"));
    assert!(new.wire.in_transaction());
}

#[test]
fn a_payload_may_fill_several_packets() {
    let mut it = Connection::new(0, 2);
    it.prepare("SELECT a FROM t WHERE b = ?");
    let mut execution = b"\x17\x01\0\0\0".to_vec();
    execution.resize(FULL - 3, 1);
    execution.extend(b"the key");
    assert_eq!(it.send(&execution).shown, "SELECT a FROM t WHERE b = ?");
    assert!(it.searches(b"the key"));
    assert_eq!(packets(&it.wire.reword(&[])).next().unwrap().number, 2);
    let row = vec![0xfe; FULL];
    assert_eq!(it.hear(&[b"\x01", COLUMN, &eof(2), &row, &eof(2)]), Outcome::new("1 row"));
}

#[test]
fn a_key_counts_wherever_it_was_sent() {
    let mut it = Connection::new(0, 2);
    it.prepare("INSERT INTO t VALUES (?, 'in the text')");
    it.wire.request(&frame(&[b"\x18\x01\0\0\0\0\0sent ahead"], 0));
    it.send(b"\x17\xff\xff\xff\xff\0\x01\0\0\0");
    assert!(it.searches(b"in the text") && it.searches(b"sent ahead"));
    it.hear(&[&ok(1, 2)]);

    it.run(r"SET @k = _binary'a\0b\'c'", 2);
    it.run("CALL p(@k)", 2);
    assert!(it.searches(b"a\0b'c"));
    it.run("CALL p(@other)", 2);
    assert!(!it.searches(b"a\0b'c"));
}

#[test]
fn an_execution_gets_the_types_that_a_failed_one_gave() {
    let mut it = Connection::new(0, 2);
    it.prepare("DELETE FROM t WHERE a = ?");
    let execution = |rest: &[u8]| frame(&[[b"\x17\x01\0\0\0\0\x01\0\0\0\0", rest].concat()], 0);
    for given in [&b"\x01\x01\0\x09"[..], b"\0\x09"] {
        let mut bytes = execution(given);
        it.wire.request(&bytes).unwrap();
        it.wire.amend_request(&mut bytes);
        assert_eq!(bytes, execution(b"\x01\x01\0\x09"));
    }
}

#[test]
fn whatever_commits_is_known_to() {
    use Purpose::*;
    let (mut it, open) = (Connection::new(0, 0), IN_TRANSACTION);
    assert_eq!(it.run("BEGIN", open).0, Housekeeping);
    for (sql, status, purpose) in [
        ("BEGIN", open, Commit),
        ("COMMIT AND CHAIN", open, Commit),
        ("CREATE TABLE IF NOT EXISTS t (a int)", 0, Commit),
        ("TRUNCATE t", 0, Write),
        ("SET autocommit = 1", AUTOCOMMIT, Commit),
    ] {
        assert_eq!(it.run("INSERT INTO t VALUES (1)", open), (Write, true), "before {sql}");
        assert_eq!(it.run(sql, status), (purpose, false), "{sql}");
    }
}

#[test]
fn a_write_that_no_rollback_undoes_lasts_at_once_and_its_commit_is_still_a_step() {
    for lasting in ["INSERT INTO myisam VALUES (1)", "CALL unknown()", "EXECUTE IMMEDIATE 'COMMIT'"]
    {
        let mut it = Connection::new(0, 0);
        it.run("INSERT INTO t VALUES ('the key')", IN_TRANSACTION);
        assert_eq!(it.run(lasting, IN_TRANSACTION), (Purpose::Write, false));
        assert_eq!(it.run("COMMIT", 0), (Purpose::Write, false));
        assert!(it.searches(b"the key"));
        assert_eq!(it.run("COMMIT", 0), (Purpose::Commit, false));
    }
}

#[test]
fn after_an_error_the_server_is_asked_whether_the_transaction_is_open() {
    let mut it = Connection::new(0, 0);
    it.run("INSERT INTO t VALUES (1)", IN_TRANSACTION);
    it.query("INSERT INTO t VALUES (2)");
    assert_eq!(it.hear(&[DEADLOCK]), Outcome::error("deadlock"));
    let ping = it.wire.follow_up().unwrap();
    it.wire.request(&ping).unwrap();
    it.hear(&[&ok(0, 0)]);
    assert!(!it.wire.in_transaction() && it.wire.follow_up().is_none());
}

#[test]
fn a_call_that_commits_its_own_work_is_held_open_or_is_said_not_to_be() {
    for (status, sql, expected) in [
        (AUTOCOMMIT, "INSERT INTO t VALUES (1)", Some(true)),
        (AUTOCOMMIT, "BEGIN; DELETE FROM t; DELETE FROM t; COMMIT;", Some(true)),
        (AUTOCOMMIT, "SELECT * FROM t; DELETE FROM t", Some(false)),
        (AUTOCOMMIT, "DELETE FROM t; BEGIN; DELETE FROM t; COMMIT", Some(false)),
        (AUTOCOMMIT, "CALL plain()", Some(false)),
        (AUTOCOMMIT, "BEGIN; DELETE FROM t", None),
        (0, "DELETE FROM t; COMMIT", Some(true)),
        (0, "DELETE FROM t; COMMIT; DELETE FROM t", Some(false)),
        (0, "SELECT * FROM t; DELETE FROM myisam", Some(false)),
        (0, "CALL unknown()", Some(false)),
        (0, "CALL shop.plain(1)", None),
        (0, "DELETE FROM t", None),
    ] {
        let mut it = Connection::new(0, status);
        if sql.contains("plain") {
            // A procedure may write any table, and so also the one without transactions.
            it.shared.lock().catalog = Catalog::default();
        }
        let can_overlap = it.query(sql).can_overlap;
        let overlap = it.wire.overlap(&frame(&[format!("\x03{sql}")], 0));
        assert_eq!(can_overlap.then_some(overlap.is_some()), expected, "{sql}");
    }
}

#[test]
fn the_halves_of_a_call_get_the_reply_that_the_whole_would_have() {
    let mut it = Connection::new(0, 0);
    it.query("DELETE FROM t; COMMIT");
    let overlap = it.wire.overlap(&frame(&[b"\x03DELETE FROM t; COMMIT"], 0)).unwrap();
    assert_eq!(overlap.request, frame(&[b"\x03DELETE FROM t"], 0));
    let joined = (overlap.join_replies)(frame(&[ok(1, IN_TRANSACTION)], 1), frame(&[ok(0, 0)], 1));
    assert_eq!(joined, frame(&[ok(1, IN_TRANSACTION | MORE_RESULTS), ok(0, 0)], 1));
}

#[test]
fn what_is_not_understood_is_noted_and_never_answered() {
    let unfollowed = |it: &Connection| it.shared.lock().unfollowed.clone().unwrap();
    let mut it = Connection::new(0, 2);
    assert_eq!(it.send(b"\x12").purpose, Purpose::Write);
    assert_eq!(it.wire.reply(&frame(&[ok(0, 2)], 1)), (0, None));
    assert_eq!(unfollowed(&it), "the command 0x12");

    let mut it = Connection::new(0, 2);
    it.query("LOAD DATA LOCAL INFILE 'a' INTO TABLE t");
    assert_eq!(it.wire.reply(&frame(&[b"\xfba"], 1)), (0, None));
    assert_eq!(unfollowed(&it), "LOAD DATA LOCAL");

    let mut it = Connection::new(0, 2);
    it.query("XA START 'a'");
    assert!(unfollowed(&it).contains("XA"));
}
