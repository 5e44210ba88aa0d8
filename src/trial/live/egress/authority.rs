//! A certificate authority for one trial. Its key is only ever in memory.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, SerialNumber,
};
use rustls::ServerConfig;
use rustls::server::Acceptor;
use tokio_rustls::LazyConfigAcceptor;

use crate::plumbing::tls::provider;
use crate::trial::live::service::Stream;

/// No trial lasts longer.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// By the name in its certificate.
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> io::Result<Self> {
        let mut params = described("Cairn trial authority", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        Ok(Self { issuer: issuer.map_err(io::Error::other)?, servers: Mutex::default() })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn der(&self) -> &[u8] {
        self.issuer.der()
    }

    /// Completes a handshake as the host that the client asks for, or else as `host`. No protocol
    /// is agreed in it, so a client that offers HTTP/2 falls back to HTTP/1.1.
    pub async fn accept(&self, client: Stream, host: &str) -> io::Result<Stream> {
        let begun = LazyConfigAcceptor::new(Acceptor::default(), client).await?;
        let server = self.server(begun.client_hello().server_name().unwrap_or(host))?;
        Ok(Box::new(begun.into_stream(server).await?))
    }

    fn server(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        if let Some(known) = self.servers.lock().get(host) {
            return Ok(known.clone());
        }
        let names = [host, "localhost", "127.0.0.1"].map(String::from);
        let mut params = described("Cairn trial", names.into())?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python insists on it since 3.13.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(io::Error::other)?;
        let server = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|it| {
                it.with_no_client_auth().with_single_cert(vec![certificate.into()], key.into())
            });
        let server = Arc::new(server.map_err(io::Error::other)?);
        self.servers.lock().insert(host.into(), server.clone());
        Ok(server)
    }
}

fn described(subject: &str, names: Vec<String>) -> io::Result<CertificateParams> {
    let mut params = CertificateParams::new(names).map_err(io::Error::other)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    params.serial_number = Some(SerialNumber::from(fastrand::u64(1..)));
    let now =
        rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (params.not_before, params.not_after) = (now - DAY, now + 2 * DAY);
    Ok(params)
}
