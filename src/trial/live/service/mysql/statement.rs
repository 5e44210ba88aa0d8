//! What a statement is for, in MySQL's SQL, and what it does to its transaction.

use std::sync::LazyLock;

use regex::Regex;
use sqlparser::dialect::MySqlDialect;

use crate::trial::live::call::{Purpose, Request};
use crate::trial::live::service::sql::statement::{self, pattern};

/// These are matched against a statement's shape.
static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(begin(\ work)?$|start\ transaction\b|rollback\ (work\ )?to\b|set\ (session\ )?transaction\b)
        | ^(show|use|savepoint|release|prepare|deallocate|drop\ prepare|describe|desc|get\ diagnostics)\b
        | ^select\b.*\bfrom\ information_schema\b",
    )
});
/// A word before a bracket, or one that brings in a table, a sequence or another statement.
static REACHES_OUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\S+ \(|\b(from|for|nextval|into|global|persist|password)\b"));
/// What drivers call as they connect, and what only reads the session's own state.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(\W+|select|as|in|and|or|version|database|schema|user|current_\w+|connection_id|now
        |utc_timestamp|timediff|convert_tz|concat|concat_ws|replace|cast|char|convert|if|ifnull|nullif
        |coalesce|last_insert_id|row_count|found_rows)\ \($",
    )
});
/// The server runs statements that Cairn does not see: from a string, or in MariaDB's blocks.
static OPAQUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(execute|begin not|declare|if|case|loop|while|repeat|for|set statement|\S+ :|\(SQL)( |$)",
    )
});
static COMMITS_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(create|alter|drop|rename|truncate|lock|grant|revoke|analyze|check|optimize|repair|flush|reset) ",
    )
});

/// What a statement does to the transaction that it comes in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Control {
    None,
    /// It commits that one, and begins another.
    Begins,
    /// `COMMIT` or `ROLLBACK`.
    Ends,
    /// It commits that one, and cannot be rolled back itself, as `TRUNCATE` cannot.
    CommitsFirst,
    /// It commits or not, as the session stands, and the server's status then tells which.
    MayCommit,
    /// `CALL`, which does whatever its procedure does.
    Calls,
    /// It may do anything, any number of times.
    Opaque,
    /// A distributed transaction outlives its session.
    Distributed,
}

/// A request for each statement in `sql`. `has_escapes` is whether a backslash escapes in a string.
pub fn read(sql: &str, has_escapes: bool) -> Vec<Request> {
    // MariaDB runs what is in such a comment, as both servers do with the other kind.
    let sql = sql.replace("/*M!", "/*!");
    let sql = if has_escapes { sql } else { sql.replace('\\', r"\\") };
    let mut statements = statement::read(&sql, &MySqlDialect {}, purpose);
    for statement in statements.iter_mut().filter(|it| control(it) == Control::Opaque) {
        // The catalog takes this name for one that may touch anything.
        statement.names.insert("execute".into());
    }
    statements
}

pub fn shape(statement: &Request) -> &str {
    statement.shapes.first().map_or("", String::as_str)
}

pub fn verb(statement: &Request) -> &str {
    shape(statement).split(' ').next().unwrap_or_default()
}

pub fn control(statement: &Request) -> Control {
    let shape = shape(statement);
    let is_temporary = shape.split(' ').take(4).any(|word| word == "temporary");
    match verb(statement) {
        _ if OPAQUE.is_match(shape) => Control::Opaque,
        _ if statement.purpose.ends_transaction() => Control::Ends,
        _ if COMMITS_FIRST.is_match(shape)
            && !is_temporary
            && !shape.starts_with("drop prepare") =>
        {
            Control::CommitsFirst
        }
        "begin" | "start" => Control::Begins,
        "set" if shape.contains("autocommit") => Control::MayCommit,
        "unlock" => Control::MayCommit,
        "call" => Control::Calls,
        "xa" => Control::Distributed,
        _ => Control::None,
    }
}

