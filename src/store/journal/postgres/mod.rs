//! The journal in PostgreSQL, shared by any number of servers.
//!
//! An append is one autocommitted statement, so no server holds a lock between two messages, and
//! one that freezes blocks nobody. The primary key decides who wrote an index first.

mod pool;

use tokio_postgres::Row;

pub use self::pool::Pool;
use self::pool::is_unique_violation;
use super::{Appended, Body, Journal, Line, READ_BYTES};
use crate::log::{Entry, LogKey};
use crate::store::StoreError;
use crate::wire::KeyDigest;

/// The condition keeps a server from leaving a gap after the database went back to a backup.
const APPEND: &str = "
    INSERT INTO cairn_journal (idx, name, signer, entry, record, first, takedown, idempotency)
    SELECT * FROM unnest($2::bigint[], $3::bytea[], $4::bytea[], $5::text[], $6::text[],
                         $7::bigint[], $8::bigint[], $9::bytea[])
    WHERE $1::text IS NOT DISTINCT FROM
          (SELECT entry FROM cairn_journal WHERE idx = ($2::bigint[])[1] - 1)";

const READ: &str = "
    SELECT entry, record, first, takedown, idempotency FROM (
        SELECT *, sum(octet_length(record)) OVER (ORDER BY idx) - octet_length(record) AS before
        FROM cairn_journal WHERE idx >= $1 AND idx < $2
    ) AS lines WHERE coalesce(before, 0) < $3 ORDER BY idx";

pub struct PostgresJournal {
    pool: Pool,
    log_key: LogKey,
}

impl Pool {
    /// The key in the header, or `None` if no journal was ever created here.
    pub fn log_key(&self) -> Result<Option<LogKey>, StoreError> {
        let header: Option<(String, bool)> = self.with(async |client| {
            let row = client.query_opt("SELECT log_key, restoring FROM cairn_log", &[]).await?;
            row.map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).transpose()
        })?;
        match header {
            None => Ok(None),
            Some((_, true)) => Err(StoreError::Unusable(
                "a restore into this database is unfinished: wait for it, or run it again".into(),
            )),
            Some((key, false)) => key.parse().map(Some).map_err(|error| StoreError::Damaged {
                place: "table cairn_log".into(),
                why: format!("{error}"),
            }),
        }
    }

    /// Creates the header, unless another server just has.
    pub fn create(&self, log_key: &LogKey) -> Result<(), StoreError> {
        self.insert_header(log_key, false).map(drop)
    }

    /// Takes an empty database for a restore, clearing what an unfinished one left.
    pub fn begin_restore(&self, log_key: &LogKey) -> Result<(), StoreError> {
        let clear = "DO $$ BEGIN IF EXISTS (SELECT FROM cairn_log WHERE restoring)
                     THEN TRUNCATE cairn_journal, cairn_log; END IF; END $$";
        self.with(async |client| client.batch_execute(clear).await)?;
        let occupied = "the database already holds a commons: restore into an empty one";
        let created = self.insert_header(log_key, true)?;
        created.then_some(()).ok_or_else(|| StoreError::Unusable(occupied.into()))
    }

    pub fn finish_restore(&self) -> Result<(), StoreError> {
        self.with(async |client| {
            client.batch_execute("UPDATE cairn_log SET restoring = false").await
        })
    }

    fn insert_header(&self, log_key: &LogKey, restoring: bool) -> Result<bool, StoreError> {
        let sql =
            "INSERT INTO cairn_log (log_key, restoring) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.with(async |client| {
            Ok(client.execute(sql, &[&log_key.to_string(), &restoring]).await? == 1)
        })
    }
}

impl PostgresJournal {
    pub fn new(pool: Pool, log_key: LogKey) -> Self {
        Self { pool, log_key }
    }
}

