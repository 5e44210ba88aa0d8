//! Connecting to PostgreSQL, for the journal and for trials.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The URL is not quoted, since it may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "not a PostgreSQL URL: write postgres://USER:PASSWORD@HOST/DATABASE, with special characters \
     percent-encoded and sslmode one of disable, prefer, require or verify-full"
)]
pub struct BadUrl;

pub fn config(url: &str) -> Result<Config, BadUrl> {
    // The driver knows no verifying modes by name, but with our connector `require` is one.
    let url = url.replace("sslmode=verify-full", "sslmode=require");
    let mut config: Config = url.parse().map_err(|_| BadUrl)?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(BadUrl);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    Ok(config)
}

/// TLS that checks the server's name and chain against the system's roots, or `SSL_CERT_FILE`.
pub fn connector() -> MakeRustlsConnect {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let tls = rustls::ClientConfig::builder_with_provider(crate::tls::provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    MakeRustlsConnect::new(tls)
}
