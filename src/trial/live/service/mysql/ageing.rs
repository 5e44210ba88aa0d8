//! Moves back the times that a trial has stored, and no others.
//!
//! A row does not say when it was written. So each recent time is read before the trial begins,
//! together with its row's primary key, and that pair is never moved.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use super::catalog::{Column, Table, Tables};
use super::client::Client;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::{Aged, ServiceError};

/// Further back than any schedule moves a time. What is older was not read from a clock.
const RECENT: &str = "10 DAY";
/// A column that has more recent times than this before the trial is not aged.
const MAX_VALUES: usize = 200_000;
/// A time in this year or later stands for "never".
const NEVER: &str = "9999-01-01";

/// How many rows have each pair of key and time. Only in a table without a key can it be several.
type Pairs = HashMap<String, usize>;

pub struct Times {
    /// The time that [`RECENT`] stood for when the trial began.
    floor: String,
    /// By table and column: its pairs from before the trial, or why they are unknown.
    before: HashMap<(String, String), Result<Pairs, String>>,
}

fn times(table: &Table) -> impl Iterator<Item = &Column> {
    let is_time =
        |it: &&Column| matches!(&*it.data_type, "datetime" | "timestamp") && !it.is_generated;
    table.columns.iter().filter(is_time).filter(|_| !table.stands_for_others)
}

/// SQL for a row's key and its time in this column, as one text that needs no escapes.
fn pair(table: &Table, column: &Column) -> String {
    let key = table.columns.iter().filter(|it| it.is_in_primary_key);
    let key = key.map(|it| format!("hex(CAST({} AS BINARY)), ", it.quoted)).join("");
    format!("concat_ws(',', {key}CAST({} AS CHAR))", column.quoted)
}

impl Times {
    pub fn before_the_trial(client: &Client, tables: &Tables) -> Result<Self, ServiceError> {
        let floor = client.rows(&format!("SELECT now() - INTERVAL {RECENT}"))?.concat().concat();
        let mut all = Self { floor, before: HashMap::new() };
        for table in tables.values().filter(|table| table.is_in_own_database) {
            for column in times(table) {
                let pairs = match all.pairs(client, table, column, "") {
                    Err(error @ ServiceError::Unreachable(_)) => return Err(error),
                    pairs => pairs.map_err(|error| error.to_string()),
                };
                all.before.insert((table.quoted.clone(), column.quoted.clone()), pairs);
            }
        }
        Ok(all)
    }

    /// Ages one table of the URL's database, or says why one of another cannot be.
    pub fn age(&self, client: &Client, table: &Table, by: Duration) -> Result<Aged, ServiceError> {
        let (mut aged, mut moves) = (Aged::default(), Vec::new());
        for column in times(table) {
            match self.new_pairs(client, table, column) {
                Ok(pairs) if pairs.is_empty() => {}
                Ok(pairs) => moves.push((
                    column,
                    format!("{} IN ('{}')", pair(table, column), pairs.join("','")),
                )),
                Err(error) => aged.failures.extend(failure(table, column, error)?),
            }
        }
        let Some((first, _)) = moves.first() else { return Ok(aged) };
        // A table's columns move together, since a constraint may compare them. One that follows
        // updates keeps still only if it is assigned to.
        let changes =
            table.columns.iter().filter_map(|Column { quoted: name, follows_updates, .. }| {
                match moves.iter().find(|(column, _)| column.quoted == *name) {
                    Some((_, is_new)) => Some(format!(
                        "{name} = if({is_new}, {name} - INTERVAL {} SECOND, {name})",
                        by.as_secs()
                    )),
                    None => follows_updates.then(|| format!("{name} = {name}")),
                }
            });
        let is_new = moves.iter().map(|(_, is_new)| is_new).join(" OR ");
        match client.rows(&format!(
            "UPDATE {} SET {} WHERE {is_new}",
            table.quoted,
            changes.format(", ")
        )) {
            Ok(_) => (aged.moved, aged.more_to_come) = (true, true),
            Err(error) => aged.failures.extend(failure(table, first, error)?),
        }
        Ok(aged)
    }

    /// The pairs that the trial has put in a column.
    fn new_pairs(
        &self,
        client: &Client,
        table: &Table,
        column: &Column,
    ) -> Result<Vec<String>, ServiceError> {
        let refuse = |why: &str| Err(ServiceError::Refused(why.into()));
        let before = match self.before.get(&(table.quoted.clone(), column.quoted.clone())) {
            _ if !table.is_in_own_database => return refuse("it is not in the URL's database"),
            Some(Ok(before)) => before,
            Some(Err(why)) => return refuse(why),
            None => &Pairs::new(),
        };
        // Nobody else could take over a row that a stalled worker has locked, either.
        let mut pairs = self.pairs(client, table, column, "FOR UPDATE SKIP LOCKED")?;
        pairs.retain(|pair, rows| before.get(pair).is_none_or(|before| *rows > *before));
        match &table.triggers {
            _ if pairs.is_empty() => Ok(Vec::new()),
            // A time in a unique key, such as a billing period, must stay: moving it would let a second row in.
            _ if column.is_in_unique_key => refuse("it is part of a unique key"),
            _ if pairs.keys().any(|pair| before.contains_key(pair)) => {
                refuse("without a primary key, its new rows cannot be told from older ones")
            }
            // A trigger would fire as if the program had made this update, and MySQL cannot stop one.
            Some(events) if events.iter().any(|it| it.contains("UPDATE")) => {
                refuse("its table has a trigger")
            }
            None => refuse(
                "only a user with the TRIGGER privilege can see whether its table has a trigger",
            ),
            Some(_) => Ok(pairs.into_keys().collect()),
        }
    }

    fn pairs(
        &self,
        client: &Client,
        table: &Table,
        column: &Column,
        locking: &str,
    ) -> Result<Pairs, ServiceError> {
        let (pair, table, name, floor) =
            (pair(table, column), &table.quoted, &column.quoted, &self.floor);
        let sql = format!(
            "SELECT {pair} FROM {table} WHERE {name} > '{floor}' AND {name} < '{NEVER}' LIMIT {} {locking}",
            MAX_VALUES + 1
        );
        match client.rows(&sql)?.concat() {
            pairs if pairs.len() > MAX_VALUES => {
                Err(ServiceError::Refused("it has too many recent values".into()))
            }
            pairs => Ok(pairs.into_iter().counts()),
        }
    }
}

/// The words for a column that could not be aged. A table that a stalled worker has locked is not reported.
fn failure(
    table: &Table,
    column: &Column,
    error: ServiceError,
) -> Result<Option<String>, ServiceError> {
    match error {
        ServiceError::Locked => Ok(None),
        ServiceError::Refused(why) => {
            Ok(Some(format!("{}.{} ({why})", table.quoted, column.quoted).replace('`', "")))
        }
        error => Err(error),
    }
}
