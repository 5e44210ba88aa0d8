//! Cairn's own connection to MySQL.

use std::cell::RefCell;

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder, Value};
use percent_encoding::percent_decode_str;

use crate::trial::error::one_line;
use crate::trial::live::plan::Upstream;
use crate::trial::live::service::sql::Rows;
use crate::trial::live::service::{PATIENCE, ServiceError, dial};

/// A stalled worker may hold a row that Cairn would move, and will not let go of it meanwhile. At
/// this level of isolation an update waits only for the rows that it changes.
const SETTINGS: [&str; 2] = [
    "SET SESSION autocommit = 1, innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, group_concat_max_len = 1000000",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];
const LOCK_WAIT_TIMEOUT: u16 = 1205;

pub struct Client(RefCell<Conn>);

impl Client {
    pub fn connect(to: &Upstream) -> Result<Self, ServiceError> {
        // The very host and port that the proxy uses. The URL's options are for the program's driver.
        let address = dial(&to.addresses)?.peer_addr()?;
        let decoded = |text: &str| {
            Some(percent_decode_str(text).decode_utf8_lossy().into_owned())
                .filter(|it| !it.is_empty())
        };
        let options = OptsBuilder::new()
            .ip_or_hostname(Some(address.ip().to_string()))
            .tcp_port(address.port())
            .prefer_socket(false)
            .user(decoded(to.url.username()))
            .pass(to.url.password().and_then(decoded))
            .db_name(decoded(to.url.path().trim_matches('/')))
            .read_timeout(Some(PATIENCE))
            .init(SETTINGS.to_vec());
        let connection = Conn::new(options)
            .map_err(|error| ServiceError::Unreachable(explain(error).to_string()))?;
        Ok(Self(connection.into()))
    }
}

impl Rows for Client {
    fn rows(&self, sql: &str) -> Result<Vec<Vec<String>>, ServiceError> {
        let text = |value| match value {
            Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            _ => String::new(),
        };
        let (mut connection, mut rows) = (self.0.borrow_mut(), Vec::new());
        let mut results = connection.query_iter(sql).map_err(explain)?;
        while let Some(result) = results.iter() {
            for row in result {
                rows.push(row.map_err(explain)?.unwrap().into_iter().map(text).collect());
            }
        }
        Ok(rows)
    }
}

fn explain(error: mysql::Error) -> ServiceError {
    match error {
        mysql::Error::MySqlError(said) if said.code == LOCK_WAIT_TIMEOUT => ServiceError::Locked,
        mysql::Error::MySqlError(said) => {
            ServiceError::Refused(format!("MySQL says: {}", one_line(&said.message)))
        }
        mysql::Error::IoError(error) => error.into(),
        mysql::Error::DriverError(error) => ServiceError::Unreachable(error.to_string()),
        other => ServiceError::Unreachable(other.to_string()),
    }
}
