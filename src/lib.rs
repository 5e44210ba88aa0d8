mod backup;
#[doc(hidden)]
pub mod cli;
pub mod client;
mod commons;
mod durable;
pub mod identity;
pub mod log;
mod mirror;
mod postgres;
pub mod record;
mod review;
mod server;
mod spelled;
mod standing;
mod store;
mod sync;
#[path = "../templates/mod.rs"]
mod templates;
mod tls;
mod tools;
mod trial;
mod watch;
pub mod wire;
