//! Cairn's own connection to PostgreSQL.

use tokio::runtime::Handle;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::error::SqlState;

use crate::postgres::{Target, root_cause};
use crate::trial::error::one_line;
use crate::trial::live::plan::Upstream;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::{PATIENCE, ServiceError, dial};

/// A stalled worker may hold a row that Cairn would move, and will not let go of it meanwhile.
/// `LOCAL`, since behind a pooler the session is someone else's next.
const TIMEOUTS: &str = "SET LOCAL lock_timeout = '500ms'; SET LOCAL statement_timeout = '15s'";

pub struct Client {
    runtime: Handle,
    client: tokio_postgres::Client,
}

impl Client {
    pub fn connect(to: &Upstream, runtime: &Handle) -> Result<Self, ServiceError> {
        let unreachable =
            |error: &dyn std::fmt::Display| ServiceError::Unreachable(error.to_string());
        // The very host and port that the proxy uses, whatever libpq's variables say.
        let address = dial(&to.addresses)?.peer_addr()?;
        let mut url = to.url.clone();
        url.query_pairs_mut().append_pair("hostaddr", &address.ip().to_string());
        let _ = url.set_port(Some(address.port()));
        let target = Target::parse(url.as_str()).map_err(|error| unreachable(&error))?;
        let connection = runtime.block_on(target.connect()).map_err(|error| unreachable(&error))?;
        Ok(Self { runtime: runtime.clone(), client: connection.client })
    }
}

impl Rows for Client {
    /// The statements are one transaction.
    fn rows(&self, sql: &str) -> Result<Vec<Vec<String>>, ServiceError> {
        let sql = format!("{TIMEOUTS}; {sql}");
        let query = async { tokio::time::timeout(PATIENCE, self.client.simple_query(&sql)).await };
        let answer = self.runtime.block_on(query);
        let answer =
            answer.map_err(|_| ServiceError::Unreachable("PostgreSQL did not answer".into()))?;
        let messages = answer.map_err(|error| match error.as_db_error() {
            Some(said) if *said.code() == SqlState::LOCK_NOT_AVAILABLE => ServiceError::Locked,
            Some(said) => {
                ServiceError::Refused(format!("PostgreSQL says: {}", one_line(said.message())))
            }
            None => ServiceError::Unreachable(root_cause(&error)),
        })?;
        let row = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|it| row.get(it).unwrap_or_default().to_owned()).collect())
            }
            _ => None,
        };
        Ok(messages.iter().filter_map(row).collect())
    }
}
