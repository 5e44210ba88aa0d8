//! Asks PostgreSQL about its tables and functions.

use super::client::Client;
use crate::trial::live::service::ServiceError;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::sql::catalog::Catalog;
use crate::trial::live::service::sql::keyed::{Column, Layout};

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
        false,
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

/// A row for each way to read a column as text.
const COLUMNS: &str = "
    SELECT c.oid::regclass, lower(relname), name, text,
        CASE WHEN typname IN ('uuid', 'int4', 'int8', 'text', 'varchar') THEN name ELSE text END,
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indpred IS NULL
            AND indnkeyatts = 1 AND indkey[0] = attnum)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid,
        quote_ident(attname) name,
        unnest(CASE WHEN typname IN ('text', 'varchar') THEN ARRAY[name]
            WHEN typname = 'bytea'
            THEN ARRAY[format('encode(%s, ''hex'')', name), format('encode(%s, ''escape'')', name)]
            ELSE ARRAY[name || '::text'] END) text
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND attnum > 0
        AND NOT attisdropped
        AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
        AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY relname, c.oid, attnum";
const REFERENCES: &str = "
    SELECT conrelid::regclass, quote_ident(own.attname), confrelid::regclass, quote_ident(its.attname)
    FROM pg_constraint JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, conkey[1])
        JOIN pg_attribute its ON (its.attrelid, its.attnum) = (confrelid, confkey[1])
    WHERE contype = 'f' AND cardinality(conkey) = 1 ORDER BY own.attnum";

pub fn read(client: &Client) -> Result<Catalog, ServiceError> {
    let functions = client.rows(FUNCTIONS)?.concat().into_iter().collect();
    Ok(Catalog::new(DATABASE, &client.rows(TABLES)?, functions))
}

/// The layout, and those of its tables whose name in lower case is wanted.
pub fn layout(
    client: &Client,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<(Layout, Vec<String>), ServiceError> {
    let (mut layout, mut wanted) = (Layout::default(), Vec::new());
    for row in client.rows(COLUMNS)? {
        let Ok([table, plain, name, text, compared, is_unique]) = <[String; 6]>::try_from(row)
        else {
            continue;
        };
        wanted.extend(is_wanted(&plain).then(|| table.clone()));
        layout.columns.push(Column { table, name, text, compared, is_unique: is_unique == "t" });
    }
    layout
        .references
        .extend(client.rows(REFERENCES)?.into_iter().flat_map(<[String; 4]>::try_from));
    Ok((layout, wanted))
}
