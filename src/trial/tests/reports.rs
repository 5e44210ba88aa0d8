//! What a report says, and that a stranger's text stays text in it.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::*;

#[test]
fn a_failure_is_signed_as_these_very_words() {
    let report = report(&Engine::Sqlite, schema(SEEN, &format!("{CLAIM}; effect")));
    let record = report.record("ab".repeat(32).parse().unwrap()).unwrap();
    assert_eq!((record.get("engine"), record.get("verdict")), (Some("SQLite 3"), Some("lost")));
    assert_eq!(record.get("body").unwrap(), include_str!("lost.md").trim_end());
}

#[test]
fn a_statement_cannot_leave_its_cell() {
    let statement = r"SELECT '`` | \| <b>[x](http://example.com)' AS `a`";
    let draft = schema("", &format!("{statement}; effect")).with("sql_dialect", "sqlite");
    let record = report(&Engine::Sqlite, draft).record("ab".repeat(32).parse().unwrap()).unwrap();
    let mut quoted = Vec::new();
    for event in Parser::new_ext(record.get("body").unwrap(), Options::ENABLE_TABLES) {
        match event {
            Event::Code(code) => quoted.push(code.to_string()),
            Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => panic!("{event:?}"),
            _ => {}
        }
    }
    assert_eq!(quoted, [statement, "effect", statement, "effect"]);
}

#[test]
fn neither_a_statement_nor_an_error_can_steer_the_terminal() {
    let report = report(&Engine::Sqlite, schema("", "SELECT '\u{202e}'; effect"));
    assert!(report.to_string().contains("SELECT '[U+202E]'"), "{report}");
    let echo = "SELECT json_extract('{}', char(27) || '[2J' || char(10) || 'once'); effect";
    expect_invalid(&Engine::Sqlite, schema("", echo), "[U+001B][2J once");
}

#[test]
fn a_long_race_says_that_it_was_cut_short() {
    let handler = format!("{} effect keyed", "SELECT 1;".repeat(6));
    let report = expect(&Engine::Sqlite, schema("", &handler), "once");
    assert_eq!(report.scenarios[1].schedules, 500);
    assert!(report.to_string().contains("only the 500 interleavings"), "{report}");
}
