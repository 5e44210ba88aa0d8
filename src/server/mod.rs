//! Thin doors onto the commons: pages, forms and the API.
//!
//! A request passes [`listen`], which bounds connections, then [`guard`], which does what every
//! route needs, and only then reaches a handler in [`routes`].

mod a2a;
mod api;
mod body;
mod budget;
mod caller;
mod compression;
mod connections;
mod following;
mod forms;
mod guard;
mod listen;
mod llms;
mod log;
mod mcp;
mod openapi;
mod operations;
mod pages;
mod paths;
mod readers;
mod record;
mod reply;
mod routes;
pub mod static_site;
mod synced;
mod syndication;
mod tools;

use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use self::body::{Body, Call};
use self::budget::Budget;
use self::caller::{Base, Parameters};
pub use self::caller::{Hosts, PublicUrl};
use self::compression::Compressor;
pub use self::following::Following;
pub use self::listen::serve;
pub use self::readers::Readers;
use crate::commons::Commons;

const MAX_LONG_POLLS: usize = 256;
/// For each direction, beyond the small allowance that every request and reply has.
const BYTES_IN_FLIGHT: usize = 64 * 1024 * 1024;

#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    commons: Arc<Commons>,
    hosts: Hosts,
    hosted_keys: bool,
    /// `None` if anyone may read.
    readers: Option<Readers>,
    /// Only a mirror has it.
    following: Option<Arc<Following>>,
    pages: record::PageCache,
    compressor: Compressor,
    uploads: Budget,
    downloads: Budget,
    long_polls: Semaphore,
    stopping: watch::Sender<bool>,
}

impl App {
    pub fn new(
        commons: Arc<Commons>,
        hosts: Hosts,
        hosted_keys: bool,
        readers: Option<Readers>,
        following: Option<Arc<Following>>,
    ) -> Self {
        Self(Arc::new(Shared {
            commons,
            hosts,
            hosted_keys,
            readers,
            following,
            pages: record::page_cache(),
            compressor: Compressor::new(),
            uploads: Budget::new(BYTES_IN_FLIGHT),
            downloads: Budget::new(BYTES_IN_FLIGHT),
            long_polls: Semaphore::new(MAX_LONG_POLLS),
            stopping: watch::Sender::new(false),
        }))
    }

    /// Resolves once the server has been asked to stop.
    async fn stopping(&self) {
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
