//! Moves back the timestamps that a trial has stored, and no others.
//!
//! A row that the trial wrote is known by its transaction's id. But an update leaves older values in
//! such a row, so those are read before the trial begins, and never moved.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use itertools::Itertools;

use super::client::Client;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::{Aged, ServiceError};

/// Further back than any schedule moves a time. What is older was not read from a clock.
const RECENT: &str = "10 days";
/// A column that has more recent times than this before the trial is not aged.
const MAX_VALUES: usize = 200_000;

/// A time in a unique key, such as a billing period, must stay: moving it would let a second row in.
const COLUMNS: &str = "
    SELECT format('%I.%I', nspname, relname), lower(relname), quote_ident(attname),
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique
            AND (attnum = ANY (indkey) OR pg_get_expr(indexprs, indrelid) ~ ('\\m' || attname || '\\M'))),
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgtype & 16 <> 0
            AND (cardinality(tgattr::int2[]) = 0 OR attnum = ANY (tgattr))) OR relhasrules
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_type t ON t.oid = atttypid
    WHERE relkind = 'r' AND relpersistence <> 't' AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        AND ARRAY[atttypid, typbasetype] && ARRAY['timestamp'::regtype, 'timestamptz'::regtype]::oid[]
        AND nspname NOT IN ('pg_catalog', 'information_schema') AND has_schema_privilege(n.oid, 'USAGE')";

struct Column {
    /// Both are quoted.
    table: String,
    name: String,
    /// The table's name as the catalog has it.
    plain_table: String,
    is_in_key: bool,
    has_trigger: bool,
}

#[derive(Default)]
pub struct Times {
    columns: Vec<Column>,
    /// The time that [`RECENT`] stood for when the trial began.
    floor: String,
    /// By table and column: its recent values from before the trial, or why they are unknown.
    before: HashMap<(String, String), Result<HashSet<String>, String>>,
    /// The next transaction's id when the trial began.
    since: String,
}

impl Times {
    pub fn before_the_trial(client: &Client) -> Result<Self, ServiceError> {
        let floor = client.rows(&format!("SELECT now() - interval '{RECENT}'"))?.concat().concat();
        let next = "SELECT txid_snapshot_xmax(txid_current_snapshot()) % 4294967296";
        let since = client.rows(next)?.concat().concat();
        let mut times = Self { floor, since, ..Self::default() };
        times.find_columns(client)?;
        for column in &times.columns {
            let values = match times.values(client, column, "true") {
                Ok(values) if values.len() > MAX_VALUES => {
                    Err("it has too many recent values".into())
                }
                Ok(values) => Ok(values.into_iter().collect()),
                Err(error @ ServiceError::Unreachable(_)) => return Err(error),
                Err(error) => Err(error.to_string()),
            };
            times.before.insert((column.table.clone(), column.name.clone()), values);
        }
        Ok(times)
    }

    pub fn find_columns(&mut self, client: &Client) -> Result<(), ServiceError> {
        let column = |row: Vec<String>| {
            let [table, plain_table, name, is_in_key, has_trigger] = row.try_into().ok()?;
            Some(Column {
                table,
                name,
                plain_table,
                is_in_key: is_in_key == "t",
                has_trigger: has_trigger == "t",
            })
        };
        self.columns = client.rows(COLUMNS)?.into_iter().filter_map(column).collect();
        Ok(())
    }

    pub fn age(
        &self,
        client: &Client,
        by: Duration,
        was_written: &dyn Fn(&str) -> bool,
    ) -> Result<Aged, ServiceError> {
        let is_new = format!("age(xmin) <= age('{}'::xid)", self.since);
        let mut aged = Aged::default();
        // A table's columns move together, since a constraint may compare them.
        let mut moves = BTreeMap::<_, Vec<_>>::new();
        for column in self.columns.iter().filter(|column| was_written(&column.plain_table)) {
            match self.new_values(client, column, &is_new) {
                Ok(values) if values.is_empty() => {}
                Ok(values) => moves.entry(&column.table).or_default().push((column, values)),
                Err(error) => aged.failures.extend(failure(column, error)?),
            }
        }
        for (table, columns) in moves {
            let is_moved = |(column, values): &(&Column, Vec<String>)| {
                format!("{} = ANY ('{{\"{}\"}}')", column.name, values.join("\",\""))
            };
            let changes = columns.iter().map(|it| {
                let (name, seconds) = (&it.0.name, by.as_secs());
                format!(
                    "{name} = CASE WHEN {} THEN {name} - interval '{seconds} s' ELSE {name} END",
                    is_moved(it)
                )
            });
            // A trigger would fire as if the program had made this update. Only a superuser can stop it.
            let has_trigger = columns.iter().any(|(column, _)| column.has_trigger);
            let quietly =
                if has_trigger { "SET LOCAL session_replication_role = replica;" } else { "" };
            // Nobody else could take over a row that a stalled worker has locked, either.
            let update = format!(
                "{quietly} UPDATE ONLY {table} SET {} WHERE ctid = ANY (ARRAY(SELECT ctid FROM ONLY {table} \
                 WHERE {is_new} AND ({}) FOR NO KEY UPDATE SKIP LOCKED))",
                changes.format(", "),
                columns.iter().map(is_moved).format(" OR "),
            );
            match client.rows(&update) {
                Ok(_) => (aged.moved, aged.more_to_come) = (true, true),
                Err(ServiceError::Refused(_)) if has_trigger => {
                    let why = "only a superuser can keep its table's trigger from firing";
                    aged.failures.extend(
                        columns.iter().map(|(it, _)| format!("{table}.{} ({why})", it.name)),
                    );
                }
                Err(error) => aged.failures.extend(failure(columns[0].0, error)?),
            }
        }
        Ok(aged)
    }

    /// The values that the trial has put in a column.
    fn new_values(
        &self,
        client: &Client,
        column: &Column,
        is_new: &str,
    ) -> Result<Vec<String>, ServiceError> {
        let mut values = self.values(client, column, is_new)?;
        match self.before.get(&(column.table.clone(), column.name.clone())) {
            Some(Ok(before)) => values.retain(|value| !before.contains(value)),
            Some(Err(why)) => return Err(ServiceError::Refused(why.clone())),
            None => {}
        }
        match column.is_in_key && !values.is_empty() {
            true => Err(ServiceError::Refused("it is part of a unique key".into())),
            false => Ok(values),
        }
    }

    fn values(
        &self,
        client: &Client,
        Column { table, name, .. }: &Column,
        rows: &str,
    ) -> Result<Vec<String>, ServiceError> {
        let (floor, most) = (&self.floor, MAX_VALUES + 1);
        let sql = format!(
            "SELECT DISTINCT {name} FROM ONLY {table} WHERE {name} > '{floor}' AND isfinite({name}) AND {rows} LIMIT {most}"
        );
        Ok(client.rows(&sql)?.concat())
    }
}

/// The words for a column that could not be aged. A table that a stalled worker has locked is not reported.
fn failure(column: &Column, error: ServiceError) -> Result<Option<String>, ServiceError> {
    match error {
        ServiceError::Locked => Ok(None),
        ServiceError::Refused(why) => Ok(Some(format!("{}.{} ({why})", column.table, column.name))),
        error => Err(error),
    }
}
