//! What SQL databases have in common: reading a [`statement`], what it touches according to the
//! [`catalog`], and finding the rows that are [`keyed`] by a message.

pub mod catalog;
pub mod keyed;
pub mod statement;

use super::ServiceError;

/// Cairn's own connection to a database.
pub trait Rows {
    /// Runs statements, and returns all their rows as text. NULL is empty.
    fn rows(&self, sql: &str) -> Result<Vec<Vec<String>>, ServiceError>;
}
