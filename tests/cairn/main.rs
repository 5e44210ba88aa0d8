//! Tests that drive the real binary, as its users do.

mod browser;
mod client;
mod demo;
mod deployment;
mod doors;
mod gateway;
mod hosts;
mod library;
mod library_reproductions;
mod live;
mod mysql;
mod plans;
mod private;
mod reproductions;
mod rust_worker;
mod serve;
mod standing;
mod static_site;
mod support;
mod sync;
mod teams;
mod trials;
mod vectors;
mod watch;
