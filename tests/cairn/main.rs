//! Tests that drive the real binary, as its users do.

mod browser;
mod demo;
mod doors;
#[allow(dead_code, unused_imports, unused_macros)]
mod support;
