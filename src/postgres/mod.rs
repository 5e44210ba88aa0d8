//! Connects to PostgreSQL, for the journal and for trials. Addresses are read as libpq reads them,
//! so one that works in `psql` works here. Two rules are stricter: `sslmode=require` checks the
//! server's certificate, and `prefer` does not fall back to plain text after a failed handshake.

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
