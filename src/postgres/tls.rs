//! `sslmode` and its companions: whether to use TLS, and with which files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, version};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::defaults::Environment;
use super::error::BadUrl;
use super::parameters::Parameters;
use super::verifier::{Verifier, public_key};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    VerifyCa,
    VerifyFull,
}

/// `require` is treated as `verify-full`. In libpq it accepts any certificate, so anyone on the
/// path could read the password.
const MODES: [(&str, Mode); 6] = [
    ("prefer", Mode::Prefer),
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("require", Mode::VerifyFull),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

#[derive(Clone)]
pub struct Tls {
    pub mode: Mode,
    pub connector: MakeRustlsConnect,
}

impl Mode {
    pub fn of(parameters: &Parameters) -> Result<Self, BadUrl> {
        let mode = parameters.choice("sslmode", &MODES)?;
        let mode = match (parameters.get("sslrootcert"), parameters.get("sslmode"), mode) {
            (Some("system"), None, _) | (_, _, Self::VerifyFull) => Self::VerifyFull,
            // Anyone can get a certificate from a public authority, so its name must be checked.
            (Some("system"), ..) => {
                return Err(wrong("sslmode", "verify-full with sslrootcert=system"));
            }
            _ => mode,
        };
        if parameters.get("sslnegotiation") == Some("direct") && !mode.verifies() {
            let expected = "require, verify-ca or verify-full with sslnegotiation=direct";
            return Err(wrong("sslmode", expected));
        }
        Ok(mode)
    }

    /// Whether the certificate is checked. The other modes accept a server with no TLS at all, so a
    /// check would gain them nothing.
    fn verifies(self) -> bool {
        matches!(self, Self::VerifyCa | Self::VerifyFull)
    }

    /// The ways to connect, in order. The second is tried only if the server answers and refuses
    /// the first.
    pub fn attempts(self) -> &'static [SslMode] {
        match self {
            Self::Disable => &[SslMode::Disable],
            Self::Allow => &[SslMode::Disable, SslMode::Require],
            Self::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Self::VerifyCa | Self::VerifyFull => &[SslMode::Require],
        }
    }
}

impl Tls {
    pub fn new(parameters: &Parameters, environment: &Environment) -> Result<Self, BadUrl> {
        let mode = Mode::of(parameters)?;
        let files = Files { parameters, environment };
        let builder = ClientConfig::builder_with_provider(crate::plumbing::tls::provider())
            .with_protocol_versions(&versions(parameters)?)
            .map_err(|_| {
                wrong("ssl_max_protocol_version", "TLSv1.2 or later, and no less than the minimum")
            })?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(files.verifier(mode)?));
        let mut config = match files.client_certificate(mode)? {
            Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = parameters.get("sslsni") != Some("0");
        // The server requires this for `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self { mode, connector: MakeRustlsConnect::new(config) })
    }
}

fn versions(
    parameters: &Parameters,
) -> Result<Vec<&'static rustls::SupportedProtocolVersion>, BadUrl> {
    let minors =
        |default| [("", default), ("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let least = parameters.choice("ssl_min_protocol_version", &minors(2))?;
    let most = parameters.choice("ssl_max_protocol_version", &minors(3))?;
    let spoken = [(2, &version::TLS12), (3, &version::TLS13)].into_iter();
    Ok(spoken.filter(|(minor, _)| (least..=most).contains(minor)).map(|(_, it)| it).collect())
}

fn wrong(name: &'static str, expected: &str) -> BadUrl {
    BadUrl::Value { name, expected: expected.into() }
}

/// The files that parameters name, or else those in `~/.postgresql`.
struct Files<'a> {
    parameters: &'a Parameters,
    environment: &'a Environment,
}

impl Files<'_> {
    fn path(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let usual = || self.environment.in_home(&format!(".postgresql/{usual}"));
        self.parameters.get(name).map(PathBuf::from).or_else(usual)
    }

    fn verifier(&self, mode: Mode) -> Result<Verifier, BadUrl> {
        if !mode.verifies() {
            return Ok(Verifier::of_any_certificate());
        }
        let revoked = self.path("sslcrl", "root.crl").map(|path| read_pem("sslcrl", &path));
        let revoked = revoked.transpose()?.unwrap_or_default();
        Verifier::new(self.roots(mode)?, revoked, mode == Mode::VerifyFull)
            .map_err(|error| BadUrl::File { name: "sslrootcert", why: error.to_string() })
    }

    fn roots(&self, mode: Mode) -> Result<Vec<CertificateDer<'static>>, BadUrl> {
        let system = || rustls_native_certs::load_native_certs().certs;
        match (mode, self.parameters.get("sslrootcert"), self.path("sslrootcert", "root.crt")) {
            (Mode::VerifyFull, Some("system"), _) | (Mode::VerifyFull, _, None) => Ok(system()),
            (Mode::VerifyFull, None, Some(path)) => {
                Ok([system(), read_pem("sslrootcert", &path)?].concat())
            }
            (_, _, Some(path)) => read_pem("sslrootcert", &path),
            (_, _, None) => {
                Err(wrong("sslrootcert", "the file of the authority's certificate, for verify-ca"))
            }
        }
    }

    fn client_certificate(&self, mode: Mode) -> Result<Option<CertifiedKey>, BadUrl> {
        let is_sent =
            mode != Mode::Disable && self.parameters.get("sslcertmode") != Some("disable");
        let Some(chain) = self.path("sslcert", "postgresql.crt").filter(|_| is_sent) else {
            return Ok(None);
        };
        let key = self.path("sslkey", "postgresql.key");
        let key =
            key.ok_or_else(|| wrong("sslkey", "the file of the key that goes with sslcert"))?;
        let chain: Vec<CertificateDer> = read_pem("sslcert", &chain)?;
        let key: PrivateKeyDer = read_pem("sslkey", &key)?.remove(0);
        let key = crate::plumbing::tls::provider().key_provider.load_private_key(key);
        let key = key.map_err(|error| BadUrl::File { name: "sslkey", why: error.to_string() })?;
        // The keys are compared here because rustls' own check refuses an X.509 version 1
        // certificate, which the server may accept.
        if key.public_key() != public_key(&chain[0]).ok() {
            return Err(wrong("sslkey", "the file of the key that goes with sslcert"));
        }
        Ok(Some(CertifiedKey::new(chain, key)))
    }
}

/// At least one item.
fn read_pem<T: PemObject>(name: &'static str, path: &Path) -> Result<Vec<T>, BadUrl> {
    let why = match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(items) if !items.is_empty() => return Ok(items),
        Ok(_) => "it holds nothing of that kind in unencrypted PEM form".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(BadUrl::File { name, why: format!("{}: {why}", path.display()) })
}
