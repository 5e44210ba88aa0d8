//! Connecting to PostgreSQL, for the journal and for trials. An address means what it means to
//! libpq, so that one which works in `psql` works here. The exception is `sslmode=require`, which
//! checks the server's certificate.

mod connect;
mod defaults;
mod error;
mod parameters;
mod target;
#[cfg(test)]
mod tests;
mod tls;

pub use self::connect::Connection;
pub use self::error::{BadUrl, ConnectError, is_passing, root_cause};
pub use self::target::Target;
