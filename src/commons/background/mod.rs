//! The threads that work beside the sequencer: one keeps the catalog up to date, one checks the
//! journal, and on PostgreSQL one asks what other servers have written.

pub mod backlog;
pub mod cataloguer;
mod documents;
pub mod journal_checker;
pub mod journal_poller;
