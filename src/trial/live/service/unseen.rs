//! A service whose protocol Cairn does not read. Its connections pass, and hold no steps.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpStream;

use super::{Front, Proxy, Service, Stream};
use crate::trial::live::call::{Access, EVERYTHING, Request};

pub struct Unseen(pub Arc<[SocketAddr]>);

impl Service for Unseen {
    fn proxy(&self) -> Proxy {
        let server = self.0.clone();
        Arc::new(move |program, session| {
            let server = server.clone();
            Box::pin(async move {
                program.set_nodelay(true)?;
                tokio::select! {
                    passed = pass_through(Box::new(program), &server) => passed,
                    () = session.death() => Ok(()),
                }
            })
        })
    }

    fn front(&self) -> Option<Front> {
        Some(Front::Unseen(self.0.clone()))
    }

    fn access(&mut self, request: &Request) -> Access {
        Access::to(EVERYTHING, request.purpose)
    }
}

pub async fn pass_through(mut program: Stream, server: &[SocketAddr]) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut program, &mut server).await.map(drop)
}
