//! The journal in PostgreSQL, shared by any number of servers.
//!
//! An append is one autocommitted statement, so no server holds a lock between two messages, and
//! one that freezes blocks nobody. The primary key decides who wrote an index first.
//!
//! A row can be seen before a synchronous standby has it: its commit stopped waiting, or the
//! primary restarted. A failover would then lose it. So a row that this server did not write is
//! believed only after a commit of this server's own has been replicated behind it.

mod header;
mod pool;
mod row;

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use tokio_postgres::types::Type;

pub use self::pool::Pool;
use self::pool::is_unique_violation;
use self::row::{Columns, INSERT};
use super::{Appended, Erasure, Journal, Line, READ_BYTES};
use crate::log::{Entry, LogKey};
use crate::store::StoreError;

/// A condition that is always true. Whatever the database's own settings are, it makes its
/// transaction wait for the disk and any synchronous standby, and warn if that wait is cut short.
const DURABLY: &str = "(SELECT set_config('client_min_messages', 'warning', true) || \
    set_config('synchronous_commit', CASE current_setting('synchronous_commit') \
    WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)) IS NOT NULL";

/// A value whose transaction has something for a synchronous standby to confirm, if there is one.
/// It changes no table, so a role that may only read can use it.
const BARRIER: &str = "CASE WHEN NOT pg_is_in_recovery() \
    AND current_setting('synchronous_standby_names') <> '' \
    THEN pg_logical_emit_message(true, 'cairn', ''::text)::text END";
const BARRIER_DEADLINE: Duration = Duration::from_secs(5);

/// How long a refused append counts against health, if no later one succeeds. A check-up writes
/// no row, so it cannot tell when a full disk has room again.
const REFUSAL_STANDS: Duration = Duration::from_secs(30);

const READ: &str = "
    SELECT entry, record, first, takedown, idempotency FROM (
        SELECT *, sum(octet_length(record)) OVER (ORDER BY idx) - octet_length(record) AS before
        FROM cairn_journal WHERE idx >= $1 AND idx < $2
    ) AS lines WHERE coalesce(before, 0) < $3 ORDER BY idx";

pub struct PostgresJournal {
    pool: Pool,
    log_key: LogKey,
    /// Why writing is hopeless. It saves each publish from waiting, until a check-up passes.
    obstacle: Mutex<Option<Obstacle>>,
    /// Why the last append was refused, and when.
    refusal: Mutex<Option<(String, Instant)>>,
}

#[derive(Clone, PartialEq)]
enum Obstacle {
    ReadOnly(String),
    Unreplicated,
}

impl PostgresJournal {
    pub fn new(pool: Pool, log_key: LogKey) -> Self {
        Self { pool, log_key, obstacle: Mutex::default(), refusal: Mutex::default() }
    }

    fn note_obstacle(&self, error: &StoreError) {
        *self.obstacle.lock() = match error {
            StoreError::ReadOnly(why) => Some(Obstacle::ReadOnly(why.clone())),
            StoreError::Unreplicated => Some(Obstacle::Unreplicated),
            _ => return,
        };
    }
}

impl Journal for PostgresJournal {
    fn log_key(&self) -> &LogKey {
        &self.log_key
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn policy(&self) -> Result<Option<String>, StoreError> {
        // An export may read a database that no server has given this column yet.
        let sql = "SELECT to_jsonb(cairn_log) ->> 'policy' FROM cairn_log";
        let stored: Option<String> =
            self.pool.with(async |client| client.query_typed_one(sql, &[]).await?.try_get(0))?;
        Ok(stored.map(|text| percent_decode_str(&text).decode_utf8_lossy().into_owned()))
    }

    fn replace_policy(&self, old: Option<&str>, new: Option<&str>) -> Result<bool, StoreError> {
        let sql = format!(
            "UPDATE cairn_log SET policy = $2 WHERE policy IS NOT DISTINCT FROM $1 AND {DURABLY}"
        );
        // A signed note has a dash that is not ASCII, and an old database may not be in UTF-8.
        const ESCAPED: &AsciiSet = &AsciiSet::EMPTY.add(b'%');
        let [old, new] =
            [old, new].map(|text| text.map(|it| utf8_percent_encode(it, ESCAPED).to_string()));
        let texts = [&old, &new].map(|text| (text as _, Type::TEXT));
        self.pool.with(async |client| Ok(client.execute_typed(&sql, &texts).await? == 1))
    }

    fn size(&self) -> Result<u64, StoreError> {
        let sql = "SELECT coalesce(max(idx) + 1, 0) FROM cairn_journal";
        let size =
            self.pool.with(async |client| client.query_typed_one(sql, &[]).await?.try_get(0));
        size.map(i64::cast_unsigned)
    }

    fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        let Ok(start) = i64::try_from(from) else { return Ok(Vec::new()) };
        let (end, bytes) = (start.saturating_add_unsigned(most as u64), READ_BYTES as i64);
        let rows = self.pool.with(async |client| {
            let bounds = [&start, &end, &bytes].map(|bound| (bound as _, Type::INT8));
            client.query_typed(READ, &bounds).await
        })?;
        let mut lines = Vec::new();
        // Rows past the limit on bytes are left out, but small ones after them may have come.
        for (index, row) in (from..).zip(&rows) {
            match row::decode(row, index) {
                Ok(line) => lines.push(line),
                Err(_) if !lines.is_empty() => break,
                Err(why) => {
                    let place = format!("table cairn_journal, at idx {index},");
                    return Err(StoreError::DamagedLine { index, place, why: why.to_string() });
                }
            }
        }
        Ok(lines)
    }

