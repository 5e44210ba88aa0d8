//! The journal's tables and its one header row: finding, creating and migrating them.

use tokio_postgres::types::Type;

use super::DURABLY;
use super::pool::{Pool, is_unique_violation};
use crate::log::LogKey;
use crate::store::StoreError;

const MIGRATIONS: &[&str] = &[include_str!("001_journal.sql"), include_str!("002_policy.sql")];
const NOT_UTF8: &str = "and a record may hold any character. Make one with `createdb --encoding \
                        UTF8 --template template0`";

impl Pool {
    /// The key in the header, or `None` if no journal was ever created here. It only reads.
    pub fn log_key(&self) -> Result<Option<LogKey>, StoreError> {
        if self.version()? == 0 {
            return Ok(None);
        }
        let header: Option<(String, bool)> = self.with(async |client| {
            let row =
                client.query_typed_opt("SELECT log_key, restoring FROM cairn_log", &[]).await?;
            row.map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).transpose()
        })?;
        match header {
            None => Ok(None),
            Some((_, true)) => Err(StoreError::Unusable(
                "a restore into this database is unfinished: wait for it, or run it again".into(),
            )),
            Some((key, false)) => key.parse().map(Some).map_err(|error| {
                StoreError::Unusable(format!("table cairn_log is damaged: {error}"))
            }),
        }
    }

    /// Creates the tables and the header, unless another server just has.
    pub fn create(&self, log_key: &LogKey) -> Result<(), StoreError> {
        self.create_tables()?;
        self.insert_header(log_key, false).map(drop)
    }

    /// Brings a journal that exists up to this release.
    pub fn upgrade(&self) -> Result<(), StoreError> {
        if let Some(encoding) = self.other_encoding()? {
            tracing::warn!(
                "the database's encoding is {encoding}, {NOT_UTF8}, and move the commons there \
                 with `cairn export` and `cairn restore`"
            );
        }
        self.migrate()
    }

    /// Takes an empty database for a restore, clearing what an unfinished one left.
    pub fn begin_restore(&self, log_key: &LogKey) -> Result<(), StoreError> {
        self.create_tables()?;
        let clear = "DO $$ BEGIN IF EXISTS (SELECT FROM cairn_log WHERE restoring)
                     THEN TRUNCATE cairn_journal, cairn_log; END IF; END $$";
        self.with(async |client| client.batch_execute(clear).await)?;
        let occupied = "the database already holds a commons: restore into an empty one";
        let created = self.insert_header(log_key, true)?;
        created.then_some(()).ok_or_else(|| StoreError::Unusable(occupied.into()))
    }

    pub fn finish_restore(&self) -> Result<(), StoreError> {
        let sql = format!("UPDATE cairn_log SET restoring = false WHERE {DURABLY}");
        self.with(async |client| client.batch_execute(&sql).await)
    }

    fn insert_header(&self, log_key: &LogKey, restoring: bool) -> Result<bool, StoreError> {
        let sql = format!(
            "INSERT INTO cairn_log (log_key, restoring) SELECT $1, $2 WHERE {DURABLY}
             ON CONFLICT DO NOTHING"
        );
        let key = log_key.to_string();
        self.with(async |client| {
            Ok(client.execute_typed(&sql, &[(&key, Type::TEXT), (&restoring, Type::BOOL)]).await?
                == 1)
        })
    }

    fn create_tables(&self) -> Result<(), StoreError> {
        match self.other_encoding()? {
            None => self.migrate(),
            Some(encoding) => Err(StoreError::Unusable(format!(
                "the database's encoding is {encoding}, {NOT_UTF8}"
            ))),
        }
    }

    /// The database's encoding, unless it is UTF-8.
    fn other_encoding(&self) -> Result<Option<String>, StoreError> {
        let sql = "SELECT nullif(current_setting('server_encoding'), 'UTF8')";
        self.with(async |client| client.query_typed_one(sql, &[]).await?.try_get(0))
    }

    /// How many migrations have run.
    fn version(&self) -> Result<usize, StoreError> {
        let version: i32 = self.with(async |client| {
            let exists = "SELECT WHERE to_regclass('cairn_migrations') IS NOT NULL";
            if client.query_typed(exists, &[]).await?.is_empty() {
                return Ok(0);
            }
            let latest = "SELECT coalesce(max(version), 0) FROM cairn_migrations";
            client.query_typed_one(latest, &[]).await?.try_get(0)
        })?;
        usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or_else(
            || {
                StoreError::Unusable(format!(
                    "the database has schema version {version}: use a newer cairn"
                ))
            },
        )
    }

    /// Each step is one message, and so one transaction that a frozen server cannot hold open.
    fn migrate(&self) -> Result<(), StoreError> {
        for (version, sql) in (1..).zip(MIGRATIONS).skip(self.version()?) {
            let step = format!(
                "SELECT pg_advisory_xact_lock(hashtext('cairn_migrations'));
                 CREATE TABLE IF NOT EXISTS cairn_migrations (version integer PRIMARY KEY);
                 INSERT INTO cairn_migrations VALUES ({version}); {sql}"
            );
            self.with(async |client| match client.batch_execute(&step).await {
                // The version row is the gate: another server has just run this step.
                Err(error) if is_unique_violation(&error) => Ok(()),
                result => result,
            })?;
        }
        Ok(())
    }
}
