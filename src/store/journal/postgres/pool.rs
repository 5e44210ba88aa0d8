//! Pooled connections for blocking callers, with a deadline on everything.
//!
//! Nothing is kept in a session, neither a setting nor a prepared statement, so a pooler such as
//! PgBouncer may give each statement to another backend.

use std::pin::pin;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use crate::postgres::{ConnectError, Connection, Target, is_passing, root_cause};
use crate::store::StoreError;

const CONNECTIONS: usize = 8;
const DEADLINE: Duration = Duration::from_secs(10);
const CANCEL_DEADLINE: Duration = Duration::from_secs(2);

pub struct Pool {
    connections: managed::Pool<Target>,
    /// Its own, so that the journal works from plain threads. `None` only while dropping.
    runtime: Option<Runtime>,
}

impl managed::Manager for Target {
    type Type = Connection;
    type Error = ConnectError;

    async fn create(&self) -> Result<Connection, ConnectError> {
        self.connect().await
    }

    async fn recycle(&self, used: &mut Connection, _: &Metrics) -> RecycleResult<ConnectError> {
        if used.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

impl Pool {
    /// Connects when it is first used.
    pub fn new(url: &str) -> Result<Self, StoreError> {
        let unusable = |error: &dyn std::error::Error| StoreError::Unusable(error.to_string());
        let target = Target::parse(url).map_err(|error| unusable(&error))?;
        let connections = managed::Pool::builder(target).max_size(CONNECTIONS).build();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("postgres").enable_all().build();
        Ok(Self {
            connections: connections.map_err(|error| unusable(&error))?,
            runtime: Some(runtime.map_err(|error| unusable(&error))?),
        })
    }

    pub fn with<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StoreError> {
        self.within(DEADLINE, work)
    }

    /// Runs `work` on a connection. Work that misses the deadline is cancelled.
    pub fn within<T>(
        &self,
        deadline: Duration,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StoreError> {
        let late = || StoreError::Unreachable(format!("no answer within {deadline:?}"));
        self.runtime.as_ref().ok_or_else(late)?.block_on(async {
            // Each host has a time limit of its own, and a silent one must not use up the next's.
            let connection = self.connections.get().await.map_err(|error| match error {
                PoolError::Backend(ConnectError::Refused(why)) => StoreError::Database(why),
                PoolError::Backend(ConnectError::Unreachable(why)) => StoreError::Unreachable(why),
                other => StoreError::Unreachable(other.to_string()),
            })?;
            let error = match finish(&connection, deadline, work(&connection.client)).await {
                _ if connection.wait_was_cut() => StoreError::Unreplicated,
                Some(Ok(done)) => return Ok(done),
                Some(Err(error)) => judge(&error),
                None => late(),
            };
            // After a failover or a change of settings, only a new session sees how things stand.
            drop(Object::take(connection));
            self.connections.retain(|_, _| false);
            Err(error)
        })
    }
}

impl Drop for Pool {
    /// Dropping a runtime waits, which is forbidden if this happens inside another.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// `None` if it was too late.
async fn finish<T>(
    connection: &Connection,
    deadline: Duration,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    if let Ok(done) = timeout(deadline, &mut work).await {
        return Some(done);
    }
    // Its answer is awaited, because that says whether it was waiting for a standby.
    let _ = timeout(CANCEL_DEADLINE, async { (connection.cancel().await, work.await) }).await;
    None
}

pub fn is_unique_violation(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::UNIQUE_VIOLATION)
}

fn judge(error: &tokio_postgres::Error) -> StoreError {
    match error.code() {
        Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => StoreError::ReadOnly(root_cause(error)),
        _ if is_passing(error) => StoreError::Unreachable(root_cause(error)),
        _ => StoreError::Database(root_cause(error)),
    }
}
