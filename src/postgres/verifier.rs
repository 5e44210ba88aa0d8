//! What is checked of a server's certificate, and of its signature in the handshake.

use std::sync::Arc;

use rustls::Error::InvalidCertificate;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{VerifierBuilderError, WebPkiServerVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore};

use crate::plumbing::tls::provider;

#[derive(Debug)]
pub struct Verifier {
    /// With none, any certificate will do.
    authorities: Option<Arc<WebPkiServerVerifier>>,
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Accepts any certificate, but still checks that the server holds its key, which channel
    /// binding needs.
    pub fn of_any_certificate() -> Self {
        let algorithms = provider().signature_verification_algorithms;
        Self { authorities: None, roots: Vec::new(), checks_name: false, algorithms }
    }

    pub fn new(
        roots: Vec<CertificateDer<'static>>,
        revoked: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
    ) -> Result<Self, VerifierBuilderError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider());
        let authorities = Some(builder.with_crls(revoked).build()?);
        Ok(Self { authorities, roots, checks_name, ..Self::of_any_certificate() })
    }
}

/// A certificate's public key. It is parsed as a trust anchor, because only that parser accepts
/// X.509 version 1, which `openssl x509 -req` makes before OpenSSL 3.2. This does not make it
/// trusted.
pub fn public_key(
    certificate: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let parsed = webpki::anchor_from_trusted_cert(certificate);
    parsed.map(|it| webpki::spki_for_anchor(&it)).map_err(|_| CertificateError::BadEncoding)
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

        let Some(authorities) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        match authorities.verify_server_cert(certificate, chain, name, ocsp, now) {
            // The name is checked last, so all else has passed.
            Err(InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
                if !self.checks_name => {}
            // `openssl req -x509` makes a certificate that is its own authority. libpq accepts one
            // if it is among the roots, and webpki does not. Its dates have been checked by this
            // point.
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
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key);
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        // In TLS 1.2 a scheme does not name its curve, so it stands for several algorithms.
        let schemes = self.algorithms.mapping.iter().filter(|it| it.0 == signature.scheme);
        let mut algorithms = schemes.flat_map(|it| it.1);
        if algorithms.any(|it| key.verify_signature(*it, message, signature.signature()).is_ok()) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?;
        verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
