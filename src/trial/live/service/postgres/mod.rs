//! PostgreSQL as a service: its [`wire`] protocol, what its [`statement`]s touch according to its
//! [`catalog`], and the [`ageing`] of its rows.

mod ageing;
mod catalog;
mod client;
pub(super) mod statement;
mod wire;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::runtime::Handle;

use self::ageing::Times;
use self::client::Client;
use super::sql::Rows;
use super::sql::catalog::Catalog;
use super::sql::keyed::{self, TableRows};
use super::{Aged, Proxy, Service, ServiceError, relay};
use crate::trial::live::call::{Access, Request};
use crate::trial::live::plan::Upstream;

pub struct Postgres {
    addresses: Vec<SocketAddr>,
    client: Client,
    catalog: Catalog,
    times: Times,
    /// The places that the trial has written.
    written: BTreeSet<String>,
}

impl Postgres {
    pub fn connect(to: &Upstream, runtime: &Handle) -> Result<Self, ServiceError> {
        let client = Client::connect(to, runtime)?;
        let (catalog, times) = (catalog::read(&client)?, Times::before_the_trial(&client)?);
        Ok(Self {
            addresses: to.addresses.clone(),
            client,
            catalog,
            times,
            written: BTreeSet::new(),
        })
    }
}

impl Service for Postgres {
    fn proxy(&self) -> Proxy {
        relay::proxy::<wire::Wire>(&self.addresses)
    }

    fn access(&mut self, request: &Request) -> Access {
        let access = self.catalog.access(request);
        self.written.extend(access.writes.iter().cloned());
        access
    }

    fn inspect(&mut self) -> Result<(), ServiceError> {
        self.catalog = catalog::read(&self.client)?;
        self.times.find_columns(&self.client)
    }

    fn blockers(&mut self, pid: i32) -> Result<Vec<i32>, ServiceError> {
        let sql = format!(
            "SELECT unnest(pg_blocking_pids({pid}) || pg_safe_snapshot_blocking_pids({pid}))"
        );
        Ok(self.client.rows(&sql)?.iter().filter_map(|row| row.first()?.parse().ok()).collect())
    }

    fn age(&mut self, by: Duration, _: &dyn Fn(&[u8]) -> bool) -> Result<Aged, ServiceError> {
        self.times.age(&self.client, by, &|table| self.catalog.includes(&self.written, table))
    }

    fn run(&mut self, query: &str) -> Result<Option<String>, ServiceError> {
        self.access(&Request::join(statement::read(query)));
        let last = self.client.rows(query)?.pop().and_then(|row| row.into_iter().next());
        Ok(last.filter(|value| !value.is_empty()))
    }

    fn tables_with(
        &mut self,
        written: &BTreeSet<String>,
        values: &[String],
    ) -> Result<Vec<TableRows>, ServiceError> {
        let (layout, wanted) =
            catalog::layout(&self.client, |table| self.catalog.includes(written, table))?;
        keyed::tables_with(&self.client, &layout, &wanted, values)
    }
}
