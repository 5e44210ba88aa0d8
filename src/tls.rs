//! The cryptography behind outgoing TLS, to another commons or to PostgreSQL.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, but its rival is a large C build"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