impl Journal for PostgresJournal {
    fn log_key(&self) -> &LogKey {
        &self.log_key
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn size(&self) -> Result<u64, StoreError> {
        let sql = "SELECT coalesce(max(idx) + 1, 0) FROM cairn_journal";
        self.pool
            .with(async |client| client.query_one(sql, &[]).await?.try_get(0))
            .map(i64::cast_unsigned)
    }

    fn read(&self, from: u64, most: usize) -> Result<Vec<Line>, StoreError> {
        let Ok(start) = i64::try_from(from) else { return Ok(Vec::new()) };
        let end = start.saturating_add_unsigned(most as u64);
        let rows = self.pool.with(async |client| {
            let read = client.prepare_cached(READ).await?;
            client.query(&read, &[&start, &end, &(READ_BYTES as i64)]).await
        })?;
        let mut lines = Vec::new();
        // Rows past the limit on bytes are left out, but small ones after them may have come.
        for (index, row) in (from..).zip(&rows) {
            match decode(row, index) {
                Ok(line) => lines.push(line),
                Err(_) if !lines.is_empty() => break,
                Err(why) => {
                    let place = format!("table cairn_journal, at idx {index},");
                    return Err(StoreError::Damaged { place, why: why.to_string() });
                }
            }
        }
        Ok(lines)
    }

    fn append(&self, previous: Option<&Entry>, lines: &[Line]) -> Result<Appended, StoreError> {
        fn column<'a, T>(lines: &'a [Line], cell: impl Fn(&'a Line) -> T) -> Vec<T> {
            lines.iter().map(cell).collect()
        }
        let previous = previous.map(Entry::to_json);
        let indexes = column(lines, |line| line.entry.index.cast_signed());
        let names = column(lines, |line| &line.entry.name.as_bytes()[..]);
        let signers = column(lines, |line| &line.entry.signer.as_bytes()[..]);
        let entries = column(lines, |line| line.entry.to_json());
        let digests = column(lines, |line| line.key_digest.as_ref().map(|digest| &digest.0[..]));
        let (records, firsts, takedowns): (Vec<_>, Vec<_>, Vec<_>) = lines
            .iter()
            .map(|line| match &line.body {
                Body::Record(record) => (Some(record.as_str()), None, None),
                Body::First(first) => (None, Some(first.cast_signed()), None),
                Body::Erased(takedown) => (None, None, Some(takedown.cast_signed())),
            })
            .collect();
        self.pool.with(async |client| {
            let append = client.prepare_cached(APPEND).await?;
            let columns: [&(dyn tokio_postgres::types::ToSql + Sync); 9] = [
                &previous, &indexes, &names, &signers, &entries, &records, &firsts, &takedowns,
                &digests,
            ];
            match client.execute(&append, &columns).await {
                Ok(0) => Ok(Appended::Behind),
                Ok(_) => Ok(Appended::Durably),
                Err(error) if is_unique_violation(&error) => Ok(Appended::Behind),
                Err(error) => Err(error),
            }
        })
    }

    fn erase(&self, first: u64, takedown: u64) -> Result<(), StoreError> {
        let sql = "UPDATE cairn_journal SET record = NULL, takedown = $2
                   WHERE idx = $1 AND record IS NOT NULL";
        let (first, takedown) = (first.cast_signed(), takedown.cast_signed());
        self.pool.with(async |client| client.execute(sql, &[&first, &takedown]).await).map(drop)
    }

    /// A transaction is whole or absent, so there is nothing to settle.
    fn recover(&self, _acknowledged: u64) -> Result<(), StoreError> {
        Ok(())
    }

    fn check_room(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

fn decode(row: &Row, index: u64) -> Result<Line, Box<dyn std::error::Error>> {
    let entry: Entry = serde_json::from_str(row.try_get("entry")?)?;
    if entry.index != index {
        return Err("the row is missing".into());
    }
    let number = |column| {
        Ok::<_, tokio_postgres::Error>(
            row.try_get::<_, Option<i64>>(column)?.map(i64::cast_unsigned),
        )
    };
    let body = Body::read(&entry, row.try_get("record")?, number("first")?, number("takedown")?)?;
    let digest: Option<&[u8]> = row.try_get("idempotency")?;
    let key_digest = digest.map(<[u8; 32]>::try_from).transpose()?.map(KeyDigest);
    Ok(Line { entry, body, key_digest })
}
