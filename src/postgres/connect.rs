//! Trying each address of a target's hosts in turn, until one is of the kind that is wanted.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use itertools::Itertools;
use rustls::Error::InvalidCertificate;
use rustls::{AlertDescription, CertificateError};
use tokio::net::lookup_host;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{ConnectError, is_passing, root_cause};
use super::target::{Host, Target, Wanted};
use super::tls::Mode;

const CERTIFICATE_ADVICE: &str = "Name the server's or its authority's certificate with \
    sslrootcert=FILE. If that is not for this host name, add sslmode=verify-ca. To check no \
    certificate, which is what libpq's require does, use sslmode=prefer";
const VERSION_ADVICE: &str = "The server's certificate is X.509 version 1, which cannot be \
    checked. Sign it again with a subjectAltName, which makes it version 3. To encrypt and check \
    no certificate, use sslmode=prefer";
const HANDSHAKE_ADVICE: &str = "Cairn needs TLS 1.2 or later, ECDHE on X25519, P-256 or P-384, and \
    a server key that is ECDSA, Ed25519 or plain RSA of 2048 bits or more. To connect unencrypted, \
    use sslmode=disable";

pub struct Connection {
    pub client: Client,
    wait_was_cut: Arc<AtomicBool>,
    tls: MakeRustlsConnect,
}

impl Connection {
    /// Whether a commit on this connection stopped waiting for the synchronous standby. PostgreSQL
    /// reports such a commit as a success, and only a warning shows that it was not replicated.
    pub fn wait_was_cut(&self) -> bool {
        self.wait_was_cut.load(Ordering::Acquire)
    }

    /// Asks the server to cancel the running statement. Just closing the connection would leave the
    /// statement waiting.
    pub async fn cancel(&self) -> Result<(), tokio_postgres::Error> {
        self.client.cancel_token().cancel_query(self.tls.clone()).await
    }
}

impl Target {
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        self.connect_with(|name| async move {
            Ok(lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
        })
        .await
    }

    /// `resolve` gives the addresses of a name.
    pub(super) async fn connect_with<Found: Future<Output = io::Result<Vec<IpAddr>>>>(
        &self,
        resolve: impl Fn(String) -> Found,
    ) -> Result<Connection, ConnectError> {
        let hosts = self.in_order(self.hosts.iter().collect());
        let rounds = match self.wanted {
            Wanted::PreferStandby => vec![Wanted::Standby, Wanted::Any],
            wanted => vec![wanted],
        };
        let mut failures = Vec::new();
        for (wanted, host) in rounds.into_iter().cartesian_product(hosts) {
            let addresses = if host.is_socket() || host.address.is_some() {
                vec![host.address]
            } else {
                let found = async {
                    let found = resolve(host.name.clone()).await;
                    found.map_err(|error| ConnectError::Unreachable(error.to_string()))
                };
                match self.with_timeout(found).await {
                    Ok(found) => self.in_order(found).into_iter().map(Some).collect(),
                    Err(why) => {
                        failures.push(format!("{host}: {why}"));
                        continue;
                    }
                }
            };
            for address in addresses {
                let host = Host { address, ..host.clone() };
                match self.with_timeout(self.try_host(&host, wanted)).await {
                    Ok(connection) => return Ok(connection),
                    Err(ConnectError::Unreachable(why)) => failures.push(format!("{host}: {why}")),
                    Err(ConnectError::Refused(why)) => {
                        return Err(ConnectError::Refused(format!("{host}: {why}")));
                    }
                }
            }
        }
        Err(ConnectError::Unreachable(failures.iter().unique().join("; ")))
    }

    fn in_order<T>(&self, mut choices: Vec<T>) -> Vec<T> {
        if self.shuffles_hosts {
            fastrand::shuffle(&mut choices);
        }
        choices
    }

