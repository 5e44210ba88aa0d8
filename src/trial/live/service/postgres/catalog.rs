//! Which tables a statement touches. Any name in it that is also a table's counts, and wherever a
//! view, a trigger or a function could reach further, it is taken to touch the whole database.

use std::collections::{BTreeMap, BTreeSet};

use super::client::Client;
use crate::trial::live::call::{Access, Purpose, Request};
use crate::trial::live::service::ServiceError;

/// All PostgreSQL services share it, since two of them may be one database.
const DATABASE: &str = "postgres/";

const TABLES: &str = "
    SELECT lower(relname),
        relkind <> 'r' OR relhasrules OR relrowsecurity OR relhassubclass OR relispartition
            OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid),
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
            OR EXISTS (SELECT FROM pg_attrdef a JOIN pg_depend d ON d.objid = a.oid
                WHERE adrelid = c.oid AND refclassid = 'pg_proc'::regclass),
        EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid
            AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))),
        (SELECT string_agg(lower(p.relname), E'\\n') FROM pg_constraint JOIN pg_class p ON p.oid = confrelid
            WHERE conrelid = c.oid)
    FROM pg_class c WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
        AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)";
/// The program's own functions, and those of PostgreSQL's that take locks or change something.
const FUNCTIONS: &str = "
    SELECT DISTINCT lower(proname) || '(' FROM pg_proc WHERE CASE
        WHEN pronamespace = 'pg_catalog'::regnamespace
        THEN provolatile = 'v' AND proname NOT IN ('clock_timestamp', 'gen_random_uuid', 'random')
        ELSE provolatile <> 'i' END";

#[derive(Default)]
pub struct Catalog {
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
    /// What its foreign keys refer to.
    parents: Vec<String>,
}

fn place(table: &str) -> String {
    format!("{DATABASE}{table}/")
}

pub fn reading(table: &str) -> Access {
    Access::to(&place(table), Purpose::Read)
}

impl Catalog {
    pub fn read(client: &Client) -> Result<Self, ServiceError> {
        let functions = client.rows(FUNCTIONS)?.concat().into_iter().collect();
        let mut tables = BTreeMap::<_, Table>::new();
        for row in client.rows(TABLES)? {
            let [name, stands_for_others, runs_code, cascades, parents] = &row[..] else {
                continue;
            };
            let table = tables.entry(name.clone()).or_default();
            table.stands_for_others |= stands_for_others == "t";
            table.runs_code |= runs_code == "t";
            table.cascades |= cascades == "t";
            table.parents.extend(parents.lines().map(String::from));
        }
        Ok(Self { tables, functions })
    }

    /// A commit touches what its transaction did, which the scheduler adds.
    pub fn access(&self, Request { purpose, names, .. }: &Request) -> Access {
        if *purpose < Purpose::Read {
            return Access::default();
        }
        if !self.functions.is_disjoint(names) {
            return Access::to(DATABASE, Purpose::Write);
        }
        let writes = *purpose == Purpose::Write;
        let alters_rows =
            ["update", "delete", "merge", "truncate"].iter().any(|it| names.contains(*it));
        let mut access = Access::default();
        for (name, table) in names.iter().filter_map(|name| self.tables.get_key_value(name)) {
            if table.stands_for_others
                || writes && (table.runs_code || table.cascades && alters_rows)
            {
                return Access::to(DATABASE, *purpose);
            }
            access.add(&Access::to(&place(name), *purpose));
            if writes {
                access.reads.extend(table.parents.iter().map(|parent| place(parent)));
            }
        }
        if access == Access::default() { Access::to(DATABASE, *purpose) } else { access }
    }
}

#[cfg(test)]
mod tests {
    use super::super::statement;
    use super::*;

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
        let catalog = Catalog { tables, functions: ["settle(".to_owned()].into() };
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
