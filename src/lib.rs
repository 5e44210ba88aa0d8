pub mod identity;
pub mod record;
mod spelled;