    /// Gives one step the whole of `connect_timeout`.
    async fn with_timeout<T>(
        &self,
        step: impl Future<Output = Result<T, ConnectError>>,
    ) -> Result<T, ConnectError> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let timed_out = |_| Err(ConnectError::Unreachable("no answer in time".into()));
        timeout(limit, step).await.unwrap_or_else(timed_out)
    }

    /// With `prefer`, this falls back to plain text only if `pg_hba.conf` refuses the TLS login.
    /// libpq also falls back after a failed handshake. But rustls rejects some handshakes that
    /// OpenSSL completes, so copying that rule would send in the clear what libpq encrypts.
    async fn try_host(&self, host: &Host, wanted: Wanted) -> Result<Connection, ConnectError> {
        let mode = if host.is_socket() { Mode::Disable } else { self.tls.mode };
        let mut refusals = Vec::new();
        for attempt in mode.attempts() {
            let error = match self.log_in(host, *attempt).await {
                Ok(connection) => return check_kind(connection, wanted).await,
                Err(error) => error,
            };
            let is_final = *attempt != SslMode::Disable
                && error.code() != Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
            match classify(error) {
                ConnectError::Refused(why) => refusals.push(why),
                unreachable => return Err(unreachable),
            }
            if is_final {
                break;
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
        let was_cut = wait_was_cut.clone();
        // A notice arrives here before the client gets the reply that follows it, so the flag is
        // set in time.
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| link.poll_message(context)).await {
                // The warning has no error code and its text may be translated, so it is recognised
                // by its source file.
                if matches!(message, AsyncMessage::Notice(it) if it.file() == Some("syncrep.c")) {
                    was_cut.store(true, Ordering::Release);
                }
            }
        });
        Ok(Connection { client, wait_was_cut, tls: self.tls.connector.clone() })
    }
}

/// Checks `target_session_attrs`. A host of the wrong kind counts as unreachable, since a failover
/// may still make it the right one.
async fn check_kind(connection: Connection, wanted: Wanted) -> Result<Connection, ConnectError> {
    let (test, otherwise) = match wanted {
        Wanted::Any | Wanted::PreferStandby => return Ok(connection),
        Wanted::ReadWrite => ("NOT current_setting('transaction_read_only')::bool", "read-only"),
        Wanted::ReadOnly => ("current_setting('transaction_read_only')::bool", "not read-only"),
        Wanted::Primary => ("NOT pg_is_in_recovery()", "a standby"),
        Wanted::Standby => ("pg_is_in_recovery()", "not a standby"),
    };
    let fits = connection.client.query_typed(&format!("SELECT WHERE {test}"), &[]).await;
    if fits.map_err(classify)?.is_empty() {
        return Err(ConnectError::Unreachable(format!("it is {otherwise}")));
    }
    Ok(connection)
}

fn classify(error: tokio_postgres::Error) -> ConnectError {
    let io = error.source().and_then(<dyn Error>::downcast_ref::<io::Error>);
    match io.and_then(|io| io.get_ref()?.downcast_ref::<rustls::Error>()) {
        Some(InvalidCertificate(CertificateError::Other(why)))
            if why.0.downcast_ref() == Some(&webpki::Error::UnsupportedCertVersion) =>
        {
            ConnectError::Refused(VERSION_ADVICE.into())
        }
        // This is also what a key that is too short gives, when no certificate is checked.
        Some(tls @ InvalidCertificate(CertificateError::BadSignature)) => ConnectError::Refused(
            format!("{tls}. Check that sslrootcert is this server's authority. {HANDSHAKE_ADVICE}"),
        ),
        Some(tls @ InvalidCertificate(_)) => {
            ConnectError::Refused(format!("{tls}. {CERTIFICATE_ADVICE}"))
        }
        Some(tls @ rustls::Error::AlertReceived(AlertDescription::UnknownCA)) => {
            ConnectError::Refused(format!("{tls}. The server does not trust sslcert's authority"))
        }
        Some(tls) => ConnectError::Refused(format!("TLS failed: {tls}. {HANDSHAKE_ADVICE}")),
        None if is_passing(&error) => ConnectError::Unreachable(root_cause(&error)),
        None => ConnectError::Refused(root_cause(&error)),
    }
}
