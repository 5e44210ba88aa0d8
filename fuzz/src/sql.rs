//! The splitter that cuts a schema's SQL into statements.

use crate::trial::schema::sql::{self, Dialect};

pub fn check(text: &str) {
    for dialect in [Dialect::Portable, Dialect::Sqlite, Dialect::Postgres] {
        let statements = match sql::read("sql_handler", text, dialect) {
            Ok(statements) => statements,
            Err(refusal) => {
                assert_printable(&refusal.to_string());
                continue;
            }
        };
        assert!(statements.len() <= text.matches(';').count() + 1);
        for statement in &statements {
            assert_printable(&statement.shown);
            assert!(!statement.shown.contains('\n'));
            // What is sent as one statement must be one, or a step would hide a second.
            if let Ok(again) = sql::read("sql_handler", &statement.for_sqlite, dialect) {
                assert!(again.len() <= 1, "{:?}", statement.for_sqlite);
            }
        }
    }
}

fn assert_printable(text: &str) {
    assert!(!text.contains(|it: char| it.is_control() && it != '\n'), "{text:?}");
}
