//! What several parts need, and none of it is particular to Cairn.

pub mod durable;
pub mod spelled;
pub mod tls;
pub mod webhook_signature;
