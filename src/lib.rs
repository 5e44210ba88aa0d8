#[doc(hidden)]
pub mod cli;
mod commons;
mod durable;
pub mod identity;
pub mod log;
mod postgres;
pub mod record;
mod review;
mod spelled;
mod store;
pub mod wire;
