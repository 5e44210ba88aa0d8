//! Finds the rows that hold a message's key, and writes the SQL that counts them.

use itertools::Itertools;

use super::Rows;
use crate::trial::live::service::ServiceError;

/// Of the fixed text around a key, as in `order:KEY`.
const MAX_AFFIX: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableRows {
    /// Quoted and qualified as far as SQL needs.
    pub table: String,
    /// All its rows.
    pub rows: u64,
    /// The best first: the key alone, then with fixed text around it, then anywhere in a value.
    pub keyed: Vec<KeyedColumn>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyedColumn {
    /// It holds the key, or else refers to a row that does.
    pub column: String,
    /// Which spelling of the key it holds, as a place in the `values` that were asked for.
    pub value: usize,
    /// Picks the rows for one key, which goes in place of `{}`.
    pub condition: String,
    /// How many those are now.
    pub rows: u64,
    /// Whether a unique constraint holds that count to one.
    pub is_unique: bool,
}

/// A database's tables. All names are quoted.
#[derive(Default)]
pub struct Layout {
    pub columns: Vec<Column>,
    /// Each foreign key of one column: its table and column, and those that it refers to.
    pub references: Vec<[String; 4]>,
}

/// One way to read a column as text. A binary column has two.
pub struct Column {
    pub table: String,
    pub name: String,
    /// SQL for that text, and SQL for what can be compared with it.
    pub text: String,
    pub compared: String,
    /// Whether a unique key has this column alone.
    pub is_unique: bool,
}

/// A condition that picks a key's rows.
struct Match {
    column: String,
    value: usize,
    condition: String,
    fit: Fit,
    is_unique: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    Affixed,
    Within,
}

struct Search<'a> {
    client: &'a dyn Rows,
    columns: &'a [Column],
    references: &'a [[String; 4]],
    values: &'a [String],
}

/// `values` hold only letters, digits and hyphens.
pub fn tables_with(
    client: &dyn Rows,
    Layout { columns, references }: &Layout,
    tables: &[String],
    values: &[String],
) -> Result<Vec<TableRows>, ServiceError> {
    let search = Search { client, columns, references, values };
    tables.iter().unique().map(|table| search.table(table)).collect()
}

