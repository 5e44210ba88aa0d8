//! MySQL and MariaDB as a service: their [`wire`] protocol, what their [`statement`]s touch according
//! to the [`catalog`], their [`locks`], and the [`ageing`] of their rows.

mod ageing;
mod catalog;
mod client;
mod commits;
mod locks;
mod login;
mod packet;
mod prepared;
mod reply;
mod session;
mod shared;
mod statement;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use self::ageing::Times;
use self::catalog::{Table, Tables};
use self::client::Client;
use self::shared::Shared;
use super::sql::Rows;
use super::sql::keyed::{self, TableRows};
use super::{Aged, Proxy, Service, ServiceError, relay};
use crate::trial::live::call::{Access, Request};
use crate::trial::live::plan::Upstream;

pub struct MySql {
    addresses: Vec<SocketAddr>,
    client: Client,
    shared: Arc<Mutex<Shared>>,
    tables: Tables,
    times: Times,
    /// The places that the trial has written.
    written: BTreeSet<String>,
}

impl MySql {
    pub fn connect(to: &Upstream) -> Result<Self, ServiceError> {
        let client = Client::connect(to)?;
        let times = Times::before_the_trial(&client, &catalog::tables(&client)?)?;
        let (addresses, (shared, tables, written)) = (to.addresses.clone(), Default::default());
        let mut service = Self { addresses, client, shared, tables, times, written };
        service.inspect().map(|()| service)
    }

    /// Ends the trial once a connection has done what Cairn cannot follow.
    fn check(&self) -> Result<(), ServiceError> {
        self.shared.lock().unfollowed.clone().map(ServiceError::Unfollowed).map_or(Ok(()), Err)
    }

    /// The tables that these places include. One of another database is taken to be meant only if it
    /// is named, and the URL's database has none of that name.
    fn tables_in(&self, places: &BTreeSet<String>) -> Vec<&Table> {
        let catalog = &self.shared.lock().catalog;
        let has_own =
            |name: &str| self.tables.values().any(|it| it.is_in_own_database && it.plain == name);
        let is_meant = |table: &&Table| match table.is_in_own_database {
            true => catalog.includes(places, &table.plain),
            false => places.contains(&catalog.place(&table.plain)) && !has_own(&table.plain),
        };
        self.tables.values().filter(is_meant).collect()
    }
}

impl Service for MySql {
    fn proxy(&self) -> Proxy {
        let shared = self.shared.clone();
        relay::proxy_with(&self.addresses, move || wire::Wire::new(shared.clone()))
    }

    fn access(&mut self, request: &Request) -> Access {
        let access = self.shared.lock().catalog.access(request);
        self.written.extend(access.writes.iter().cloned());
        access
    }

    fn inspect(&mut self) -> Result<(), ServiceError> {
        self.check()?;
        self.tables = catalog::tables(&self.client)?;
        let (catalog, plain_procedures) = catalog::read_catalog(&self.client, &self.tables)?;
        let mut shared = self.shared.lock();
        (shared.catalog, shared.plain_procedures) = (catalog, plain_procedures);
        Ok(())
    }

    fn begin_schedule(&mut self) -> Result<(), ServiceError> {
        self.shared.lock().locks.retain(|_, locks| *locks > 0);
        self.check()
    }

    fn blockers(&mut self, session: i32) -> Result<Vec<i32>, ServiceError> {
        self.check()?;
        let session = session.cast_unsigned();
        let holds = |(id, locks): (&u32, &usize)| (*id != session && *locks > 0).then_some(*id);
        let mut sessions: Vec<_> = self.shared.lock().locks.iter().filter_map(holds).collect();
        if sessions.is_empty() || !locks::waits_for_named_lock(&self.client, session)? {
            sessions = locks::row_blockers(&self.client, session)?;
        }
        Ok(sessions.into_iter().map(u32::cast_signed).collect())
    }

    fn age(&mut self, by: Duration, _: &dyn Fn(&[u8]) -> bool) -> Result<Aged, ServiceError> {
        let mut aged = Aged::default();
        for table in self.tables_in(&self.written) {
            aged.add(self.times.age(&self.client, table, by)?);
        }
        Ok(aged)
    }

    fn run(&mut self, query: &str) -> Result<Option<String>, ServiceError> {
        self.check()?;
        self.access(&Request::join(statement::read(query, true)));
        let last = self.client.rows(query)?.pop().and_then(|row| row.into_iter().next());
        Ok(last.filter(|value| !value.is_empty()))
    }

    fn tables_with(
        &mut self,
        written: &BTreeSet<String>,
        values: &[String],
    ) -> Result<Vec<TableRows>, ServiceError> {
        let wanted = self.tables_in(written).into_iter().filter(|it| !it.stands_for_others);
        let wanted: Vec<_> = wanted.map(|it| it.quoted.clone()).collect();
        keyed::tables_with(&self.client, &catalog::layout(&self.tables), &wanted, values)
    }
}
