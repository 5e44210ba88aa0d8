//! Asks MySQL about its tables and routines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::client::Client;
use crate::trial::live::service::ServiceError;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::sql::catalog::Catalog;
use crate::trial::live::service::sql::keyed::{self, Layout};
use crate::trial::live::service::sql::statement::pattern;

/// All MySQL services share it, since two of them may be one server.
const SERVER: &str = "mysql/";
const SYSTEM: &str = "('mysql', 'sys', 'information_schema', 'performance_schema')";
/// The server's own names for what takes a lock, changes something or runs other statements.
const REACH_ANYWHERE: [&str; 11] = [
    "call",
    "execute",
    "get_lock(",
    "release_lock(",
    "release_all_locks(",
    "is_free_lock(",
    "is_used_lock(",
    "nextval",
    "setval(",
    "uuid_short(",
    "handler",
];
/// The engines whose tables hold their own rows.
const PLAIN_ENGINES: [&str; 6] = ["InnoDB", "MyISAM", "Aria", "MEMORY", "ARCHIVE", "CSV"];

/// In a procedure's body.
static MAY_COMMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(commit|rollback|transaction|autocommit|call|execute|create|alter|drop|rename|truncate)\b",
    )
});

pub struct Table {
    /// Quoted, and with its database unless that is the URL's.
    pub quoted: String,
    pub plain: String,
    pub is_in_own_database: bool,
    /// It is a view or a sequence, or its engine keeps the rows in other tables.
    pub stands_for_others: bool,
    has_no_transactions: bool,
    /// What sets off its triggers. `None` if the user may not see them.
    pub triggers: Option<Vec<String>>,
    pub columns: Vec<Column>,
    pub references: Vec<Reference>,
    cascades: bool,
}

pub struct Column {
    pub quoted: String,
    pub data_type: String,
    pub is_generated: bool,
    /// Whether it has `ON UPDATE CURRENT_TIMESTAMP`.
    pub follows_updates: bool,
    pub is_in_primary_key: bool,
    pub is_in_unique_key: bool,
    pub is_unique: bool,
}

/// A foreign key. Only one of a single column has `columns`: its own, and the one that it refers to.
pub struct Reference {
    pub parent: Name,
    pub columns: Option<[String; 2]>,
}

/// A table's database and its name.
pub type Name = (String, String);
pub type Tables = BTreeMap<Name, Table>;

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Joins among these views are slow, so each is read by itself.
fn read<const N: usize>(client: &Client, sql: &str) -> Result<Vec<[String; N]>, ServiceError> {
    let rows = client.rows(
        &sql.replace("FROM ", "FROM information_schema.").replace("SYSTEM_SCHEMAS", SYSTEM),
    )?;
    Ok(rows.into_iter().filter_map(|row| row.try_into().ok()).collect())
}

pub fn tables(client: &Client) -> Result<Tables, ServiceError> {
    let mut tables = Tables::new();
    let sql = "SELECT table_schema, table_name, table_schema = database(), table_type, engine
        FROM tables WHERE table_schema NOT IN SYSTEM_SCHEMAS";
    let sees_triggers = trigger_privileges(client)?;
    for [database, name, is_own, kind, engine] in read(client, sql)? {
        let is_in_own_database = is_own == "1";
        let prefix = if is_in_own_database { String::new() } else { quote(&database) + "." };
        let table = Table {
            quoted: prefix + &quote(&name),
            plain: name.to_ascii_lowercase(),
            is_in_own_database,
            stands_for_others: kind == "SEQUENCE" || !PLAIN_ENGINES.contains(&&*engine),
            has_no_transactions: kind != "SEQUENCE" && !["InnoDB", ""].contains(&&*engine),
            triggers: sees_triggers(&database, &name).then(Vec::new),
            columns: Vec::new(),
            references: Vec::new(),
            cascades: false,
        };
        tables.insert((database, name), table);
    }
    let sql = "SELECT event_object_schema, event_object_table, event_manipulation FROM triggers";
    for [database, name, event] in read(client, sql)? {
        tables
            .entry((database, name))
            .and_modify(|it| it.triggers.get_or_insert_default().push(event));
    }
    add_columns(client, &mut tables)?;
    add_references(client, &mut tables)?;
    Ok(tables)
}

