mod backup;
#[doc(hidden)]
pub mod cli;
pub mod client;
mod commons;
pub mod identity;
pub mod log;
mod mirror;
mod plumbing;
mod postgres;
pub mod record;
mod review;
mod server;
mod standing;
mod store;
mod sync;
#[path = "../templates/mod.rs"]
mod templates;
mod tools;
mod trial;
mod watch;
pub mod wire;