    fn append(&self, previous: Option<&Entry>, lines: &[Line]) -> Result<Appended, StoreError> {
        // This keeps a server from leaving a gap after the database went back to a backup.
        let follows =
            "$9 IS NOT DISTINCT FROM (SELECT entry FROM cairn_journal WHERE idx = $1[1] - 1)";
        let sql = format!("{INSERT} WHERE {DURABLY} AND {follows}");
        let (columns, previous) = (Columns::of(lines), previous.map(Entry::to_json));
        let mut parameters = columns.parameters();
        parameters.push((&previous, Type::TEXT));
        let appended =
            self.pool.with(async |client| match client.execute_typed(&sql, &parameters).await {
                Ok(0) => Ok(Appended::Behind),
                Ok(_) => Ok(Appended::Durably),
                Err(error) if is_unique_violation(&error) => Ok(Appended::Behind),
                Err(error) => Err(error),
            });
        *self.refusal.lock() = match &appended {
            Err(StoreError::Database(why)) => Some((why.clone(), Instant::now())),
            _ => None,
        };
        appended.inspect_err(|error| self.note_obstacle(error))
    }

    fn confirm(&self, last: &Entry) -> Result<(), StoreError> {
        if *self.obstacle.lock() == Some(Obstacle::Unreplicated) {
            return Err(StoreError::Unreplicated);
        }
        // The row is looked for again, since there may have been a failover since it was read.
        let sql = format!(
            "SELECT {BARRIER} FROM cairn_journal WHERE idx = $1 AND entry = $2 AND {DURABLY}"
        );
        let (index, entry) = (last.index.cast_signed(), last.to_json());
        let rows = self.pool.within(BARRIER_DEADLINE, async |client| {
            client.query_typed(&sql, &[(&index, Type::INT8), (&entry, Type::TEXT)]).await
        });
        if rows.inspect_err(|error| self.note_obstacle(error))?.is_empty() {
            return Err(StoreError::Unreachable("the journal changed while it was read".into()));
        }
        Ok(())
    }

    fn erase(&self, erasures: &[Erasure]) -> Result<(), StoreError> {
        let orders = "unnest($1, $2) AS orders (first, takedown)";
        let unerased = "idx = orders.first AND record IS NOT NULL";
        let find = format!("SELECT FROM cairn_journal, {orders} WHERE {unerased} LIMIT 1");
        let erase = format!(
            "UPDATE cairn_journal SET record = NULL, takedown = orders.takedown FROM {orders}
             WHERE {unerased} AND {DURABLY}"
        );
        let (firsts, takedowns): (Vec<i64>, Vec<i64>) =
            erasures.iter().map(|it| (it.first.cast_signed(), it.takedown.cast_signed())).unzip();
        let orders = [&firsts, &takedowns].map(|column| (column as _, Type::INT8_ARRAY));
        self.pool.with(async |client| {
            // A server on a standby comes this way too, and even an empty update would fail there.
            if !client.query_typed(&find, &orders).await?.is_empty() {
                client.execute_typed(&erase, &orders).await?;
            }
            Ok(())
        })
    }

    fn salvage(&self, index: u64) -> Result<Option<Entry>, StoreError> {
        let sql = "SELECT entry FROM cairn_journal WHERE idx = $1";
        let text: Option<String> = self.pool.with(async |client| {
            let row = client.query_typed_opt(sql, &[(&index.cast_signed(), Type::INT8)]).await?;
            row.map(|row| row.try_get(0)).transpose()
        })?;
        let entry = text.and_then(|text| serde_json::from_str::<Entry>(&text).ok());
        Ok(entry.filter(|entry| entry.index == index))
    }

    fn last(&self) -> Result<Option<Entry>, StoreError> {
        let sql = "SELECT entry FROM cairn_journal ORDER BY idx DESC LIMIT 1";
        let text: Option<String> = self.pool.with(async |client| {
            client.query_typed_opt(sql, &[]).await?.map(|row| row.try_get(0)).transpose()
        })?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }

    fn mend(&self, lines: &[Line]) -> Result<(), StoreError> {
        let sql = format!(
            "{INSERT} WHERE {DURABLY} ON CONFLICT (idx) DO UPDATE
             SET (name, signer, entry, record, first, takedown) = (excluded.name, excluded.signer,
                 excluded.entry, excluded.record, excluded.first, excluded.takedown)"
        );
        lines.chunks(super::MAX_BATCH_LINES).try_for_each(|lines| {
            let columns = Columns::of(lines);
            self.pool
                .with(async |client| client.execute_typed(&sql, &columns.parameters()).await)
                .map(drop)
        })
    }

    /// A transaction is whole or absent, so there is nothing to settle.
    fn recover(&self, _acknowledged: u64) -> Result<(), StoreError> {
        Ok(())
    }

    fn check_writable(&self) -> Result<(), StoreError> {
        match self.obstacle.lock().clone() {
            Some(Obstacle::ReadOnly(why)) => Err(StoreError::ReadOnly(why)),
            Some(Obstacle::Unreplicated) => Err(StoreError::Unreplicated),
            None => Ok(()),
        }
    }

    fn check_up(&self) -> Result<(), StoreError> {
        // An insert of no rows needs all that an insert of some does.
        let sql = format!(
            "WITH probe AS (INSERT INTO cairn_journal SELECT * FROM cairn_journal WHERE false)
             SELECT {BARRIER} WHERE {DURABLY}"
        );
        let probed =
            self.pool.within(BARRIER_DEADLINE, async |client| client.query_typed(&sql, &[]).await);
        probed.inspect_err(|error| self.note_obstacle(error))?;
        *self.obstacle.lock() = None;
        match self.refusal.lock().clone() {
            Some((why, when)) if when.elapsed() < REFUSAL_STANDS => Err(StoreError::Database(why)),
            _ => Ok(()),
        }
    }
}