impl Search<'_> {
    fn table(&self, table: &str) -> Result<TableRows, ServiceError> {
        let rows = self.count(table, "true")?;
        let mut matches = if rows == 0 { Vec::new() } else { self.matches(table)? };
        if matches.is_empty() && rows > 0 {
            matches = self.matches_by_reference(table)?;
        }
        let mut keyed = Vec::new();
        for Match { column, value, condition, fit, is_unique } in matches {
            let rows = self.count(table, &condition.replace("{}", &self.values[value]))?;

            keyed.push((fit, KeyedColumn { column, value, condition, rows, is_unique }));
        }
        keyed.retain(|(_, it)| it.rows > 0);
        keyed.sort_by_key(|(fit, it)| (*fit, u64::MAX - it.rows));
        Ok(TableRows {
            table: table.into(),
            rows,
            keyed: keyed.into_iter().map(|it| it.1).collect(),
        })
    }

    fn matches(&self, table: &str) -> Result<Vec<Match>, ServiceError> {
        let mut matches = Vec::new();
        for column in self.columns.iter().filter(|column| column.table == table) {
            for (place, value) in self.values.iter().enumerate() {
                let Column { text, compared, .. } = column;
                let sql = format!(
                    "SELECT DISTINCT {text} FROM {table} WHERE {text} LIKE '%{value}%' LIMIT 2"
                );
                let affixes = match &self.client.rows(&sql)?.concat()[..] {
                    [] => continue,
                    [only] => self.fixed_affixes(column, only, value)?,
                    _ => None,
                };
                let (fit, condition) = match affixes {
                    Some(around) if around == "{}" => (Fit::Whole, format!("{compared} = '{{}}'")),
                    Some(around) => (Fit::Affixed, format!("{compared} = '{around}'")),
                    None => (Fit::Within, format!("{text} LIKE '%{{}}%'")),
                };
                let is_unique = column.is_unique && fit != Fit::Within;
                let column = column.name.clone();
                matches.push(Match { column, value: place, condition, fit, is_unique });
            }
        }
        Ok(matches)
    }

    /// `found` with `{}` for the key, if the rest would be the same for another key.
    fn fixed_affixes(
        &self,
        Column { table, text, .. }: &Column,
        found: &str,
        value: &str,
    ) -> Result<Option<String>, ServiceError> {
        let Some((prefix, suffix)) = found.split_once(value) else { return Ok(None) };
        let around = [prefix, suffix].concat();
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-:/.@#+ ".contains(it);
        // Several digits may be a time or a serial number, which other rows can share by chance.
        let is_short = around.len() <= MAX_AFFIX && around.matches(char::is_numeric).count() <= 2;
        if !is_short || !around.chars().all(is_plain) {
            return Ok(None);
        }
        let others = format!("{text} NOT LIKE '%{value}%'");
        let is_fixed = around.is_empty()
            || self.count(table, &format!("{others} AND {text} LIKE '{prefix}%{suffix}'"))? > 0
            || !around.contains(char::is_numeric) && self.count(table, &others)? == 0;
        Ok(is_fixed.then(|| format!("{prefix}{{}}{suffix}")))
    }

    fn matches_by_reference(&self, table: &str) -> Result<Vec<Match>, ServiceError> {
        let mut matches = Vec::new();
        for [_, column, parent, id] in self.references.iter().filter(|it| it[0] == table) {
            let is_unique = self
                .columns
                .iter()
                .any(|it| it.table == table && it.name == *column && it.is_unique);
            matches.extend(self.matches(parent)?.into_iter().map(|found| Match {
                column: column.clone(),
                condition: format!(
                    "{column} IN (SELECT {id} FROM {parent} WHERE {})",
                    found.condition
                ),
                is_unique: is_unique && found.is_unique,
                ..found
            }));
        }
        Ok(matches)
    }

    fn count(&self, table: &str, condition: &str) -> Result<u64, ServiceError> {
        let rows = self.client.rows(&format!("SELECT count(*) FROM {table} WHERE {condition}"))?;
        Ok(rows.concat().concat().parse().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;
    use rusqlite::types::Value;

    use super::*;

    impl Rows for Connection {
        fn rows(&self, sql: &str) -> Result<Vec<Vec<String>>, ServiceError> {
            let text = |value| match value {
                Value::Text(text) => text,
                Value::Integer(number) => number.to_string(),
                _ => String::new(),
            };
            let mut statement = self.prepare(sql).unwrap();
            let width = statement.column_count();
            let rows =
                statement.query_map([], |row| (0..width).map(|it| row.get(it).map(text)).collect());
            Ok(rows.unwrap().map(Result::unwrap).collect())
        }
    }

    #[test]
    fn each_table_is_counted_by_the_closest_fit_to_the_key() {
        let database = Connection::open_in_memory().unwrap();
        let tables = r#"
            CREATE TABLE orders (id PRIMARY KEY, note, ref);
            INSERT INTO orders VALUES (1, '{"for": "abc"}', 'abc'), (2, '', 'xyz');
            CREATE TABLE inbox (name PRIMARY KEY);
            INSERT INTO inbox VALUES ('v1:abc'), ('v1:xyz');
            CREATE TABLE tries (name PRIMARY KEY);
            INSERT INTO tries VALUES ('abc-qrs'), ('xyz-tuv');
            CREATE TABLE lines (order_id REFERENCES orders (id));
            INSERT INTO lines VALUES (1), (1), (2);
            CREATE TABLE log (words);
            INSERT INTO log VALUES ('started');"#;
        database.execute_batch(tables).unwrap();
        let columns = "SELECT t.name, c.name, pk FROM sqlite_schema t, pragma_table_info(t.name) c";
        let column = |row: Vec<String>| {
            let [table, name, key] = row.try_into().unwrap();
            Column {
                table,
                text: name.clone(),
                compared: name.clone(),
                name,
                is_unique: key == "1",
            }
        };
        let layout = Layout {
            columns: database.rows(columns).unwrap().into_iter().map(column).collect(),
            references: vec![["lines", "order_id", "orders", "id"].map(String::from)],
        };
        let tables = ["orders", "inbox", "tries", "lines", "log"].map(String::from);
        let found =
            tables_with(&database, &layout, &tables, &["4242".into(), "abc".into()]).unwrap();
        let in_brief = |table: &TableRows| {
            let best = table.keyed.first().map(|it| {
                assert_eq!(it.value, 1);
                format!("{} {} {}", it.condition, it.rows, it.is_unique)
            });
            format!("{} {}: {}", table.table, table.rows, best.unwrap_or_default())
        };
        assert_eq!(
            found.iter().map(in_brief).collect_vec(),
            [
                "orders 2: ref = '{}' 1 false",
                "inbox 2: name = 'v1:{}' 1 true",
                "tries 2: name LIKE '%{}%' 1 false",
                "lines 3: order_id IN (SELECT id FROM orders WHERE ref = '{}') 2 false",
                "log 1: ",
            ]
        );
    }
}