fn purpose(shape: &str, is_writing_query: bool) -> Purpose {
    let stays_in_session = || REACHES_OUT.find_iter(shape).all(|it| HARMLESS.is_match(it.as_str()));
    match shape.split(' ').next().unwrap_or_default() {
        _ if is_writing_query || OPAQUE.is_match(shape) => Purpose::Write,
        _ if HOUSEKEEPING.is_match(shape) => Purpose::Housekeeping,
        "select" | "set" | "do" if stays_in_session() => Purpose::Housekeeping,
        "create" if !shape.contains(" select ") && !shape.starts_with("create or ") => {
            Purpose::Housekeeping
        }
        "select" | "with" | "values" | "table" | "(" => Purpose::Read,
        "commit" => Purpose::Commit,
        "rollback" => Purpose::Rollback,
        _ => Purpose::Write,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(sql: &str) -> Request {
        Request::join(read(sql, true))
    }

    #[test]
    fn only_what_reads_or_changes_something_can_be_a_step() {
        use Purpose::*;
        for (sql, expected) in [
            ("START TRANSACTION READ WRITE", Housekeeping),
            ("SET NAMES utf8mb4", Housekeeping),
            ("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", Housekeeping),
            ("SET sql_mode = (SELECT CONCAT(@@sql_mode, ',ANSI'))", Housekeeping),
            (
                "SELECT VERSION(), @@sql_mode, CONVERT_TZ('2001-01-01', 'UTC', 'UTC') IS NULL",
                Housekeeping,
            ),
            ("SELECT LAST_INSERT_ID() # ; DELETE FROM t", Housekeeping),
            ("CREATE TABLE IF NOT EXISTS t (a int)", Housekeeping),
            ("ROLLBACK TO SAVEPOINT s", Housekeeping),
            ("ROLLBACK", Rollback),
            ("COMMIT AND CHAIN", Commit),
            ("SELECT `update` FROM seen WHERE k = \"delete\"", Read),
            ("SELECT GET_LOCK(?, 5)", Read),
            ("SELECT concat(settle(1))", Read),
            ("SELECT NEXT VALUE FOR invoices", Read),
            ("SELECT 1 FROM seen LOCK IN SHARE MODE", Write),
            ("SET @n = (SELECT count(*) FROM seen)", Write),
            ("SET @n = settle(1)", Write),
            ("DO RELEASE_LOCK('a')", Write),
            ("SET STATEMENT max_statement_time = 1 FOR DELETE FROM t", Write),
            ("BEGIN NOT ATOMIC DELETE FROM t; END", Write),
            ("CREATE TABLE copy AS SELECT * FROM t", Write),
            ("/*!50000 DELETE FROM t */", Write),
            ("/*M!100100 DELETE FROM t */", Write),
            ("SELECT 1--1; DELETE FROM t", Write),
            (r"SELECT 'a\''; DELETE FROM t -- '", Write),
        ] {
            assert_eq!(one(sql).purpose, expected, "{sql}");
        }
        assert_eq!(Request::join(read(r"SELECT 'a\'; DELETE FROM t -- '", false)).purpose, Write);
    }

    #[test]
    fn no_literal_and_no_comment_is_shown() {
        for value in [
            "'12 Elm St'",
            r"'it\'s Elm'",
            r#""an \"Elm""#,
            r"N'it\'s Elm'",
            "_binary'Elm'",
            "X'4242'",
            "0x4242",
            "0b101101",
            "b'101101'",
            "4242e0",
            "-4242.5",
            "1 # Elm",
            "1 /*!50000 + 4242 */",
            "'Elm",
        ] {
            let Request { shown, brief, shapes, .. } =
                one(&format!("UPDATE t SET a = 1 WHERE b = {value}"));
            let all = format!("{shown} {brief} {shapes:?}");
            assert!(
                !["Elm", "elm", "4242", "101101"].iter().any(|it| all.contains(it)),
                "{value}: {all}"
            );
        }
    }

    #[test]
    fn a_statement_in_brief_says_what_it_does_with_a_duplicate() {
        for (sql, expected) in [
            ("INSERT IGNORE INTO `shop`.`seen` VALUES (?)", "INSERT IGNORE seen"),
            ("REPLACE INTO seen VALUES (1)", "REPLACE seen"),
            (
                "INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE n = 2",
                "INSERT t ON DUPLICATE KEY UPDATE n = ?",
            ),
        ] {
            assert_eq!(one(sql).brief, expected);
        }
    }

    #[test]
    fn a_table_in_double_quotes_is_named() {
        assert!(one(r#"SELECT * FROM a, "Orders""#).names.contains("orders"));
    }
}
