//! Carries one connection between a program and a database, a request at a time.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Proxy;
use super::link::Session;
use super::protocol::{Frame, Protocol};
use crate::trial::live::call::{Outcome, Request};
use crate::trial::live::scheduler::Release;
use crate::trial::moves::Fault;

/// Of one request or one reply.
const MAX_BYTES: usize = 64 << 20;
/// A server that is busy may not notice for long that a session has gone. Whoever needs its locks
/// then waits, as it would in production.
const TO_HANG_UP: Duration = Duration::from_secs(2);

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

    /// Sends a request that `protocol` has read, and returns the whole reply.
    async fn exchange(
        &mut self,
        protocol: &mut impl Protocol,
        request: &[u8],
    ) -> io::Result<Answered> {
        let answered = self.round_trip(protocol, request).await?;
        if let Some(follow_up) = protocol.follow_up() {
            protocol.request(&follow_up);
            // If the server has hung up, the program still gets its last words.
            let _ = self.round_trip(protocol, &follow_up).await;
        }
        Ok(answered)
    }

    async fn round_trip(
        &mut self,
        protocol: &mut impl Protocol,
        request: &[u8],
    ) -> io::Result<Answered> {
        self.stream.write_all(request).await?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_BYTES {
            self.fill().await?;
            let (length, outcome) = protocol.reply(&self.unread);
            bytes.extend(self.unread.drain(..length));
            if let Some(outcome) = outcome {
                return Ok(Answered { bytes, outcome });
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    /// Makes a request of Cairn's own.
    async fn ask(&mut self, protocol: &mut impl Protocol, request: &[u8]) -> io::Result<Answered> {
        protocol.request(request);
        self.exchange(protocol, request).await
    }

    /// A server closes its side once it has ended the session, and so freed its locks.
    async fn hang_up(&mut self) {
        let _ = self.stream.shutdown().await;
        let closed = async { while self.fill().await.is_ok() {} };
        let _ = tokio::time::timeout(TO_HANG_UP, closed).await;
    }
}

#[derive(Default)]
struct Answered {
    bytes: Vec<u8>,
    outcome: Outcome,
}

struct Relay<P> {
    program: End,
    server: End,
    protocol: P,
}

pub fn proxy<P: Protocol + 'static>(upstream: &[SocketAddr]) -> Proxy {
    proxy_with(upstream, P::default)
}

/// `start` gives the state in which each connection begins.
pub fn proxy_with<P: Protocol + 'static>(
    upstream: &[SocketAddr],
    start: impl Fn() -> P + Send + Sync + 'static,
) -> Proxy {
    let upstream: Arc<[SocketAddr]> = upstream.into();
    Arc::new(move |program, session| {
        let (upstream, protocol) = (upstream.clone(), start());
        Box::pin(async move {
            let (program, server) =
                (End::new(program)?, End::new(TcpStream::connect(&*upstream).await?)?);
            let mut relay = Relay { program, server, protocol };
            tokio::select! {
                // Whichever side failed, the trial learns of it from what the program does next.
                ended = relay.run(&session) => {
                    if ended.is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
                        relay.protocol.note_overflow();
                    }
                }
                () = session.death() => {}
            }
            relay.server.hang_up().await;
            Ok(())
        })
    })
}

fn dropped() -> io::Error {
    io::ErrorKind::ConnectionAborted.into()
}

impl<P: Protocol> Relay<P> {
    async fn run(&mut self, session: &Session) -> io::Result<()> {
        loop {
            // What the server says unasked, such as a login's challenge or a notification.
            let (length, _) = self.protocol.reply(&self.server.unread);
            let mut said = self.server.take(length);
            self.protocol.amend_unasked(&mut said);
            self.program.stream.write_all(&said).await?;

            let Some((length, frame)) = self.protocol.request(&self.program.unread) else {
                tokio::select! {
                    read = self.program.fill() => read?,
                    read = self.server.fill() => read?,
                }
                continue;
            };
            let mut bytes = self.program.take(length);
            self.protocol.amend_request(&mut bytes);
            match frame {
                Frame::Declined(answer) => self.program.stream.write_all(answer).await?,
                Frame::Unanswered => self.server.stream.write_all(&bytes).await?,
                Frame::Call(request) => self.carry(session, request, &bytes).await?,
            }
        }
    }

