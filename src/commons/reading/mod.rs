//! What pages and the API ask for. Nothing here writes.

pub mod cache;
pub mod collection;
pub mod events;
pub mod key_details;
pub mod listing;
pub mod outcome;
pub mod paging;
pub mod record_details;
pub mod records;
pub mod retractions;
pub mod searching;
pub(super) mod selections;
pub mod signing;
mod takedowns;
mod transparency;
pub(super) mod turns;
