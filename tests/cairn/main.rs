//! Tests that drive the real binary, as its users do.