    /// Takes one call to the server and its reply back, in whatever way it is released.
    async fn carry(&mut self, session: &Session, request: Request, bytes: &[u8]) -> io::Result<()> {
        loop {
            let hang_up = async {
                while self.program.fill().await.is_ok() {}
                session.report_hang_up();
                std::future::pending().await
            };
            let searched = self.protocol.searched(bytes);
            let permit = tokio::select! {
                biased;
                permit = session.ask(request.clone(), searched, self.protocol.backend()) => permit,
                never = hang_up => never,
            };
            let release = permit.ok_or_else(dropped)?.release;
            let (sent, waits_for_ever) = match release.without_waiting {
                true => self.protocol.without_waiting(bytes),
                false => (bytes.to_vec(), false),
            };
            if request.can_overlap && release.fault == Some(Fault::Slow) {
                return self.carry_slowly(session, release, bytes).await;
            }
            let Answered { bytes: reply, outcome } = self.forward(release, &sent).await?;
            let drops = matches!(release.fault, Some(Fault::Refused | Fault::ReplyLost));
            if drops {
                self.server.hang_up().await;
            }
            let asks_again = waits_for_ever && outcome.found_nothing;
            let in_transaction = self.protocol.in_transaction() && !drops;
            let passed = session.tell(release, outcome, reply.clone(), in_transaction).await;
            passed.filter(|()| !drops).ok_or_else(dropped)?;
            if asks_again {
                self.protocol.request(bytes);
                continue;
            }
            return self.program.stream.write_all(&reply).await;
        }
    }

    /// Lets a call do its work, and commit only once the schedule says so. One that cannot be held
    /// so gets an error, which tells the trial that it was not raced.
    async fn carry_slowly(
        &mut self,
        session: &Session,
        release: Release,
        bytes: &[u8],
    ) -> io::Result<()> {
        let overlap = self.protocol.overlap(bytes);
        if let Some(begin) = overlap.as_ref().and_then(|overlap| overlap.begin.as_ref()) {
            self.server.ask(&mut P::logged_in(), begin).await?;
        }
        let first = match &overlap {
            Some(overlap) => self.server.exchange(&mut self.protocol, &overlap.request).await?,
            None => self.fail(bytes, P::reword).await?,
        };
        let has_failed = first.outcome.is_error;
        session
            .tell(release, first.outcome, first.bytes.clone(), false)
            .await
            .ok_or_else(dropped)?;
        // After an error, the server would have skipped a commit of the program's own.
        let Some(overlap) = overlap.filter(|overlap| overlap.begin.is_some() || !has_failed) else {
            return self.program.stream.write_all(&first.bytes).await;
        };
        let second = self.server.ask(&mut self.protocol, &overlap.commit).await?;
        if second.outcome.is_error && overlap.begin.is_some() {
            // The reply that is waiting says that all went well.
            return Err(dropped());
        }
        self.program.stream.write_all(&(overlap.join_replies)(first.bytes, second.bytes)).await
    }

    async fn forward(&mut self, release: Release, bytes: &[u8]) -> io::Result<Answered> {
        match release.fault {
            Some(Fault::Refused) => Ok(Answered::default()),
            Some(Fault::Error) => self.fail(bytes, P::reword).await,
            Some(Fault::ErrorAfter) => {
                self.server.exchange(&mut self.protocol, bytes).await?;
                self.protocol.request(bytes);
                self.fail(bytes, P::reword_late).await
            }
            _ => self.server.exchange(&mut self.protocol, bytes).await,
        }
    }

    /// The server fails the call itself, so that its transaction is really aborted.
    async fn fail(
        &mut self,
        bytes: &[u8],
        reword: fn(&P, &[u8]) -> Vec<u8>,
    ) -> io::Result<Answered> {
        let spoiled = self.protocol.spoil(bytes);
        if let Some(before) = spoiled.before {
            self.server.ask(&mut P::logged_in(), &before).await?;
        }
        let reply = self.server.exchange(&mut self.protocol, &spoiled.request).await?.bytes;
        Ok(Answered { bytes: reword(&self.protocol, &reply), outcome: Outcome::error("an error") })
    }
}
