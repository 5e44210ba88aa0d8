//! Connecting to PostgreSQL, for the journal and for trials. An address means what it means to
//! libpq, so that one which works in `psql` works here. The exceptions are stricter:
//! `sslmode=require` checks the server's certificate, and `prefer` does not answer a failed
//! handshake with plain text.

mod connect;
mod defaults;
mod error;
mod parameters;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod verifier;

pub use self::connect::Connection;
pub use self::error::{BadUrl, ConnectError, is_passing, root_cause};
pub use self::target::Target;
