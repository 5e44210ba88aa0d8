//! Finds which of a gate's columns are booleans. SQLite returns booleans as plain numbers, so only
//! the text of the SQL can tell them from ids.

use super::lexer::outermost;

const TESTS: [&str; 21] = [
    "=", "==", "<>", "!=", "<", "<=", ">", ">=", "and", "or", "not", "exists", "in", "is",
    "isnull", "notnull", "like", "glob", "between", "true", "false",
];
const AFTER_THE_COLUMNS: [&str; 9] =
    ["from", "where", "group", "having", "order", "limit", "union", "except", "intersect"];
/// Deeper than anyone nests a test, and shallow enough for the stack.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// An expression that is true or false.
    Test,
    /// Any other expression.
    Computed,
    /// A table's column that was declared boolean.
    Flag,
    Stored,
    /// All of a table's columns.
    Star,
}

/// One for each column that the statement lists. `setup` holds the words of the tables' definitions.
pub fn shapes(statement: &[String], setup: &[String]) -> Vec<Shape> {
    let shape = |column: &[String]| match column {
        [.., last] if last == "*" => Shape::Star,
        [name] | [_, _, name] if column.len() == 1 || column[1] == "." => {
            named(name, statement, setup)
        }
        _ if is_test(column, 0) => Shape::Test,
        _ => Shape::Computed,
    };
    columns(statement).into_iter().map(shape).collect()
}

fn named(name: &str, statement: &[String], setup: &[String]) -> Shape {
    if TESTS.contains(&name) {
        return Shape::Test;
    }
    // A subquery may have given the name to an expression.
    let selects = statement.iter().enumerate().filter(|(_, word)| *word == "select");
    let mut inner =
        selects.take(MAX_DEPTH).flat_map(|(start, _)| columns(enclosed(&statement[start..])));
    if let Some(column) =
        inner.find(|it| matches!(it, [.., by, alias] if by == "as" && alias == name))
    {
        return if is_test(column, 0) { Shape::Test } else { Shape::Computed };
    }
    let declared = |pair: &[String]| pair[0] == name && pair[1].starts_with("bool");
    if setup.windows(2).any(declared) { Shape::Flag } else { Shape::Stored }
}

/// What follows `RETURNING` or else the main `SELECT`, cut at its commas.
fn columns(statement: &[String]) -> Vec<&[String]> {
    let place = |keyword| outermost(statement).find(|(_, word)| *word == keyword);
    let Some((keyword, _)) = place("returning").or_else(|| place("select")) else { return vec![] };
    let (mut columns, mut start, mut end) = (Vec::new(), keyword + 1, statement.len());
    for (index, word) in outermost(statement).skip_while(|(index, _)| *index <= keyword) {
        if word == "," {
            columns.push(&statement[start..index]);
            start = index + 1;
        } else if AFTER_THE_COLUMNS.contains(&word) && statement[index - 1] != "distinct" {
            end = index;
            break;
        }
    }
    columns.push(&statement[start..end]);
    columns
}

/// The words up to the bracket that closes one opened before them.
fn enclosed(words: &[String]) -> &[String] {
    let mut depth = 0;
    let end = words.iter().position(|word| {
        depth += i32::from(word == "(") - i32::from(word == ")");
        depth < 0
    });
    &words[..end.unwrap_or(words.len())]
}

fn is_test(expression: &[String], depth: usize) -> bool {
    let [first, rest @ ..] = expression else { return false };
    // Inside a CASE, only its results count, and not its conditions.
    let (mut cases, mut previous) = (0, "");
    for (_, word) in outermost(expression) {
        cases += i32::from(word == "case") - i32::from(word == "end");
        let is_result = matches!(previous, "then" | "else") && matches!(word, "true" | "false");
        if is_result || cases == 0 && TESTS.contains(&word) {
            return true;
        }
        previous = word;
    }
    let inner = |words| depth < MAX_DEPTH && is_test(words, depth + 1);
    match (first.as_str(), rest) {
        // How SQLite's users ask whether the last statement did anything.
        ("changes", [open, ..]) => open == "(",
        ("(", [select, ..]) if select == "select" => columns(enclosed(rest)).into_iter().any(inner),
        ("(", _) => inner(enclosed(rest)),
        ("coalesce" | "ifnull", [_, arguments @ ..]) => inner(enclosed(arguments)),
        _ => false,
    }
}