/// Whether the user may see a table's triggers, which are otherwise hidden without an error.
fn trigger_privileges(client: &Client) -> Result<impl Fn(&str, &str) -> bool, ServiceError> {
    static GRANT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^GRANT .*\b(?:ALL PRIVILEGES|TRIGGER)\b.* ON [`"]?(.+?)[`"]?\.[`"]?(.+?)[`"]? TO "#,
        )
    });
    let grant = |line: &String| {
        let (_, [database, table]) = GRANT.captures(line)?.extract();
        // A database's name may be a pattern, as for LIKE.
        let database =
            regex::escape(&database.replace('\\', "")).replace(r"\*", "%").replace('%', ".*");
        Some((Regex::new(&format!("^{database}$")).ok()?, table.to_owned()))
    };
    let grants: Vec<_> = client.rows("SHOW GRANTS")?.concat().iter().filter_map(grant).collect();
    Ok(move |database: &str, table: &str| {
        grants.iter().any(|(databases, tables)| {
            databases.is_match(database) && (tables == "*" || tables == table)
        })
    })
}

fn add_columns(client: &Client, tables: &mut Tables) -> Result<(), ServiceError> {
    let sql =
        "SELECT table_schema, table_name, group_concat(coalesce(column_name, '') SEPARATOR '\n')
        FROM statistics WHERE non_unique = 0 AND table_schema NOT IN SYSTEM_SCHEMAS
        GROUP BY table_schema, table_name, index_name";
    let mut unique_keys = BTreeMap::<Name, Vec<String>>::new();
    for [database, table, columns] in read(client, sql)? {
        unique_keys.entry((database, table)).or_default().push(columns);
    }
    let sql =
        "SELECT table_schema, table_name, column_name, lower(data_type), lower(extra), column_key,
            coalesce(generation_expression, '') <> ''
        FROM columns WHERE table_schema NOT IN SYSTEM_SCHEMAS ORDER BY ordinal_position";
    for [database, table, name, data_type, extra, key, is_generated] in read(client, sql)? {
        let table = (database, table);
        let keys = unique_keys.get(&table).map_or(&[][..], Vec::as_slice);
        let column = Column {
            quoted: quote(&name),
            data_type,
            is_generated: is_generated == "1",
            follows_updates: extra.contains("on update"),
            is_in_primary_key: key == "PRI",
            is_in_unique_key: keys.iter().any(|key| key.lines().any(|it| it == name)),
            is_unique: keys.contains(&name),
        };
        tables.entry(table).and_modify(|it| it.columns.push(column));
    }
    Ok(())
}

fn add_references(client: &Client, tables: &mut Tables) -> Result<(), ServiceError> {
    let sql = "SELECT table_schema, table_name, referenced_table_schema, referenced_table_name, count(*),
            min(column_name), min(referenced_column_name)
        FROM key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema NOT IN SYSTEM_SCHEMAS
        GROUP BY 1, 2, 3, 4, constraint_name";
    for [database, table, its_database, parent, count, own, its] in read(client, sql)? {
        let columns = (count == "1").then(|| [quote(&own), quote(&its)]);
        let reference = Reference { parent: (its_database, parent), columns };
        tables.entry((database, table)).and_modify(|it| it.references.push(reference));
    }
    let sql = "SELECT unique_constraint_schema, referenced_table_name FROM referential_constraints
        WHERE update_rule NOT IN ('RESTRICT', 'NO ACTION') OR delete_rule NOT IN ('RESTRICT', 'NO ACTION')";
    for [database, parent] in read(client, sql)? {
        tables.entry((database, parent)).and_modify(|it| it.cascades = true);
    }
    Ok(())
}

/// The catalog, and the procedures that are known not to end a transaction.
pub fn read_catalog(
    client: &Client,
    tables: &Tables,
) -> Result<(Catalog, BTreeSet<String>), ServiceError> {
    let sql = "SELECT concat(lower(routine_name), '('), routine_definition FROM routines
        WHERE routine_schema NOT IN SYSTEM_SCHEMAS";
    let routines = read::<2>(client, sql)?;
    let mut plain: BTreeSet<_> = routines.iter().map(|[name, _]| name.clone()).collect();
    let functions = plain.iter().cloned().chain(REACH_ANYWHERE.map(String::from)).collect();
    // A body is hidden from all but its owner.
    for [name, _] in
        routines.iter().filter(|[_, body]| body.is_empty() || MAY_COMMIT.is_match(body))
    {
        plain.remove(name);
    }
    let row = |table: &Table| {
        let runs_code = table.triggers.as_ref().is_none_or(|it| !it.is_empty());
        let flags = [table.stands_for_others, runs_code, table.cascades, table.has_no_transactions];
        let flags = flags.map(|flag| String::from(if flag { "t" } else { "f" }));
        let parents: Vec<_> =
            table.references.iter().map(|it| it.parent.1.to_ascii_lowercase()).collect();
        [&[table.plain.clone()][..], &flags, &[parents.join("\n")]].concat()
    };
    let rows: Vec<_> = tables.values().map(row).collect();
    Ok((Catalog::new(SERVER, &rows, functions), plain))
}

pub fn layout(tables: &Tables) -> Layout {
    let mut layout = Layout::default();
    for table in tables.values().filter(|table| !table.stands_for_others) {
        for Column { quoted: name, data_type, is_unique, .. } in &table.columns {
            let readings = match &**data_type {
                "int" | "bigint" | "uuid" => vec![name.clone()],
                "json" | "decimal" | "double" => vec![format!("CAST({name} AS CHAR)")],
                it if it.ends_with("char") || it.ends_with("text") => vec![name.clone()],
                it if it.ends_with("binary") || it.ends_with("blob") => {
                    vec![format!("lower(hex({name}))"), name.clone()]
                }
                _ => Vec::new(),
            };
            layout.columns.extend(readings.into_iter().map(|text| keyed::Column {
                table: table.quoted.clone(),
                name: name.clone(),
                compared: text.clone(),
                text,
                is_unique: *is_unique,
            }));
        }
        layout.references.extend(table.references.iter().filter_map(|reference| {
            let [own, its] = reference.columns.clone()?;
            Some([table.quoted.clone(), own, tables.get(&reference.parent)?.quoted.clone(), its])
        }));
    }
    layout
}
