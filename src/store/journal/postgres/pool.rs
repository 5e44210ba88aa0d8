//! Pooled connections for blocking callers, with a deadline on everything and versioned migrations.

use std::error::Error;
use std::time::Duration;

use deadpool_postgres::{Client, Manager, Object};
use tokio::runtime::Runtime;

use crate::store::StoreError;

const MIGRATIONS: &[&str] = &[include_str!("001_journal.sql")];
const CONNECTIONS: usize = 8;
const DEADLINE: Duration = Duration::from_secs(10);
/// Whatever the database's defaults are, a commit is on disk before it is reported.
const SETTINGS: &str = "SELECT set_config('synchronous_commit', 'on', false) \
                        WHERE current_setting('synchronous_commit') = 'off'";

pub struct Pool {
    connections: deadpool_postgres::Pool,
    /// Its own, so that the journal works from plain threads. `None` only while dropping.
    runtime: Option<Runtime>,
}

impl Pool {
    pub fn connect(url: &str) -> Result<Self, StoreError> {
        let mut config = crate::postgres::config(url).map_err(failure)?;
        config.application_name("cairn");
        let configure = deadpool_postgres::Hook::async_fn(|client, _| {
            Box::pin(async {
                client.batch_execute(SETTINGS).await.map_err(deadpool_postgres::HookError::Backend)
            })
        });
        let manager = Manager::new(config, crate::postgres::connector());
        let builder = deadpool_postgres::Pool::builder(manager).max_size(CONNECTIONS);
        let connections = builder.post_create(configure).build().map_err(failure)?;
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(1).thread_name("postgres").enable_all();
        let pool = Self { connections, runtime: Some(runtime.build().map_err(failure)?) };
        pool.migrate()?;
        Ok(pool)
    }

    /// Runs `work` on a connection. One that misses the deadline is closed, not used again.
    pub fn with<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StoreError> {
        let late = || StoreError::Database(format!("no answer within {DEADLINE:?}"));
        self.runtime.as_ref().ok_or_else(late)?.block_on(async {
            let connecting = tokio::time::timeout(DEADLINE, self.connections.get());
            let client = connecting.await.map_err(|_| late())?.map_err(failure)?;
            match tokio::time::timeout(DEADLINE, work(&client)).await {
                Ok(result) => result.map_err(failure),
                Err(_) => {
                    drop(Object::take(client));
                    Err(late())
                }
            }
        })
    }

    /// Each step is one message, and so one transaction that a frozen server cannot hold open.
    fn migrate(&self) -> Result<(), StoreError> {
        let lock = "SELECT pg_advisory_xact_lock(hashtext('cairn_migrations'))";
        let version: i32 = self.with(async |client| {
            let table = "CREATE TABLE IF NOT EXISTS cairn_migrations (version integer PRIMARY KEY)";
            client.batch_execute(&format!("{lock}; {table}")).await?;
            let latest = "SELECT coalesce(max(version), 0) FROM cairn_migrations";
            client.query_one(latest, &[]).await?.try_get(0)
        })?;
        if version as usize > MIGRATIONS.len() {
            let message = format!("the database has schema version {version}: use a newer cairn");
            return Err(StoreError::Unusable(message));
        }
        for (version, sql) in (1..).zip(MIGRATIONS).skip(version as usize) {
            let step = format!("{lock}; INSERT INTO cairn_migrations VALUES ({version}); {sql}");
            self.with(async |client| match client.batch_execute(&step).await {
                // The version row is the gate: another server has just run this step.
                Err(error) if is_unique_violation(&error) => Ok(()),
                result => result,
            })?;
        }
        Ok(())
    }
}

impl Drop for Pool {
    /// Dropping a runtime waits, which is forbidden if this happens inside another.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub fn is_unique_violation(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&tokio_postgres::error::SqlState::UNIQUE_VIOLATION)
}

/// The innermost cause, which is the informative one. The driver never quotes the password, and a
/// database error's detail is left out because it may quote a row.
fn failure(error: impl Error + 'static) -> StoreError {
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let cause = causes.last().unwrap_or(&error);
    StoreError::Database(match cause.downcast_ref::<tokio_postgres::error::DbError>() {
        Some(error) => error.message().to_owned(),
        None => cause.to_string(),
    })
}
