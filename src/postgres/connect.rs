//! Trying a target's hosts in turn, until one is of the kind that is wanted.

use std::error::Error;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use itertools::Itertools;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{AsyncMessage, Client};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{ConnectError, is_passing, root_cause};
use super::target::{Host, Target, Wanted};
use super::tls::Mode;

const CERTIFICATE_ADVICE: &str = "Name the server's or its authority's certificate with \
    sslrootcert=FILE. If that is not for this host name, add sslmode=verify-ca. To check no \
    certificate, which is what libpq's require does, use sslmode=prefer";

pub struct Connection {
    pub client: Client,
    wait_was_cut: Arc<AtomicBool>,
    tls: MakeRustlsConnect,
}

impl Connection {
    /// Whether some commit here stopped waiting for its standby. PostgreSQL reports such a commit
    /// as a success, and only a warning tells it from one that was replicated.
    pub fn wait_was_cut(&self) -> bool {
        self.wait_was_cut.load(Ordering::Acquire)
    }

    /// Asks the server to end the running statement. Hanging up would leave it waiting.
    pub async fn cancel(&self) -> Result<(), tokio_postgres::Error> {
        self.client.cancel_token().cancel_query(self.tls.clone()).await
    }
}

impl Target {
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        let mut hosts: Vec<&Host> = self.hosts.iter().collect();
        if self.shuffles_hosts {
            fastrand::shuffle(&mut hosts);
        }
        let rounds = match self.wanted {
            Wanted::PreferStandby => vec![Wanted::Standby, Wanted::Any],
            wanted => vec![wanted],
        };
        let patience = self.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let mut failures = Vec::new();
        for (wanted, host) in rounds.into_iter().cartesian_product(hosts) {
            let silent = |_| Err(ConnectError::Unreachable("no answer in time".into()));
            let place = format!("{}, port {}", host.name, host.port);
            match timeout(patience, self.try_host(host, wanted)).await.unwrap_or_else(silent) {
                Ok(connection) => return Ok(connection),
                Err(ConnectError::Unreachable(why)) => failures.push(format!("{place}: {why}")),
                Err(ConnectError::Refused(why)) => {
                    return Err(ConnectError::Refused(format!("{place}: {why}")));
                }
            }
        }
        Err(ConnectError::Unreachable(failures.iter().unique().join("; ")))
    }

    async fn try_host(&self, host: &Host, wanted: Wanted) -> Result<Connection, ConnectError> {
        let mode = if host.is_socket() { Mode::Disable } else { self.tls.mode };
        let mut refusals = Vec::new();
        for attempt in mode.attempts() {
            match self.log_in(host, *attempt).await.map_err(judge) {
                Ok(connection) => return check_kind(connection, wanted).await,
                Err(ConnectError::Refused(why)) => refusals.push(why),
                Err(unreachable) => return Err(unreachable),
            }
        }
        Err(ConnectError::Refused(refusals.iter().unique().join("; then ")))
    }

    async fn log_in(&self, host: &Host, tls: SslMode) -> Result<Connection, tokio_postgres::Error> {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port).ssl_mode(tls);
        if let Some(address) = host.address {
            config.hostaddr(address);
        }
        if let (None, Some(password)) = (self.config.get_password(), &host.password) {
            config.password(password);
        }
        let (client, mut link) = config.connect(self.tls.connector.clone()).await?;
        let wait_was_cut = Arc::new(AtomicBool::new(false));
        let heard = wait_was_cut.clone();
        // A notice comes out here before the reply that follows it reaches the client.
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| link.poll_message(context)).await {
                // The warning has no code of its own, and its words may be translated.
                if matches!(message, AsyncMessage::Notice(it) if it.file() == Some("syncrep.c")) {
                    heard.store(true, Ordering::Release);
                }
            }
        });
        Ok(Connection { client, wait_was_cut, tls: self.tls.connector.clone() })
    }
}

/// A host of another kind counts as unreachable, since a failover may yet make it the right one.
async fn check_kind(connection: Connection, wanted: Wanted) -> Result<Connection, ConnectError> {
    let (test, otherwise) = match wanted {
        Wanted::Any | Wanted::PreferStandby => return Ok(connection),
        Wanted::ReadWrite => ("NOT current_setting('transaction_read_only')::bool", "read-only"),
        Wanted::ReadOnly => ("current_setting('transaction_read_only')::bool", "not read-only"),
        Wanted::Primary => ("NOT pg_is_in_recovery()", "a standby"),
        Wanted::Standby => ("pg_is_in_recovery()", "not a standby"),
    };
    let fits = connection.client.query_typed(&format!("SELECT WHERE {test}"), &[]).await;
    if fits.map_err(judge)?.is_empty() {
        return Err(ConnectError::Unreachable(format!("it is {otherwise}")));
    }
    Ok(connection)
}

fn judge(error: tokio_postgres::Error) -> ConnectError {
    let io = error.source().and_then(<dyn Error>::downcast_ref::<std::io::Error>);
    match io.and_then(|io| io.get_ref()?.downcast_ref::<rustls::Error>()) {
        Some(tls @ rustls::Error::InvalidCertificate(_)) => {
            ConnectError::Refused(format!("{tls}. {CERTIFICATE_ADVICE}"))
        }
        Some(tls) => ConnectError::Refused(format!("TLS failed: {tls}")),
        None if is_passing(&error) => ConnectError::Unreachable(root_cause(&error)),
        None => ConnectError::Refused(root_cause(&error)),
    }
}
