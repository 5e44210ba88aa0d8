//! The pages: data in, markup out. Nothing here does I/O.
//!
//! What other people wrote reaches a page only through [`text::Text`] and [`markdown`].

mod badges;
pub mod copy;
mod filters;
pub mod form;
pub mod history;
pub mod home;
pub mod identity;
mod layout;
pub mod listing;
pub mod log;
mod markdown;
mod parts;
pub mod problem;
pub mod receipt;
pub mod record;
pub mod redirect;
mod text;
pub mod trial;
pub mod verify;

pub use layout::{ASSETS, Site};
