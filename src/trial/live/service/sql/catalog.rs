//! Which tables a statement touches. Any name in it that is also a table's counts, and wherever a
//! view, a trigger or a function could reach further, it is taken to touch the whole database.

use std::collections::{BTreeMap, BTreeSet};

use crate::trial::live::call::{Access, Purpose, Request};

#[derive(Default)]
pub struct Catalog {
    /// The place that includes all its tables.
    database: &'static str,
    tables: BTreeMap<String, Table>,
    functions: BTreeSet<String>,
}

/// Tables of one name in several schemas are taken for one.
#[derive(Default)]
struct Table {
    /// A view, or a table with rules, row security or partitions.
    stands_for_others: bool,
    /// It has a trigger, or a default that calls a function.
    runs_code: bool,
    /// An update or a delete changes the rows that refer to it.
    cascades: bool,
    /// A rollback does not undo what is written to it.
    has_no_transactions: bool,
    /// What its foreign keys refer to.
    parents: Vec<String>,
}

impl Catalog {
    /// Each of `rows` has a table's name in lower case, a `t` or an `f` for each of a [`Table`]'s
    /// flags, and its parents, one to a line. `functions` are the names that may touch anything.
    pub fn new(database: &'static str, rows: &[Vec<String>], functions: BTreeSet<String>) -> Self {
        let mut tables = BTreeMap::<_, Table>::new();
        for row in rows {
            let [name, stands_for_others, runs_code, cascades, has_no_transactions, parents] =
                &row[..]
            else {
                continue;
            };
            let table = tables.entry(name.clone()).or_default();
            table.stands_for_others |= stands_for_others == "t";
            table.runs_code |= runs_code == "t";
            table.cascades |= cascades == "t";
            table.has_no_transactions |= has_no_transactions == "t";
            table.parents.extend(parents.lines().map(String::from));
        }
        Self { database, tables, functions }
    }

    pub fn place(&self, table: &str) -> String {
        format!("{}{table}/", self.database)
    }

    /// Whether any of these places includes the table.
    pub fn includes(&self, places: &BTreeSet<String>, table: &str) -> bool {
        let place = self.place(table);
        places.iter().any(|wider| place.starts_with(wider))
    }

    /// Whether the request may write something that a rollback does not undo.
    pub fn outlasts_rollback(&self, request: &Request) -> bool {
        let written = self.access(request).writes;
        self.tables.iter().any(|(name, it)| it.has_no_transactions && self.includes(&written, name))
    }

    /// A commit touches what its transaction did, which the scheduler adds.
    pub fn access(&self, Request { purpose, names, .. }: &Request) -> Access {
        if *purpose < Purpose::Read {
            return Access::default();
        }
        if !self.functions.is_disjoint(names) {
            return Access::to(self.database, Purpose::Write);
        }
        let writes = *purpose == Purpose::Write;
        let alters_rows = ["update", "delete", "merge", "replace", "truncate"]
            .iter()
            .any(|it| names.contains(*it));
        let mut access = Access::default();
        for (name, table) in names.iter().filter_map(|name| self.tables.get_key_value(name)) {
            if table.stands_for_others
                || writes && (table.runs_code || table.cascades && alters_rows)
            {
                return Access::to(self.database, *purpose);
            }
            access.add(&Access::to(&self.place(name), *purpose));
            if writes {
                access.reads.extend(table.parents.iter().map(|parent| self.place(parent)));
            }
        }
        if access == Access::default() { Access::to(self.database, *purpose) } else { access }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trial::live::service::postgres::statement;

    #[test]
    fn statements_conflict_unless_nothing_can_join_their_tables() {
        let tables = [
            ("orders", Table::default()),
            ("mails", Table::default()),
            ("lines", Table { parents: vec!["orders".into()], ..Table::default() }),
            ("audited", Table { runs_code: true, ..Table::default() }),
            ("users", Table { cascades: true, ..Table::default() }),
            ("open_orders", Table { stands_for_others: true, ..Table::default() }),
        ];
        let tables = tables.map(|(name, table)| (name.to_owned(), table)).into();
        let catalog = Catalog { database: "db/", tables, functions: ["settle(".to_owned()].into() };
        let access = |sql| catalog.access(&Request::join(statement::read(sql)));
        for (one, other, conflicts) in [
            ("SELECT * FROM orders", "SELECT * FROM open_orders", false),
            ("SELECT * FROM orders", "INSERT INTO mails VALUES ('orders')", false),
            ("SELECT * FROM orders", "INSERT INTO users VALUES (1)", false),
            ("SELECT * FROM orders", "INSERT INTO lines VALUES (1)", false),
            ("SELECT * FROM shop.\"Orders\"", "INSERT INTO orders VALUES (1)", true),
            ("SELECT * FROM orders", "SELECT * FROM orders FOR UPDATE", true),
            ("DELETE FROM orders", "INSERT INTO lines VALUES (1)", true),
            ("SELECT * FROM open_orders", "DELETE FROM mails", true),
            ("SELECT * FROM mails", "INSERT INTO audited VALUES (1)", true),
            ("SELECT * FROM mails", "DELETE FROM users", true),
            ("SELECT * FROM mails", "SELECT settle(1)", true),
            ("SELECT * FROM mails", "INSERT INTO made_later VALUES (1)", true),
        ] {
            assert_eq!(access(one).conflicts_with(&access(other)), conflicts, "{one}, {other}");
        }
    }
}
