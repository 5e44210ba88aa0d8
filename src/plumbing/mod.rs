//! General helpers that several parts need. Nothing here is particular to Cairn.

pub mod durable;
pub mod spelled;
pub mod tls;
pub mod webhook_signature;
