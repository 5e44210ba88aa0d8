//! `sslmode` and its companions: whether to use TLS, and what to check of the server's certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, version};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::defaults::Environment;
use super::error::BadUrl;
use super::parameters::Parameters;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    VerifyCa,
    VerifyFull,
}

/// libpq's `require` accepts any certificate, so anyone on the path could read the password.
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
    /// The ways to connect, in order. The second is for a server that answers and refuses the first.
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
        let mode = match (parameters.get("sslrootcert"), parameters.get("sslmode")) {
            (Some("system"), None) => Mode::VerifyFull,
            _ => parameters.choice("sslmode", &MODES)?,
        };
        let files = Files { parameters, environment };
        let builder = ClientConfig::builder_with_provider(crate::plumbing::tls::provider())
            .with_protocol_versions(&versions(parameters)?)
            .map_err(|_| {
                wrong("ssl_max_protocol_version", "TLSv1.2 or later, and no less than the minimum")
            })?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(mode, &files)?));
        let mut config = match files.client_certificate(mode)? {
            Some((chain, key)) => builder
                .with_client_auth_cert(chain, key)
                .map_err(|error| BadUrl::File { name: "sslkey", why: error.to_string() })?,
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = parameters.get("sslsni") != Some("0");
        // A server demands this of a client that begins with TLS.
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

type ClientCertificate = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

impl Files<'_> {
    fn path(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let usual = || self.environment.in_home(&format!(".postgresql/{usual}"));
        self.parameters.get(name).map(PathBuf::from).or_else(usual)
    }

    /// `None` if the certificate is not to be checked.
    fn roots(&self, mode: Mode) -> Result<Option<Vec<CertificateDer<'static>>>, BadUrl> {
        let system = || rustls_native_certs::load_native_certs().certs;
        let (named, path) =
            (self.parameters.get("sslrootcert"), self.path("sslrootcert", "root.crt"));
        match (mode, named, path) {
            (Mode::VerifyFull, Some("system"), _) | (Mode::VerifyFull, _, None) => {
                Ok(Some(system()))
            }
            (Mode::Disable, ..) => Ok(None),
            // Anyone can get a certificate from a public authority, so its name must be checked.
            (_, Some("system"), _) => Err(wrong("sslmode", "verify-full with sslrootcert=system")),
            (Mode::VerifyCa, _, None) => {
                Err(wrong("sslrootcert", "the file of the authority's certificate, for verify-ca"))
            }
            (Mode::VerifyFull, None, Some(path)) => {
                Ok(Some([system(), read_pem("sslrootcert", &path)?].concat()))
            }
            (Mode::VerifyFull | Mode::VerifyCa, _, Some(path)) => {
                read_pem("sslrootcert", &path).map(Some)
            }
            (Mode::Allow | Mode::Prefer, _, path) => path
                .filter(|path| path.exists())
                .map(|path| read_pem("sslrootcert", &path))
                .transpose(),
        }
    }

    fn client_certificate(&self, mode: Mode) -> Result<Option<ClientCertificate>, BadUrl> {
        let is_sent =
            mode != Mode::Disable && self.parameters.get("sslcertmode") != Some("disable");
        let Some(chain) = self.path("sslcert", "postgresql.crt").filter(|_| is_sent) else {
            return Ok(None);
        };
        let key = self.path("sslkey", "postgresql.key");
        let key =
            key.ok_or_else(|| wrong("sslkey", "the file of the key that goes with sslcert"))?;
        Ok(Some((read_pem("sslcert", &chain)?, read_pem("sslkey", &key)?.remove(0))))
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

#[derive(Debug)]
struct Verifier {
    /// With none, any certificate will do.
    authorities: Option<Arc<WebPkiServerVerifier>>,
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(mode: Mode, files: &Files) -> Result<Self, BadUrl> {
        let (roots, provider) = (files.roots(mode)?, crate::plumbing::tls::provider());
        let algorithms = provider.signature_verification_algorithms;
        let authorities = |roots: &Vec<CertificateDer<'static>>| {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let revoked = files.path("sslcrl", "root.crl").map(|path| read_pem("sslcrl", &path));
            WebPkiServerVerifier::builder_with_provider(store.into(), provider)
                .with_crls(revoked.transpose()?.unwrap_or_default())
                .build()
                .map_err(|error| BadUrl::File { name: "sslrootcert", why: error.to_string() })
        };
        let authorities = roots.as_ref().map(authorities).transpose()?;
        let checks_name = mode == Mode::VerifyFull;
        Ok(Self { authorities, roots: roots.unwrap_or_default(), checks_name, algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext, Other};
        use rustls::Error::InvalidCertificate;

        let Some(authorities) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        match authorities.verify_server_cert(certificate, chain, name, ocsp, now) {
            // The name is checked last, so all else has passed.
            Err(InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
                if !self.checks_name => {}
            // `openssl req -x509` makes a certificate that is its own authority. libpq accepts one
            // that is among the roots, and the web does not. Its dates have been checked by now.
            Err(InvalidCertificate(Other(why)))
                if why.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
                    && self.roots.contains(certificate) =>
            {
                if self.checks_name {
                    rustls::client::verify_server_name(
                        &ParsedCertificate::try_from(certificate)?,
                        name,
                    )?;
                }
            }
            judged => return judged,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
