//! What a statement is for, in PostgreSQL's SQL.

use std::sync::LazyLock;

use regex::Regex;
use sqlparser::dialect::PostgreSqlDialect;

use crate::trial::live::call::{Purpose, Request};
use crate::trial::live::service::sql::statement::{self, pattern};

/// These are matched against a statement's shape.
static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(begin|start|set|reset|show|savepoint|release|deallocate|discard|close|listen|unlisten|create)\b
        | ^prepare\ \S+\ (\(|as\b)
        | ^rollback\ (work\ |transaction\ )?to\b
        | ^select\ (\?(\ \+\ \?)?|(pg_catalog\ \.\ )?(version|current_\w+|set_config|pg_advisory_unlock_all|pg_backend_pid)\ \([^()]*\))(\ as\ \w+)?$
        | ^(select|with)\b.*\bfrom\ (pg_catalog\b|information_schema\b|pg_(type|class|namespace|attribute|range|enum)\b)",
    )
});

/// A request for each statement in `sql`.
pub fn read(sql: &str) -> Vec<Request> {
    statement::read(sql, &PostgreSqlDialect {}, purpose)
}

/// Whether the statement waits for rows from the program.
pub fn is_copy_in(statement: &Request) -> bool {
    statement.shapes.iter().any(|it| it.starts_with("copy ") && it.contains(" from stdin"))
}

fn purpose(shape: &str, is_writing_query: bool) -> Purpose {
    match shape.split(' ').next().unwrap_or_default() {
        _ if is_writing_query => Purpose::Write,
        _ if HOUSEKEEPING.is_match(shape) => Purpose::Housekeeping,
        "select" | "with" | "values" | "table" | "(" => Purpose::Read,
        "commit" | "end" => Purpose::Commit,
        "rollback" | "abort" => Purpose::Rollback,
        _ => Purpose::Write,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(sql: &str) -> Request {
        Request::join(read(sql))
    }

    #[test]
    fn only_what_reads_or_changes_something_can_be_a_step() {
        use Purpose::*;
        for (sql, expected) in [
            ("BEGIN ISOLATION LEVEL SERIALIZABLE", Housekeeping),
            ("/* app */ SET search_path = shop", Housekeeping),
            ("SET application_name = 'a; b'", Housekeeping),
            ("-- ping", Housekeeping),
            ("SELECT 1", Housekeeping),
            ("select pg_catalog.version()", Housekeeping),
            ("SELECT t.oid\nFROM pg_type t", Housekeeping),
            ("ROLLBACK TO SAVEPOINT s", Housekeeping),
            ("ROLLBACK", Rollback),
            ("SELECT \"update\" FROM seen WHERE k = 'delete'", Read),
            ("SELECT 1 FROM seen WHERE k = $1 FOR UPDATE", Write),
            ("SELECT pg_catalog.pg_try_advisory_xact_lock($1)", Read),
            ("SELECT set_config('a', $1, true), settle_up($2)", Read),
            ("WITH new AS (INSERT INTO seen VALUES ($1) RETURNING 1) SELECT * FROM new", Write),
            ("BEGIN; SET LOCAL a = 1; TRUNCATE seen; COMMIT", Write),
        ] {
            assert_eq!(one(sql).purpose, expected, "{sql}");
        }
    }

    #[test]
    fn no_literal_and_no_comment_is_shown() {
        for value in [
            "'12 Elm St'",
            "'it''s Elm'",
            r"E'it\'s Elm'",
            "$$Elm$$",
            "$a$ $$ Elm $a$",
            "U&'Elm'",
            "N'Elm'",
            "X'4242'",
            "4242.5",
            "1 /* Elm */",
            "'Elm",
        ] {
            let Request { shown, brief, shapes, .. } =
                one(&format!("UPDATE t SET a = 1 WHERE b = {value}"));
            let all = format!("{shown} {brief} {shapes:?}");
            assert!(!all.contains("Elm") && !all.contains("4242"), "{value}: {all}");
        }
    }

    #[test]
    fn a_statement_in_brief_is_its_verb_table_and_condition() {
        for (sql, expected) in [
            (
                r#"SELECT "e"."id", "e"."x" FROM "e" WHERE "e"."id" = 'evt' LIMIT 21"#,
                "SELECT e WHERE id = ?",
            ),
            (
                "select id from shop.jobs limit 1 for update skip locked",
                "SELECT jobs for update skip locked",
            ),
            (
                "INSERT INTO seen (a, b) VALUES ($1, 2) ON CONFLICT DO NOTHING RETURNING 1",
                "INSERT seen ON CONFLICT DO NOTHING",
            ),
            (
                "UPDATE jobs SET a = (SELECT 1 WHERE true) WHERE id = $1",
                "UPDATE jobs WHERE id = $1",
            ),
            ("SELECT pg_advisory_lock(7)", "SELECT pg_advisory_lock(?)"),
            ("DELETE FROM", "DELETE FROM"),
        ] {
            assert_eq!(one(sql).brief, expected);
        }
    }

    #[test]
    fn a_shape_is_the_same_whatever_the_values() {
        let shape = |sql| one(sql).shapes;
        assert_eq!(
            shape("INSERT INTO t VALUES (1, 'a'), (2, 'b') -- x"),
            shape("insert into t values ($1, $2)")
        );
        assert_ne!(shape("DELETE FROM t1"), shape("DELETE FROM t2"));
    }
}
