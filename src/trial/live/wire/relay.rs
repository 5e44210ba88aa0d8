//! Carries one connection between a worker and a database, a request at a time.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::protocol::{Protocol, Request};
use crate::trial::live::call::Outcome;
use crate::trial::live::session::Session;
use crate::trial::moves::Fault;

/// Of one request or one message of a reply.
const MAX_BYTES: usize = 64 << 20;

struct End {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl End {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, unread: Vec::new() })
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.unread.reserve(self.unread.len().max(8192));
        match self.stream.read_buf(&mut self.unread).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ if self.unread.len() > MAX_BYTES => Err(io::ErrorKind::InvalidData.into()),
            _ => Ok(()),
        }
    }

    fn take(&mut self, length: usize) -> Vec<u8> {
        self.unread.drain(..length).collect()
    }
}

/// Returns when either side hangs up or a fault drops the connection, and closes both.
pub async fn relay<P: Protocol>(
    worker: TcpStream,
    upstream: &[SocketAddr],
    mut session: Session,
) -> io::Result<()> {
    let (mut worker, mut server) =
        (End::new(worker)?, End::new(TcpStream::connect(upstream).await?)?);
    let mut protocol = P::default();
    loop {
        // What the server says unasked, such as a login's challenge or a notification.
        let (length, _) = protocol.reply(&server.unread);
        session.update(protocol.backend(), protocol.in_transaction());
        worker.stream.write_all(&server.take(length)).await?;

        let Some((length, request)) = protocol.request(&worker.unread) else {
            tokio::select! {
                read = worker.fill() => read?,
                read = server.fill() => read?,
            }
            continue;
        };
        let bytes = worker.take(length);
        let call = match request {
            Request::Call(call) => call,
            Request::Declined(answer) => {
                worker.stream.write_all(answer).await?;
                continue;
            }
            Request::Unanswered => {
                server.stream.write_all(&bytes).await?;
                continue;
            }
        };
        let Some(mut ticket) = session.admit(call, &bytes).await else { return Ok(()) };
        if ticket.fault != Some(Fault::Refused) {
            server.stream.write_all(&bytes).await?;
            let heard_by = ticket.fault.is_none().then_some(&mut worker);
            let (last_part, outcome) = await_reply(&mut protocol, &mut server, heard_by).await?;
            ticket.outcome = outcome;
            session.update(protocol.backend(), protocol.in_transaction());
            if ticket.fault.is_none() {
                // The stage hears of the reply before the worker can act on it.
                drop(ticket);
                worker.stream.write_all(&last_part).await?;
                continue;
            }
        }
        if ticket.fault == Some(Fault::Unheard) {
            drop(ticket);
            return std::future::pending().await;
        }
        // The stage must know of the dropped session by the time that it hears of the step's end.
        drop((session, server, worker));
        return Ok(());
    }
}

/// Passes a reply on as it comes, all but its last part, which it returns.
async fn await_reply(
    protocol: &mut impl Protocol,
    server: &mut End,
    mut worker: Option<&mut End>,
) -> io::Result<(Vec<u8>, Outcome)> {
    loop {
        server.fill().await?;
        let (length, outcome) = protocol.reply(&server.unread);
        let part = server.take(length);
        match (outcome, &mut worker) {
            (Some(outcome), _) => return Ok((part, outcome)),
            (None, Some(worker)) => worker.stream.write_all(&part).await?,
            (None, None) => {}
        }
    }
}
