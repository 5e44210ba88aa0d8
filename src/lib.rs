pub mod identity;
pub mod log;
pub mod record;
mod review;
mod spelled;
pub mod wire;
